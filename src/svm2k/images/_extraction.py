"""From image files to feature tables: in parallel, each distinct file once, through a cache."""

import hashlib
import io
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import platformdirs
from numpy.typing import NDArray

from svm2k._utils.cache import DiskCache
from svm2k._utils.parallel import run_all, workers
from svm2k._utils.progress import bar
from svm2k._utils.provenance import code_fingerprint, versions
from svm2k.images import _halves as halves
from svm2k.images._collections import image_files
from svm2k.images._feature_table import FeatureTable
from svm2k.images._reading import read_grey
from svm2k.images._recipes import Recipe, RecipeOrFunction, find_recipe

SMALLEST_USEFUL_SIDE = 16
# A range of less than half of one of 255 gray levels can only be rounding.
FLAT_CONTRAST = 0.002
_IMAGES_AT_A_TIME = 4


@dataclass(frozen=True)
class Description:
    """One image's views, its height and width, and its sharpness and range of gray levels."""

    views: list[NDArray]
    size: NDArray
    sharpness: NDArray
    contrast: NDArray

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, self.size, self.sharpness, self.contrast, *self.views)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            size, sharpness, contrast, *views = arrays.values()
        return cls(views, size, sharpness, contrast)


@dataclass
class DescribedFiles:
    """Each file's checksum, each checksum's description, and why other files have none."""

    checksums: dict[Path, str] = field(default_factory=dict)
    by_checksum: dict[str, Description] = field(default_factory=dict)
    read_errors: dict[Path, str] = field(default_factory=dict)
    content_errors: dict[str, str] = field(default_factory=dict)  # by checksum

    def faults(self, paths: Sequence[Path]) -> list[str]:
        """One line for each of these files that has no description, with the reason."""
        lines = []
        for path in paths:
            if path in self.read_errors:
                lines.append(f"{path}: {self.read_errors[path]}")
            elif self.checksums[path] in self.content_errors:
                lines.append(f"{path}: {self.content_errors[self.checksums[path]]}")
        return lines

    def rows(self, paths: Sequence[Path]) -> list[Description]:
        return [self.by_checksum[self.checksums[path]] for path in paths]


def extract_table(
    folder: str | os.PathLike[str],
    *,
    features: RecipeOrFunction = "halves",
    jobs: int = 1,
    cache: str | os.PathLike[str] | None = None,
    progress: bool = False,
) -> FeatureTable:
    """Compute both views of every image in one class folder.

    A flat or tiny image keeps its row, with a warning.

    Parameters
    ----------
    folder : path
        The images, in this folder and its subfolders. The table takes the folder's name.
    features : str or callable
        The recipe, which is the way to turn a picture into two views. ``"keypoints"`` counts visual
        words at interest points, and is our reconstruction of the paper's features. ``"halves"``
        describes the left and the right of the picture (see :func:`describe`). You can also give
        your own function, either itself or as the text ``"module:function"``. It gets a picture as
        an array of shape (height, width, 3), with red, green and blue from 0 to 1, and returns a
        tuple of vectors. If its parameter is named ``grey`` or ``gray``, it gets gray levels
        instead. Your function's values are never cached.
    jobs : int
        The number of processes; -1 uses every core.
    cache : path, optional
        Where each image's features are kept, under the checksum of the file and of the recipe.
        The default is the folder that ``SVM2K_CACHE`` names, or else the user's cache folder.
    progress : bool
        Whether to draw a progress bar.

    Returns
    -------
    FeatureTable
        One row for each image, in the order of their paths.

    Raises
    ------
    ValueError
        If there is no image, or if any cannot be read. The message names them all.
    """
    name, recipe = Path(os.path.abspath(folder)).name, find_recipe(features)
    with workers(jobs):
        tables, faults = extract_tables({name: Path(folder)}, recipe, cache, progress)
    if faults:
        raise ValueError(unreadable_message(faults[name]))
    return tables[name]


def extract_tables(
    folders: Mapping[str, Path],
    recipe: Recipe,
    cache: str | os.PathLike[str] | None,
    progress: bool,
) -> tuple[dict[str, FeatureTable], dict[str, list[str]]]:
    """Return the tables of the readable folders, and the unreadable files of the others.

    All folders share one queue, so no worker idles at the end of a class.
    """
    files = {name: image_files(folder) for name, folder in folders.items()}
    for name, paths in files.items():
        if not paths:
            raise ValueError(f"{folders[name]} holds no image")
    everything = [path for paths in files.values() for path in paths]
    described = describe_files(everything, recipe, cache, progress)

    tables, faults = {}, {}
    for name, paths in files.items():
        if unreadable := described.faults(paths):
            faults[name] = unreadable
            continue
        rows = described.rows(paths)
        views = stack_views(paths, rows)
        if len(views) != 2:
            raise ValueError(
                f"the paper's experiment takes two views, but {recipe.features} gives {len(views)}"
            )
        tables[name] = FeatureTable(
            name=name,
            views=(views[0], views[1]),
            files=tuple(path.relative_to(folders[name]).as_posix() for path in paths),
            checksums=tuple(described.checksums[path] for path in paths),
            sizes=np.array([row.size for row in rows]),
            sharpness=np.array([row.sharpness for row in rows]),
            recipe=recipe.fingerprint,
        )
    return tables, faults


def unreadable_message(faults: list[str]) -> str:
    """Join the lines that `extract_tables` gives for unreadable files into one message."""
    heading = f"{len(faults)} image(s) cannot be read or described; mend or remove them:"
    return "\n  ".join([heading, *faults])


def stack_views(paths: Sequence[Path], rows: Sequence[Description]) -> list[NDArray]:
    """One table for each view, with a row for each image."""
    lengths = [[len(view) for view in row.views] for row in rows]
    for path, found in zip(paths, lengths, strict=True):
        if found != lengths[0]:
            raise ValueError(
                f"the views of {paths[0]} have the lengths {lengths[0]}, but those of {path} have "
                f"{found}; bring the pictures to one size in your function"
            )
    _warn_of_featureless(paths, rows)
    return [np.stack(views) for views in zip(*(row.views for row in rows), strict=True)]


def _warn_of_featureless(paths: Sequence[Path], rows: Sequence[Description]) -> None:
    lines = []
    for path, row in zip(paths, rows, strict=True):
        if row.size.min() < SMALLEST_USEFUL_SIDE:
            lines.append(f"{path}: only {row.size[1]} x {row.size[0]} pixels")
        elif row.contrast < FLAT_CONTRAST:
            lines.append(f"{path}: flat, of one shade all over")
    if lines:
        heading = f"{len(lines)} image(s) have next to no detail, but keep their rows:"
        warnings.warn("\n  ".join([heading, *lines]), stacklevel=5)


def describe_files(
    paths: Sequence[Path], recipe: Recipe, cache: str | os.PathLike[str] | None, progress: bool
) -> DescribedFiles:
    """Describe the files, on the workers of the enclosing `workers` block.

    A file that cannot be described is recorded with its error, and does not stop the others.
    """
    described = DescribedFiles()
    store = _open_cache(recipe, cache)
    missing: dict[str, Path] = {}
    for path in paths:
        try:
            checksum = file_checksum(path)
        except OSError as error:
            described.read_errors[path] = error.strerror or str(error)
            continue
        described.checksums[path] = checksum
        if store and (entry := store.get(checksum)):
            described.by_checksum[checksum] = Description.from_bytes(entry)
        else:
            missing[checksum] = path
    if not missing:
        return described

    def calls() -> Iterator[tuple[str, tuple[bytes, str, Recipe]]]:
        # Workers get the bytes, since they may be on a machine that lacks the files.
        for checksum, path in missing.items():
            yield checksum, (path.read_bytes(), checksum, recipe)

    n_done = len(paths) - len(missing)
    with bar("Features", progress, total=len(paths), initial=n_done, unit="image") as counter:
        for outcome in run_all(_describe, calls(), _IMAGES_AT_A_TIME):
            if outcome.error is None:
                described.by_checksum[outcome.key] = outcome.value
                if store:
                    store.put(outcome.key, outcome.value.to_bytes())
            else:
                described.content_errors[outcome.key] = outcome.error
            counter.update()
    return described


def file_checksum(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise OSError("not a regular file")  # opening a pipe would wait for ever
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _describe(content: bytes, checksum: str, recipe: Recipe) -> Description:
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ValueError("changed while it was being read")
    grey = read_grey(content)
    return Description(
        views=recipe.views(content, grey),
        size=np.asarray(grey.shape),
        sharpness=np.asarray(halves.sharpness(grey)),
        contrast=np.asarray(np.ptp(grey)),
    )


def _open_cache(recipe: Recipe, folder: str | os.PathLike[str] | None) -> DiskCache | None:
    """The cache of a recipe's descriptions, or None if they must not be cached.

    A user's function can depend on anything, such as a file of weights, so no key could tell
    that its values still hold.
    """
    if not recipe.is_built_in:
        return None
    root = folder or os.environ.get("SVM2K_CACHE") or platformdirs.user_cache_dir("svm2k")
    libraries = [versions()[name] for name in ("numpy", "scipy", "scikit-image", "pillow")]
    depends_on = [recipe.fingerprint, code_fingerprint("images/*.py"), libraries]
    return DiskCache(Path(root, "features"), depends_on=depends_on, what="features")
