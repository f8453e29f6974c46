"""Bringing approximate multipliers into the dual's feasible set.

The dual's value is a lower bound on the optimum only at a feasible point, so a certificate needs
one, and so does a warm start.
"""

import numpy as np

from svm2k.problem import Problem
from svm2k.solvers._variables import ROUNDING, safe_ratio


def into_feasible_set(
    problem: Problem, alpha: np.ndarray, beta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Clip the multipliers to their box, and restore the equality constraints."""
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
