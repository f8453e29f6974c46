"""The RBF kernel, computed quickly and without losing precision far from the origin."""

import numpy as np
from scipy import sparse

from svm2k._data.tables import Table
from svm2k._utils.compiled import compiled, larger, smaller
from svm2k._utils.memory import row_blocks
from svm2k._views.grams import as_float, inner_products
from svm2k._views.statistics import shifted, squared_lengths

# Rounding puts an error of about 1e-16 gamma (|a|^2 + |b|^2) into the exponent.
_LARGEST_SAFE_SIZE = 1e5
_NEGLIGIBLE_EXPONENT = -50.0
_LOWEST_EXPONENT = -300.0  # Products of smaller values would be subnormal, and slow.


def rbf_kernel(first: Table, second: Table, gamma: float, center: np.ndarray | None) -> np.ndarray:
    """Distances come from |a|^2 + |b|^2 - 2 a.b, which is fast but loses precision far from 0.

    So the rows are centered, and pairs that are still far out are subtracted directly.
    """
    first, second = as_float(first), as_float(second)
    centered = shifted(first, center), shifted(second, center)
    with np.errstate(over="ignore", invalid="ignore"):
        exponents = inner_products(*centered)
        left, right = (gamma * squared_lengths(table) for table in centered)
        if left.max(initial=0) + right.max(initial=0) <= _LARGEST_SAFE_SIZE:
            _to_exponents(exponents, 2 * gamma, left, right)
        else:
            sizes = left[:, None] + right
            exponents = 2 * gamma * exponents - sizes
            is_negligible = exponents + 1e-12 * sizes < _NEGLIGIBLE_EXPONENT
            rows, columns = np.nonzero((sizes > _LARGEST_SAFE_SIZE) & ~is_negligible)
            exponents[rows, columns] = -gamma * _distances(first, second, rows, columns)
            exponents.clip(_LOWEST_EXPONENT, 0, out=exponents)
    return np.exp(exponents, out=exponents)


def _distances(first: Table, second: Table, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The squared distance between `first[rows[i]]` and `second[columns[i]]`, for each i."""
    width = first.shape[1]
    if sparse.issparse(first) or sparse.issparse(second):
        first, second = sparse.csr_array(first), sparse.csr_array(second)
        width = int(np.diff(first.indptr).max() + np.diff(second.indptr).max())
    distances = np.empty(len(rows))
    for pairs in row_blocks(len(rows), width):
        distances[pairs] = squared_lengths(first[rows[pairs]] - second[columns[pairs]])
    return distances


@compiled
def _to_exponents(products: np.ndarray, factor: float, left: np.ndarray, right: np.ndarray) -> None:
    """One pass in place, where NumPy would take four."""
    for i in range(products.shape[0]):
        for j in range(products.shape[1]):
            exponent = factor * products[i, j] - left[i] - right[j]
            products[i, j] = smaller(larger(exponent, _LOWEST_EXPONENT), 0.0)
