"""A Cholesky factorization of matrices that rounding may have made slightly indefinite."""

import numpy as np
from scipy.linalg import lapack

# The shares of the diagonal that are added to it in turn, until the factorization succeeds.
_JITTERS = (0.0, 1e-14, 1e-11, 1e-8)


def cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """The upper Cholesky factor, or None if there is none. Its lower triangle is not cleared."""
    for jitter in _JITTERS:
        shifted = matrix + np.diag(jitter * matrix.diagonal()) if jitter else matrix
        factor, failed = lapack.dpotrf(shifted.T, clean=False)
        if not failed:
            return factor
    return None


def cholesky_solve(factor: np.ndarray | None, right_side: np.ndarray) -> np.ndarray:
    """Solve a linear system, given the upper Cholesky factor of its matrix."""
    solution, _ = lapack.dpotrs(factor, right_side)
    return solution
