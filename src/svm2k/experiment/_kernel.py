"""A Jupyter kernel in which papermill executes the class notebook."""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import papermill
import zmq
from ipykernel.kernelspec import get_kernel_dict
from jupyter_client import KernelClient, KernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from svm2k.experiment._study import OVERRIDES_VARIABLE
from svm2k.experiment._template import TEMPLATE


class NotebookKernel(KernelManager):
    """The running Python as a kernel, whatever the installed kernel named python3 points to.

    It starts with its first notebook, and stays for the next ones, which therefore find the
    libraries imported and the class's low-rank maps and fits in memory.

    Parameters
    ----------
    folder : Path
        An empty folder to work in. Each notebook writes its results there, to `results_path`.
    overrides : mapping
        Parameters that take the place of the notebook's own, and that it does not record.
    """

    def __init__(self, folder: Path, overrides: Mapping[str, object]) -> None:
        super().__init__(client_class="jupyter_client.asynchronous.AsyncKernelClient")
        self._folder, self.results_path = folder, folder / "results.json"
        self._overrides = {**overrides, "output": str(self.results_path)}
        self._clients: list[KernelClient] = []
        if self.has_trait("transport_encryption") and zmq.has("curve"):
            self.transport_encryption = "auto"

    def execute(self, parameters: Mapping[str, object]) -> tuple[NotebookNode, str | None]:
        """Return the class notebook as far as it ran, and the error that stopped it, if any."""
        target, error = self._folder / "executed.ipynb", None
        if self.has_kernel and not self.is_alive():
            self.restart_kernel(now=True)
        try:
            papermill.execute_notebook(
                _literal(TEMPLATE),
                _literal(target),
                dict(parameters),
                km=self,
                progress_bar=False,
                request_save_on_cell_execute=False,
                start_timeout=300,
                # papermill's own `cwd` would move the whole process, with its other threads.
                resources={"metadata": {"path": str(self._folder)}},
            )
        except papermill.PapermillExecutionError as failure:
            error = f"{failure.ename}: {failure.evalue}"
        except DeadKernelError:
            raise ChildProcessError(
                "the kernel of its notebook died, perhaps for lack of memory; run again to resume"
            ) from None
        finally:
            while self._clients:
                self._clients.pop().stop_channels()
        executed = nbformat.read(target, as_version=4)
        for key in ("input_path", "output_path"):
            del executed.metadata.papermill[key]
        return executed, error

    def kill(self) -> None:
        """End the kernel's process. Any thread may call this.

        `shutdown_kernel` would kill its children as well, and with them the one that frees
        joblib's shared memory. They end by themselves when the kernel is gone.
        """
        if process := getattr(self.provisioner, "process", None):
            process.kill()

    def close(self) -> None:
        if self.has_kernel:
            self.kill()
            self.finish_shutdown()
            self.cleanup_resources()

    def client(self, **options: Any) -> Any:
        """Keep each client, since papermill closes only those of a kernel that it made itself."""
        self._clients.append(super().client(**options))
        return self._clients[-1]

    @property
    def kernel_spec(self) -> KernelSpec:
        # -P keeps a stray module in the working folder from hiding an installed one.
        command = [sys.executable, "-P", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        return KernelSpec(
            # A notebook's errors arrive as exceptions, so the kernel's own log is not needed.
            argv=[*command, "--log-level=CRITICAL"],
            language="python",
            env={
                # A backend chosen for the user's desktop would leave the notebook without figures.
                "MPLBACKEND": "module://matplotlib_inline.backend_inline",
                # Jupyter expands each $NAME in these values.
                OVERRIDES_VARIABLE: json.dumps(self._overrides).replace("$", "$$"),
            },
            metadata=get_kernel_dict()["metadata"],
        )


def _literal(path: Path) -> str:
    """Double the braces, since papermill takes a path for a format string."""
    return re.sub(r"[{}]", r"\g<0>\g<0>", str(path))
