"""Deal the bundled columns into two views in several ways, and tune both methods on each.

    python book/benchmarks/view_pairings.py

Both methods get eight settings, and keep the one with the best mean over the three classes on
these validation splits.
"""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize
from svm2k.experiment import Settings, draw_labeled
from svm2k.experiment import _protocol as protocol
from svm2k.experiment._protocol import accuracy
from svm2k.experiment._split import MappedViews, Split
from svm2k.images import load_task
from svm2k.images._halves import codebooks, fingerprint
from svm2k_book import save_benchmark, sized
from svm2k_book.recipes import word_columns

CLASSES = sized(("airplanes", "faces", "motorbikes"), ("faces",))
SEEDS = sized(range(100, 130), [100])
RANKS = (25, 40)
SVM_CS = (0.2, 0.3, 0.4, 0.8)
SVM2K_PENALTIES = ((1.0, 0.004), (2.0, 0.02), (10.0, 0.3), (100.0, 6.0))


def pairings():
    """The columns of the two views, by the name of the pairing."""
    columns = word_columns()

    def by_place(names, axis):
        ordered = [columns[n][np.argsort(codebooks()[n].words[:, axis])] for n in names]
        return np.hstack([words.reshape(2, -1) for words in ordered])

    shuffled = np.random.default_rng(0).permutation(np.vstack(list(columns.values())))
    return {
        "DAISY / HOG": (columns["daisy"].ravel(), columns["hog"].ravel()),
        "HOG / patches": (columns["hog"].ravel(), columns["patches"].ravel()),
        "random halves of the words": shuffled.reshape(2, -1),
        "top / bottom": by_place(columns, -2),
        "left / right, HOG and patches only": by_place(("hog", "patches"), -1),
        "left / right": by_place(columns, -1),
    }


def scores_on_split(sample):
    for rank, (C, C_eta) in product(RANKS, SVM2K_PENALTIES):
        fit = protocol.svm2k(sample, rank, C, C_eta)
        yield "svm2k", f"rank {rank}, C {C:g}, C_eta {C_eta:g}", fit.scores
    for rank, C in product(RANKS, SVM_CS):
        fit = protocol.concatenated_svm(sample, rank, C)
        yield "svm_concatenated", f"rank {rank}, C {C:g}", fit.scores


def main():
    records = []
    for task in map(load_task, CLASSES):
        table = np.hstack(task.views)
        for pairing, views in list(pairings().items())[: sized(None, 1)]:
            maps = MappedViews([normalize(table[:, columns]) for columns in views])
            for seed in SEEDS:
                labeled = draw_labeled(task.y, Settings().labeled_fraction, seed)
                sample = Split.of(maps, task.y, labeled, "balanced")
                for method, setting, scores in scores_on_split(sample):
                    score = accuracy(scores, task.y, ~labeled)
                    records.append((pairing, method, setting, task.name, seed, score))
    keys = ["pairing", "method", "setting"]
    rows = pd.DataFrame(records, columns=[*keys, "class", "seed", "accuracy"])
    best = rows.groupby(keys)["accuracy"].mean().groupby(keys[:2]).idxmax()
    kept = rows[rows.set_index(keys).index.isin(best)]
    save_benchmark("view_pairings", kept.round(4), recipe=fingerprint())


if __name__ == "__main__":
    main()
