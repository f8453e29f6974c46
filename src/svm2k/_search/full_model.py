"""The average over all views: the SVMs, two k-means models and a probe."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from svm2k._data.training_set import TrainingSet
from svm2k._search.average import Average, Member, weighted_scores
from svm2k._search.k_means import fit_k_means
from svm2k._search.probe import fit_probe, probe_view
from svm2k._search.stacking import Stacker, evenness
from svm2k._training.cross_validation import cross_validate
from svm2k._training.features import Features
from svm2k._training.folds import Fold
from svm2k._training.model import FittedModel
from svm2k._training.scores import per_class
from svm2k._views.view import features_in_blocks

# The shares of the average before any held-out label is seen, if the classes have equally many
# labels. The SVMs have the rest.
_K_MEANS_SHARES, _PROBE_SHARE = {"rbf": 0.2, "diffusion": 0.36}, 0.2


@dataclass(frozen=True, eq=False)
class FullModel:
    """The average over all views, and each view's part of its scores on the training rows."""

    members: list[Member]
    average: Average
    parts: np.ndarray

    def scores(self, present: np.ndarray) -> np.ndarray:
        """Each training row's scores, from the views that it has."""
        totals = np.maximum(self.average.weights.sum(axis=0) @ present, 1e-12)
        sums = self.parts.sum(axis=0, where=present[:, :, None])
        return sums / totals[:, None] + self.average.offsets


@dataclass(frozen=True, eq=False)
class Addition:
    """A model that joins the SVMs, and the share of the average that it starts from.

    `scores` is for the training rows and `held_out` for the rows that the folds test. Both have
    the shape (views, rows, problems). A model that `joins_views` has weighed them itself. Any
    other gets the SVMs' weights for them.
    """

    model: FittedModel
    first_share: float
    scores: np.ndarray
    held_out: np.ndarray
    joins_views: bool = False


def average_of_svms(
    members: list[Member], features: Sequence[Features], average: Average
) -> FullModel:
    """`members` are the candidates to which `average` gives any weight, each on its `features`."""
    weights = average.weights[average.weights.any(axis=1)]
    data = features[0].data
    parts = np.zeros((data.n_views, data.n_rows, len(average.offsets)))
    for member, own_weights, own in zip(members, weights, features, strict=True):
        parts += own_weights[:, None, None] * member.all_scores(own.data.tables)
    return FullModel(members, replace(average, weights=weights), parts)


def k_means_additions(
    by_kernel: Mapping[str, Features], svms: FullModel, rows: np.ndarray, folds: list[Fold]
) -> list[Addition]:
    """A k-means model on each kernel's features, fitted to these `rows`."""
    fit = partial(fit_k_means, view_weights=svms.average.weights.sum(axis=0))
    additions, shares = [], _first_shares(next(iter(by_kernel.values())).data)
    for kernel, features in by_kernel.items():
        model, held_out = _fit_and_test(fit, features.take(rows), rows, folds)
        scores = Member.unshifted(model).all_scores(features.data.tables)
        additions.append(Addition(model, shares[kernel], scores, held_out))
    return additions


def probe_addition(data: TrainingSet, features: Features, folds: list[Fold]) -> Addition:
    """A probe on the tables in `data`, scaled as they were for `features`."""
    views = [probe_view(k, view.scaling) for k, view in enumerate(features.views)]
    rows = np.flatnonzero(data.labels.is_labeled)
    labeled = data.take(rows, is_precomputed=[False] * data.n_views)
    tables = [view.transform(table) for view, table in zip(views, labeled.tables, strict=True)]
    model, held_out = _fit_and_test(
        fit_probe, Features(views, replace(labeled, tables=tables)), rows, folds
    )

    scores = np.empty((*data.present.shape, model.biases.shape[1]))
    for k, view in enumerate(views):
        for block, [table] in features_in_blocks([view], data.tables[k]):
            scores[k, block] = model.scores(k, table)
    return Addition(model, _first_shares(data)["probe"], scores, held_out, joins_views=True)


def _first_shares(data: TrainingSet) -> dict[str, float]:
    """A rare class is seldom a cluster, so uneven classes shift the shares toward the probe."""
    even = evenness(data.labels.codes, data.label_weights)
    shares = {kernel: share * even**2 for kernel, share in _K_MEANS_SHARES.items()}
    return shares | {"probe": 1 - (1 - _PROBE_SHARE) * even}


def with_additions(
    svms: FullModel,
    stacker: Stacker,
    additions: list[Addition],
    present: np.ndarray,
    rows: np.ndarray,
) -> tuple[FullModel, Stacker]:
    """Add these models to the average, and to the stacker's held-out scores.

    Each is first scaled so that its margins on these `rows` are as large as the SVMs'.
    """
    view_weights = svms.average.weights.sum(axis=0)
    svm_margin = _mean_margin((svms.scores(present) - svms.average.offsets)[rows])
    members, held_out = [], [stacker.held_out.scores]
    for addition in additions:
        weights = np.ones_like(view_weights) if addition.joins_views else view_weights
        mean = weighted_scores(addition.scores[None, :, rows], weights[None], present[:, rows])
        unit = _mean_margin(mean) / svm_margin
        members.append(Member.unshifted(addition.model, unit))
        held_out.append(addition.held_out[None] / unit)

    stacker = replace(
        stacker,
        held_out=replace(stacker.held_out, scores=np.concatenate(held_out)),
        first_shares=[addition.first_share for addition in additions],
        joins_views=[addition.joins_views for addition in additions],
    )
    average = stacker.average(stacker.weights())
    added_weights = average.weights[-len(additions) :]
    svm_share = max(0.0, 1 - added_weights.sum())
    parts = svm_share * svms.parts
    for addition, member, weights in zip(additions, members, added_weights, strict=True):
        parts += weights[:, None, None] * addition.scores / member.units
    weights = np.vstack([svm_share * svms.average.weights, added_weights])
    return FullModel(svms.members + members, replace(average, weights=weights), parts), stacker


def _fit_and_test(
    fit: Callable[[Features], FittedModel], sample: Features, rows: np.ndarray, folds: list[Fold]
) -> tuple[FittedModel, np.ndarray]:
    """The model of all the `rows` that `sample` holds, and the folds' held-out scores."""
    model, data = fit(sample), sample.data
    if not folds:
        return model, np.empty((data.n_views, 0, model.biases.shape[1]))

    def test_scores(fold: Fold) -> np.ndarray:
        member = Member.unshifted(fit(sample.training_on(fold.train)))
        scores = member.all_scores([table[fold.test] for table in data.tables])
        return np.moveaxis(np.where(data.present[:, fold.test, None], scores, np.nan), 0, 1)

    [tested] = cross_validate([test_scores], [fold.within(rows) for fold in folds])
    return model, np.moveaxis(tested, 0, 1)


def _mean_margin(scores: np.ndarray) -> float:
    """How far the winning class's score stands above the mean of all classes, on average."""
    scores = per_class(scores)
    return max(float(np.mean(scores.max(axis=1) - scores.mean(axis=1))), 1e-12)
