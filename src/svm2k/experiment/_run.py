"""One execution of the class notebook in a batch: its files, its parameters and its outcome."""

import json
import os
import posixpath
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import pandas as pd

from svm2k._utils.cache import DiskCache
from svm2k._utils.files import STATE
from svm2k._utils.provenance import versions
from svm2k.experiment._output import OutputFolder
from svm2k.experiment._plan import Plan, setting_name
from svm2k.experiment._template import TEMPLATE

STORE = f"{STATE}/splits"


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

    def count_finished_splits(self) -> int:
        if self.rows is not None or self.failure is not None:
            return len(self.plan.seeds)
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
