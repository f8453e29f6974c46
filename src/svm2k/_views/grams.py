"""Three ways to hold one view's Gram matrix: whole, as a factor, or as the rule that makes it.

Each has a `dot`, which takes a vector with an entry for each row, or several such columns.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from svm2k._data.tables import Table
from svm2k._utils.compiled import compiled
from svm2k._utils.memory import require_memory, row_blocks

KernelFunction = Callable[[Table, Table], np.ndarray]
_SPARSE_SHARE = 0.12  # of the entries; with more of them, a dense product is the quicker one
TILE = 384  # rows and columns of kernel values computed at once, to stay in the CPU's cache


def dense_block(table: Table | sparse.coo_array) -> np.ndarray:
    """A few rows of any table, as a contiguous float64 array."""
    return np.ascontiguousarray(table.toarray() if sparse.issparse(table) else table, np.float64)


def as_float(table: Table) -> Table:
    """A few rows of any table in float64, still sparse if they were."""
    return table.astype(np.float64, copy=False)


def inner_products(first: Table, second: Table) -> np.ndarray:
    products = _quick_to_multiply(first) @ _quick_to_multiply(second).T
    return np.ascontiguousarray(products.toarray() if hasattr(products, "toarray") else products)


def _quick_to_multiply(table: Table) -> Table:
    """A few rows in float64, and dense unless they are nearly all zeros."""
    if sparse.issparse(table) and table.nnz > _SPARSE_SHARE * math.prod(table.shape):
        return dense_block(table)
    return as_float(table)


def gram_factor(K: np.ndarray) -> np.ndarray:
    """Features with these inner products, by pivoted Cholesky: one column per unit of rank."""
    triangle, order, rank, _ = lapack.dpstrf(K.T, lower=True)
    factor = np.empty((len(K), rank))
    factor[order - 1] = np.tril(triangle[:, :rank])
    return factor


def tiles(size: int) -> Iterator[slice]:
    return (slice(start, min(start + TILE, size)) for start in range(0, size, TILE))


def table_product(table: Table, weights: np.ndarray) -> np.ndarray:
    """``table @ weights`` in float64, without converting the whole table."""
    if sparse.issparse(table) or (table.dtype == np.float64 and table.flags.forc):
        return table @ weights
    product = np.empty((len(table), *weights.shape[1:]))
    for block in row_blocks(*table.shape):
        product[block] = dense_block(table[block]) @ weights
    return product


def kernel_product(
    kernel: KernelFunction, rows: Table, centers: Table, coefficients: np.ndarray
) -> np.ndarray:
    """``kernel(rows, centers) @ coefficients``, tile by tile, in bounded memory."""
    product = np.zeros((rows.shape[0], *coefficients.shape[1:]))
    for columns in tiles(centers.shape[0]):
        some_centers = centers[columns]
        for block in tiles(rows.shape[0]):
            product[block] += kernel(rows[block], some_centers) @ coefficients[columns]
    return product


@dataclass(frozen=True, eq=False)
class DenseGram:
    """A Gram matrix held whole, as a C-ordered float64 array."""

    matrix: np.ndarray

    @property
    def n_rows(self) -> int:
        return len(self.matrix)

    def dot(self, g: np.ndarray) -> np.ndarray:
        if g.size > self.n_rows:
            return self.matrix @ g
        support = np.flatnonzero(g)
        # The matrix is symmetric, so one column needs half of it, or the rows of its support.
        if 2 * len(support) > self.n_rows:
            return blas.dsymv(1.0, self.matrix.T, g.ravel()).reshape(g.shape)
        product = np.zeros(self.n_rows)
        add_rows(read_only(self.matrix), support, g.ravel()[support], product)
        return product.reshape(g.shape)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.matrix[np.ix_(rows, columns)]

    def factor(self) -> np.ndarray:
        features = gram_factor(self.matrix)
        return features if features.size else np.zeros((self.n_rows, 1))  # solvers need a column


@dataclass(frozen=True, eq=False)
class FactorGram:
    """The Gram matrix of explicit features, which may be sparse, narrow-typed or on disk."""

    features: Table

    @property
    def n_rows(self) -> int:
        return self.features.shape[0]

    def weights(self, g: np.ndarray) -> np.ndarray:
        table = self.features
        if sparse.issparse(table) or (table.dtype == np.float64 and table.flags.forc):
            return table.T @ g
        total = np.zeros((table.shape[1], *g.shape[1:]))
        for block in row_blocks(*table.shape):
            total += dense_block(table[block]).T @ g[block]
        return total

    def dot(self, g: np.ndarray) -> np.ndarray:
        return table_product(self.features, self.weights(g))

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return inner_products(self.features[rows], self.features[columns])

    def factor(self) -> Table:
        return self.features


@dataclass(frozen=True, eq=False)
class LazyGram:
    """A Gram matrix that is computed as it is read, because that is cheap or it is too large."""

    kernel: KernelFunction
    inputs: Table

    @property
    def n_rows(self) -> int:
        return self.inputs.shape[0]

    def dot(self, g: np.ndarray) -> np.ndarray:
        support = np.flatnonzero(g.reshape(self.n_rows, -1).any(axis=1))
        if 2 * len(support) < self.n_rows:
            return kernel_product(self.kernel, self.inputs, self.inputs[support], g[support])
        product = np.zeros(g.shape)
        for rows in tiles(self.n_rows):
            for columns in tiles(rows.stop):
                values = self.kernel(self.inputs[rows], self.inputs[columns])
                product[rows] += values @ g[columns]
                if columns != rows:
                    product[columns] += values.T @ g[rows]
        return product

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.kernel(self.inputs[rows], self.inputs[columns])

    def factor(self) -> np.ndarray:
        return whole(self).factor()


Gram = DenseGram | FactorGram | LazyGram


def whole(gram: Gram) -> DenseGram:
    if isinstance(gram, DenseGram):
        return gram
    require_memory(8 * gram.n_rows**2, f"The Gram matrix of {gram.n_rows:,} rows")
    everything = np.arange(gram.n_rows)
    matrix = np.empty((gram.n_rows, gram.n_rows))
    for rows in tiles(gram.n_rows):
        for columns in tiles(rows.stop):
            matrix[rows, columns] = values = gram.block(everything[rows], everything[columns])
            matrix[columns, rows] = values.T
    return DenseGram(matrix)


@compiled
def add_rows(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out += weights @ matrix[rows], without a copy of those rows."""
    for i in range(len(rows)):
        row, weight = matrix[rows[i]], weights[i]
        for j in range(len(out)):
            out[j] += weight * row[j]


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view, so that one compiled loop serves writable and memory-mapped input."""
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view
