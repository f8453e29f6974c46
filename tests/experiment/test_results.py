"""The files in format_1/ hold made-up values, in format version 1. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn

from svm2k.experiment import load_results
from svm2k.experiment._output import OutputFolder
from svm2k.experiment._results import save_results
from svm2k.images import FeatureTable

FORMAT_1 = Path(__file__).with_name("format_1")


def test_rows_come_back_exactly(tmp_path):
    rows = pd.DataFrame(
        {"class": ["007", "null"], "seed": [0, 1], "accuracy": [100 / 3, np.nan], "tie": np.nan}
    )
    save_results(tmp_path / "a.json", rows, {"rank": None, "C": np.float32(0.5)})
    loaded = load_results(tmp_path / "a.json")
    pd.testing.assert_frame_equal(loaded, rows, check_exact=True)
    assert loaded.attrs["settings"] == {"rank": None, "C": 0.5}
    assert loaded.attrs["versions"]["scikit-learn"] == sklearn.__version__
    assert "NaN" not in (tmp_path / "a.json").read_text()


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"{}", b"\xff", b'{"format": "other"}'])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "a.json").write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.json is damaged, or is not a results file"):
        load_results(tmp_path / "a.json")


def test_a_later_format_is_refused(tmp_path):
    document = json.loads((FORMAT_1 / "results.json").read_bytes())
    (tmp_path / "a.json").write_text(json.dumps({**document, "format_version": 2}))
    with pytest.raises(ValueError, match="format version 2"):
        load_results(tmp_path / "a.json")


def test_results_of_format_1_still_load():
    rows = load_results(FORMAT_1 / "results.json")
    assert rows[["class", "seed", "method", "accuracy"]].to_numpy().tolist() == [
        ["été", 3, "svm_concatenated", 75.0],
        ["été", 3, "svm2k", 87.5],
    ]
    assert rows["tie_rate"].dtype == float
    assert rows.attrs["settings"]["rank"] is None


def test_feature_tables_of_format_1_still_load():
    table = FeatureTable.load(FORMAT_1 / "features.npz")
    assert (table.name, table.files, table.recipe) == ("été", ("a.png", "b.png"), "example")
    assert table.views[0].tolist() == [[0.5, 0.0], [-0.5, 0.5]]
    np.testing.assert_array_equal(table.views[1], np.arange(300).reshape(2, 150))
    assert table.sizes.tolist() == [[4, 6], [8, 10]]


def test_a_manifest_of_format_1_still_tells_whose_files_are_whose(tmp_path):
    (tmp_path / ".svm2k").mkdir()
    shutil.copy(FORMAT_1 / "manifest.json", tmp_path / ".svm2k")
    (tmp_path / "table1.csv").write_bytes(b"old")
    folder = OutputFolder(tmp_path)
    with folder.claim(["table1.csv"]):
        folder.write("table1.csv", "new")
    assert (tmp_path / "table1.csv").read_bytes() == b"new"
