"""The kernel whose norm penalizes disagreement, and the bound in closed form that it gives."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from svm2k._views.grams import gram_factor
from svm2k.bounds._arguments import (
    Array,
    Grams,
    check_delta,
    check_size,
    checked_function_pair,
    checked_pair,
)
from svm2k.bounds._repaired import NEW_ROWS, confidence_term, ramp_loss
from svm2k.bounds._results import Bound

# The grid of penalties, in units of one over the trace of the summed kernel on the agreement rows.
_RELATIVE_PENALTIES = np.array([0, 4, 16, 64, 256, 1024, 4096])
# The grid of radii. Like the penalties, it is fixed before any label is seen.
_JOINT_RADII = 2.0 ** (np.arange(12) / 2)


def _contrasts(grams: Grams, rows: slice) -> tuple[Array, Array]:
    """Return the eigenvalues of the summed kernel on ``rows``, and each d_x in its eigenvectors."""
    first, second = grams
    if first.factor is not None and second.factor is not None:
        bias = np.ones(first.shape[0])
        joined = np.column_stack([first.factor, bias, second.factor, bias])
        eigenvalues, rotation = _spectrum(joined[rows])
        rotation[first.factor.shape[1] + 1 :] *= -1
        return eigenvalues, joined @ (rotation * np.sqrt(eigenvalues))
    K1, K2 = first.matrix, second.matrix
    factor = gram_factor(K1[rows, rows] + K2[rows, rows] + 2)
    eigenvalues, rotation = _spectrum(factor)
    return eigenvalues, (K1[:, rows] - K2[:, rows]) @ (factor @ (rotation / np.sqrt(eigenvalues)))


def _spectrum(factor: Array) -> tuple[Array, Array]:
    eigenvalues, rotation = eigh(factor.T @ factor, driver="evd")
    # Leaving out a direction can only make the kernel larger, which is the safe side.
    kept = eigenvalues > 1e-12 * eigenvalues[-1]
    return eigenvalues[kept], rotation[:, kept]


def penalty_grid(grams: Grams, rows: slice) -> tuple[Array, Array]:
    """Return the grid of penalties, and the kernel's diagonal on every row for each.

    The grid and the kernel depend on the agreement ``rows`` alone.
    """
    eigenvalues, contrasts = _contrasts(grams, rows)
    summed = grams[0].diagonal + grams[1].diagonal + 2
    penalties = _RELATIVE_PENALTIES / summed[rows].sum()
    weights = penalties[:, None] / (1 + penalties[:, None] * eigenvalues)
    return penalties, summed - weights @ (contrasts**2).T


def coregularized_kernel(K1: ArrayLike, K2: ArrayLike, n_labeled: int, *, penalty: float) -> Array:
    r"""Return the Gram matrix of the co-regularized kernel :eq:`eq-computing-coregularized`.

    Under this kernel, the squared norm of :math:`f_1 + f_2` is the least value of
    :math:`\|v_1\|^2 + \|v_2\|^2 + \lambda \sum_j d(u_j)^2`, where :math:`v_k = (w_k, b_k)`, and
    :math:`d(u_j)` is the disagreement on unlabeled row :math:`j`.

    Parameters
    ----------
    K1, K2 : array-like of shape (n, n)
        The Gram matrices, with the labeled rows first and without the bias.
    n_labeled : int
        The number of labeled rows.
    penalty : float
        The weight :math:`\lambda`.

    Returns
    -------
    ndarray of shape (n, n)
    """
    grams = checked_pair(K1, K2, n_labeled)
    penalty = check_size("penalty", penalty)
    eigenvalues, contrasts = _contrasts(grams, slice(n_labeled, None))
    scaled = contrasts * np.sqrt(penalty / (1 + penalty * eigenvalues))
    return grams[0].matrix + grams[1].matrix + 2 - scaled @ scaled.T


def coregularized_bound(
    K1: ArrayLike,
    K2: ArrayLike,
    y: ArrayLike,
    scores: ArrayLike,
    norms: ArrayLike,
    *,
    delta: float = 0.05,
) -> Bound:
    """Bound the error in closed form, by :eq:`eq-computing-coregularized-bound`.

    The arguments and the assumptions are those of :func:`margin_bound`.

    Returns
    -------
    Bound
    """
    delta = check_delta(delta)
    pair = checked_function_pair(K1, K2, y, scores, norms)
    m = len(pair.y)
    penalties, diagonals = penalty_grid(pair.grams, slice(m, None))
    joint_norms = np.sqrt(pair.squared_norms(penalties, slice(m, None)))

    losses = np.array([ramp_loss(pair.margins, norm, _JOINT_RADII) for norm in joint_norms])
    complexities = np.outer(np.sqrt(diagonals[:, :m].sum(axis=1)) / m, _JOINT_RADII)
    best = np.unravel_index(np.argmin(losses + complexities), losses.shape)
    terms = {
        "observed": losses[best],
        "complexity": complexities[best],
        "confidence": confidence_term(losses.size, delta, m),
    }
    details = {"penalty": penalties[best[0]], "radius": _JOINT_RADII[best[1]]}
    return Bound("co-regularized bound", NEW_ROWS, True, terms, details, on_new_rows=True)
