"""Fetching Caltech 101 and unpacking it into a folder of class folders."""

import logging
import os
import shutil
import tempfile
from pathlib import Path

import pooch

from svm2k._utils.progress import is_watched

CALTECH101_URL = "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip"
CALTECH101_MD5 = "3138e1922a9193bfa496528edbbc45d0"
CALTECH101_CREDIT = (
    "Caltech 101, by F.-F. Li, M. Andreeto, M. Ranzato and P. Perona "
    "(CaltechDATA, doi:10.22002/D1.20086; listed as CC BY 4.0)"
)
_ARCHIVE = "caltech-101.zip"
_INNER_ARCHIVE = "caltech-101/101_ObjectCategories.tar.gz"
_CLASSES_FOLDER = "101_ObjectCategories"


def download_caltech101(folder: Path, source: str = CALTECH101_URL, progress: bool = False) -> None:
    """Create `folder` with one subfolder for each class of Caltech 101.

    `source` is the address of ``caltech-101.zip``, or the path of a copy. The folder appears
    whole or not at all, and nothing that fails the checksum is unpacked or kept.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} exists already; use it as it is, or name another folder")
    folder = Path(os.path.abspath(folder))
    folder.parent.mkdir(parents=True, exist_ok=True)
    pooch.get_logger().setLevel(logging.INFO if progress else logging.WARNING)
    is_address = source.startswith(("http://", "https://"))
    with tempfile.TemporaryDirectory(prefix=".svm2k-download-", dir=folder.parent) as scratch:
        try:
            (inner_archive,) = pooch.retrieve(
                source,
                f"md5:{CALTECH101_MD5}",
                _ARCHIVE,
                scratch,
                processor=pooch.Unzip(members=[_INNER_ARCHIVE]),
                downloader=None if is_address else _copy,
                progressbar=progress and is_watched(),
            )
        except (OSError, ValueError) as error:
            raise ValueError(
                f"could not get Caltech 101 from {source}: {error}\n"
                f"To do it by hand, download {CALTECH101_URL} (137 MB, MD5 {CALTECH101_MD5}) "
                f"in a browser, then run: svm2k download --from {_ARCHIVE}"
            ) from error
        pooch.Untar(extract_dir=scratch)(inner_archive, "download", None)
        if folder.exists():
            folder.rmdir()
        Path(scratch, _CLASSES_FOLDER).rename(folder)


def _copy(source: str, target: str, _: pooch.Pooch | None) -> None:
    shutil.copyfile(source, target)
