"""Bounds on any classifier through a proxy that the labels can test exactly."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta, hypergeom

from svm2k.bounds._checks import Array, check_delta, check_signs
from svm2k.bounds._results import Bound

_SPARE_SHARE = 0.1  # of delta: spare rows are plentiful, labels are not


def _count(
    proxies: ArrayLike, y: ArrayLike, predictions: ArrayLike, prior: ArrayLike | None
) -> tuple[Array, Array, Array, int, int]:
    """Return each proxy's errors, differences and weight, and the rows behind the two counts."""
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
    errors = (proxies[:, :m] != y).sum(axis=1)
    differences = (proxies[:, m:] != predictions).sum(axis=1)
    return errors, differences, weights, m, n


def _binomial_limit(counts: Array, n: int, delta: Array) -> Array:
    """Return the largest rate at which so few events in n trials still have probability delta."""
    return np.where(counts < n, beta.isf(delta, counts + 1, np.maximum(n - counts, 1)), 1.0)


def limit_on_new_rows(errors: Array, m: int, delta: Any) -> Array:
    """Return a bound on each proxy's error, from its errors on m test rows."""
    return _binomial_limit(errors, m, (1 - _SPARE_SHARE) * delta)


def transfer_to_new_rows(differences: Array, n: int, delta: Any) -> Array:
    """Return a bound on how often a proxy and the classifier differ, from n spare rows."""
    return _binomial_limit(differences, n, _SPARE_SHARE * delta)


def limit_on_unlabeled_rows(errors: Array, m: int, n: int, delta: Any) -> Array:
    """Return the highest error on n more rows at which so few in m drawn rows are plausible."""
    low, high = np.zeros(len(errors), dtype=int), np.full(len(errors), n + 1)
    while np.any(high - low > 1):
        middle = (low + high) // 2
        plausible = hypergeom.cdf(errors, m + n, errors + middle, m) > delta
        low, high = np.where(plausible, middle, low), np.where(plausible, high, middle)
    return low / n


def least_bound(name: str, covers: str, observed: Array, limit: Array, transfer: Array) -> Bound:
    best = np.argmin(limit + transfer)
    terms = {
        "observed": observed[best],
        "confidence": limit[best] - observed[best],
        "transfer": transfer[best],
    }
    return Bound(name, covers, True, terms, {"proxy": float(best)})


def proxy_bound(
    proxies: ArrayLike,
    y: ArrayLike,
    predictions: ArrayLike,
    *,
    prior: ArrayLike | None = None,
    delta: float = 0.05,
) -> Bound:
    """Bound the error of any classifier on new rows, by :prf:ref:`thm-practice-proxy`.

    The bound is a proxy's error, tested on labels, plus the rate at which the classifier differs
    from it, measured on spare unlabeled rows. The proxies must not depend on the test rows or the
    spare rows. The classifier may use the test labels freely, but not the spare rows. Both sets
    of rows must be independent samples of the rows to come.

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
    errors, differences, weights, m, n = _count(proxies, y, predictions, prior)
    limit = limit_on_new_rows(errors, m, delta * weights)
    transfer = transfer_to_new_rows(differences, n, delta * weights)
    covers = "the error of the given classifier on new rows"
    return least_bound("proxy bound", covers, errors / m, limit, transfer)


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
    rows. Nothing is asked of the classifier, which may be tuned on the test labels.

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
    errors, differences, weights, m, n = _count(proxies, y, predictions, prior)
    limit = limit_on_unlabeled_rows(errors, m, n, delta * weights)
    covers = "the error of the given predictions on the unlabeled rows"
    return least_bound("transductive proxy bound", covers, errors / m, limit, differences / n)
