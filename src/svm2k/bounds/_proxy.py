"""Bounds on any classifier through a proxy that the labels can test exactly."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh
from scipy.stats import beta, hypergeom
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin

from svm2k._views.canonical import shared_coordinates
from svm2k.bounds._arguments import Array, check_delta, check_signs, checked_pair
from svm2k.bounds._results import Bound

# The share of delta for the spare rows. It is small because they usually far outnumber the labels.
_SPARE_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class ProxyCounts:
    """Each proxy's errors on the test rows, and its differences from the classifier on others."""

    errors: np.ndarray
    n_test: int
    differences: np.ndarray
    n_others: int

    @classmethod
    def of(cls, proxies: np.ndarray, labels: np.ndarray, predictions: np.ndarray) -> Self:
        """`proxies` has a column for each of the labels, and then for each of the predictions."""
        n_test = len(labels)
        errors = np.sum(proxies[:, :n_test] != labels, axis=1)
        differences = np.sum(proxies[:, n_test:] != predictions, axis=1)
        return cls(errors, n_test, differences, len(predictions))


def bound_on_unlabeled_rows(
    name: str, classifier: str, counts: ProxyCounts, deltas: Array
) -> Bound:
    """The least bound over the proxies, each of which may fail with its entry of `deltas`."""
    limit = _hypergeometric_limit(counts.errors, counts.n_test, counts.n_others, deltas)
    transfer = counts.differences / counts.n_others
    terms, details = _least_terms(counts, limit, transfer)
    return Bound(name, f"the error of {classifier} on the unlabeled rows", True, terms, details)


def bound_on_new_rows(
    name: str, classifier: str, counts: ProxyCounts, deltas: Array, spare_deltas: Array
) -> Bound:
    """The same on new rows, where `counts` has the differences on the spare rows.

    `spare_deltas` equals `deltas`, unless one proxy was chosen without looking at the spare rows.
    """
    limit = error_limit_on_new_rows(counts, deltas)
    transfer = _binomial_limit(counts.differences, counts.n_others, _SPARE_SHARE * spare_deltas)
    terms, details = _least_terms(counts, limit, transfer)
    covers = f"the error of {classifier} on new rows"
    return Bound(name, covers, True, terms, details, on_new_rows=True)


def error_limit_on_new_rows(counts: ProxyCounts, deltas: Array) -> Array:
    """Return a bound on each proxy's own error."""
    return _binomial_limit(counts.errors, counts.n_test, (1 - _SPARE_SHARE) * deltas)


def _binomial_limit(counts: Array, n: int, delta: Array) -> Array:
    """Return the largest rate at which so few events in n trials still have probability delta."""
    return np.where(counts < n, beta.isf(delta, counts + 1, np.maximum(n - counts, 1)), 1.0)


def _hypergeometric_limit(errors: Array, m: int, n: int, delta: Array) -> Array:
    """Return the highest error on n more rows at which so few in m drawn rows are plausible."""
    low, high = np.zeros(len(errors), dtype=int), np.full(len(errors), n + 1)
    while np.any(high - low > 1):
        middle = (low + high) // 2
        plausible = hypergeom.cdf(errors, m + n, errors + middle, m) > delta
        low, high = np.where(plausible, middle, low), np.where(plausible, high, middle)
    return low / n


def _least_terms(
    counts: ProxyCounts, limit: Array, transfer: Array
) -> tuple[dict[str, float], dict[str, float]]:
    """The terms and the details of the bound of the best proxy."""
    best = np.argmin(limit + transfer)
    observed = counts.errors[best] / counts.n_test
    terms = {"observed": observed, "confidence": limit[best] - observed, "transfer": transfer[best]}
    return terms, {"proxy": float(best)}


def _checked_counts(
    proxies: ArrayLike, y: ArrayLike, predictions: ArrayLike, prior: ArrayLike | None
) -> tuple[ProxyCounts, Array]:
    """Check the arguments of the public bounds. Return the counts and each proxy's weight."""
    y = check_signs("y", y, ndim=1)
    predictions = check_signs("predictions", predictions, ndim=1, allowed=(-1, 0, 1))
    proxies = check_signs("proxies", proxies, ndim=2)
    m, n = len(y), len(predictions)
    if proxies.shape[1] != m + n:
        raise ValueError(
            f"proxies needs a column for each of the {m} labels and then for each of the "
            f"{n} predictions; got shape {proxies.shape}."
        )
    weights = np.full(len(proxies), 1 / len(proxies)) if prior is None else np.atleast_1d(prior)
    if weights.shape != (len(proxies),) or not (weights.min() > 0 and weights.sum() <= 1 + 1e-12):
        raise ValueError(
            f"prior must hold {len(proxies)} positive weights, one for each proxy, that sum to at "
            f"most 1; got {prior!r}."
        )
    return ProxyCounts.of(proxies, y, predictions), weights


def proxy_bound(
    proxies: ArrayLike,
    y: ArrayLike,
    predictions: ArrayLike,
    *,
    prior: ArrayLike | None = None,
    delta: float = 0.05,
) -> Bound:
    """Bound the error of any classifier on new rows, by :prf:ref:`thm-practice-proxy`.

    A proxy is a second classifier, chosen without the labels of the test rows. The bound is the sum
    of two terms. One bounds the proxy's error, from the test rows. The other bounds how often the
    classifier differs from the proxy, from spare unlabeled rows.

    The proxies must not depend on the test rows or the spare rows. The classifier may use the test
    labels freely, but not the spare rows. Both sets of rows must be independent draws from the same
    distribution as the new rows.

    Parameters
    ----------
    proxies : array-like of shape (n_proxies, n_test + n_spare)
        Each proxy's prediction, -1 or +1, on the test rows and then on the spare rows.
    y : array-like of shape (n_test,)
        The labels of the test rows, as -1 and +1.
    predictions : array-like of shape (n_spare,)
        The classifier's predictions on the spare rows. A 0 counts as an error.
    prior : array-like of shape (n_proxies,), optional
        Weights, fixed with the proxies, that sum to at most 1. Equal by default.
    delta : float, default=0.05
        The probability of failure.

    Returns
    -------
    Bound
    """
    delta = check_delta(delta)
    counts, weights = _checked_counts(proxies, y, predictions, prior)
    deltas = delta * weights
    return bound_on_new_rows("proxy bound", "the given classifier", counts, deltas, deltas)


def transductive_proxy_bound(
    proxies: ArrayLike,
    y: ArrayLike,
    predictions: ArrayLike,
    *,
    prior: ArrayLike | None = None,
    delta: float = 0.05,
) -> Bound:
    """Bound the error of any predictions on the unlabeled rows, by :prf:ref:`thm-practice-proxy`.

    The test rows must be a uniformly random subset of the test and unlabeled rows together. The
    proxies may depend on all those rows, but neither on their labels nor on which are the test
    rows. There is no condition on the classifier, so it may even be tuned on the test labels.

    Parameters
    ----------
    proxies : array-like of shape (n_proxies, n_test + m_U)
        Each proxy's prediction, -1 or +1, on the test rows and then on the unlabeled rows.
    y, prior, delta
        As in :func:`proxy_bound`.
    predictions : array-like of shape (m_U,)
        The classifier's predictions on the unlabeled rows. A 0 counts as an error.

    Returns
    -------
    Bound
    """
    delta = check_delta(delta)
    counts, weights = _checked_counts(proxies, y, predictions, prior)
    name = "transductive proxy bound"
    return bound_on_unlabeled_rows(name, "the given predictions", counts, delta * weights)


# Proxies for two classes, from clusters in what the Gram matrices of two views share.

# The prior weight of each number of clusters. Two clusters get most of it, because with few labels
# only a proxy of large weight gives a bound that is not vacuous.
_WEIGHTS = {1: 0.02, 2: 0.8, 3: 0.06, 4: 0.04, 5: 0.04, 6: 0.04}


def _centers(points: Array) -> Iterator[Array]:
    """Yield 1, 2, 3, ... centers of k-means, each time splitting the most elongated cluster.

    There is no random start, so the result does not depend on the order of the rows. It must not,
    because the labeled rows come first.
    """
    centers, members = points.mean(axis=0, keepdims=True), np.zeros(len(points), dtype=int)
    while True:
        yield centers
        offsets = [points[members == j] - center for j, center in enumerate(centers)]
        spectra = [eigh(offset.T @ offset) for offset in offsets]
        widest = int(np.argmax([values[-1] for values, _ in spectra]))
        values, vectors = spectra[widest]
        if values[-1] <= 1e-12:
            return
        step = vectors[:, -1] * np.sqrt(values[-1] / len(offsets[widest]))
        halves = centers[widest] - step, centers[widest] + step
        centers = np.vstack([np.delete(centers, widest, axis=0), *halves])
        fitted = KMeans(len(centers), init=centers, n_init=1, tol=0).fit(points)
        centers, members = fitted.cluster_centers_, fitted.labels_


def cluster_proxies(
    K1: ArrayLike, K2: ArrayLike, *, learn_from: ArrayLike | None = None
) -> tuple[Array, Array]:
    """Make proxy classifiers from clusters on which the two views agree, using no label.

    A proxy is a simple classifier whose error the labels can test, and with which the real
    classifier is then compared. Here the rows are described by canonical correlation analysis of
    the two views, and divided into one to six clusters. Each way to label the clusters -1 and +1 is
    one proxy. See :prf:ref:`alg-practice-clusters`.

    Parameters
    ----------
    K1, K2 : array-like of shape (n, n)
        The Gram matrices.
    learn_from : array-like of bool, of shape (n,), optional
        The rows from which the clusters are learned. Every other row joins the nearest cluster. All
        rows by default, which suits :func:`transductive_proxy_bound`. For :func:`proxy_bound`,
        leave out the test rows and the spare rows.

    Returns
    -------
    proxies : ndarray of shape (n_proxies, n)
        Each proxy's prediction on every row.
    prior : ndarray of shape (n_proxies,)
        Each proxy's prior weight.
    """
    grams = checked_pair(K1, K2)
    n_rows = grams[0].shape[0]
    seen = np.ones(n_rows, dtype=bool) if learn_from is None else np.asarray(learn_from)
    if seen.dtype != bool or seen.shape != (n_rows,) or not seen.any():
        raise ValueError(f"learn_from must be a mask of {n_rows} booleans, at least one true.")
    points = shared_coordinates([K.features for K in grams], np.ones((2, n_rows), bool), seen)
    proxies, prior = [], []
    for weight, centers in zip(_WEIGHTS.values(), _centers(points[seen]), strict=False):
        signs = np.array(list(itertools.product([-1.0, 1.0], repeat=len(centers))))
        if len(centers) > 1:
            signs = signs[1:-1]  # the constants are the proxies of one cluster
        proxies.append(signs[:, pairwise_distances_argmin(points, centers)])
        prior.append(np.full(len(signs), weight / len(signs)))
    return np.vstack(proxies), np.concatenate(prior)
