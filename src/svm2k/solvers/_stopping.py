"""How a solve ends: the certificate of an interior point, and what to say if the gap is open."""

from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svm2k._utils.advice import warn
from svm2k.problem import Problem, Solution, biases_at, certificate_at, unbiased_scores
from svm2k.solvers._variables import into_feasible_set

Progress = Callable[[int, float], None]

# Interior-point multipliers never reach a bound, so within this share of one they count as on it.
_AT_BOUND = 1e-4
_NEGLIGIBLE_GAP = 1e-12  # Gaps this small differ by rounding alone.
# Below this gap a solution is near the optimum, which may itself be a constant.
_WIDE_GAP = 0.1
_ADVICE = "Scale the features (for instance with StandardScaler), or lower C and C_eta."


def solution_from_multipliers(
    problem: Problem,
    alpha: np.ndarray,
    beta: np.ndarray,
    bias: np.ndarray,
    solver: str,
    n_iter: int,
) -> Solution:
    """Certify an interior point. Where the optimal biases are not unique, take central ones."""
    alpha, beta = into_feasible_set(problem, alpha, beta)
    unbiased = unbiased_scores(problem, alpha, beta)
    bias = np.where(problem.is_constant, problem.constant_scores, bias)
    central, can_move = biases_at(problem, alpha, beta, unbiased, _AT_BOUND)
    certificate = certificate_at(problem, alpha, beta, bias, unbiased)
    if can_move.any():
        central = np.where(can_move, central, bias)
        at_central = certificate_at(problem, alpha, beta, central, unbiased)
        # The intervals of inexact multipliers may be wrong, which a much larger gap would show.
        if at_central.gap <= max(2 * certificate.gap, _NEGLIGIBLE_GAP):
            bias, certificate = central, at_central
    return Solution(alpha, beta, bias, certificate, solver, n_iter)


def has_converged(solution: Solution, tol: float) -> bool:
    # A clearly negative gap means that rounding has broken the equalities.
    return abs(solution.certificate.gap) <= tol


def check_convergence(
    problem: Problem, solution: Solution, tol: float, max_iter: int | None, *, at_limit: bool
) -> None:
    """Warn if the gap is above `tol`, and refuse a solution that is of no use at all.

    A caller who sets `max_iter` has asked for an early stop, and gets whatever was reached.
    """
    gap = solution.certificate.gap
    if not np.isfinite(gap):
        raise ValueError(f"The problem is so badly scaled that its objective overflows. {_ADVICE}")
    if has_converged(solution, tol):
        return
    cause = "reached its iteration limit" if at_limit else "could make no more progress"
    outcome = (
        f"The {solution.solver} solver {cause} after {solution.n_iter} iterations, at a duality "
        f"gap of {gap:.3g} (tol={tol:g})."
    )
    stopped_on_request = at_limit and max_iter is not None
    if not stopped_on_request and _has_failed(problem, solution):
        raise ValueError(
            f"{outcome} Its solution is worse than one that ignores the features, so the problem "
            f"is too badly scaled to solve. {_ADVICE}"
        )
    warn(
        f"{outcome} The problem may be badly scaled: scale the features (for instance with "
        "StandardScaler), or lower C and C_eta. Otherwise raise "
        f"{'max_iter or tol' if at_limit else 'tol'}.",
        ConvergenceWarning,
        stacklevel=3,
    )


def _has_failed(problem: Problem, solution: Solution) -> bool:
    """Whether a solution is far from optimal, and costs more than predicting one class does.

    The gap alone does not tell. On separable data in large units the optimum is almost zero, so
    rounding leaves a relative gap near 1 beside a good solution.
    """
    # If every view scores every row +1, or -1, each row of the other class has a slack of 2.
    constant_cost = 2 * min(problem.C[:, problem.y == label].sum() for label in (-1, 1))
    certificate = solution.certificate
    return abs(certificate.gap) > _WIDE_GAP and certificate.primal > constant_cost
