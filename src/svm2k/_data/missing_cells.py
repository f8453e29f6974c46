"""Single empty cells, which get the median of their column."""

import numpy as np
import pandas as pd
from scipy import sparse

from svm2k._data.tables import Table, median_row


def column_medians(table: Table) -> np.ndarray:
    """Of the cells that are not NaN; 0 for a column that has none."""
    medians = median_row(table)  # A sample will do for the columns that have no empty cell.
    if _has_nan(table):
        incomplete = np.flatnonzero(np.isnan(np.asarray(table.sum(axis=0)).ravel()))
        cells = table[:, incomplete]
        medians[incomplete] = pd.DataFrame(
            cells.toarray() if sparse.issparse(cells) else cells
        ).median()
    return np.nan_to_num(medians)


def with_cells_filled(table: Table, medians: np.ndarray) -> Table:
    if not _has_nan(table):
        return table
    if not sparse.issparse(table):
        return np.where(np.isnan(table), medians, table)
    filled = table.copy()
    is_empty = np.isnan(filled.data)
    filled.data[is_empty] = medians[filled.indices[is_empty]]
    return filled


def _has_nan(table: Table) -> bool:
    values = table.data if sparse.issparse(table) else table
    return bool(np.isnan(values.min(initial=0)))
