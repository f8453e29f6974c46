"""Which rows to label next: the closest calls, or random ones.

    SVM2K_DATA=DATA python book/benchmarks/next_labels.py

Each run starts from two labels a class. Each of three rounds adds as many labels as there are
classes. It takes about five minutes on one core.
"""

import numpy as np
from svm2k import SVM2KCV, bounds
from svm2k_book import save_benchmark, sized

from few_labels import figures, measure_all, own_estimate, split
from two_view_tasks import load

TASKS = sized(
    [
        "digits left+right, 10 classes",
        "WebKB",
        "cancer",
        "mfeat zer+mor, 10 classes",
        "BBC4view",
        "Wikipedia",
    ],
    ["cancer"],
)
FIRST_LABELS = 2
N_SEEDS, N_ROUNDS = sized((4, 3), (1, 1))


def closest_calls(model, X, rng):
    likeliest = np.sort(model.predict_proba(X), axis=1)
    return np.argsort(likeliest[:, -1] - likeliest[:, -2])


def random_rows(model, X, rng):
    return rng.permutation(len(model.labeled_))


def measure(views, y, labels, seed):
    train, test, first_labeled = split(y, labels, seed)
    old, new = [view[train] for view in views], [view[test] for view in views]
    first_model = SVM2KCV().fit(old, np.where(first_labeled, y[train], np.nan))
    for rule in (closest_calls, random_rows):
        model, labeled, rng = first_model, first_labeled.copy(), np.random.default_rng(seed)
        for _ in range(N_ROUNDS):
            order = rule(model, old, rng)
            labeled[order[~labeled[order]][: len(model.classes_)]] = True
            known = np.where(labeled, y[train], np.nan)
            model = SVM2KCV().fit(old, known)
        noticed = {"noticed": bool(bounds.report(model, old, known).violations)}
        yield {"rule": rule.__name__} | figures(model, new, y[test]) | own_estimate(model) | noticed


if __name__ == "__main__":
    results = measure_all(measure, load, TASKS, [FIRST_LABELS], N_SEEDS)
    save_benchmark("next_labels", results.drop(columns="labels"))
