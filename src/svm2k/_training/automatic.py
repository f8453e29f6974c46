"""SVM2K's defaults: the penalties under C_eta="scale" and C="auto", and the readout.

The readout turns the views' scores into classes. The solution of the problem stays as it is.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import betaincinv

from svm2k._data.tables import Table
from svm2k._data.training_set import TrainingSet
from svm2k._training.features import Features
from svm2k._training.scores import mean_over_views
from svm2k._views.grams import whole
from svm2k._views.learning import class_by_class
from svm2k._views.statistics import column_moments, outlying_rows
from svm2k._views.view import View

# The value of C_eta m_U / (C m_L). Near 1 the solution starts to collapse, and a third of that
# already gives most of the gain over separate SVMs.
SCALE_STRENGTH = 0.3
_ROWS_FOR_A_VARIANCE = 500

_TIE = 1e-9  # Scores that differ by less are equal but for rounding.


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
    sample = table[rows[:, None], rows] if view.is_precomputed else table[rows]
    if view.is_linear:
        return float(column_moments(sample, view.kernel.view)[1].sum()) or 1.0
    gram = whole(view.gram(sample, hold_whole=True)).matrix
    variance = gram.diagonal().mean() - gram.mean()
    return float(variance) if variance > 1e-12 * gram.diagonal().mean() else 1.0


@dataclass(frozen=True, eq=False)
class Readout:
    """For each view, the map ``scores @ mixing + offsets``. Two classes need only the offsets."""

    offsets: np.ndarray
    mixing: np.ndarray | None = None

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Scores have the shape (views, rows, problems)."""
        return (scores if self.mixing is None else scores @ self.mixing) + self.offsets[:, None]


def fit_readout(scores: np.ndarray, data: TrainingSet) -> Readout:
    """`scores` are those of the training rows."""
    if len(data.labels.classes) == 2:
        return _thresholds(scores, data)
    return _nearest_class(scores, data)


def _thresholds(scores: np.ndarray, data: TrainingSet) -> Readout:
    """Move the threshold until the class with fewer labels gets its due share of the rows.

    An SVM on few labels ranks the rows well, but its bias favors the larger class. The share that
    is due is the lower quartile of Jeffreys' posterior for that class's share among the labels.
    The labels may not be a random sample, so the threshold never passes their mean score.

    Each view is treated alone, for the rows that have no other, and then the mean of the views.
    """
    label_weights = np.zeros(data.n_rows)
    label_weights[data.labels.is_labeled] = (
        data.label_weights * data.class_weights[data.labels.codes]
    )
    totals = np.bincount(data.labels.codes, label_weights[data.labels.is_labeled])
    offsets = np.zeros((data.n_views, 1))
    if np.isclose(*totals):
        return Readout(offsets)
    counts = len(data.labels.codes) * totals / totals.sum()
    share = betaincinv(counts.min() + 0.5, counts.max() + 0.5, 0.25)
    # With this sign, the class with fewer labels is the one with the high scores.
    sign = 1 if totals[1] < totals[0] else -1
    for k, has_view in enumerate(data.present):
        own = sign * scores[k, has_view, 0]
        offsets[k] = _shortfall(own, data.weights[has_view], label_weights[has_view], share)
        if np.ptp(own) < _TIE < np.ptp(scores, axis=1).max():
            offsets[k] = -own[0]  # A view that tells no rows apart leaves it to the others.
    mean = mean_over_views(sign * scores + offsets[:, None], data.present)[:, 0]
    return Readout(sign * (offsets + _shortfall(mean, data.weights, label_weights, share)))


def _shortfall(
    scores: np.ndarray, weights: np.ndarray, label_weights: np.ndarray, share: float
) -> float:
    """What must be added to the scores to make this share of them positive; never less than 0.

    Rows of equal score stay on one side, the negative one if they would exceed the share.
    """
    last_negative = np.quantile(scores, 1 - share, weights=weights, method="inverted_cdf")
    higher = scores[scores > last_negative + _TIE]
    if len(higher) == 0:
        return 0.0
    threshold = (last_negative + higher.min()) / 2
    if label_weights.any():
        threshold = max(threshold, np.average(scores, weights=label_weights))
    return max(0.0, -float(threshold))


def _nearest_class(scores: np.ndarray, data: TrainingSet) -> Readout:
    """Judge a row by all its scores, and not by the highest alone.

    A row is also known by which other classes it resembles. So its vector of scores s is compared
    with each class's targets t, which are +1 for that class and -1 for the rest, and with the mean
    vector m of the class's labeled rows. The class of least |s - t|^2 + |s - m|^2 wins.
    """
    labels, n_classes = data.labels, len(data.labels.classes)
    targets = 2 * np.eye(n_classes) - 1
    membership = (labels.codes == np.arange(n_classes)[:, None]) * data.label_weights
    weights = membership * data.present[:, None, labels.is_labeled]
    totals = weights.sum(axis=2, keepdims=True)
    # A view with no labeled row of a class has only the targets to go by.
    means = np.tile(targets, (data.n_views, 1, 1))
    np.divide(weights @ scores[:, labels.is_labeled], totals, out=means, where=totals > 0)

    # These give minus an eighth of that sum, less what all the classes have in common.
    mixing = (targets + means).swapaxes(1, 2) / 4
    offsets = -np.square(means).sum(axis=2) / 8
    return Readout(
        offsets - offsets.mean(axis=1, keepdims=True), mixing - mixing.mean(axis=2, keepdims=True)
    )
