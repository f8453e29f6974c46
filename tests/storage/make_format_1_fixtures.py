"""Store what release 2b298b1 wrote, for the tests in this folder. Run it with that release:

PYTHONPATH=RELEASE/src python tests/storage/make_format_1_fixtures.py
"""

import gzip
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

import svm2k
from svm2k import SVM2K, SVM2KCV, LabeledKFold
from svm2k.kernels import LowRankMap

HERE = Path(__file__).parent
NAMES = list("abcdefg")
METHODS = ("view_decision_function", "decision_function", "predict", "predict_proba", "vote")
COMMAND = ["reproduce", "--quiet", "--jobs", "1", "--classes", "faces", "-p", "n_splits", "1"]

# The model, the form of its input, and the number of classes.
CASES = {
    "rbf": (SVM2K(), "list", 2),
    "linear": (SVM2K((2, 0.5), 0.05, "linear", probability=True), "list", 2),
    "linear by smo": (SVM2K(kernel="linear", solver="smo", warm_start=True), "sparse", 2),
    "poly and chi2": (SVM2K(kernel=("poly", "chi2"), coef0=1.0, C2=3), "list", 2),
    "callable": (SVM2K(kernel=laplacian_kernel, class_weight="balanced"), "list", 2),
    "precomputed": (SVM2K(kernel="precomputed", probability=True), "kernels", 3),
    "precomputed with a rank": (SVM2K(kernel="precomputed", rank=4, C_eta=0.01), "kernels", 2),
    "ranks": (SVM2K(10, kernel=("rbf", "linear"), rank=(5, 2), normalize=True), "list", 3),
    "map of unlabeled rows": (SVM2K(10, rank=(4, None), map_rows="unlabeled"), "sparse", 2),
    "tube": (SVM2K(agreement="all", epsilon=0.1, solver="cvxpy"), "list", 2),
    "named columns": (SVM2K(views=(NAMES[:4], NAMES[4:])), "frame", 2),
    "search": (SVM2KCV(), "list", 2),
    "search, three classes": (SVM2KCV(views=(slice(4), slice(4, 7))), "frame", 3),
    "search, sparse": (SVM2KCV(ranks=[(3, 5)]), "sparse", 2),
    "search, counts": (SVM2KCV(ranks=[4]), "counts", 2),
    "search, one setting": (SVM2KCV(average=False), "list", 2),
    "search, own kernel": (SVM2KCV(kernel="rbf", ranks=[3, None]), "list", 3),
    "search, precomputed": (SVM2KCV(kernel="precomputed", ranks=[3, None]), "kernels", 2),
}


def sample(form, n_classes):
    """Training rows, their labels, and new rows. NumPy keeps RandomState's stream fixed."""
    rng, truth = np.random.RandomState(0), np.arange(44) % n_classes
    views = [np.abs(2.5 * np.eye(width)[truth] + rng.randn(44, width)) for width in (4, 3)]
    if form == "counts":
        views = [rng.poisson(0.05 + 0.5 * (np.arange(30) % 6 == truth[:, None])) for _ in views]

    def rows(some):
        if form == "kernels":
            return [rbf_kernel(view[some], view[:36]) for view in views]
        if form == "frame":
            return pd.DataFrame(np.hstack(views)[some], columns=NAMES)
        return [view[some] if form == "list" else sparse.csr_array(view[some]) for view in views]

    return rows(slice(36)), np.where(np.arange(36) < 15, truth[:36], np.nan), rows(slice(36, None))


def answers(model, new):
    """Whatever a fitted model tells its user."""
    found = {name: getattr(model, name)(new) for name in METHODS if hasattr(model, name)}
    if isinstance(new, list):
        for k, alone in enumerate(([new[0], None], [None, new[1]])):
            for name in {"decision_function", "predict_proba"} & set(found):
                found[f"{name} of view {k + 1}"] = getattr(model, name)(alone)
    return found


def attributes(model):
    return {name: value for name, value in vars(model).items() if re.fullmatch("[a-z].*_", name)}


def store_models():
    stored = {}
    for name, (model, form, n_classes) in CASES.items():
        X, y, new = sample(form, n_classes)
        model.fit(X, y)
        stored[name] = pickle.dumps(model), answers(model, new), attributes(model)
    X, _, new = sample("list", 2)
    low_rank = LowRankMap(3, normalize=True).fit(X[0])
    stored["map"] = pickle.dumps(low_rank), low_rank.transform(new[0])
    stored["unfitted"] = pickle.dumps([SVM2K(C=3), SVM2KCV(cv=3), LabeledKFold(3), LowRankMap(2)])
    (HERE / "models-1.pickle.gz").write_bytes(gzip.compress(pickle.dumps(stored), mtime=0))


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
        shutil.make_archive(str(HERE / "output-1"), "zip", scratch)


if __name__ == "__main__":
    assert not hasattr(svm2k, "UnlabeledWarning"), "this is not the release"
    store_models()
    store_output_folder()
