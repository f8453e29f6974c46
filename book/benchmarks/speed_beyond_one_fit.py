"""The time of a search over 100 classes, and of the bounds. Needs SVM2K_DATA for the leaves.

Name the cases to run, or none for both.
"""

import warnings
from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from svm2k import SVM2KCV, bounds
from svm2k_book import sized
from svm2k_book.studies import draw_labeled

from speed_large import generate, model
from timing import resident_bytes, run_cases, seconds
from two_view_tasks import load

GRID = {"C": [1, 10, 100], "gamma": ["scale", 0.001]}
THIN_ROWS = sized((500, 5_000, 100_000), (100,))
REPORTS = {
    "linear": ({"kernel": "linear"}, THIN_ROWS),
    "RBF, rank 40": ({"rank": 40}, THIN_ROWS),
    "exact RBF": ({}, sized((500, 1_000, 2_000, 5_000), (100,))),
}
N_LABELED = sized(100, 20)


def search():
    """Each way to put the three standardized views in two groups, at 20% labels."""
    views, truth = load("100Leaves")
    rows = truth < sized(100, 4)
    views, truth = [scale(view[rows]) for view in views], truth[rows]
    labeled = draw_labeled(truth, 0.2, seed=0)
    y, joined = np.where(labeled, truth, np.nan), np.hstack(views)
    for alone in sized(range(3), [0]):
        groups = [views[alone], np.hstack(views[:alone] + views[alone + 1 :])]
        ours, fitted = seconds(partial(SVM2KCV().fit, groups, y), 2)
        grid = GridSearchCV(SVC(), GRID, cv=3)
        theirs, _ = seconds(partial(grid.fit, joined[labeled], truth[labeled]), 2)
        yield {
            "view_alone": alone + 1,
            "svm2kcv_s": ours,
            "grid_search_s": theirs,
            "svm2kcv_accuracy": 100 * np.mean((fitted.predict(groups) == truth)[~labeled]),
            "grid_search_accuracy": 100 * grid.score(joined[~labeled], truth[~labeled]),
        }


def report():
    """On the generated rows of speed_large.py."""
    for name, (settings, sizes) in REPORTS.items():
        for n_rows in sizes:
            views, y, _ = generate(n_rows)
            y[N_LABELED:] = np.nan
            run = partial(bounds.report, model(n_rows, **settings).fit(views, y), views, y)
            repeats = 3 if n_rows <= 5_000 else 1
            peak, (elapsed, found) = resident_bytes(partial(seconds, run, repeats))
            row = {"model": name, "rows": n_rows, "report_s": elapsed, "peak_bytes": peak}
            yield row | {"bounds": len(found.bounds)}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The number of unique classes|The paper's bounds")
    run_cases({"search": search, "report": report})
