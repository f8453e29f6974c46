"""Run notebooks and store their text outputs, which are what nbval compares.

    python book/tools/refresh_notebooks.py [NOTEBOOK ...]

With no argument it refreshes every chapter. Images are left out, as the build redraws them.
A second refresh changes nothing, so any diff is a change in a result.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from svm2k._utils.files import atomic_write

BOOK = Path(__file__).resolve().parents[1]
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
CELL_METADATA = ("mystnb", "tags")


def format_code(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "chapter.ipynb"]
    result = subprocess.run(
        command,
        input=nbformat.writes(notebook),
        stdout=subprocess.PIPE,
        encoding="utf-8",
        cwd=BOOK,
        check=True,
    )
    return nbformat.reads(result.stdout, as_version=4)


def execute(notebook: nbformat.NotebookNode) -> None:
    """Run the notebook in an empty folder, since a chapter must work from any."""
    os.environ["TQDM_DISABLE"] = "1"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        NotebookClient(
            notebook,
            kernel_name="python3",
            timeout=600,
            record_timing=False,
            coalesce_streams=True,
            resources={"metadata": {"path": folder}},
        ).execute()
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":
                raise RuntimeError(f"A cell wrote to stderr:\n{cell.source}\n\n{output.text}")


def keep_text_only(notebook: nbformat.NotebookNode) -> None:
    """Drop images, and whatever else differs from one run to the next."""
    notebook.metadata = nbformat.from_dict(METADATA)
    notebook.nbformat_minor = 5
    seen: Counter[str] = Counter()
    for cell in notebook.cells:
        digest = hashlib.sha256(cell.source.encode()).hexdigest()[:8]
        cell.id = f"{digest}-{seen[digest]}" if seen[digest] else digest
        seen[digest] += 1
        cell.metadata = {key: cell.metadata[key] for key in CELL_METADATA if cell.metadata.get(key)}
        for output in cell.get("outputs", []):
            for mime, content in list(output.get("data", {}).items()):
                if mime.startswith("image/") or "data:image/" in content:
                    del output.data[mime]
                    output.metadata.pop(mime, None)


def refresh(path: Path) -> bool:
    """Refresh one notebook in place, and return whether it changed."""
    before = path.read_text(encoding="utf-8")
    notebook = format_code(nbformat.reads(before, as_version=4))
    execute(notebook)
    keep_text_only(notebook)
    after = nbformat.writes(notebook) + "\n"
    if after != before:
        atomic_write(path, after)
    return after != before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: every chapter")
    chapters = (p for p in BOOK.rglob("*.ipynb") if ".ipynb_checkpoints" not in p.parts)
    failed = False
    for path in parser.parse_args().notebooks or sorted(chapters):
        try:
            print(f"{path}: {'updated' if refresh(path) else 'unchanged'}")
        except (CellExecutionError, OSError, RuntimeError, subprocess.CalledProcessError) as error:
            print(f"{path}: failed, and left as it was\n{error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
