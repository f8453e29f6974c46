"""Threads for the compiled loops, as many as BLAS is allowed."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")


def map_in_threads(work: Callable[[_Part], _Result], parts: Sequence[_Part]) -> list[_Result]:
    """Apply `work` to each part, on as many threads as BLAS may use.

    OMP_NUM_THREADS, threadpoolctl and joblib's workers therefore limit these threads too.
    """
    n_threads = 1
    if len(parts) > 1:
        # The greatest count is taken, because cvxpy brings a BLAS that always has one thread.
        n_threads = max((library["num_threads"] for library in _blas().info()), default=1)
    if n_threads == 1:
        return list(map(work, parts))
    context = copy_context()  # New threads would not inherit the caller's np.errstate.
    with _blas().limit(limits=1), ThreadPoolExecutor(n_threads) as pool:
        return list(pool.map(lambda part: context.copy().run(work, part), parts))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
