"""The primal and the dual as cvxpy models, written as the book writes them."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from svm2k._utils.memory import require_memory
from svm2k._views.grams import FactorGram, as_float
from svm2k.problem import Problem, beta_epsilon

if TYPE_CHECKING:
    import cvxpy

# cvxpy and Clarabel each keep several sparse copies of the features.
_BYTES_PER_ENTRY = 200


def primal_model(problem: Problem) -> "cvxpy.Problem":
    """The primal :eq:`eq-primal`, or :eq:`eq-many-primal`, as a cvxpy problem.

    A Gram matrix enters through features that reproduce it, so it may be singular.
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
    """The dual :eq:`eq-dual`, or :eq:`eq-many-dual`, as a cvxpy problem.

    It is a maximization, with the primal's value.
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


def _features(problem: Problem) -> list[np.ndarray | sparse.sparray]:
    n = problem.n_rows
    entries = sum(g.features.size if isinstance(g, FactorGram) else n * n for g in problem.grams)
    check_cvxpy_memory(n, entries)
    return [as_float(gram.factor()) for gram in problem.grams]
