"""Valid forms of the paper's D, D-hat and Theorem 1, which hold for a fitted model."""

import numpy as np
from numpy.typing import ArrayLike

from svm2k.bounds._arguments import (
    Array,
    Seed,
    check_delta,
    check_pair,
    check_size,
    checked_function_pair,
    checked_pair,
)
from svm2k.bounds._paper import rademacher_complexity
from svm2k.bounds._results import Bound


def repaired_D(
    K1: ArrayLike,
    K2: ArrayLike,
    n_labeled: int,
    *,
    radius: float,
    observed: float,
    kernel_max: ArrayLike,
    delta: float = 0.05,
) -> Bound:
    r"""Bound the expected disagreement by :prf:ref:`thm-disagreement-repaired`.

    With B for the radius, and traces over the unlabeled rows::

        D = mean_j |f_1(u_j) - f_2(u_j)|
            + 2 B / m_U * sum_k sqrt(tr K_k + m_U)
            + B sum_k sqrt(kernel_max_k + 1) * sqrt(2 ln(1 / delta) / m_U)

    The radius may be taken from a fitted model. The kernels must be bounded, and must not have been
    learned from the unlabeled rows: that rules out ``gamma="scale"`` and a low-rank map.

    Parameters
    ----------
    K1, K2, n_labeled, radius, observed, delta
        As in :func:`printed_D`.
    kernel_max : float or pair of float
        The supremum of :math:`k(x, x)` over all possible rows, not just those seen. It is 1 for
        an RBF kernel and for rows of unit length.

    Returns
    -------
    Bound
    """
    delta = check_delta(delta)
    radius = check_size("radius", radius)
    diagonals = np.array([K.diagonal for K in checked_pair(K1, K2, n_labeled)])
    suprema = check_pair("kernel_max", kernel_max)
    if np.any(diagonals.max(axis=1) > suprema * (1 + 1e-6)):
        raise ValueError(
            f"kernel_max={kernel_max!r} is not a bound on the kernels: their diagonals reach "
            f"{diagonals[0].max():.4g} and {diagonals[1].max():.4g}."
        )
    n_unlabeled = diagonals.shape[1] - n_labeled
    traces = diagonals[:, n_labeled:].sum(axis=1) + n_unlabeled
    largest_difference = radius * np.sqrt(suprema + 1).sum()
    terms = {
        "observed": check_size("observed", observed),
        "complexity": 2 * radius * np.sqrt(traces).sum() / n_unlabeled,
        "confidence": largest_difference * np.sqrt(2 * np.log(1 / delta) / n_unlabeled),
    }
    return Bound(
        "repaired D",
        "the mean of |f1 - f2| on new rows",
        proved=True,
        terms=terms,
        quantity="disagreement",
        on_new_rows=True,
    )


def repaired_D_hat(
    K1: ArrayLike,
    K2: ArrayLike,
    n_labeled: int,
    *,
    radius: float,
    observed: float,
    kernel_max: ArrayLike,
    delta: float = 0.05,
) -> Bound:
    r"""Bound the disagreement on the unlabeled rows: a valid form of the paper's :math:`\hat D`.

    Two statements hold together with probability ``1 - delta``. First, the fitted pair of functions
    has an expected disagreement of at most :math:`D`. Second, every pair within the radius whose
    expected disagreement is at most :math:`D` has at most the returned disagreement on the
    unlabeled rows. See :eq:`eq-disagreement-round-trip`. Each statement uses half of ``delta``. No
    bound on the error needs this step; it is here for comparison with :func:`printed_D_hat`.

    Parameters
    ----------
    K1, K2, n_labeled, radius, observed, kernel_max, delta
        As in :func:`repaired_D`.

    Returns
    -------
    Bound
    """
    half = check_delta(delta) / 2
    one_way = repaired_D(
        K1, K2, n_labeled, radius=radius, observed=observed, kernel_max=kernel_max, delta=half
    ).terms
    terms = one_way | {name: 2 * one_way[name] for name in ("complexity", "confidence")}
    covers = "the mean of |f1 - f2| on the unlabeled rows, over the whole class"
    return Bound("repaired D-hat", covers, proved=True, terms=terms, quantity="disagreement")


NEW_ROWS = "the error of sign(f1 + f2) on new rows"

# By a union bound, the bounds hold for every cell of these grids at once. That adds a term in the
# logarithm of the number of cells. So the grids are coarse, and are fixed before any label is seen.
_RADII = 2.0 ** (np.arange(-1, 9) / 2)
_RELATIVE_DISAGREEMENTS = np.append(2.0 ** np.arange(-9, 1), np.inf)
# The share of delta for the Monte Carlo step. It is small because more draws can make up for it,
# whereas the rest of the bound can be tightened only by more labels.
_MONTE_CARLO_SHARE = 0.1


def ramp_loss(margins: Array, norm: float, radii: Array) -> Array:
    """Return the mean ramp loss of the function rescaled from ``norm`` to each radius."""
    unit = margins / norm if norm > 0 else np.zeros_like(margins)
    return np.clip(1 - np.outer(radii, unit), 0, 1).mean(axis=1)


def confidence_term(n_cells: int, delta: float, n_labeled: int) -> float:
    return np.sqrt(2 * np.log(n_cells / delta) / n_labeled)


def margin_bound(
    K1: ArrayLike,
    K2: ArrayLike,
    y: ArrayLike,
    scores: ArrayLike,
    norms: ArrayLike,
    *,
    delta: float = 0.05,
    n_draws: int = 400,
    random_state: Seed = 0,
) -> Bound:
    r"""Bound the error on new rows by :eq:`eq-computing-margin-bound`.

    This is a form of the paper's Theorem 1 that is valid for a fitted model. The model is rescaled
    to each radius B of a fixed grid, and its disagreement is rounded up on a second grid. The
    bound is the least over B of::

        mean_i clip(1 - y_i f(x_i), 0, 1) + R-hat + sqrt(2 ln(N / delta') / m_L)

    N counts the cells of the two grids, and delta' is 0.9 delta.

    The labeled rows must be independent draws from the same distribution as the new rows. The
    kernels may depend on the unlabeled rows but not on the labeled ones. The functions may be
    chosen in any way, so ``C`` and ``C_eta`` may be tuned on the same labels. The grid of radii
    suits kernels whose diagonal is of order 1; with others the bound holds but is looser.

    Parameters
    ----------
    K1, K2 : array-like of shape (n, n)
        The Gram matrices, with the labeled rows first and without the bias.
    y : array-like of shape (m_L,)
        The labels, as -1 and +1.
    scores : array-like of shape (2, n)
        The values of :math:`f_1` and :math:`f_2` on every row.
    norms : pair of float
        The norms of :math:`(w_1, b_1)` and :math:`(w_2, b_2)`.
    delta : float, default=0.05
        The probability that the bound fails. It includes the chance that the Monte Carlo estimate
        of the complexity is too low.
    n_draws, random_state
        As in :func:`rademacher_complexity`.

    Returns
    -------
    Bound
    """
    delta = check_delta(delta)
    pair = checked_function_pair(K1, K2, y, scores, norms)
    m, norm = len(pair.y), pair.norms.max()
    observed = np.abs(pair.scores[0, m:] - pair.scores[1, m:]).mean() / norm if norm > 0 else 0.0
    relative = _RELATIVE_DISAGREEMENTS[np.searchsorted(_RELATIVE_DISAGREEMENTS, observed)]
    sampled = rademacher_complexity(
        *pair.grams, m, 1.0, relative, n_draws=n_draws, random_state=random_state
    ).confidence_bound(_MONTE_CARLO_SHARE * delta)
    by_trace = sum(np.sqrt(K.diagonal[:m].sum() + m) for K in pair.grams) / m

    losses = ramp_loss(pair.margins, norm, _RADII)
    complexities = _RADII * min(sampled, by_trace)
    best = np.argmin(losses + complexities)
    n_cells = _RADII.size * _RELATIVE_DISAGREEMENTS.size
    terms = {
        "observed": losses[best],
        "complexity": complexities[best],
        "confidence": confidence_term(n_cells, (1 - _MONTE_CARLO_SHARE) * delta, m),
    }
    details = {
        "radius": _RADII[best],
        "relative disagreement": relative,
        "unit complexity by sampling": sampled,
        "unit complexity by trace": by_trace,
    }
    return Bound("margin bound", NEW_ROWS, True, terms, details, on_new_rows=True)
