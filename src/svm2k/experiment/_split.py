"""What a method may know of a task: some labels, and the views in the forms that fits need."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from svm2k.images._tasks import Task
from svm2k.kernels import LowRankMap

# Beyond this many images a Gram matrix is too large to keep.
_MAX_GRAM_ROWS = 5000
# This holds the fits of every method on forty splits. A fit is a few numbers for each image.
_MAX_CACHED = 1000
_latest: dict[bytes, "MappedViews"] = {}
_Value = TypeVar("_Value")


class MappedViews:
    """Two views with linear kernels, and their low-rank maps."""

    def __init__(self, views: list[NDArray]) -> None:
        self._views = [np.array(view, dtype=np.float64) for view in views]
        is_small = len(views[0]) <= _MAX_GRAM_ROWS
        self.grams = [view @ view.T for view in self._views] if is_small else None
        self.variance = float(np.mean([view.var(axis=0).sum() for view in self._views]))
        self._cache: dict[Hashable, Any] = {}

    def once(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Compute a value, unless it is among those that were used last.

        The splits of a task share its maps through this cache, and the methods share the fits
        that they have in common.
        """
        value = self._cache.pop(key) if key in self._cache else compute()
        self._cache[key] = value
        if len(self._cache) > _MAX_CACHED:
            del self._cache[next(iter(self._cache))]
        return value

    def features(self, rank: int | None, left_out: NDArray | None = None) -> list[NDArray]:
        """Every row at unit length, under maps that are learned without the rows `left_out`.

        With no rank the rows keep their lengths and their inner products.
        """
        if rank is None:
            return self.once("full rank", lambda: list(map(_in_own_span, self._views)))
        rows = np.ones(len(self._views[0]), dtype=bool) if left_out is None else ~left_out
        return self.once(
            (rank, rows.tobytes()), lambda: [self._mapped(k, rank, rows) for k in (0, 1)]
        )

    def kernels(
        self, rank: int | None, left_out: NDArray | None, columns: NDArray
    ) -> list[NDArray]:
        """Each view's kernel between all rows and the rows that `columns` marks or lists."""
        if rank is None and self.grams is not None:
            return [gram[:, columns] for gram in self.grams]
        return [view @ view[columns].T for view in self.features(rank, left_out)]

    def _mapped(self, k: int, rank: int, rows: NDArray) -> NDArray:
        if self.grams is None:
            kernel, table = "linear", self._views[k]
        else:
            kernel, table = "precomputed", self.grams[k][:, rows]
        return LowRankMap(rank, kernel, normalize=True).fit(table[rows]).transform(table)


def _in_own_span(view: NDArray) -> NDArray:
    """The same inner products from at most as many columns as rows."""
    return np.asarray(np.linalg.qr(view.T, mode="r")).T if view.shape[1] > len(view) else view


def mapped_views(task: Task) -> MappedViews:
    """The task's `MappedViews`. A process keeps the latest, so that its cache outlives a split.

    The task is recognized by its content, because a worker gets a new copy for each split.
    """
    digest = hashlib.sha1(usedforsecurity=False)
    for array in (*task.views, task.sizes, task.sharpness):
        digest.update(f"{array.shape}{array.dtype}".encode())
        digest.update(np.ascontiguousarray(array).data)
    maps = _latest.get(digest.digest())
    if maps is None:
        _latest.clear()
        maps = _latest[digest.digest()] = MappedViews(task.views)
    return maps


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
