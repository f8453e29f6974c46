"""What each column holds, which its dtype decides, and the indicators of its categories."""

import re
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
_WHOLE_FLOAT = re.compile(r"-?\d+\.0")
_ALWAYS_FEW = 12  # So many different texts are categories, however short the table is.


def as_frame(part: Any, has_categories: bool = False) -> pd.DataFrame | None:
    """None for what has no columns with dtypes of their own, such as an array of numbers.

    A view that `has_categories` since the fit becomes a frame in whatever form it comes.
    """
    is_array_of_text = isinstance(part, np.ndarray) and part.ndim == 2 and part.dtype.kind in "OU"
    is_series_of_text = isinstance(part, pd.Series) and part.dtype.kind == "O"
    if has_categories or is_array_of_text or is_series_of_text or isinstance(part, pd.DataFrame):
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
            numbers = column.astype(object).where(pd.notna(texts))
            frame.isetitem(position, numbers.astype(float).to_numpy())
    return frame


def encoded(frame: pd.DataFrame, categories: Categories, medians: np.ndarray | None) -> Table:
    """Numbers in place of a frame `with_plain_dtypes`, with an indicator for each category.

    An unknown value sets none of its indicators. An empty cell gets their `medians`.
    """
    entries, start = [], 0
    for position, (_, column) in enumerate(frame.items()):
        if position in categories:
            width = len(categories[position])
            own_medians = None if medians is None else medians[start : start + width]
            rows, columns, values = _indicators(column.array, categories[position], own_medians)
        else:
            width, numbers = 1, column.to_numpy(float, na_value=np.nan)
            rows = np.flatnonzero(numbers)
            columns, values = np.zeros_like(rows), numbers[rows]
        entries.append((rows, start + columns, values))
        start += width
    rows, columns, values = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=(len(frame), start))


def _indicators(
    cells: pd.Categorical, known: list[str], medians: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, the columns and the values of the entries that are not zero."""
    places = {text: place for place, text in enumerate(known)}
    codes = np.array([*(places.get(text, -1) for text in cells.categories), -1])[cells.codes]
    rows = np.flatnonzero(codes >= 0)
    if medians is None:
        return rows, codes[rows], np.ones(len(rows))
    empty, filled = (
        grid.ravel() for grid in np.meshgrid(np.flatnonzero(cells.isna()), np.flatnonzero(medians))
    )
    return (
        np.concatenate([rows, empty]),
        np.concatenate([codes[rows], filled]),
        np.concatenate([np.ones(len(rows)), medians[filled]]),
    )


def _not_numeric(frame: pd.DataFrame) -> list[int]:
    return [position for position, dtype in enumerate(frame.dtypes) if dtype.kind not in "fiubc"]


def _kind(column: pd.Series, name: str) -> str | None:
    """The type of the cells that are not empty, or None if all are."""
    if column.dtype == object and not all(map(pd.api.types.is_hashable, column)):
        raise TypeError(f"{name}: each cell of this argument must be a string or a number.")
    values = np.asarray(pd.factorize(column)[1], dtype=object)
    cells = values[[text is not None for text in _texts(values)]]
    return _KINDS.get(pd.api.types.infer_dtype(cells), _MIXED) if len(cells) else None


def _as_texts(column: pd.Series) -> pd.Categorical:
    codes, values = pd.factorize(column)
    texts = np.array(_texts(np.asarray(values, dtype=object)), dtype=object)
    text_codes, distinct = pd.factorize(texts)
    # An empty cell has the code -1, and keeps it.
    return pd.Categorical.from_codes(np.append(text_codes, -1)[codes], pd.Index(distinct))


def _texts(values: np.ndarray) -> list[str | None]:
    """Blanks around a value do not make another category, and neither does 1.0 for 1.

    A column has few distinct values, so this loop is quicker than pandas' methods for strings.
    """
    texts = (text.strip() for text in pd.array(values, dtype="string"))
    return [text[:-2] if _WHOLE_FLOAT.fullmatch(text) else text or None for text in texts]
