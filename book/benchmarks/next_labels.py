"""Which rows to label next: the closest calls, or random ones.

    SVM2K_DATA=DATA python book/benchmarks/next_labels.py

Each run starts from two labels a class. Each of three rounds adds as many labels as there are
classes. It takes a quarter of an hour on one core.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from svm2k import SVM2KCV, bounds
from svm2k_book import save_benchmark, sized

from few_labels import figures, own_estimate, split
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
N_SEEDS, N_ROUNDS = sized((4, 3), (1, 1))


def closest_calls(model, X, rng):
    likeliest = np.sort(model.predict_proba(X), axis=1)
    return np.argsort(likeliest[:, -1] - likeliest[:, -2])


def random_rows(model, X, rng):
    return rng.permutation(len(model.labeled_))


def measure(views, y, seed):
    train, test, first_labeled = split(y, 2, seed)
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


def main():
    # With so few labels many fits warn that they are weak. The results show how weak.
    warnings.simplefilter("ignore")
    rows = []
    for task, seed in product(TASKS, range(N_SEEDS)):
        print(task, seed, flush=True)
        rows += [{"task": task, "seed": seed} | found for found in measure(*load(task), seed)]
    save_benchmark("next_labels", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
