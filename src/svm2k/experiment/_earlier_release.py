"""Setting aside what an earlier release stored for the paper's classes.

Those releases bundled a scaled copy of part of the images, and their results do not say which
images they are of. They cannot be computed again, so a new run must neither replace them nor write
beside them.
"""

from itertools import count
from pathlib import PurePosixPath

from svm2k.experiment._output import OutputFolder
from svm2k.experiment._results import load_results
from svm2k.experiment._table import PAPER

_FOLDER = "earlier-release"


def set_aside_earlier_release(output: OutputFolder) -> str | None:
    """If `output` holds such results, move all its files into a new subfolder, and name that."""
    names = [name for name in output.own_files() if not name.startswith(_FOLDER)]
    earlier = [name for name in names if _is_earlier_result(output, name)]
    if not earlier:
        return None
    candidates = (_FOLDER if number == 1 else f"{_FOLDER}-{number}" for number in count(1))
    folder = next(name for name in candidates if not (output.path / name).exists())
    # Those results move last, so that the next run finishes a move that was interrupted.
    for name in sorted(names, key=earlier.__contains__):
        output.move(name, f"{folder}/{name}")
    return folder


def _is_earlier_result(output: OutputFolder, name: str) -> bool:
    path = PurePosixPath(name)
    is_result = path.parent.name == "results" and path.stem in set(PAPER["class"])
    return is_result and "data" not in load_results(output.path / name)
