"""How every solver ends: biases, a certificate, and a warning if the gap is still open."""

from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from svm2k._utils.advice import warn
from svm2k.problem import Problem, Solution
from svm2k.problem._biases import biases_at
from svm2k.problem._certificate import certificate_at, unbiased_scores
from svm2k.solvers._feasibility import into_feasible_set

Progress = Callable[[int, float], None]

# Interior-point multipliers never reach a bound, so within this share of one they count as on it.
_AT_BOUND = 1e-4
_NEGLIGIBLE_GAP = 1e-12  # Gaps this small differ by rounding alone.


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


def warn_unless_converged(solution: Solution, tol: float, *, at_limit: bool) -> Solution:
    if not np.isfinite(solution.certificate.gap):
        raise ValueError(
            "The problem is so badly scaled that its objective overflows. Scale the features "
            "(for instance with StandardScaler), or lower C and C_eta."
        )
    if not has_converged(solution, tol):
        cause = "reached its iteration limit" if at_limit else "could make no more progress"
        warn(
            f"The {solution.solver} solver {cause} after {solution.n_iter} iterations, at a "
            f"duality gap of {solution.certificate.gap:.3g} (tol={tol:g}). The problem may be "
            "badly scaled: scale the features (for instance with StandardScaler), or lower C and "
            f"C_eta. Otherwise raise {'max_iter or ' if at_limit else ''}tol.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return solution
