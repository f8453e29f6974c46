"""The report on SVM2KCV(), with all the classes and views of real data sets, at 5% labels.

    SVM2K_DATA=DATA python book/benchmarks/bounds_deployed.py

The labeled rows are a uniformly random subset, drawn again until it shows every class. A fifth of
the rows are spare, and also measure the error on new rows.
"""

import numpy as np
import pandas as pd
from svm2k import SVM2KCV, bounds
from svm2k_book import save_benchmark, sized

from two_view_tasks import load

# The recipe for the clusters was chosen with the labels of the first two, among others.
SEEN = ["mfeat fou+kar, 10 classes", "mfeat all, 10 classes"]
TASKS = sized([*SEEN, "BBC4view", "CiteSeer", "Wikipedia"], ["cancer"])
SEEDS = sized(range(5), range(1))
LABELED, SPARE = 0.05, 0.2


def measure(task, seed):
    (views, truth), rng = load(task), np.random.default_rng(seed)
    n_labeled, n_spare = round(LABELED * len(truth)), round(SPARE * len(truth))
    rows = rng.permutation(len(truth))
    while len(set(truth[rows[:n_labeled]])) <= truth.max():
        rows = rng.permutation(len(truth))
    seen, new = rows[:-n_spare], rows[-n_spare:]
    X, spare = ([view[part] for view in views] for part in (seen, new))
    y = np.where(np.arange(len(seen)) < n_labeled, truth[seen], np.nan)
    model = SVM2KCV().fit(X, y)
    report = bounds.report(model, X, y, spare=spare, random_state=seed)
    record = {"task": task, "seed": seed, "views": len(views), "classes": truth.max() + 1}
    record |= {"labels": n_labeled, "error on new rows": 1 - model.score(spare, truth[new])}
    record["error"] = np.mean((model.predict(X) != truth[seen])[n_labeled:])
    return record | {name: report[name].value for name in sorted(report.bounds)}


if __name__ == "__main__":
    records = [measure(task, seed) for task in TASKS for seed in SEEDS]
    save_benchmark("bounds_deployed", pd.DataFrame(records).round(4), seen=SEEN)
