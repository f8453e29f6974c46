"""Running plans: the features, then a notebook for each class and setting, then the tables."""

import json
import math
import os
import posixpath
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import nbformat
import pandas as pd

from svm2k._utils import progress
from svm2k._utils.cache import DiskCache
from svm2k._utils.files import STATE
from svm2k._utils.parallel import count_jobs, run_all, workers
from svm2k._utils.provenance import versions
from svm2k.experiment import _sweep as sweep
from svm2k.experiment import _table as table
from svm2k.experiment._notebook import RESULTS_FILE, TEMPLATE, execute_notebook
from svm2k.experiment._output import NOTICE, EarlierFiles, OutputFolder
from svm2k.experiment._plan import Plan, setting_name
from svm2k.experiment._protocol import draw_labeled, split_cache, summarize
from svm2k.experiment._results import load_results
from svm2k.images._collections import folder_contents
from svm2k.images._tasks import Task, make_task

STORE = f"{STATE}/splits"
_TABLE_FILES = ("table1.csv", "table1.md", "table1.tex")
_SWEEP_FILES = ("sweep.csv", "sweep.png")
_FEW_LABELS = 6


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
    _refuse_folder_of_pictures(out, plans[0])
    with output.claim([*names, NOTICE]):
        _refuse_results_of_unknown_images(output, plans)
        batch = _Batch(plans, output, EarlierFiles(output, names), show_progress)
        with workers(jobs, scheduler):
            batch.prepare(cache)
        batch.run_notebooks(jobs, scheduler)
        return batch.write_tables()


def _refuse_folder_of_pictures(out: Path, plan: Plan) -> None:
    """An output folder is left out of the data, so the next run would lose these pictures."""
    is_in_data = plan.data is not None and plan.data.resolve() in out.resolve().parents
    if is_in_data and out.is_dir() and not (out / STATE).exists() and folder_contents(out).images:
        raise FileExistsError(f"{out} holds pictures of {plan.data}; choose another output folder")


def _refuse_results_of_unknown_images(output: OutputFolder, plans: Sequence[Plan]) -> None:
    """Results that do not say which images they are of may be impossible to compute again."""
    for plan in plans:
        for path in (output.path / plan.folder).glob("results/*.json"):
            name = path.relative_to(output.path).as_posix()
            if output.is_ours(name) and "data" not in load_results(path):
                raise FileExistsError(
                    f"{path} is from an earlier release, and may be of other images. To keep it, "
                    f'this run needs another folder, as in --out "{output.path.resolve().name}-2"'
                )


@dataclass(eq=False)
class NotebookRun:
    """One class under one plan, which is one notebook. It ends with `rows` or with a `failure`."""

    plan: Plan
    name: str
    task_hash: str = field(init=False)
    splits: DiskCache = field(init=False)
    rows: pd.DataFrame | None = None
    failure: str | None = None

    @property
    def has_ended(self) -> bool:
        return self.rows is not None or self.failure is not None

    @property
    def notebook_file(self) -> str:
        return f"{self.plan.folder}notebooks/{self.name}.ipynb"

    @property
    def results_file(self) -> str:
        return f"{self.plan.folder}results/{self.name}.json"

    def recorded_parameters(self, out: Path) -> dict[str, object]:
        """Paths are relative to the notebook, which therefore still runs after `out` has moved."""
        plan, home = self.plan, posixpath.dirname(self.notebook_file)
        parameters = {"name": self.name, "background": plan.background, **plan.parameters}
        parameters["store"] = posixpath.relpath(STORE, home)
        if not plan.data:
            return parameters | {"features": plan.features}
        parameters["table"] = posixpath.relpath(features_file(self.name), home)
        parameters["background_table"] = posixpath.relpath(features_file(plan.background), home)
        if plan.recipe and (data := _path_without_parents(plan.data, out / home)):
            parameters["data"] = data
        return parameters

    def absolute_paths(self, output: OutputFolder) -> dict[str, str]:
        """What replaces those paths while the batch runs, when the features are still scratch."""
        paths = {"store": output.path / STORE}
        if self.plan.data:
            paths["table"] = output.scratch / features_file(self.name)
            paths["background_table"] = output.scratch / features_file(self.plan.background)
            if self.plan.recipe:
                paths["data"] = self.plan.data
        return {parameter: str(path.resolve()) for parameter, path in paths.items()}

    def fingerprint(self, out: Path, results: bytes) -> str:
        """A hash of all that the notebook depends on, and of the results that belong to it."""
        parameters = json.dumps(self.recorded_parameters(out))
        inputs = [self.task_hash, parameters, TEMPLATE.read_bytes(), versions()]
        return joblib.hash([inputs, results], "sha1")

    def count_stored_splits(self) -> int:
        return sum(self.splits.get(seed) is not None for seed in self.plan.seeds)

    def __str__(self) -> str:
        setting = f" at {setting_name(self.plan.swept)}" if self.plan.swept else ""
        return f"class {self.name!r}{setting}"


def features_file(name: str) -> str:
    return f"features/{name}.npz"


def _path_without_parents(folder: Path, start: Path) -> str | None:
    """The way from `start` to `folder`, unless it names a folder above, which may be private."""
    folder, start = folder.resolve(), start.resolve()
    if not start.is_relative_to(folder.parent):
        return None
    return Path(os.path.relpath(folder, start)).as_posix()


def _runs(plans: Sequence[Plan]) -> list[NotebookRun]:
    return [NotebookRun(plan, name) for name in plans[0].classes for plan in plans]


def _file_names(plans: Sequence[Plan]) -> list[str]:
    return [
        *(_SWEEP_FILES if plans[0].swept else ()),
        *(plan.folder + name for plan in plans for name in _TABLE_FILES),
        *(name for run in _runs(plans) for name in (run.notebook_file, run.results_file)),
        *map(features_file, plans[0].sources if plans[0].data else ()),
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

    def prepare(self, cache: Path | None) -> None:
        """Compute the features, and take over the results of the notebooks that are up to date."""
        tables, self.faults = self.shared.load_tables(cache, self.show_progress)
        background = self.shared.background
        for name in tables if self.shared.data else ():
            # They wait here, so that a class that fails keeps the features of its last results.
            tables[name].save(self.output.scratch / features_file(name))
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
                run.splits = split_cache(self.output.path / STORE, task, run.plan.settings)
                if self._is_up_to_date(run):
                    self._accept(run)

    def run_notebooks(self, jobs: int, scheduler: str | None) -> None:
        """Execute the notebooks that are not up to date."""
        pending = [run for run in self.runs if not run.has_ended]
        if not pending:
            return
        # Three notebooks on two jobs run together, since a second round would leave one job idle.
        n_at_once = len(pending) if len(pending) < 2 * jobs else jobs
        shared = {"jobs": math.ceil(jobs / n_at_once), "scheduler": scheduler}
        folders = [Path(tempfile.mkdtemp(dir=self.output.scratch)) for _ in pending]
        calls = []
        for number, run in enumerate(pending):
            parameters = run.recorded_parameters(self.output.path)
            overrides = shared | run.absolute_paths(self.output)
            calls.append((number, (TEMPLATE, parameters, overrides, folders[number])))

        def count_splits() -> int:
            # The notebooks start in order, so only the first unfinished ones can have new splits.
            running = [run for run in pending if not run.has_ended][:n_at_once]
            n_ended = sum(len(run.plan.seeds) for run in pending if run.has_ended)
            return n_ended + sum(run.count_stored_splits() for run in running)

        total = sum(len(run.plan.seeds) for run in pending)
        bar = progress.bar("Splits", self.show_progress, total=total, unit="split")
        with progress.kept_current(bar, count_splits), workers(n_at_once):
            for outcome in run_all(execute_notebook, calls, batch=1):
                run = pending[outcome.key]
                if outcome.error is None:
                    notebook, error = outcome.value
                    self._store(run, notebook, error, folders[outcome.key] / RESULTS_FILE)
                else:
                    run.failure = outcome.error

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

    def _store(
        self, run: NotebookRun, notebook: nbformat.NotebookNode, error: str | None, results: Path
    ) -> None:
        """Store an executed notebook, with the results that it wrote."""
        if error is not None:
            name = run.notebook_file
            if (self.output.path / run.results_file).exists():
                name = f"failed/{name}"  # The earlier notebook stays with its results.
            self.output.write(name, nbformat.writes(notebook) + "\n")
            run.failure = f"its notebook, {self.output.path / name}, stopped with {error}"
            return
        content = results.read_bytes()
        notebook.metadata["svm2k_run"] = run.fingerprint(self.output.path, content)
        self.output.write(run.notebook_file, nbformat.writes(notebook) + "\n")
        self.output.write(run.results_file, content)
        self._accept(run)

    def _accept(self, run: NotebookRun) -> None:
        """Count the notebook and the results in the output folder as those of this run."""
        for name in (run.name, self.shared.background):
            if name in self._unwritten_features:
                file = features_file(name)
                self.output.write(file, (self.output.scratch / file).read_bytes())
                self.earlier.renewed(file)
                self._unwritten_features.discard(name)
        self.output.discard(f"failed/{run.notebook_file}")
        self.earlier.renewed(run.notebook_file, run.results_file)
        run.rows = load_results(self.output.path / run.results_file)

    def _is_up_to_date(self, run: NotebookRun) -> bool:
        notebook, results = map(self.output.read, (run.notebook_file, run.results_file))
        if notebook is None or results is None:
            return False
        recorded = json.loads(notebook)["metadata"].get("svm2k_run")
        return recorded == run.fingerprint(self.output.path, results)

    def _write_table(self, plan: Plan, rows: pd.DataFrame, is_whole: bool) -> str:
        summary = summarize(rows)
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
            self.earlier.write_summary(plan.folder + name, content, is_whole)
        return table.as_text(summary, caption)


def _warn_of_few_labels(task: Task, fraction: float) -> None:
    labeled = draw_labeled(task.y, fraction, seed=0).sum()
    if labeled < _FEW_LABELS:
        warnings.warn(
            f"class {task.name!r}: only {labeled} of {len(task.y)} images get labels, so expect "
            "scores near chance; add images, or raise the parameter labeled_fraction",
            stacklevel=1,
        )
