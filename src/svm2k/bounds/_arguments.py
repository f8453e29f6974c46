"""The arguments that the bounds share, checked: numbers, Gram matrices and a fitted pair."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from svm2k._utils.checks import per_view, positive, positive_integer
from svm2k._views.grams import DenseGram, FactorGram, gram_factor, whole
from svm2k._views.validation import checked_gram

Array = NDArray[np.float64]
Seed = int | np.random.Generator | None


def check_delta(delta: float) -> float:
    """Return a probability of failure."""
    if not (isinstance(delta, Real) and 0 < delta < 1):
        raise ValueError(f"delta must lie strictly between 0 and 1; got {delta!r}.")
    return float(delta)


def check_size(name: str, value: object) -> float:
    """Return one finite number that is not negative."""
    return positive(name, value, or_zero=True)


def check_pair(name: str, value: ArrayLike) -> Array:
    """Return one size for each view, from one value or a pair."""
    return np.array([check_size(name, entry) for entry in per_view(name, value)])


def check_split(n_rows: int, n_labeled: int) -> None:
    """Require some rows to be labeled, and some not."""
    if positive_integer("The number of labeled rows", n_labeled) >= n_rows:
        raise ValueError(
            f"There are no unlabeled rows: {n_labeled} rows are labeled, out of {n_rows}. "
            "Pass the labeled rows first and the unlabeled rows after them."
        )


def check_signs(
    name: str, signs: ArrayLike, ndim: int, allowed: tuple[int, ...] = (-1, 1)
) -> Array:
    """Return a non-empty array of -1 and +1; one row may stand for a matrix."""
    values = np.atleast_2d(signs) if ndim == 2 else np.asarray(signs)
    if values.ndim != ndim or not values.size:
        raise ValueError(f"{name} must be a non-empty {ndim}-D array; got shape {values.shape}.")
    if not np.isin(values, allowed).all():
        raise ValueError(f"{name} may hold only the values {allowed}.")
    return values.astype(np.float64)


_MOST_COLUMNS = 400  # a wider factor saves little over the whole matrix
_ROUNDING = 1e-13  # of the largest diagonal entry
_BLOCK_ROWS = 48  # checked at a time, to stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class CheckedGram:
    """A Gram matrix that is known to be positive semidefinite, so no calculator checks it again.

    `factor` has few columns and satisfies ``factor @ factor.T == matrix``. It is None if no such
    factor is known.
    """

    gram: DenseGram | FactorGram
    factor: Array | None = None

    @cached_property
    def matrix(self) -> Array:
        return whole(self.gram).matrix

    @cached_property
    def features(self) -> Array:
        """A factor, however wide."""
        return gram_factor(self.matrix) if self.factor is None else self.factor

    @cached_property
    def diagonal(self) -> Array:
        if isinstance(self.gram, FactorGram):
            return np.einsum("ij,ij->i", self.features, self.features)
        return self.matrix.diagonal()

    @property
    def shape(self) -> tuple[int, int]:
        return self.gram.n_rows, self.gram.n_rows

    def scores(self, g: Array) -> Array:
        """``g @ (K + 1)[:m]``: every row's score, given coefficients on the first m rows."""
        m, bias = g.shape[1], g.sum(axis=1, keepdims=True)
        if isinstance(self.gram, FactorGram):
            return g @ self.features[:m] @ self.features.T + bias
        return g @ self.matrix[:m] + bias

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.matrix, dtype=dtype, copy=copy)


Grams = tuple[CheckedGram, CheckedGram]


def checked(name: str, K: ArrayLike) -> CheckedGram:
    """Require a finite, symmetric, positive semidefinite matrix."""
    if isinstance(K, CheckedGram):
        return K
    K = np.asarray(K, dtype=np.float64)
    is_square = K.ndim == 2 and K.shape[0] == K.shape[1] and K.size > 0
    # Finding a thin factor proves all three properties, in less time than the general check.
    factor = low_rank_factor(K) if is_square else None
    if factor is None:
        return CheckedGram(DenseGram(checked_gram(K, name, whole=True)))
    return CheckedGram(DenseGram(K), factor)


def from_features(features: Array) -> CheckedGram:
    """The inner products of explicit features, which are positive semidefinite by construction."""
    return CheckedGram(FactorGram(features), features)


def nearest_kernel(K: Array) -> CheckedGram:
    """A symmetric matrix with its negative eigenvalues set to zero."""
    values, vectors = np.linalg.eigh(K)
    return CheckedGram(DenseGram((vectors * np.maximum(values, 0)) @ vectors.T))


def checked_pair(K1: ArrayLike, K2: ArrayLike, n_labeled: int | None = None) -> Grams:
    """Two Gram matrices of the same rows. The first `n_labeled` must leave some unlabeled."""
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
            largest = np.abs(residual, out=residual).max()
            if not (np.isfinite(tolerance) and largest <= 2 * tolerance):  # NaN fails this too
                return None
    return columns[:rank].T


@dataclass(frozen=True)
class FunctionPair:
    """Gram matrices, labels, the values of f_1 and f_2 on all rows, and the norms of (w_k, b_k)."""

    grams: Grams
    y: Array
    scores: Array
    norms: Array

    @property
    def margins(self) -> Array:
        """The values of y (f_1 + f_2) / 2 on the labeled rows."""
        return self.y * self.scores[:, : len(self.y)].mean(axis=0)

    def squared_norms(self, penalties: Array, rows: slice) -> Array:
        """Return the squared co-regularized norm for each penalty on the agreement ``rows``."""
        d = self.scores[0, rows] - self.scores[1, rows]
        return self.norms @ self.norms + penalties * (d @ d)


def checked_function_pair(
    K1: ArrayLike, K2: ArrayLike, y: ArrayLike, scores: ArrayLike, norms: ArrayLike
) -> FunctionPair:
    """Return the checked arguments of a bound on the error."""
    y = check_signs("y", y, ndim=1)
    grams = checked_pair(K1, K2, len(y))
    scores = np.asarray(scores, dtype=np.float64)
    if scores.shape != (2, grams[0].shape[0]):
        raise ValueError(
            f"scores must hold f1 and f2 on every row, in shape {(2, grams[0].shape[0])}; "
            f"got shape {scores.shape}."
        )
    if not np.isfinite(scores).all():
        raise ValueError("scores holds NaN or infinity.")
    norms = check_pair("norms", norms)
    for view, (K, f, norm) in enumerate(zip(grams, scores, norms, strict=True), start=1):
        # Cauchy-Schwarz gives the least norm that these scores allow. A smaller one is a mistake,
        # and would make every bound too small.
        least = np.max(np.abs(f) / np.sqrt(K.diagonal + 1))
        if least > norm * (1 + 1e-4):
            raise ValueError(
                f"The scores of view {view} need a norm of at least {least:.4g}, but norms gives "
                f"{norm:.4g}. It must be the norm of (w, b), with the bias."
            )
    return FunctionPair(grams, y, scores, norms)
