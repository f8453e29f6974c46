"""Tables whose cells hold whole vectors, as a column of embeddings does."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd


def with_vectors_unpacked(part: Any, view: str, may_be_ragged: bool) -> Any:
    """Give each entry of a vector a column of its own. Anything else is returned as it is.

    An empty cell becomes a row of NaN. Vectors of unequal lengths are left for a transformer, if
    the view has one.
    """
    if is_column_of_vectors(part):
        part = pd.Series(list(part), dtype=object, name=view)
    if not isinstance(part, pd.DataFrame | pd.Series):
        return part
    frame = pd.DataFrame(part)
    if all(dtype.kind != "O" for dtype in frame.dtypes):
        return part
    pieces = [_unpacked(column, view, may_be_ragged) for _, column in frame.items()]
    is_unchanged = all(isinstance(piece, pd.Series) for piece in pieces)
    return part if is_unchanged else pd.concat(pieces, axis=1)


def is_column_of_vectors(part: Any) -> bool:
    """An array of objects, or a list with gaps, which NumPy cannot read as a table."""
    is_object_array = isinstance(part, np.ndarray) and part.ndim == 1 and part.dtype == object
    has_gaps = isinstance(part, list) and any(cell is None for cell in part)
    return (is_object_array or has_gaps) and any(map(_is_vector, part))


def _unpacked(column: pd.Series, view: str, may_be_ragged: bool) -> pd.DataFrame | pd.Series:
    is_filled = column.notna().to_numpy()
    vectors = column[is_filled].tolist()
    if not vectors or not all(map(_is_vector, vectors)):
        return column
    vectors = [vector.ravel() if isinstance(vector, np.ndarray) else vector for vector in vectors]
    lengths = sorted(set(map(len, vectors)))
    if len(lengths) > 1 and may_be_ragged:
        return column
    if len(lengths) > 1:
        raise ValueError(
            f"The vectors in column {column.name!r} of {view} have from {lengths[0]} to "
            f"{lengths[-1]} entries, and must all have the same number. Put None where a row has "
            "no vector."
        )
    values = np.full((len(column), lengths[0]), np.nan)
    values[is_filled] = vectors
    names = [f"{column.name}[{position}]" for position in range(lengths[0])]
    return pd.DataFrame(values, column.index, names)


def _is_vector(cell: Any) -> bool:
    if isinstance(cell, np.ndarray):
        return cell.shape in ((cell.size,), (1, cell.size)) and cell.dtype.kind in "fiub"
    return isinstance(cell, list | tuple) and all(isinstance(entry, Real) for entry in cell[:1])
