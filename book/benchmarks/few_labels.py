"""What the benchmarks on new rows share: the split, a fitted search's figures, and the loop."""

import warnings
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import train_test_split
from svm2k_book.studies import draw_labeled

TEST_SHARE = 0.3


class Split(NamedTuple):
    """The indices of the training and the test rows, and a mask of the labeled training rows."""

    train: np.ndarray
    test: np.ndarray
    labeled: np.ndarray


def split(y, labels, seed):
    """`labels` is a number of labels for each class, or below 1 a share of each class."""
    rows = np.arange(len(y))
    train, test = train_test_split(rows, test_size=TEST_SHARE, stratify=y, random_state=seed)
    if labels < 1:
        return Split(train, test, draw_labeled(y[train], labels, seed))
    rng, labeled = np.random.default_rng(seed), np.zeros(len(train), dtype=bool)
    for label in np.unique(y):
        labeled[rng.permutation(np.flatnonzero(y[train] == label))[:labels]] = True
    return Split(train, test, labeled)


def percent(share):
    return round(100 * float(share), 2)


def figures(model, X, y):
    """The accuracy on these rows, and the mean probability of the predicted class."""
    confidence = model.predict_proba(X).max(axis=1).mean()
    return {"accuracy": percent(model.score(X, y)), "confidence": percent(confidence)}


def class_figures(scores, y):
    """Accuracy, balanced accuracy, AUC and the commonest prediction's share, from decision scores.

    With more than two classes the AUC is the mean over the classes, each against the rest.
    """
    scores = np.c_[-scores, scores] if scores.ndim == 1 else scores
    predicted = scores.argmax(axis=1)
    return {
        "accuracy": percent(np.mean(predicted == y)),
        "balanced_accuracy": percent(balanced_accuracy_score(y, predicted)),
        "auc": percent(np.mean([roc_auc_score(y == c, scores[:, c]) for c in np.unique(y)])),
        "in_one_class": percent(np.bincount(predicted).max() / len(y)),
    }


def own_estimate(model):
    low, high = model.best_score_interval_
    return {"estimate": percent(model.best_score_), "low": percent(low), "high": percent(high)}


def measure_all(measure, load, tasks, label_counts, n_seeds):
    """A table of the rows that `measure(X, y, labels, seed)` yields on every task."""
    # With so few labels many fits warn that they are weak. The results show how weak.
    warnings.simplefilter("ignore")
    rows = []
    for task in tasks:
        print(task, flush=True)
        for labels, seed in product(label_counts, range(n_seeds)):
            case = {"task": task, "labels": labels, "seed": seed}
            rows += [case | found for found in measure(*load(task), labels, seed)]
    return pd.DataFrame(rows)
