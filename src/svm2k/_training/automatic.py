"""What SVM2K's defaults, C_eta="scale" and C="auto", do."""

from dataclasses import replace

import numpy as np

from svm2k._data.training_set import TrainingSet
from svm2k._training.collapse import describe_collapse
from svm2k._training.features import Features
from svm2k._training.model import TrainingResult, train
from svm2k._views.outliers import outlying_rows

# The value of C_eta m_U / (C m_L). Near 1 the solution starts to collapse, and a third of that
# already gives most of the gain over separate SVMs.
SCALE_STRENGTH = 0.3
_HIGHER_CS = (10.0, 100.0)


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


def with_higher_C_if_collapsed(features: Features, first: TrainingResult) -> TrainingResult:
    """Raise C if the solution has collapsed.

    At C = 1 the loss on a few labels may be too small beside the norm and the agreement term. If
    every higher C collapses too, the first fit is kept.
    """
    if describe_collapse(first, features.data) is None:
        return first
    for C in _HIGHER_CS:
        result = train(features, replace(first.settings, C=(C,) * features.data.n_views))
        if describe_collapse(result, features.data) is None:
            return result
    return first
