"""The class template, written out with other defaults.

papermill's `prepare_only` cannot do this. It puts the values into an injected cell, which the next
call of papermill replaces, so they would be lost as soon as any other parameter is passed.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from svm2k._utils.files import atomic_write

TEMPLATE = Path(__file__).with_name("class_template.ipynb")
# `svm2k reproduce` passes some parameters in this variable, as JSON, so that the executed notebook
# does not record them: the number of jobs, a scheduler, scratch files and private folders.
OVERRIDES_VARIABLE = "SVM2K_NOTEBOOK_OVERRIDES"


def fill_template(defaults: Mapping[str, object]) -> NotebookNode:
    """Return the template with these values in its parameters cell, which is the first."""
    notebook = nbformat.read(TEMPLATE, as_version=4)

    def filled(line: str) -> str:
        name = line.partition(" = ")[0]
        if name not in defaults:
            return line
        _, mark, comment = line.partition("  # ")
        return f"{name} = {_as_python(defaults[name])}{mark}{comment}"

    notebook.cells[0].source = "\n".join(map(filled, notebook.cells[0].source.split("\n")))
    return notebook


def write_template(path: Path, defaults: Mapping[str, object]) -> None:
    """Write the template out. A file there is replaced only if it is one, and is unchanged."""
    if (path.exists() or path.is_symlink()) and not _is_unchanged_template(path):
        raise FileExistsError(
            f"svm2k did not write {path}, or it has been edited since; choose another name"
        )
    notebook = fill_template(defaults)
    notebook.metadata["svm2k_template"] = ""
    notebook.metadata["svm2k_template"] = _checksum(nbformat.writes(notebook) + "\n")
    atomic_write(path, nbformat.writes(notebook) + "\n")


def _is_unchanged_template(path: Path) -> bool:
    """A template records the checksum that it has when that record is empty."""
    if path.is_symlink() or not path.is_file():
        return False
    content = path.read_text("utf-8", "replace")
    recorded = re.search(r'"svm2k_template": "(\w{64})"', content)
    return recorded is not None and _checksum(content.replace(recorded[1], "")) == recorded[1]


def _checksum(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def _as_python(value: object) -> str:
    if not isinstance(value, str):
        return repr(value)
    # papermill takes a second = or a # on a line for the end of the value.
    return json.dumps(value, ensure_ascii=False).replace("=", r"\x3d").replace("#", r"\x23")
