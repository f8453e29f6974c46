"""A joblib backend for Dask that survives the loss of a worker.

joblib's own Dask backend scatters large arguments to the workers. Scattered data dies with the
worker that holds it, and joblib then waits for ever. Here every argument is part of a task, which
the scheduler can run again elsewhere, and a task that Dask gives up on raises in the caller.
"""

import contextlib
import pickle
import warnings
import weakref
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import partial
from typing import Any

from distributed import Client, Future
from joblib import ParallelBackendBase

from svm2k._utils.provenance import code_fingerprint

CONNECT_SECONDS = 10
FIRST_WORKER_SECONDS = 120


@contextlib.contextmanager
def connect(address: str) -> Iterator[ParallelBackendBase]:
    """Yield a backend on the scheduler at `address`, once a worker has answered."""
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}: {error}") from error
    with client, warnings.catch_warnings():
        # Dask's advice, to scatter the data, is what this backend avoids.
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            _wait_for_a_worker(client)
        except TimeoutError as error:
            raise ConnectionError(
                f"the Dask scheduler at {address} had no worker for {FIRST_WORKER_SECONDS} seconds"
            ) from error
        except Exception as error:
            raise ConnectionError(
                f"the Dask cluster at {address} cannot run this svm2k; install the same version "
                f"on the scheduler and on every worker ({error})"
            ) from error
        yield _Backend(client)


def _wait_for_a_worker(client: Client) -> None:
    """Have a worker check its code. A task, unlike waiting, makes an adaptive cluster start one."""
    probe = client.submit(_run_batch, code_fingerprint(), [], pure=False, priority=1)
    while True:
        try:
            probe.result(timeout=FIRST_WORKER_SECONDS)
            return
        except TimeoutError:
            # Workers that are busy, as with the splits of another notebook, will come free.
            if not client.nthreads():
                raise


class _Backend(ParallelBackendBase):
    supports_retrieve_callback = True

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._sent: dict[int, Future] = {}

    def effective_n_jobs(self, n_jobs: int) -> int:
        # joblib runs in the calling process when told of a single job.
        return max(2, sum(self._client.nthreads().values()))

    def submit(self, func: Any, callback: Callable[[Future], None]) -> Future:
        calls = [
            [partial(call, **options), *map(self._send_once, arguments)]
            for call, arguments, options in func.items
        ]
        future = self._client.submit(_run_batch, code_fingerprint(), calls, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future) -> Any:
        try:
            return out.result()
        finally:
            out.release()

    def _send_once(self, argument: Any) -> Any:
        """Stand a future in for a record, such as a task's features, that many calls share."""
        if not is_dataclass(argument):
            return argument
        if id(argument) not in self._sent:
            content = pickle.dumps(argument)
            self._sent[id(argument)] = self._client.submit(pickle.loads, content, pure=False)
            weakref.finalize(argument, self._sent.pop, id(argument))
        return self._sent[id(argument)]


def _run_batch(callers_code: str, calls: list[list[Any]]) -> list[Any]:
    if callers_code != code_fingerprint():
        raise ValueError("a Dask worker has a different version of svm2k from the caller's")
    return [call(*args) for call, *args in calls]
