"""A feature table, which holds the two views of every image of one class, and its file."""

from __future__ import annotations

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from svm2k._utils.files import atomic_write
from svm2k._utils.levels import as_levels

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class FeatureTable:
    """The features of the images of one class, with one row for each image.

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
        A hash of the recipe that computed the views.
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
            packed = as_levels(view)
            if packed and packed[1].dtype == np.uint8:
                arrays[f"levels{k}"], view = packed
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
            If the file is damaged, is not a feature table, or has another format version.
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
