"""The dual's variables as one vector x = (Y alpha_1, ..., Y alpha_K, beta), and their limits.

With two views the dual minimizes x'Qx / 2 - y'x_1 - y'x_2 + epsilon |x_3|_1 over a box, subject
to sum(x_1) = -sum(x_3) = -sum(x_2). The three parts of x are called groups. With one view the
last two groups are empty. With more than two, beta has a part for each view.
"""

import numpy as np

from svm2k.problem import Problem

# The relative rounding error of a long sum. No solver aims at a smaller gap than this.
ROUNDING = 1e-14
# How a variable of each group enters g_1 (first row) and g_2 (second row).
SIGNS = np.array([[1.0, 0.0, 1.0], [0.0, 1.0, -1.0]])


def n_betas(problem: Problem) -> int:
    """The number of betas in x. If nothing couples the views they are all zero, and left out."""
    return problem.beta_bound.size if problem.is_coupled else 0


def group_edges(problem: Problem) -> np.ndarray:
    """Where each of the three groups begins in x, and where the last one ends."""
    return np.array([0, len(problem.y), problem.C.size, problem.C.size + n_betas(problem)])


def split(problem: Problem, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parts of a vector laid out like x, in the shapes of alpha and beta. Nothing is copied."""
    n_alphas = problem.C.size
    n_agreeing = len(problem.agreeing) if problem.is_coupled else 0
    beta_shape = (n_agreeing,) if problem.n_views == 2 else (problem.n_views, n_agreeing)
    return x[:n_alphas].reshape(problem.C.shape), x[n_alphas:].reshape(beta_shape)


def multipliers(problem: Problem, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The alpha and beta that x stands for, as new arrays."""
    signed_alpha, beta = split(problem, x)
    beta = beta.copy() if problem.is_coupled else np.zeros(problem.beta_bound.shape)
    return np.abs(signed_alpha), beta


def alpha_box(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The lower and the upper bounds of the entries y alpha of x."""
    ends = (problem.y * problem.C).ravel()
    return np.minimum(ends, 0), np.maximum(ends, 0)


def safe_ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """The ratio, and 0 where the denominator is 0, as it is for a row that lacks a view."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def into_feasible_set(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Clip the multipliers to their box, and restore the equality constraints.

    The dual's value is a lower bound on the optimum only at a feasible point, so a certificate
    needs one, and so does a warm start.
    """
    bound, is_constant = problem.beta_bound, problem.is_constant
    alpha = np.clip(alpha, 0, problem.C)
    beta = np.clip(beta, -bound, bound)
    alpha[is_constant] = 0
    if problem.n_views == 2:
        if is_constant.any():  # Both views share each beta.
            beta[:] = 0
        alpha, beta = _balance_two_views(problem, alpha, beta)
    else:
        beta[is_constant] = 0
        alpha, beta = _balance_many_views(problem, alpha, beta)
    return np.clip(alpha, 0, problem.C), np.clip(beta, -bound, bound, out=beta)


def _balance_two_views(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Restore the equalities y'alpha_1 = -y'alpha_2 = -sum(beta)."""
    signed = problem.y * alpha
    # Moving towards zero stays in the box. So the three sums are brought to the one that is
    # nearest to zero, or to zero itself if their signs differ.
    sums = np.array([signed[0].sum(), -signed[1].sum(), -beta.sum()])
    have_one_sign = (sums > 0).all() or (sums < 0).all()
    common = sums[np.argmin(np.abs(sums))] if have_one_sign else 0.0
    _move_sum_to(common, signed[0], problem.C[0])
    _move_sum_to(-common, signed[1], problem.C[1])
    _move_sum_to(-common, beta, problem.beta_bound)
    return np.abs(signed), beta


def _move_sum_to(total: float, group: np.ndarray, bound: np.ndarray) -> None:
    """Change a group of variables in place, so that they sum to `total`.

    Those on a bound stay there if they can, which a warm start of SMO depends on.
    """
    excess = group.sum() - total
    room = np.abs(group)
    if abs(excess) <= ROUNDING * room.sum():
        return
    np.minimum(room, bound - room, out=room)
    if room.sum() < abs(excess):
        # The free variables cannot absorb the excess, so shrink all those that have its sign.
        room = np.maximum(np.sign(excess) * group, 0)
    if room.any():
        group -= np.clip(excess / room.sum(), -1, 1) * room


def _balance_many_views(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Project onto the equalities, each alpha moving in proportion to its size."""
    # First make the betas of each row sum to zero.
    bound = problem.beta_bound
    shares = safe_ratio(bound, bound.sum(axis=0))
    beta -= shares * beta.sum(axis=0)

    # Then solve for one correction for each view. The betas pass a view's excess on to the views
    # that share its rows, so the matrix is the Laplacian of that graph, plus a diagonal for what
    # the alphas can absorb.
    matrix = np.diag(alpha.sum(axis=1) + bound.sum(axis=1)) - shares @ bound.T
    scale = safe_ratio(np.ones(problem.n_views), np.sqrt(matrix.diagonal()))
    excess = alpha @ problem.y + beta.sum(axis=1)
    if not np.isfinite(excess).all():
        return alpha, beta  # The certificate will show the overflow.
    correction = scale * np.linalg.lstsq(scale[:, None] * matrix * scale, scale * excess)[0]
    if np.abs(correction).max() > 1 and beta.any():
        # An alpha would become negative. That cannot happen if the betas start from zero, by the
        # maximum principle for Laplacians.
        return _balance_many_views(problem, alpha, np.zeros_like(beta))
    alpha = alpha * (1 - np.outer(correction, problem.y))
    beta -= bound * (correction[:, None] - correction @ shares)

    # The equalities are homogeneous, so scaling back into the box keeps them.
    overshoot = max(
        safe_ratio(alpha, problem.C).max(), safe_ratio(np.abs(beta), bound).max(initial=1)
    )
    return alpha / overshoot, beta / overshoot
