"""Running plans: features, then splits, then a notebook for each class, then the tables."""

import os
import posixpath
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import nbformat
import pandas as pd
from tqdm import tqdm

from svm2k._utils import progress
from svm2k._utils.parallel import count_jobs, describe_error, run_all, workers
from svm2k.experiment import _notebook as notebook
from svm2k.experiment import _sweep as sweep
from svm2k.experiment import _table as table
from svm2k.experiment._collect import SPLITS_AT_A_TIME, ClassRun, compute_split
from svm2k.experiment._earlier import NOTICE, EarlierFiles
from svm2k.experiment._earlier_release import set_aside_earlier_release
from svm2k.experiment._output import STATE, OutputFolder
from svm2k.experiment._plan import Plan
from svm2k.experiment._results import results_text
from svm2k.experiment._split import draw_labeled
from svm2k.experiment._study import PICTURES_VARIABLE
from svm2k.images._collections import folder_contents
from svm2k.images._tables import FeatureTable, Task, make_task

_TABLE_FILES = ("table1.csv", "table1.md", "table1.tex")
_SWEEP_FILES = ("sweep.csv", "sweep.png")
_FEW_LABELS = 6
_STORE = f"{STATE}/splits"


@dataclass
class Report:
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
    progress: bool = False,
) -> Report:
    """Carry out one plan, or those of a sweep, in `out`, resuming what was finished there."""
    output, n_jobs, names = OutputFolder(out), count_jobs(jobs), _file_names(plans)
    with output.claim([*names, NOTICE]):
        if folder := set_aside_earlier_release(output):
            warnings.warn(
                f"{out} held results of an earlier release, which had only part of the paper's "
                f"images; those results are now in {out / folder}",
                stacklevel=2,
            )
        batch = _Batch(plans, output, EarlierFiles(output, names), n_jobs, progress)
        with workers(jobs, scheduler):
            batch.load_features(cache)
            batch.run_splits()
        batch.finish_classes()
        return batch.write_tables()


@dataclass(eq=False)
class _Cell:
    """One class under one plan. It ends with its `rows`, or with a `failure`."""

    plan: Plan
    name: str
    run: ClassRun = field(init=False)
    rows: pd.DataFrame | None = None
    failure: str | None = None

    @property
    def notebook_file(self) -> str:
        return f"{_folder(self.plan)}notebooks/{self.name}.ipynb"

    @property
    def results_file(self) -> str:
        return f"{_folder(self.plan)}results/{self.name}.json"

    def __str__(self) -> str:
        setting = f" at {sweep.setting_name(self.plan.swept)}" if self.plan.swept else ""
        return f"class {self.name!r}{setting}"


def _folder(plan: Plan) -> str:
    return f"sweep/{sweep.setting_name(plan.swept)}/" if plan.swept else ""


def _features_file(name: str) -> str:
    return f"features/{name}.npz"


def _cells(plans: Sequence[Plan]) -> list[_Cell]:
    return [_Cell(plan, name) for name in plans[0].classes for plan in plans]


def _file_names(plans: Sequence[Plan]) -> list[str]:
    return [
        *(_SWEEP_FILES if plans[0].swept else ()),
        *(_folder(plan) + name for plan in plans for name in _TABLE_FILES),
        *(name for cell in _cells(plans) for name in (cell.notebook_file, cell.results_file)),
        *map(_features_file, plans[0].sources if plans[0].data else ()),
    ]


class _Batch:
    def __init__(
        self,
        plans: Sequence[Plan],
        output: OutputFolder,
        earlier: EarlierFiles,
        jobs: int,
        progress: bool,
    ) -> None:
        self.plans, self.cells = plans, _cells(plans)
        self.shared = plans[0]  # the plans differ in their seeds and settings alone
        self.output, self.earlier = output, earlier
        self.jobs, self.progress = jobs, progress
        self.tables: dict[str, FeatureTable] = {}
        self.faults: dict[str, list[str]] = {}

    def load_features(self, cache: Path | None) -> None:
        self.tables, self.faults = self.shared.load_tables(cache, self.progress)
        for cell in self.cells:
            if cell.name in self.faults or self.shared.background in self.faults:
                whose = "its" if cell.name in self.faults else "the background's"
                cell.failure = f"some of {whose} images cannot be read or described"

    def run_splits(self) -> None:
        """Compute the missing splits of all classes and settings.

        They share one queue. Handing out whole classes would leave a job idle, as three classes
        take two rounds on two jobs.
        """
        for number, cell in enumerate(self.cells):
            plan = cell.plan
            cell.run = ClassRun(number, plan.seeds, plan.settings, self.output.path / _STORE)
        cut_short, total = "", sum(len(cell.plan.seeds) for cell in self._sound())
        with self._bar("Splits", total, "split") as bar:
            try:
                for outcome in run_all(compute_split, self._calls(bar), SPLITS_AT_A_TIME):
                    self.cells[outcome.key[0]].run.accept(outcome)
                    bar.update()
            except Exception as error:
                # A worker process died, or the cluster did. Finished classes still count.
                cut_short = f"its splits were cut short; run again to resume ({error})"
        for cell in self._sound():
            if not cell.run.complete:
                cell.failure = cell.run.error or cut_short

    def finish_classes(self) -> None:
        """Execute each class's notebook, which finds its splits in the store."""
        if not (cells := self._sound()):
            return
        if self.shared.data:
            for name in {self.shared.background, *(cell.name for cell in cells)}:
                self.output.write(_features_file(name), self.tables[name].to_bytes())
                self.earlier.renewed(_features_file(name))
        # A few classes too many for one round join it, since a second round would idle the rest.
        at_once = len(cells) if len(cells) < 2 * self.jobs else self.jobs
        # Threads even for one job: in the main thread, papermill takes Ctrl-C for a dead kernel.
        pool = ThreadPoolExecutor(at_once)
        try:
            futures = {pool.submit(self._finish, cell): cell for cell in cells}
            with self._bar("Notebooks", len(cells), "notebook") as bar:
                for future in as_completed(futures):
                    if error := future.exception():
                        futures[future].failure = describe_error(error)
                    bar.update()
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            notebook.kill_kernels(futures)
            raise
        finally:
            pool.shutdown()

    def write_tables(self) -> Report:
        report, finished = Report(), []
        for plan in self.plans:
            cells = [cell for cell in self._sound() if cell.plan is plan]
            if cells:
                rows = pd.concat([cell.rows for cell in cells])
                report.table = self._write_table(plan, rows, len(cells) == len(plan.classes))
                finished.append((plan.swept, rows))
        if finished and self.shared.swept:
            contents = table.as_csv(sweep.summary(finished)).encode(), sweep.as_png(finished)
            for name, content in zip(_SWEEP_FILES, contents, strict=True):
                self.earlier.write_summary(name, content, self._sound() == self.cells)
            report.table = sweep.as_text(finished)

        for cell in self.cells:
            if cell.failure is not None:
                report.failures.append(f"{cell} failed: {cell.failure}")
            elif cell.rows is not None and (messages := cell.rows.attrs["warnings"]):
                more = f" (and {len(messages) - 1} more in its results file)" * (len(messages) > 1)
                report.warnings.append(f"{cell}, {messages[0]}{more}")
        if self.shared.recipe:
            report.folders = [f"{f}: {folder_contents(f)}" for f in self.shared.sources.values()]
        report.unreadable = [line for lines in self.faults.values() for line in lines]
        report.earlier = sorted(self.earlier.names)
        return report

    def _sound(self) -> list[_Cell]:
        return [cell for cell in self.cells if cell.failure is None]

    def _calls(self, bar: tqdm) -> Iterator[Any]:
        # One class at a time, so that a hundred tasks do not sit in memory together.
        for name in self.shared.classes:
            if not (cells := [cell for cell in self._sound() if cell.name == name]):
                continue
            try:
                task = make_task(self.tables[name], self.tables[self.shared.background])
                _warn_of_few_labels(task, min(c.plan.settings.labeled_fraction for c in cells))
            except ValueError as error:
                for cell in cells:
                    cell.failure = str(error)
                continue
            calls = [call for cell in cells for call in cell.run.calls(task)]
            bar.update(sum(len(cell.run.done) for cell in cells))
            # By seed, so that one worker gets the settings of a split, and shares their fits.
            yield from sorted(calls, key=lambda call: call[0][1])

    def _bar(self, title: str, total: int, unit: str) -> tqdm:
        return progress.bar(title, self.progress and total > 0, total=total, unit=unit)

    def _finish(self, cell: _Cell) -> None:
        self._write_notebook(cell)
        if cell.failure is None:
            background, rows = self.shared.background, cell.run.rows()
            settings = {"name": cell.name, "background": background}
            settings |= {"recipe": self.tables[background].recipe, **cell.plan.parameters}
            self.output.write(cell.results_file, results_text(rows, settings))
            self.earlier.renewed(cell.notebook_file, cell.results_file)
            cell.rows = rows

    def _write_notebook(self, cell: _Cell) -> None:
        """Execute the class's notebook, unless the one on disk is current."""
        name, parameters = cell.notebook_file, self._notebook_parameters(cell)
        template = notebook.fill_template({"name": cell.name})
        key = joblib.hash([cell.run.key, parameters, nbformat.writes(template)], "sha1")
        path = self.output.path / name
        if not path.exists() or nbformat.read(path, as_version=4).metadata.get("svm2k_run") != key:
            path.parent.mkdir(parents=True, exist_ok=True)
            data = cell.plan.data if cell.plan.recipe else None
            environment = {PICTURES_VARIABLE: str(data.resolve()) if data else ""}
            executed, error = notebook.execute(template, parameters, path.parent, environment)
            if error is None:
                executed.metadata["svm2k_run"] = key
            else:
                if (self.output.path / cell.results_file).exists():
                    name = f"failed/{name}"  # the earlier notebook stays with its results
                cell.failure = f"its notebook, {self.output.path / name}, stopped with {error}"
            self.output.write(name, nbformat.writes(executed) + "\n")
        if cell.failure is None:
            self.output.discard(f"failed/{name}")

    def _notebook_parameters(self, cell: _Cell) -> dict[str, Any]:
        """Paths are relative to the notebook, which therefore still runs after the folder moves."""
        plan, home = cell.plan, posixpath.dirname(cell.notebook_file)
        parameters = {"name": cell.name, "background": plan.background, **plan.parameters}
        parameters["store"] = posixpath.relpath(_STORE, home)
        if not plan.data:
            return parameters | {"features": plan.features}
        parameters["table"] = posixpath.relpath(_features_file(cell.name), home)
        parameters["background_table"] = posixpath.relpath(_features_file(plan.background), home)
        if plan.recipe and (data := _path_without_parents(plan.data, self.output.path / home)):
            parameters["data"] = data
        return parameters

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
