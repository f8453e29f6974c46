"""One view's leading kernel principal components."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh
from sklearn.utils.extmath import row_norms

from svm2k._data.tables import Table
from svm2k._utils.memory import require_memory, row_blocks
from svm2k._views.grams import dense_block, kernel_product, table_product
from svm2k._views.kernel_functions import Kernel
from svm2k._views.statistics import column_moments, distant_center, shifted
from svm2k._views.validation import checked_gram

# An eigendecomposition of this size takes a few seconds at worst. A larger table is approximated
# from landmarks.
_EXACT_ROWS = 3000
_LANDMARKS = 2000
_NEGLIGIBLE_EIGENVALUE = 1e-11  # of the largest; smaller eigenvalues are rounding error


@dataclass(frozen=True, eq=False)
class Components:
    """The map ``k(x, landmarks) @ projection - offset``.

    A linear or precomputed kernel has no landmarks, and its map is ``x @ projection - offset``.
    """

    kernel: Kernel
    landmarks: Table | None
    projection: np.ndarray
    offset: np.ndarray
    variances: np.ndarray

    def transform(self, table: Table) -> np.ndarray:
        if self.landmarks is None:
            mapped = table_product(table, self.projection)
        else:
            mapped = kernel_product(self.kernel, table, self.landmarks, self.projection)
        mapped -= self.offset
        return mapped


def principal_components(
    kernel: Kernel,
    table: Table,
    rank: int,
    rows: np.ndarray | None = None,
    required: np.ndarray | None = None,
) -> Components:
    """Learn up to `rank` components. A precomputed kernel is learned from its `rows` only.

    If the table is approximated from landmarks, they include the rows that are `required`.
    """
    n_rows, n_columns = table.shape
    if kernel.kind == "precomputed":
        rows = np.arange(n_rows) if rows is None else rows
        gram = checked_gram(table, kernel.view)[np.ix_(rows, rows)]
        coefficients, *rest = _from_gram(gram, rank)
        projection = np.zeros((n_columns, coefficients.shape[1]))
        projection[rows] = coefficients
        return Components(kernel, None, projection, *rest)
    if kernel.kind == "linear" and n_columns <= min(n_rows, _EXACT_ROWS):
        return Components(kernel, None, *_from_covariance(table, rank, kernel.view))
    size = min(n_rows, max(_LANDMARKS, 2 * rank)) if uses_landmarks(kernel, table) else n_rows
    require_memory(24 * size**2, f"A map of rank {rank:,}")
    required = np.empty(0, dtype=int) if required is None or size == n_rows else required
    spread = _spread_rows(table, size - len(required))
    landmarks = table[np.append(spread, np.setdiff1d(required, spread))]
    if kernel.kind != "linear":
        return Components(kernel, landmarks, *_from_gram(kernel.gram(landmarks).matrix, rank))
    center = distant_center(landmarks)
    landmarks = shifted(landmarks, center)
    coefficients, offset, variances = _from_gram(kernel.gram(landmarks).matrix, rank)
    projection = landmarks.T @ coefficients
    return Components(kernel, None, projection, offset + center @ projection, variances)


def uses_landmarks(kernel: Kernel, table: Table) -> bool:
    """Whether the table is too large for exact components."""
    n_rows, n_columns = table.shape
    has_covariance = kernel.kind == "linear" and n_columns <= _EXACT_ROWS
    return n_rows > _EXACT_ROWS and kernel.kind != "precomputed" and not has_covariance


def unit_rows(mapped: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Scale to unit length. A row at the center stays there, as its direction is rounding error."""
    lengths = row_norms(mapped)
    is_central = lengths <= 1e-10 * np.sqrt(variances.sum())
    return mapped / np.where(is_central, np.inf, lengths)[:, None]


def _from_gram(gram: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    means = gram.mean(axis=0)
    centered = gram - means
    centered -= (means - means.mean())[:, None]
    values, vectors = _leading_eigenpairs(centered, rank, floor=1e-14 * np.trace(gram))
    coefficients = (vectors - vectors.mean(axis=0)) / np.sqrt(np.where(values > 0, values, 1))
    return coefficients, means @ coefficients, values / len(gram)


def _from_covariance(
    table: Table, rank: int, view: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mean, variances = column_moments(table, view)
    scatter = np.zeros((len(mean), len(mean)))
    for rows in row_blocks(*table.shape):
        centered = dense_block(table[rows]) - mean
        scatter += centered.T @ centered
    varying_mean = mean[variances > 0]
    rounding = 1e-28 * table.shape[0] * (varying_mean @ varying_mean)
    values, projection = _leading_eigenpairs(scatter, rank, floor=rounding)
    projection[variances == 0] = 0
    return projection, mean @ projection, values / table.shape[0]


def _spread_rows(table: Table, size: int) -> np.ndarray:
    """Rows at even quantiles of a fixed random direction, whatever order the rows come in."""
    n_rows = table.shape[0]
    if size == n_rows:
        return np.arange(n_rows)
    direction = np.random.default_rng(0).standard_normal(size=(table.shape[1],))
    order = np.argsort(table_product(table, direction))
    return order[((np.arange(size) + 0.5) * n_rows / size).astype(int)]


def _leading_eigenpairs(
    matrix: np.ndarray, rank: int, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `rank` eigenpairs above rounding; a single zero pair if there are none."""
    n, rank = len(matrix), min(rank, len(matrix))
    values = None
    if n > 300 and rank <= n // 9:  # where Lanczos' method is the faster
        # The products are limited by memory traffic, and dsymv reads only half of the matrix.
        product = partial(linalg.blas.dsymv, 1.0, np.asfortranarray(matrix.T))
        operator = LinearOperator(matrix.shape, product, dtype=float)
        with suppress(ArpackError):  # as on a constant view; LAPACK then does the work
            values, vectors = eigsh(operator, rank, which="LA", v0=np.cos(np.arange(n) ** 2.0))
    if values is None:
        values, vectors = linalg.eigh(matrix, driver="evd")
    order = np.argsort(-values, kind="stable")[:rank]
    order = order[values[order] > max(floor, _NEGLIGIBLE_EIGENVALUE * values.max())]
    if len(order) == 0:
        return np.zeros(1), np.zeros((n, 1))
    vectors = vectors[:, order]
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(order))])
    return values[order], np.ascontiguousarray(vectors * signs)
