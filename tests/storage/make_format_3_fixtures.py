"""Store what release eaa323e wrote, for the tests in this folder. Run it with that release:

PYTHONPATH=RELEASE/src python tests/storage/make_format_3_fixtures.py
"""

import contextlib
import datetime
import gzip
import pickle
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import skimage.data
import skops.io
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from svm2k import SVM2K, SVM2KCV, LabeledKFold
from svm2k.images import PictureViews, describe
from svm2k.kernels import LowRankMap

HERE = Path(__file__).parent
format_2 = SimpleNamespace(**runpy.run_path(str(HERE / "make_format_2_fixtures.py")))
answers, attributes = format_2.answers, format_2.attributes
N_TRAINING = format_2.N_TRAINING

NAMED = (["a", "place", "code"], ["b", "size", "flag"])
# The model, the form of its input, the number of views and the number of classes.
CASES = {name: (clone(model), *form) for name, (model, *form) in format_2.CASES.items()} | {
    "three views with gaps": (SVM2K(probability=True), "holes", 3, 3),
    "a wild value": (SVM2K(kernel=("rbf", "linear")), "wild", 2, 2),
    "categories": (SVM2K(views=NAMED, scaling="mixed", probability=True), "categories", 2, 2),
    "search, one table": (SVM2KCV(), "one table", 2, 3),
    "search, one table of categories": (SVM2KCV(), "categories", 2, 2),
    "search, categories": (SVM2KCV(views=NAMED), "categories", 2, 3),
    "search, polars": (SVM2KCV(), "polars", 2, 2),
    "search, columns of objects": (SVM2KCV(), "objects", 2, 2),
    "search, array of objects": (SVM2KCV(), "array of objects", 2, 2),
    "search, vectors in cells": (SVM2KCV(views=("vector", ["a", "b"])), "vectors", 2, 2),
}
SAVED_BY_SKOPS = ("three views with gaps", "search, categories")

MODULES = {
    "stored_alone.py": "def views(rgb):\n    return rgb.std(0)[:5, 0], rgb.mean(1)[:4, 1]\n",
    "stored_helped.py": (
        "from stored_helper import N\n\n"
        "def views(grey):\n    return grey.std(0)[:N], grey.mean(1)[:N]\n"
    ),
    "stored_helper.py": "N = 3\n",
}
RECIPES = {
    "halves": "halves",
    "keypoints": "keypoints",
    "function": describe,
    "module": "stored_alone:views",
    "module with a helper": "stored_helped:views",
}
COMMAND = ["reproduce", "--quiet", "--jobs", "1", "--data", "photos", "-p", "n_splits", "2"]
SWEEP = ["--sweep", "labeled_fraction=0.4,0.5"]


def sample(form, n_views, n_classes):
    """Training rows, their labels, and new rows."""
    if form in ("list", "sparse", "holes", "kernels", "kernel holes", "text"):
        return format_2.sample(form, n_views, n_classes)
    training, y, new = format_2.sample("list", n_views, n_classes)
    if form == "one table":
        return training[0], y, new[0]
    if form == "wild":
        training[1][-1, 0] = -9999
        return training, y, new
    table = _table(form, *(np.vstack(parts) for parts in zip(training, new, strict=True)))
    return table[:N_TRAINING], y, table[N_TRAINING:]


def _table(form, first, second):
    rows, kind = np.arange(len(first)), second.argmax(axis=1)
    columns = {"a": first[:, 0], "b": np.where(rows % 7 == 3, np.nan, second[:, 1])}
    if form == "vectors":
        return pd.DataFrame(columns | {"vector": list(first)})
    # One of the new rows has a place that the training rows lack.
    places = [f" place {j}" for j in first.argmax(axis=1)[:-1]] + ["elsewhere"]
    columns["place"] = [None if row % 9 == 4 else place for row, place in enumerate(places)]
    codes = [f"0{j}" for j in kind]
    if form == "polars":
        return pl.DataFrame(columns | {"code": pl.Series(codes, dtype=pl.Categorical)})
    if form == "categories":
        columns |= {"code": pd.Categorical(codes), "size": pd.Categorical(10.0 * kind)}
        return pd.DataFrame(columns | {"flag": first[:, 1] > 1})
    columns |= {
        "number as text": [" " if row % 8 == 5 else f"{x:.2f}" for row, x in enumerate(first.T[2])],
        "number as object": pd.Series(list(second[:, 0]), dtype=object),
        "answer": [None if row % 6 == 2 else bool(j == 0) for row, j in enumerate(kind)],
        "day": [datetime.date(2024, 1, 1 + j) for j in kind],
    }
    frame = pd.DataFrame(columns)
    return frame.to_numpy() if form == "array of objects" else frame


def write_pictures():
    """Fill the working folder with two classes of pictures, and the user's own modules."""
    for name, source in MODULES.items():
        Path(name).write_bytes(source.encode())
    for name, texture in ("walls", skimage.data.brick()), ("background", skimage.data.gravel()):
        Path("photos", name).mkdir(parents=True)
        for top in range(0, 400, 50):
            Image.fromarray(texture[top : top + 80, :112]).save(f"photos/{name}/{top:03}.png")
    return sorted(Path("photos").glob("*/*.png"))


def store_models():
    stored = {}
    for name, (model, *form) in CASES.items():
        X, y, new = sample(*form)
        model.fit(X, y)
        stored[name] = pickle.dumps(model), answers(model, new), attributes(model)
    stored["skops"] = {name: skops.io.dumps(CASES[name][0]) for name in SAVED_BY_SKOPS}
    X, _, new = sample("list", 2, 2)
    low_rank = LowRankMap(3, normalize=True).fit(X[0])
    stored["map"] = pickle.dumps(low_rank), low_rank.transform(new[0])
    stored["unfitted"] = pickle.dumps([SVM2K(C=3), SVM2KCV(cv=3), LabeledKFold(3), LowRankMap(2)])

    files, stored["pipelines"] = write_pictures(), {}
    y = [file.parent.name if file.stem < "150" else None for file in files]
    for name, features in RECIPES.items():
        pipeline = make_pipeline(PictureViews(features), SVM2K(kernel="linear", C_eta=1e-4))
        pipeline.fit(files, y)
        stored["pipelines"][name] = pickle.dumps(pipeline), pipeline.decision_function(files)
    (HERE / "models-3.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored), mtime=0))


def store_output_folder():
    """A run, a sweep and the notebook that `svm2k notebook` writes, without their figures."""
    from svm2k.experiment._output import OutputFolder

    svm2k = [sys.executable, "-m", "svm2k"]
    for more in ["-p", "labeled_fraction", "0.4"], SWEEP:
        subprocess.run([*svm2k, *COMMAND, *more, "--out", "out"], check=True)
    options = ["--data", "photos", "-p", "n_splits", "2", "-p", "labeled_fraction", "0.4"]
    subprocess.run([*svm2k, "notebook", "out/class.ipynb", *options], check=True)
    folder = OutputFolder(Path("out"))
    for path in folder.path.glob("**/notebooks/*.ipynb"):
        name, notebook = path.relative_to("out").as_posix(), nbformat.read(path, as_version=4)
        for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
            output.get("data", {}).pop("image/png", None)
        with folder.claim([name]):
            folder.write(name, nbformat.writes(notebook) + "\n")
    shutil.make_archive(str(HERE / "output-3"), "zip", "out")


if __name__ == "__main__":
    assert SVM2K().__getstate__()["_svm2k_format"] == 3, "this is not the release"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        store_models()
        store_output_folder()
