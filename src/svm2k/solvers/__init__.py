"""Solvers for :class:`svm2k.problem.Problem`. Each returns a certified ``Solution``."""

from svm2k.solvers._interior_point import solve_interior_point
from svm2k.solvers._reference import dual_model, primal_model, solve_dual, solve_primal
from svm2k.solvers._smo import solve_smo

__all__ = [
    "dual_model",
    "primal_model",
    "solve_dual",
    "solve_interior_point",
    "solve_primal",
    "solve_smo",
]
