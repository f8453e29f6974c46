"""The training rows, checked: all that a fit needs of ``X``, ``y`` and the weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm2k._data.columns import check_same_index
from svm2k._data.labels import (
    Labels,
    class_weights,
    read_labels,
    read_weights,
    warn_unless_unlabeled,
)
from svm2k._data.layout import Layout, fit_transformers, split_training_views
from svm2k._data.markers import refuse_calibration_wrapper
from svm2k._data.tables import check_finite
from svm2k._utils.checks import one_of, view_name


@dataclass(frozen=True, eq=False)
class Sample:
    """Training rows. A table has a finite stand-in wherever `present[k]` is False.

    `agreeing` marks the rows on which the views are to agree, and `weights` is ``sample_weight``.
    """

    tables: list[Any]
    present: np.ndarray
    labels: Labels
    agreeing: np.ndarray
    weights: np.ndarray
    class_weights: np.ndarray

    @property
    def n_rows(self) -> int:
        return self.present.shape[1]

    @property
    def label_weights(self) -> np.ndarray:
        return self.weights[self.labels.is_labeled]

    @property
    def labels_per_agreeing_row(self) -> float:
        """m_L / m_U, with rows counted by weight; 0 if no row has two views that are to agree."""
        m_U = self.weights[self.agreeing & (self.present.sum(axis=0) > 1)].sum()
        return float(self.label_weights.sum() / m_U) if m_U else 0.0

    def hiding(self, hidden: np.ndarray) -> "Sample":
        """The labeled rows that `hidden` marks take no part in a fit, like rows to be predicted."""
        labels = self.labels.without(hidden)
        is_hidden = self.labels.is_labeled & ~labels.is_labeled
        return replace(self, labels=labels, agreeing=self.agreeing & ~is_hidden)

    def take(self, rows: np.ndarray, is_precomputed: list[bool]) -> "Sample":
        """Some of the rows, in order, with every labeled row among them."""
        tables = [
            table[np.ix_(rows, rows)] if is_square else table[rows]
            for table, is_square in zip(self.tables, is_precomputed, strict=True)
        ]
        labels = replace(self.labels, is_labeled=self.labels.is_labeled[rows])
        per_row = self.agreeing[rows], self.weights[rows]
        return Sample(tables, self.present[:, rows], labels, *per_row, self.class_weights)


def read_sample(
    X: Any, y: Any, sample_weight: Any, params: dict[str, Any], wants_agreement: bool
) -> tuple[Sample, Layout]:
    """Check the arguments of `fit` under an estimator's `params`."""
    one_of("agreement", agreement := params["agreement"], ("unlabeled", "labeled", "all"))
    parts, present, layout = split_training_views(
        X, params["views"], params["kernel"], params["preprocess"]
    )
    check_same_index(X, y=y, sample_weight=sample_weight)
    n_rows = present.shape[1]
    labels = read_labels(y, params["unlabeled"], n_rows, layout.widths)
    refuse_calibration_wrapper(labels.is_labeled)
    weights = read_weights(sample_weight, n_rows)
    weights = np.broadcast_to(1.0, n_rows) if weights is None else weights
    if not (totals := np.bincount(labels.codes, weights[labels.is_labeled])).all():
        label = labels.classes.tolist()[totals.argmin()]
        raise ValueError(
            f"sample_weight is zero on every row of class {label!r}. To leave a class out, drop "
            "its rows."
        )
    rows = rows_to_learn_from(present, labels, params.get("map_rows", "all"))
    layout = fit_transformers(layout, parts, rows)
    tables = [layout.table(k, part, present[k]) for k, part in enumerate(parts)]
    for k, table in enumerate(tables):
        if layout.kernel_columns[k] is None:  # a kernel matrix has a check of its own
            check_finite(table, view_name(k), layout.table_columns(k))
    agreeing = np.where(labels.is_labeled, agreement != "unlabeled", agreement != "labeled")
    factors = class_weights(params["class_weight"], labels)
    if wants_agreement and agreement != "labeled":
        warn_unless_unlabeled(labels)
    return Sample(tables, present, labels, agreeing, weights, factors), layout


def rows_to_learn_from(present: np.ndarray, labels: Labels, map_rows: str) -> np.ndarray:
    """For each view, a mask of the rows from which its features are learned."""
    one_of("map_rows", map_rows, ("all", "unlabeled"))
    rows = present if map_rows == "all" else present & ~labels.is_labeled
    if not rows.any(axis=1).all():
        raise ValueError(
            "map_rows='unlabeled' needs unlabeled rows, but every row is labeled that has "
            f"{view_name(int(rows.any(axis=1).argmin()))}."
        )
    return rows
