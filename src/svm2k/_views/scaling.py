"""The ways to put a view's columns on one scale. None of them sees a label.

To add one, write the function that fits it and give it an entry in `SCALINGS`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize
from sklearn.utils.sparsefuncs import mean_variance_axis

from svm2k._data.tables import Table, median_row, nonzero_counts
from svm2k._views.statistics import (
    column_moments,
    shifted,
    squared_lengths,
    with_wild_cells_pulled_in,
)

_ROWS_FOR_A_DISTANCE = 500
# Matrix products are faster in sparse form below the first share of nonzero entries, and in dense
# form above the second.
_SPARSE_BELOW, _DENSE_ABOVE = 0.04, 0.25


@dataclass(frozen=True, eq=False)
class Scaling:
    """A fitted scaling: an optional curve, then a shift and a weight for each column.

    The curve is a name in `_CURVES`, and is applied to the values in their `curve_units`. Last,
    `unit_rows` scales each row to unit length.
    """

    weights: np.ndarray
    shift: np.ndarray | None = None
    curve: str | None = None
    curve_units: np.ndarray | None = None
    unit_rows: bool = False

    def transform(self, X: Table) -> Table:
        X = _in_fastest_form(X)
        if self.curve_units is not None:
            X = _times_columns(X, 1 / self.curve_units)
        if self.curve is not None:
            X = _elementwise(_CURVES[self.curve], X)
        X = _times_columns(shifted(X, self.shift), self.weights)
        return normalize(X) if self.unit_rows else X


@dataclass(frozen=True)
class ScalingType:
    """`fit` learns a scaling from a table of floats, dense or sparse.

    Under scaling="auto" it competes only if it has a `handicap`: the margin by which it must win
    the test of `_search.scalings`, which scores from 0 to 1. One that is `for_counts` competes only
    on tables that look like counts of words.
    """

    fit: Callable[[Table], Scaling]
    handicap: float | None = None
    for_counts: bool = False


def _standard(X: Table) -> Scaling:
    return _centered(X, _standard_deviations)


def _mixed(X: Table) -> Scaling:
    """Standardize the measurements, and leave a step of 1 in each indicator.

    Standardized indicators would put the categories so far apart that each becomes a cluster.
    """
    is_indicator = are_indicators(X)
    return _centered(X, lambda Z: np.where(is_indicator, _ranges(Z), _standard_deviations(Z)))


def are_indicators(X: Table) -> np.ndarray:
    """Which columns take exactly two values."""
    lowest, ranges = _flat(X.min(axis=0)), _ranges(X)
    means = _flat(X.mean(axis=0))
    # Of all columns with a given range and mean, those with two values have the largest variance.
    largest_variance = (means - lowest) * (lowest + ranges - means)
    return (ranges > 0) & (_standard_deviations(X) ** 2 >= (1 - 1e-6) * largest_variance)


def _range(X: Table) -> Scaling:
    return _centered(X, _ranges)


def _uniform(X: Table) -> Scaling:
    """One factor for all columns, which keeps their proportions."""
    return _centered(X, lambda centered: np.full(X.shape[1], _ranges(centered).max()))


def _log(X: Table) -> Scaling:
    """arcsinh is linear below a column's geometric mean, and logarithmic above it."""
    logs = _elementwise(lambda x: np.log(np.abs(x), out=np.zeros_like(x), where=x != 0), X)
    units = np.exp(_flat(logs.sum(axis=0)) / np.maximum(nonzero_counts(X), 1))
    curved = _elementwise(np.arcsinh, _times_columns(X, 1 / units))
    return replace(_standard(curved), curve="arcsinh", curve_units=units)


def _tf_idf(X: Table) -> Scaling:
    idf = 1 + np.log((1 + X.shape[0]) / (1 + nonzero_counts(X)))
    return Scaling(idf, curve="square root", unit_rows=True)


# Where the test cannot tell them apart, standardizing is the safest, so it has no handicap.
SCALINGS = {
    "standard": ScalingType(_standard, handicap=0.0),
    "range": ScalingType(_range, handicap=0.002),
    "uniform": ScalingType(_uniform, handicap=0.006),
    "log": ScalingType(_log, handicap=0.01),
    "mixed": ScalingType(_mixed),
    "tf-idf": ScalingType(_tf_idf, handicap=0.0, for_counts=True),
}
# Each keeps zero at zero, so that a sparse table stays sparse.
_CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "arcsinh": np.arcsinh,
    "square root": lambda x: np.sign(x) * np.sqrt(np.abs(x)),
}


def fit_scaling(name: str, X: Table, view: str, is_labeled: np.ndarray | None = None) -> Scaling:
    """Learn a scaling from rows in random order.

    Afterwards two typical rows are a squared distance of about 2 apart, as they would be with a
    total variance of 1. So one kernel width suits every view.
    """
    X = _in_fastest_form(X)
    column_moments(X, view)  # refuses values whose squares overflow
    scaling = SCALINGS[name].fit(with_wild_cells_pulled_in(X, is_labeled))
    if scaling.unit_rows:
        return scaling
    scaled = scaling.transform(X[:_ROWS_FOR_A_DISTANCE])
    distances, lengths = euclidean_distances(scaled, squared=True), squared_lengths(scaled)
    are_distinct = distances > 1e-12 * (lengths[:, None] + lengths)
    if not are_distinct.any():
        return scaling
    factor = np.sqrt(2 / np.median(distances[are_distinct]))
    return replace(scaling, weights=factor * scaling.weights)


def _centered(X: Table, measure_units: Callable[[Table], np.ndarray]) -> Scaling:
    """Subtract the median, and divide each column by its unit. A constant column becomes 0."""
    shift = median_row(X)
    centered = shifted(X, shift)
    units, ranges = measure_units(centered), _ranges(centered)
    units = np.where(units > 0, units, ranges)  # A measure may be zero on a column that varies.
    return Scaling(np.divide(1, units, out=np.zeros(X.shape[1]), where=ranges > 0), shift)


def _standard_deviations(X: Table) -> np.ndarray:
    return np.sqrt(mean_variance_axis(X, 0)[1] if sparse.issparse(X) else X.var(axis=0))


def _ranges(X: Table) -> np.ndarray:
    return _flat(X.max(axis=0)) - _flat(X.min(axis=0))


def _in_fastest_form(X: Table) -> Table:
    size = X.shape[0] * X.shape[1]
    if sparse.issparse(X) and X.nnz <= _DENSE_ABOVE * size:
        return sparse.csr_array(X).astype(float, copy=False)
    if sparse.issparse(X):
        return X.toarray().astype(float)
    X = np.asarray(X, dtype=float)
    return sparse.csr_array(X) if np.count_nonzero(X) < _SPARSE_BELOW * size else X


def _elementwise(function: Callable[[np.ndarray], np.ndarray], X: Table) -> Table:
    if sparse.issparse(X):
        return sparse.csr_array((function(X.data), X.indices, X.indptr), shape=X.shape)
    return function(X)


def _times_columns(X: Table, factors: np.ndarray) -> Table:
    if sparse.issparse(X):
        return sparse.csr_array((X.data * factors[X.indices], X.indices, X.indptr), shape=X.shape)
    return X * factors


def _flat(values: Table | sparse.coo_array) -> np.ndarray:
    return np.asarray(values.toarray() if sparse.issparse(values) else values).ravel()
