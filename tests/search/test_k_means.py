"""The k-means models, and their place in the average."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.cluster import KMeans

from svm2k import SVM2KCV
from svm2k._data.training_set import read_training_set
from svm2k._search.full_model import fit_k_means
from svm2k._training.features import Features
from svm2k._training.scores import per_class
from svm2k._views.kernel_functions import Kernel
from svm2k._views.view import View


def linear_features(views, y):
    return Features([View(Kernel("linear", "v")) for _ in views], read_training_set(views, y)[0])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_it_is_scikit_learns_k_means_on_the_weighted_views_side_by_side(blobs, n_classes):
    views, y, truth = blobs(200, n_classes, labels_per_class=1)
    for view in views:  # No labeled row may change its cluster, so put each at its class's center.
        view[~np.isnan(y)] = 3 * np.eye(view.shape[1])[truth[~np.isnan(y)]]
    weights = np.array([0.8, 0.2])
    model = fit_k_means(linear_features(views, y), weights)
    scores = per_class(sum(weights[k] * model.scores(k, view) for k, view in enumerate(views)))

    joined = np.hstack(
        [np.sqrt(weight) * view for weight, view in zip(weights, views, strict=True)]
    )
    first_centers = joined[np.argsort(y)[:n_classes]]
    reference = KMeans(n_classes, init=first_centers, n_init=1, tol=0).fit(joined)
    closeness = -(reference.transform(joined) ** 2) / 2
    assert_allclose(scores, closeness - closeness.mean(axis=1, keepdims=True), atol=1e-9)


def test_a_labeled_row_stays_in_its_class():
    x, y = np.array([[0.0], [1], [9], [10], [8]]), np.array([0, np.nan, np.nan, 1, 0])
    model = fit_k_means(linear_features([x], y), np.ones(1))
    # The centers are the means of (0, 1, 8) and of (9, 10), so the boundary lies at 6.25.
    assert model.scores(0, np.array([[6.25]])) == pytest.approx(0)


def test_held_out_labels_reject_k_means_where_the_classes_are_not_clusters():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2)) + np.outer(rng.choice([-4, 4], 600), [1, 0])
    truth = (X[:, 1] * X[:, 0] > 0).astype(float)
    model = SVM2KCV().fit(X, np.where(np.arange(600) < 150, truth, np.nan))
    assert model.k_means_weight_ < 0.35
    assert model.score(X, truth) > 0.92


@pytest.mark.parametrize("params", [{"average": False}, {"kernel": "rbf"}])
def test_there_is_none_in_a_search_that_the_user_restricts(blobs, params):
    views, y, _ = blobs()
    model = SVM2KCV(**params).fit(views, y)
    assert model.k_means_weight_ == model.probe_weight_ == 0
