"""Models that release eaa323e saved open whole, and give the answers that they gave."""

import gzip
import pickle
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose

from svm2k import SVM2K, SVM2KCV, bounds

HERE = Path(__file__).parent
release = SimpleNamespace(**runpy.run_path(str(HERE / "make_format_3_fixtures.py")))
STORED = pickle.loads(gzip.decompress((HERE / "models-3.pickle.gz").read_bytes()))

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def assert_same_answers(model, name):
    found = release.answers(model, release.sample(*release.CASES[name][1:])[2])
    assert found.keys() == STORED[name][1].keys()
    for question, expected in STORED[name][1].items():
        assert_allclose(found[question], expected, atol=1e-9, err_msg=question)


@pytest.mark.parametrize("name", release.CASES)
def test_a_stored_model_gives_its_answers_and_can_be_stored_again(name):
    model = pickle.loads(STORED[name][0])
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert_same_answers(copy, name)
        expected = STORED[name][2]
        np.testing.assert_equal({key: getattr(copy, key) for key in expected}, expected)


@pytest.mark.parametrize("name", release.SAVED_BY_SKOPS)
def test_a_file_of_skops_opens(name):
    content = STORED["skops"][name]
    model = skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    assert_same_answers(model, name)


@pytest.mark.parametrize("name", ["rbf", "a wild value", "categories", "search, missing views"])
def test_a_stored_model_still_knows_its_training_data(name):
    X, y, _ = release.sample(*release.CASES[name][1:])
    model = pickle.loads(STORED[name][0])
    assert "hold-out proxy bound" in bounds.report(model, X, y, n_draws=5).bounds
    with pytest.raises(ValueError, match="not the labels"):
        bounds.report(model, X, 1 - y)


def test_a_stored_map_and_unfitted_estimators_open():
    new = release.sample("list", 2, 2)[2][0]
    assert_allclose(pickle.loads(STORED["map"][0]).transform(new), STORED["map"][1], atol=1e-9)
    plain, search, splitter, low_rank = pickle.loads(STORED["unfitted"])
    assert plain.get_params() == SVM2K(C=3).get_params()
    assert search.get_params() == SVM2KCV(cv=3).get_params()
    assert (splitter.n_splits, low_rank.rank) == (3, 2)


@pytest.mark.filterwarnings("ignore:Cannot tell whether stored_helped")
@pytest.mark.parametrize("name", release.RECIPES)
def test_a_stored_pipeline_scores_pictures_as_it_did(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    content, scores = STORED["pipelines"][name]
    # Rounding on another processor can move a keypoint to a neighboring word.
    tolerance = 0.02 if name == "keypoints" else 1e-6
    found = pickle.loads(content).decision_function(release.write_pictures())
    assert_allclose(found, scores, atol=tolerance)


def test_a_stored_pipeline_warns_if_its_function_may_have_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    pipeline, files = pickle.loads(STORED["pipelines"]["module"][0]), release.write_pictures()
    Path("stored_alone.py").write_text(release.MODULES["stored_alone.py"].replace("std", "var"))
    with pytest.warns(UserWarning, match="Cannot tell whether stored_alone:views has changed"):
        pipeline.predict(files)
