"""Keeping a few wild values, such as -9999 for a failed measurement, from setting a view's scale.

One rule serves a row's distance from the median row, and a cell's from its column's median. The
*usual reach* of such distances is the 90th percentile of those that are not zero, or the largest
among the labeled rows if that is more. An outlier lies beyond ten times the usual reach. So a
labeled row is never one, and neither is a row like it.
"""

import numpy as np
from scipy import sparse

from svm2k._data.tables import Table, median_row
from svm2k._utils.memory import row_blocks
from svm2k._views.grams import as_float, dense_block
from svm2k._views.statistics import column_moments, shifted, squared_lengths

_FAR, _USUAL_SHARE = 10.0, 0.9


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
    return shifted(sparse.diags_array(factors) @ shifted(table, center), -center)


def with_wild_cells_pulled_in(table: Table, is_labeled: np.ndarray | None = None) -> Table:
    """The same in each column, whatever units the columns have."""
    center = median_row(table)
    deviations = shifted(table, center)
    reach = _usual_reach(abs(deviations), is_labeled)
    if np.isinf(reach).all():
        return table
    deviations = deviations.astype(float)  # a copy
    values = deviations.data if sparse.issparse(table) else deviations
    reach = reach[deviations.indices] if sparse.issparse(table) else reach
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
