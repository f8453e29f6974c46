"""Progress bars, which are drawn only where somebody can watch them."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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


@contextmanager
def kept_current(bar: tqdm, count: Callable[[], int]) -> Iterator[None]:
    """Set the bar to `count()` every second, for work that other processes are doing."""
    is_done = threading.Event()

    def follow() -> None:
        while not bar.disable and not is_done.is_set():
            is_done.wait(1)
            bar.update(count() - bar.n)

    follower = threading.Thread(target=follow, daemon=True)
    with bar:
        follower.start()
        try:
            yield
        finally:
            is_done.set()
            follower.join()


def verbose_bar(title: str, unit: str) -> tqdm:
    """The bar of ``verbose=True``, which also goes to a log, though there only once a minute."""
    options = {} if is_watched() else {"mininterval": _SECONDS_BETWEEN_LOGGED_LINES}
    return tqdm(desc=title, unit=unit, disable=sys.stderr is None, **options)


def progress(title: str, total: int, steps: Iterable[object] | None = None) -> tqdm:
    """A bar that appears only once the work has lasted a while. TQDM_DISABLE=1 turns it off."""
    options = {} if is_watched() else {"disable": True}
    return tqdm(steps, title, total, leave=False, delay=_PATIENT_SECONDS, **options)
