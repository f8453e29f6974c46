"""The probe, and its place in the average."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import scale

from svm2k import SVM2KCV
from svm2k._data.training_set import read_training_set
from svm2k._search.full_model import fit_probe
from svm2k._training.features import Features
from svm2k._views.kernel_functions import Kernel
from svm2k._views.view import View


@pytest.mark.parametrize("counts", [(3, 9), (2, 5, 8)])
def test_it_is_scikit_learns_ridge_regression_with_balanced_classes(counts):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(len(counts)), counts)
    X, new = rng.normal(size=(len(y), 4)) + y[:, None], rng.normal(size=(5, 4))
    # This polynomial kernel is the plain inner product, so the two views are one joined table.
    views = [View(Kernel("poly", "v", gamma=1.0, degree=1, coef0=0.0))] * 2
    data, _ = read_training_set(np.split(X, 2, axis=1), y, unlabeled=np.nan)
    probe = fit_probe(Features(views, data))
    found = (probe.scores(0, new[:, :2]) + probe.scores(1, new[:, 2:])) / 2

    weights = len(y) / len(counts) / np.array(counts)[y]
    variance = np.trace(np.cov(X.T, aweights=weights, bias=True))
    signs = np.where(np.eye(len(counts))[y], 1, -1)
    expected = Ridge(4 * variance).fit(X, signs, weights).predict(new)
    assert_allclose(found, expected[:, 1:] if len(counts) == 2 else expected)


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


@pytest.mark.parametrize("views", [None, (slice(3), slice(3, None))])
def test_with_a_rare_class_the_search_ranks_nearly_as_well_as_logistic_regression(views):
    leads = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        # The rows form clusters that say nothing of the class.
        X = rng.normal(size=(500, 6)) + rng.choice([-1, 1], (500, 1)) * [0, 2, 2, 0, 2, 2]
        risk = X[:, 0] + X[:, 3] + rng.logistic(scale=0.5, size=500)
        truth = risk > np.quantile(risk, 0.88)
        with warnings.catch_warnings(action="ignore"):
            model = SVM2KCV(views=views).fit(X, np.where(np.arange(500) < 80, truth, np.nan))
        logistic = LogisticRegression().fit(scale(X)[:80], truth[:80])
        scores = model.decision_function(X), logistic.decision_function(scale(X))
        leads.append(np.subtract(*(roc_auc_score(truth[80:], own[80:]) for own in scores)))
    assert np.mean(leads) > -0.04


def test_a_good_ranking_of_a_rare_class_draws_advice_that_works():
    truth = 1 * (np.arange(900) % 15 == 0)
    X = np.random.default_rng(0).normal(size=(900, 6)) + 0.6 * truth[:, None]
    y = np.where(np.arange(900) < 300, truth, np.nan)
    with pytest.warns(UserWarning, match="rare class.*class_weight='balanced'"):
        plain = SVM2KCV().fit(X, y)
    with warnings.catch_warnings(action="error"):
        balanced = SVM2KCV(class_weight="balanced").fit(X, y)
    assert balanced.predict(X)[truth == 1].mean() > plain.predict(X)[truth == 1].mean() + 0.3
