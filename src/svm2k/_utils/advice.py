"""The warnings of a fit, which the library silences in the fits that it makes for itself.

`warnings.catch_warnings` cannot do that, because it changes the filters of every thread.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_silenced = ContextVar("is_silenced", default=False)


def warn(message: str, category: type[Warning] = UserWarning, *, stacklevel: int) -> None:
    if not _is_silenced.get():
        warnings.warn(message, category, stacklevel=stacklevel + 1)


@contextmanager
def silenced() -> Iterator[None]:
    token = _is_silenced.set(True)
    try:
        yield
    finally:
        _is_silenced.reset(token)
