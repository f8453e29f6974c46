"""The dual of the maximization inside R-hat, as a cvxpy model. The library has only the primal."""

import cvxpy as cp
import numpy as np

from svm2k.bounds._arguments import Array
from svm2k.bounds._rademacher import explicit_rows


def dual_model(
    grams: tuple[Array, Array], n_labeled: int, radius: Array, disagreement: float
) -> tuple[cp.Problem, cp.Parameter]:
    """Return the minimization, whose value is m_L V(sigma), and its parameter sigma."""
    X, U = explicit_rows(grams, n_labeled)
    sigma = cp.Parameter(n_labeled)
    beta = cp.Variable(len(U[0]))
    cost = radius[0] * cp.norm(X[0].T @ sigma + U[0].T @ beta)
    cost += radius[1] * cp.norm(X[1].T @ sigma - U[1].T @ beta)
    if not np.isfinite(disagreement):
        return cp.Problem(cp.Minimize(cost), [beta == 0]), sigma
    return cp.Problem(cp.Minimize(cost + beta.size * disagreement * cp.norm_inf(beta))), sigma
