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


def bar(title: str, wanted: bool = True, **options: Any) -> tqdm:
    """A tqdm bar. TQDM_DISABLE=1 turns it off everywhere."""
    if not (wanted and is_watched()):
        options["disable"] = True
    return tqdm(desc=title, **options)


def verbose_bar(title: str, unit: str) -> tqdm:
    """The bar of ``verbose=True``, which also goes to a log, though there only once a minute."""
    options = {} if is_watched() else {"mininterval": _SECONDS_BETWEEN_LOGGED_LINES}
    return tqdm(desc=title, unit=unit, disable=sys.stderr is None, **options)


def progress(title: str, total: int, steps: Iterable[Any] | None = None) -> tqdm:
    """A bar for work that is usually quick. It appears only once the work has lasted a while."""
    return bar(title, iterable=steps, total=total, leave=False, delay=_PATIENT_SECONDS)
