"""A user's own function, own arrays, and pictures in a pipeline."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy import sparse
from skimage import data
from sklearn.pipeline import make_pipeline

from svm2k import SVM2KCV
from svm2k.experiment import Settings, collect_splits
from svm2k.images import (
    FeatureTable,
    PictureViews,
    describe,
    extract_table,
    image_files,
    labeled_files,
    make_task,
    read_grey,
)
from svm2k.images._reading import read_color

OWN = "from factor import K\ndef views(rgb):\n    return K * rgb.mean((0, 1)), rgb.shape\n"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A working folder with one orange picture, whose modules are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("pictures").mkdir()
    pixels = np.tile(np.uint8([255, 102, 0]), (20, 30, 1))
    pixels[:10] = 0
    Image.fromarray(pixels).save("pictures/a.png")
    Path("mine.py").write_text(OWN)
    Path("factor.py").write_text("K = 2")
    yield tmp_path
    for name in ("mine", "factor"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(("features", "jobs"), [("mine:views", 2), ("./mine.py:views", 1)])
def test_the_function_gets_the_picture_in_color(home, features, jobs):
    table = extract_table("pictures", features=features, jobs=jobs, cache="cache")
    np.testing.assert_allclose(table.views[0], [[1, 0.4, 0]])
    assert table.views[1].tolist() == [[20, 30, 3]]


def first_value(features="mine:views", jobs=1):
    return extract_table("pictures", features=features, jobs=jobs, cache="cache").views[0][0, 0]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_table_never_has_the_fingerprint_of_other_code_than_computed_it(home, jobs):
    assert first_value(jobs=jobs) == 1
    Path("mine.py").write_text(OWN.replace("K * rgb", "K + rgb"))
    assert first_value(jobs=jobs) == 2.5


def test_a_file_in_the_working_folder_comes_before_an_installed_module(home):
    Path("colorsys.py").write_text(OWN)
    assert first_value("colorsys:views") == 1


def test_a_module_of_a_package_in_the_working_folder_is_found(home):
    Path("own_package").mkdir()
    Path("own_package/colors.py").write_text(OWN)
    assert first_value("own_package.colors:views") == 1


def test_a_fitted_pipeline_refuses_features_whose_code_has_changed(home):
    model = PictureViews("mine:views").fit(None)
    assert model.transform(["pictures/a.png"])[0][0, 0] == 1
    Path("mine.py").write_text(OWN.replace("K * rgb", "K + rgb"))
    with pytest.raises(ValueError, match="changed since the fit"):
        model.transform(["pictures/a.png"])


def test_a_function_passed_as_itself_is_never_served_from_the_cache(home):
    for k in (1, 2):
        table = extract_table("pictures", features=lambda rgb, k=k: ([k], [0]))
        assert table.views[0].tolist() == [[k]]


def test_our_recipe_as_a_users_function_gives_our_features(home):
    Image.fromarray(data.chelsea()).save("pictures/a.png")
    table = extract_table("pictures", features="svm2k.images:describe")
    np.testing.assert_array_equal(
        np.array(table.views)[:, 0], describe(read_grey("pictures/a.png"))
    )


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("absent:views", "cannot be imported.*absent"),
        ("mine:absent", "no function named 'absent'"),
        (lambda rgb: rgb[0, :2, 0], r"tuple of two vectors.*shape \(2,\)"),
        (lambda rgb: (rgb[0], [1]), r"view 1 .* shape \(30, 3\)"),
        (lambda rgb: ([1], [np.nan]), "view 2 .* NaN"),
        (lambda rgb: ([1], [2], [3]), "takes two views"),
        (lambda rgb: 1 / 0, r"a\.png: .* raised ZeroDivisionError"),
    ],
)
def test_a_faulty_function_is_named(home, features, message):
    with pytest.raises(ValueError, match=message):
        extract_table("pictures", features=features)


def test_views_of_unequal_lengths_name_both_files(home, write_images):
    write_images(Path("pictures"), "brick", 1)
    with pytest.raises(ValueError, match=r"00\.png .*\[80, 1\].*a\.png have \[20, 1\]"):
        extract_table("pictures", features=lambda rgb: (rgb[:, 0, 0], [1]))


def test_tables_from_arrays_keep_every_row_and_skip_the_shortcuts(tmp_path):
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=(2, 15, 3)) + shift for shift in (3, -3)]
    rows[0][:, 1] = rows[0][:, 0]
    FeatureTable.from_arrays("a", [pd.DataFrame(rows[0][0]), sparse.csr_array(rows[0][1])]).save(
        tmp_path / "a.npz"
    )
    task = make_task(FeatureTable.load(tmp_path / "a.npz"), FeatureTable.from_arrays("b", rows[1]))
    np.testing.assert_array_equal(task.views, np.concatenate(rows, axis=1))
    scores = collect_splits(task, [0], Settings(0.3, C_eta=0.1)).set_index("method")["accuracy"]
    assert scores["svm2k"] == 100
    assert "size_only" not in scores


def test_arrays_that_do_not_fit_together_are_refused():
    with pytest.raises(ValueError, match="two views of 3 rows"):
        FeatureTable.from_arrays("a", [np.eye(3), np.eye(4)])
    first, second = (FeatureTable.from_arrays("a", [np.eye(3), np.eye(3, n)]) for n in (2, 4))
    with pytest.raises(ValueError, match=r"\[3, 2\] columns.*\[3, 4\]"):
        make_task(first, second)


def test_a_pipeline_learns_three_classes_from_folders(tmp_path, write_images):
    textures = ("brick", "grass", "gravel")
    for texture in textures:
        write_images(tmp_path / "train" / texture, texture, 4)
        write_images(tmp_path / "train/unsorted" / texture, texture, 6, seed=1)
        write_images(tmp_path / "new" / texture, texture, 2, seed=2)
    files, y = labeled_files(tmp_path / "train", unlabeled=tmp_path / "train/unsorted")
    assert y.tolist() == [*np.repeat(textures, 4), *[None] * 18]
    model = pickle.loads(pickle.dumps(make_pipeline(PictureViews(), SVM2KCV()).fit(files, y)))
    assert model.predict(image_files(tmp_path / "new")).tolist() == [*np.repeat(textures, 2)]
    with pytest.raises(ValueError, match="image_files lists"):
        model.predict(tmp_path / "new")


def test_colors_survive_the_orientation(tmp_path):
    rgb = data.astronaut()[:60:2, :80:2]
    orientation = [(274, "H", 1, 6)]
    tifffile.imwrite(tmp_path / "a.tif", np.rot90(rgb), photometric="rgb", extratags=orientation)
    np.testing.assert_array_equal(read_color(tmp_path / "a.tif"), rgb / 255)
