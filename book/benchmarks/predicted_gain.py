"""SVM_2K's gain over separate SVMs on random tasks: measured, predicted and forecast.

    SVM2K_DATA=DATA python book/benchmarks/predicted_gain.py

The data sets were dealt into two groups before `predicted_gain` was designed. Its form and its
constants were chosen on the first group, and the second was scored once.
"""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import svm2k
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize
from svm2k_book import save_benchmark, sized

from two_view_tasks import load, scaled, scaling_names

SOURCES = sized(
    {
        "design": ("mfeat all", "3Sources", "Prokaryotic", "Wikipedia", "Reuters-1200", "WebKB"),
        "held out": (
            "BBC4view",
            "CiteSeer",
            "MSRC-v5",
            "100Leaves",
            "digits left+right",
            "cancer",
        ),
    },
    {"design": ("cancer",)},
)
# Each is (classes, rank, labels). A data set of two classes has few distinct tasks, so gets each
# shape once; the others get each twice, with other views and classes, and two tasks of three views.
SHAPES = sized(
    [
        *[("equal", 20, 20)] * 3,
        ("equal", 10, 10),
        ("equal", 10, 40),
        ("equal", 40, 40),
        ("unequal", 20, 40),
        ("three", 20, 30),
    ],
    [("equal", 5, 20)],
)
SEEDS, DEVELOPMENT_SEEDS = sized(range(100), range(2)), sized(range(100, 130), [100])
FORECAST_SEEDS = sized(range(3), range(1))
MOST_ROWS = 600
C, SEPARATE_CS = 10.0, (1.0, 10.0)


@dataclass
class Task:
    name: dict
    views: list
    y: np.ndarray

    def few_labels(self, seed):
        """`y` with NaN on all but a random sample, in which the classes keep their shares."""
        rows = np.arange(len(self.y))
        size = self.name["labels"]
        labeled, _ = train_test_split(rows, train_size=size, stratify=self.y, random_state=seed)
        return np.where(np.isin(rows, labeled), self.y, np.nan)


@cache
def components(source):
    """Each view's 40 leading principal components, after the scaling that needs no labels."""
    views, y = load(source)
    tables = map(scaled, views, scaling_names(views))
    return [PCA(min(40, X.shape[1]), random_state=0).fit_transform(X) for X in tables], y


def draw_classes(y, kind, rng):
    """Join the classes at random into two or three, and draw rows in equal or 3 : 1 shares."""
    shares = np.array({"equal": (1, 1), "unequal": (3, 1), "three": (1, 1, 1)}[kind])
    groups = (rng.permutation(y.max() + 1) % len(shares))[y]
    groups = np.argsort(np.argsort(-np.bincount(groups)))[groups]  # the largest comes first
    unit = min(MOST_ROWS // shares.sum(), *(np.bincount(groups) // shares))
    parts = [rng.permutation(np.flatnonzero(groups == g))[: unit * s] for g, s in enumerate(shares)]
    rows = rng.permutation(np.concatenate(parts))
    return rows, groups[rows]


def standardized(table):
    """Rows of unit length, then centered and brought to a total variance of 1."""
    table = normalize(table)
    table -= table.mean(axis=0)
    return table / np.sqrt(table.var(axis=0).sum())


def tasks(source):
    views, classes = components(source)
    rng = np.random.default_rng(100)
    is_binary = classes.max() == 1
    shapes = [s for s in dict.fromkeys(SHAPES) if s[0] != "three"] if is_binary else SHAPES * 2
    plans = [(2, *shape) for shape in shapes] + [(3, "equal", 20, 20)] * (2 * (len(views) > 2))
    for n_views, kind, rank, n_labeled in plans:
        chosen = np.sort(rng.choice(len(views), n_views, replace=False))
        rows, y = draw_classes(classes, kind, rng)
        name = {"data": source.split()[0], "views": "+".join(map(str, chosen + 1))}
        name |= {"classes": kind, "rank": rank, "labels": n_labeled}
        yield Task(name, [standardized(views[k][rows, :rank]) for k in chosen], y)


def accuracies(task, seeds, C, C_eta):
    """In percent, on the unlabeled rows of each split."""
    found = []
    for y in map(task.few_labels, seeds):
        solver = "auto" if C_eta else "smo"
        model = svm2k.SVM2K(C, C_eta, "linear", tol=1e-3, solver=solver).fit(task.views, y)
        found.append(100 * np.mean((model.predict(task.views) == task.y)[np.isnan(y)]))
    return np.array(found)


def measured(task):
    tuned = max(SEPARATE_CS, key=lambda C: accuracies(task, DEVELOPMENT_SEEDS, C, 0).mean())
    separate = accuracies(task, SEEDS, tuned, 0)
    gains = accuracies(task, SEEDS, C, "scale") - separate
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    return {"separate": separate.mean(), "gain": gains.mean(), "low": low, "high": high}


def predicted(task):
    """From every label, and from the few labels of each of the first splits."""
    found = {"predicted": svm2k.predicted_gain(task.views, task.y, task.name["labels"])}
    for seed in FORECAST_SEEDS:
        y = task.few_labels(seed)
        found[f"forecast_{seed}"] = svm2k.predicted_gain(task.views, y, task.name["labels"])
    return found


def main():
    records = [
        {"group": group} | task.name | measured(task) | predicted(task)
        for group, sources in SOURCES.items()
        for source in sources
        for task in tasks(source)
    ]
    save_benchmark("predicted_gain", pd.DataFrame(records).round(3), n_splits=len(SEEDS))


if __name__ == "__main__":
    warnings.simplefilter("ignore", svm2k.CollapseWarning)  # a collapse is a loss, and is counted
    main()
