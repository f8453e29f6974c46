"""What a result was computed with: the library versions and the package's own code."""

import functools
import hashlib
import platform
from importlib.metadata import version
from pathlib import Path

_LIBRARIES = ("svm2k", "numpy", "scipy", "scikit-learn", "scikit-image", "pillow", "numba")


@functools.cache
def code_fingerprint(*patterns: str) -> str:
    """Hash the package's files that match `patterns` (by default, all of its Python code).

    A version number does not change when a checkout is edited; this does.
    """
    package = Path(__file__).parents[1]
    names = {
        path.relative_to(package).as_posix()
        for pattern in patterns or ("**/*.py",)
        for path in package.glob(pattern)
    }
    digest = hashlib.sha256()
    for name in sorted(names):
        # Git on Windows may have changed the line endings.
        digest.update(name.encode() + (package / name).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]


def versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that the numbers depend on."""
    return dict(_versions())


@functools.cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES}
    return {"python": platform.python_version(), **libraries, "svm2k-code": code_fingerprint()}
