"""From ``X`` as the user gives it to one table of numbers for each view."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from svm2k._data import columns as cut
from svm2k._data.cells import with_vectors_unpacked
from svm2k._data.tables import Table, as_table, check_finite, rows_present, stand_ins
from svm2k._utils.checks import is_sequence, per_view, view_name

_ONE_COLUMN = (
    "As in ColumnTransformer, name one column as 'title' for a text vectorizer, which takes a "
    "vector, and as ['color'] for a transformer that takes a table."
)


@dataclass(frozen=True, eq=False)
class Layout:
    """The form of the training data, to which later data must conform.

    `columns` is the parameter `views`, and lists have an entry for each view. For a precomputed
    kernel, `kernel_columns` marks the training rows that had the view; otherwise it is None.
    `counted_rows` lists the training rows of positive weight, if some had none.
    """

    columns: Any
    widths: list[int]
    names: list[list[Any] | None]
    transformers: list[Any]
    kernel_columns: list[np.ndarray | None]
    table_width: int | None
    table_names: list[Any] | None
    counted_rows: np.ndarray | None = None

    @property
    def is_precomputed(self) -> list[bool]:
        return [columns is not None for columns in self.kernel_columns]

    def split(self, X: Any, model: str) -> tuple[list[Any], np.ndarray]:
        """Each view's part of new rows, before `preprocess`, and which rows have each view."""
        cut.check_same_index(X)
        if cut.is_list_of_views(X, self.columns):
            all_precomputed = all(self.is_precomputed)
            parts = cut.listed_views(X, all_precomputed, len(self.widths))
            if len(parts) != len(self.widths):
                raise ValueError(
                    f"The model was fitted with {len(self.widths)} views; got {len(parts)}. Pass "
                    "None in the place of a view that you do not have."
                )
        else:
            table = cut.one_table(X, self.columns)
            if self.table_width not in (None, table.shape[1]):
                raise ValueError(
                    f"X has {table.shape[1]} features, but {model} is expecting "
                    f"{self.table_width} features as input."
                )
            parts = _select(table, self.columns, self.transformers)
        # A column with no value at all does not show how wide its vectors would be.
        parts = [
            None if isinstance(part, pd.Series) and part.isna().all() else part for part in parts
        ]
        if all(part is None for part in parts):
            raise ValueError("All the views are None; prediction needs at least one.")
        # A transformer that was fitted to whole cells must get whole cells again.
        takes_cells = [
            transformer is not None and names is None and width == 1
            for transformer, names, width in zip(
                self.transformers, self.names, self.widths, strict=True
            )
        ]
        parts, names, present = _checked_parts(parts, self.transformers, takes_cells)
        for k in np.flatnonzero(present.any(axis=1)).tolist():
            self._check_columns(k, parts[k], names[k])
        return parts, present

    def tables(self, parts: list[Any], present: np.ndarray) -> list[Table]:
        tables = [
            self.table(k, part, present[k]) if present[k].any() else None
            for k, part in enumerate(parts)
        ]
        for k, table in enumerate(tables):
            if table is not None:
                check_finite(table, view_name(k), self.table_columns(k))
        return tables

    def table_columns(self, k: int) -> list[Any] | None:
        """The names of the columns of `table`, if the user gave them."""
        return self.names[k] if self.transformers[k] is None else None

    def table(self, k: int, part: Any, is_present: np.ndarray) -> Table:
        """View `k` in numbers, with a stand-in for each row that lacks it."""
        if not is_present.all():
            part = take(part, stand_ins(is_present))
        had_view = self.kernel_columns[k]
        if had_view is not None and self.counted_rows is not None:
            part, had_view = part[:, self.counted_rows], had_view[self.counted_rows]
        if had_view is not None and not had_view.all():
            part = part[:, stand_ins(had_view)]
        if self.transformers[k] is None:
            return part
        name = f"{view_name(k)} after `preprocess`"
        table = as_table(self.transformers[k].transform(part), name, finite=False)
        if table.shape[0] != len(is_present):
            raise ValueError(
                f"`preprocess` turned the {len(is_present)} rows of {view_name(k)} into "
                f"{table.shape[0]}. {_ONE_COLUMN}"
            )
        return table

    def _check_columns(self, k: int, part: Any, given: list[Any] | None) -> None:
        name, seen = view_name(k), self.names[k]
        if _width(part) != self.widths[k]:
            raise ValueError(
                f"The model was fitted with {self.widths[k]} columns in {name}, but here {name} "
                f"has shape {part.shape}."
                if self.kernel_columns[k] is None
                else f"The precomputed kernel of {name} has shape {part.shape}, but it needs one "
                f"column for each training row, labeled or not: (n_test, {self.widths[k]})."
            )
        if seen is None or given is None or seen == given:
            return
        # Integer names may be mere positions. They are refused only if they are reordered, or are
        # another view's names and do not start at 0.
        have_moved = set(seen) == set(given) or (given in self.names and given[0] != 0)
        if have_moved or (cut.are_strings(seen) and cut.are_strings(given)):
            old, new = next(pair for pair in zip(seen, given, strict=True) if pair[0] != pair[1])
            raise ValueError(
                f"The columns of {name} differ from those in fit, in name or in order: "
                f"found {new!r} where {old!r} was."
            )


def split_training_views(
    X: Any, columns: Any, kernel: Any, preprocess: Any
) -> tuple[list[Any], np.ndarray, Layout]:
    """Each view's part of ``X``, which rows have each view, and a layout that is not yet fitted."""
    table = None
    kernels = kernel if is_sequence(kernel) else [kernel]
    if cut.is_list_of_views(X, columns):
        cut.refuse_both_forms(columns)
        parts = cut.listed_views(X, all(kind == "precomputed" for kind in kernels))
        transformers = _transformers(preprocess, len(parts))
    else:
        table = cut.one_table(X, columns)
        if "precomputed" in kernels:
            raise ValueError("Precomputed kernels are passed as a list, [K1, K2], with views=None.")
        transformers = _transformers(preprocess, len(columns))
        parts = _select(table, columns, transformers)
    for k, part in enumerate(parts):
        if part is None:
            raise ValueError(f"Fitting needs every view, but {view_name(k)} is None.")
    parts, names, present = _checked_parts(parts, transformers, [False] * len(parts))
    kernel_columns: list[np.ndarray | None] = []
    for k, kind in enumerate(per_view("kernel", kernel, len(parts))):
        if not present[k].any():
            raise ValueError(f"Every row of {view_name(k)} is NaN. Leave that view out.")
        if kind == "precomputed" and transformers[k] is not None:
            raise ValueError(
                f"The kernel of {view_name(k)} is precomputed; it takes no preprocess."
            )
        if kind == "precomputed" and parts[k].shape[0] != parts[k].shape[1]:
            raise ValueError(
                f"The kernel matrix of {view_name(k)} must be square; got shape {parts[k].shape}."
            )
        kernel_columns.append(present[k] if kind == "precomputed" else None)
    widths, table_width = list(map(_width, parts)), None if table is None else table.shape[1]
    table_names = cut.column_names(table)
    layout = Layout(columns, widths, names, transformers, kernel_columns, table_width, table_names)
    return parts, present, layout


def fit_transformers(layout: Layout, parts: list[Any], rows: np.ndarray) -> Layout:
    """Fit each view's transformer to the rows that `rows[k]` marks. None of them sees a label."""
    fitted = list(layout.transformers)
    for k, transformer in enumerate(fitted):
        if transformer is None:
            continue
        try:
            fitted[k] = clone(transformer).fit(take(parts[k], np.flatnonzero(rows[k])), None)
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(
                f"`preprocess` cannot be fitted to {view_name(k)}, of shape {parts[k].shape}, "
                f"without labels: {error}\n{_ONE_COLUMN}"
            ) from error
    return replace(layout, transformers=fitted)


def _transformers(preprocess: Any, n_views: int) -> list[Any]:
    given = per_view("preprocess", preprocess, n_views)
    transformers = [None if isinstance(t, str) and t == "passthrough" else t for t in given]
    for k, transformer in enumerate(transformers):
        if not (transformer is None or hasattr(transformer, "transform")):
            raise ValueError(
                f"preprocess ({view_name(k)}) must be a transformer or None; got {transformer!r}."
            )
    return transformers


def _select(table: Any, columns: Any, transformers: list[Any]) -> list[Any]:
    return [
        cut.select(table, key, view_name(k), as_vector=transformers[k] is not None)
        for k, key in enumerate(columns)
    ]


def _checked_parts(
    parts: list[Any], transformers: list[Any], takes_cells: list[bool]
) -> tuple[list[Any], list[list[Any] | None], np.ndarray]:
    """Parts whose rows can be picked, their column names, and a mask of shape (views, rows)."""
    given, names = {}, []
    for k, (part, transformer) in enumerate(zip(parts, transformers, strict=True)):
        if not takes_cells[k]:
            part = with_vectors_unpacked(part, view_name(k), may_be_ragged=transformer is not None)
        names.append(cut.column_names(part))
        if part is not None and transformer is None:
            given[k] = as_table(part, view_name(k), finite=False)
        elif part is not None:
            given[k] = _indexable(part, transformer)
    first = min(given)
    present = np.zeros((len(parts), given[first].shape[0]), dtype=bool)
    for k, part in given.items():
        if part.shape[0] != present.shape[1]:
            advice = "Give an example a row of NaN in a view that it lacks."
            if _width(part) in given[first].shape or _width(given[first]) == part.shape[0]:
                advice = f"If a view has a column for each example, transpose it. Else: {advice}"
            raise ValueError(
                f"The views must have one row for each example, but {view_name(first)} has shape "
                f"{given[first].shape} and {view_name(k)} has shape {part.shape}. {advice}"
            )
        present[k] = rows_present(part)
    if not (has_a_view := present.any(axis=0)).all():
        raise ValueError(
            f"Row {has_a_view.argmin()} has no view: it is NaN in all that were given. Drop such "
            f"rows, of which there are {np.sum(~has_a_view):,}."
        )
    return [given.get(k) for k in range(len(parts))], names, present


def _indexable(part: Any, transformer: Any) -> Any:
    """A list of lists is a table, unless it holds documents that were cut into tokens."""
    if isinstance(part, list | tuple):
        lengths = {len(row) for row in part if is_sequence(row)}
        is_table = len(lengths) == 1 and is_sequence(part[0]) and not _takes_documents(transformer)
        return pd.DataFrame(part) if is_table else pd.Series(part)
    return part.tocsr() if sparse.issparse(part) else part


def _takes_documents(transformer: Any) -> bool:
    first_step = transformer[0] if isinstance(transformer, Pipeline) else transformer
    return hasattr(first_step, "build_analyzer")


def take(part: Any, rows: np.ndarray) -> Any:
    if part is None:
        return None
    return part.iloc[rows] if isinstance(part, pd.DataFrame | pd.Series) else part[rows]


def _width(part: Any) -> int:
    return part.shape[1] if part.ndim > 1 else 1
