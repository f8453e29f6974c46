"""SVM2K with no arguments gives a sensible model."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import io, stats
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from svm2k import SVM2K, CollapseWarning
from svm2k.bounds._models import TrainingRows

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


@pytest.fixture(scope="module")
def threes():
    X, digit = load_digits(return_X_y=True)
    return np.split(X[:600], 2, axis=1), digit[:600] == 3


@pytest.mark.parametrize("is_flipped", [False, True])
def test_the_threshold_gives_the_rare_class_its_share_and_leaves_the_optimum(threes, is_flipped):
    views, is_rare = threes
    y = np.where(np.arange(600) < 30, is_rare ^ is_flipped, np.nan)
    with pytest.warns(CollapseWarning):
        papers = SVM2K(C=1).fit(views, y)
    model = SVM2K().fit(views, y)
    assert_allclose(model.view_decision_function(views), papers.view_decision_function(views))
    assert_allclose(model.intercept_, papers.intercept_)
    assert not papers.thresholds_.any()

    n_rare = is_rare[:30].sum()
    share = stats.beta.ppf(0.25, n_rare + 0.5, 30 - n_rare + 0.5)
    for given in views, [views[0], None], [None, views[1]]:
        scores, predicted = model.decision_function(given), model.predict(given)
        assert np.array_equal(predicted, scores > 0)
        assert share - 1 / 600 <= np.mean(predicted != is_flipped) < share + 0.02
        by_hand = np.nanmean(model.view_decision_function(given) - model.thresholds_, axis=1)
        assert_allclose(scores, by_hand)
    assert np.mean(model.predict(views)[is_rare] != is_flipped) > 0.4


def test_the_threshold_stays_if_the_labels_are_balanced_or_the_share_is_met(two_views):
    views, y, truth = two_views(n=200, n_labeled=20)
    assert not SVM2K().fit(views, y).thresholds_.any()
    views, y, truth = two_views(n=200, n_labeled=21, shift=4)
    assert not SVM2K().fit(views, y).thresholds_.any()
    assert (
        not SVM2K(class_weight="balanced").fit(views, np.r_[y[:-9], truth[-9:]]).thresholds_.any()
    )


@pytest.mark.parametrize("n_common", [10, 11, 20, 40])
def test_a_rare_class_that_was_labeled_on_purpose_keeps_its_true_share(n_common):
    truth = np.arange(300) < 12
    views = list(np.random.default_rng(0).normal(size=(2, 300, 3)) + 6 * truth[:, None])
    y = np.where(np.isin(np.arange(300), np.r_[:10, 12 : 12 + n_common]), truth, np.nan)
    assert SVM2K().fit(views, y).score(views, truth) > 0.99


def test_rows_that_tie_do_not_all_cross_the_threshold():
    rng, truth = np.random.default_rng(0), 1 * (np.arange(400) % 5 == 0)
    is_marked = (truth == 1) & (rng.random(400) < 0.3)
    views = [np.c_[is_marked * 1.0]] * 2
    model = SVM2K().fit(views, np.where(np.arange(400) < 100, truth, np.nan))
    assert np.array_equal(model.predict(views), is_marked)


@pytest.mark.parametrize("seed", range(4))
def test_a_constant_view_leaves_the_decision_to_the_other(two_views, seed):
    (X, _), _, truth = two_views(n=400, shift=2.5, seed=seed)
    views, y = [X, np.ones((400, 3))], np.where(np.arange(400) < 41, truth, np.nan)
    with pytest.warns(CollapseWarning, match="view 2"):
        model = SVM2K().fit(views, y)
    assert model.score(views, truth) > 0.9


def test_the_report_bounds_the_classifier_that_predicts(threes):
    views, truth = threes
    views, y = [view[:200] for view in views], np.where(np.arange(200) < 30, truth[:200], np.nan)
    model = SVM2K().fit(views, y)
    rows = TrainingRows(model, views)
    assert model.thresholds_.all()
    assert_allclose(
        rows.scores.mean(axis=0), model.decision_function(views)[rows.order], atol=1e-12
    )


@pytest.mark.parametrize("C", ["auto", 1])
@pytest.mark.parametrize("seed", range(10))
def test_probabilities_rank_the_rows_as_the_scores_do(C, seed):
    rng = np.random.default_rng(seed)
    truth = np.r_[1, 1, rng.random(298) < 0.1]
    views = [rng.normal(size=(300, 1)) + seed % 3 * truth[:, None], rng.normal(size=(300, 2))]
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        model = SVM2K(C, probability=True).fit(views, np.where(np.arange(300) < 40, truth, np.nan))
    for given in views, [views[0], None]:
        scores, chances = model.decision_function(given), model.predict_proba(given)[:, 1]
        assert stats.spearmanr(scores, chances).statistic > 0.999
        assert 0.02 < chances.mean() < 0.4


def many_classes(n_classes, seed=0):
    """Each class has three labels. The views have 30 columns, in arbitrary units."""
    rng, truth = np.random.default_rng(seed), np.arange(12 * n_classes) % n_classes
    centers = rng.normal(size=(2, n_classes, 8)) @ rng.normal(size=(2, 8, 30))
    views = list(7 * (centers[:, truth] + 3 * rng.normal(size=(2, len(truth), 30))))
    return views, np.where(np.arange(len(truth)) < 3 * n_classes, truth, np.nan), truth


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_many_classes_are_learned_far_better_than_by_the_highest_score(kernel):
    views, y, truth = many_classes(40)
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        plain = SVM2K(1, kernel=kernel, tol=1e-3).fit(views, y)
    model = SVM2K(kernel=kernel, tol=1e-3).fit(views, y)
    assert model.score(views, truth) > plain.score(views, truth) + 0.05
    assert np.array_equal(model.predict(views), model.decision_function(views).argmax(axis=1))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_fifty_kinds_of_leaf_are_learned_about_as_well_as_by_libsvm(public_data, kernel):
    file = io.loadmat(public_data / "multiview/100Leaves.mat", variable_names=["X", "y"])
    rows = np.flatnonzero(file["y"].ravel() > 50)
    views, truth = [scale(view[rows]) for view in file["X"].ravel()], file["y"].ravel()[rows]
    labeled, joined = pd.Series(truth).groupby(truth).cumcount().to_numpy() < 3, np.hstack(views)
    expected = SVC(kernel=kernel).fit(joined[labeled], truth[labeled]).score(joined, truth)
    model = SVM2K(kernel=kernel, tol=1e-3).fit(views, np.where(labeled, truth, np.nan))
    assert model.score(views, truth) > expected - 0.02


def test_the_rule_for_many_classes_is_the_stated_one():
    views, y, truth = many_classes(5)
    model, labeled = SVM2K(kernel="linear").fit(views, y), ~np.isnan(y)
    variances = np.array([view[labeled].var(axis=0).sum() for view in views])
    assert_allclose(model.C_, 2 / variances)
    assert model.C_eta_ == pytest.approx(0.3 * 15 / 45 * 2 / 5 / variances.max())

    scores = model.view_decision_function(views)
    papers = SVM2K(model.C_, model.C_eta_, "linear").fit(views, y)
    assert_allclose(papers.view_decision_function(views), scores, atol=1e-6)
    assert_allclose(papers.decision_function(views), scores.mean(axis=2), atol=1e-6)
    distances = [
        np.square(scores - np.where(np.arange(5) == c, 1, -1)[:, None]).sum(axis=(1, 2))
        + np.square(scores - scores[labeled & (truth == c)].mean(axis=0)).sum(axis=(1, 2))
        for c in range(5)
    ]
    expected = -np.transpose(distances) / 8 / 2
    assert_allclose(
        model.decision_function(views), expected - expected.mean(axis=1, keepdims=True), atol=1e-9
    )
