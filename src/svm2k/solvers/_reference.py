"""The primal and the dual as cvxpy models, solved by Clarabel.

This is slow, and is the reference against which the other solvers are tested.
"""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from svm2k._data.tables import Table
from svm2k._utils.checks import positive, positive_integer
from svm2k._utils.memory import require_memory
from svm2k._views.grams import FactorGram, as_float
from svm2k.problem import Problem, Solution, beta_epsilon
from svm2k.solvers._stopping import check_convergence, has_converged, solution_from_multipliers
from svm2k.solvers._variables import ROUNDING

if TYPE_CHECKING:
    import cvxpy

# cvxpy and Clarabel each keep several sparse copies of the features.
_BYTES_PER_ENTRY = 200
_DEFAULT_MAX_ITER = 200  # Clarabel's own default
# Clarabel must go far below `tol`, because the certificate rebuilds w from the multipliers.
_ACCURACY_PER_TOL = 1e-5
_LEAST_ACCURACY = 1e-11
# Clarabel's long steps can stall on a degenerate problem, where shorter ones succeed. Each attempt
# gives a share of the longest feasible step, and a factor on the accuracy.
_ATTEMPTS = ((0.99, 1), (0.9, 1e-3), (0.6, 1e-3))

_AlphaBetaBias = tuple[np.ndarray, np.ndarray, np.ndarray]


def primal_model(problem: Problem) -> "cvxpy.Problem":
    """Problem (1) as a cvxpy problem; :mod:`svm2k.problem` prints it.

    With more than two views it is :eq:`eq-many-primal`. A Gram matrix enters through features that
    reproduce it, so it may be singular.
    """
    import cvxpy as cp

    L, U, y = problem.labeled, problem.agreeing, problem.y
    objective: cp.Expression | float = 0
    margins, scores = [], []
    for k, Phi in enumerate(_features(problem)):
        w, b = cp.Variable(Phi.shape[1], name=f"w{k + 1}"), cp.Variable(name=f"b{k + 1}")
        xi = cp.Variable(len(L), nonneg=True, name=f"xi{k + 1}")
        objective += cp.sum_squares(w) / 2 + problem.C[k] @ xi
        margins.append(cp.multiply(y, Phi[L] @ w + b) >= 1 - xi)
        if problem.is_coupled:
            scores.append(Phi[U] @ w + b)
    if not problem.is_coupled:
        return cp.Problem(cp.Minimize(objective), margins)

    if problem.n_views == 2:
        d = scores[0] - scores[1]
    else:
        t = cp.Variable(len(U), name="t")
        d = cp.vstack([f - t for f in scores])
    eta_plus = cp.Variable(d.shape, nonneg=True, name="eta_plus")
    eta_minus = cp.Variable(d.shape, nonneg=True, name="eta_minus")
    objective += cp.sum(cp.multiply(problem.beta_bound, eta_plus + eta_minus))
    if (epsilon := beta_epsilon(problem)) > 0:
        d = d - cp.Variable(d.shape, bounds=[-epsilon, epsilon], name="forgiven")
    return cp.Problem(cp.Minimize(objective), [*margins, eta_plus - eta_minus == d])


def dual_model(problem: Problem) -> "cvxpy.Problem":
    """The dual of problem (1) as a cvxpy problem; :mod:`svm2k.problem` prints it.

    It is a maximization, with the primal's value. With more than two views it is
    :eq:`eq-many-dual`.
    """
    import cvxpy as cp

    L, U, y = problem.labeled, problem.agreeing, problem.y
    objective: cp.Expression | float = 0
    equalities, limits = [], []
    if problem.is_coupled:
        beta = cp.Variable(problem.beta_bound.shape, name="beta")
        limits += [-problem.beta_bound <= beta, beta <= problem.beta_bound]
        if problem.n_views > 2:
            limits.append(cp.sum(beta, axis=0) == 0)
        if problem.epsilon > 0:
            objective -= beta_epsilon(problem) * cp.sum(cp.abs(beta))
    for k, Phi in enumerate(_features(problem)):
        alpha = cp.Variable(len(L), name=f"alpha{k + 1}")
        g: cp.Expression = cp.multiply(y, alpha)
        rows = L
        if problem.is_coupled:
            own_beta = (beta, -beta)[k] if problem.n_views == 2 else beta[k]
            g, rows = cp.hstack([g, own_beta]), np.concatenate([L, U])
        objective += cp.sum(alpha) - cp.sum_squares(Phi[rows].T @ g) / 2  # g'Kg = |Phi'g|^2
        equalities.append(cp.sum(g) == 0)
        limits += [alpha >= 0, alpha <= problem.C[k]]
    return cp.Problem(cp.Maximize(objective), equalities + limits)


def check_cvxpy_memory(n_rows: int, n_entries: int) -> None:
    require_memory(_BYTES_PER_ENTRY * n_entries, f"A cvxpy model of {n_rows:,} rows")


def _features(problem: Problem) -> list[Table]:
    n = problem.n_rows
    entries = sum(g.features.size if isinstance(g, FactorGram) else n * n for g in problem.grams)
    check_cvxpy_memory(n, entries)
    return [as_float(gram.factor()) for gram in problem.grams]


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
