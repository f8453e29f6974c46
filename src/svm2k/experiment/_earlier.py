"""Keeping an earlier run's files through a run that fails, and saying that they are earlier."""

from collections.abc import Iterable

from svm2k.experiment._output import OutputFolder

NOTICE = "UNFINISHED.txt"
_HEADING = "The latest run has not finished, or has failed. These files are from an earlier run:"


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
