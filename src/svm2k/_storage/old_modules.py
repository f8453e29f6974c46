"""The module paths that pickles of formats 1 and 2 name, which no longer exist.

Those formats pickled the package's internal classes. While such a pickle loads, each of them
becomes an `OldObject`, which only holds its attributes until the migrations read them.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

# Each old module, with the internal classes that it held.
_OLD_MODULES = {
    "estimator": [],
    "selection": [],
    "selection.search": [],
    "selection.splitter": [],
    "images.features": [],
    "images.transformer": [],
    "_calibration": ["Calibration"],
    # Format 1 only.
    "views": ["Layout"],
    "_view_space": ["ViewSpace"],
    "_kernel_functions": ["Kernel"],
    "_grams": ["DenseGram", "FactorGram", "LazyGram"],
    "selection.scaling": ["Scaling"],
    "selection.diffusion": ["DiffusionMap"],
    "selection.averaging": ["Average"],
    "selection.runs": ["Model", "Setting"],
    "selection.features": ["GivenFeatures", "LearnedFeatures", "Space"],
    # Format 2 only.
    "_input": [],
    "_input.layout": ["Layout"],
    "_model": ["FittedModel"],
    "_probabilities": ["Calibrations"],
    "problem._certificate": ["Certificate", "Solution"],
    "_view": [],
    "_view.components": ["Components"],
    "_view.diffusion": ["DiffusionMap"],
    "_view.kernel_functions": ["Kernel"],
    "_view.scaling": ["Scaling"],
    "_view.view": ["Expansion", "View"],
    "selection.ensemble": ["Average", "Ensemble", "Evidence", "Member"],
    "selection.stacking": ["HeldOut"],
}
# The public names that those modules held, and where they are now.
_PUBLIC_HOMES = {
    "SVM2K": "svm2k",
    "SVM2KCV": "svm2k",
    "LabeledKFold": "svm2k",
    "PictureViews": "svm2k.images",
    "describe": "svm2k.images",
}


class OldObject:
    """The attributes of an instance of a class that no longer exists."""


class OldSpace(NamedTuple):
    """The one old class that was a tuple, and so cannot be an `OldObject`."""

    family: str
    ranks: tuple[int | None, int | None]


def register_old_modules() -> None:
    for name, classes in _OLD_MODULES.items():
        module = sys.modules[f"svm2k.{name}"] = ModuleType(f"svm2k.{name}")
        vars(module)["__getattr__"] = partial(_find_class, classes)


def _find_class(internal_classes: list[str], name: str) -> type:
    if name in _PUBLIC_HOMES:
        return getattr(import_module(_PUBLIC_HOMES[name]), name)
    if name in internal_classes:
        return OldSpace if name == "Space" else OldObject
    raise AttributeError(name)
