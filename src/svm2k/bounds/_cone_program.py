"""V(sigma) and its dual as cvxpy models that read like the formulas: the reference solver."""

import cvxpy as cp
import numpy as np

from svm2k._views.grams import gram_factor
from svm2k.bounds._checks import Array


def _rows(grams: tuple[Array, Array], n_labeled: int) -> tuple[list[Array], list[Array]]:
    """Return explicit features of the labeled and of the unlabeled rows, the bias included."""
    factors = [gram_factor(K + 1) for K in grams]
    return [A[:n_labeled] for A in factors], [A[n_labeled:] for A in factors]


def primal_model(
    grams: tuple[Array, Array], n_labeled: int, radius: Array, disagreement: float
) -> tuple[cp.Problem, cp.Parameter]:
    """Return the maximization, whose value is m_L V(sigma), and its parameter sigma."""
    X, U = _rows(grams, n_labeled)
    sigma = cp.Parameter(n_labeled)
    v1, v2 = cp.Variable(X[0].shape[1]), cp.Variable(X[1].shape[1])
    # Naming d keeps the dense matrices out of the two inequalities that |d| turns into. It is
    # measured in units near the limit, which could otherwise fall below the solver's tolerance.
    d = cp.Variable(len(U[0]))
    unit = min(1.0, 100 * disagreement) if disagreement > 0 else 1.0
    constraints = [
        cp.norm(v1) <= radius[0],
        cp.norm(v2) <= radius[1],
        d == (U[0] @ v1 - U[1] @ v2) / unit,
    ]
    if np.isfinite(disagreement):
        constraints.append(cp.norm1(d) <= d.size * disagreement / unit)
    return cp.Problem(cp.Maximize(sigma @ (X[0] @ v1 + X[1] @ v2)), constraints), sigma


def dual_model(
    grams: tuple[Array, Array], n_labeled: int, radius: Array, disagreement: float
) -> tuple[cp.Problem, cp.Parameter]:
    """Return the dual minimization, which has the same value, and its parameter sigma."""
    X, U = _rows(grams, n_labeled)
    sigma = cp.Parameter(n_labeled)
    beta = cp.Variable(len(U[0]))
    cost = radius[0] * cp.norm(X[0].T @ sigma + U[0].T @ beta)
    cost += radius[1] * cp.norm(X[1].T @ sigma - U[1].T @ beta)
    if not np.isfinite(disagreement):
        return cp.Problem(cp.Minimize(cost), [beta == 0]), sigma
    return cp.Problem(cp.Minimize(cost + beta.size * disagreement * cp.norm_inf(beta))), sigma


def solve_each(model: tuple[cp.Problem, cp.Parameter], sigma: Array) -> Array:
    """Return the model's optimal value for each row of ``sigma``."""
    problem, parameter = model
    values = np.empty(len(sigma))
    for index, signs in enumerate(sigma):
        parameter.value = signs
        values[index] = problem.solve(solver=cp.CLARABEL)
        if problem.status not in {cp.OPTIMAL, cp.OPTIMAL_INACCURATE}:
            raise RuntimeError(f"cvxpy ended with status {problem.status!r} on draw {index}.")
    return values
