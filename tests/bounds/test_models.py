import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC

from svm2k import SVM2K
from svm2k.bounds import (
    ball_complexity,
    printed_D_hat,
    rademacher_complexity,
    svm2k_complexity,
    svm_complexity,
)


@pytest.fixture(scope="module")
def data(two_views):
    views, y = two_views(0, 90, separation=1.0)
    return views, np.where(np.arange(90) % 3 == 1, y, np.nan)


def test_model_complexity_matches_the_arrays(data):
    views, y = data
    model = SVM2K(1, kernel="linear", C_eta=0.3).fit(views, y)
    at_origin = model.view_decision_function([np.zeros((1, 3))] * 2)
    weights = model.view_decision_function([np.eye(3)] * 2) - at_origin
    radius = np.linalg.norm(np.vstack([weights, at_origin]), axis=0).max()
    order = np.r_[np.flatnonzero(~np.isnan(y)), np.flatnonzero(np.isnan(y))]
    sample = (*(X[order] @ X[order].T for X in views), 30)
    observed = np.abs(model.eta_).mean()
    printed = printed_D_hat(*sample, radius=radius, observed=observed).value
    for name, limit in {"observed": observed, "printed": printed}.items():
        expected = rademacher_complexity(*sample, radius, limit).value
        assert svm2k_complexity(model, views, disagreement=name).value == pytest.approx(expected)


def test_both_complexities_are_on_one_scale(data):
    # With the same view twice, SVM_2K is that view's SVM.
    (X, _), y = data
    labeled = X[~np.isnan(y)]
    svm = SVC(C=10, kernel="linear", tol=1e-9).fit(labeled, y[~np.isnan(y)])
    model = SVM2K(C=10, kernel="linear", tol=1e-10).fit([X, X], y)
    one = svm_complexity(svm, labeled @ labeled.T, random_state=3).value
    assert svm2k_complexity(model, [X, X], random_state=3).value == pytest.approx(one, rel=1e-4)


def test_svm_radius_holds_the_bias_even_after_a_sparse_fit():
    X = np.array([[1.0], [3.0]])  # the line is x - 2
    svm = SVC(kernel="linear", C=10).fit(sparse.csr_matrix(X), [-1, 1])
    expected = ball_complexity(X @ X.T, radius=np.sqrt(5)).value
    assert svm_complexity(svm, X @ X.T).value == pytest.approx(expected)
    with pytest.raises(ValueError, match="2 training rows"):
        svm_complexity(svm, np.eye(3))
    with pytest.raises(ValueError, match="own kernel"):
        svm_complexity(svm, 2 * X @ X.T)


def test_too_many_rows_are_refused_before_any_work(data, free_memory):
    model = SVM2K().fit(*data)
    free_memory(1000)
    with pytest.raises(MemoryError, match="fewer unlabeled rows"):
        svm2k_complexity(model, data[0])


def test_wrong_models_and_rows_are_refused(data, two_views):
    views, y = data
    model = SVM2K().fit(views, y)
    with pytest.raises(ValueError, match="90 rows"):
        svm2k_complexity(model, [X[:50] for X in views])
    with pytest.raises(ValueError, match="same order"):
        svm2k_complexity(model, [X[::-1] for X in views])
    with pytest.raises(ValueError, match="no unlabeled rows"):
        svm2k_complexity(SVM2K().fit(*two_views(0, 90)), views)
    with pytest.raises(TypeError, match="fitted SVM2K"):
        svm2k_complexity(SVC(), views)
    with pytest.raises(NotFittedError):
        svm2k_complexity(SVM2K(), views)
