"""Feature tables: the two views of every image of one class, and the tasks made from them."""

from __future__ import annotations

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svm2k._utils.files import atomic_write

__all__ = ["FeatureTable", "Task", "bundled_names", "load_bundled", "load_task", "make_task"]

FORMAT_VERSION = 1
_COLLECTION = Path(__file__).parent / "data" / "fergus2003"
BUNDLED = {"halves": _COLLECTION, "keypoints": _COLLECTION / "keypoints"}
_MAX_LEVELS = 256


@dataclass(frozen=True, eq=False, repr=False)
class FeatureTable:
    """The features of one class folder, one row an image.

    Attributes
    ----------
    name : str
        The class.
    views : tuple of two arrays, each of shape (n, n_features of that view)
        What the recipe made of each image.
    files : tuple of str
        Each image's file name.
    checksums : tuple of str
        The SHA-256 of each file's bytes.
    sizes : array of shape (n, 2)
        Height and width in pixels, before resizing; zero if unknown. For the size-only baseline.
    sharpness : array of shape (n,)
        For the sharpness-only baseline.
    recipe : str
        The fingerprint of the recipe that computed the views.
    credit : str
        Who collected the images.
    """

    name: str
    views: tuple[NDArray, NDArray]
    files: tuple[str, ...]
    checksums: tuple[str, ...]
    sizes: NDArray
    sharpness: NDArray
    recipe: str
    credit: str = ""

    def __post_init__(self) -> None:
        n = len(self.files)
        shapes = [np.shape(view) for view in self.views]
        if len(shapes) != 2 or any(len(shape) != 2 or shape[0] != n for shape in shapes):
            raise ValueError(f"{n} files need two views of {n} rows each; got shapes {shapes}.")
        others = (len(self.checksums), np.shape(self.sizes), np.shape(self.sharpness))
        if others != (n, (n, 2), (n,)):
            raise ValueError(
                f"{n} files need {n} checksums, sizes of shape {(n, 2)} and sharpness of shape "
                f"{(n,)}; got {others[0]}, {others[1]} and {others[2]}."
            )
        if not all(np.isfinite(a).all() for a in (*self.views, self.sizes, self.sharpness)):
            raise ValueError(f"The table of {self.name!r} holds NaN or infinity.")

    @classmethod
    def from_arrays(
        cls, name: str, views: Sequence[ArrayLike], files: Sequence[str] | None = None
    ) -> FeatureTable:
        """Make a table of features that were computed elsewhere.

        No row counts as a duplicate of another, and the baselines on size and sharpness are
        left out of its results.

        Parameters
        ----------
        name : str
            The class.
        views : two arrays, each of shape (n, n_features of that view)
            The features of the class's n examples.
        files : sequence of str, optional
            A name for each row; by default its number.
        """
        if len(views) != 2:
            raise ValueError(f"A feature table holds two views; got {len(views)}.")
        first, second = (_dense_table(view, number) for number, view in enumerate(views, start=1))
        n = len(first)
        content = hashlib.sha256(first.tobytes() + second.tobytes()).hexdigest()
        return cls(
            name=str(name),
            views=(first, second),
            files=tuple(map(str, range(n) if files is None else files)),
            checksums=tuple(f"{content}:{row}" for row in range(n)),
            sizes=np.zeros((n, 2), dtype=int),
            sharpness=np.zeros(n),
            recipe="arrays",
        )

    def __len__(self) -> int:
        return len(self.files)

    def __repr__(self) -> str:
        widths = " + ".join(str(view.shape[1]) for view in self.views)
        return f"FeatureTable({self.name!r}, {len(self)} images, {widths} features)"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table to an ``.npz`` file, atomically and without loss."""
        atomic_write(Path(path), self.to_bytes())

    def to_bytes(self) -> bytes:
        header = {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "recipe": self.recipe,
            "credit": self.credit,
            "files": self.files,
            "checksums": self.checksums,
        }
        arrays: dict = {
            "header": np.frombuffer(json.dumps(header).encode("ascii"), dtype=np.uint8),
            "sizes": self.sizes,
            "sharpness": self.sharpness,
        }
        for k, view in enumerate(self.views, start=1):
            # A view takes few distinct values, so one byte an entry is usually enough.
            levels, codes = np.unique(view, return_inverse=True)
            if len(levels) <= _MAX_LEVELS:
                arrays[f"levels{k}"] = levels
                view = codes.reshape(view.shape).astype(np.uint8)
            arrays[f"view{k}"] = view
        buffer = io.BytesIO()
        np.savez_compressed(buffer, **arrays)
        return buffer.getvalue()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> FeatureTable:
        """Read a table that :meth:`save` wrote.

        Raises
        ------
        ValueError
            If the file is damaged, is no feature table, or has another format version.
        """
        content = io.BytesIO(Path(path).read_bytes())
        try:
            with np.lib.npyio.NpzFile(content, allow_pickle=False) as stored:
                header = json.loads(stored["header"].tobytes())
                version = header["format_version"]
                if version == FORMAT_VERSION:
                    return cls(
                        name=header["name"],
                        views=(_read_view(stored, 1), _read_view(stored, 2)),
                        files=tuple(header["files"]),
                        checksums=tuple(header["checksums"]),
                        sizes=stored["sizes"],
                        sharpness=stored["sharpness"],
                        recipe=header["recipe"],
                        credit=header["credit"],
                    )
        except (zipfile.BadZipFile, zlib.error, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged, or is not a feature table: {error}") from error
        raise ValueError(
            f"{path} has format version {version}, and this svm2k reads version {FORMAT_VERSION}. "
            "Upgrade svm2k, or compute the table again."
        )


def _dense_table(view: ArrayLike, number: int) -> NDArray:
    # Imported here, so that the processes that only describe pictures start quickly.
    from svm2k._data.tables import as_table
    from svm2k._views.grams import dense_block

    return dense_block(as_table(view, f"view {number}")).copy()


def _read_view(stored: np.lib.npyio.NpzFile, k: int) -> NDArray:
    view = stored[f"view{k}"]
    return stored[f"levels{k}"][view] if f"levels{k}" in stored else view


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """One class against the background, with exact duplicates dropped.

    Attributes
    ----------
    name : str
        The object class.
    views : list of two arrays
        The features, with the objects' rows first.
    y : array of shape (n,)
        +1 for an object, -1 for background.
    sizes, sharpness : arrays
        As in :class:`FeatureTable`.
    n_dropped : int
        How many files were left out as duplicates.
    recipe : str
        The fingerprint of the recipe that computed the views.
    files, checksums : tuple of str
        Each row's file within its class's folder, and the SHA-256 of its bytes.
    """

    name: str
    views: list[NDArray]
    y: NDArray
    sizes: NDArray
    sharpness: NDArray
    n_dropped: int = 0
    recipe: str = ""
    files: tuple[str, ...] = ()
    checksums: tuple[str, ...] = ()

    @property
    def fingerprint(self) -> str:
        """A short hash of the recipe, the images and their classes. Results carry it."""
        content = json.dumps([self.recipe, self.checksums, self.y.tolist()])
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def __repr__(self) -> str:
        counts = f"{np.sum(self.y > 0)} objects, {np.sum(self.y < 0)} backgrounds"
        return f"Task({self.name!r}, {counts})"


def make_task(objects: FeatureTable, background: FeatureTable) -> Task:
    """Join two tables into a binary task.

    Of several identical files in one class the first is kept. A file that is in both
    classes has no right label, so every copy of it is dropped.
    """
    if objects.recipe != background.recipe:
        raise ValueError(
            f"The tables of {objects.name!r} and {background.name!r} come from different recipes "
            f"({objects.recipe} and {background.recipe}). Compute both with the same features."
        )
    tables = (objects, background)
    widths = [[view.shape[1] for view in table.views] for table in tables]
    if widths[0] != widths[1]:
        raise ValueError(
            f"The views of {objects.name!r} have {widths[0]} columns, but those of "
            f"{background.name!r} have {widths[1]}."
        )
    classes_holding = Counter(checksum for table in tables for checksum in set(table.checksums))
    checksums, files = objects.checksums + background.checksums, objects.files + background.files
    first_rows = np.sort(np.unique(checksums, return_index=True)[1])
    keep = [row for row in first_rows if classes_holding[checksums[row]] == 1]
    y = np.repeat([1, -1], [len(objects), len(background)])[keep]
    if len(set(y)) < 2:
        raise ValueError(
            f"{objects.name!r} and {background.name!r} must each hold images that the other lacks."
        )
    return Task(
        name=objects.name,
        views=[np.vstack([table.views[k] for table in tables])[keep] for k in (0, 1)],
        y=y,
        sizes=np.vstack([table.sizes for table in tables])[keep],
        sharpness=np.concatenate([table.sharpness for table in tables])[keep],
        n_dropped=len(checksums) - len(keep),
        recipe=objects.recipe,
        files=tuple(files[row] for row in keep),
        checksums=tuple(checksums[row] for row in keep),
    )


def bundled_folder(features: str) -> Path:
    if str(features).lower() not in BUNDLED:
        raise ValueError(
            f"Only the features {' and '.join(BUNDLED)} come with svm2k; {features!r} needs a "
            "folder of images."
        )
    return BUNDLED[features.lower()]


def bundled_names() -> tuple[str, ...]:
    """The classes whose tables come with the package, the background included."""
    return tuple(sorted(path.stem for path in _COLLECTION.glob("*.npz")))


def load_bundled(name: str, features: str = "halves") -> FeatureTable:
    """Load a table of the collection of Fergus, Perona and Zisserman, in any letter case.

    ``features`` is the recipe, ``"halves"`` or ``"keypoints"``.
    """
    _check_class(name, bundled_names())
    return FeatureTable.load(bundled_folder(features) / f"{name.lower()}.npz")


def load_task(
    name: str | FeatureTable,
    features: str | None = None,
    *,
    background: str | FeatureTable = "background",
) -> Task:
    """Load one class against the background, each from a bundled table or from your own.

    Parameters
    ----------
    name : str or FeatureTable
        ``"airplanes"``, ``"faces"`` or ``"motorbikes"``, in any letter case; or a table.
    features : str, optional
        The recipe of the bundled tables, ``"halves"`` or ``"keypoints"``. By default it is the
        recipe of the table that is given, and ``"halves"`` if none is.
    background : str or FeatureTable
        The negative class, given in the same way.

    Returns
    -------
    Task
        The two tables, joined by :func:`make_task`.
    """
    if features is None:
        features = _recipe_of(name) or _recipe_of(background) or "halves"
    classes = list(bundled_names())
    if not isinstance(background, FeatureTable):
        background = load_bundled(background, features)
        classes.remove(background.name)
    if not isinstance(name, FeatureTable):
        _check_class(name, classes)
        name = load_bundled(name, features)
    return make_task(name, background)


def _recipe_of(source: str | FeatureTable) -> str | None:
    """Name the recipe that computed a table, if it is one that comes with svm2k."""
    if not isinstance(source, FeatureTable):
        return None
    # Imported here, because the recipes import scikit-image, which bundled tables do not need.
    from svm2k.images._recipes import recipe_name

    return recipe_name(source.recipe)


def _check_class(name: str, valid: Sequence[str]) -> None:
    if str(name).lower() not in valid:
        raise ValueError(f"Unknown class {name!r}. Valid classes: {', '.join(valid)}.")
