"""Recipes, which turn a picture into views: the two that come with svm2k, and a user's own."""

import hashlib
import inspect
import pkgutil
import runpy
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svm2k.images import _halves as halves
from svm2k.images import _keypoints as keypoints
from svm2k.images import _reading as reading

_BUILT_IN = {"halves": halves, "keypoints": keypoints}
# A function that takes a picture and returns one vector for each view.
FeatureFunction = Callable[[NDArray], Sequence[ArrayLike]]
RecipeOrFunction = str | FeatureFunction


@dataclass(frozen=True)
class Recipe:
    """What a worker needs to describe a picture.

    `features` is the name of a built-in recipe, the text ``module:function``, or a function. The
    module is looked for in `folder` first. Tables can be joined only if they have the same
    `fingerprint`.
    """

    features: RecipeOrFunction
    fingerprint: str
    folder: str = ""

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.features, str) and self.features in _BUILT_IN

    def views(self, content: bytes, grey: NDArray) -> list[NDArray]:
        """Describe the image file with these bytes, whose gray levels are `grey`."""
        if callable(self.features):
            function = self.features
        elif self.is_built_in:
            return list(_BUILT_IN[self.features].describe(grey))
        else:
            function = _load_function(self.features, self.folder, self.fingerprint)
        first_parameter = next(iter(inspect.signature(function).parameters), None)
        picture = (
            grey.copy() if first_parameter in ("grey", "gray") else reading.read_color(content)
        )
        try:
            views = function(picture)
        except Exception as error:
            raise ValueError(f"{_name(function)} raised {error!r}") from error
        return _checked_views(views, _name(function))


def find_recipe(features: RecipeOrFunction) -> Recipe:
    """Look a recipe up, and import a user's function now, so that a mistake shows at once."""
    if callable(features):
        return Recipe(features, _name(features))
    if isinstance(features, str) and features.lower() in _BUILT_IN:
        return Recipe(features.lower(), _BUILT_IN[features.lower()].fingerprint())
    module_name, _, function_name = str(features).rpartition(":")
    if not (module_name and function_name):
        raise ValueError(
            f"unknown features {features!r}; give {', '.join(_BUILT_IN)}, or module:function"
        )
    folder = Path.cwd()
    if module_name.endswith(".py"):
        path = Path(module_name).expanduser().absolute()
        folder, module_name = path.parent, path.stem
    reference = f"{module_name}:{function_name}"
    try:
        source = _own_file(module_name, folder) or _imported_file(module_name, folder)
        fingerprint = f"{reference} {hashlib.sha256(source.read_bytes()).hexdigest()[:16]}"
        _load_function(reference, str(folder), fingerprint)
    except Exception as error:  # The user's module may raise anything.
        raise ValueError(f"the features {reference} cannot be imported: {error!r}") from error
    return Recipe(reference, fingerprint, str(folder))


@lru_cache(maxsize=1)
def _load_function(reference: str, folder: str, fingerprint: str) -> FeatureFunction:
    """A file in `folder` runs once for each `fingerprint`. Other modules are imported as usual."""
    module_name, function_name = reference.split(":")
    _make_importable(Path(folder))
    file = _own_file(module_name, Path(folder))
    names = runpy.run_path(str(file), run_name=module_name) if file else None
    function = names.get(function_name) if names else pkgutil.resolve_name(reference)
    if not callable(function):
        raise AttributeError(f"{module_name} has no function named {function_name!r}")
    return function


def _own_file(module_name: str, folder: Path) -> Path | None:
    file = folder / f"{module_name}.py"
    return file if file.is_file() else None


def _imported_file(module_name: str, folder: Path) -> Path:
    _make_importable(folder)
    return Path(inspect.getfile(pkgutil.resolve_name(f"{module_name}:")))


def _make_importable(folder: Path) -> None:
    # At the end of the path, a stray file in the folder cannot hide an installed package.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def recipe_name(fingerprint: str) -> str | None:
    """Which built-in recipe has this fingerprint, or had it in an earlier release, if any."""
    if fingerprint == keypoints.EARLIER_FINGERPRINT:
        return "keypoints"
    return next((name for name in _BUILT_IN if _BUILT_IN[name].fingerprint() == fingerprint), None)


def _name(function: FeatureFunction) -> str:
    return getattr(function, "__qualname__", type(function).__name__)


def _checked_views(views: object, name: str) -> list[NDArray]:
    if not isinstance(views, tuple | list) or len(views) < 2:
        shape = f" of shape {views.shape}" if hasattr(views, "shape") else ""
        raise ValueError(
            f"{name} must return its views as a tuple of two vectors or more; "
            f"got a {type(views).__name__}{shape}"
        )
    vectors = [np.asarray(view, dtype=np.float64) for view in views]
    for number, vector in enumerate(vectors, start=1):
        if vector.ndim != 1 or not vector.size:
            raise ValueError(f"view {number} of {name} must be a vector; got shape {vector.shape}")
        if not np.isfinite(vector).all():
            raise ValueError(f"view {number} of {name} holds NaN or infinity")
    return vectors
