"""Progress bars, which are drawn only where somebody can watch them."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

_PATIENT_SECONDS = 5
_SECONDS_BETWEEN_LOGGED_LINES = 60


def is_watched() -> bool:
    """Whether the error stream is a terminal or a notebook, and not a log or nothing at all."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (sys.stderr is not None and sys.stderr.isatty())


def bar(title: str, wanted: bool, **options: Any) -> tqdm:
    """A bar that the caller may have asked for."""
    return tqdm(desc=title, disable=not (wanted and is_watched()), **options)


def verbose_bar(title: str, unit: str) -> tqdm:
    """The bar of ``verbose=True``, which also goes to a log, though there only once a minute."""
    options = {} if is_watched() else {"mininterval": _SECONDS_BETWEEN_LOGGED_LINES}
    return tqdm(desc=title, unit=unit, disable=sys.stderr is None, **options)


def progress(title: str, total: int, steps: Iterable[Any] | None = None) -> tqdm:
    """A bar that appears only once the work has lasted a while. TQDM_DISABLE=1 turns it off."""
    options = {} if is_watched() else {"disable": True}
    return tqdm(steps, title, total, leave=False, delay=_PATIENT_SECONDS, **options)
