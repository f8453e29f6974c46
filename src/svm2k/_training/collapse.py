"""Telling when a solution, though optimal, has given up on the labels."""

import numpy as np

from svm2k._data.training_set import Sample
from svm2k._training.calibration import per_class
from svm2k._training.model import SMALLEST_UNIT, FittedModel, centers_and_units, mean_over_views
from svm2k._utils.advice import warn
from svm2k._utils.checks import view_name

_FLAT_SCORES = 1e-3  # in units of the margin
# A sound fit puts the labeled classes' mean scores near -1 and +1. A near collapse shrinks them,
# and the bias then drags rows into one class. Sound fits to weak data move up to _MISPLACED of the
# rows in that way, or more where the scores have hardly shrunk.
_MISPLACED = 0.1
# Or the commonest prediction leaves the other classes under this part of their share of the labels.
_REMAINDER = 0.1


class CollapseWarning(UserWarning):
    """The solution has w = 0 in a view, or is so close to it that many rows get the wrong class."""


def warn_of_collapse(model: FittedModel, sample: Sample, C_eta: float) -> None:
    scores, classes = model.training_scores, sample.labels.classes
    is_coupled = C_eta > 0 and sample.labels_per_agreeing_row > 0
    is_flat = np.ptp(scores, axis=1) < _FLAT_SCORES
    if is_flat.any():
        views = " and ".join(map(view_name, np.flatnonzero(is_flat.any(axis=1))))
        if len(classes) > 2:
            views += f" for classes {classes[is_flat.any(axis=0)].tolist()}"
        symptom = f"collapsed to w = 0 in {views}: every row gets about the same score"
    elif is_coupled and (sign := _sign_of_near_collapse(scores, sample)):
        symptom = f"almost collapsed to w = 0: {sign}"
    else:
        return
    advice = "Raise C, or check the scale of the features."
    if is_coupled:
        advice = (
            f"Disagreement is summed over {sample.agreeing.sum():,} rows, and at C_eta={C_eta:g} "
            "may cost more than ignoring the labels. Lower C_eta (C_eta='scale' weighs it against "
            "the labels), raise C, or check the scale of the features."
        )
    elif not sample.present[:, sample.labels.is_labeled].all():
        advice += " A view that has no labeled row of some class can learn it only if C_eta > 0."
    warn(f"The solution has {symptom}. {advice}", CollapseWarning, stacklevel=3)


def _sign_of_near_collapse(scores: np.ndarray, sample: Sample) -> str | None:
    centers, units = centers_and_units(scores, sample)
    predicted, recentered = (
        per_class(mean_over_views(one, sample.present)).argmax(axis=1)
        for one in (scores, (scores - centers[:, None]) / units)
    )
    commonest = np.bincount(predicted).argmax()
    share = np.mean(predicted == commonest)
    if 1 - share < _REMAINDER * np.mean(sample.labels.codes != commonest):
        return f"it puts {share:.1%} of the rows in the same class"
    if (misplaced := np.mean(predicted != recentered)) > max(_MISPLACED, units.min() / 2):
        return (
            f"the scores have shrunk so far that the bias decides for {misplaced:.0%} of the rows"
        )
    if units.min() <= SMALLEST_UNIT:
        return "for one class at least, its labeled rows score about as the others do"
    return None
