"""Running plans: the features, then a notebook for each class and setting, then the tables."""

import json
import math
import os
import posixpath
import tempfile
import threading
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import nbformat
import pandas as pd

from svm2k._utils import progress
from svm2k._utils.cache import DiskCache
from svm2k._utils.parallel import count_jobs, describe_error, workers
from svm2k._utils.provenance import versions
from svm2k.experiment import _sweep as sweep
from svm2k.experiment import _table as table
from svm2k.experiment._collect import split_cache
from svm2k.experiment._earlier import NOTICE, EarlierFiles
from svm2k.experiment._earlier_release import set_aside_earlier_release
from svm2k.experiment._kernel import NotebookKernel
from svm2k.experiment._output import STATE, OutputFolder
from svm2k.experiment._plan import Plan
from svm2k.experiment._results import load_results
from svm2k.experiment._split import draw_labeled
from svm2k.experiment._template import TEMPLATE
from svm2k.images._collections import folder_contents
from svm2k.images._tables import Task, make_task

_TABLE_FILES = ("table1.csv", "table1.md", "table1.tex")
_SWEEP_FILES = ("sweep.csv", "sweep.png")
_FEW_LABELS = 6
_STORE = f"{STATE}/splits"


@dataclass
class BatchSummary:
    """How a batch went.

    `table` is for the terminal, and covers the classes that succeeded. `folders` says what was read
    in each folder, and `failures` why a class is missing. `unreadable` lists the damaged files of
    all classes, and `earlier` the files of an earlier run that this one did not replace.
    """

    table: str = ""
    folders: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    earlier: list[str] = field(default_factory=list)


def run_batch(
    plans: Sequence[Plan],
    out: Path,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    cache: Path | None = None,
    show_progress: bool = False,
) -> BatchSummary:
    """Carry out one plan, or those of a sweep, in `out`, resuming what was finished there."""
    output, jobs, names = OutputFolder(out), count_jobs(jobs), _file_names(plans)
    with output.claim([*names, NOTICE]):
        if folder := set_aside_earlier_release(output):
            warnings.warn(
                f"{out} held results of an earlier release, which had only part of the paper's "
                f"images; those results are now in {out / folder}",
                stacklevel=2,
            )
        batch = _Batch(plans, output, EarlierFiles(output, names), show_progress)
        with workers(jobs, scheduler):
            batch.prepare(cache)
        batch.run_notebooks(jobs, scheduler)
        return batch.write_tables()


@dataclass(eq=False)
class _Run:
    """One class under one plan, which is one notebook. It ends with `rows` or with a `failure`."""

    plan: Plan
    name: str
    task_hash: str = field(init=False)
    splits: DiskCache = field(init=False)
    has_started: bool = False
    rows: pd.DataFrame | None = None
    failure: str | None = None

    @property
    def notebook_file(self) -> str:
        return f"{_folder(self.plan)}notebooks/{self.name}.ipynb"

    @property
    def results_file(self) -> str:
        return f"{_folder(self.plan)}results/{self.name}.json"

    def count_finished_splits(self) -> int:
        if self.rows is not None or self.failure is not None:
            return len(self.plan.seeds)
        if not self.has_started:
            return 0
        return sum(self.splits.get(seed) is not None for seed in self.plan.seeds)

    def __str__(self) -> str:
        setting = f" at {sweep.setting_name(self.plan.swept)}" if self.plan.swept else ""
        return f"class {self.name!r}{setting}"


def _folder(plan: Plan) -> str:
    return f"sweep/{sweep.setting_name(plan.swept)}/" if plan.swept else ""


def _features_file(name: str) -> str:
    return f"features/{name}.npz"


def _runs(plans: Sequence[Plan]) -> list[_Run]:
    return [_Run(plan, name) for name in plans[0].classes for plan in plans]


def _file_names(plans: Sequence[Plan]) -> list[str]:
    return [
        *(_SWEEP_FILES if plans[0].swept else ()),
        *(_folder(plan) + name for plan in plans for name in _TABLE_FILES),
        *(name for run in _runs(plans) for name in (run.notebook_file, run.results_file)),
        *map(_features_file, plans[0].sources if plans[0].data else ()),
    ]


class _Batch:
    def __init__(
        self,
        plans: Sequence[Plan],
        output: OutputFolder,
        earlier: EarlierFiles,
        show_progress: bool,
    ) -> None:
        self.plans, self.runs = plans, _runs(plans)
        self.shared = plans[0]  # The plans differ only in their seeds and settings.
        self.output, self.earlier, self.show_progress = output, earlier, show_progress
        self.faults: dict[str, list[str]] = {}
        self._unwritten_features: set[str] = set()
        self._kernels: list[NotebookKernel] = []
        self._is_interrupted = threading.Event()

    def prepare(self, cache: Path | None) -> None:
        """Compute the features, and take over the results of the notebooks that are up to date."""
        tables, self.faults = self.shared.load_tables(cache, self.show_progress)
        background = self.shared.background
        for name in tables if self.shared.data else ():
            # They wait here, so that a class that fails keeps the features of its last results.
            tables[name].save(self.output.scratch / _features_file(name))
            self._unwritten_features.add(name)

        for name in self.shared.classes:
            runs = [run for run in self.runs if run.name == name]
            try:
                if name in self.faults or background in self.faults:
                    whose = "its" if name in self.faults else "the background's"
                    raise ValueError(f"some of {whose} images cannot be read or described")
                task = make_task(tables[name], tables[background])
                _warn_of_few_labels(task, min(p.settings.labeled_fraction for p in self.plans))
            except ValueError as error:
                for run in runs:
                    run.failure = str(error)
                continue
            task_hash = joblib.hash(task, "sha1")
            for run in runs:
                run.task_hash = task_hash
                run.splits = split_cache(self.output.path / _STORE, task, run.plan.settings)
                if self._is_up_to_date(run):
                    self._accept(run)

    def run_notebooks(self, jobs: int, scheduler: str | None) -> None:
        """Execute the other notebooks. The threads here only wait for their kernels."""
        if not (pending := [run for run in self.runs if run.rows is None and not run.failure]):
            return
        groups = _group_by_kernel(pending, jobs)
        n_kernels, jobs_each = share_jobs(len(groups), jobs)
        total = sum(len(run.plan.seeds) for run in pending)
        # A thread even for one kernel: in the main thread, papermill takes Ctrl-C for its death.
        with (
            progress.bar("Splits", self.show_progress, total=total, unit="split") as bar,
            ThreadPoolExecutor(n_kernels) as pool,
        ):
            futures = []
            try:
                for group in groups:
                    futures.append(
                        pool.submit(self._run_in_one_kernel, group, jobs_each, scheduler)
                    )
                while wait(futures, timeout=1).not_done:
                    if not bar.disable:
                        bar.update(sum(run.count_finished_splits() for run in pending) - bar.n)
                bar.update(total - bar.n)
            except KeyboardInterrupt:
                self._is_interrupted.set()
                # Ctrl-C does not reach the kernels. One may be just starting, hence the loop.
                while wait(futures, timeout=0.1).not_done:
                    for kernel in self._kernels:
                        kernel.kill()
                raise
        for future in futures:
            future.result()

    def write_tables(self) -> BatchSummary:
        summary, finished = BatchSummary(), []
        for plan in self.plans:
            by_class = [run.rows for run in self.runs if run.plan is plan and run.rows is not None]
            if by_class:
                rows = pd.concat(by_class)
                summary.table = self._write_table(plan, rows, len(by_class) == len(plan.classes))
                finished.append((plan.swept, rows))
        if finished and self.shared.swept:
            is_whole = all(run.rows is not None for run in self.runs)
            contents = table.as_csv(sweep.summary(finished)).encode(), sweep.as_png(finished)
            for name, content in zip(_SWEEP_FILES, contents, strict=True):
                self.earlier.write_summary(name, content, is_whole)
            summary.table = sweep.as_text(finished)

        for run in self.runs:
            if run.rows is None:
                summary.failures.append(f"{run} failed: {run.failure}")
            elif messages := run.rows.attrs["warnings"]:
                n_more = len(messages) - 1
                more = f" (and {n_more} more in its results file)" if n_more else ""
                summary.warnings.append(f"{run}, {messages[0]}{more}")
        if self.shared.recipe:
            summary.folders = [f"{f}: {folder_contents(f)}" for f in self.shared.sources.values()]
        summary.unreadable = [line for lines in self.faults.values() for line in lines]
        summary.earlier = sorted(self.earlier.names)
        return summary

    def _run_in_one_kernel(self, runs: list[_Run], jobs: int, scheduler: str | None) -> None:
        """Execute notebooks of one class in turn. A failure ends only its own run."""
        folder = Path(tempfile.mkdtemp(dir=self.output.scratch))
        results = folder / "results.json"
        overrides = {"jobs": jobs, "scheduler": scheduler, "output": str(results)}
        kernel = NotebookKernel(folder, overrides | self._absolute_paths(runs[0].name))
        self._kernels.append(kernel)
        try:
            for run in runs:
                if self._is_interrupted.is_set():
                    return
                run.has_started = True
                try:
                    self._execute(run, kernel, results)
                except Exception as error:
                    run.failure = describe_error(error)
        finally:
            kernel.close()

    def _execute(self, run: _Run, kernel: NotebookKernel, results: Path) -> None:
        """Execute a notebook, and store it with the `results` that it wrote."""
        notebook, error = kernel.execute(self._recorded_parameters(run))
        if error is not None:
            name = run.notebook_file
            if (self.output.path / run.results_file).exists():
                name = f"failed/{name}"  # The earlier notebook stays with its results.
            self.output.write(name, nbformat.writes(notebook) + "\n")
            run.failure = f"its notebook, {self.output.path / name}, stopped with {error}"
            return
        content = results.read_bytes()
        notebook.metadata["svm2k_run"] = self._hash(run, content)
        self.output.write(run.notebook_file, nbformat.writes(notebook) + "\n")
        self.output.write(run.results_file, content)
        self._accept(run)

    def _accept(self, run: _Run) -> None:
        """Count the notebook and the results in the output folder as those of this run."""
        for name in (run.name, self.shared.background):
            if name in self._unwritten_features:
                file = _features_file(name)
                self.output.write(file, (self.output.scratch / file).read_bytes())
                self.earlier.renewed(file)
                self._unwritten_features.discard(name)
        self.output.discard(f"failed/{run.notebook_file}")
        self.earlier.renewed(run.notebook_file, run.results_file)
        run.rows = load_results(self.output.path / run.results_file)

    def _is_up_to_date(self, run: _Run) -> bool:
        notebook, results = map(self.output.read, (run.notebook_file, run.results_file))
        if notebook is None or results is None:
            return False
        return json.loads(notebook)["metadata"].get("svm2k_run") == self._hash(run, results)

    def _hash(self, run: _Run, results: bytes) -> str:
        """A hash of all that a notebook depends on, and of the results that belong to it."""
        parameters = json.dumps(self._recorded_parameters(run))
        inputs = [run.task_hash, parameters, TEMPLATE.read_bytes(), versions()]
        return joblib.hash([inputs, results], "sha1")

    def _recorded_parameters(self, run: _Run) -> dict[str, object]:
        """Paths are relative to the notebook, which therefore still runs after the folder moves."""
        plan, home = run.plan, posixpath.dirname(run.notebook_file)
        parameters = {"name": run.name, "background": plan.background, **plan.parameters}
        parameters["store"] = posixpath.relpath(_STORE, home)
        if not plan.data:
            return parameters | {"features": plan.features}
        parameters["table"] = posixpath.relpath(_features_file(run.name), home)
        parameters["background_table"] = posixpath.relpath(_features_file(plan.background), home)
        if plan.recipe and (data := _path_without_parents(plan.data, self.output.path / home)):
            parameters["data"] = data
        return parameters

    def _absolute_paths(self, name: str) -> dict[str, str]:
        """Where a class's notebook finds its files while the batch runs."""
        plan = self.shared
        paths = {"store": self.output.path / _STORE}
        if plan.data:
            paths["table"] = self.output.scratch / _features_file(name)
            paths["background_table"] = self.output.scratch / _features_file(plan.background)
        if plan.data and plan.recipe:
            paths["data"] = plan.data
        return {parameter: str(path.resolve()) for parameter, path in paths.items()}

    def _write_table(self, plan: Plan, rows: pd.DataFrame, is_whole: bool) -> str:
        summary = table.summarize(rows)
        features = plan.features or (str(plan.recipe.features) if plan.recipe else None)
        caption = table.caption(
            len(plan.seeds), plan.settings, plan.background, summary["class"], features
        )
        contents = (
            table.as_csv(summary),
            table.as_markdown(summary, caption),
            table.as_latex(summary, caption),
        )
        for name, content in zip(_TABLE_FILES, contents, strict=True):
            self.earlier.write_summary(_folder(plan) + name, content, is_whole)
        return table.as_text(summary, caption)


def _group_by_kernel(runs: list[_Run], jobs: int) -> list[list[_Run]]:
    """The settings of a class share a kernel, or several if there are more jobs than classes."""
    names = dict.fromkeys(run.name for run in runs)
    kernels_a_class = math.ceil(jobs / len(names))
    groups = []
    for name in names:
        own = [run for run in runs if run.name == name]
        groups += [own[first::kernels_a_class] for first in range(min(kernels_a_class, len(own)))]
    return groups


def share_jobs(n_groups: int, jobs: int) -> tuple[int, int]:
    """How many kernels run at once, and how many jobs each gives to its splits.

    Three classes on two jobs run together, since a second round would leave one job idle.
    """
    n_rounds = max(1, n_groups // jobs)
    n_kernels = math.ceil(n_groups / n_rounds)
    return n_kernels, math.ceil(jobs / n_kernels)


def _path_without_parents(folder: Path, start: Path) -> str | None:
    """The way from `start` to `folder`, unless it names a folder above, which may be private."""
    folder, start = folder.resolve(), start.resolve()
    if not start.is_relative_to(folder.parent):
        return None
    return Path(os.path.relpath(folder, start)).as_posix()


def _warn_of_few_labels(task: Task, fraction: float) -> None:
    labeled = draw_labeled(task.y, fraction, seed=0).sum()
    if labeled < _FEW_LABELS:
        warnings.warn(
            f"class {task.name!r}: only {labeled} of {len(task.y)} images get labels, so expect "
            "scores near chance; add images, or raise the parameter labeled_fraction",
            stacklevel=1,
        )
