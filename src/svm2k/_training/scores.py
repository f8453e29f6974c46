"""Combining the views' scores.

Arrays of scores have the shape (views, rows, problems). Two classes make one binary problem, and
more classes make one for each class against the rest.
"""

import numpy as np

from svm2k._data.training_set import TrainingSet

# The scale of the scores is half the gap between the two classes' mean scores. Below this the
# solution has collapsed, and dividing by it would only amplify rounding.
MIN_SCORE_SCALE = 0.01


def mean_over_views(scores: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Each row's mean score over the views that it has."""
    return scores.sum(axis=0, where=present[:, :, None]) / present.sum(axis=0)[:, None]


def per_class(scores: np.ndarray) -> np.ndarray:
    """A last axis with one entry for each class, also when one score decides between two."""
    if scores.shape[-1] > 1:
        return scores
    return np.concatenate([-scores, scores], axis=-1) / 2


def score_shifts_and_scales(scores: np.ndarray, data: TrainingSet) -> tuple[np.ndarray, np.ndarray]:
    """Each view's shift, and the common scale, that put the labeled classes' means at -1 and +1.

    Agreement shrinks the scores towards a constant, which drags the threshold towards the smaller
    class long before it spoils the ranking.
    """
    labeled, signs = data.labels.is_labeled, data.labels.signs.T
    weights = (data.present[:, labeled] * data.label_weights)[:, :, None]
    positive = _mean_scores(scores[:, labeled], weights * (signs > 0))
    negative = _mean_scores(scores[:, labeled], weights * (signs < 0))
    units = (positive - negative).mean(axis=0) / 2
    return (positive + negative) / 2, np.maximum(units, MIN_SCORE_SCALE)


def _mean_scores(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A view with no such row takes the other views' mean, which agreement has taught it."""
    totals, counts = (weights * scores).sum(axis=1), weights.sum(axis=1)
    pooled = totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-300)
    return np.divide(totals, counts, out=np.tile(pooled, (len(totals), 1)), where=counts > 0)
