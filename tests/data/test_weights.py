"""A row of zero weight is absent, and a class counts by the weight of its rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from svm2k import SVM2K, SVM2KCV, bounds


@pytest.fixture
def padded(two_views):
    """A task, and the same with 40 rows of junk mixed in, some of them labeled."""
    (views, y, _), rng = two_views(), np.random.default_rng(1)
    is_real = rng.permutation(120) < 80
    big = [30 * rng.normal(size=(120, view.shape[1])) for view in views]
    big_y = rng.choice([0, 1, np.nan], 120)
    big[0][is_real], big[1][is_real], big_y[is_real] = *views, y
    return views, y, big, big_y, is_real


@pytest.mark.parametrize(
    "model",
    [
        SVM2K(probability=True, class_weight="balanced"),
        SVM2K(10, rank=3, normalize=True, map_rows="unlabeled"),
        SVM2K(10, kernel="diffusion", rank=4, scaling="log"),
        SVM2K(kernel="linear", preprocess=StandardScaler()),
        SVM2KCV(),
    ],
)
def test_rows_of_zero_weight_change_nothing(padded, model):
    views, y, big, big_y, is_real = padded
    expected, found = clone(model).fit(views, y), clone(model).fit(big, big_y, is_real)
    for method in ("decision_function", "predict_proba"):
        if hasattr(model, method):
            assert_allclose(getattr(found, method)(views), getattr(expected, method)(views))
    assert np.array_equal(found.labeled_, ~np.isnan(big_y))


@pytest.mark.parametrize("rank", [None, 4])
def test_a_precomputed_kernel_still_has_a_column_for_every_row(padded, rank):
    views, y, big, big_y, is_real = padded
    small, large = ([rbf_kernel(view, gamma=0.2) for view in X] for X in (views, big))
    expected = SVM2K(kernel="precomputed", rank=rank).fit(small, y).decision_function(small)
    model = SVM2K(kernel="precomputed", rank=rank).fit(large, big_y, is_real)
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(copy.decision_function(large)[is_real], expected, atol=1e-6)


def test_their_multipliers_are_zero_and_the_bounds_recognize_the_rows(padded):
    views, y, big, big_y, is_real = padded
    expected, model = SVM2K().fit(views, y), SVM2K().fit(big, big_y, is_real)
    for name, rows in {"alpha_": model.labeled_, "beta_": ~model.labeled_}.items():
        assert_allclose(getattr(model, name)[..., is_real[rows]], getattr(expected, name))
        assert not getattr(model, name)[..., ~is_real[rows]].any()
    assert "hold-out proxy bound" in bounds.report(model, big, big_y, n_draws=5).bounds


def test_a_class_or_a_category_of_zero_weight_is_never_seen(two_views):
    (first, _), y, truth = two_views(n_classes=3, n_labeled=30)
    views = [first, pd.DataFrame({"kind": np.array(["a", "b", "c"])[truth]})]
    model = SVM2K(preprocess=(None, OneHotEncoder())).fit(views, y, truth != 1)
    assert model.classes_.tolist() == [0, 2]
    assert model.preprocess_[1].categories_[0].tolist() == ["a", "c"]


def test_a_message_counts_the_rows_as_they_were_given(two_views):
    views, y, _ = two_views()
    views[0][50, 1] = np.inf
    with pytest.raises(ValueError, match="first at row 50"):
        SVM2K().fit(views, y, np.arange(80) >= 10)


def test_balanced_counts_a_row_of_weight_five_as_five_rows(two_views):
    views, y, _ = two_views()
    times = np.where(y == 1, 5, 1)
    model = SVM2K(C=0.01, kernel="linear", class_weight="balanced", tol=1e-10)
    weighted = model.fit(views, y, times).decision_function(views)
    model.fit([view.repeat(times, axis=0) for view in views], y.repeat(times))
    assert_allclose(model.decision_function(views), weighted, atol=1e-4)


def test_scoring_needs_a_labeled_row_of_positive_weight(two_views):
    views, y, _ = two_views()
    with pytest.raises(ValueError, match="nothing to score"):
        SVM2K().fit(views, y).score(views, y, np.isnan(y))
