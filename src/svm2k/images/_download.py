"""Fetching Caltech 101 and unpacking it into a folder of class folders."""

import os
import shutil
import tarfile
import tempfile
import time
import warnings
import zipfile
from pathlib import Path, PurePosixPath

import pooch

from svm2k._utils.progress import is_watched

CALTECH101_URL = "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip"
CALTECH101_MD5 = "3138e1922a9193bfa496528edbbc45d0"
CALTECH101_CREDIT = (
    "Caltech 101, by F.-F. Li, M. Andreeto, M. Ranzato and P. Perona "
    "(CaltechDATA, doi:10.22002/D1.20086; listed as CC BY 4.0)"
)
RETRY_AFTER = (1, 5)  # seconds
_INNER_ARCHIVE = "caltech-101/101_ObjectCategories.tar.gz"


def download_caltech101(folder: Path, source: str = CALTECH101_URL, progress: bool = False) -> None:
    """Create `folder` with one subfolder for each class of Caltech 101.

    `source` is the address of ``caltech-101.zip``, or the path of a copy. The folder appears
    whole or not at all, and nothing that fails the checksum is kept.
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} exists already; use it as it is, or name another folder")
    folder = Path(os.path.abspath(folder))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".svm2k-download-", dir=folder.parent) as scratch:
        try:
            archive = _fetch(source, Path(scratch), progress)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"could not get Caltech 101 from {source}: {error}\n"
                f"To do it by hand, download {CALTECH101_URL} (137 MB, MD5 {CALTECH101_MD5}) "
                "in a browser, then run: svm2k download --from caltech-101.zip"
            ) from error
        unpacked = Path(scratch, "classes")
        _unpack(archive, unpacked)
        if folder.exists():
            folder.rmdir()
        unpacked.rename(folder)


def _fetch(source: str, scratch: Path, progress: bool) -> Path:
    if not source.startswith(("http://", "https://")):
        return _checked(Path(source))
    archive = scratch / "caltech-101.zip"
    download = pooch.HTTPDownloader(progressbar=progress and is_watched(), chunk_size=1 << 16)

    def attempt() -> Path:
        download(source, str(archive), None)
        return _checked(archive)

    for seconds in RETRY_AFTER:
        try:
            return attempt()
        except (OSError, ValueError) as error:
            warnings.warn(f"the download failed ({error}); trying again", stacklevel=3)
            time.sleep(seconds)
    return attempt()


def _checked(archive: Path) -> Path:
    checksum = pooch.file_hash(str(archive), alg="md5")
    if checksum == CALTECH101_MD5:
        return archive
    with archive.open("rb") as stream:
        is_web_page = stream.read(256).lstrip().startswith(b"<")
    raise ValueError(
        "it is a web page, not the archive"
        if is_web_page
        else f"the file is incomplete or altered (its MD5 checksum is {checksum})"
    )


def _unpack(archive: Path, target: Path) -> None:
    """Copy out the members named ``101_ObjectCategories/CLASS/FILE``, and nothing else."""
    with (
        zipfile.ZipFile(archive) as outer,
        outer.open(_INNER_ARCHIVE) as stream,
        tarfile.open(fileobj=stream, mode="r|gz") as inner,
    ):
        for member in inner:
            parts = PurePosixPath(member.name).parts
            wanted = len(parts) == 3 and not any(part.startswith(".") for part in parts)
            if wanted and member.isfile() and (content := inner.extractfile(member)):
                path = target.joinpath(*parts[1:])
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
