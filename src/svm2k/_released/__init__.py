"""All that exists only so that pickles of format 1 still open.

They name private modules. `register_old_modules` keeps those module names importable,
and `models.upgrade` turns the objects that they yield into today's.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

_STORED = "_released.models"
# The old module, and where each name that was taken from it is found.
_OLD_MODULES = {
    "views": {"Layout": _STORED},
    "_view_space": {"ViewSpace": _STORED},
    "_kernel_functions": {"Kernel": "_view.kernel_functions"},
    "_grams": dict.fromkeys(["DenseGram", "FactorGram", "LazyGram"], "_view.grams"),
    "_training": {"CollapseWarning": "_collapse"},
    "selection.scaling": {"Scaling": "_view.scaling"},
    "selection.diffusion": {"DiffusionMap": _STORED},
    "selection.averaging": {"Average": _STORED},
    "selection.runs": dict.fromkeys(["Model", "Setting"], _STORED),
    "selection.features": dict.fromkeys(["GivenFeatures", "LearnedFeatures", "Space"], _STORED),
}


def register_old_modules() -> None:
    for name, homes in _OLD_MODULES.items():
        module = sys.modules[f"svm2k.{name}"] = ModuleType(f"svm2k.{name}")
        vars(module)["__getattr__"] = partial(_find, homes)


def _find(homes: dict[str, str], name: str) -> Any:
    if name not in homes:
        raise AttributeError(name)
    return getattr(import_module(f"svm2k.{homes[name]}"), name)
