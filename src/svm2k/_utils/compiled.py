"""The numba decorator of the inner loops, and a minimum and a maximum that vectorize.

numba compiles a cached loop again only when the loop's own file changes. So a loop may use the
constants and the loops of its own file alone, and nothing here may decide what a loop computes.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

import numba
from numba.extending import intrinsic

if TYPE_CHECKING:
    from llvmlite import ir
    from numba.core.base import BaseContext
    from numba.core.typing import Context, Signature

# Sums may be reordered, so that they vectorize; infinities and NaN keep their meaning. Leave
# NumPy's functions to the caller where possible: numba compiles each one that a loop uses, which
# adds up to a second to the first fit after an install.
compiled = numba.njit(  # type: ignore[call-overload]
    cache=True,
    fastmath={"reassoc", "contract", "nsz"},
    nogil=True,
    error_model="numpy",
    no_cfunc_wrapper=True,  # No loop is passed as a function pointer.
)


def _select(comparison: str) -> Callable[[float, float], float]:
    """A function for compiled code that returns `first` if the comparison holds, else `second`."""

    @intrinsic
    def select(
        typing_context: "Context", first: numba.types.Type, second: numba.types.Type
    ) -> tuple["Signature", Callable]:
        def generate(
            context: "BaseContext",
            builder: "ir.IRBuilder",
            signature: "Signature",
            arguments: tuple["ir.Value", "ir.Value"],
        ) -> "ir.Value":
            flags = ("nnan", "nsz")  # Without these LLVM does not vectorize the reduction.
            wins = builder.fcmp_ordered(comparison, *arguments, flags=flags)
            return builder.select(wins, *arguments, flags=flags)

        return numba.float64(numba.float64, numba.float64), generate

    # numba fills in the first parameter itself.
    return cast(Callable[[float, float], float], select)


# Under NUMBA_DISABLE_JIT=1 the loops run as plain Python, which cannot call an intrinsic.
_is_compiling = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
smaller = _select("<") if _is_compiling else min
larger = _select(">") if _is_compiling else max
