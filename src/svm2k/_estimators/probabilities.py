"""SVM2K's probabilities: a calibration on held-out rows for each set of views."""

from dataclasses import dataclass, field

import numpy as np

from svm2k._estimators.base import set_name, usual_view_sets
from svm2k._training.calibration import Calibration, calibrate
from svm2k._training.model import Settings, Training, held_out_scores, mean_over_views

_FOLDS = 5  # as in libsvm


@dataclass(frozen=True, eq=False)
class Calibrations:
    """Held-out scores of shape (views, labeled rows, problems), with those rows' classes."""

    scores: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    prepared: dict[str, Calibration] = field(default_factory=dict)

    def of(self, views: np.ndarray) -> Calibration:
        if set_name(views) in self.prepared:
            return self.prepared[set_name(views)]
        present = ~np.isnan(self.scores[:, :, 0])
        # Views that some class's labels never reached are calibrated as the views that taught them.
        if len(np.unique(self.codes[present[views].any(axis=0)])) == self.codes.max() + 1:
            present &= views[:, None]
        rows = present.any(axis=0)
        scores = mean_over_views(self.scores[:, rows], present[:, rows])
        return calibrate(scores, self.codes[rows], self.weights[rows])


def fit_calibrations(training: Training, settings: Settings) -> Calibrations:
    labels = training.sample.labels
    counts = np.bincount(labels.codes)
    if counts.min() < 2:
        raise ValueError(
            "probability=True needs two labeled rows or more in each class, but class "
            f"{labels.classes.tolist()[counts.argmin()]!r} has one."
        )
    # Dealing the rows out class by class leaves every class in every training fold.
    folds = np.argsort(np.argsort(labels.codes, kind="stable")) % _FOLDS
    scores = np.empty((len(training.views), *labels.signs.T.shape))
    for fold in np.unique(folds):
        scores[:, folds == fold] = held_out_scores(training, [settings], folds == fold)[0]
    calibrations = Calibrations(scores, labels.codes, training.sample.label_weights)
    for views in usual_view_sets(len(scores)):
        calibrations.prepared[set_name(views)] = calibrations.of(views)
    return calibrations
