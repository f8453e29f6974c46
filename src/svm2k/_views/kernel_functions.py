"""The kernels. To add one, write its function and give it an entry in `KERNELS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import repeat
from numbers import Real

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import additive_chi2_kernel

from svm2k._data.arguments import KernelChoice
from svm2k._data.tables import Table, median_row
from svm2k._utils.compiled import compiled, larger, smaller
from svm2k._utils.memory import row_blocks
from svm2k._views.grams import (
    DenseGram,
    LazyGram,
    as_float,
    dense_block,
    inner_products,
    whole,
)
from svm2k._views.statistics import column_moments, shifted, squared_lengths
from svm2k._views.validation import checked_gram

# Rounding puts an error of about 1e-16 gamma (|a|^2 + |b|^2) into the RBF exponent.
_LARGEST_SAFE_SIZE = 1e5
_NEGLIGIBLE_EXPONENT = -50.0
_LOWEST_EXPONENT = -300.0  # Products of smaller values would be subnormal, and slow.


@dataclass(frozen=True, eq=False)
class Kernel:
    """A kernel with its parameters fixed. Called on two tables, it gives their kernel matrix.

    `kind` is a name in `KERNELS`, or the user's function. `center` is a typical row, which a kernel
    may subtract to keep its precision. `view` is what messages call the view.
    """

    kind: KernelChoice
    view: str
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0
    center: np.ndarray | None = None

    def __call__(self, first: Table, second: Table) -> np.ndarray:
        return kernel_type(self.kind).matrix(self, first, second)

    @property
    def may_be_indefinite(self) -> bool:
        return kernel_type(self.kind).may_be_indefinite(self)

    def gram(self, table: Table) -> DenseGram:
        if self.may_be_indefinite:
            return DenseGram(checked_gram(self(table, table), self.view))
        return whole(LazyGram(self, table))


@dataclass(frozen=True)
class KernelType:
    """What the package needs to know of a kind of kernel.

    `matrix` computes the kernel between the rows of two tables. A kernel that has a `gamma` also
    has `spread`, which takes a table and its view's name: gamma="scale" is the reciprocal of that.
    `is_bounded` says that k(x, x) <= 1 for every x. A kernel that `may_be_indefinite` under
    some parameters has its Gram matrices checked.
    """

    matrix: Callable[[Kernel, Table, Table], np.ndarray]
    spread: Callable[[Table, str], float] | None = None
    is_bounded: bool = False
    takes_scaling: bool = True
    may_be_indefinite: Callable[[Kernel], bool] = lambda kernel: False


def _linear(kernel: Kernel, first: Table, second: Table) -> np.ndarray:
    return _finite(inner_products(first, second), kernel.view)


def _rbf(kernel: Kernel, first: Table, second: Table) -> np.ndarray:
    """Distances come from |a|^2 + |b|^2 - 2 a.b, which is fast but loses precision far from 0.

    So the rows are centered, and pairs that are still far out are subtracted directly.
    """
    first, second, gamma = as_float(first), as_float(second), kernel.gamma
    centered = shifted(first, kernel.center), shifted(second, kernel.center)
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
            exponents[rows, columns] = -gamma * _distances_of_pairs(first, second, rows, columns)
            exponents.clip(_LOWEST_EXPONENT, 0, out=exponents)
    return np.exp(exponents, out=exponents)


def _polynomial(kernel: Kernel, first: Table, second: Table) -> np.ndarray:
    with np.errstate(over="ignore"):
        base = kernel.gamma * inner_products(first, second) + kernel.coef0
        # NumPy's power is ten times slower than a product, and slower still for negative numbers.
        values = reduce(np.multiply, repeat(base, kernel.degree))
    return _finite(values, kernel.view)


def _chi2(kernel: Kernel, first: Table, second: Table) -> np.ndarray:
    distances = _chi2_distances(first, second, kernel.view)
    return _finite(np.exp(-kernel.gamma * distances), kernel.view)


def _precomputed(kernel: Kernel, first: Table, second: Table) -> np.ndarray:
    raise TypeError(f"The table of {kernel.view} holds its kernel values; none can be computed.")


def _users_function(kernel: Kernel, first: Table, second: Table) -> np.ndarray:
    assert callable(kernel.kind)
    given = kernel.kind(as_float(first), as_float(second))
    values = np.array(given.toarray() if hasattr(given, "toarray") else given, float, order="C")
    if values.shape != (expected := (first.shape[0], second.shape[0])):
        raise ValueError(
            f"The kernel of {kernel.view} must take two tables and return a matrix with one row "
            f"for each row of the first: expected shape {expected}, got {values.shape}."
        )
    return _finite(values, kernel.view)


def _total_variance(table: Table, view: str) -> float:
    """The sum of the columns' variances, which like the RBF kernel ignores where the origin is.

    If the columns are centered it equals scikit-learn's choice, `_pooled_variance`.
    """
    return column_moments(table, view)[1].sum()


def _pooled_variance(table: Table, view: str) -> float:
    """As in scikit-learn: the number of columns times the variance of all entries together."""
    means, variances = column_moments(table, view)
    return variances.sum() + len(means) * means.var()


def _mean_chi2_distance(table: Table, view: str) -> float:
    means, _ = column_moments(table, view)
    return _chi2_distances(table, means[None], view).mean()


KERNELS = {
    "linear": KernelType(_linear),
    "rbf": KernelType(_rbf, _total_variance, is_bounded=True),
    "poly": KernelType(
        _polynomial, _pooled_variance, may_be_indefinite=lambda kernel: kernel.coef0 < 0
    ),
    "chi2": KernelType(_chi2, _mean_chi2_distance, is_bounded=True, takes_scaling=False),
    "precomputed": KernelType(_precomputed, takes_scaling=False),
}
_USERS_KERNEL = KernelType(_users_function, may_be_indefinite=lambda kernel: True)


def kernel_type(kind: KernelChoice) -> KernelType:
    return _USERS_KERNEL if callable(kind) else KERNELS[kind]


def fit_kernel(
    kind: KernelChoice,
    gamma: float | str,
    degree: int,
    coef0: float,
    table: Table,
    view: str,
) -> Kernel:
    """Fix the parameters, and learn ``gamma="scale"`` from the rows of `table`."""
    measure_spread = kernel_type(kind).spread
    if measure_spread is None:
        fixed = float(gamma) if isinstance(gamma, Real) else 1.0
        return Kernel(kind, view, fixed, int(degree), float(coef0))
    _, variances = column_moments(table, view)  # It also refuses values whose squares overflow.
    if gamma == "auto":
        gamma = 1 / table.shape[1]
    elif gamma == "scale" and variances.any():
        gamma = 1 / measure_spread(table, view)
    elif gamma == "scale":
        gamma = 1.0  # All rows are the same.
    return Kernel(kind, view, float(gamma), int(degree), float(coef0), median_row(table))


def _chi2_distances(first: Table, second: Table, view: str) -> np.ndarray:
    distances = np.empty((first.shape[0], second.shape[0]))
    for rows in row_blocks(*first.shape):
        for columns in row_blocks(*second.shape):
            # scikit-learn's loop takes only arrays that are writable, hence the copies.
            left, right = dense_block(first[rows]).copy(), dense_block(second[columns]).copy()
            if min(left.min(), right.min()) < 0:
                raise ValueError(
                    f"The chi2 kernel needs values >= 0, but {view} has negative ones."
                )
            distances[rows, columns] = -additive_chi2_kernel(left, right)
    return distances


def _finite(values: np.ndarray, view: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError(
            f"The kernel of {view} gives NaN or infinity. If it overflows, scale the features "
            "(for instance with StandardScaler)."
        )
    return values


def _distances_of_pairs(
    first: Table, second: Table, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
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
