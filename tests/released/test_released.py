"""Programs written against release 2b298b1 keep working, and what it stored still opens."""

import gzip
import json
import pickle
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import papermill
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from svm2k import SVM2K, SVM2KCV, bounds
from svm2k.experiment import load_results
from svm2k.images import load_task

HERE = Path(__file__).parent
release = SimpleNamespace(**runpy.run_path(str(HERE / "make_fixtures.py")))
STORED = pickle.loads(gzip.decompress((HERE / "models.pickle.gz").read_bytes()))
PLAIN = [name for name in release.CASES if not name.startswith("search")]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def assert_same_answers(model, name, atol):
    found = release.answers(model, release.sample(*release.CASES[name][1:])[2])
    for question, expected in STORED[name][1].items():
        assert_allclose(found[question], expected, atol=atol, err_msg=question)


@pytest.mark.parametrize("name", release.CASES)
def test_a_stored_model_gives_its_answers_and_can_be_stored_again(name):
    model = pickle.loads(STORED[name][0])
    assert_same_answers(model, name, atol=1e-9)
    np.testing.assert_equal({key: getattr(model, key) for key in STORED[name][2]}, STORED[name][2])
    again = pickle.dumps(model)
    assert b"SimpleNamespace" not in again
    assert_same_answers(pickle.loads(again), name, atol=1e-9)


@pytest.mark.parametrize("name", PLAIN)
def test_fitting_again_gives_the_released_model(name):
    X, y, _ = release.sample(*release.CASES[name][1:])
    model, expected = pickle.loads(STORED[name][0]).fit(X, y), STORED[name][2]
    assert_same_answers(model, name, atol=5e-3)
    assert_allclose(model.objective_, expected["objective_"], rtol=2e-6)
    assert model.solver_ == expected["solver_"]
    for key, value in expected.items():
        assert np.shape(getattr(model, key)) == np.shape(value), key


@pytest.mark.parametrize("name", ["search, own kernel", "search, precomputed"])
def test_a_search_with_a_named_kernel_finds_what_it_found(name):
    X, y, _ = release.sample(*release.CASES[name][1:])
    model, expected = clone(pickle.loads(STORED[name][0])).fit(X, y), STORED[name][2]
    assert model.best_params_ == pytest.approx(expected["best_params_"])
    # The release learned gamma="scale" anew from the rows of a fold, hence the tolerance.
    for column in ("C_eta", "loss", "weight_1", "weight_2"):
        assert_allclose(model.cv_results_[column], expected["cv_results_"][column], atol=0.02)
    assert_same_answers(model, name, atol=0.03)


@pytest.mark.parametrize("name", ["rbf", "ranks"])
def test_a_stored_model_gets_the_bounds_of_a_new_one(name):
    X, y, _ = release.sample(*release.CASES[name][1:])
    stored = pickle.loads(STORED[name][0])
    old, new = (
        bounds.report(model, X, y, positive_class=1, n_draws=5).to_frame()
        for model in (stored, clone(stored).fit(X, y))
    )
    pd.testing.assert_frame_equal(old, new, atol=0.01)


def test_a_stored_map_and_unfitted_estimators_open():
    new = release.sample("list", 2)[2][0]
    assert_allclose(pickle.loads(STORED["map"][0]).transform(new), STORED["map"][1], atol=1e-9)
    plain, search, splitter, low_rank = pickle.loads(STORED["unfitted"])
    assert plain.get_params() == SVM2K(C=3).get_params()
    assert search.get_params() == SVM2KCV(cv=3).get_params()
    assert (splitter.n_splits, low_rank.rank) == (3, 2)


def test_a_stored_model_opens_before_svm2k_is_imported():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).classes_)"
    output = subprocess.check_output([sys.executable, "-c", code], input=STORED["search"][0])
    assert output.strip() == b"[0. 1.]"


def test_a_later_format_is_refused():
    state = SVM2K().__getstate__()
    with pytest.raises(ValueError, match="format 3"):
        SVM2K().__setstate__(state | {"_svm2k_format": state["_svm2k_format"] + 1})


def test_every_released_name_keeps_its_parameters_positions_and_defaults():
    today = release.signatures()
    for name, released in json.loads((HERE / "signatures.json").read_text()).items():
        assert name in today
        if released is None:
            continue
        if name == "svm2k.experiment:Settings":  # Its defaults are whatever the tuning finds.
            assert [p[:2] for p in today[name][: len(released)]] == [p[:2] for p in released]
            continue
        positional = [p for p in released if p[1] != "KEYWORD_ONLY"]
        assert today[name][: len(positional)] == positional, name
        assert all(parameter in today[name] for parameter in released), name
        assert all(p[2] is not None for p in today[name] if p not in released), name


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(HERE / "output.zip", tmp_path)
    return tmp_path


def test_a_run_in_a_stored_output_folder_keeps_its_results_apart(folder):
    old = load_results(folder / "results/faces.json")
    command = [sys.executable, "-m", "svm2k", *release.COMMAND, "--out", folder]
    run = subprocess.run(command, check=True, capture_output=True, text=True)
    assert "earlier-release" in run.stderr
    pd.testing.assert_frame_equal(load_results(folder / "earlier-release/results/faces.json"), old)
    new = load_results(folder / "results/faces.json")
    assert set(new["data"]) == {load_task("faces", "keypoints").fingerprint}


def test_a_stored_class_notebook_runs_again(folder):
    def printed(notebook):
        """Without the figures, which are now those of the pictures at their original size."""
        outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
        text = "".join(output.text for output in outputs if output.get("name") == "stdout")
        return re.sub(r"\d+\.\d+", "", text)

    path = folder / "notebooks/faces.ipynb"
    stored = nbformat.read(path, as_version=4)
    again = papermill.execute_notebook(path, None, cwd=path.parent, progress_bar=False)
    assert "Accuracy on the unlabeled images" in printed(stored) == printed(again)
