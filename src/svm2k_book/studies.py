"""Pieces of the long studies that their chapters run again as a check."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from svm2k import SVM2K, CollapseWarning
from svm2k.experiment._table import mean_and_interval


def draw_labeled(y: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Mask a random share of each class, and at least two rows of each."""
    rng = np.random.default_rng(seed)
    labeled = np.zeros(len(y), dtype=bool)
    for label in np.unique(y):
        rows = np.flatnonzero(y == label)
        labeled[rng.permutation(rows)[: max(2, round(fraction * len(rows)))]] = True
    return labeled


@dataclass(frozen=True, eq=False)
class Trial:
    """Two views of a task with classes 0 and 1, and the rows that play each part.

    The views are features for a "linear" kernel, or Gram matrices for a "precomputed" one. The
    fit never sees the fresh rows.
    """

    views: list[np.ndarray]
    kernel: str
    y: np.ndarray
    labeled: np.ndarray
    unlabeled: np.ndarray
    fresh: np.ndarray

    def rows(self, rows: np.ndarray) -> list[np.ndarray]:
        if self.kernel == "linear":
            return [view[rows] for view in self.views]
        return [view[np.ix_(rows, np.r_[self.labeled, self.unlabeled])] for view in self.views]


def gaussian_trial(
    seed: int,
    *,
    n_labeled: int = 20,
    n_unlabeled: int = 400,
    positives: float = 0.5,
    strengths: tuple[float, float] = (1.3, 1.3),
    shared_noise: float = 0.0,
) -> Trial:
    """Two views of 20 columns. The first column's mean is +-strength; all the rest is noise.

    The last five columns are loud, like lighting in a photograph, and mislead a few labels.
    `shared_noise` is the correlation between the noise in a column and that in its twin.
    """
    rng, n_columns = np.random.default_rng(seed), 20
    sizes = n_labeled, n_unlabeled, 800
    y = np.concatenate([np.arange(size) < round(positives * size) for size in sizes]).astype(int)
    first, own = rng.standard_normal((2, len(y), n_columns))
    noises = first, shared_noise * first + np.sqrt(1 - shared_noise**2) * own
    loudness = np.where(np.arange(n_columns) < n_columns - 5, 0.7, 3.0)
    loudness[0] = 1
    views = [
        (loudness * noise + np.outer(strength * (2 * y - 1), np.eye(n_columns)[0]))
        / np.linalg.norm(loudness)
        for noise, strength in zip(noises, strengths, strict=True)
    ]
    return Trial(views, "linear", y, *np.split(np.arange(len(y)), np.cumsum(sizes[:2])))


def with_private_directions(trial: Trial, rows: np.ndarray, variance: float = 1.0) -> Trial:
    """Give each of `rows`, in each view, one more feature that is zero on every other row."""
    grams = [view @ view.T for view in trial.views]
    for gram in grams:
        gram[rows, rows] += variance
    return replace(trial, views=grams, kernel="precomputed")


def measure(trial: Trial, C: float, C_eta: float) -> dict[str, float]:
    """Fit, and score the fresh rows. The first three figures are percentages.

    "recentered" is the accuracy with the threshold midway between the labeled classes' mean scores.
    The two disagreements are the mean of |f_1 - f_2| on the unlabeled and on the fresh rows.
    """
    labels, n_labeled = trial.y[trial.labeled], len(trial.labeled)
    training = trial.rows(np.r_[trial.labeled, trial.unlabeled])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CollapseWarning)  # a collapse is a result here
        model = SVM2K(C=C, C_eta=C_eta, kernel=trial.kernel, tol=1e-3)
        model.fit(training, np.r_[labels, np.full(len(trial.unlabeled), np.nan)])
    seen = model.view_decision_function(training)
    fresh = model.view_decision_function(trial.rows(trial.fresh))
    # Rounding turns the scores of a collapsed fit into the ties that they are.
    scores, truth = fresh.mean(axis=1).round(3), trial.y[trial.fresh]
    middle = np.mean([seen[:n_labeled][labels == label].mean() for label in (0, 1)]).round(3)
    return {
        "accuracy": 100 * np.mean((scores > 0) == truth),
        "recentered": 100 * np.mean((scores > middle) == truth),
        "auc": 100 * roc_auc_score(truth, scores),
        "unlabeled_disagreement": np.abs(np.diff(seen[n_labeled:])).mean(),
        "fresh_disagreement": np.abs(np.diff(fresh)).mean(),
    }


def best_separate_C(trials: Iterable[Trial]) -> float:
    """The C that suits two separate SVMs best. Pass other trials than those to be reported."""
    values_of_C = [0.1, 0.3, 1.0, 3.0, 10.0, 30.0]
    scores = [[_separate(trial, C)["accuracy"] for C in values_of_C] for trial in trials]
    return values_of_C[np.mean(scores, axis=0).argmax()]


def gains(
    trials: Iterable[Trial], C: float, C_etas: list[float], separate_C: float
) -> pd.DataFrame:
    """For each C_eta, mean figures over the trials, and paired gains over two separate SVMs.

    "gain_over_tuned" compares with the SVMs at `separate_C`; the other gains, with those at `C`.
    """
    runs = [
        [_separate(trial, separate_C), _separate(trial, C), *(measure(trial, C, x) for x in C_etas)]
        for trial in trials
    ]
    tuned, same, *others = (pd.DataFrame(column) for column in zip(*runs, strict=True))
    rows = []
    for C_eta, frame in zip(C_etas, others, strict=True):
        gain = mean_and_interval(frame["accuracy"] - same["accuracy"])
        rows.append(
            {"C_eta": C_eta, "separate_C": separate_C, "baseline": same["accuracy"].mean()}
            | {"gain_over_tuned": (frame - tuned)["accuracy"].mean()}
            | dict(zip(("gain", "low", "high"), gain, strict=True))
            | (frame - same)[["recentered", "auc"]].mean().add_suffix("_gain").to_dict()
            | frame[["unlabeled_disagreement", "fresh_disagreement"]].mean().to_dict()
        )
    return pd.DataFrame(rows)


def _separate(trial: Trial, C: float) -> dict[str, float]:
    """Two separate SVMs ignore the unlabeled rows, so it saves time to keep only one."""
    return measure(replace(trial, unlabeled=trial.unlabeled[:1]), C, 0)
