"""Importing a user's function as its files are now, whatever Python has imported before."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from types import ModuleType

from numpy.typing import ArrayLike, NDArray

# A function that takes a picture and returns one vector for each view.
FeatureFunction = Callable[[NDArray], Sequence[ArrayLike]]

# The one folder, if any, that `_keep_on_path` has added to `sys.path`.
_folders_on_path: list[str] = []


@lru_cache(maxsize=1)
def load_function(reference: str, folder: str, run: str) -> tuple[FeatureFunction, str]:
    """The function that ``module:function`` names, and a hash of the user's files that it ran.

    Each process imports it once for each value of `run`.
    """
    module_name, function_name = reference.split(":")
    imported_before = _take_out_modules_of(folder)
    # Python would take cached bytecode for current after a quick edit of the same length.
    writes_no_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise ValueError(f"the features {reference} cannot be imported: {error!r}") from error
    finally:
        sys.dont_write_bytecode = writes_no_bytecode
        own = _take_out_modules_of(folder)
        sys.modules.update(imported_before)
        sys.path.remove(folder)
    _keep_on_path(folder)
    function = getattr(module, function_name, None)
    if not callable(function):
        raise ValueError(f"{module} has no function named {function_name!r}")
    files = {Path(inspect.getfile(one)) for one in (module, *own.values()) if one.__file__}
    sources = b"".join(path.read_bytes() for path in sorted(files))
    return function, hashlib.sha256(sources).hexdigest()[:16]


def _keep_on_path(folder: str) -> None:
    """Keep the folder importable, for the imports that the function makes when it is called.

    It goes at the end of `sys.path`, where a stray file cannot hide an installed package.
    """
    if _folders_on_path:
        previous = _folders_on_path.pop()
        if previous in sys.path:
            sys.path.remove(previous)
    sys.path.append(folder)
    _folders_on_path.append(folder)


def _take_out_modules_of(folder: str) -> dict[str, ModuleType]:
    """Remove from `sys.modules` all that an import would find in the folder, and return it."""
    files = {path.stem for path in Path(folder).glob("*.py")} - {"__main__"}
    subfolders = {path.name for path in Path(folder).iterdir() if path.is_dir()} - {"svm2k"}

    def is_own(name: str) -> bool:
        top = name.partition(".")[0]
        if top in files:
            return True
        if top not in subfolders:
            return False
        # A subfolder may merely share its name with an installed package.
        package_folders = getattr(sys.modules.get(top), "__path__", ())
        return Path(folder, top) in map(Path, package_folders)

    own_names = [name for name in list(sys.modules) if is_own(name)]
    return {name: sys.modules.pop(name) for name in own_names}
