"""The queue of a batch's notebooks: which share a kernel, and how many run at once."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait

from svm2k._utils import progress
from svm2k._utils.parallel import describe_error
from svm2k.experiment._kernel import NotebookKernel
from svm2k.experiment._run import NotebookRun


def run_queue(
    runs: list[NotebookRun],
    jobs: int,
    make_kernel: Callable[[NotebookRun, int], NotebookKernel],
    execute: Callable[[NotebookRun, NotebookKernel], None],
    show_progress: bool,
) -> None:
    """Call `execute` on each run, in a kernel that `make_kernel` gave for its class and its jobs.

    An error becomes the `failure` of its own run, and the others go on.
    """
    groups = group_by_kernel(runs, jobs)
    n_at_once, jobs_each = share_jobs(len(groups), jobs)
    kernels = [make_kernel(group[0], jobs_each) for group in groups]
    is_interrupted = threading.Event()

    def run_in_turn(group: list[NotebookRun], kernel: NotebookKernel) -> None:
        for run in group:
            if is_interrupted.is_set():
                break
            run.has_started = True
            try:
                execute(run, kernel)
            except Exception as error:
                run.failure = describe_error(error)
        kernel.close()

    # The threads only wait for their kernels. Even a single kernel gets one, because in the main
    # thread papermill takes Ctrl-C for the kernel's death.
    with ThreadPoolExecutor(n_at_once) as pool:
        futures: list[Future] = []
        try:
            for group, kernel in zip(groups, kernels, strict=True):
                futures.append(pool.submit(run_in_turn, group, kernel))
            _wait_and_count_splits(futures, runs, show_progress)
        except KeyboardInterrupt:
            is_interrupted.set()
            # Ctrl-C does not reach the kernels. One may be just starting, hence the loop.
            while wait(futures, timeout=0.1).not_done:
                for kernel in kernels:
                    kernel.kill()
            raise
    for future in futures:
        future.result()


def group_by_kernel(runs: list[NotebookRun], jobs: int) -> list[list[NotebookRun]]:
    """The settings of a class share a kernel, or several if there are more jobs than classes."""
    names = dict.fromkeys(run.name for run in runs)
    kernels_per_class = math.ceil(jobs / len(names))
    groups = []
    for name in names:
        own = [run for run in runs if run.name == name]
        groups += [
            own[first::kernels_per_class] for first in range(min(kernels_per_class, len(own)))
        ]
    return groups


def share_jobs(n_groups: int, jobs: int) -> tuple[int, int]:
    """How many kernels run at once, and how many jobs each gives to its splits.

    Three classes on two jobs run together, since a second round would leave one job idle.
    """
    n_rounds = max(1, n_groups // jobs)
    n_kernels = math.ceil(n_groups / n_rounds)
    return n_kernels, math.ceil(jobs / n_kernels)


def _wait_and_count_splits(
    futures: list[Future], runs: list[NotebookRun], show_progress: bool
) -> None:
    total = sum(len(run.plan.seeds) for run in runs)
    with progress.bar("Splits", show_progress, total=total, unit="split") as bar:
        while wait(futures, timeout=1).not_done:
            if not bar.disable:
                bar.update(sum(run.count_finished_splits() for run in runs) - bar.n)
        bar.update(total - bar.n)
