"""Held-out answers under one of scikit-learn's scorers, and a bootstrap of the result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

_N_RESAMPLES = 400


@dataclass(repr=False, eq=False)
class _Answers(ClassifierMixin, BaseEstimator):
    """Stands in for a fitted model before a scorer. Its ``X`` lists rows of these answers."""

    classes_: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.scores[X].argmax(axis=1)]

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        scores = self.scores[X]
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        if np.isnan(self.probabilities).any():
            raise ValueError(
                "This scoring needs probabilities, which diagnose has only for an SVM2KCV. Choose "
                "one that takes classes or scores, such as 'balanced_accuracy' or 'roc_auc'."
            )
        return self.probabilities[X]


def resampled_scores(
    scorer: Callable[..., float],
    answers: dict[str, np.ndarray],
    classes: np.ndarray,
    codes: np.ndarray,
    groups: np.ndarray,
) -> pd.DataFrame:
    """Each version's score on the held-out rows, and in further rows on resamples of them.

    `answers` holds each version's scores and probabilities, of shape (rows, 2, classes). Whole
    groups are resampled, among those of the same rarest class, so no resample loses a class.
    """
    rng, rarity = np.random.default_rng(0), np.bincount(codes)[codes] * len(classes) + codes
    strata: dict[int, list[np.ndarray]] = {}
    for rows in pd.Series(groups).groupby(groups).indices.values():
        strata.setdefault(rarity[rows].min(), []).append(rows)
    samples = [np.arange(len(codes))]
    for _ in range(_N_RESAMPLES):
        drawn = (own[i] for own in strata.values() for i in rng.integers(len(own), size=len(own)))
        samples.append(np.concatenate(list(drawn)))

    found = {}
    for version, own in answers.items():
        model = _Answers(classes, own[:, 0], own[:, 1])
        found[version] = [scorer(model, rows, classes[codes[rows]]) for rows in samples]
    return pd.DataFrame(found)
