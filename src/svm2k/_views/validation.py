"""The one test of whether a matrix is a kernel. It needs no eigendecomposition."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from svm2k._data.tables import Table
from svm2k._utils.compiled import compiled, larger
from svm2k._utils.memory import row_blocks
from svm2k._views.grams import read_only

# Wide enough for a kernel that was computed in float32.
_ASYMMETRY = 1e-5
_NEGATIVITY = 1e-4
# An eighth of the rows, within these limits, costs little beside the fit.
_FEWEST_SAMPLED, _MOST_SAMPLED = 300, 2000
_RUN = 48


@compiled
def _scan(matrix: np.ndarray, lengths: np.ndarray, probe: np.ndarray, skew: np.ndarray) -> float:
    """Add (K - K') probe to `skew`, and return the most by which an entry breaks Cauchy-Schwarz."""
    excess = 0.0
    for i in range(len(matrix)):
        total, weight, length = 0.0, probe[i], lengths[i]
        for j in range(len(matrix)):
            entry = matrix[i, j]
            total += entry * probe[j]
            skew[j] -= entry * weight
            excess = larger(excess, abs(entry) - length * lengths[j])
        skew[i] += total
    return excess


def checked_gram(matrix: Table, view: str, *, whole: bool = False) -> np.ndarray:
    """Return a float64 Gram matrix, unless it is asymmetric or indefinite.

    For a fit, only parts of the matrix are tested for negative eigenvalues. A generalization bound
    asks for a test of the `whole` matrix, which takes cubic time.
    """
    if sparse.issparse(matrix):
        raise ValueError(f"The kernel matrix of {view} is sparse; pass it dense, as K.toarray().")
    matrix = np.asarray(matrix, dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise ValueError(f"The kernel matrix of {view} must be square; got shape {matrix.shape}.")
    matrix = np.ascontiguousarray(matrix.T if matrix.flags.f_contiguous else matrix)
    probe = np.random.default_rng(0).uniform(1, 2, len(matrix))
    lengths, skew = np.sqrt(np.abs(matrix.diagonal())), np.zeros(len(matrix))
    excess = _scan(read_only(matrix), lengths, probe, skew)
    if not np.isfinite(skew).all():
        raise ValueError(f"The kernel matrix of {view} contains NaN or infinity.")
    scale = max(np.abs(matrix.diagonal()).max(), excess)
    if np.abs(skew).max() > 1e-13 * len(matrix) * scale:
        matrix = _symmetrized(matrix, scale, view)
    slack = _NEGATIVITY * scale + 1e-300
    if excess > slack or _has_indefinite_part(matrix, slack, whole):
        raise ValueError(
            f"The kernel of {view} is not positive semidefinite, so the problem is not convex. If "
            f"the matrix of {view} is indefinite because it holds distances, turn them into a "
            "kernel, as in exp(-gamma * distance**2); otherwise set its negative eigenvalues to 0."
        )
    return matrix


def _symmetrized(matrix: np.ndarray, scale: float, view: str) -> np.ndarray:
    for rows in row_blocks(*matrix.shape):
        asymmetry = np.abs(matrix[rows] - matrix[:, rows].T).max()
        if asymmetry > _ASYMMETRY * scale:
            raise ValueError(
                f"The kernel matrix of {view} is not symmetric: K[i, j] and K[j, i] differ by "
                f"{asymmetry:.3g}. Its rows and columns must list the same examples in one order."
            )
    return np.add(matrix, matrix.T, order="C") / 2


def _has_indefinite_part(matrix: np.ndarray, slack: float, whole: bool) -> bool:
    """Try Cholesky on an even sample of the rows, and on short, overlapping runs of rows.

    The sample shows a fault that is spread over the whole matrix, and the runs a local one.
    """
    n = len(matrix)
    stride = 1 if whole else -(-n // min(max(_FEWEST_SAMPLED, n // 8), _MOST_SAMPLED))
    runs = [slice(start, start + _RUN) for start in range(0, n, _RUN // 2)] if stride > 1 else []
    for rows in (slice(None, None, stride), *runs):
        part = matrix[rows, rows].copy()
        part.flat[:: len(part) + 1] += slack
        if lapack.dpotrf(part.T, lower=True, clean=False, overwrite_a=True)[1]:
            return True
    return False
