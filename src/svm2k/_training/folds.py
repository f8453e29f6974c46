"""The one way to deal labeled rows into folds."""

from typing import NamedTuple

import numpy as np

from svm2k._data.labels import Labels


class Fold(NamedTuple):
    """The numbers of the rows to train on, and of the labeled rows to test on, each in order."""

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
    pairs = np.unique(np.column_stack([group_of_label, labels.codes]), axis=0)
    n_groups_of_class = np.bincount(pairs[:, 1])

    # A group of several classes is dealt with its rarest, which most needs to be spread out.
    pairs = pairs[np.argsort(n_groups_of_class[pairs[:, 1]], kind="stable")]
    class_of_group = pairs[np.unique(pairs[:, 0], return_index=True)[1], 1]
    deck = np.flatnonzero(n_groups_of_class[class_of_group] > 1)
    if rng is not None:
        deck = rng.permutation(deck)
    deck = deck[np.argsort(class_of_group[deck], kind="stable")]

    folds = []
    for number in range(n_folds):
        hand = deck[number::n_folds]
        while len(lost := np.setdiff1d(pairs[:, 1], pairs[~np.isin(pairs[:, 0], hand), 1])):
            # Groups of several classes have put a whole class into this fold. One of them stays.
            hand = np.setdiff1d(hand, pairs[pairs[:, 1] == lost[0], 0][0])
        if len(hand):
            is_withheld = np.isin(groups, group_numbers[hand])
            test = np.flatnonzero(is_withheld & labels.is_labeled)
            folds.append(Fold(np.flatnonzero(~is_withheld), test))
    return folds
