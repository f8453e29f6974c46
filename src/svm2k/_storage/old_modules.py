"""All that exists only so that pickles of format 1 still open.

They name private modules. `register_old_modules` keeps those module names importable,
and `models.upgrade` turns the objects that they yield into today's.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_STORED = "_storage.format_1"
# The old module, and where each name that was taken from it is found.
_OLD_MODULES = {
    "views": {"Layout": _STORED},
    "_view_space": {"ViewSpace": _STORED},
    "_kernel_functions": {"Kernel": "_views.kernel_functions"},
    "_grams": dict.fromkeys(["DenseGram", "FactorGram", "LazyGram"], "_views.grams"),
    "selection.scaling": {"Scaling": "_views.scaling"},
    "selection.diffusion": {"DiffusionMap": _STORED},
    "selection.averaging": {"Average": _STORED},
    "selection.runs": dict.fromkeys(["Model", "Setting"], _STORED),
    "selection.features": dict.fromkeys(["GivenFeatures", "LearnedFeatures", "Space"], _STORED),
}
_MOVED = {
    "_input.sample": "_data.training_set",
    "_input.settings": "_utils.checks",
    "_model": "_training.model",
    "_calibration": "_training.calibration",
    "estimator": "_estimators.svm2k",
    "selection.search": "_estimators.svm2k_cv",
    "selection.splitter": "_estimators.labeled_kfold",
    "_probabilities": "_estimators.probabilities",
    "selection.label_free": "bounds._label_free",
    "selection.grid": "_search.candidates",
    "_input.cells": "_data.cells",
    "_input.tables": "_data.tables",
    "_input.markers": "_data.markers",
    "_input.columns": "_data.columns",
    "_input.layout": "_data.layout",
    "_input.labels": "_data.labels",
    "_view.diffusion": "_views.diffusion",
    "_view.grams": "_views.grams",
    "_view.kernel_functions": "_views.kernel_functions",
    "_view.components": "_views.components",
    "_view.learning": "_views.learning",
    "_view.canonical": "_views.canonical",
    "_view.scaling": "_views.scaling",
    "_view.view": "_views.view",
    "_view.validation": "_views.validation",
    "selection.jobs": "_search.jobs",
    "selection.ensemble": "_search.ensemble",
    "selection.scalings": "_search.scalings",
    "selection.stacking": "_search.stacking",
    "images.transformer": "images._transformer",
}


def register_old_modules() -> None:
    for name, homes in _OLD_MODULES.items():
        module = sys.modules[f"svm2k.{name}"] = ModuleType(f"svm2k.{name}")
        vars(module)["__getattr__"] = partial(_find, homes)
    for name in ("_input", "_view", "selection", *_MOVED):
        module = sys.modules[f"svm2k.{name}"] = ModuleType(f"svm2k.{name}")
        vars(module)["__getattr__"] = partial(_find_moved, name)


def _find_moved(module: str, name: str) -> Any:
    if name.startswith("__") or module not in _MOVED:
        raise AttributeError(name)
    return getattr(import_module(f"svm2k.{_MOVED[module]}"), name)


def _find(homes: dict[str, str], name: str) -> Any:
    if name not in homes:
        raise AttributeError(name)
    return getattr(import_module(f"svm2k.{homes[name]}"), name)
