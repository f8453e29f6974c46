"""Platt scaling: from held-out scores to class probabilities.

New rows can have thousands of different sets of views, and each set has its own calibration. So
many are fitted at once, and the first axis of the arrays here runs over the sets.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from svm2k._data.training_set import TrainingSet
from svm2k._training.automatic import Readout, fit_readout
from svm2k._training.cross_validation import (
    cross_validate,
    deal_folds,
    held_out_scores,
    tested_rows,
)
from svm2k._training.features import Features
from svm2k._training.model import TrainingResult
from svm2k._training.scores import (
    MIN_SCORE_SCALE,
    mean_over_views,
    per_class,
    prepared_and_other_sets,
    score_shifts_and_scales,
    standardized,
    usual_view_sets,
    view_set_name,
    view_sets,
)

_SLOPE_RIDGE = 0.01  # just enough to keep the slope finite when no held-out row is wrong
_MOST_STEPS = 200
_TOLERANCE = 1e-13  # on the decrease that a Newton step promises, for each unit of row weight
_DAMPING = 1e-12  # of the Hessian's diagonal; keeps it invertible where all scores are equal

_FOLDS = 5  # as in libsvm
_LEAST_SPREAD_OF_LOGITS = 0.05


@dataclass(frozen=True, eq=False)
class Calibration:
    """A softmax with one slope for all classes and an offset for each; for two, a sigmoid."""

    slope: float
    offsets: np.ndarray


def calibrate(
    scores: np.ndarray, codes: np.ndarray, weights: np.ndarray, prior: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each set's slope and offsets, by maximum likelihood on Platt's softened targets.

    `scores` has the shape (sets, problems, rows), and `weights` (sets, rows). A row of zero weight
    is left out of that set.

    With a `prior`, its logarithms are the offsets, and only the slope is fitted. The targets then
    stay hard: softening lowers the slope, and the prior would then outweigh the scores of a rare
    class.
    """
    n_sets, n_problems, _ = scores.shape
    n_classes = max(2, n_problems)
    is_own = codes == np.arange(n_classes)[:, None]
    if prior is None:
        softening = 1 / ((weights > 0) @ is_own.T.astype(float) + 2)[:, None, codes]
        targets = np.where(is_own[1:], 1 - softening, softening / (n_classes - 1))
    else:
        targets = is_own[None, 1:]
    # Only differences between the classes count, so the first class's logit is held at zero.
    margins = scores if n_problems == 1 else scores[:, 1:] - scores[:, :1]
    margins = margins * (weights > 0)[:, None]
    spreads = np.sqrt(np.square(margins).mean(axis=(1, 2)))
    spreads[spreads == 0] = 1
    margins /= spreads[:, None, None]

    totals = np.maximum(weights.sum(axis=1), 1e-300)
    shares = weights / totals[:, None]
    weighted = shares[:, None] * targets
    moments = np.column_stack([np.einsum("scr,scr->s", weighted, margins), weighted.sum(axis=2)])
    parameters, ridges = np.zeros((n_sets, n_classes)), np.zeros(n_sets)
    if prior is None:
        # The best offsets at a slope of zero give each class its share of the targets.
        rest = 1 - moments[:, 1:].sum(axis=1, keepdims=True)
        parameters[:, 1:] = np.log(moments[:, 1:] / rest)
    else:
        parameters[:, 1:] = np.log(prior[1:] / prior[0])
        # The logits of two classes are half of the score each, which doubles the slope.
        ridges += _SLOPE_RIDGE / (4 if n_problems == 1 else 1) / totals / spreads**2

    _minimize(_Loss(margins, shares, moments, ridges, fits_offsets=prior is None), parameters)
    offsets = np.column_stack([np.zeros(n_sets), parameters[:, 1:]])
    return parameters[:, 0] / spreads, offsets - offsets.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class _Loss:
    """The cross-entropy, as a function of the slope and the offsets of all classes but the first.

    The targets enter only through their `moments`, which multiply the parameters.
    """

    margins: np.ndarray
    shares: np.ndarray
    moments: np.ndarray
    ridges: np.ndarray
    fits_offsets: bool

    def newton_step(
        self, sets: np.ndarray, parameters: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For these sets: the loss, Newton's step, and the decrease that it promises."""
        margins, shares, moments = self.margins[sets], self.shares[sets], self.moments[sets]
        slopes, ridges = parameters[:, 0], self.ridges[sets]
        logits = slopes[:, None, None] * margins + parameters[:, 1:, None]
        highest = logits.max(axis=1, initial=0)
        chances = np.exp(logits - highest[:, None])
        sums = chances.sum(axis=1) + np.exp(-highest)
        chances /= sums[:, None]
        values = np.einsum("sr,sr->s", shares, highest + np.log(sums))
        values += ridges * slopes**2 - (moments * parameters).sum(axis=1)

        weighted = shares[:, None] * chances
        means = np.einsum("scr,scr->sr", chances, margins)
        covariances = weighted * (margins - means[:, None])
        n_free = parameters.shape[1] if self.fits_offsets else 1
        gradient, hessian = np.empty((len(sets), n_free)), np.empty((len(sets), n_free, n_free))
        gradient[:, 0] = np.einsum("sr,sr->s", shares, means) + 2 * ridges * slopes
        hessian[:, 0, 0] = np.einsum("scr,scr->s", covariances, margins) + 2 * ridges
        if self.fits_offsets:
            gradient[:, 1:] = weighted.sum(axis=2)
            hessian[:, 0, 1:] = hessian[:, 1:, 0] = covariances.sum(axis=2)
            diagonal = gradient[:, 1:, None] * np.eye(n_free - 1)
            hessian[:, 1:, 1:] = diagonal - weighted @ chances.swapaxes(1, 2)
        gradient -= moments[:, :n_free]
        hessian += (_DAMPING * hessian + 1e-30) * np.eye(n_free)
        steps = np.zeros_like(parameters)
        steps[:, :n_free] = -np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        return values, steps, -(gradient * steps[:, :n_free]).sum(axis=1)


def _minimize(loss: _Loss, parameters: np.ndarray) -> None:
    """Newton's method in place, from the best point of zero slope. No slope ends up negative."""
    sets = np.arange(len(parameters))
    values, steps, decreases = loss.newton_step(sets, parameters)
    # The loss is convex, so if it first falls towards negative slopes, zero is the best allowed.
    sets = sets[(steps[:, 0] > 0) & (decreases >= _TOLERANCE)]
    for _ in range(_MOST_STEPS):
        is_done = decreases[sets] < _TOLERANCE
        parameters[sets[is_done]] += steps[sets[is_done]]
        sets = sets[~is_done]
        if not len(sets):
            break
        trial = parameters[sets] + steps[sets]
        new_values, new_steps, new_decreases = loss.newton_step(sets, trial)
        is_better = new_values <= values[sets]
        moved, overshot = sets[is_better], sets[~is_better]
        parameters[moved], values[moved] = trial[is_better], new_values[is_better]
        steps[moved], decreases[moved] = new_steps[is_better], new_decreases[is_better]
        steps[overshot] /= 2
        decreases[overshot] /= 2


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

    def as_in_the_model(scores: np.ndarray, training: TrainingSet) -> np.ndarray:
        if len(data.labels.classes) == 2:
            # The folds' biases can differ by more than the rows' scores do, and would hide the
            # ranking. So each fold's scores are brought to the center and the scale of the model's.
            return standardized(scores, training) * final_units + final_centers[:, None]
        return scores if readout is None else fit_readout(scores, training)(scores)

    test_scores = partial(held_out_scores, features, [result.settings], adjust=as_in_the_model)
    scores = cross_validate([test_scores], folds)[0][:, 0]
    spread = per_class(mean_over_views(final, data.present)).std(axis=0).mean()
    least_slope = _LEAST_SPREAD_OF_LOGITS / max(spread, MIN_SCORE_SCALE)
    rows = CalibrationRows(np.moveaxis(scores, 0, 1), codes, data.weights[tested], least_slope)
    prepared = {}
    for views in usual_view_sets(n_views):
        [slope], [offsets] = rows.calibrate(views[None])
        prepared[view_set_name(views)] = Calibration(float(slope), offsets)
    # With two views the usual sets are all that there are.
    return Calibrations(prepared, rows if n_views > 2 else None)
