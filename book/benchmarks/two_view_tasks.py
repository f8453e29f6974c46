"""The real tasks that the benchmarks share, exactly as their sources give them.

The UCI Multiple Features tables (R. Duin), the WebKB course pages (CMU's WebKB project) and the
eight tables in multiview/ (from github.com/ChuanbinZhang/Multi-view-datasets) are read from the
folder that ``SVM2K_DATA`` names. The other tasks ship with scikit-learn or svm2k.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse
from sklearn.datasets import load_breast_cancer, load_digits
from svm2k._data.labels import Labels
from svm2k._data.training_set import TrainingSet
from svm2k._search.scalings import choose_scalings
from svm2k._views.learning import sample_landmarks
from svm2k._views.scaling import fit_scaling

MFEAT_VIEWS = ("fou", "fac", "kar", "pix", "zer", "mor")
DIGIT_TARGETS = {
    "10 classes": lambda digit: digit,
    "0-4 vs 5-9": lambda digit: digit >= 5,
    "odd vs even": lambda digit: digit % 2,
    "8 vs rest": lambda digit: digit == 8,
    "3 vs rest": lambda digit: digit == 3,
}


def load(name):
    """Return the views and the integer classes of a task named ``"source views, target"``."""
    data, _, target = name.partition(", ")
    source, _, views = data.partition(" ")
    loader = {"mfeat": mfeat, "digits": digits, "WebKB": webkb, "cancer": cancer, "images": images}
    views, y = loader[source](views) if source in loader else multiview(source)
    return views, (DIGIT_TARGETS[target](y) if target else y).astype(int)


def scaling_names(views, y=None):
    """The scalings that SVM2KCV chooses, from `y` (-1 where unlabeled) or without any label."""
    n = views[0].shape[0]
    y = np.full(n, -1) if y is None else y
    labels = Labels(y >= 0, np.unique(y[y >= 0]), y[y >= 0])
    data = TrainingSet.of_tables(views, np.ones((len(views), n), bool), labels)
    return choose_scalings(data, ["auto"] * len(views))


def scaled(view, name):
    n_rows = view.shape[0]
    data = TrainingSet.of_tables([view], np.ones((1, n_rows), bool), Labels.none(n_rows))
    return fit_scaling(name, view[sample_landmarks(data)], "the view").transform(view)


def data_folder():
    if not os.environ.get("SVM2K_DATA"):
        raise SystemExit("Set SVM2K_DATA to the folder that holds the benchmarks' data sets.")
    return Path(os.environ["SVM2K_DATA"])


@cache
def mfeat(names):
    folder = data_folder() / "uci-mfeat"
    names = MFEAT_VIEWS if names == "all" else names.split("+")
    tables = [pd.read_csv(folder / f"mfeat-{view}.csv").to_numpy(float) for view in names]
    return [table[:, :-1] for table in tables], tables[0][:, -1]


def digits(halves):
    bunch = load_digits()
    parts = np.split(bunch.images, 2, axis={"top+bottom": 1, "left+right": 2}[halves])
    return [part.reshape(len(part), -1) for part in parts], bunch.target


def webkb(_):
    content = io.loadmat(data_folder() / "WebKB.mat")
    return [sparse.csr_array(view) for view in content["X"].ravel()], content["y"].ravel() - 1


@cache
def multiview(name):
    content = io.loadmat(data_folder() / "multiview" / f"{name}.mat", variable_names=["X", "y"])
    views = [view.astype(float) for view in content["X"].ravel()]
    views = [sparse.csr_array(view) if np.mean(view != 0) < 0.1 else view for view in views]
    return views, content["y"].ravel() - 1


def cancer(_):
    """The ten mean measurements of the cell nuclei against their errors and worst values."""
    X, y = load_breast_cancer(return_X_y=True)
    return [X[:, :10], X[:, 10:]], y


def images(name):
    from svm2k.images import load_task

    task = load_task(name)
    return [view.astype(float) for view in task.views], task.y > 0
