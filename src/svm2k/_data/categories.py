"""What each column holds, which its dtype decides, and the indicators of its categories."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from svm2k._data.tables import Table

# For the position of each column of categories: its values as text, and the kind that they were.
Categories = dict[int, list[str]]
Kinds = dict[int, str]

_KINDS = {
    "string": "text",
    **dict.fromkeys(("integer", "floating", "mixed-integer-float"), "numbers"),
    "decimal": "numbers",
    "boolean": "booleans",
    **dict.fromkeys(("date", "datetime", "datetime64", "period", "time"), "dates or times"),
    **dict.fromkeys(("timedelta", "timedelta64"), "dates or times"),
}
_MIXED = "values of mixed types"
_ALWAYS_FEW = 12  # So many different texts are categories, however short the table is.


def as_frame(part: Any) -> pd.DataFrame | None:
    """None for what has no columns with dtypes of their own, such as an array of numbers."""
    is_array_of_text = isinstance(part, np.ndarray) and part.ndim == 2 and part.dtype.kind in "OU"
    is_series_of_text = isinstance(part, pd.Series) and part.dtype.kind == "O"
    if is_array_of_text or is_series_of_text or isinstance(part, pd.DataFrame):
        return pd.DataFrame(part)
    return None


def find_categories(frame: pd.DataFrame, view: str) -> tuple[Categories, Kinds]:
    """A column of text, or of a categorical dtype, holds categories. Others must hold numbers."""
    categories, kinds = {}, {}
    for position in _not_numeric(frame):
        column = frame.iloc[:, position]
        name = f"Column {column.name!r} of {view}"
        kind = _kind(column, name)
        is_declared = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_declared and kind in (None, "numbers", "booleans"):
            continue
        if not is_declared and kind != "text":
            raise ValueError(
                f"{name} holds {kind}. Turn it into numbers, with NaN where a value is missing. If "
                "it holds categories, say so with astype('category')."
            )
        texts = _as_texts(column).dropna()
        categories[position], kinds[position] = sorted(texts.categories), kind or _MIXED
        if not is_declared and len(categories[position]) > max(_ALWAYS_FEW, len(texts) / 2):
            raise ValueError(
                f"{name} has {len(categories[position]):,} different texts in {len(texts):,} "
                "cells, too many for categories. If it holds numbers, convert it with "
                "pd.to_numeric. If it is an identifier, drop it. If it is free text, give it a "
                "transformer, as in preprocess=TfidfVectorizer(). If it does hold categories, say "
                "so with astype('category')."
            )
    return categories, kinds


def refuse_other_kinds(frame: pd.DataFrame, kinds: Kinds, view: str) -> None:
    """A file that is read again may turn the category "01" into the number 1, say."""
    for position in sorted({*kinds, *_not_numeric(frame)}):
        column, expected = frame.iloc[:, position], kinds.get(position, "numbers")
        name = f"Column {column.name!r} of {view}"
        allowed = (None, expected) if position in kinds else (None, "numbers", "booleans")
        if expected != _MIXED and (kind := _kind(column, name)) not in allowed:
            raise ValueError(
                f"{name} held {expected} in fit, but here it holds {kind}. Give it the dtype that "
                "it had then, as with read_csv's option dtype=."
            )


def with_plain_dtypes(frame: pd.DataFrame, categories: Categories) -> pd.DataFrame:
    """The columns of categories as categorical text, and the other objects as floats."""
    frame = frame.copy(deep=False)
    for position in {*categories, *_not_numeric(frame)}:
        column = frame.iloc[:, position]
        texts = _as_texts(column)
        if position in categories:
            frame.isetitem(position, texts)
        else:
            frame.isetitem(position, column.astype(object).where(pd.notna(texts)).astype(float))
    return frame


def encoded(frame: pd.DataFrame, categories: Categories, medians: np.ndarray | None) -> Table:
    """Numbers in place of a frame `with_plain_dtypes`, with an indicator for each category.

    An unknown value sets none of its indicators. An empty cell gets their `medians`.
    """
    pieces, start = [], 0
    for position, (_, column) in enumerate(frame.items()):
        if position in categories:
            values = pd.Index(categories[position], dtype=object)
            piece = _indicators(values.get_indexer(column), len(values))
            if medians is not None and column.hasnans:
                own_medians = sparse.csr_array(medians[None, start : start + len(values)])
                piece += sparse.csr_array(column.isna().to_numpy(float)[:, None]) @ own_medians
        else:
            piece = sparse.csr_array(column.to_numpy(float, na_value=np.nan)[:, None])
        pieces.append(piece)
        start += piece.shape[1]
    return sparse.hstack(pieces, format="csr")


def _indicators(codes: np.ndarray, n_values: int) -> sparse.csr_array:
    rows = np.flatnonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=(len(codes), n_values))


def _not_numeric(frame: pd.DataFrame) -> list[int]:
    return [position for position, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiubc"]


def _kind(column: pd.Series, name: str) -> str | None:
    """The type of the cells that are not empty, or None if all are."""
    if column.dtype == object and not all(map(pd.api.types.is_hashable, column)):
        raise TypeError(f"{name}: each cell of this argument must be a string or a number.")
    cells = np.asarray(column[pd.notna(_as_texts(column))].unique(), dtype=object)
    return _KINDS.get(pd.api.types.infer_dtype(cells), _MIXED) if len(cells) else None


def _as_texts(column: pd.Series) -> pd.Categorical:
    """Blanks around a value do not make another category, and neither does 1.0 for 1."""
    codes, values = pd.factorize(column)
    texts = pd.Series(values, dtype=object).astype("string").str.strip()
    texts = texts.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True).replace("", pd.NA)
    return pd.Categorical(texts).take(codes, allow_fill=True)
