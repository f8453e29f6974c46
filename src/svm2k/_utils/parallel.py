"""Parallel work: independent calls through joblib, and compiled loops on threads."""

import contextlib
import os
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, TypeVar

import joblib
import psutil
from threadpoolctl import ThreadpoolController

from svm2k._utils.progress import progress

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")
_FIRST_WORKER_SECONDS = 120


@dataclass(frozen=True)
class Outcome:
    """What one call returned, or else why it failed, with the warnings that it gave."""

    key: Any
    value: Any = None
    error: str | None = None
    warnings: tuple[str, ...] = ()


def count_jobs(jobs: int) -> int:
    """Check a number of jobs, and turn -1 into the number of cores."""
    if isinstance(jobs, bool) or not isinstance(jobs, int) or (jobs < 1 and jobs != -1):
        raise ValueError(f"jobs must be a positive integer, or -1 for every core; got {jobs!r}")
    return joblib.cpu_count() if jobs == -1 else jobs


def workers(jobs: int = 1, scheduler: str | None = None) -> contextlib.AbstractContextManager:
    """Send the `run_all` calls inside the block to `jobs` processes, or to a Dask scheduler."""
    count = count_jobs(jobs)
    if scheduler:
        return _dask_workers(scheduler)
    return joblib.parallel_config(
        "loky",
        n_jobs=count,
        inner_max_num_threads=1,
        initializer=_exit_with_parent,
        initargs=(os.getpid(),),
    )


@contextlib.contextmanager
def _dask_workers(address: str) -> Iterator[None]:
    if not find_spec("distributed"):
        raise ModuleNotFoundError(
            "a Dask scheduler needs the package 'distributed': install svm2k's 'dask' extra"
        )
    from distributed import Client

    with Client(address) as client, warnings.catch_warnings():
        # Dask advises scattering the features, but scattered data dies with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        for name, worker in client.get_versions(packages=["svm2k"])["workers"].items():
            if (theirs := worker["packages"]["svm2k"]) != version("svm2k"):
                raise ValueError(
                    f"this is svm2k {version('svm2k')}, but the Dask worker {name} has {theirs}; "
                    "install the same version on every worker"
                )
        with joblib.parallel_config("dask", wait_for_workers_timeout=_FIRST_WORKER_SECONDS):
            yield


def _exit_with_parent(parent_id: int) -> None:
    """Stop this worker if the caller is killed; it would otherwise work on, and then idle."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def run_all(
    function: Callable[..., object],
    calls: Iterable[tuple[Hashable, tuple[object, ...]]],
    batch: int,
) -> Iterator[Outcome]:
    """Call `function` on each `(key, arguments)`, yielding outcomes as they arrive.

    An exception fails its own call only. A worker that comes free takes the next `batch` calls,
    or fewer at the end, where joblib divides what is left among the workers.
    """
    parallel = joblib.Parallel(
        return_as="generator_unordered", batch_size=batch, pre_dispatch=f"{2 * batch} * n_jobs"
    )
    return parallel(joblib.delayed(_attempt)(function, key, *args) for key, args in calls)


def _attempt(function: Callable[..., object], key: Hashable, *args: object) -> Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            value = function(*args)
        except (ValueError, OSError) as error:  # For bad input the message is enough.
            return Outcome(key, error=str(error))
        except Exception:
            return Outcome(key, error=traceback.format_exc().rstrip())
    return Outcome(key, value, warnings=tuple(dict.fromkeys(str(w.message) for w in caught)))


def run_with_progress(
    title: str,
    function: Callable[..., _Result],
    calls: Sequence[tuple[object, ...]],
    n_jobs: int | None,
) -> list[_Result]:
    """The results of `function` on each tuple of arguments, under the caller's warning filters."""
    # Imported here, because the processes that only describe pictures need no scikit-learn.
    from sklearn.utils.parallel import Parallel, delayed

    can_stream = joblib.parallel.get_active_backend()[0].supports_return_generator
    parallel = Parallel(n_jobs, return_as="generator" if can_stream else "list")
    # Threads share the filters, and may restore each other's in the wrong order.
    with warnings.catch_warnings():
        results = parallel(delayed(function)(*call) for call in calls)
        return list(progress(title, len(calls), results))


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
