"""SVM2K with no arguments gives a sensible model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import scale

from svm2k import SVM2K, CollapseWarning

pytestmark = pytest.mark.filterwarnings("error::svm2k.CollapseWarning")


@pytest.mark.parametrize("n_rows", [100, 400, 1600])
def test_more_unlabeled_rows_do_no_harm(two_views, n_rows):
    views, y, truth = two_views(n=n_rows, n_labeled=10, shift=2)
    assert SVM2K(tol=1e-3).fit(views, y).score(views, truth) > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_ten_labels_of_unequal_classes_are_enough(seed):
    X, truth = load_breast_cancer(return_X_y=True)
    views, rng = np.split(scale(X), [10], axis=1), np.random.default_rng(seed)
    labeled = [
        rng.choice(np.flatnonzero(truth == c), n, replace=False) for c, n in [(0, 3), (1, 7)]
    ]
    y = np.where(np.isin(np.arange(len(X)), np.concatenate(labeled)), truth, np.nan)
    assert SVM2K(tol=1e-3).fit(views, y).score(views, truth) > 0.7  # The larger class is 0.63.


def test_C_is_raised_only_if_it_is_automatic_and_the_model_would_collapse():
    X, digit = load_digits(return_X_y=True)
    views, truth = np.split(X[:600], 2, axis=1), digit[:600] == 3
    y = np.where(np.arange(600) < 30, truth, np.nan)
    with pytest.warns(CollapseWarning):
        given = SVM2K(C=1).fit(views, y)
    model = SVM2K().fit(views, y)
    assert (given.C_, model.C_) == ((1, 1), (10, 10))
    assert model.C_eta_ == given.C_eta_
    assert model.predict(views)[truth].mean() > 0.3 > given.predict(views)[truth].mean()
    same = SVM2K(model.C_, model.C_eta_).fit(views, y)
    assert_allclose(same.decision_function(views), model.decision_function(views), atol=1e-3)
