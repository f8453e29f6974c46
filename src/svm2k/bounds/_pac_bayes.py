"""PAC-Bayes bounds with a Gaussian prior that favors agreement."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, rel_entr
from scipy.stats import binom

from svm2k.bounds._arguments import Array, FunctionPair, check_delta, checked_function_pair
from svm2k.bounds._coregularization import penalty_grid
from svm2k.bounds._repaired import NEW_ROWS
from svm2k.bounds._results import Bound

Form = Literal["catoni", "kl"]

# Values of c in Catoni's bound. The union bound divides delta among them, so there are only two.
_CATONI_RATES = np.array([1.0, 2.0])
# The theorem holds for all posteriors at once, so the search over these KL divergences needs no
# union bound.
_DIVERGENCES = np.geomspace(0.05, 500, 80)


def _kl_inverse(observed: Array, allowance: Array) -> Array:
    """Return the largest p with kl(observed || p) <= allowance, rounded up."""
    low, high = observed, np.ones_like(observed)
    for _ in range(50):
        p = (low + high) / 2
        inside = rel_entr(observed, p) + rel_entr(1 - observed, 1 - p) <= allowance
        low, high = np.where(inside, p, low), np.where(inside, high, p)
    return high


def _gibbs_bound(observed: Array, cost: Array, m: int, form: Form) -> Array:
    """Bound the randomized classifier's error, given KL + ln(number of priors / delta)."""
    if form == "kl":
        counts = np.arange(m + 1)
        moment = np.sum(binom.pmf(counts, m, counts / m))  # the exact value of Maurer's 2 sqrt(m)
        return _kl_inverse(observed, (cost + np.log(moment)) / m)
    if form == "catoni":
        allowance = (cost + np.log(_CATONI_RATES.size)) / m
        bounds = [np.expm1(-c * observed - allowance) / np.expm1(-c) for c in _CATONI_RATES]
        return np.minimum(np.min(bounds, axis=0), 1.0)
    raise ValueError(f"form must be 'catoni' or 'kl'; got {form!r}.")


@dataclass(frozen=True)
class _Posteriors:
    """The randomized classifiers, indexed by the prior's penalty and then by the divergence."""

    penalties: Array
    unit_scores: Array  # (penalties, rows): f1 + f2 over its norm and the prior's deviation
    observed: Array
    bound: Array

    def details(self, cell: tuple[np.intp, ...]) -> dict[str, float]:
        return {
            "penalty": self.penalties[cell[0]],
            "KL divergence": _DIVERGENCES[cell[1]],
            "bound on the randomized classifier": self.bound[cell],
        }


def _posteriors(pair: FunctionPair, rows: slice, delta: float, form: Form) -> _Posteriors:
    m = len(pair.y)
    penalties, variances = penalty_grid(pair.grams, rows)
    spread = np.sqrt(pair.squared_norms(penalties, rows)[:, None] * variances)
    unit_scores = pair.scores.sum(axis=0) / np.where(spread > 0, spread, np.inf)
    shifts = np.sqrt(2 * _DIVERGENCES)
    observed = ndtr(-shifts[:, None] * (pair.y * unit_scores[:, None, :m])).mean(axis=2)
    bound = _gibbs_bound(observed, _DIVERGENCES + np.log(penalties.size / delta), m, form)
    return _Posteriors(penalties, unit_scores, observed, bound)


def pac_bayes_bound(
    K1: ArrayLike,
    K2: ArrayLike,
    y: ArrayLike,
    scores: ArrayLike,
    norms: ArrayLike,
    *,
    delta: float = 0.05,
    form: Form = "catoni",
) -> Bound:
    """Bound the error on new rows by :prf:ref:`thm-practice-pac-bayes`.

    The theorem covers a randomized classifier, which adds Gaussian noise to the weights before
    each prediction; that bound is in ``details``. The value returned is twice as large, and
    covers ``sign(f1 + f2)`` itself. The assumptions are those of :func:`margin_bound`.

    Parameters
    ----------
    K1, K2, y, scores, norms, delta
        As in :func:`margin_bound`.
    form : {"catoni", "kl"}, default="catoni"
        The inequality to use. Choose before seeing the result. Catoni's form is tuned for bounds
        between 0.1 and 0.5. The kl form is a little looser there, and suits every range.

    Returns
    -------
    Bound
    """
    delta = check_delta(delta)
    pair = checked_function_pair(K1, K2, y, scores, norms)
    gibbs = _posteriors(pair, slice(len(pair.y), None), delta, form)
    best = np.unravel_index(np.argmin(gibbs.bound), gibbs.bound.shape)
    terms = {
        "observed": gibbs.observed[best],
        "complexity": gibbs.bound[best] - gibbs.observed[best],
        "transfer": gibbs.bound[best],
    }
    return Bound("PAC-Bayes bound", NEW_ROWS, True, terms, gibbs.details(best), on_new_rows=True)


def transductive_pac_bayes_bound(
    K1: ArrayLike,
    K2: ArrayLike,
    y: ArrayLike,
    scores: ArrayLike,
    norms: ArrayLike,
    *,
    delta: float = 0.05,
    form: Form = "catoni",
) -> Bound:
    """Bound the error on the unlabeled rows themselves, by :prf:ref:`thm-practice-knapsack`.

    The scores of those rows are known. So the factor 2 of :func:`pac_bayes_bound` can be replaced
    by a count of how many of the rows can be wrong. The labeled rows must be a uniformly random
    subset of all rows. Nothing is assumed about how the rows were collected. The kernels may depend
    on all the rows, but not on which rows are labeled.

    Parameters
    ----------
    K1, K2, y, scores, norms, delta, form
        As in :func:`pac_bayes_bound`.

    Returns
    -------
    Bound
        Its last term can be negative: the classifier itself may make fewer errors than the
        randomized one.
    """
    delta = check_delta(delta)
    pair = checked_function_pair(K1, K2, y, scores, norms)
    m, n = len(pair.y), pair.scores.shape[1]
    gibbs = _posteriors(pair, slice(None), delta, form)
    allowed = n * gibbs.bound - m * gibbs.observed  # the randomized errors on the unlabeled rows
    errors = np.empty(allowed.shape)
    for index, unit_scores in enumerate(gibbs.unit_scores):
        flips = ndtr(-np.outer(np.sqrt(2 * _DIVERGENCES), np.sort(np.abs(unit_scores[m:]))))
        # The randomized errors if the 1, 2, 3, ... rows of least margin are wrong, and no others.
        needed = flips.sum(axis=1, keepdims=True) + np.cumsum(1 - 2 * flips, axis=1)
        errors[index] = (needed <= allowed[index, :, None] + 1e-9).sum(axis=1)
    # The counts are whole numbers, so adding at most 1/2 only breaks ties, toward the least bound.
    best = np.unravel_index(np.argmin(errors + gibbs.bound / 2), errors.shape)
    terms = {
        "observed": gibbs.observed[best],
        "complexity": gibbs.bound[best] - gibbs.observed[best],
        "transfer": errors[best] / (n - m) - gibbs.bound[best],
    }
    covers = "the error of sign(f1 + f2) on the unlabeled rows"
    return Bound("transductive PAC-Bayes bound", covers, True, terms, gibbs.details(best))
