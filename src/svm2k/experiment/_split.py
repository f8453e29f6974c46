"""A split: the choice of the rows that keep their labels, and what a method may know of it."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import NDArray

from svm2k.experiment._maps import MappedViews, mapped_views
from svm2k.experiment._settings import Settings
from svm2k.images._tasks import Task

_INDUCTIVE_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Split:
    """All that a method may know of a task. The labels on which it is scored are not here.

    `labels` is +1 or -1, and 0 for an unlabeled row. No map is learned from the rows `left_out`,
    and the unlabeled ones among them take no part in any fit. `sizes` and `sharpness` describe
    the image files, and are None for features that did not come from files.
    """

    maps: MappedViews
    labels: NDArray
    left_out: NDArray
    class_weight: str | None
    sizes: NDArray | None = None
    sharpness: NDArray | None = None

    @classmethod
    def of(cls, maps: MappedViews, y: NDArray, labeled: NDArray, class_weight: str | None) -> Self:
        """The split in which the rows `labeled` keep their labels, and no row is left out."""
        return cls(maps, np.where(labeled, y, 0), np.zeros_like(labeled), class_weight)

    @property
    def labeled(self) -> NDArray:
        return self.labels != 0

    @property
    def seen(self) -> NDArray:
        """The rows that take part in a fit."""
        return self.labeled | ~self.left_out

    @property
    def key(self) -> Hashable:
        """What sets this split apart from the others of its task, for `MappedViews.once`."""
        return self.labels.astype(np.int8).tobytes(), self.left_out.tobytes(), self.class_weight

    def hiding(self, rows: NDArray) -> Self:
        """The same split with the labels of `rows` hidden."""
        labels = self.labels.copy()
        labels[rows] = 0
        return replace(self, labels=labels)

    def features(self, rank: int | None) -> list[NDArray]:
        """Each view's features of all rows, after the low-rank map if there is a `rank`."""
        return self.maps.features(rank, self.left_out)

    def kernels(self, rank: int | None) -> list[NDArray]:
        """Each view's kernel between all rows and the labeled ones."""
        return self.maps.kernels(rank, self.left_out, self.labeled)


def draw_split(task: Task, seed: int, settings: Settings) -> tuple[Split, Split | None]:
    """The split of this seed, and its inductive form, which leaves out a fifth of the rows.

    The second is None if that fifth holds none of the unlabeled rows, or all of them.
    """
    labeled = draw_labeled(task.y, settings.labeled_fraction, seed)
    split = Split.of(mapped_views(task), task.y, labeled, settings.class_weight)
    if task.sizes.any():
        split = replace(split, sizes=task.sizes, sharpness=task.sharpness)
    fold = np.arange(len(labeled)) % _INDUCTIVE_FOLDS == seed % _INDUCTIVE_FOLDS
    can_leave_out = 0 < np.sum(fold & ~labeled) < np.sum(~labeled)
    return split, replace(split, left_out=fold) if can_leave_out else None


def draw_labeled(y: NDArray, fraction: float, seed: int) -> NDArray[np.bool_]:
    """Mark a uniformly random subset of the rows as labeled.

    The subset has at least two rows, leaves at least one, and is drawn again until it holds
    both classes.
    """
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise ValueError(f"A seed must be a whole number, 0 or more; got {seed!r}.")
    if not 0 < fraction < 1:
        raise ValueError(f"The labeled fraction must lie between 0 and 1; got {fraction!r}.")
    y = np.asarray(y)
    if len(y) < 3 or len(np.unique(y)) != 2:
        raise ValueError("A split needs two classes, and three images or more.")
    rng = np.random.default_rng(seed)
    n_labeled = min(max(round(fraction * len(y)), 2), len(y) - 1)
    while True:
        chosen = rng.choice(len(y), n_labeled, replace=False)
        if len(np.unique(y[chosen])) == 2:
            return np.isin(np.arange(len(y)), chosen)
