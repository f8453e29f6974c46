"""Store what release dd8c324 wrote, for the tests in this folder. Run it with that release:

PYTHONPATH=RELEASE/src python tests/storage/make_format_2_fixtures.py
"""

import gzip
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import skops.io
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from svm2k import SVM2K, SVM2KCV, LabeledKFold
from svm2k.kernels import LowRankMap

HERE = Path(__file__).parent
METHODS = ("view_decision_function", "decision_function", "predict", "predict_proba", "vote")
COMMAND = ["reproduce", "--quiet", "--jobs", "1", "--classes", "faces", "-p", "n_splits", "1"]
N_ROWS, N_TRAINING, N_LABELED = 44, 36, 18
TEXT = {
    "views": ("words", ["place"], ["a", "b"]),
    "preprocess": (TfidfVectorizer(), OneHotEncoder(handle_unknown="ignore"), StandardScaler()),
}

# The model, the form of its input, the number of views and the number of classes.
CASES = {
    "rbf": (SVM2K(), "list", 2, 2),
    "linear": (SVM2K((2, 0.5), 0.05, "linear", probability=True), "sparse", 2, 2),
    "poly and chi2": (SVM2K(kernel=("poly", "chi2"), coef0=1.0, C2=3), "list", 2, 2),
    "callable": (SVM2K(kernel=laplacian_kernel, class_weight="balanced"), "list", 2, 3),
    "three views": (SVM2K(10, "scale", probability=True, warm_start=True), "list", 3, 3),
    "missing views": (SVM2K(10, "scale", probability=True), "holes", 3, 2),
    "precomputed": (SVM2K(kernel="precomputed", probability=True), "kernels", 2, 3),
    "precomputed, missing": (SVM2K(kernel="precomputed", rank=(4, None)), "kernel holes", 2, 2),
    "ranks": (SVM2K(10, kernel=("rbf", "linear"), rank=(5, 2), normalize=True), "list", 2, 3),
    "map of unlabeled rows": (SVM2K(10, rank=(4, None), map_rows="unlabeled"), "list", 2, 2),
    "scalings": (SVM2K(10, rank=(4, None, 3), scaling=("log", "range", "tf-idf")), "list", 3, 2),
    "diffusion": (SVM2K(10, kernel="diffusion", rank=4, scaling="standard"), "list", 2, 2),
    "preprocess": (SVM2K(10, "scale", "linear", probability=True, **TEXT), "text", 3, 2),
    "search": (SVM2KCV(), "list", 2, 2),
    "search, three views": (SVM2KCV(ranks=[4, 6]), "list", 3, 3),
    "search, missing views": (SVM2KCV(ranks=[4]), "holes", 3, 2),
    "search, preprocess": (SVM2KCV(ranks=[3], **TEXT), "text", 3, 2),
    "search, one setting": (SVM2KCV(ranks=[4], average=False), "sparse", 3, 2),
    "search, own kernel": (SVM2KCV(kernel="rbf", ranks=[3, None]), "list", 2, 3),
    "search, precomputed": (SVM2KCV(kernel="precomputed", ranks=[3, None]), "kernels", 2, 2),
}
SAVED_BY_SKOPS = ("missing views", "search, missing views")


def sample(form, n_views, n_classes):
    """Training rows, their labels, and new rows. NumPy keeps RandomState's stream fixed."""
    rng, truth = np.random.RandomState(0), np.arange(N_ROWS) % n_classes
    views = [np.abs(2.5 * np.eye(4)[truth] + rng.randn(N_ROWS, 4)) for _ in range(n_views)]
    lost = rng.randint(2 * n_views + 1, size=N_ROWS) if "holes" in form else np.full(N_ROWS, -1)
    frame = pd.DataFrame(
        {
            "words": [" ".join(f"word{j}" for j in np.argsort(-row)[:2]) for row in views[0]],
            "place": [f"place {j}" for j in views[1].argmax(axis=1)],
            "a": views[-1][:, 0],
            "b": views[-1][:, 1],
        }
    )
    if "kernel" in form:
        views = [rbf_kernel(view, view[:N_TRAINING]) for view in views]
    views = [np.where(lost[:, None] == k, np.nan, view) for k, view in enumerate(views)]

    def rows(some):
        if form == "text":
            return frame[some]
        return [sparse.csr_array(view[some]) if form == "sparse" else view[some] for view in views]

    y = np.where(np.arange(N_TRAINING) < N_LABELED, truth[:N_TRAINING], np.nan)
    return rows(slice(N_TRAINING)), y, rows(slice(N_TRAINING, None))


def answers(model, new):
    """Whatever a fitted model tells its user, from all its views and from each set of them."""
    found = {name: getattr(model, name)(new) for name in METHODS if hasattr(model, name)}
    if isinstance(new, list):
        whole = [view if sparse.issparse(view) else np.nan_to_num(view, nan=0.5) for view in new]
        for given in list(product([False, True], repeat=len(new)))[1:]:
            some = [view if is_given else None for view, is_given in zip(whole, given, strict=True)]
            for name in {"decision_function", "predict_proba"} & set(found):
                found[f"{name} of {given}"] = getattr(model, name)(some)
    for i, member in enumerate(getattr(model, "estimators_", [])):
        found[f"estimator {i}"] = member.decision_function(new)
    return found


def attributes(model):
    """The documented attributes that hold plain values."""
    others = "model_", "fitted_params_", "preprocess_", "estimators_", "cv_results_"
    return {
        name: value
        for name, value in vars(model).items()
        if re.fullmatch("[a-zA-Z].*_", name) and name not in others
    }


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
    (HERE / "models-2.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored), mtime=0))


def store_output_folder():
    """As an archive, which keeps the checksums safe from Git's line endings and from formatters."""
    from svm2k.experiment._output import OutputFolder

    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "svm2k", *COMMAND, "--out", scratch], check=True)
        name, folder = "notebooks/faces.ipynb", OutputFolder(Path(scratch))
        notebook = nbformat.read(Path(scratch, name), as_version=4)
        for output in (output for cell in notebook.cells for output in cell.get("outputs", [])):
            output.get("data", {}).pop("image/png", None)
        with folder.claim([name]):
            folder.write(name, nbformat.writes(notebook) + "\n")
        shutil.make_archive(str(HERE / "output-2"), "zip", scratch)


if __name__ == "__main__":
    assert SVM2K().__getstate__()["_svm2k_format"] == 2, "this is not the release"
    store_models()
    store_output_folder()
