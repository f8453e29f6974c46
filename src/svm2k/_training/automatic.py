"""The penalties under SVM2K's defaults, C_eta="scale" and C="auto"."""

from dataclasses import replace

import numpy as np

from svm2k._data.tables import Table
from svm2k._data.training_set import TrainingSet
from svm2k._training.features import Features
from svm2k._views.grams import whole
from svm2k._views.landmarks import class_by_class
from svm2k._views.outliers import outlying_rows
from svm2k._views.statistics import column_moments
from svm2k._views.view import View

# The value of C_eta m_U / (C m_L). Near 1 the solution starts to collapse, and a third of that
# already gives most of the gain over separate SVMs.
SCALE_STRENGTH = 0.3
_ROWS_FOR_A_VARIANCE = 500


def scaled_C_eta(C: tuple[float, ...], data: TrainingSet) -> float:
    return SCALE_STRENGTH * min(C) * data.labels_per_paired_row


def ignore_unlabeled_outliers(features: Features) -> Features:
    """Leave unlabeled outliers out of the agreement term, if their scores are unbounded.

    The disagreement on one such row can outweigh all the labels.
    """
    data = features.data
    is_outlier = np.zeros(data.n_rows, dtype=bool)
    for view, table, has_view in zip(features.views, data.tables, data.present, strict=True):
        if not (view.is_bounded or view.is_precomputed):
            is_outlier |= outlying_rows(table, data.labels.is_labeled) & has_view
    if not is_outlier.any():
        return features
    is_counted = data.given.is_counted.copy()
    is_counted[is_counted] = ~is_outlier
    given = replace(data.given, is_counted=is_counted)
    return replace(features, data=replace(data, agreeing=data.agreeing & ~is_outlier, given=given))


def penalties_for_many_classes(features: Features) -> tuple[tuple[float, ...], float]:
    """Each view's C, and the C_eta that goes with it, for three classes or more.

    C is measured against the variance v of the labeled rows in the view's feature space, so that
    the units of a linear view do not matter. With K classes, the few labels of one face K - 1 times
    as many others, and C = sqrt(K - 1) / v keeps them from being given up as errors. Those few also
    have to hold out against the disagreement, so C_eta is that of C = 1 / v, times 2 / K.
    """
    data, n_classes = features.data, len(features.data.labels.classes)
    rows = class_by_class(np.flatnonzero(data.labels.is_labeled), data, _ROWS_FOR_A_VARIANCE)
    units = []
    for k, view in enumerate(features.views):
        own = np.sort(rows[data.present[k, rows]])
        units.append(1 / _variance(view, data.tables[k], own))
    C = tuple(unit * (n_classes - 1) ** 0.5 for unit in units)
    return C, scaled_C_eta(tuple(units), data) * 2 / n_classes


def _variance(view: View, table: Table, rows: np.ndarray) -> float:
    """Of these rows in the view's feature space; 1 if they are all alike."""
    if len(rows) < 2:
        return 1.0
    sample = table[np.ix_(rows, rows)] if view.is_precomputed else table[rows]
    if view.is_linear:
        return float(column_moments(sample, view.kernel.view)[1].sum()) or 1.0
    gram = whole(view.gram(sample, hold_whole=True)).matrix
    variance = gram.diagonal().mean() - gram.mean()
    return float(variance) if variance > 1e-12 * gram.diagonal().mean() else 1.0
