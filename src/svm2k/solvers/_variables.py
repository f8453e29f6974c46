"""The dual's variables as one vector x = (Y alpha_1, ..., Y alpha_K, beta), and their limits.

With two views the dual minimizes x'Qx / 2 - y'x_1 - y'x_2 + epsilon |x_3|_1 over a box, subject
to sum(x_1) = -sum(x_3) = -sum(x_2). The three parts of x are called groups. With one view the
last two groups are empty.
"""

import numpy as np

from svm2k.problem import Problem

ROUNDING = 1e-14  # the relative error of a long sum; no gap below this is worth chasing
# How a variable of each group enters g_1 (first row) and g_2 (second row).
SIGNS = np.array([[1.0, 0.0, 1.0], [0.0, 1.0, -1.0]])


def n_betas(problem: Problem) -> int:
    """Where nothing couples the views every beta is zero, and none is a variable."""
    return problem.beta_bound.size if problem.is_coupled else 0


def group_edges(problem: Problem) -> np.ndarray:
    """Where each of the three groups begins in x, and where the last one ends."""
    return np.array([0, len(problem.y), problem.C.size, problem.C.size + n_betas(problem)])


def split(problem: Problem, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parts of a vector laid out like x, in the shapes of alpha and beta. Nothing is copied."""
    beta_shape = *problem.beta_bound.shape[:-1], len(problem.agreeing) * problem.is_coupled
    return x[: problem.C.size].reshape(problem.C.shape), x[problem.C.size :].reshape(beta_shape)


def multipliers(problem: Problem, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    signed, beta = split(problem, x)
    return np.abs(signed), beta.copy() if problem.is_coupled else np.zeros(problem.beta_bound.shape)


def alpha_box(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    ends = (problem.y * problem.C).ravel()
    return np.minimum(ends, 0), np.maximum(ends, 0)


def into_feasible_set(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Clip multipliers to the box and restore the equalities; the dual bounds nothing without."""
    bound = problem.beta_bound
    alpha, beta = np.clip(alpha, 0, problem.C), np.clip(beta, -bound, bound)
    is_constant = ~np.isnan(problem.constant_scores)
    alpha[is_constant] = 0
    beta[is_constant if problem.n_views > 2 else is_constant.any()] = 0
    balance = _balance_two_views if problem.n_views == 2 else _balance_many_views
    alpha, beta = balance(problem, alpha, beta)
    return np.clip(alpha, 0, problem.C), np.clip(beta, -bound, bound, out=beta)


def _balance_two_views(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Multipliers on a bound stay there if they can, which a warm start of SMO depends on."""
    signed = problem.y * alpha
    # Shrinking towards zero stays in the box, so bring the three sums to the least of them.
    sums = np.array([signed[0].sum(), -signed[1].sum(), -beta.sum()])
    common = sums[np.argmin(np.abs(sums))] if abs(np.sign(sums).sum()) == 3 else 0.0
    bounds, totals = (*problem.C, problem.beta_bound), (common, -common, -common)
    for group, bound, total in zip((*signed, beta), bounds, totals, strict=True):
        excess, room = group.sum() - total, np.abs(group)
        if abs(excess) <= ROUNDING * room.sum():
            continue
        np.minimum(room, bound - room, out=room)
        if room.sum() < abs(excess):  # the free multipliers cannot absorb it alone
            room = np.maximum(np.sign(excess) * group, 0)
        if room.any():
            group -= np.clip(excess / room.sum(), -1, 1) * room
    return np.abs(signed), beta


def _balance_many_views(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Project onto the equalities, each alpha moving in proportion to its size."""
    bound = problem.beta_bound
    shares = safe_ratio(bound, bound.sum(axis=0))
    beta -= shares * beta.sum(axis=0)

    # One correction for each view. The betas pass a view's excess on to the views that share
    # its rows, so the matrix is the Laplacian of that graph, plus what the alphas can absorb.
    matrix = np.diag(alpha.sum(axis=1) + bound.sum(axis=1)) - shares @ bound.T
    scale = safe_ratio(np.ones(problem.n_views), np.sqrt(matrix.diagonal()))
    excess = alpha @ problem.y + beta.sum(axis=1)
    if not np.isfinite(excess).all():  # overflow, which the certificate will report
        return alpha, beta
    correction = scale * np.linalg.lstsq(scale[:, None] * matrix * scale, scale * excess)[0]
    if np.abs(correction).max() > 1 and beta.any():
        # An alpha would change its sign. From beta = 0 none can, by the maximum principle.
        return _balance_many_views(problem, alpha, np.zeros_like(beta))
    alpha = alpha * (1 - np.outer(correction, problem.y))
    beta -= bound * (correction[:, None] - correction @ shares)

    # The equalities are homogeneous, so scaling back into the box keeps them.
    overshoot = max(
        safe_ratio(alpha, problem.C).max(), safe_ratio(np.abs(beta), bound).max(initial=1)
    )
    return alpha / overshoot, beta / overshoot


def safe_ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The ratio, and 0 where the denominator is 0, as it is for a row that lacks a view."""
    return numerator / np.where(denominator > 0, denominator, np.inf)
