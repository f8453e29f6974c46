"""Checks of the arguments that the bounds share."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svm2k._utils.checks import per_view, positive, positive_integer

Array = NDArray[np.float64]
Seed = int | np.random.Generator | None
Views = ArrayLike | Sequence[ArrayLike]  # `X`, as the estimators take it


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
