"""The probe, and its place in the average."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from svm2k import SVM2KCV
from svm2k._data.training_set import read_training_set
from svm2k._search.probe import fit_probe
from svm2k._training.features import Features
from svm2k._views.kernel_functions import Kernel
from svm2k._views.view import View


@pytest.mark.parametrize("counts", [(3, 9), (2, 5, 8)])
def test_it_is_scikit_learns_ridge_regression_with_balanced_classes(counts):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(len(counts)), counts)
    X, new = rng.normal(size=(len(y), 4)) + y[:, None], rng.normal(size=(5, 4))
    # This polynomial kernel is the plain inner product.
    view = View(Kernel("poly", "v", gamma=1.0, degree=1, coef0=0.0))
    probe = fit_probe(Features([view], read_training_set([X], y, unlabeled=np.nan)[0]))

    weights = len(y) / len(counts) / np.array(counts)[y]
    variance = np.trace(np.cov(X.T, aweights=weights, bias=True))
    signs = np.where(np.eye(len(counts))[y], 1, -1)
    expected = Ridge(4 * variance).fit(X, signs, weights).predict(new)
    assert_allclose(probe.scores(0, new), expected[:, 1:] if len(counts) == 2 else expected)


def test_held_out_labels_favor_it_where_a_small_class_lies_beside_a_large_one():
    rng = np.random.default_rng(0)
    truth = (np.arange(900) % 15 == 0).astype(float)
    # The large class has clusters of its own, along columns that say nothing of the class.
    X = rng.normal(size=(900, 30)) + rng.choice([-1.5, 1.5], (900, 30))
    X[:, :6] = rng.normal(scale=0.3, size=(900, 6)) + 2 * truth[:, None]
    labeled = np.r_[np.flatnonzero(truth == 0)[:10], np.flatnonzero(truth == 1)[:10]]
    y = np.where(np.isin(np.arange(900), labeled), truth, np.nan)
    model = SVM2KCV(scaling=None).fit(X, y)
    assert model.probe_weight_ > max(0.3, model.k_means_weight_)


def test_a_wild_row_gets_an_ordinary_score(blobs):
    (X, _), y, _ = blobs(labels_per_class=1)
    model = SVM2KCV().fit(X, y)
    assert model.probe_weight_ == pytest.approx(0.2)
    largest = np.abs(model.decision_function(X)).max()
    assert np.abs(model.decision_function(1e9 * X)).max() < 3 * largest


def test_several_views_get_none(blobs):
    views, y, _ = blobs()
    assert SVM2KCV().fit(views, y).probe_weight_ == 0
