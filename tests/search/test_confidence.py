"""The search's probabilities and its interval say how often it is right."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.datasets import load_digits

from svm2k import SVM2KCV
from svm2k._search.confidence import accuracy_interval, slope_for_accuracy


@pytest.mark.parametrize(("right", "n"), [(0, 7), (5, 12), (39, 40), (10, 10)])
def test_the_interval_is_the_exact_binomial_one(right, n):
    assert accuracy_interval(right / n, n) == pytest.approx(binomtest(right, n).proportion_ci())


def test_the_slope_of_two_classes_is_the_log_odds():
    scores = np.array([[2.0], [-2.0]])
    assert slope_for_accuracy(scores, np.ones(2), 0.9) == pytest.approx(np.log(9) / 2)


@pytest.mark.parametrize("accuracy", [0.0, 1.0])
def test_the_slope_stays_positive_and_finite(accuracy):
    assert 0 < slope_for_accuracy(np.array([[1.0], [0.0]]), np.ones(2), accuracy) < np.inf


def test_with_one_label_a_class_the_confidence_is_near_the_accuracy():
    X, digit = load_digits(return_X_y=True)
    X, digit = X[:900], digit[:900]
    model = SVM2KCV().fit(X, np.where(np.arange(900) < 10, digit, np.nan))
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(
        model.score(X, digit), abs=0.15
    )
    assert model.best_score_interval_ == (0, 1)


def test_with_one_label_a_class_noise_gets_less_confidence_than_clusters(blobs):
    confidences = []
    for spread in (0.5, 100):
        views, y, _ = blobs(400, 4, labels_per_class=1, spread=spread)
        confidences.append(SVM2KCV().fit(views, y).predict_proba(views).max(axis=1).mean())
    assert confidences[0] > 0.9
    assert confidences[1] < 0.5


def test_copies_of_the_labeled_rows_do_not_narrow_the_interval(blobs):
    views, y, _ = blobs(spread=0.3)
    rows = np.r_[np.arange(len(y)), np.tile(np.flatnonzero(~np.isnan(y)), 4)]
    model = SVM2KCV().fit([view[rows] for view in views], y[rows])
    assert model.best_score_interval_ == pytest.approx(binomtest(12, 12).proportion_ci())
