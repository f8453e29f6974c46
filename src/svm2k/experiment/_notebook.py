"""Filling in the class template, and executing it with papermill."""

import hashlib
import json
import os
import re
import sys
import tempfile
import time
import weakref
from collections.abc import Collection, Mapping
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import nbformat
import papermill
import zmq
from ipykernel.kernelspec import get_kernel_dict
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from svm2k._utils.files import atomic_write

TEMPLATE = Path(__file__).with_name("class_template.ipynb")

_managers: weakref.WeakSet[AsyncKernelManager] = weakref.WeakSet()


def fill_template(defaults: Mapping[str, Any]) -> NotebookNode:
    """Return the template with these values in its parameters cell, which is the first."""
    notebook = nbformat.read(TEMPLATE, as_version=4)

    def filled(line: str) -> str:
        name = line.partition(" = ")[0]
        if name not in defaults:
            return line
        _, mark, comment = line.partition("  # ")
        return f"{name} = {_python(defaults[name])}{mark}{comment}"

    notebook.cells[0].source = "\n".join(map(filled, notebook.cells[0].source.split("\n")))
    return notebook


def write_template(path: Path, defaults: Mapping[str, Any]) -> None:
    """Write the template out. A file there is replaced only if it is one, and is unchanged."""
    if path.exists() or path.is_symlink():
        content = path.read_text("utf-8", "replace") if path.is_file() else ""
        seal = re.search(r'"svm2k_template": "(\w{64})"', content)
        if path.is_symlink() or not seal or _seal(content.replace(seal[1], "")) != seal[1]:
            raise FileExistsError(
                f"svm2k did not write {path}, or it has been edited since; choose another name"
            )
    notebook = fill_template(defaults)
    notebook.metadata["svm2k_template"] = ""
    notebook.metadata["svm2k_template"] = _seal(nbformat.writes(notebook) + "\n")
    atomic_write(path, nbformat.writes(notebook) + "\n")


def _seal(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()


def _python(value: Any) -> str:
    if not isinstance(value, str):
        return repr(value)
    # papermill takes a second = or a # on a line for the end of the value.
    return json.dumps(value, ensure_ascii=False).replace("=", r"\x3d").replace("#", r"\x23")


def execute(
    notebook: NotebookNode,
    parameters: Mapping[str, Any],
    folder: Path,
    environment: Mapping[str, str],
) -> tuple[NotebookNode, str | None]:
    """Run `notebook` in `folder` with these further environment variables, and write nothing there.

    Returns the notebook as far as it ran, and the error that stopped it, if any.
    """

    class Manager(_ThisInterpreter):
        variables = environment

    error = None
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "template.ipynb"), Path(scratch, "executed.ipynb")
        nbformat.write(notebook, source)
        try:
            papermill.execute_notebook(
                _literal(source),
                _literal(target),
                dict(parameters),
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
                start_timeout=300,
                shutdown_kernel="immediate",
                kernel_manager_class=Manager,
                # papermill's own `cwd` would move the whole process, under the other threads.
                resources={"metadata": {"path": os.fspath(folder)}},
            )
        except papermill.PapermillExecutionError as failure:
            error = f"{failure.ename}: {failure.evalue}"
        executed = nbformat.read(target, as_version=4)
    for key in ("input_path", "output_path"):
        executed.metadata.papermill.pop(key, None)
    return executed, error


def kill_kernels(running: Collection[Future]) -> None:
    """End the notebooks that `execute` is running. Ctrl-C does not reach their kernels."""
    while not all(future.done() for future in running):  # a kernel may be about to start
        for manager in list(_managers):
            if process := getattr(manager.provisioner, "process", None):
                process.kill()
        time.sleep(0.1)


def _literal(path: Path) -> str:
    """Double the braces, since papermill takes a path for a format string."""
    return re.sub(r"[{}]", r"\g<0>\g<0>", os.fspath(path))


class _ThisInterpreter(AsyncKernelManager):
    """Starts the running Python, whatever the installed kernel named python3 points to."""

    variables: Mapping[str, str]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        _managers.add(self)
        if self.has_trait("transport_encryption") and zmq.has("curve"):
            self.transport_encryption = "auto"

    @property
    def kernel_spec(self) -> KernelSpec:
        # -P keeps a stray module in the working folder from hiding an installed one.
        command = [sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        # Jupyter expands each $NAME in these values.
        variables = {name: value.replace("$", "$$") for name, value in self.variables.items()}
        return KernelSpec(
            # The kernel would log the interrupt that precedes every shutdown as an error.
            argv=[*command, "--log-level=CRITICAL"],
            language="python",
            # A backend chosen for the user's desktop would leave the notebook without figures.
            env={"MPLBACKEND": "module://matplotlib_inline.backend_inline", **variables},
            metadata=get_kernel_dict()["metadata"],
        )
