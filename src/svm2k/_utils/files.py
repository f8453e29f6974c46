"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import secrets
from pathlib import Path

SCRATCH_SUFFIX = ".svm2k-part"
# The subfolder in which a batch keeps its records. It marks an output folder as such.
STATE = ".svm2k"


def atomic_write(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace `path` by `content` in one step, creating its folder if needed.

    Text is written as UTF-8 with its line endings unchanged, so the bytes are the same on
    every system.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A rename is atomic only within one file system, hence a sibling of the target.
    scratch = path.with_name(f".{secrets.token_hex(8)}{SCRATCH_SUFFIX}")
    try:
        with scratch.open("xb") as stream:
            stream.write(content.encode("utf-8") if isinstance(content, str) else content)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
