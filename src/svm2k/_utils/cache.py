"""The cache on disk, which holds the features of pictures and the finished splits.

`joblib.Memory` and diskcache both unpickle what they find in their folder, and return a damaged
value as if it were sound. An output folder may come from someone else, so this cache takes only
its keys from joblib, and stores plain bytes behind a checksum.
"""

import hashlib
import os
import warnings
from pathlib import Path

import joblib

from svm2k._utils.files import atomic_write

_CHECKSUM_LENGTH = hashlib.sha256().digest_size


class DiskCache:
    """A map from keys to bytes, which any number of processes may share.

    Each entry is one file that is written atomically, so no lock is needed, and a process that
    is killed loses at most the entry that it was writing.

    Parameters
    ----------
    folder : path
        Where the entries are kept. It is created by the first `put`.
    depends_on : object
        Everything beside the key that decides a value, such as the data, the settings and the
        library versions. It is hashed by content, as keys are, so it may hold arrays.
    what : str
        A plural noun for the values, for the warning that they cannot be written.
    """

    def __init__(self, folder: str | os.PathLike[str], *, depends_on: object, what: str) -> None:
        self._folder = Path(folder) / _hash(depends_on)
        self._what = what
        self._is_writable = True

    def get(self, key: object) -> bytes | None:
        """Return the value of `key`, or None if its entry is missing, unreadable or damaged."""
        try:
            entry = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, value = entry[:_CHECKSUM_LENGTH], entry[_CHECKSUM_LENGTH:]
        return value if hashlib.sha256(value).digest() == checksum else None

    def put(self, key: object, value: bytes) -> None:
        """Store `value`. If the folder cannot be written, warn once and store nothing more."""
        if not self._is_writable:
            return
        try:
            atomic_write(self._path(key), hashlib.sha256(value).digest() + value)
        except OSError as error:
            self._is_writable = False
            warnings.warn(f"{self._what} are not being cached: {error}", stacklevel=2)

    def _path(self, key: object) -> Path:
        return self._folder / _hash(key)


def _hash(content: object) -> str:
    # joblib's default, MD5, is switched off on some systems.
    return joblib.hash(content, hash_name="sha1")
