"""The one way to deal folds, the one loop over them, and SVM_2K's scores on held-out rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from svm2k._data.labels import Labels
from svm2k._data.training_set import TrainingSet
from svm2k._training.features import Features, Hyperparameters
from svm2k._training.model import train
from svm2k._utils.parallel import run_with_progress

Adjustment = Callable[[np.ndarray, TrainingSet], np.ndarray]


class Fold(NamedTuple):
    """The indices of the rows to train on, and of the labeled rows to test on, each in order."""

    train: np.ndarray
    test: np.ndarray

    def within(self, rows: np.ndarray) -> "Fold":
        """The same fold in a table of only these `rows`, which include every test row."""
        return Fold(np.flatnonzero(np.isin(rows, self.train)), np.searchsorted(rows, self.test))


def deal_folds(
    labels: Labels, groups: np.ndarray, n_folds: int, rng: np.random.RandomState | None
) -> list[Fold]:
    """Deal the groups out like cards, class by class, into `n_folds` folds or fewer.

    `groups` numbers each row's group. No row of a tested group is trained on, labeled or not. Every
    fold trains on every class, so a group that holds all the labels of some class is never tested.
    Without `rng` the groups are not shuffled.
    """
    group_numbers, group_of_label = np.unique(groups[labels.is_labeled], return_inverse=True)
    # One entry for each class that occurs in each group, with the rarest classes first.
    pairs = np.unique(np.column_stack([group_of_label, labels.codes]), axis=0)
    n_groups_of_class = np.bincount(pairs[:, 1])
    pair_group, pair_class = pairs[np.argsort(n_groups_of_class[pairs[:, 1]], kind="stable")].T

    # A group of several classes is dealt with its rarest, which most needs to be spread out.
    class_of_group = pair_class[np.unique(pair_group, return_index=True)[1]]
    deck = np.flatnonzero(n_groups_of_class[class_of_group] > 1)
    if rng is not None:
        deck = rng.permutation(deck)
    deck = deck[np.argsort(class_of_group[deck], kind="stable")]

    folds = []
    for number in range(n_folds):
        tested = _leave_every_class_for_training(deck[number::n_folds], pair_group, pair_class)
        if len(tested):
            is_withheld = np.isin(groups, group_numbers[tested])
            test = np.flatnonzero(is_withheld & labels.is_labeled)
            folds.append(Fold(np.flatnonzero(~is_withheld), test))
    return folds


def _leave_every_class_for_training(
    tested: np.ndarray, pair_group: np.ndarray, pair_class: np.ndarray
) -> np.ndarray:
    """Groups of several classes can put a whole class into one fold. Then take one group back."""
    while True:
        trained_classes = pair_class[~np.isin(pair_group, tested)]
        missing = np.setdiff1d(pair_class, trained_classes)
        if len(missing) == 0:
            return tested
        tested = np.setdiff1d(tested, pair_group[pair_class == missing[0]][0])


def cross_validate(
    methods: Sequence[Callable[[Fold], np.ndarray]],
    folds: Sequence[Fold],
    *,
    parallel: bool = False,
    n_jobs: int | None = None,
) -> list[np.ndarray]:
    """Each method's predictions for all the test rows, in the order of `tested_rows`.

    A method fits to a fold's training rows, and returns an array with a row for each test row.
    With `parallel` the fits go through joblib, under its settings and `n_jobs`, and a long run
    shows a progress bar.
    """
    calls = [(method, fold) for method in methods for fold in folds]
    if not parallel:
        results = iter([method(fold) for method, fold in calls])
    else:
        results = iter(run_with_progress("cross-validation", _call, calls, n_jobs))
    return [np.concatenate([next(results) for _ in folds]) for _ in methods]


def _call(method: Callable[[Fold], np.ndarray], fold: Fold) -> np.ndarray:
    return method(fold)


def tested_rows(folds: Sequence[Fold]) -> np.ndarray:
    """The indices of the test rows, fold after fold."""
    return np.concatenate([np.empty(0, dtype=int), *(fold.test for fold in folds)])


def held_out_scores(
    features: Features,
    path: Sequence[Hyperparameters],
    fold: Fold,
    adjust: Adjustment | None = None,
) -> np.ndarray:
    """Train on a fold under each of the settings in `path`, and score its test rows.

    The result has the shape (test rows, settings, views, problems), with NaN where a row lacks the
    view. `adjust` first changes the scores of all rows, in the light of the fold's training set.
    """
    training, result, all_scores = features.training_on(fold.train), None, []
    for settings in path:
        # Separate SVMs are solved in less time than it takes to prepare a warm start.
        result = train(training, settings, start=result if settings.C_eta > 0 else None)
        scores = result.scores if adjust is None else adjust(result.scores, training.data)
        all_scores.append(scores[:, fold.test])
    has_view = features.data.present[:, fold.test, None]
    return np.moveaxis(np.where(has_view, all_scores, np.nan), 2, 0)
