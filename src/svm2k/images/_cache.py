"""Describing image files in parallel, each distinct content once, through a cache on disk."""

import hashlib
import io
import os
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from svm2k._utils.files import atomic_write
from svm2k._utils.parallel import run_all
from svm2k._utils.progress import bar
from svm2k._utils.provenance import code_fingerprint, versions
from svm2k.images import _features as features
from svm2k.images._reading import read_grey
from svm2k.images._recipes import Recipe

_IMAGES_AT_A_TIME = 4


@dataclass(frozen=True)
class Description:
    """One image's views, its height and width, and its sharpness and range of grey levels."""

    views: list[NDArray]
    size: NDArray
    sharpness: NDArray
    contrast: NDArray


@dataclass
class Described:
    """Each file's checksum, each checksum's description, and why other files have none."""

    checksums: dict[Path, str] = field(default_factory=dict)
    by_checksum: dict[str, Description] = field(default_factory=dict)
    errors: dict[Path | str, str] = field(default_factory=dict)

    def faults(self, paths: Sequence[Path]) -> list[str]:
        reasons = ((path, self.errors.get(self.checksums.get(path, path))) for path in paths)
        return [f"{path}: {reason}" for path, reason in reasons if reason]

    def rows(self, paths: Sequence[Path]) -> list[Description]:
        return [self.by_checksum[self.checksums[path]] for path in paths]


def describe_files(
    paths: Sequence[Path], recipe: Recipe, cache: str | os.PathLike[str] | None, progress: bool
) -> Described:
    """Describe the files on the workers that are in force. A bad file fails alone."""
    described, store = Described(), _Store(recipe, cache)
    missing: dict[str, Path] = {}
    for path in paths:
        try:
            checksum = described.checksums[path] = file_checksum(path)
        except OSError as error:
            described.errors[path] = error.strerror or str(error)
            continue
        if description := described.by_checksum.get(checksum) or store.recall(checksum):
            described.by_checksum[checksum] = description
        else:
            missing[checksum] = path
    if not missing:
        return described

    def calls() -> Iterator[tuple[str, tuple[Any, ...]]]:
        # Workers get the bytes, since they may be on a machine that lacks the files.
        for checksum, path in missing.items():
            yield checksum, (path.read_bytes(), checksum, recipe)

    n_done = len(paths) - len(missing)
    with bar("Features", progress, total=len(paths), initial=n_done, unit="image") as counter:
        for outcome in run_all(_describe, calls(), _IMAGES_AT_A_TIME):
            if outcome.error is None:
                described.by_checksum[outcome.key] = outcome.value
                store.keep(outcome.key, outcome.value)
            else:
                described.errors[outcome.key] = outcome.error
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
    accidents = grey.shape, features.sharpness(grey), np.ptp(grey)
    return Description(recipe.views(content, grey), *map(np.asarray, accidents))


class _Store:
    """The cache's folder for one recipe."""

    def __init__(self, recipe: Recipe, cache: str | os.PathLike[str] | None) -> None:
        root = Path(cache or os.environ.get("SVM2K_CACHE") or platformdirs.user_cache_dir("svm2k"))
        libraries = [versions()[name] for name in ("numpy", "scipy", "scikit-image", "pillow")]
        key = repr([recipe.fingerprint, code_fingerprint("images/*.py"), libraries])
        self._folder = root / "features" / hashlib.sha256(key.encode()).hexdigest()[:16]
        # A user's function can depend on anything, such as a file of weights, so no key could
        # tell that its values still hold.
        self._is_used = self._writable = recipe.is_ours

    def recall(self, checksum: str) -> Description | None:
        if not self._is_used:
            return None
        try:
            with self._entry(checksum).open("rb") as stream, np.load(stream) as entry:
                size, sharpness, contrast, *views = entry.values()
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None
        return Description(views, size, sharpness, contrast)

    def keep(self, checksum: str, row: Description) -> None:
        if not self._writable:
            return
        content = io.BytesIO()
        np.savez(content, row.size, row.sharpness, row.contrast, *row.views)
        try:
            atomic_write(self._entry(checksum), content.getvalue())
        except OSError as error:
            self._writable = False
            warnings.warn(f"features are not being cached: {error}", stacklevel=2)

    def _entry(self, checksum: str) -> Path:
        return self._folder / checksum[:2] / f"{checksum}.npz"
