"""Finding the classes and the image files in a folder that has one subfolder per class."""

import os
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from svm2k._utils.files import STATE
from svm2k.images._reading import FORMATS

# MPO is a JPEG with further frames, which the JPEG decoder opens.
IMAGE_SUFFIXES = frozenset(
    suffix for suffix, name in Image.registered_extensions().items() if name in (*FORMATS, "MPO")
)
# Pictures that a user would expect to count, so passing over them deserves a warning.
_UNSUPPORTED_SUFFIXES = {
    *(".heic", ".heif", ".avif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".dcm", ".svg"),
    *(
        suffix
        for suffix, name in Image.registered_extensions().items()
        if Image.MIME.get(name, "").startswith("image/")
    ),
} - IMAGE_SUFFIXES
_SYSTEM_NAMES = frozenset(
    {"__macosx", "@eadir", "$recycle.bin", "system volume information", "thumbs.db", "desktop.ini"}
)

# Folder names in the archives of Fergus et al. and of Caltech 101, with the names used here.
_USUAL_NAMES = {
    "airplanes_side": "airplanes",
    "motorbikes_side": "motorbikes",
    "background_google": "background",
}


@dataclass(frozen=True)
class FolderContents:
    """The images in a folder and its subfolders, and the other files there."""

    images: list[Path]
    others: list[Path]

    @property
    def passed_over(self) -> dict[str, int]:
        """How many of the other files have each suffix, the commonest first."""
        return dict(Counter(map(_kind, self.others)).most_common())

    def __str__(self) -> str:
        noun = "image" if len(self.images) == 1 else "images"
        images = f"{len(self.images):,} {noun}"
        others = ", ".join(f"{count:,} {kind}" for kind, count in self.passed_over.items())
        return f"{images}; passed over {others}" if others else images


def folder_contents(folder: str | os.PathLike[str]) -> FolderContents:
    """Sort the files in `folder` and its subfolders, in the same order on every system.

    Hidden files and the command's output folders are not counted, and neither are the files that
    file managers and archivers add.
    """
    contents = FolderContents([], [])
    for path in sorted(_files_in(Path(folder)), key=lambda path: path.parts):
        if _is_image(path):
            contents.images.append(path)
        else:
            contents.others.append(path)
    return contents


def image_files(folder: str | os.PathLike[str]) -> list[Path]:
    """List the image files in a folder and its subfolders, in the same order on every system.

    Hidden files and the output folders of ``svm2k reproduce`` are left out. Pictures in a format
    that :func:`read_grey` cannot read are left out with a warning.
    """
    contents = folder_contents(folder)
    unsupported = [path for path in contents.others if _kind(path) in _UNSUPPORTED_SUFFIXES]
    if unsupported:
        warnings.warn(
            f"{folder}: passed over {len(unsupported)} picture(s) in a format that is not read, "
            f"such as {unsupported[0].name}; convert them to JPEG or PNG",
            stacklevel=2,
        )
    return contents.images


def class_folders(data: str | os.PathLike[str]) -> dict[str, Path]:
    """Map the name of each subfolder of `data` that holds an image to its path.

    Warns of each subfolder that holds none.
    """
    data = Path(data)
    if not data.is_dir():
        raise ValueError(f"{data} is not a folder")
    folders, imageless = {}, []
    for path in sorted(data.iterdir()):
        if not path.is_dir() or _is_left_out(path):
            continue
        # A name that is not valid Unicode could not be written into a table.
        name = os.fsencode(path.name).decode(errors="replace")
        if any(map(_is_image, _files_in(path))):
            folders[name] = path
        else:
            imageless.append(f"the folder {name!r} is not a class: it has {folder_contents(path)}")
    if len(folders) < 2:
        found = f"only {next(iter(folders))!r}" if folders else "none"
        rule = "must hold one subfolder of images for each class and one for the background"
        raise ValueError("\n  ".join([f"{data} {rule}; found {found}", *imageless]))
    for line in imageless:
        warnings.warn(f"{data}: {line}", stacklevel=2)
    return folders


def labeled_files(
    folder: str | os.PathLike[str], unlabeled: str | os.PathLike[str] | None = None
) -> tuple[list[Path], NDArray]:
    """List the pictures in a folder of class folders, with the name of each one's class.

    Parameters
    ----------
    folder : path
        It holds one subfolder of pictures for each class.
    unlabeled : path, optional
        A folder of pictures with no label. It may be one of those subfolders.

    Returns
    -------
    files : list of Path
    y : ndarray of object
        The class of each file, or None.
    """
    folders: dict[str | None, Path] = {
        name: path
        for name, path in class_folders(folder).items()
        if unlabeled is None or not path.samefile(unlabeled)
    }
    if unlabeled is not None:
        folders[None] = Path(unlabeled)
    files = {label: image_files(path) for label, path in folders.items()}
    for label, paths in files.items():
        if not paths:
            raise ValueError(f"{folders[label]} holds no image")
    labels = [label for label, paths in files.items() for _ in paths]
    return [path for paths in files.values() for path in paths], np.array(labels, dtype=object)


def has_class_folders(data: Path) -> bool:
    subfolders = (path for path in data.glob("*") if path.is_dir() and not _is_left_out(path))
    return any(_is_image(file) for folder in subfolders for file in _files_in(folder))


def plain_name(name: str) -> str:
    """Return a class name in lower case, with its accents in one standard encoding."""
    return unicodedata.normalize("NFC", name.lower())


def usual_name(name: str) -> str:
    """Return `plain_name`, but ``airplanes`` for the archives' ``airplanes_side`` and so on."""
    return _USUAL_NAMES.get(plain_name(name), plain_name(name))


def match_class(wanted: str, names: Iterable[str], role: str = "class") -> str:
    """Find the one of `names` that `wanted` means, or raise an error that lists them."""
    names = list(names)
    # A folder of that very name comes before one that only has it as its usual name.
    for spelling in (plain_name, lambda name: usual_name(name).casefold()):
        matches = [name for name in names if spelling(name) == spelling(wanted)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(
                f"the {role} {wanted!r} could mean {' or '.join(map(repr, matches))}; letter case "
                "does not tell folders apart, so rename one"
            )
    valid = ", ".join(map(repr, sorted(names, key=plain_name)))
    raise ValueError(f"unknown {role} {wanted!r}; the valid ones are {valid}")


def _is_left_out(path: Path) -> bool:
    """Whether this is hidden, or a file manager's, or an output folder of the command."""
    name = path.name.lower()
    return name.startswith(".") or name in _SYSTEM_NAMES or (path / STATE).exists()


def _is_image(path: Path) -> bool:
    return _kind(path) in IMAGE_SUFFIXES and path.stem.lower() != "readme"


def _kind(path: Path) -> str:
    # A broken link keeps its suffix, so that reading it reports the missing picture.
    if not path.is_file() and path.exists():
        return "not regular (a pipe, socket or device)"
    return path.suffix.lower() or "with no suffix"


def _files_in(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    # Links are followed, since data sets are often assembled from them, but not in a circle.
    real = folder.resolve()
    if real in ancestors:
        return
    for path in folder.iterdir():
        if _is_left_out(path):
            continue
        if path.is_dir():
            yield from _files_in(path, ancestors | {real})
        else:
            yield path
