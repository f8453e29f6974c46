"""The fitted search: a weighted average of models, for whichever views a row has."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from svm2k._data.tables import Table
from svm2k._data.training_set import TrainingSet
from svm2k._search.held_out import HeldOut
from svm2k._search.stacking import best_weights, stacked_weights
from svm2k._training.calibration import calibrate
from svm2k._training.model import FittedModel, TrainingResult
from svm2k._training.scores import (
    mean_over_views,
    per_class,
    score_shifts_and_scales,
    usual_view_sets,
    view_set_name,
    view_sets,
)
from svm2k._views.view import features_in_blocks

# Useless scores get a slope of zero. The offsets are divided by the slope, so it needs a floor.
_LEAST_SLOPE = 0.1


@dataclass(frozen=True, eq=False)
class Member:
    """A model, with the shift of each view and the scale that make its scores comparable."""

    model: FittedModel
    centers: np.ndarray
    units: np.ndarray

    def scores(self, k: int, features: Table) -> np.ndarray:
        return (self.model.scores(k, features) - self.centers[k]) / self.units


def make_member(result: TrainingResult, data: TrainingSet, standardize: bool) -> Member:
    model = result.model
    if standardize:
        return Member(model, *score_shifts_and_scales(result.scores, data))
    return Member(model, np.zeros_like(model.biases), np.ones(model.biases.shape[1]))


@dataclass(frozen=True, eq=False)
class Average:
    """A weight for each (member, view), an offset for each problem, and a slope to log-odds."""

    weights: np.ndarray
    offsets: np.ndarray
    slope: float


@dataclass(frozen=True, eq=False)
class Stacker:
    """Chooses averages from held-out scores. With `pick_one` it takes the best candidate alone.

    `prior` holds the classes' probabilities before any score is seen.
    """

    held_out: HeldOut
    prior: np.ndarray
    pick_one: bool

    def weights(self) -> np.ndarray:
        if not self.pick_one:
            return best_weights(self.held_out)
        weights = np.zeros(self.held_out.scores.shape[:2])
        weights[np.nan_to_num(self.held_out.losses()).argmin()] = 1 / len(self.held_out.present)
        return weights

    def average(self, weights: np.ndarray) -> Average:
        """Add the slope under which softmax(slope * average + log prior) fits the best."""
        is_used = weights.sum(axis=0) > 0
        held_out = self.held_out.of_views(is_used)
        slope = 2.0 if held_out.scores.shape[-1] == 1 else 1.0
        if len(held_out.codes):
            scores = _weighted(held_out, weights[:, is_used])
            slope = calibrate(scores, held_out.codes, held_out.weights, self.prior).slope
        slope = max(slope, _LEAST_SLOPE)
        offsets = (np.log(self.prior) - np.log(self.prior).mean()) / slope
        return Average(weights, np.diff(offsets) if len(offsets) == 2 else offsets, slope)

    def average_of(self, views: np.ndarray) -> Average:
        """Weigh some of the views afresh, to stand without the others."""
        weights = np.zeros(self.held_out.scores.shape[:2])
        if self.pick_one:
            weights[:, views] = 1 / views.sum()
        else:
            weights[:, views] = stacked_weights(self.held_out.of_views(views))
        return self.average(weights)

    def accuracy(self) -> float:
        """Each fold is scored by an average that was chosen on the other folds."""
        held_out = self.held_out
        scores = np.empty(held_out.scores.shape[2:])
        for fold in np.unique(held_out.folds):
            rows = held_out.folds == fold
            others = replace(self, held_out=held_out.of_rows(~rows))
            average = others.average(others.weights())
            scores[rows] = _weighted(held_out.of_rows(rows), average.weights) + average.offsets
        return held_out.accuracy(scores)


def _weighted(held_out: HeldOut, weights: np.ndarray) -> np.ndarray:
    """The average's scores, with the weights rescaled to the views that each row has."""
    totals = np.maximum(weights.sum(axis=0) @ held_out.present, 1e-12)
    return np.tensordot(weights, np.nan_to_num(held_out.scores), axes=2) / totals[:, None]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The members, and their averages for the usual sets of views. `stacker` makes any other."""

    members: list[Member]
    prepared: dict[str, Average]
    stacker: Stacker | None

    def average(self, views: np.ndarray) -> Average:
        name = view_set_name(views)
        if name in self.prepared or self.stacker is None:
            return self.prepared[name]
        return self.stacker.average_of(views)

    def view_scores(self, tables: list[Table], present: np.ndarray) -> np.ndarray:
        """Of shape (views, rows, problems), such that the mean over a row's views is its score."""
        averages, which = [], np.empty(present.shape[1], dtype=int)
        for i, (views, rows) in enumerate(view_sets(present)):
            averages.append(self.average(views))
            which[rows] = i
        weights = np.array([average.weights for average in averages])
        offsets = np.array([average.offsets for average in averages])
        scores, n_views = np.tile(offsets[which], (len(tables), 1, 1)), present.sum(axis=0)
        for k in np.flatnonzero(present.any(axis=1)).tolist():
            used = np.flatnonzero(weights[:, :, k].any(axis=0)).tolist()
            own_views = [self.members[i].model.views[k] for i in used]
            for block, features in features_in_blocks(own_views, tables[k]):
                for i, table in zip(used, features, strict=True):
                    shares = n_views[block] * weights[which[block], i, k]
                    scores[k, block] += shares[:, None] * self.members[i].scores(k, table)
        return scores

    def probabilities(self, scores: np.ndarray, present: np.ndarray) -> np.ndarray:
        mean = mean_over_views(scores, present)
        for views, rows in view_sets(present):
            mean[rows] *= self.average(views).slope
        return softmax(per_class(mean), axis=1)


def make_ensemble(members: list[Member], stacker: Stacker, weights: np.ndarray) -> Ensemble:
    """`members` are the candidates to which `weights` gives any weight."""
    chosen, n_views = weights.any(axis=1), weights.shape[1]
    held_out = replace(stacker.held_out, scores=stacker.held_out.scores[chosen])
    stacker = replace(stacker, held_out=held_out)
    prepared = {}
    for views in usual_view_sets(n_views):
        average = stacker.average(weights[chosen]) if views.all() else stacker.average_of(views)
        prepared[view_set_name(views)] = average
    # With two views the usual sets are all that there are.
    return Ensemble(members, prepared, stacker if n_views > 2 else None)
