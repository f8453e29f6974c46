"""What the releases left in an output folder still opens, and a new run there keeps it."""

import re
import runpy
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import papermill
import pytest

from svm2k.cli import main
from svm2k.experiment import load_results

HERE = Path(__file__).parent


@pytest.mark.parametrize("archive", ["output-1.zip", "output-2.zip"])
@pytest.mark.parametrize("name", ["faces", "airplanes"])
def test_results_that_do_not_name_their_images_are_left_alone(tmp_path, capsys, archive, name):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.glob("**/*.*") if path.is_file()}

    shutil.unpack_archive(HERE / archive, tmp_path)
    before = contents()
    assert main(["reproduce", "--classes", name, "--out", str(tmp_path)]) == 2
    assert "another folder, as in --out" in capsys.readouterr().err
    assert contents() == before
    assert set(load_results(tmp_path / "results/faces.json")["class"]) == {"faces"}


def test_a_class_notebook_of_release_dd8c324_runs_again(tmp_path):
    def printed(notebook):
        """Without the numbers and the files, which are now those of the whole collection."""
        outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
        text = "".join(output.text for output in outputs if output.get("name") == "stdout")
        return re.sub(r"\d[\d,.]*|  faces/.*\n|  background/.*\n", "", text)

    shutil.unpack_archive(HERE / "output-2.zip", tmp_path)
    path = tmp_path / "notebooks/faces.ipynb"
    stored = nbformat.read(path, as_version=4)
    again = papermill.execute_notebook(path, None, cwd=path.parent, progress_bar=False)
    assert printed(stored)
    assert printed(stored) == printed(again)


def assert_same_results(found, stored):
    """With fewer pictures than columns CCA has many optima, among which rounding decides."""
    found, stored = (rows.query("method != 'cca_svm'") for rows in (found, stored))
    pd.testing.assert_frame_equal(found, stored, rtol=1e-3)


@pytest.fixture
def stored_sweep(tmp_path, monkeypatch):
    """The output folder of release eaa323e, beside the pictures that it was computed from."""
    monkeypatch.chdir(tmp_path)
    shutil.unpack_archive(HERE / "output-3.zip", "out")
    release = runpy.run_path(str(HERE / "make_format_3_fixtures.py"))
    release["write_pictures"]()
    return [*release["COMMAND"], *release["SWEEP"], "--out", "out"]


def test_a_stored_sweep_runs_again_in_its_folder_with_the_same_results(stored_sweep):
    stored, single = pd.read_csv("out/sweep.csv"), Path("out/results/walls.json").read_bytes()
    assert main(stored_sweep) == 0
    assert_same_results(pd.read_csv("out/sweep.csv"), stored)
    assert Path("out/results/walls.json").read_bytes() == single


@pytest.mark.parametrize(
    ("notebook", "home"), [("out/class.ipynb", "."), ("out/notebooks/walls.ipynb", "out/notebooks")]
)
def test_a_stored_class_notebook_gives_the_stored_results(stored_sweep, tmp_path, notebook, home):
    parameters = nbformat.read(notebook, 4).metadata.get("papermill", {}).get("parameters", {})
    parameters = {**parameters, "output": str(tmp_path / "again.json")}
    papermill.execute_notebook(notebook, None, parameters, cwd=home, progress_bar=False)
    assert_same_results(load_results("again.json"), load_results("out/results/walls.json"))
