"""The output folder of a batch, in which only files that a batch wrote are ever replaced."""

import contextlib
import hashlib
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from svm2k._utils.files import SCRATCH_SUFFIX, STATE, atomic_write

FORMAT_VERSION = 1
NOTICE = "UNFINISHED.txt"
_HEADING = "The latest run has not finished, or has failed. These files are from an earlier run:"


class OutputFolder:
    """A folder with a manifest of the checksums of the files written into it.

    A file whose checksum the manifest lacks is the user's, or has been edited by the user.
    """

    def __init__(self, path: Path) -> None:
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(f"the output folder {path} is a file")
        self.path = path
        self.scratch = (path / STATE / "scratch").absolute()
        self._manifest_path = path / STATE / "manifest.json"
        self._written: dict[str, list[str]] = {}

    @contextlib.contextmanager
    def claim(self, names: Iterable[str]) -> Iterator[None]:
        """Keep other runs out, after checking that each of `names` may be written.

        The folder `scratch` exists for as long as the claim lasts.
        """
        (self.path / STATE).mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / STATE / "lock").acquire(timeout=0)
        except filelock.Timeout:
            raise BlockingIOError(f"another run is writing to {self.path}") from None
        with lock:
            names = list(names)
            self._written = self._read_manifest()
            self._refuse_foreign(names)
            for folder in {(self.path / name).parent for name in names}:
                self._delete(folder.glob(f".*{SCRATCH_SUFFIX}"))
            self._delete((self.path / STATE).rglob(f".*{SCRATCH_SUFFIX}"))
            self.scratch.mkdir(exist_ok=True)  # A run that was killed has left it behind.
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def write(self, name: str, content: str | bytes) -> None:
        content = content.encode("utf-8") if isinstance(content, str) else content
        checksum = hashlib.sha256(content).hexdigest()
        self._refuse_foreign([name])
        # Both checksums are on record during the swap, so a kill at any moment is safe.
        self._record(name, [*self._written.get(name, []), checksum])
        atomic_write(self.path / name, content)
        self._record(name, [checksum])

    def read(self, name: str) -> bytes | None:
        path = self.path / name
        return path.read_bytes() if path.is_file() else None

    def discard(self, name: str) -> None:
        """Delete the file `name` if a batch wrote it, and the folders that this leaves empty."""
        if self.is_ours(name):
            (self.path / name).unlink()
            for folder in Path(name).parents[:-1]:
                with contextlib.suppress(OSError):  # The folder is not empty.
                    (self.path / folder).rmdir()

    def is_ours(self, name: str) -> bool:
        """Whether a batch wrote the file, and nobody has changed it since."""
        path = self.path / name
        if path.is_symlink() or not path.is_file():
            return False
        return hashlib.sha256(path.read_bytes()).hexdigest() in self._written.get(name, [])

    def _refuse_foreign(self, names: list[str]) -> None:
        foreign = set()
        for name in names:
            path = self.path / name
            if path.parent.exists() and not path.parent.is_dir():
                foreign.add(path.parent)
            elif (path.exists() or path.is_symlink()) and not self.is_ours(name):
                foreign.add(path)
        if foreign:
            heading = (
                "svm2k did not write these files, or they have been edited since; move them, or "
                "choose another output folder:"
            )
            raise FileExistsError("\n  ".join([heading, *sorted(map(str, foreign))]))

    def _record(self, name: str, checksums: list[str]) -> None:
        self._written[name] = checksums
        manifest = {"format_version": FORMAT_VERSION, "files": self._written}
        atomic_write(self._manifest_path, json.dumps(manifest, indent=1, sort_keys=True) + "\n")

    def _read_manifest(self) -> dict[str, list[str]]:
        if not self._manifest_path.exists():
            return {}
        try:
            manifest = json.loads(self._manifest_path.read_bytes())
            if manifest["format_version"] == FORMAT_VERSION:
                return dict(manifest["files"])
            fault = f"has the unknown format version {manifest['format_version']!r}"
        except (ValueError, KeyError, TypeError):
            fault = "is damaged"
        raise ValueError(f"{self._manifest_path} {fault}; choose another output folder")

    @staticmethod
    def _delete(leftovers: Iterable[Path]) -> None:
        """Remove the scratch files of a run that was killed in the middle of a write."""
        for path in leftovers:
            path.unlink(missing_ok=True)


class EarlierFiles:
    """The files that a run is to replace and has not yet. The notice lists them at every moment."""

    def __init__(self, output: OutputFolder, names: Iterable[str]) -> None:
        self._output = output
        self.names = {name for name in names if (output.path / name).exists()}
        self.renewed()

    def renewed(self, *names: str) -> None:
        """Note that `names` are now this run's."""
        self.names -= set(names)
        if self.names:
            self._output.write(NOTICE, "\n  ".join([_HEADING, *sorted(self.names)]) + "\n")
        else:
            self._output.discard(NOTICE)

    def write_summary(self, name: str, content: str | bytes, is_whole: bool) -> None:
        """Write a file that covers all classes. If it lacks some, keep the last in `earlier/`."""
        kept, last = f"earlier/{name}", self._output.read(name)
        new = content.encode() if isinstance(content, str) else content
        if is_whole:
            self._output.discard(kept)
        elif last not in (None, new) and not (self._output.path / kept).exists():
            self._output.write(kept, last or b"")
        self._output.write(name, new)
        if (self._output.path / kept).exists():
            self.names.add(kept)
        self.renewed(name)
