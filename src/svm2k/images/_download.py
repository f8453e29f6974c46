"""Fetching Caltech 101 and unpacking it into a folder of class folders."""

import logging
import os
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
_RETRIES = 2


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
    with tempfile.TemporaryDirectory(prefix=".svm2k-download-", dir=folder.parent) as scratch:
        try:
            archive = _fetch(source, scratch, progress)
        except (OSError, ValueError) as error:
            raise ValueError(
                f"could not get Caltech 101 from {source}: {error}\n"
                f"To do it by hand, download {CALTECH101_URL} (137 MB, MD5 {CALTECH101_MD5}) "
                f"in a browser, then run: svm2k download --from {_ARCHIVE}"
            ) from error
        classes = _unpack(archive, scratch)
        if folder.exists():
            folder.rmdir()
        classes.rename(folder)


def _fetch(source: str, scratch: str, progress: bool) -> str:
    """Return the path of a checked archive, downloading it unless `source` is a local copy."""
    if not source.startswith(("http://", "https://")):
        _check_archive(source)
        return source
    download = pooch.HTTPDownloader(progressbar=progress and is_watched(), chunk_size=1 << 16)

    # The checksum is tested here and not by pooch, whose message cannot tell an error page from
    # a damaged archive. pooch tries again after either.
    def download_and_check(url: str, path: str, fetcher: pooch.Pooch) -> None:
        download(url, path, fetcher)
        _check_archive(path)

    fetcher = pooch.Pooch(
        scratch, "", registry={_ARCHIVE: None}, urls={_ARCHIVE: source}, retry_if_failed=_RETRIES
    )
    return fetcher.fetch(_ARCHIVE, downloader=download_and_check)


def _check_archive(path: str) -> None:
    checksum = pooch.file_hash(path, alg="md5")
    if checksum == CALTECH101_MD5:
        return
    with open(path, "rb") as stream:
        if stream.read(256).lstrip().startswith(b"<"):
            raise ValueError("it is a web page, not the archive")
    raise ValueError(f"the file is incomplete or altered (its MD5 checksum is {checksum})")


def _unpack(archive: str, scratch: str) -> Path:
    """Unpack the tar file that the zip file holds, and return its folder of class folders."""
    unzip = pooch.Unzip(members=[_INNER_ARCHIVE], extract_dir=scratch)
    (inner_archive,) = unzip(archive, "download", None)
    untar = pooch.Untar(extract_dir=scratch)
    untar(inner_archive, "download", None)
    classes = Path(scratch, _CLASSES_FOLDER)
    for resource_fork in classes.rglob("._*"):  # macOS adds these when it packs an archive
        resource_fork.unlink()
    return classes
