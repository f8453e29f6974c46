from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest

from svm2k.images import FeatureTable, load_bundled, load_task, make_task
from svm2k.images import _feature_table as feature_table
from svm2k.images import _halves as halves


def table_of(name, checksums):
    n, rng = len(checksums), np.random.default_rng(0)
    return FeatureTable(
        name=name,
        views=(rng.normal(size=(n, 300)), rng.choice([-0.1, 0, 0.1], (n, 5)).astype(np.float32)),
        files=tuple(f"é {i}.png" for i in range(n)),
        checksums=tuple(checksums),
        sizes=rng.integers(1, 99, (n, 2)),
        sharpness=np.arange(n, dtype=float),
        recipe="recipe",
        credit="credit",
    )


def test_a_table_survives_saving_exactly(tmp_path):
    table = table_of("crème 'brûlée'", "abc")
    table.save(tmp_path / "table.npz")
    loaded = FeatureTable.load(tmp_path / "table.npz")
    np.testing.assert_equal(vars(loaded), vars(table))
    assert [view.dtype for view in loaded.views] == [np.float64, np.float32]


def test_another_format_version_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(feature_table, "FORMAT_VERSION", 7)
        table_of("a", "abc").save(tmp_path / "table.npz")
    with pytest.raises(ValueError, match="format version 7"):
        FeatureTable.load(tmp_path / "table.npz")


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-100], lambda b: b[:2000] + bytes(50) + b[2050:]]
)
def test_a_damaged_file_is_named(tmp_path, damage):
    path = tmp_path / "table.npz"
    table_of("a", "abc").save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"table\.npz is damaged"):
        FeatureTable.load(path)


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "table.npz", header=np.array([{}], dtype=object))
    with pytest.raises(ValueError, match="allow_pickle"):
        FeatureTable.load(tmp_path / "table.npz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"files": ("x",)}, "two views of 1 rows"),
        ({"checksums": ("x",)}, "3 checksums"),
        ({"sharpness": np.full(3, np.nan)}, "NaN"),
    ],
)
def test_an_inconsistent_table_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(table_of("a", "abc"), **change)


def test_a_task_keeps_one_copy_within_a_class_and_none_across_classes():
    objects, background = table_of("objects", "zbzx"), table_of("background", "xdd")
    task = make_task(objects, background)
    assert (task.y.tolist(), task.n_dropped) == ([1, 1, -1], 4)
    assert task.sharpness.tolist() == [0, 1, 1]
    np.testing.assert_array_equal(task.views[0], [*objects.views[0][:2], background.views[0][1]])


def test_tables_that_make_no_task_are_refused():
    table = table_of("a", "abc")
    with pytest.raises(ValueError, match="different recipes"):
        make_task(table, replace(table_of("b", "def"), recipe="other"))
    with pytest.raises(ValueError, match="images that the other lacks"):
        make_task(table, table)


@pytest.mark.parametrize(
    ("name", "count"),
    [("airplanes", 1074), ("Faces", 450), ("MOTORBIKES", 826), ("background", 900)],
)
def test_bundled_tables_are_whole_current_and_credited(name, count):
    table = load_bundled(name)
    assert len(table) == count
    assert table.recipe == halves.fingerprint()
    assert "Fergus" in table.credit


def test_bundled_data_stays_under_16_megabytes():
    tables = list((files("svm2k.images") / "data").rglob("*.npz"))
    assert len(tables) == 11
    results = (files("svm2k_book") / "results").glob("*.csv")
    assert sum(path.stat().st_size for path in [*tables, *results]) < 16e6


@pytest.mark.parametrize("name", ["cars", "background", 1, "../codebooks"])
def test_an_unknown_class_lists_the_valid_ones(name):
    with pytest.raises(ValueError, match="airplanes, faces, motorbikes"):
        load_task(name)


def test_either_side_of_a_task_may_be_a_table_whose_recipe_the_other_follows():
    expected = load_task("faces", "keypoints").fingerprint
    faces, background = (load_bundled(name, "keypoints") for name in ("faces", "background"))
    assert load_task(faces).fingerprint == expected
    assert load_task("faces", background=background).fingerprint == expected
    assert load_task(faces, background=background).fingerprint == expected
    with pytest.raises(ValueError, match="different recipes"):
        load_task(faces, "halves")


def test_any_other_bundled_class_can_be_the_background():
    task = load_task("faces", "Keypoints", background="Motorbikes")
    assert set(np.take(task.checksums, np.flatnonzero(task.y < 0))) == set(
        load_bundled("motorbikes", "keypoints").checksums
    )
    with pytest.raises(ValueError, match="Unknown class 'sky'"):
        load_task("faces", "keypoints", background="sky")
