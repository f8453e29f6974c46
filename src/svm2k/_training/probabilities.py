"""SVM2K's probabilities: a calibration on held-out rows for each set of views."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from svm2k._training.calibration import Calibration, calibrate
from svm2k._training.cross_validation import cross_validate, held_out_scores, tested_rows
from svm2k._training.features import Features
from svm2k._training.folds import deal_folds
from svm2k._training.hyperparameters import Hyperparameters
from svm2k._training.scores import mean_over_views, usual_view_sets, view_set_name

_FOLDS = 5  # as in libsvm


@dataclass(frozen=True, eq=False)
class CalibrationRows:
    """Held-out scores of shape (views, rows, problems), with those rows' classes and weights."""

    scores: np.ndarray
    codes: np.ndarray
    weights: np.ndarray

    def calibrate(self, views: np.ndarray) -> Calibration:
        present = ~np.isnan(self.scores[:, :, 0])
        classes_seen = np.unique(self.codes[present[views].any(axis=0)])
        # If these views have no labeled row of some class, use the scores of all the views.
        if len(classes_seen) == self.codes.max() + 1:
            present &= views[:, None]
        rows = present.any(axis=0)
        scores = mean_over_views(self.scores[:, rows], present[:, rows])
        return calibrate(scores, self.codes[rows], self.weights[rows])


@dataclass(frozen=True, eq=False)
class Calibrations:
    """Those of the usual sets of views, and the rows from which to make any other."""

    prepared: dict[str, Calibration]
    rows: CalibrationRows | None

    def of(self, views: np.ndarray) -> Calibration:
        name = view_set_name(views)
        if name in self.prepared or self.rows is None:
            return self.prepared[name]
        return self.rows.calibrate(views)


def fit_calibrations(features: Features, settings: Hyperparameters) -> Calibrations:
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
    [scores] = cross_validate([partial(held_out_scores, features, [settings])], folds)
    rows = CalibrationRows(np.moveaxis(scores[:, 0], 0, 1), codes, data.weights[tested])
    prepared = {view_set_name(views): rows.calibrate(views) for views in usual_view_sets(n_views)}
    # With two views the usual sets are all that there are.
    return Calibrations(prepared, rows if n_views > 2 else None)
