"""What the class notebook does, apart from drawing."""

import ast
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from svm2k._estimators.svm2k import SVM2K
from svm2k._utils.parallel import workers
from svm2k.experiment._choice import choose
from svm2k.experiment._collect import collect_splits
from svm2k.experiment._comparison import paired_difference
from svm2k.experiment._methods import METHODS, TITLES
from svm2k.experiment._parameters import default_parameters, read_parameters, read_value
from svm2k.experiment._plan import default_features, make_plan
from svm2k.experiment._protocol import make_model
from svm2k.experiment._results import load_results, save_results
from svm2k.experiment._split import draw_split
from svm2k.experiment._table import escape_markdown, interval_text
from svm2k.images._cache import file_checksum
from svm2k.images._collections import class_folders, match_class
from svm2k.images._extraction import unreadable_message
from svm2k.images._reading import read_color
from svm2k.images._recipes import recipe_name
from svm2k.images._tables import FeatureTable, Task, load_bundled, load_task, make_task

# The command names the pictures' folder in this way, so that its path stays out of the notebook.
PICTURES_VARIABLE = "SVM2K_PICTURES"
_INJECTED_HEADING = "# Parameters\n"


class ClassStudy:
    """One class against the background, as the class notebook's parameters describe it.

    Parameters
    ----------
    parameters : mapping
        The notebook's ``globals()``. :ref:`ch-command` lists the names that are read from it.

    Attributes
    ----------
    task : Task
    background : str
        The name of the negative class.
    seeds : list of int
    settings : Settings
    features : str
        The recipe's name, or "your own".
    title : str
        The two classes, as Markdown.
    """

    def __init__(self, parameters: Mapping[str, Any]) -> None:
        reject_unknown_parameters(parameters.get("In", ()))
        given = {name: parameters[name] for name in default_parameters() if name in parameters}
        read_parameters(given, None)  # a mistake shows before the features are computed
        self._parameters = dict(parameters)
        self._output = self._text("output")
        if self._output and Path(self._output).exists():
            _check_replaceable(self._output)

        self.background = str(parameters.get("background", "background"))
        self.task = self._load_task()
        self.features = recipe_name(self.task.recipe) or "your own"
        self.seeds, self.settings = read_parameters(given, self.features)
        name = self.task.name[:1].upper() + self.task.name[1:]
        other = "the background" if self.background.lower() == "background" else self.background
        self.title = escape_markdown(f"{name} against {other}")

    def fit_first_split(self) -> SVM2K:
        """Fit SVM_2K on the first split. Its ``labeled_`` marks the rows that have labels."""
        split, inductive = draw_split(self.task, self.seeds[0], self.settings)
        method = METHODS["svm2k"]
        # One thread, as in `collect`, so that rounding cannot lead to another choice.
        with threadpool_limits(1):
            chosen = choose(inductive or split, method, method.given(self.settings))
        model = make_model(replace(self.settings, **chosen))
        return model.fit(self.task.views, np.where(split.labeled, self.task.y, np.nan))

    def collect(self) -> pd.DataFrame:
        """Call :func:`collect_splits`, and save its rows if the parameter ``output`` is set."""
        rows = collect_splits(
            self.task, self.seeds, self.settings, store=self._text("store"), **self._workers()
        )
        if self._output:
            about = {"name": self.task.name, "recipe": self.task.recipe}
            save_results(self._output, rows, about | vars(self.settings))
        return rows

    def compare(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Lay the rows out as text: each method's scores, and SVM_2K's paired gain over it."""
        lines = {}
        for method, own in rows.groupby("method", sort=False):
            gain = paired_difference(rows, baseline=method).iloc[0]
            inductive = own["inductive_accuracy"].mean()
            lines[TITLES[method]] = {
                "Accuracy": f"{own['accuracy'].mean():.1f}",
                "Inductive": "" if np.isnan(inductive) else f"{inductive:.1f}",
                "Gain of SVM_2K": "" if method == "svm2k" else interval_text(*gain),
            }
        return pd.DataFrame.from_dict(lines, orient="index").rename_axis("Method")

    def picture(self, row: int) -> NDArray | None:
        """The picture of a row in color, or None unless ``data`` holds that very file."""
        data = self._text("data") or os.environ.get(PICTURES_VARIABLE)
        try:
            with warnings.catch_warnings(action="ignore"):  # it has warned of empty folders once
                folders = class_folders(data) if data else {}
            name = self.task.name if self.task.y[row] > 0 else self.background
            path = folders[match_class(name, folders)] / self.task.files[row]
            return read_color(path) if file_checksum(path) == self.task.checksums[row] else None
        except (OSError, ValueError):
            return None

    def _load_task(self) -> Task:
        name, features = self._parameters.get("name", "faces"), self._text("features")
        table, background_table = self._text("table"), self._text("background_table")
        if table or background_table or not self._text("data"):
            return read_task(name, self.background, table, background_table, features)
        if not isinstance(name, str):
            raise ValueError(f"papermill read the name as the number {name}; use -r name, not -p")
        plan = make_plan(Path(self._text("data")), [name], self.background, {}, features)
        with workers(**self._workers()):
            tables, faults = plan.load_tables(self._text("cache"), progress=False)
        if faults:
            raise ValueError(unreadable_message([x for lines in faults.values() for x in lines]))
        return make_task(tables[plan.classes[0]], tables[plan.background])

    def _text(self, name: str) -> str:
        """A path or an address, or nothing if it is empty or ``none``."""
        value = self._parameters.get(name, "")
        return "" if read_value(value) is None else str(value)

    def _workers(self) -> dict[str, Any]:
        jobs = read_value(self._parameters.get("jobs", 1))
        return {"jobs": jobs, "scheduler": self._text("scheduler")}


def read_task(
    name: object,
    background: object,
    table: object,
    background_table: object,
    features: str = "halves",
) -> Task:
    """Load each side from its file if one is given, or else from the bundled tables.

    With no `features`, a bundled table has the recipe of the file that it is joined to.
    papermill turns ``-p name 001`` into the number 1, so a file's own class name is used.
    """
    files = [FeatureTable.load(str(path)) if path else None for path in (table, background_table)]
    of_files = next((recipe_name(file.recipe) for file in files if file is not None), None)
    features = features.lower() or of_files or default_features(is_bundled=True)
    if files == [None, None] and str(background).lower() == "background":
        return load_task(str(name), features)
    objects, negatives = (
        load_bundled(str(bundled), features) if file is None else file
        for file, bundled in zip(files, (name, background), strict=True)
    )
    return make_task(objects, negatives)


def reject_unknown_parameters(history: Sequence[str]) -> None:
    """Stop on a mistyped parameter, for which papermill only warns and runs on the defaults.

    `history` is IPython's ``In``, seen from the cell that follows the parameters.
    """
    if len(history) < 3 or not history[-2].startswith(_INJECTED_HEADING):
        return
    valid = _assigned_names(history[-3])
    if unknown := [name for name in _assigned_names(history[-2]) if name not in valid]:
        raise ValueError(
            f"Unknown parameter {', '.join(map(repr, unknown))}. "
            f"Valid parameters: {', '.join(valid)}."
        )


def _assigned_names(source: str) -> list[str]:
    statements = (node for node in ast.parse(source).body if isinstance(node, ast.Assign))
    return [ast.unparse(statement.targets[0]) for statement in statements]


def _check_replaceable(path: str) -> None:
    try:
        load_results(path)
    except (OSError, ValueError):
        raise FileExistsError(
            f"{path} exists, and is not a results file of svm2k; choose another output"
        ) from None
