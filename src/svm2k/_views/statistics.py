"""Centers, spreads and outliers of a table, dense or sparse.

A few wild values, such as -9999 for a failed measurement, must not set a view's scale.
One rule serves a row's distance from the median row, and a cell's from its column's median. The
*usual reach* of such distances is the 90th percentile of those that are not zero, or the largest
among the labeled rows if that is more. An outlier lies beyond ten times the usual reach. So a
labeled row is never one, and neither is a row like it.
"""

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from svm2k._data.tables import Table, median_row, some_rows
from svm2k._utils.memory import row_blocks
from svm2k._views.grams import as_float, dense_block

_DISTANT = 100.0  # times the typical distance between a row and the center

_FAR, _USUAL_SHARE = 10.0, 0.9


def distant_center(table: Table) -> np.ndarray:
    """The median row if the rows lie far from the origin, and zeros otherwise.

    Inner products of such rows are all nearly equal, and their differences are lost to rounding.
    """
    sample = as_float(some_rows(table))
    center = median_row(sample)
    with np.errstate(over="ignore"):
        typical = np.median(squared_lengths(shifted(sample, center)))
        is_distant = center @ center > _DISTANT**2 * typical
    return center if is_distant else np.zeros_like(center)


def shifted(table: Table, center: np.ndarray | None) -> Table:
    """``table - center``, still sparse if it was."""
    if center is None or not center.any():
        return table
    if not sparse.issparse(table):
        return table - center
    ones = sparse.csr_array(np.ones((table.shape[0], 1)))
    return sparse.csr_array(table) - ones @ sparse.csr_array(center[None])


def column_moments(table: Table, view: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each column. Refuses values whose squares overflow."""
    n_rows, n_columns = table.shape
    with np.errstate(over="ignore", invalid="ignore"):
        if sparse.issparse(table):
            means = table.T @ np.full(n_rows, 1 / n_rows)
            stored = np.square(table.data - means[table.indices])
            n_zeros = n_rows - np.bincount(table.indices, minlength=n_columns)
            squares = np.bincount(table.indices, stored, n_columns) + n_zeros * means**2
        else:
            means, squares = table.mean(axis=0, dtype=np.float64), np.zeros(n_columns)
            for rows in row_blocks(n_rows, n_columns):
                squares += np.square(table[rows] - means).sum(axis=0)
        has_overflowed = not np.isfinite(4 * (squares.sum() + n_rows * n_columns * means.var()))
    if has_overflowed:
        raise ValueError(
            f"The values in {view} are so large that their squares overflow. Scale the features "
            "(for instance with StandardScaler)."
        )
    # Rounding in the mean would give a large constant column, such as a timestamp, a variance.
    suspects = np.flatnonzero(squares < 1e-20 * n_rows * means**2)
    if len(suspects):
        columns = dense_block(table[:, suspects])
        is_constant = (columns == columns[0]).all(axis=0)
        means[suspects[is_constant]], squares[suspects[is_constant]] = columns[0, is_constant], 0
    return means, squares / n_rows


def squared_lengths(table: Table) -> np.ndarray:
    return row_norms(table, squared=True) if sparse.issparse(table) else np.vecdot(table, table)


def outlying_rows(table: Table, is_labeled: np.ndarray | None = None) -> np.ndarray:
    return _shrinkage(table, is_labeled) < 1


def with_outlying_rows_pulled_in(
    table: Table, view: str, is_labeled: np.ndarray | None = None
) -> Table:
    """Move each outlier straight to the usual reach. If there is none, nothing is copied."""
    factors = _shrinkage(table, is_labeled)
    if (factors == 1).all():
        return table
    column_moments(table, view)  # refuses values whose squares overflow
    center = median_row(table)
    deviations = shifted(table, center)
    if sparse.issparse(deviations):
        return shifted(sparse.csr_array(sparse.diags_array(factors) @ deviations), -center)
    return factors[:, None] * deviations + center


def with_wild_cells_pulled_in(table: Table, is_labeled: np.ndarray | None = None) -> Table:
    """The same in each column, whatever units the columns have."""
    center = median_row(table)
    deviations = shifted(table, center)
    distances = abs(deviations) if sparse.issparse(deviations) else np.abs(deviations)
    reach = _usual_reach(distances, is_labeled)
    if np.isinf(reach).all():
        return table
    deviations = deviations.astype(float)  # a copy
    if sparse.issparse(deviations):
        values, reach = deviations.data, reach[deviations.indices]
    else:
        values = deviations
    np.copyto(values, np.copysign(reach, values), where=np.abs(values) > _FAR * reach)
    return shifted(deviations, -center)


def _shrinkage(table: Table, is_labeled: np.ndarray | None) -> np.ndarray:
    """The factor by which each row's distance from the median row is to shrink."""
    center = median_row(table)
    blocks = [slice(None)] if sparse.issparse(table) else row_blocks(*table.shape)
    with np.errstate(over="ignore", invalid="ignore"):
        squares = [squared_lengths(shifted(as_float(table[rows]), center)) for rows in blocks]
        distances = np.sqrt(np.concatenate(squares))
    [reach] = _usual_reach(distances[:, None], is_labeled)
    return np.divide(reach, distances, out=np.ones(len(distances)), where=distances > _FAR * reach)


def _usual_reach(distances: Table, is_labeled: np.ndarray | None) -> np.ndarray:
    """The usual reach of each column of distances that holds an outlier; infinity for the rest."""
    largest = dense_block(distances.max(axis=0)).ravel()
    # Counting is far quicker than sorting, and clears most columns.
    if sparse.issparse(distances):
        is_large = distances.data >= largest[distances.indices] / _FAR
        n_large = np.bincount(distances.indices, is_large, len(largest))
    else:
        n_large = np.count_nonzero(distances >= largest / _FAR, axis=0)
    n_nonzero = np.ravel((distances > 0).sum(axis=0))

    reach = np.full(len(largest), np.inf)
    has_few_large = n_large <= n_nonzero - np.ceil(_USUAL_SHARE * n_nonzero)
    suspects = np.flatnonzero((n_nonzero > 0) & has_few_large)
    for column, own in zip(suspects, dense_block(distances[:, suspects]).T, strict=True):
        usual = np.quantile(own[own > 0], _USUAL_SHARE, method="inverted_cdf")
        reach[column] = usual if is_labeled is None else own.max(initial=usual, where=is_labeled)
    return np.where(largest > _FAR * reach, reach, np.inf)
