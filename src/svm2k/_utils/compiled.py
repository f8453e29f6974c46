"""The numba decorator of the inner loops, and a minimum and a maximum that vectorize."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

# Sums may be reordered, so that they vectorize; infinities and NaN keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz"}
_DIGEST = f"{zlib.crc32(Path(__file__).read_bytes()):08x}"


class _OptionalCache(FunctionCache):
    """numba's cache, except that a damaged file or a full disk only costs a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # A damaged pickle can raise almost anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first call, and cache on disk wherever a folder can be written."""
    options: dict[str, Any] = {"fastmath": _FAST_MATH, "nogil": True, "error_model": "numpy"}
    # numba notices changes only in the function's own file, but names its cache after this.
    function.__qualname__ += f"_{_DIGEST}"
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # Neither the package nor the user's cache folder is writable.
        dispatcher._cache = _OptionalCache(function)
    return dispatcher


def _select(comparison: str) -> Any:
    @intrinsic
    def select(typing_context: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            flags = ("nnan", "nsz")  # without these LLVM will not vectorize the reduction
            wins = builder.fcmp_ordered(comparison, *arguments, flags=flags)
            return builder.select(wins, *arguments, flags=flags)

        return types.float64(types.float64, types.float64), generate

    return select


# Under NUMBA_DISABLE_JIT=1 the loops run as plain Python, which cannot call an intrinsic.
_is_compiling = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
smaller = _select("<") if _is_compiling else min
larger = _select(">") if _is_compiling else max
