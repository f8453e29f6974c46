"""SVM2K's defaults on 10 to 100 classes with three labels each, against SVC on the joined views.

    SVM2K_DATA=DATA python book/benchmarks/many_classes.py

It takes five minutes on one core.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.preprocessing import minmax_scale, scale
from sklearn.svm import SVC
from svm2k import SVM2K
from svm2k_book import save_benchmark, sized

from few_labels import class_figures
from two_view_tasks import load

DIGITS = "digits top+bottom, 10 classes"
# Each task with the number of its classes that are drawn.
CASES = sized(
    [(DIGITS, 10), ("mfeat fou+kar, 10 classes", 10), *(("100Leaves", n) for n in (10, 50, 100))],
    [(DIGITS, 3)],
)
KERNELS = ("rbf", "linear", "poly", "chi2")
LABELS, MOST_ROWS_OF_A_CLASS, N_SEEDS = 3, 60, sized(5, 1)


def chi2_of_mean_width(table):
    """SVC has no such kernel of its own."""
    distances = -additive_chi2_kernel(table)
    return np.exp(-2 * distances / distances.mean())


def measure(task, n_classes, kernel, seed):
    (views, y), rng = load(task), np.random.default_rng(seed)
    classes = np.sort(rng.permutation(np.unique(y))[:n_classes])
    by_class = [rng.permutation(np.flatnonzero(y == c))[:MOST_ROWS_OF_A_CLASS] for c in classes]
    rows = np.concatenate(by_class)
    labeled = np.concatenate([np.arange(len(own)) < LABELS for own in by_class])
    views = [(minmax_scale if kernel == "chi2" else scale)(view[rows]) for view in views[:2]]
    y = np.searchsorted(classes, y[rows])

    table, svc = np.hstack(views), SVC(kernel=kernel, break_ties=True)
    if kernel == "chi2":
        table, svc.kernel = chi2_of_mean_width(table)[:, labeled], "precomputed"
    scores = {"svc": svc.fit(table[labeled], y[labeled]).decision_function(table)}
    for method, C_eta in {"svm2k": "scale", "svm2k_no_agreement": 0}.items():
        model = SVM2K(C_eta=C_eta, kernel=kernel).fit(views, np.where(labeled, y, np.nan))
        scores[method] = model.decision_function(views)
    case = {"task": task, "classes": n_classes, "kernel": kernel, "seed": seed}
    for method, own in scores.items():
        yield case | {"method": method} | class_figures(own[~labeled], y[~labeled])


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The number of unique classes")
    results = []
    for (task, n_classes), kernel, seed in product(CASES, KERNELS, range(N_SEEDS)):
        results += measure(task, n_classes, kernel, seed)
    save_benchmark("many_classes", pd.DataFrame(results))
