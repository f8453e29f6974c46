"""One view's kernel function, with its settings checked and its width fixed."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.utils.extmath import row_norms

from svm2k._utils.checks import one_of, positive, positive_integer
from svm2k._utils.compiled import compiled
from svm2k._utils.memory import row_blocks
from svm2k._views.grams import DenseGram, LazyGram, as_float, dense_block, inner_products, whole
from svm2k._views.validation import checked_gram

KERNEL_NAMES = ("linear", "rbf", "poly", "chi2", "precomputed")
# Rounding puts an error of about 1e-16 gamma (|a|^2 + |b|^2) into the RBF kernel's exponent.
_LARGEST_SAFE_SIZE = 1e5
_NEGLIGIBLE_EXPONENT = -50.0
_LOWEST_EXPONENT = -300.0  # products of smaller values would be subnormal, and slow
_ROWS_FOR_A_MEDIAN = 101


@dataclass(frozen=True, eq=False)
class Kernel:
    """Called on two tables, gives the matrix of kernel values between their rows."""

    kind: Any
    gamma: float
    degree: int
    coef0: float
    centre: np.ndarray | None
    view: str

    def __call__(self, first: Any, second: Any) -> np.ndarray:
        if self.kind == "rbf":
            return self._rbf(first, second)
        if self.kind == "linear":
            values = inner_products(first, second)
        elif self.kind == "poly":
            with np.errstate(over="ignore"):
                values = (self.gamma * inner_products(first, second) + self.coef0) ** self.degree
        elif self.kind == "chi2":
            values = np.exp(-self.gamma * _chi2_distances(first, second, self.view))
        else:
            values = self._users(first, second)
        if not np.isfinite(values).all():
            raise ValueError(
                f"The kernel of {self.view} gives NaN or infinity. If it overflows, scale the "
                "features (for instance with StandardScaler)."
            )
        return values

    @property
    def may_be_indefinite(self) -> bool:
        return callable(self.kind) or (self.kind == "poly" and self.coef0 < 0)

    def gram(self, table: Any) -> DenseGram:
        if self.may_be_indefinite:
            return DenseGram(checked_gram(self(table, table), self.view))
        return whole(LazyGram(self, table))

    def _rbf(self, first: Any, second: Any) -> np.ndarray:
        """Distances come from |a|^2 + |b|^2 - 2 a.b, which is fast but loses digits far from 0.

        So the rows are centered, and pairs that are still far out are subtracted directly.
        """
        first, second = as_float(first), as_float(second)
        centred = shifted(first, self.centre), shifted(second, self.centre)
        with np.errstate(over="ignore", invalid="ignore"):
            exponents = inner_products(*centred)
            left, right = (self.gamma * _squared_lengths(table) for table in centred)
            _to_exponents(exponents, 2 * self.gamma, left, right)
            if left.max(initial=0) + right.max(initial=0) > _LARGEST_SAFE_SIZE:
                sizes = left[:, None] + right
                is_negligible = exponents + 1e-12 * sizes < _NEGLIGIBLE_EXPONENT
                rows, columns = np.nonzero((sizes > _LARGEST_SAFE_SIZE) & ~is_negligible)
                exponents[rows, columns] = -self.gamma * _distances(first, second, rows, columns)
        return np.exp(exponents.clip(_LOWEST_EXPONENT, 0, out=exponents), out=exponents)

    def _users(self, first: Any, second: Any) -> np.ndarray:
        values = self.kind(as_float(first), as_float(second))
        values = np.array(values.toarray() if sparse.issparse(values) else values, float, order="C")
        if values.shape != (expected := (first.shape[0], second.shape[0])):
            raise ValueError(
                f"The kernel of {self.view} must take two tables and return a matrix with one row "
                f"for each row of the first: expected shape {expected}, got {values.shape}."
            )
        return values


def make_kernel(kind: Any, gamma: Any, degree: Any, coef0: Any, table: Any, view: str) -> Kernel:
    """Check the settings, and learn ``gamma="scale"`` from the rows of ``table``."""
    if not callable(kind):
        one_of(f"kernel ({view}), unless it is a callable,", kind, KERNEL_NAMES)
    if isinstance(gamma, str):
        one_of(f"gamma ({view}), unless it is a number,", gamma, ("scale", "auto"))
    elif gamma is not None or kind in ("rbf", "poly", "chi2"):
        gamma = positive(f"gamma ({view})", gamma)
    degree = positive_integer(f"degree ({view})", degree)
    if not (isinstance(coef0, Real) and np.isfinite(float(coef0))):
        raise ValueError(f"coef0 ({view}) must be a finite number; got {coef0!r}.")
    if kind not in ("rbf", "poly", "chi2"):
        return Kernel(kind, 1.0, degree, float(coef0), None, view)

    centre, variance = moments(table, view)
    if gamma == "auto":
        gamma = 1 / table.shape[1]
    elif gamma == "scale":
        spread = table.shape[1] * variance
        if kind == "chi2":
            spread = _chi2_distances(table, centre[None], view).mean()
        gamma = 1 / spread if spread > 1e-28 * (centre @ centre) else 1.0
    return Kernel(kind, gamma, degree, float(coef0), median_row(table), view)


def median_row(table: Any) -> np.ndarray:
    """A center that no outlier can move. It is 0 in mostly zero columns, so they stay sparse."""
    sample = table[:: max(1, table.shape[0] // _ROWS_FOR_A_MEDIAN)]
    if not sparse.issparse(sample):
        return np.median(as_float(sample), axis=0)
    counts = np.bincount(sample.indices, minlength=sample.shape[1])
    filled, centre = np.flatnonzero(2 * counts >= sample.shape[0]), np.zeros(sample.shape[1])
    centre[filled] = np.median(dense_block(sample[:, filled]), axis=0)
    return centre


def shifted(table: Any, centre: np.ndarray | None) -> Any:
    """``table - centre``, still sparse if it was."""
    if centre is None or not centre.any():
        return table
    if not sparse.issparse(table):
        return table - centre
    ones = sparse.csr_array(np.ones((table.shape[0], 1)))
    return sparse.csr_array(table) - ones @ sparse.csr_array(centre[None])


def moments(table: Any, view: str) -> tuple[np.ndarray, float]:
    """The mean row, and the variance of all entries taken together."""
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(table):
            centre = table.T @ np.full(table.shape[0], 1 / table.shape[0])
        else:
            centre = table.mean(axis=0, dtype=np.float64)
        mean, n_entries = centre.mean(), table.shape[0] * table.shape[1]
        if sparse.issparse(table):
            squares = np.square(table.data - mean).sum() + (n_entries - table.nnz) * mean**2
        else:
            squares = sum(np.square(table[rows] - mean).sum() for rows in row_blocks(*table.shape))
    if not np.isfinite(4 * squares):
        raise ValueError(
            f"The values in {view} are so large that their squares overflow. Scale the features "
            "(for instance with StandardScaler)."
        )
    return centre, squares / n_entries


def _squared_lengths(table: Any) -> np.ndarray:
    return row_norms(table, squared=True) if sparse.issparse(table) else np.vecdot(table, table)


def _distances(first: Any, second: Any, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The squared distance between `first[rows[i]]` and `second[columns[i]]`, for each i."""
    width = first.shape[1]
    if sparse.issparse(first) or sparse.issparse(second):
        first, second = sparse.csr_array(first), sparse.csr_array(second)
        width = int(np.diff(first.indptr).max() + np.diff(second.indptr).max())
    distances = np.empty(len(rows))
    for pairs in row_blocks(len(rows), width):
        distances[pairs] = _squared_lengths(first[rows[pairs]] - second[columns[pairs]])
    return distances


def _chi2_distances(first: Any, second: Any, view: str) -> np.ndarray:
    distances = np.empty((first.shape[0], second.shape[0]))
    for rows in row_blocks(*first.shape):
        for columns in row_blocks(*second.shape):
            left, right = dense_block(first[rows]).copy(), dense_block(second[columns]).copy()
            if min(left.min(), right.min()) < 0:
                raise ValueError(
                    f"The chi2 kernel needs values >= 0, but {view} has negative ones."
                )
            distances[rows, columns] = -additive_chi2_kernel(left, right)
    return distances


@compiled
def _to_exponents(products: np.ndarray, factor: float, left: np.ndarray, right: np.ndarray) -> None:
    """One pass in place, where NumPy would take three."""
    for i in range(products.shape[0]):
        for j in range(products.shape[1]):
            products[i, j] = factor * products[i, j] - left[i] - right[j]
