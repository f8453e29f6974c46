"""From ``X`` as the user gives it to one table of numbers for each view."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from svm2k._data import columns as cut
from svm2k._data.categories import (
    Categories,
    Kinds,
    as_frame,
    encoded,
    find_categories,
    refuse_other_kinds,
    with_plain_dtypes,
)
from svm2k._data.columns import with_vectors_unpacked
from svm2k._data.tables import (
    Table,
    as_table,
    check_finite,
    column_medians,
    rows_present,
    stand_ins,
    take,
    with_cells_filled,
)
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
    `counted_rows` lists the training rows of positive weight, if some had none. `kinds` says what
    the columns of categories held. A model that prepares its views has their `categories`, and the
    `medians` that fill their empty cells.
    """

    columns: Any
    widths: list[int]
    names: list[list[Any] | None]
    transformers: list[Any]
    kernel_columns: list[np.ndarray | None]
    table_width: int | None
    table_names: list[Any] | None
    counted_rows: np.ndarray | None = None
    categories: list[Categories] | None = None
    medians: list[np.ndarray | None] | None = None
    kinds: list[Kinds] | None = None

    @property
    def is_precomputed(self) -> list[bool]:
        return [columns is not None for columns in self.kernel_columns]

    def categories_of(self, k: int) -> Categories:
        return self.categories[k] if self.categories else {}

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
        elif self.columns is None and len(self.widths) > 1:
            raise ValueError(
                f"The model was fitted with a list of {len(self.widths)} views, and X is one "
                "table. Pass a list again, with None in the place of a view that you do not have."
            )
        else:
            parts = self._parts_of_table(cut.as_pandas(X), model)
        # A column with no value at all does not show how wide its vectors would be.
        parts = [
            None if isinstance(part, pd.Series) and part.isna().all() else part for part in parts
        ]
        if all(part is None for part in parts):
            raise ValueError("All the views are None; prediction needs at least one.")
        parts = [self._unpacked(k, part) for k, part in enumerate(parts)]
        names = list(map(cut.column_names, parts))
        parts = [self._with_plain_dtypes(k, part) for k, part in enumerate(parts)]
        parts, present = _checked_parts(parts, self.transformers, self.categories)
        for k in np.flatnonzero(present.any(axis=1)).tolist():
            self._check_columns(k, parts[k], names[k])
        return parts, present

    def _unpacked(self, k: int, part: Any) -> Any:
        has_transformer = self.transformers[k] is not None
        if has_transformer and self.names[k] is None and self.widths[k] == 1:
            return part  # A transformer that was fitted to whole cells must get whole cells again.
        return with_vectors_unpacked(part, view_name(k), may_be_ragged=has_transformer)

    def _with_plain_dtypes(self, k: int, part: Any) -> Any:
        if part is None or self.transformers[k] is not None:
            return part
        categories = self.categories_of(k)
        frame = pd.DataFrame(part) if categories else as_frame(part)
        if frame is None:
            return part
        if frame.isna().all(axis=None):
            return np.full(frame.shape, np.nan)
        self._check_columns(k, frame, cut.column_names(part))
        if self.kinds is not None:
            refuse_other_kinds(frame, self.kinds[k], view_name(k))
        return with_plain_dtypes(frame, categories)

    def _parts_of_table(self, X: Any, model: str) -> list[Any]:
        given, seen = cut.column_names(X), self.table_names
        if given and seen and X.columns.is_unique and len(set(seen)) == len(seen):
            has_fewer = cut.are_strings(seen) and set(given) < set(seen)
            if has_fewer or (cut.are_named(self.columns, seen) and set(given) & set(seen)):
                return self._parts_by_name(X)
        table = X if self.columns is None else cut.one_table(X, self.columns)
        width = _table_width(table)
        if width is not None and self.table_width not in (None, width):
            raise ValueError(
                f"X has {width} features, but {model} is expecting {self.table_width} features "
                "as input."
            )
        return _select(table, self.columns, self.transformers)

    def _parts_by_name(self, X: pd.DataFrame) -> list[Any]:
        """Other columns are ignored. A view is None if the frame has none of its columns."""
        whole = X.reindex(columns=self.table_names)
        is_given = pd.DataFrame([whole.columns.isin(X.columns)], columns=whole.columns)
        parts = _select(whole, self.columns, self.transformers)
        for k, marks in enumerate(_select(is_given, self.columns, [None] * len(parts))):
            lacking = marks.columns[~marks.iloc[0]].tolist()
            if len(lacking) < marks.shape[1] and lacking:
                raise ValueError(
                    f"X lacks the columns {lacking[:5]} of {view_name(k)}. Give all the columns of "
                    "a view, or none of them."
                )
            parts[k] = None if lacking else parts[k]
        return parts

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
        names, categories = self.names[k], self.categories_of(k)
        if names is None or self.transformers[k] is not None:
            return None
        return [name for j, name in enumerate(names) for _ in categories.get(j, [name])]

    def table(self, k: int, part: Any, is_present: np.ndarray) -> Table:
        """View `k` in numbers, with a placeholder for each row that lacks it."""
        return self.filled(k, self._table_with_empty_cells(k, part, is_present))

    def filled(self, k: int, table: Table) -> Table:
        medians = self.medians[k] if self.medians else None
        return table if medians is None else with_cells_filled(table, medians)

    def _table_with_empty_cells(self, k: int, part: Any, is_present: np.ndarray) -> Table:
        if not is_present.all():
            part = take(part, stand_ins(is_present))
        had_view = self.kernel_columns[k]
        if had_view is not None and self.counted_rows is not None:
            part, had_view = part[:, self.counted_rows], had_view[self.counted_rows]
        if had_view is not None and not had_view.all():
            part = part[:, stand_ins(had_view)]
        if categories := self.categories_of(k):
            return encoded(part, categories, self.medians[k] if self.medians else None)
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
    X: Any, columns: Any, kernel: Any, preprocess: Any, prepares: bool = False
) -> tuple[list[Any], np.ndarray, Layout]:
    """Each view's part of ``X``, which rows have each view, and a layout that is not yet fitted.

    One table without `columns` is one view. A model that `prepares` its views takes categories and
    empty cells.
    """
    table = None
    kernels = kernel if is_sequence(kernel) else [kernel]
    if cut.is_list_of_views(X, columns):
        if columns is not None:
            raise ValueError(f"X is a list of views, but `views` is set too. {cut.HOW_TO_PASS}")
        parts = cut.listed_views(X, all(kind == "precomputed" for kind in kernels))
        transformers = _transformers(preprocess, len(parts))
    else:
        table = cut.as_pandas(X) if columns is None else cut.one_table(X, columns)
        if "precomputed" in kernels:
            raise ValueError("Precomputed kernels are passed as a list, [K1, K2], with views=None.")
        transformers = _transformers(preprocess, 1 if columns is None else len(columns))
        parts = _select(table, columns, transformers)
    for k, part in enumerate(parts):
        if part is None:
            raise ValueError(f"Fitting needs every view, but {view_name(k)} is None.")
        parts[k] = with_vectors_unpacked(part, view_name(k), transformers[k] is not None)
    names = list(map(cut.column_names, parts))
    categories: list[Categories] = [{} for _ in parts]
    kinds: list[Kinds] = [{} for _ in parts]
    for k, frame in enumerate(map(as_frame, parts)):
        if frame is not None and transformers[k] is None:
            categories[k], kinds[k] = find_categories(frame, view_name(k))
            parts[k] = with_plain_dtypes(frame, categories[k])
        if frame is not None and categories[k] and not prepares:
            raise ValueError(
                f"In {view_name(k)}, the columns {frame.columns[list(categories[k])].tolist()[:5]} "
                "are not numeric. Categories need SVM2KCV(), a `scaling` such as 'mixed', or a "
                "transformer, given as preprocess=."
            )
    parts, present = _checked_parts(parts, transformers, categories)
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
    layout = Layout(
        columns=columns,
        widths=list(map(_width, parts)),
        names=names,
        transformers=transformers,
        kernel_columns=kernel_columns,
        table_width=_table_width(table),
        table_names=cut.column_names(table),
        categories=categories if prepares else None,
        kinds=kinds,
    )
    return parts, present, layout


def fit_layout(
    layout: Layout, parts: list[Any], present: np.ndarray, rows: np.ndarray
) -> tuple[Layout, list[Table]]:
    """Learn view k's transformer and medians from the rows that `rows[k]` marks, with no label.

    Return the fitted layout, and the views in numbers.
    """
    layout = _with_fitted_transformers(layout, parts, rows)
    tables = [layout.table(k, part, present[k]) for k, part in enumerate(parts)]
    if layout.categories is None:
        return layout, tables
    medians = [
        None if is_kernel else column_medians(table if own_rows.all() else table[own_rows])
        for table, own_rows, is_kernel in zip(tables, rows, layout.is_precomputed, strict=True)
    ]
    layout = replace(layout, medians=medians)
    for k, part in enumerate(parts):
        if layout.categories_of(k):  # They are encoded again, as empty cells need the medians.
            tables[k] = layout.table(k, part, present[k])
        else:
            tables[k] = layout.filled(k, tables[k])
    return layout, tables


def _with_fitted_transformers(layout: Layout, parts: list[Any], rows: np.ndarray) -> Layout:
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
    if columns is None:
        return [table]
    return [
        cut.select(table, key, view_name(k), as_vector=transformers[k] is not None)
        for k, key in enumerate(columns)
    ]


def _checked_parts(
    parts: list[Any], transformers: list[Any], categories: list[Categories] | None
) -> tuple[list[Any], np.ndarray]:
    """Parts whose rows can be picked, and a mask of shape (views, rows) of those that are there."""
    given = {}
    for k, (part, transformer) in enumerate(zip(parts, transformers, strict=True)):
        if part is None:
            continue
        if transformer is not None:
            given[k] = _indexable(part, transformer)
        elif categories and categories[k]:
            given[k] = part
        else:
            given[k] = as_table(part, view_name(k), finite=False)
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
    return [given.get(k) for k in range(len(parts))], present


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


def _table_width(table: Any) -> int | None:
    """None for what is not a table, such as a list of documents."""
    return table.shape[1] if getattr(table, "ndim", None) == 2 else None


def _width(part: Any) -> int:
    return part.shape[1] if part.ndim > 1 else 1
