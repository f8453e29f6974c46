"""How often the search's model is right, and probabilities that say so."""

import numpy as np
from scipy.special import softmax
from scipy.stats import beta

from svm2k._data.training_set import TrainingSet
from svm2k._search.k_means import class_means, nearest_class
from svm2k._training.scores import per_class

_REDRAWS = 12
# The predicted classes are tidier than the true ones, so redrawn labels recover them too well. On
# the benchmark's validation tasks, this power of the share above chance all but removed the bias.
_DISCOUNT = 1.75
# The estimate from redrawn labels counts as much as this many held-out rows.
_WORTH_OF_REDRAWING = 8


def redrawn_accuracy(data: TrainingSet, predicted: np.ndarray, view_weights: np.ndarray) -> float:
    """An estimate of the accuracy that needs no held-out label: a parametric bootstrap.

    Take the `predicted` classes for the truth, and draw as many labels from each as the user gave.
    Then see how many rows the nearest class mean gets right.
    """
    rng, counts = np.random.default_rng(0), np.bincount(data.labels.codes)
    members = [np.flatnonzero(predicted == code) for code in range(len(counts))]
    accuracies = []
    for _ in range(_REDRAWS):
        drawn = np.concatenate(list(map(rng.choice, members, counts)))
        centers = class_means(data, predicted, np.bincount(drawn, minlength=data.n_rows))
        is_right = nearest_class(data, centers, view_weights) == predicted
        accuracies.append(np.average(is_right, weights=data.weights))
    chance = 1 / len(counts)
    above_chance = max(0.0, (np.mean(accuracies) - chance) / (1 - chance))
    return float(chance + (1 - chance) * above_chance**_DISCOUNT)


def pooled_accuracy(held_out: float, n_held_out: float, redrawn: float) -> float:
    """The held-out rows take over from the bootstrap as they grow in number."""
    weights = n_held_out, _WORTH_OF_REDRAWING
    return float(np.average([held_out, redrawn], weights=weights))


def mean_confidence(scores: np.ndarray, weights: np.ndarray) -> float:
    """The mean over the rows of the likeliest class's probability."""
    return float(np.average(softmax(per_class(scores), axis=1).max(axis=1), weights=weights))


def accuracy_interval(accuracy: float, n_rows: float) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval. `n_rows` is an effective number, so need not be whole."""
    if n_rows == 0:
        return 0.0, 1.0
    right, wrong = accuracy * n_rows, (1 - accuracy) * n_rows
    low = beta.ppf(0.025, right, wrong + 1) if right > 0 else 0.0
    high = beta.ppf(0.975, right + 1, wrong) if wrong > 0 else 1.0
    return float(low), float(high)
