"""Solving the cvxpy models with Clarabel. This is slow, and is the other solvers' reference."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from svm2k._utils.checks import positive, positive_integer
from svm2k.problem import Problem, Solution
from svm2k.solvers._cvxpy_models import dual_model, primal_model
from svm2k.solvers._stopping import check_convergence, has_converged, solution_from_multipliers
from svm2k.solvers._variables import ROUNDING

if TYPE_CHECKING:
    import cvxpy

_DEFAULT_MAX_ITER = 200  # Clarabel's own default
# Clarabel must go far below `tol`, because the certificate rebuilds w from the multipliers.
_ACCURACY_PER_TOL = 1e-5
_LEAST_ACCURACY = 1e-11
# Clarabel's long steps can stall on a degenerate problem, where shorter ones succeed. Each attempt
# gives a share of the longest feasible step, and a factor on the accuracy.
_ATTEMPTS = ((0.99, 1), (0.9, 1e-3), (0.6, 1e-3))

_AlphaBetaBias = tuple[np.ndarray, np.ndarray, np.ndarray]


def solve_primal(problem: Problem, *, tol: float = 1e-6, max_iter: int | None = None) -> Solution:
    """Solve :func:`primal_model` with Clarabel, and read alpha and beta off its multipliers."""
    model, views = primal_model(problem), range(problem.n_views)

    def read() -> _AlphaBetaBias:
        alpha = [model.constraints[k].dual_value for k in views]
        beta = model.constraints[-1].dual_value if problem.is_coupled else 0
        bias = [model.var_dict[f"b{k + 1}"].value for k in views]
        return np.array(alpha, float), np.array(beta, float), np.array(bias, float)

    return _solve(problem, model, read, tol, max_iter)


def solve_dual(problem: Problem, *, tol: float = 1e-6, max_iter: int | None = None) -> Solution:
    """Solve :func:`dual_model` with Clarabel, and read the biases off its multipliers."""
    model, views = dual_model(problem), range(problem.n_views)

    def read() -> _AlphaBetaBias:
        alpha = [model.var_dict[f"alpha{k + 1}"].value for k in views]
        beta = model.var_dict["beta"].value if problem.is_coupled else 0
        bias = [model.constraints[k].dual_value for k in views]
        return np.array(alpha, float), np.array(beta, float), np.array(bias, float)

    return _solve(problem, model, read, tol, max_iter)


def _solve(
    problem: Problem,
    model: "cvxpy.Problem",
    read: Callable[[], _AlphaBetaBias],
    tol: float,
    max_iter: int | None,
) -> Solution:
    accuracy = min(_LEAST_ACCURACY, _ACCURACY_PER_TOL * positive("tol", tol))
    limit = _DEFAULT_MAX_ITER if max_iter is None else positive_integer("max_iter", max_iter)
    attempts = []
    for step_fraction, extra_accuracy in _ATTEMPTS:
        if not _run_clarabel(model, max(accuracy * extra_accuracy, ROUNDING), step_fraction, limit):
            continue
        alpha, beta, bias = read()
        beta = np.broadcast_to(beta, problem.beta_bound.shape)
        n_iter = model.solver_stats.num_iters or 0
        attempts.append(solution_from_multipliers(problem, alpha, beta, bias, "cvxpy", n_iter))
        if has_converged(attempts[-1], tol):
            break
    if not attempts:
        raise ValueError(
            "cvxpy found no solution, although one always exists: the problem is badly scaled. "
            "Scale the features (for instance with StandardScaler), or lower C and C_eta."
        )
    best = min(attempts, key=lambda solution: abs(solution.certificate.gap))
    check_convergence(problem, best, tol, max_iter, at_limit=best.n_iter >= limit)
    return best


def _run_clarabel(
    model: "cvxpy.Problem", accuracy: float, step_fraction: float, limit: int
) -> bool:
    """Solve the model in place, and say whether all its variables now have values."""
    import cvxpy as cp

    options = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), accuracy)
    with warnings.catch_warnings():
        # The certificate measures the accuracy, and the caller warns if it is too low.
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        try:
            model.solve(
                cp.CLARABEL,
                max_iter=limit,
                max_step_fraction=step_fraction,
                accept_unknown=True,
                warm_start=False,
                **options,
            )
        except cp.SolverError:
            return False
    return all(variable.value is not None for variable in model.variables())
