"""Weights for the candidates and their views, from their scores on held-out labeled rows.

With a few dozen labels the best candidate by cross-validation is partly the luckiest. A weighted
average of several is steadier, and can also trust one view more than another.
"""

import numpy as np
from scipy.optimize import nnls

from svm2k._search.held_out import HeldOut

MOST_MODELS = 8  # each costs a final fit, and further ones carry next to no weight
# Both penalties count as this many labels' worth of evidence. The ridge spreads the weight over
# candidates that do equally well, and evenness pulls a candidate's views towards the paper's mean.
_RIDGE, _EVENNESS = 10.0, 30.0
# A view is dropped if the z-score of its held-out scores' covariance with the labels is below the
# first number, and also below that share of the best view's.
_USEFUL_Z, _SHARE_OF_BEST_Z = 2.5, 0.5


def best_weights(held_out: HeldOut) -> np.ndarray:
    """Weights of shape (candidates, views) that sum to one, on a few candidates at most."""
    weights = stacked_weights(held_out)
    weights[np.argsort(-weights.sum(axis=1), kind="stable")[MOST_MODELS:]] = 0
    return weights / weights.sum()


def stacked_weights(held_out: HeldOut) -> np.ndarray:
    """Non-negative least squares from the scores to the labels, written as -1 and +1."""
    n_candidates, _, _, n_problems = held_out.scores.shape
    scores, signs = np.nan_to_num(held_out.scores), held_out.signs
    if n_problems > 1:
        # Only the differences between classes count. Halving the squares puts the loss on the scale
        # that it has with two classes.
        scores, signs = (scores - scores.mean(axis=-1, keepdims=True)) / 2**0.5, signs / 2**0.5
    is_useful = _are_useful(scores, signs, held_out.weights)
    n_views, roots = is_useful.sum(), np.sqrt(held_out.weights)[:, None]
    # The squares of these contrasts sum to (u_1 - u_2)^2 when there are two views.
    contrasts = np.sqrt(2) * (np.eye(n_views) - 1 / n_views)
    matrix = np.vstack(
        [
            (roots * scores[:, is_useful]).reshape(n_candidates * n_views, -1).T,
            np.sqrt(_RIDGE) * np.eye(n_candidates * n_views),
            np.sqrt(_EVENNESS) * np.kron(np.eye(n_candidates), contrasts),
        ]
    )
    found = nnls(matrix, np.pad((roots * signs).ravel(), (0, len(matrix) - signs.size)))[0]
    weights = np.zeros(held_out.scores.shape[:2])
    # When no candidate does better than chance, the folds give no reason to prefer any.
    weights[:, is_useful] = found.reshape(n_candidates, n_views) if found.sum() > 1e-9 else 1
    return weights / weights.sum()


def _are_useful(scores: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Evenness would keep a useless view in the average, so such views are set aside first."""
    if len(signs) == 0:
        return np.ones(scores.shape[1], dtype=bool)
    centred = signs - np.average(signs, axis=0, weights=weights)
    products = weights * (scores.mean(axis=0) * centred).sum(axis=-1)
    sizes = np.linalg.norm(products, axis=1)
    z = products.sum(axis=1) / np.maximum(sizes, 1e-300)
    is_untested = sizes == 0
    if z.max() < _USEFUL_Z:  # No view is clearly useful, so none is clearly worse.
        return np.ones(len(z), dtype=bool)
    return is_untested | (z >= min(_USEFUL_Z, _SHARE_OF_BEST_Z * z.max()))
