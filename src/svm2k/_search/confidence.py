"""How often the search's model is right, and probabilities that say so."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import softmax
from scipy.stats import beta

from svm2k._data.training_set import TrainingSet
from svm2k._search.full_model import FullModel, class_means, likeliest_classes, nearest_class
from svm2k._training.features import Features
from svm2k._training.scores import per_class

_REDRAWS = 12
# The predicted classes are tidier than the true ones, so redrawn labels recover them too well. On
# the benchmark's validation tasks, this power of the share above chance all but removed the bias.
_DISCOUNT = 1.75
# The estimate from redrawn labels counts as much as this many held-out rows.
_WORTH_OF_REDRAWING = 8

_LOG_SLOPES = (-6.0, 8.0)  # The search range, for scores of unit spread.
_LOWEST_EXPONENT = -300.0  # Smaller powers would be subnormal, and slow.
_PERFECT = 1 - 1e-14  # No finite slope attains a higher confidence.
_MOST_STEPS = 100
# Newton's method leaves an error of about the square of its last step, and bisection one of about
# its last step.
_LAST_NEWTON_STEP, _LAST_BISECTION = 1e-5, 1e-10


def with_honest_confidence(
    full: FullModel, diffusion: Features, rows: np.ndarray, n_held_out: float
) -> FullModel:
    """Scale the probabilities to an estimate of the accuracy that works with very few labels.

    It is judged on these `rows`. Only the slope changes, so no predicted class does.
    """
    scores = full.scores(diffusion.data.present)[rows]
    sample = diffusion.take(rows).data
    view_weights = full.average.weights.sum(axis=0)
    redrawn = redrawn_accuracy(sample, likeliest_classes(scores, sample), view_weights)
    held_out = mean_confidence(full.average.slope * scores, sample.weights)
    accuracy = pooled_accuracy(held_out, n_held_out, redrawn)
    slope = slope_for_accuracy(scores, sample.weights, accuracy)
    return replace(full, average=replace(full.average, slope=slope))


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


def slope_for_accuracy(scores: np.ndarray, weights: np.ndarray, accuracy: float) -> float:
    """The factor on the scores under which the mean confidence is `accuracy`."""
    shares = weights / weights.sum()
    return float(slopes_for_accuracy(scores.T[None], shares[None], np.array([accuracy]))[0])


def slopes_for_accuracy(scores: np.ndarray, shares: np.ndarray, accuracy: np.ndarray) -> np.ndarray:
    """The same for many sets of scores at once, of shape (sets, problems, rows).

    Each set has its own `accuracy`, and its own `shares` of the rows, which sum to one.
    """
    has_two_classes = scores.shape[1] == 1
    spreads = _spreads(scores, shares > 0)
    # A gap is a class's score minus the likeliest class's. Two classes have only one worth keeping.
    gaps = -np.abs(scores) if has_two_classes else scores - scores.max(axis=1, keepdims=True)
    gaps /= spreads[:, None, None]

    def excess_confidence(
        sets: np.ndarray, log_slopes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        logits = np.exp(log_slopes)[:, None, None] * gaps[sets]
        odds = np.exp(np.maximum(logits, _LOWEST_EXPONENT))
        totals = 1 + odds[:, 0] if has_two_classes else odds.sum(axis=1)
        weighted = shares[sets] / totals
        mean_logits = np.einsum("scr,scr->sr", odds, logits) / totals
        return weighted.sum(axis=1) - accuracy[sets], -np.einsum("sr,sr->s", weighted, mean_logits)

    log_slopes = np.full(len(scores), _LOG_SLOPES[1])
    attainable = np.flatnonzero(accuracy <= _PERFECT)
    log_slopes[attainable] = _roots(excess_confidence, attainable)
    return np.exp(log_slopes) / spreads


def _spreads(scores: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Each set's mean, over its counted rows, of the standard deviation between the classes."""
    of_rows = np.abs(scores[:, 0]) / 2 if scores.shape[1] == 1 else scores.std(axis=1)
    spreads = (of_rows * is_counted).sum(axis=1) / np.maximum(is_counted.sum(axis=1), 1)
    return np.where(spreads == 0, 1, spreads)


def _roots(
    function: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]], sets: np.ndarray
) -> np.ndarray:
    """Where each set's increasing function is zero. `function` returns values and derivatives.

    This is Newton's method, except that a step which would leave the bracket bisects it. SciPy's
    `elementwise.find_root` uses no derivatives, and makes `predict_proba` a fifth slower.
    """
    roots = np.zeros(len(sets))
    low, high = (np.full(len(sets), end) for end in _LOG_SLOPES)
    moving = np.arange(len(sets))
    for _ in range(_MOST_STEPS):
        if not len(moving):
            break
        points = roots[moving]
        values, derivatives = function(sets[moving], points)
        is_below = values < 0
        low[moving[is_below]] = points[is_below]
        high[moving[~is_below]] = points[~is_below]

        newton = points - values / np.maximum(derivatives, 1e-300)
        is_inside = (low[moving] <= newton) & (newton <= high[moving]) & (derivatives > 0)
        roots[moving] = np.where(is_inside, newton, (low[moving] + high[moving]) / 2)
        last_step = np.where(is_inside, _LAST_NEWTON_STEP, _LAST_BISECTION)
        moving = moving[np.abs(roots[moving] - points) > last_step]
    return roots
