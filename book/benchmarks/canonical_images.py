"""What the theory of canonical correlation predicts on the image tasks, beside what is measured.

    python book/benchmarks/canonical_images.py

For four kinds of features at two ranks, it predicts and measures the accuracy of SVM_2K and of the
concatenated SVM at the same fixed settings. For each pairing of view_pairings.py it predicts the
gain at rank 40.
"""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize
from svm2k import predicted_gain
from svm2k._views.canonical import canonical_variates
from svm2k.diagnosis._gain import Population, expected_accuracy
from svm2k.experiment import draw_labeled
from svm2k.experiment._protocol import accuracy
from svm2k.experiment._split import MappedViews, Split
from svm2k.images import load_task
from svm2k.kernels import LowRankMap
from svm2k_book import save_benchmark, sized

from grid_cells import Cell, views_of
from picture_conditions import ORIGINAL
from search_spaces import CLASSES, LABELED_FRACTION, SEARCH_TOL, view_scores
from view_pairings import pairings

RANK = 40
FEATURES = sized(("counts", "root frequencies", "halves", "HOG and patches"), ("counts",))
CS = sized((1.0, 10.0), (1.0,))  # for views of unit variance
BALANCES = sized((0.03, 0.3), (0.03,))  # C_eta m_U / (C m_L)
SEEDS = sized(range(20), [0])


def low_rank(views):
    return [LowRankMap(RANK, "linear", normalize=True).fit_transform(view) for view in views]


def spectrum(views, y):
    """The mean correlation of the views, and that of the directions in which the label lies."""
    everyone = np.ones((2, len(y)), dtype=bool)
    (first, second), rho = canonical_variates(views, everyone, everyone[0])
    shares = np.square(y @ normalize(np.hstack([first + second, first - second]), axis=0))
    return {"rho": rho.mean(), "label_rho": np.average(np.r_[rho, -rho], weights=shares)}


def predicted_and_measured(views, y):
    """The accuracies of both methods at each C, on views that are brought to unit variance."""
    codes, n_labeled = (y > 0).astype(int), round(LABELED_FRACTION * len(y))
    views = [view / np.sqrt(view.var(axis=0, dtype=float).sum()) for view in views]
    maps, pair, joined = MappedViews(views), Population.of(views), Population.of([np.hstack(views)])
    splits = [draw_labeled(y, LABELED_FRACTION, seed) for seed in SEEDS]

    def measured(method, **settings):
        found = []
        for labeled in splits:
            sample = Split.of(maps, y, labeled, None)
            scores = view_scores(method, sample, {"rank": None, **settings}, SEARCH_TOL)
            found.append(accuracy(scores.mean(axis=1), y, ~labeled))
        return np.mean(found)

    for C in CS:
        # The joined views have a variance of 2, so half the C is the same regularization.
        svm = {
            "predicted_svm": expected_accuracy(joined, codes, n_labeled, C, 0),
            "svm": measured("svm_concatenated", C=C / 2),
        }
        for balance in BALANCES:
            C_eta = balance * C * n_labeled / (len(y) - n_labeled)
            svm2k = {
                "predicted_svm2k": expected_accuracy(pair, codes, n_labeled, C, balance),
                "svm2k": measured("svm2k", C=C, C_eta=C_eta),
            }
            yield {"C": C, "balance": balance} | svm | svm2k


def cells():
    for kind, name in product(FEATURES, CLASSES):
        full, y = views_of(Cell("theory", ORIGINAL, kind), name), load_task(name).y
        mapped = low_rank(full)
        for rank, views in {f"rank {RANK}": mapped, "full rank": full}.items():
            cell = {"features": kind, "rank": rank, "class": name} | spectrum(mapped, y)
            yield from (cell | record for record in predicted_and_measured(views, y))


def by_pairing():
    for task in map(load_task, CLASSES):
        table, y = np.hstack(task.views), task.y
        for pairing, columns in list(pairings().items())[: sized(None, 1)]:
            views = low_rank([normalize(table[:, own]) for own in columns])
            gain = predicted_gain(views, y, round(LABELED_FRACTION * len(y)))
            yield {"pairing": pairing, "class": task.name, "predicted": gain} | spectrum(views, y)


if __name__ == "__main__":
    save_benchmark("canonical-pairings", pd.DataFrame(by_pairing()).round(4))
    save_benchmark("canonical-cells", pd.DataFrame(cells()).round(4), n_splits=len(SEEDS))
