"""The ways to put a view's columns on one scale. None of them sees a label."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize
from sklearn.utils.sparsefuncs import mean_variance_axis

from svm2k._views.kernel_functions import median_row, moments, shifted

SCALING_NAMES = ("standard", "range", "uniform", "log", "tf-idf")
_ROWS_FOR_A_DISTANCE = 500
# Shares of nonzero entries at which the products of one form become plainly the faster.
_SPARSE_BELOW, _DENSE_ABOVE = 0.04, 0.25


@dataclass(frozen=True, eq=False)
class Scaling:
    """An optional curve that keeps zero at zero, then a shift and a weight for each column."""

    name: str
    weights: np.ndarray
    shift: np.ndarray
    log_units: np.ndarray | None = None

    def transform(self, X: Any) -> Any:
        X = _in_fastest_form(X)
        if self.name == "tf-idf":
            return normalize(_weigh(_each(_signed_root, X), self.weights))
        if self.log_units is not None:
            X = _each(np.arcsinh, _weigh(X, 1 / self.log_units))
        return _weigh(shifted(X, self.shift), self.weights)


def fit_scaling(name: str, X: Any, view: str) -> Scaling:
    """Learn a scaling from rows in random order.

    Afterwards two typical rows are a squared distance of about 2 apart, as they would be with a
    total variance of 1. So one kernel width suits every view.
    """
    X = _in_fastest_form(X)
    n_rows, n_columns = X.shape
    used, log_units = _flat((X != 0).sum(axis=0)), None
    if name == "tf-idf":
        return Scaling(name, 1 + np.log((1 + n_rows) / (1 + used)), np.zeros(n_columns))
    moments(X, view)  # refuses values whose squares overflow
    curved = X
    if name == "log":  # arcsinh is linear below a column's geometric mean, and logarithmic above
        sizes = _each(lambda x: np.log(np.abs(x), out=np.zeros_like(x), where=x != 0), X)
        log_units = np.exp(_flat(sizes.sum(axis=0)) / np.maximum(used, 1))
        curved = _each(np.arcsinh, _weigh(X, 1 / log_units))
    shift = median_row(curved)
    centred = shifted(curved, shift)
    units = span = _flat(centred.max(axis=0)) - _flat(centred.min(axis=0))
    if name == "uniform":
        units = np.full(n_columns, span.max())
    elif name != "range":
        variances = mean_variance_axis(centred, 0)[1] if sparse.issparse(X) else centred.var(axis=0)
        units = np.sqrt(variances)
    weights = np.divide(1, units, out=np.zeros(n_columns), where=(span > 0) & (units > 0))
    scaling = Scaling(name, weights, shift, log_units)
    some = X[:_ROWS_FOR_A_DISTANCE]
    scaled = scaling.transform(some)
    distances = euclidean_distances(scaled, squared=True)
    lengths = _flat(_each(np.square, scaled).sum(axis=1))
    apart = distances[distances > 1e-12 * (lengths[:, None] + lengths)]  # the others are equal rows
    return (
        replace(scaling, weights=weights * np.sqrt(2 / np.median(apart))) if apart.size else scaling
    )


def _in_fastest_form(X: Any) -> Any:
    size = X.shape[0] * X.shape[1]
    if sparse.issparse(X):
        return (
            X.toarray().astype(float)
            if X.nnz > _DENSE_ABOVE * size
            else sparse.csr_array(X, dtype=float)
        )
    X = np.asarray(X, dtype=float)
    return sparse.csr_array(X) if np.count_nonzero(X) < _SPARSE_BELOW * size else X


def _signed_root(values: np.ndarray) -> np.ndarray:
    return np.sign(values) * np.sqrt(np.abs(values))


def _each(function: Any, X: Any) -> Any:
    if sparse.issparse(X):
        return sparse.csr_array((function(X.data), X.indices, X.indptr), shape=X.shape)
    return function(X)


def _weigh(X: Any, weights: np.ndarray) -> Any:
    if sparse.issparse(X):
        return sparse.csr_array((X.data * weights[X.indices], X.indices, X.indptr), shape=X.shape)
    return X * weights


def _flat(values: Any) -> np.ndarray:
    return np.asarray(values.toarray() if sparse.issparse(values) else values).ravel()
