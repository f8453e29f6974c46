"""What was computed from the earlier, partial copy of the images opens, and is kept apart."""

import gzip
import json
import pickle
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from svm2k.experiment import load_results, paired_difference, summarize
from svm2k.experiment._earlier_release import set_aside_earlier_release
from svm2k.experiment._output import OutputFolder
from svm2k.experiment._plan import make_plan
from svm2k.experiment._results import results_text
from svm2k.images import FeatureTable, load_bundled, make_task

HERE = Path(__file__).parent
STORED = pickle.loads(gzip.decompress((HERE / "keypoints.pickle.gz").read_bytes()))
write_pictures = runpy.run_path(str(HERE / "make_keypoint_fixture.py"))["write_pictures"]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def test_a_stored_pipeline_keeps_the_words_that_it_was_fitted_with(tmp_path):
    pipeline, files = pickle.loads(STORED["pipeline"]), write_pictures(tmp_path)
    assert_allclose(pipeline.decision_function(files), STORED["scores"], atol=0.02)
    earlier = pipeline[0].transform(files)[0]
    assert (pipeline[0].fit(files).transform(files)[0] != earlier).any()


def test_a_stored_table_of_keypoints_opens_but_is_not_joined_to_a_new_one(tmp_path):
    for name in ("walls", "background"):
        (tmp_path / f"{name}.npz").write_bytes(STORED["table"])
    assert make_plan(tmp_path, None, None, {}, "keypoints").features == "keypoints"
    table = FeatureTable.load(tmp_path / "walls.npz")
    assert len(table) == 8
    with pytest.raises(ValueError, match="different recipes"):
        make_task(table, load_bundled("background", "keypoints"))


@pytest.fixture
def output(tmp_path):
    shutil.unpack_archive(HERE / "output-1.zip", tmp_path)
    folder = OutputFolder(tmp_path)
    with folder.claim([]):
        yield folder


@pytest.mark.parametrize("pooling", [summarize, paired_difference])
def test_stored_rows_are_never_pooled_with_new_ones(output, pooling):
    earlier = load_results(output.path / "results/faces.json")
    new = earlier.assign(seed=1, data="0123456789abcdef")
    assert len(pooling(earlier)) == len(pooling(new)) > 0
    with pytest.raises(ValueError, match="'faces' come from different images"):
        pooling(pd.concat([earlier, new]))


def test_stored_files_move_whole_and_once_and_the_users_own_stay(output):
    (output.path / "notes.txt").write_text("mine")
    before = {name: output.read(name) for name in output.written_names()}
    assert set_aside_earlier_release(output) == "earlier-release"
    assert {name: output.read(f"earlier-release/{name}") for name in before} == before
    assert {path.name for path in output.path.glob("[!.]*")} == {"earlier-release", "notes.txt"}
    assert set_aside_earlier_release(output) is None

    output.write("results/faces.json", before["results/faces.json"])
    assert set_aside_earlier_release(output) == "earlier-release-2"


def test_results_of_other_classes_and_of_this_release_stay(output):
    rows = load_results(output.path / "results/faces.json")
    output.move("results/faces.json", "results/owls.json")
    output.write("results/faces.json", results_text(rows.assign(data="0123456789abcdef"), {}))
    assert set_aside_earlier_release(output) is None


def test_features_and_the_files_of_own_classes_stay_when_the_others_move(output):
    """The run that sets them aside may have been given those features as its --data."""
    own = ["features/owls.npz", "features/faces.npz", "notebooks/owls.ipynb", "results/owls.json"]
    for name in own:
        output.write(name, name)
    assert set_aside_earlier_release(output) == "earlier-release"
    assert [output.read(name) for name in own] == [name.encode() for name in own]
    assert not (output.path / "results/faces.json").exists()


@pytest.mark.parametrize("has_notebook", [True, False])
def test_an_own_class_with_one_of_the_papers_names_stays(output, has_notebook):
    notebook = json.loads(output.read("notebooks/faces.ipynb"))
    notebook["metadata"]["papermill"]["parameters"]["table"] = "../features/faces.npz"
    output.write("notebooks/faces.ipynb", json.dumps(notebook))
    output.write("features/faces.npz", "the user's faces")
    if not has_notebook:
        output.discard("notebooks/faces.ipynb")
    assert set_aside_earlier_release(output) is None


def test_the_search_for_earlier_results_reads_no_other_file(output, monkeypatch):
    output.write("features/owls.npz", "large")
    set_aside_earlier_release(output)
    rows = load_results(output.path / "earlier-release/results/faces.json")
    output.write("results/faces.json", results_text(rows.assign(data="0123456789abcdef"), {}))
    opened, read_bytes = set(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: opened.add(path) or read_bytes(path))
    assert set_aside_earlier_release(output) is None
    assert opened == {output.path / "results/faces.json"}
