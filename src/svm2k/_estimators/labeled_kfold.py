"""Cross-validation when most rows have no label."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold
from sklearn.utils import check_random_state

from svm2k._data.labels import Labels, read_labels
from svm2k._utils.checks import positive_integer


class LabeledKFold(BaseCrossValidator):
    """Stratified folds of the labeled rows, with the unlabeled rows in every training fold.

    Pass it as ``cv=`` to ``GridSearchCV`` or ``cross_val_score``. Test folds hold labeled rows
    only, so any scorer works. A class may have fewer labels than there are folds: some test
    folds then lack it. A class with a single label is never tested, so that every training fold
    holds every class.

    With ``groups``, such as patients or documents, each group's labeled rows stay in one fold, and
    a training fold has no row of a tested group, labeled or not.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds, at least 2.
    unlabeled : scalar, optional
        A value of ``y`` that marks unlabeled rows, besides NaN and None. Give the same value as
        to :class:`svm2k.SVM2K`.
    random_state : int, RandomState or None, default=0
        Deals the rows to the folds. With an integer, every call gives the same folds.
    """

    # Under scikit-learn's metadata routing, ask for `groups` as its group splitters do.
    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int = 5, *, unlabeled: Any = None, random_state: Any = 0) -> None:
        if positive_integer("n_splits", n_splits) < 2:
            raise ValueError(f"n_splits must be at least 2; got {n_splits}.")
        self.n_splits = n_splits
        self.unlabeled = unlabeled
        self.random_state = random_state

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training rows and the test rows of each fold. ``X`` is not read."""
        labels = read_labels(y, self.unlabeled)
        if groups is not None:
            yield from self._split_groups(labels, groups)
            return
        folds = labeled_folds(labels.codes, self.n_splits, check_random_state(self.random_state))
        if len(folds) < self.n_splits:
            raise ValueError(
                f"{self.n_splits} folds need {self.n_splits} labeled rows in classes that have two "
                f"labels or more, but y has {len(folds)}. Lower n_splits."
            )
        for fold in folds:
            in_test = labels.is_labeled.copy()
            in_test[labels.is_labeled] = fold
            yield np.flatnonzero(~in_test), np.flatnonzero(in_test)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return self.n_splits

    def _split_groups(self, labels: Labels, groups: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        if np.shape(groups) != labels.is_labeled.shape:
            raise ValueError(
                f"groups needs one entry for each of the {len(labels.is_labeled)} rows, labeled or "
                f"not; got shape {np.shape(groups)}."
            )
        numbers = pd.factorize(np.asarray(groups, dtype=object))[0]
        if numbers.min() < 0:
            raise ValueError(f"groups is missing at row {numbers.argmin()}; each row needs one.")
        labeled = np.flatnonzero(labels.is_labeled)
        splitter = StratifiedGroupKFold(self.n_splits, shuffle=True, random_state=self.random_state)
        folds = []
        for train, test in splitter.split(labeled, labels.codes, numbers[labeled]):
            if len(test) == 0 or len(np.unique(labels.codes[train])) < len(labels.classes):
                raise ValueError(
                    f"The labeled rows' groups cannot fill {self.n_splits} folds such that every "
                    "training fold holds every class. Lower n_splits, or label rows of more groups."
                )
            folds.append((np.flatnonzero(~np.isin(numbers, numbers[labeled[test]])), labeled[test]))
        return folds


def labeled_folds(
    codes: np.ndarray, n_folds: int, rng: np.random.RandomState, among: Any = True
) -> list[np.ndarray]:
    """Up to `n_folds` masks over the labeled rows that `among` marks, dealt out class by class."""
    among = np.broadcast_to(among, len(codes))
    shuffled = rng.permutation(np.flatnonzero(among & (np.bincount(codes, among)[codes] > 1)))
    deck = shuffled[np.argsort(codes[shuffled], kind="stable")]
    rows = np.arange(len(codes))
    return [np.isin(rows, deck[fold::n_folds]) for fold in range(min(n_folds, len(deck)))]
