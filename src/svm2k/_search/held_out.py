"""The candidates' scores on labeled rows that their fits did not see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np

from svm2k._data.labels import signs_of
from svm2k._data.training_set import TrainingSet
from svm2k._training.cross_validation import Fold, cross_validate, held_out_scores, tested_rows
from svm2k._training.features import Features, Hyperparameters
from svm2k._training.scores import mean_over_views, per_class, standardized
from svm2k._views.learning import with_some_of_each_kind
from svm2k._views.settings import ViewSettings

# Folds only rank the candidates, which a rough solution on a sample of the rows does as well.
_FOLD_TOL = 1e-2
_FOLD_UNLABELED_ROWS = 500


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Scores of shape (candidates, views, rows, problems), NaN where a row lacks the view.

    Each row has a class, a weight and a fold.
    """

    scores: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    folds: np.ndarray

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.scores[0, :, :, 0])

    @property
    def signs(self) -> np.ndarray:
        """The labels as -1 and +1, of shape (rows, problems)."""
        return signs_of(self.codes, n_classes=max(2, self.scores.shape[-1]))

    def of_rows(self, rows: np.ndarray) -> "HeldOut":
        return HeldOut(
            self.scores[:, :, rows], self.codes[rows], self.weights[rows], self.folds[rows]
        )

    def accuracy(self, scores: np.ndarray) -> float:
        return self._mean(per_class(scores).argmax(axis=1) == self.codes)

    def accuracies(self) -> list[float]:
        return [self.accuracy(mean_over_views(scores, self.present)) for scores in self.scores]

    def losses(self) -> list[float]:
        """Each candidate's mean squared hinge loss, which separates those that accuracy ties."""
        margins = (self.signs * mean_over_views(scores, self.present) for scores in self.scores)
        return [self._mean(np.square(np.maximum(1 - m, 0)).mean(axis=1)) for m in margins]

    def _mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights)) if len(values) else np.nan


def score_candidates(
    data: TrainingSet,
    candidates: Sequence[Hyperparameters],
    features: Mapping[tuple[ViewSettings, ...], Features],
    folds: Sequence[Fold],
    *,
    rng: np.random.RandomState,
    standardize: bool,
    n_jobs: int | None,
) -> HeldOut:
    """Cross-validate every candidate on the same folds, if there are any."""
    labeled = np.flatnonzero(data.labels.is_labeled)
    with_unlabeled = np.union1d(labeled, _sample_unlabeled(data, rng))
    scores = np.empty((0, len(candidates), data.n_views, len(data.labels.signs)))
    if folds:
        # Candidates on the same features and rows form a path, along which fits start warm.
        methods = []
        for (views, agrees), path in groupby(candidates, lambda c: (c.views, c.C_eta > 0)):
            rows = with_unlabeled if agrees else labeled
            sample = _PathOnSample(features[views].take(rows), rows, list(path))
            methods.append(partial(sample.scores, data.labels_per_paired_row, standardize))
        scores = np.concatenate(
            cross_validate(methods, folds, parallel=True, n_jobs=n_jobs), axis=1
        )

    tested = tested_rows(folds)
    return HeldOut(
        scores=np.ascontiguousarray(np.moveaxis(scores, 0, 2)),
        codes=data.labels.code_of_row[tested],
        weights=data.weights[tested] / data.label_weights.mean(),
        folds=np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds]),
    )


def _sample_unlabeled(data: TrainingSet, rng: np.random.RandomState) -> np.ndarray:
    """Only a row with two views or more has anything to teach."""
    order = rng.permutation(np.flatnonzero(data.is_paired & ~data.labels.is_labeled))
    is_chosen = np.arange(len(order)) < max(_FOLD_UNLABELED_ROWS, len(data.labels.codes))
    return order[with_some_of_each_kind(is_chosen, data.present[:, order])]


@dataclass(frozen=True, eq=False)
class _PathOnSample:
    """Settings that share their features, and those features for some `rows` of the training set.

    The arrays travel inside this record because joblib's Dask backend scatters bare arrays, and
    scattered data is lost with the worker that holds it.
    """

    features: Features
    rows: np.ndarray
    path: list[Hyperparameters]

    def scores(self, final_ratio: float, standardize: bool, fold: Fold) -> np.ndarray:
        """`final_ratio` is m_L / m_U in the final fit, for which the path's C_eta is meant."""
        fold = fold.within(self.rows)
        # Folds may run in threads, so each gets Gram matrices of its own.
        features = Features(self.features.views, self.features.data)
        # Both penalties are sums over rows. Keep their balance as it will be in the final fit.
        ratio = features.data.training_on(fold.train).labels_per_paired_row
        factor = ratio / final_ratio if final_ratio else 0.0
        path = [replace(one, C_eta=factor * one.C_eta, tol=_FOLD_TOL) for one in self.path]
        return held_out_scores(features, path, fold, standardized if standardize else None)
