"""What was computed from the earlier, partial copy of the images opens, and is kept apart."""

import gzip
import pickle
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from svm2k.experiment import load_results, paired_difference, summarize
from svm2k.experiment._plan import make_plan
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


@pytest.mark.parametrize("pooling", [summarize, paired_difference])
def test_stored_rows_are_never_pooled_with_new_ones(tmp_path, pooling):
    shutil.unpack_archive(HERE / "output-1.zip", tmp_path)
    earlier = load_results(tmp_path / "results/faces.json")
    new = earlier.assign(seed=1, data="0123456789abcdef")
    assert len(pooling(earlier)) == len(pooling(new)) > 0
    with pytest.raises(ValueError, match="'faces' come from different images"):
        pooling(pd.concat([earlier, new]))
