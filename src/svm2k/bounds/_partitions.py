"""Proxies for any number of classes and views: clusters found without labels, and their classes."""

import math
import warnings
from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import stirling2
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from svm2k._data.tables import Table
from svm2k._views.canonical import MOST_COMPONENTS, shared_coordinates
from svm2k.bounds._label_free import label_free_features

_ONE_CLUSTER = 0.02  # the prior weight of the constant proxies
# The prior weights of K, K + 1, K + 2 and 2 K clusters for K classes. They fall because more
# clusters can be assigned to classes in more ways, which loosens the union bound.
_WEIGHTS = (0.4, 0.25, 0.2, 0.15)
# The share of a partition's weight for the assignments that give every class at least one cluster.
_SURJECTIVE_SHARE = 0.8
_CLUSTERED_ROWS = 2000
_STARTS = 5
# One more error on m test rows raises the bound by about this much over m, as the confidence term
# grows with it.
_COST_OF_AN_ERROR = 1.5
# With a smaller weight, a tail probability could underflow to zero and make the bound too small.
_LEAST_LOG_WEIGHT = -500


def partitions(
    tables: list[Table],
    present: np.ndarray,
    is_kernel: list[bool],
    seen: np.ndarray,
    n_classes: int,
) -> Iterator[tuple[np.ndarray, int, float]]:
    """Yield each row's cluster, the number of clusters, and the partition's prior weight.

    Only the rows that `seen` lists, in random order, shape the clusters.
    """
    yield np.zeros(present.shape[1], dtype=int), 1, _ONE_CLUSTER
    sizes = n_classes, n_classes + 1, n_classes + 2, 2 * n_classes
    if len(seen) < max(sizes):
        return
    ranks = {"rbf": MOST_COMPONENTS, "diffusion": 2 * n_classes}
    features = label_free_features(tables, present, is_kernel, seen, ranks)
    is_seen = np.isin(np.arange(present.shape[1]), seen)
    spaces = shared_coordinates(features["rbf"], present, is_seen), sum(features["diffusion"])
    for points in map(normalize, spaces):
        for size, weight in zip(sizes, _WEIGHTS, strict=True):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                means = KMeans(size, n_init=_STARTS, random_state=0)
                means.fit(points[seen[: max(_CLUSTERED_ROWS, size)]])
            yield means.predict(points), size, weight * (1 - _ONE_CLUSTER) / len(spaces)


def assignments(labels: np.ndarray, predictions: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Yield promising ways to give each cluster a class, and each one's weight among all ways.

    The arguments count the rows of each cluster and class. The theorem covers every assignment
    at once, so these counts may guide the choice.
    """
    n_clusters, n_classes = labels.shape
    merit = _COST_OF_AN_ERROR * labels / labels.sum() + predictions / predictions.sum()
    unrestricted = merit.argmax(axis=1)
    surjective = unrestricted.copy()
    clusters, classes = linear_sum_assignment(merit.max(axis=1, keepdims=True) - merit)
    surjective[clusters] = classes
    for assignment in (unrestricted, surjective):
        log_weight = math.log(1 - _SURJECTIVE_SHARE) - n_clusters * math.log(n_classes)
        if len(set(assignment.tolist())) == n_classes:
            n_surjective = math.factorial(n_classes) * int(
                stirling2(n_clusters, n_classes, exact=True)
            )
            log_weight = np.logaddexp(
                log_weight, math.log(_SURJECTIVE_SHARE) - math.log(n_surjective)
            )
        if log_weight > _LEAST_LOG_WEIGHT:
            yield assignment, math.exp(log_weight)
