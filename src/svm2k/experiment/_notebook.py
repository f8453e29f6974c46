"""Executing the class notebook with papermill, in a kernel of the running Python."""

import json
import logging
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
import zmq
from ipykernel.kernelspec import get_kernel_dict
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from svm2k.experiment._template import OVERRIDES_VARIABLE

RESULTS_FILE = "results.json"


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

        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            if self.has_trait("transport_encryption") and zmq.has("curve"):
                self.transport_encryption = "auto"

    return OwnPython


def _literal(path: Path) -> str:
    """Double the braces, since papermill takes a path for a format string."""
    return re.sub(r"[{}]", r"\g<0>\g<0>", str(path))
