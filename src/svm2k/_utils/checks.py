"""Checks of settings, shared by every layer."""

import math
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Protocol, TypeAlias, TypeGuard, TypeVar, cast

import numpy as np

_T = TypeVar("_T")
_Entry = TypeVar("_Entry", covariant=True)


class Several(Protocol[_Entry]):
    """A list, a tuple or an array. Unlike `Sequence`, it does not take text for its letters."""

    def __iter__(self) -> Iterator[_Entry]: ...
    def __contains__(self, value: object, /) -> bool: ...


# A setting that is one value, or has one value for each view.
PerView: TypeAlias = _T | Several[_T]


def view_name(k: int | np.integer) -> str:
    """What messages call the view at position `k`."""
    return f"view {k + 1}"


def is_sequence(value: object) -> TypeGuard[tuple | list | np.ndarray]:
    return isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim > 0)


def listed(value: object) -> list[object]:
    """The values that a setting holds, before the number of views is known."""
    return list(value) if is_sequence(value) else [value]


def per_view(name: str, value: PerView[_T], n_views: int = 2) -> tuple[_T, ...]:
    """A setting's value in each view."""
    if not is_sequence(value):
        return (cast(_T, value),) * n_views
    if len(value) != n_views:
        several = (
            "a pair with one for each view" if n_views == 2 else f"{n_views}, one for each view"
        )
        raise ValueError(f"{name} takes one value, or {several}; got {len(value)} values.")
    return tuple(value)


def positive(name: str, value: object, *, or_zero: bool = False) -> float:
    """Return a finite, positive setting as a float."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or (or_zero and number == 0)):
            return number
    wanted = "zero or a finite positive number" if or_zero else "a finite positive number"
    raise ValueError(f"{name} must be {wanted}; got {value!r}.")


def positive_integer(name: str, value: object) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1:
        return int(value)
    raise ValueError(f"{name} must be a positive integer; got {value!r}.")


def one_of(name: str, value: object, choices: tuple[object, ...]) -> None:
    if not (np.isscalar(value) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
