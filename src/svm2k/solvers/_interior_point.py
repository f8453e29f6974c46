"""Mehrotra's predictor-corrector method, for any number of views.

This module chooses the cheaper form of Newton's equations, and decides when a solve is over. The
step itself is in `_predictor_corrector`.
"""

import numpy as np

from svm2k._utils.checks import positive, positive_integer
from svm2k._utils.memory import require_memory
from svm2k._views.grams import FactorGram
from svm2k.problem import Problem, Solution
from svm2k.solvers._newton_features import BLOCK_ROWS
from svm2k.solvers._predictor_corrector import Iterate
from svm2k.solvers._stopping import (
    Progress,
    check_convergence,
    has_converged,
    solution_from_multipliers,
)
from svm2k.solvers._variables import ROUNDING

_NAME = "interior-point"
_DEFAULT_MAX_ITER = 200  # ten times what a fit usually takes
# After this many certificates that do not improve, rounding errors are taken to be the cause.
_PATIENCE = 4
# Until the iterate's own gap is below this, its weights and its multipliers can be far enough
# apart for the certificate, which rebuilds the weights, to get worse for a while.
_SETTLED_GAP = 1e-6
# The state, one step's work and a certificate together hold about this many numbers for each beta.
_NUMBERS_PER_BETA = 20


def solve_interior_point(
    problem: Problem,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    callback: Progress | None = None,
) -> Solution:
    """Solve the dual :eq:`eq-dual` in time linear in the rows and quadratic in the columns.

    It takes any number of views. A Gram matrix is factored first, which suits one of low rank.
    With more than two views whose columns outnumber the rows, it works on the Gram matrices
    instead, in time cubic in the rows and linear in the views. The multipliers end close to
    their bounds, never exactly on them.

    Parameters
    ----------
    problem : Problem
        The problem to solve.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int, optional
        The most Newton steps to take; 200 by default. At the limit the solver warns.
    callback : callable, optional
        Called after each step with the number of steps and an estimate of the gap.

    Raises
    ------
    ValueError
        If the problem is so badly scaled that the solver finds nothing better than a constant.

    References
    ----------
    S. Mehrotra (1992). On the implementation of a primal-dual interior point method. *SIAM
    Journal on Optimization* 2(4).

    M. C. Ferris and T. S. Munson (2002). Interior-point methods for massive support vector
    machines. *SIAM Journal on Optimization* 13(3).
    """
    tol = positive("tol", tol)
    limit = _DEFAULT_MAX_ITER if max_iter is None else positive_integer("max_iter", max_iter)
    widths = [g.features.shape[1] if isinstance(g, FactorGram) else None for g in problem.grams]
    if problem.is_constant.all():
        alpha, beta = np.zeros(problem.C.shape), np.zeros(problem.beta_bound.shape)
        return solution_from_multipliers(problem, alpha, beta, problem.constant_scores, _NAME, 0)
    n_used = len(problem.labeled) + (len(problem.agreeing) if problem.is_coupled else 0)
    check_interior_point_memory(problem.n_rows, n_used, widths)

    best, n_stalls = None, 0
    with np.errstate(all="ignore"):  # An overflow shows in the certificate, and is reported then.
        iterate = Iterate(problem, _prefers_kernels(problem.n_rows, n_used, widths))
        for n_iter in range(1, limit + 1):
            can_go_on = iterate.step()
            if callback is not None:
                callback(n_iter, iterate.gap)
            # A certificate is costly, so it waits until the iterate's own estimate is good enough.
            if can_go_on and iterate.gap > max(tol / 2, ROUNDING) and n_iter < limit:
                continue
            solution = solution_from_multipliers(
                problem, *iterate.multipliers_and_biases(), _NAME, n_iter
            )
            if best is None or abs(solution.certificate.gap) < abs(best.certificate.gap):
                best = solution
            elif iterate.gap < _SETTLED_GAP:
                n_stalls += 1
            if has_converged(best, tol) or not can_go_on or n_stalls >= _PATIENCE:
                break
    assert best is not None
    check_convergence(problem, best, tol, max_iter, at_limit=n_iter == limit)
    return best


def check_interior_point_memory(n_rows: int, n_used: int, widths: list[int | None]) -> None:
    """Each view has `n_used` multipliers; a width is None for a view with no explicit features."""
    n_views, width = len(widths), sum(width or n_rows for width in widths)
    entries = _NUMBERS_PER_BETA * n_rows * (1 if n_views == 2 else n_views)
    if _prefers_kernels(n_rows, n_used, widths):
        # Each view's Gram matrix and factor; the system that joins them, and working copies.
        entries += (2 * n_views + 5) * n_used**2
        size = f"{n_views} views"
    else:
        # Three copies of the matrix, and of each Gram matrix while it is factored.
        entries += 3 * width**2 + 2 * BLOCK_ROWS * width + 3 * widths.count(None) * n_rows**2
        size = f"{width:,} columns"
    require_memory(8 * entries, f"The interior-point solver on {n_rows:,} rows and {size}")


def _prefers_kernels(n_rows: int, n_used: int, widths: list[int | None]) -> bool:
    """Whether a step takes fewer operations through the Gram matrices than through features.

    That form exists only for more than two views, since SMO is the solver for two wide ones.
    """
    width = sum(width or n_rows for width in widths)
    through_features = n_used * width**2 + width**3 / 3
    through_kernels = (len(widths) + 1 / 3) * n_used**3
    return len(widths) > 2 and through_kernels < through_features
