"""What a fitted model costs: predicting rows that lack views, and the size of its pickle.

Name the cases to run, or none for both.
"""

import pickle
import warnings
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits
from svm2k import SVM2K, SVM2KCV, CollapseWarning
from svm2k_book import sized

from timing import run_cases, seconds

SHAPES = sized(((12, 2), (20, 2), (12, 5)), ((3, 2),))  # views and classes
N_TRAINING, N_LABELED, N_NEW = sized((1_000, 60, 2_000), (60, 20, 30))
LACKING = 0.3  # the chance that a new row lacks a view
# These settings shorten the fits. Prediction does the same work on a row under any C and C_eta.
MODELS = {
    "SVM2KCV": SVM2KCV(Cs=[1], C_etas=[0], random_state=0),
    "SVM2KCV, linear": SVM2KCV(kernel="linear", Cs=[0.1, 1], C_etas=[0], random_state=0),
    "SVM2K, RBF of rank 40": SVM2K(C=10, rank=40, C_eta=0, probability=True),
    "SVM2K, linear": SVM2K(kernel="linear", C_eta=0, probability=True),
}


def generate_classes(n_rows, n_views, n_classes, width):
    """Each view is a class's center plus noise."""
    rng = np.random.default_rng(0)
    truth = rng.integers(n_classes, size=n_rows)
    centers = rng.normal(scale=0.3, size=(n_views, n_classes, width))
    return [own[truth] + rng.normal(size=(n_rows, width)) for own in centers], truth


def generate(n_rows, n_views, n_classes, width=10):
    views, truth = generate_classes(n_rows, n_views, n_classes, width)
    return views, np.where(np.arange(n_rows) < N_LABELED, truth, np.nan)


def missing_views():
    """SVM2K's `predict` does not depend on `probability`."""
    for n_views, n_classes in SHAPES:
        views, y = generate(N_TRAINING + N_NEW, n_views, n_classes)
        complete = [view[N_TRAINING:] for view in views]
        lacks = np.random.default_rng(1).random((n_views, N_NEW, 1)) < LACKING
        lacks[0, lacks.all(axis=0)] = False
        incomplete = list(np.where(lacks, np.nan, complete))
        for name, model in MODELS.items():
            model.fit([view[:N_TRAINING] for view in views], y[:N_TRAINING])
            for method in (model.predict, model.predict_proba):
                complete_s, _ = seconds(partial(method, complete), 2)
                incomplete_s, _ = seconds(partial(method, incomplete), 2)
                yield {
                    "model": name,
                    "method": method.__name__,
                    "views": n_views,
                    "classes": n_classes,
                    "rows": N_NEW,
                    "complete_s": complete_s,
                    "incomplete_s": incomplete_s,
                    "ratio": incomplete_s / complete_s,
                }


def word_counts(n_rows, n_words=5_000):
    """Documents of 120 words on two topics, with half of the vocabulary in each view."""
    rng = np.random.default_rng(0)
    truth, topics = rng.integers(2, size=n_rows), rng.dirichlet(np.full(n_words, 0.1), 2)
    chances = 0.3 * topics + 0.7 * topics.mean(axis=0)
    counts = sparse.csr_array(rng.multinomial(120, chances[truth]), dtype=float)
    y = np.where(np.arange(n_rows) < N_LABELED, truth, np.nan)
    return [counts[:, : n_words // 2], counts[:, n_words // 2 :]], y


def pickle_size():
    X, digit = (part[: sized(1_400, 150)] for part in load_digits(return_X_y=True))
    y = np.where(np.arange(len(X)) % sized(21, 3) == 0, digit, np.nan)
    tasks = {
        "digits, two views": ([X[:, :32], X[:, 32:]], y),
        "digits, one table": ([X], y),
        "sparse text": word_counts(sized(1_000, 60)),
        "many rows": generate(sized(20_000, 60), 2, 2, width=20),
    }
    for name, (views, y) in tasks.items():
        model_bytes = len(pickle.dumps(SVM2KCV(random_state=0).fit(views, y)))
        data_bytes = len(pickle.dumps(views))
        row = {"data": name, "rows": len(y), "data_bytes": data_bytes, "model_bytes": model_bytes}
        yield row | {"ratio": model_bytes / data_bytes}


if __name__ == "__main__":
    # Some of the noisy linear views collapse, and take just as long to score.
    warnings.simplefilter("ignore", CollapseWarning)
    run_cases({"missing_views": missing_views, "pickle_size": pickle_size})
