"""Running the protocol over many splits, in parallel, and keeping each as it finishes."""

import os
import warnings
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from threadpoolctl import threadpool_limits

from svm2k._utils.parallel import Outcome, run_all, workers
from svm2k._utils.provenance import versions
from svm2k.experiment._protocol import run_split
from svm2k.experiment._results import load_results, save_results
from svm2k.experiment._settings import Settings
from svm2k.images._tables import Task

# A worker computes a class's Gram matrices once, which costs about three splits, so it should
# stay with a class for a while. No more than this is lost from each worker when a run is killed.
SPLITS_AT_A_TIME = 10


def collect_splits(
    task: Task,
    seeds: Iterable[int],
    settings: Settings,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    store: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Run every method on one split for each seed.

    The result does not depend on `jobs`, `scheduler` or `store`.

    Parameters
    ----------
    task : Task
        One class against the background.
    seeds : iterable of int
        Each seed draws the labeled rows of one split.
    settings : Settings
        The share of labeled rows and the models' parameters.
    jobs : int
        The number of processes; -1 uses every core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers replace the local processes.
    store : path, optional
        A folder that keeps each finished split. One is reused only for the same features,
        settings, code and library versions.

    Returns
    -------
    DataFrame
        One row for each seed and method, with the columns given in :ref:`ch-formats`.
    """
    run = ClassRun(task.name, list(seeds), settings, Path(store) if store else None)
    if calls := run.calls(task):
        with workers(jobs, scheduler):
            for outcome in run_all(compute_split, calls, SPLITS_AT_A_TIME):
                run.accept(outcome)
    if run.error:
        raise ValueError(run.error)
    rows = run.rows()
    for message in rows.attrs["warnings"]:
        warnings.warn(message, stacklevel=2)
    return rows


def compute_split(task: Task, seed: int, settings: Settings) -> pd.DataFrame:
    """Run one split on one thread, so that sums round alike however many jobs there are."""
    with threadpool_limits(1):
        return run_split(task, seed, settings)


@dataclass
class ClassRun:
    """The state of one class's splits: which are done, and which are still to compute.

    `label` comes back with each outcome, beside the seed.
    """

    label: Hashable
    seeds: list[int]
    settings: Settings
    store: Path | None
    key: str = field(init=False, default="")
    done: dict[int, pd.DataFrame] = field(init=False, default_factory=dict)
    errors: dict[int, str] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"give at least one seed, and none twice; got {self.seeds}")

    def calls(self, task: Task) -> list[tuple[tuple[Any, int], tuple[Task, int, Settings]]]:
        """Take what the store holds, and return the rest as calls to `compute_split`."""
        if self.store:
            self.key = joblib.hash([task, asdict(self.settings), versions()], "sha1")
            self.done = dict(self._recall(self.store))
        missing = [seed for seed in self.seeds if seed not in self.done]
        return [((self.label, seed), (task, seed, self.settings)) for seed in missing]

    def accept(self, outcome: Outcome) -> None:
        _, seed = outcome.key
        if outcome.error is not None:
            self.errors[seed] = outcome.error
            return
        self.done[seed] = rows = outcome.value
        rows.attrs["warnings"] = [f"split {seed}: {message}" for message in outcome.warnings]
        if self.store:
            save_results(self.store / self.key / f"{seed}.json", rows, asdict(self.settings))

    @property
    def complete(self) -> bool:
        return len(self.done) == len(self.seeds)

    @property
    def error(self) -> str | None:
        """The error of the first split that failed, if any did."""
        return self.errors[min(self.errors)] if self.errors else None

    def rows(self) -> pd.DataFrame:
        splits = [self.done[seed] for seed in self.seeds]
        rows = pd.concat(splits, ignore_index=True)
        rows.attrs = {"warnings": [line for split in splits for line in split.attrs["warnings"]]}
        return rows

    def _recall(self, store: Path) -> Iterator[tuple[int, pd.DataFrame]]:
        for seed in self.seeds:
            try:
                yield seed, load_results(store / self.key / f"{seed}.json")
            except (OSError, ValueError):
                continue
