"""Running many independent calls through joblib, on local processes or on a Dask cluster."""

import contextlib
import os
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import joblib
import psutil


@dataclass(frozen=True)
class Outcome:
    """What one call returned, or else why it failed, with the warnings that it gave."""

    key: Any
    value: Any = None
    error: str | None = None
    warnings: tuple[str, ...] = ()


@contextlib.contextmanager
def workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[None]:
    """Send the `run_all` calls inside the block to `jobs` processes, or to a Dask scheduler."""
    count = count_jobs(jobs)
    if scheduler:
        try:
            from svm2k._utils.dask import connect
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError(
                "a Dask scheduler needs the package 'distributed': install svm2k's 'dask' extra"
            ) from error
        with connect(scheduler) as backend, joblib.parallel_config(backend, n_jobs=-1):
            yield
    else:
        with joblib.parallel_config(
            "loky",
            n_jobs=count,
            inner_max_num_threads=1,
            initializer=_exit_with_parent,
            initargs=(os.getpid(),),
        ):
            yield


def count_jobs(jobs: int) -> int:
    """Check a number of jobs, and turn -1 into the number of cores."""
    if isinstance(jobs, bool) or not isinstance(jobs, int) or (jobs < 1 and jobs != -1):
        raise ValueError(f"jobs must be a positive integer, or -1 for every core; got {jobs!r}")
    return joblib.cpu_count() if jobs == -1 else jobs


def run_all(
    function: Callable[..., Any], calls: Iterable[tuple[Hashable, tuple[Any, ...]]], batch: int
) -> Iterator[Outcome]:
    """Call `function` on each `(key, arguments)`, yielding outcomes as they arrive.

    An exception fails its own call only. A worker that comes free takes the next `batch` calls,
    or fewer at the end, where joblib divides what is left among the workers.
    """
    parallel = joblib.Parallel(
        return_as="generator_unordered", batch_size=batch, pre_dispatch=f"{2 * batch} * n_jobs"
    )
    return parallel(joblib.delayed(_attempt)(function, key, *args) for key, args in calls)


def describe_error(error: BaseException) -> str:
    """Give the message alone for bad input, and the traceback for anything unexpected."""
    if isinstance(error, ValueError | OSError):
        return str(error)
    return "".join(traceback.format_exception(error)).rstrip()


def _attempt(function: Callable[..., Any], key: Hashable, *args: Any) -> Outcome:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            value = function(*args)
        except Exception as error:
            return Outcome(key, error=describe_error(error))
    return Outcome(key, value, warnings=tuple(dict.fromkeys(str(w.message) for w in caught)))


def _exit_with_parent(parent_id: int) -> None:
    """Stop this worker if the caller is killed; it would otherwise idle for five minutes."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
