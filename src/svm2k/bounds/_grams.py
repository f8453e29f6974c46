"""Gram matrices that have been checked, held whole or as a thin factor."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svm2k._views.grams import gram_factor
from svm2k._views.validation import checked_gram
from svm2k.bounds._checks import Array, check_split

_MOST_COLUMNS = 400  # a wider factor saves little over the whole matrix
_ROUNDING = 1e-13  # of the largest diagonal entry
_BLOCK_ROWS = 48  # checked at a time, to stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class CheckedGram:
    """A Gram matrix, a thin factor of it, or both. No calculator checks it again."""

    given: Array | None
    factor: Array | None

    @cached_property
    def matrix(self) -> Array:
        return self.features @ self.features.T if self.given is None else self.given

    @cached_property
    def features(self) -> Array:
        """A factor, however wide."""
        return gram_factor(self.matrix) if self.factor is None else self.factor

    @cached_property
    def diagonal(self) -> Array:
        if self.given is None:
            return np.einsum("ij,ij->i", self.features, self.features)
        return self.given.diagonal()

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.diagonal), len(self.diagonal)

    def scores(self, g: Array) -> Array:
        """``g @ (K + 1)[:m]``: every row's score, given coefficients on the first m rows."""
        m, bias = g.shape[1], g.sum(axis=1, keepdims=True)
        if self.given is None:
            return g @ self.features[:m] @ self.features.T + bias
        return g @ self.given[:m] + bias

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(self.matrix, dtype=dtype, copy=copy)


Grams = tuple[CheckedGram, CheckedGram]


def checked(name: str, K: ArrayLike) -> CheckedGram:
    """Require a finite, symmetric, positive semidefinite matrix."""
    if isinstance(K, CheckedGram):
        return K
    K = np.asarray(K, dtype=np.float64)
    is_square = K.ndim == 2 and K.shape[0] == K.shape[1] and K.size > 0
    if is_square and (factor := low_rank_factor(K)) is not None:  # proof enough, and quicker
        return CheckedGram(K, factor)
    return CheckedGram(checked_gram(K, name, whole=True), None)


def checked_pair(K1: ArrayLike, K2: ArrayLike, n_labeled: int | None = None) -> Grams:
    """Two Gram matrices of the same rows. With `n_labeled`, so many come first, and not all."""
    if np.shape(K1) != np.shape(K2):
        raise ValueError(
            f"K1 and K2 must describe the same rows; got shapes {np.shape(K1)} and {np.shape(K2)}."
        )
    grams = checked("K1", K1), checked("K2", K2)
    if n_labeled is not None:
        check_split(grams[0].shape[0], n_labeled)
    return grams


def low_rank_factor(K: Array) -> Array | None:
    """Return a thin ``A`` with ``A @ A.T == K`` up to rounding, or None if there is none.

    This is pivoted Cholesky, as in `gram_factor`, but it gives up early and then checks every
    entry. So success proves that ``K`` is finite, symmetric and positive semidefinite.
    """
    remaining = K.diagonal().copy()
    tolerance = _ROUNDING * remaining.max()
    columns = np.empty((min(len(K) // 3, _MOST_COLUMNS), len(K)))
    rank = 0
    with np.errstate(all="ignore"):
        while remaining[pivot := remaining.argmax()] > tolerance:
            if rank == len(columns):
                return None
            columns[rank] = K[pivot] - columns[:rank, pivot] @ columns[:rank]
            columns[rank] /= np.sqrt(remaining[pivot])
            remaining -= columns[rank] ** 2
            rank += 1
        for start in range(0, len(K), _BLOCK_ROWS):
            rows = slice(start, start + _BLOCK_ROWS)
            residual = columns[:rank, rows].T @ columns[:rank]
            residual -= K[rows]
            if not np.abs(residual, out=residual).max() <= 2 * tolerance < np.inf:
                return None
    return columns[:rank].T
