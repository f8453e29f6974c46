import sys

import numpy as np
import pandas as pd
import pytest

from svm2k_book import load_benchmark, save_benchmark


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("svm2k_book.benchmarks._RESULTS", tmp_path)
    return tmp_path


def test_a_table_comes_back_with_its_types_and_notes(folder):
    frame = pd.DataFrame(
        {"method": ["None", "# é, NA"], "rows": [1, 2], "C": [1.0, 2.0], "gap": [1e-12 / 3, np.nan]}
    )
    path = save_benchmark("study", frame, seeds=np.arange(2), remark="two\nlines: here")
    assert path == folder / "study.csv"
    loaded = load_benchmark("study")
    pd.testing.assert_frame_equal(loaded, frame, rtol=1e-7, atol=0)
    assert loaded.attrs["notes"] == {"seeds": [0, 1], "remark": "two\nlines: here"}
    assert loaded.attrs["versions"]["numpy"] == np.__version__


def test_a_named_index_becomes_a_column():
    save_benchmark("study", pd.DataFrame({"rank": [5, 9], "gain": [0.1, 0.2]}).set_index("rank"))
    assert load_benchmark("study")["rank"].tolist() == [5, 9]


def test_the_command_holds_no_path_of_this_machine(folder, monkeypatch):
    script = folder / "book" / "benchmarks" / "study.py"
    arguments = ["--data", str(folder / "images"), f"--out={folder / 'here'}", "-n", "3"]
    monkeypatch.setattr(sys, "argv", [str(script), *arguments])
    save_benchmark("study", pd.DataFrame({"x": [1]}))
    command = "python book/benchmarks/study.py --data images --out=here -n 3"
    assert load_benchmark("study").attrs["command"] == command


def test_an_unknown_name_lists_the_known_ones():
    save_benchmark("study", pd.DataFrame({"x": [1]}))
    with pytest.raises(FileNotFoundError, match=r"'stduy'.*\['study'\]"):
        load_benchmark("stduy")


def test_an_unknown_format_is_refused():
    path = save_benchmark("study", pd.DataFrame({"x": [1]}))
    path.write_bytes(path.read_bytes().replace(b"format: 1", b"format: 2"))
    with pytest.raises(ValueError, match="has format 2"):
        load_benchmark("study")
