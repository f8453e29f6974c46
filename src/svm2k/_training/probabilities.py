"""SVM2K's probabilities: a calibration on held-out rows for each set of views."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from svm2k._training.calibration import Calibration, calibrate
from svm2k._training.cross_validation import cross_validate, tested_rows
from svm2k._training.features import Features
from svm2k._training.folds import Fold, deal_folds
from svm2k._training.model import TrainingResult, train
from svm2k._training.readout import Readout, fit_readout
from svm2k._training.scores import (
    MIN_SCORE_SCALE,
    mean_over_views,
    per_class,
    score_shifts_and_scales,
)
from svm2k._training.view_sets import (
    prepared_and_other_sets,
    usual_view_sets,
    view_set_name,
    view_sets,
)

_FOLDS = 5  # as in libsvm
_LEAST_SPREAD_OF_LOGITS = 0.05


@dataclass(frozen=True, eq=False)
class CalibrationRows:
    """Held-out scores of shape (views, rows, problems), with those rows' classes and weights.

    A few held-out rows may show no relation between score and class. The slope is then still
    `least_slope`, so that the probabilities rank the rows as the scores do.
    """

    scores: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    least_slope: float = 0.0

    @property
    def numbers_per_set(self) -> int:
        return math.prod(self.scores.shape[1:])

    def calibrate(self, sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope and the offsets for each of these sets of views."""
        present = (~np.isnan(self.scores[:, :, 0])).astype(float)
        is_own = self.codes[:, None] == np.arange(self.codes.max() + 1)
        has_every_class = (sets @ (present @ is_own)).all(axis=1)
        # If a set has no labeled row of some class, use the scores of all the views.
        sets = np.where(has_every_class[:, None], sets, 1.0)
        counts = sets @ present
        scores = np.ascontiguousarray(self.scores.swapaxes(1, 2))
        sums = np.tensordot(sets, np.where(np.isnan(scores), 0, scores), axes=1)
        means = sums / np.maximum(counts, 1)[:, None]
        slopes, offsets = calibrate(means, self.codes, self.weights * (counts > 0))
        # The slope is raised about the mean score, which keeps each class's mean probability.
        raised = np.maximum(self.least_slope - slopes, 0)
        centers = per_class(means.sum(axis=2) / (counts > 0).sum(axis=1, keepdims=True))
        return slopes + raised, offsets - raised[:, None] * centers


@dataclass(frozen=True, eq=False)
class Calibrations:
    """Those of the usual sets of views, and the rows from which to make any other."""

    prepared: dict[str, Calibration]
    rows: CalibrationRows | None

    def probabilities(self, scores: np.ndarray, present: np.ndarray) -> np.ndarray:
        logits = per_class(mean_over_views(scores, present))
        sets, set_of_row = view_sets(present)
        slopes, offsets = np.empty(len(sets)), np.empty((len(sets), logits.shape[1]))
        numbers_per_set = self.rows.numbers_per_set if self.rows else 0
        prepared, batches = prepared_and_other_sets(sets, self.prepared, numbers_per_set)
        for i, name in prepared.items():
            slopes[i], offsets[i] = self.prepared[name].slope, self.prepared[name].offsets
        for batch in batches:
            assert self.rows is not None
            slopes[batch], offsets[batch] = self.rows.calibrate(sets[batch])
        return softmax(slopes[set_of_row, None] * logits + offsets[set_of_row], axis=1)


def fit_calibrations(
    features: Features, result: TrainingResult, readout: Readout | None
) -> Calibrations:
    """For the scores that decide the classes: those of `result`, after the `readout` if any."""
    data, n_views = features.data, len(features.views)
    folds = deal_folds(data.labels, data.groups, _FOLDS, rng=None)
    tested = tested_rows(folds)
    codes = data.labels.code_of_row[tested]
    if len(untested := np.setdiff1d(data.labels.codes, codes)):
        raise ValueError(
            "probability=True needs two labeled rows or more in each class, but class "
            f"{data.labels.classes.tolist()[untested[0]]!r} has one. Copies of a row, and the rows "
            "of one group, count as one."
        )
    final = result.scores if readout is None else readout(result.scores)
    final_centers, final_units = score_shifts_and_scales(final, data)

    def test_scores(fold: Fold) -> np.ndarray:
        training = features.training_on(fold.train)
        scores = train(training, result.settings).scores
        if len(data.labels.classes) == 2:
            # The folds' biases can differ by more than the rows' scores do, and would hide the
            # ranking. So each fold's scores are brought to the center and the scale of the model's.
            centers, units = score_shifts_and_scales(scores, training.data)
            scores = (scores - centers[:, None]) / units * final_units + final_centers[:, None]
        elif readout is not None:
            scores = fit_readout(scores, training.data)(scores)
        has_view = data.present[:, fold.test, None]
        return np.moveaxis(np.where(has_view, scores[:, fold.test], np.nan), 0, 1)

    [scores] = cross_validate([test_scores], folds)
    spread = per_class(mean_over_views(final, data.present)).std(axis=0).mean()
    least_slope = _LEAST_SPREAD_OF_LOGITS / max(spread, MIN_SCORE_SCALE)
    rows = CalibrationRows(np.moveaxis(scores, 0, 1), codes, data.weights[tested], least_slope)
    prepared = {}
    for views in usual_view_sets(n_views):
        [slope], [offsets] = rows.calibrate(views[None])
        prepared[view_set_name(views)] = Calibration(float(slope), offsets)
    # With two views the usual sets are all that there are.
    return Calibrations(prepared, rows if n_views > 2 else None)
