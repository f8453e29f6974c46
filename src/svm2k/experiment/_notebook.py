"""The class notebook: writing it out with other defaults, and executing it with papermill."""

import hashlib
import json
import logging
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import nbformat
import papermill
import zmq
from ipykernel.kernelspec import get_kernel_dict
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from svm2k._utils.files import atomic_write
from svm2k.experiment._settings import OVERRIDES_VARIABLE

TEMPLATE = Path(__file__).with_name("class_template.ipynb")
RESULTS_FILE = "results.json"


def fill_template(defaults: Mapping[str, object]) -> NotebookNode:
    """Return the template with these values in its parameters cell, which is the first.

    papermill's `prepare_only` cannot do this. It puts the values into an injected cell, which the
    next call of papermill replaces, so they would be lost as soon as any other parameter is passed.
    """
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


def execute_notebook(
    template: Path, parameters: Mapping[str, object], overrides: Mapping[str, object], folder: Path
) -> tuple[NotebookNode, str | None]:
    """Return the notebook as far as it ran, and the error that stopped it, if any.

    `overrides` take the place of the notebook's parameters, and it does not record them. It runs in
    the empty `folder`, and writes its results there, to `RESULTS_FILE`.
    """
    # papermill logs advice about formatters and the like; its errors arrive as exceptions.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    target, error = folder / "executed.ipynb", None
    try:
        papermill.execute_notebook(
            _literal(template),
            _literal(target),
            dict(parameters),
            cwd=folder,
            progress_bar=False,
            request_save_on_cell_execute=False,
            start_timeout=300,
            kernel_manager_class=_own_python({**overrides, "output": RESULTS_FILE}, folder),
        )
    except papermill.PapermillExecutionError as failure:
        error = f"{failure.ename}: {failure.evalue}"
    except DeadKernelError:
        raise ChildProcessError(
            "the kernel of its notebook died, perhaps for lack of memory; run again to resume"
        ) from None
    executed = nbformat.read(target, as_version=4)
    for key in ("input_path", "output_path"):
        del executed.metadata.papermill[key]
    return executed, error


def _own_python(overrides: Mapping[str, object], folder: Path) -> type[AsyncKernelManager]:
    """A kernel that owes nothing to the user's kernels, IPython profile and matplotlibrc."""
    # matplotlib reads the working folder's file in place of any other.
    (folder / "matplotlibrc").touch()
    variables = {
        "IPYTHONDIR": str(folder),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "PYTHONSTARTUP": "",
        OVERRIDES_VARIABLE: json.dumps(overrides),
    }
    # -P keeps a stray module in the working folder from hiding an installed one.
    command = [sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"]

    class OwnPython(AsyncKernelManager):
        kernel_spec = KernelSpec(
            argv=[*command, "--log-level=CRITICAL"],
            # Jupyter expands each $NAME in these values.
            env={name: value.replace("$", "$$") for name, value in variables.items()},
            metadata=get_kernel_dict()["metadata"],
        )

        def __init__(self, **options: object) -> None:
            super().__init__(**options)
            if self.has_trait("transport_encryption") and zmq.has("curve"):
                self.transport_encryption = "auto"

    return OwnPython


def _literal(path: Path) -> str:
    """Double the braces, since papermill takes a path for a format string."""
    return re.sub(r"[{}]", r"\g<0>\g<0>", str(path))
