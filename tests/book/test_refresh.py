"""The refresh tool and strict nbval, which together check every number that the book prints."""

import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

ROOT = Path(__file__).parents[2]
CELLS = [
    "print( f'{2 / 3:.3f}' )",
    "from svm2k_book import glue\n\nglue('share', 1 / 8, '.3f')",
    "from IPython.display import display\n\n"
    "display({'image/png': 'AAAA', 'text/plain': 'a picture'}, raw=True)",
]


@pytest.fixture(scope="module")
def refresh():
    return runpy.run_path(str(ROOT / "book" / "tools" / "refresh_notebooks.py"))["refresh"]


def write(path, sources):
    nbformat.write(new_notebook(cells=[new_code_cell(source) for source in sources]), path)
    return path


@pytest.fixture(scope="module")
def chapter(refresh, tmp_path_factory):
    path = write(tmp_path_factory.mktemp("refresh") / "chapter.ipynb", CELLS)
    assert refresh(path)
    return path


def test_refresh_formats_the_code_and_keeps_only_text(chapter):
    printed, _, picture = nbformat.read(chapter, as_version=4).cells
    assert printed.source == 'print(f"{2 / 3:.3f}")'
    assert printed.outputs[0].text == "0.667\n"
    assert picture.outputs[0].data == {"text/plain": "a picture"}


def test_a_second_refresh_changes_nothing(refresh, chapter):
    before = chapter.read_bytes()
    assert not refresh(chapter)
    assert chapter.read_bytes() == before


def test_a_notebook_that_warns_is_refused_and_left_alone(refresh, tmp_path):
    path = write(tmp_path / "warns.ipynb", ["import warnings\n\nwarnings.warn('careful')"])
    before = path.read_bytes()
    with pytest.raises(RuntimeError, match="careful"):
        refresh(path)
    assert path.read_bytes() == before


def test_strict_nbval_fails_on_a_changed_number_whether_printed_or_glued(chapter, tmp_path):
    text = chapter.read_text(encoding="utf-8")
    (tmp_path / "same.ipynb").write_text(text, encoding="utf-8")
    changed = text.replace("0.667", "0.668").replace("0.125", "0.126")
    (tmp_path / "changed.ipynb").write_text(changed, encoding="utf-8")

    command = [
        sys.executable,
        "-m",
        "pytest",
        "--nbval",
        "--nbval-current-env",
        "-rA",
        "--color=no",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    failed = [line for line in result.stdout.splitlines() if line.startswith("FAILED")]
    assert result.returncode == 1
    assert "2 failed, 4 passed" in result.stdout
    assert all("changed.ipynb" in line for line in failed)
