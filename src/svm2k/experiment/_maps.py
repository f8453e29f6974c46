"""A task's Gram matrices and low-rank maps, and the experiment's one cache in memory."""

import hashlib
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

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
