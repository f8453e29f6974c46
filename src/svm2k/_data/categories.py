"""Columns of categories, which become one indicator column for each value."""

from typing import Any

import numpy as np
import pandas as pd

# A column with more distinct values than this, or than half of its cells, is not a category.
_MOST_CATEGORIES = 200
_ALWAYS_FEW = 12

Categories = dict[int, list[str]]


def find_categories(part: Any, view: str) -> Categories:
    """For the position of each column of categories, its values. Other text is refused."""
    frame = _as_frame(part)
    if frame is None:
        return {}
    categories = {}
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind != "O":
            continue
        column, is_declared = frame.iloc[:, position], isinstance(dtype, pd.CategoricalDtype)
        if not all(map(pd.api.types.is_scalar, column)):
            continue  # Lists and dicts are neither numbers nor categories, and are refused later.
        texts = _as_texts(column).dropna()
        if not is_declared and _holds_numbers(texts, view):
            continue
        values = sorted(set(texts))
        most_values = min(_MOST_CATEGORIES, max(_ALWAYS_FEW, len(texts) / 2))
        if not is_declared and len(values) > most_values:
            raise ValueError(
                f"Column {column.name!r} of {view} has {len(values):,} different texts in "
                f"{len(texts):,} cells, too many for categories. If it is an identifier, drop it. "
                "If it is free text, give it a transformer, as in preprocess=TfidfVectorizer(). If "
                "it does hold categories, say so with astype('category')."
            )
        categories[position] = values
    return categories


def with_categories_encoded(part: Any, categories: Categories) -> Any:
    """An unknown value sets none of its indicators, and an empty cell makes all of them NaN."""
    frame = _as_frame(part)
    if frame is None or (not categories and all(dtype.kind != "O" for dtype in frame.dtypes)):
        return part
    pieces = []
    for position, (name, column) in enumerate(frame.items()):
        if position not in categories:
            pieces.append(_without_blanks(column))
            continue
        texts, values = _as_texts(column), categories[position]
        codes = pd.Index(values).get_indexer(texts)
        indicators = (codes[:, None] == np.arange(len(values))).astype(float)
        indicators[texts.isna()] = np.nan
        names = [f"{name}={value}" for value in values]
        pieces.append(pd.DataFrame(indicators, frame.index, names))
    return pd.concat(pieces, axis=1)


def _as_frame(part: Any) -> pd.DataFrame | None:
    """None for what cannot hold text."""
    is_array_of_text = isinstance(part, np.ndarray) and part.ndim == 2 and part.dtype.kind in "OU"
    if is_array_of_text or isinstance(part, pd.DataFrame | pd.Series):
        return pd.DataFrame(part)
    return None


def _as_texts(column: pd.Series) -> pd.Series:
    """Blanks around a value do not make another category, and neither does 1.0 for 1."""
    texts = column.astype(object).astype("string").str.strip()
    return texts.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True).replace("", pd.NA)


def _without_blanks(column: pd.Series) -> pd.Series:
    """Among numbers that are stored as objects, blank text is an empty cell."""
    if column.dtype.kind != "O":
        return column
    return column.astype(object).where(_as_texts(column).notna(), np.nan)


def _holds_numbers(texts: pd.Series, view: str) -> bool:
    """Numbers with a few words among them may be either a measurement or a category."""
    is_number = pd.to_numeric(texts, errors="coerce").notna()
    if is_number.all():
        return True
    if is_number.mean() > 0.5:
        raise ValueError(
            f"Column {texts.name!r} of {view} holds mostly numbers, but also "
            f"{texts[~is_number].iloc[0]!r}. If that marks a missing value, replace it with NaN. "
            "If the column holds categories, say so with astype('category')."
        )
    return False
