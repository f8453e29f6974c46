"""Combining the scores of whichever views a row has.

Arrays of scores have the shape (views, rows, problems). Two classes make one binary problem, and
more classes make one for each class against the rest.

Each set of views gets weights and a calibration of its own. A fit prepares these for the usual
sets. Those of any other set are made when a row needs them.
"""

from collections.abc import Iterable

import numpy as np

from svm2k._data.training_set import TrainingSet

# The scale of the scores is half the gap between the two classes' mean scores. Below this the
# solution has collapsed, and dividing by it would only amplify rounding.
MIN_SCORE_SCALE = 0.01

_BATCH_NUMBERS = 2**15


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


def standardized(scores: np.ndarray, data: TrainingSet) -> np.ndarray:
    """The scores under the shifts and scales of `score_shifts_and_scales`."""
    centers, units = score_shifts_and_scales(scores, data)
    return (scores - centers[:, None]) / units


def _mean_scores(scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A view with no such row takes the other views' mean, which agreement has taught it."""
    totals, counts = (weights * scores).sum(axis=1), weights.sum(axis=1)
    pooled = totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1e-300)
    return np.divide(totals, counts, out=np.tile(pooled, (len(totals), 1)), where=counts > 0)


def view_sets(present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows' distinct sets of views, as a mask of shape (sets, views), and each row's set."""
    if (present == present[:, :1]).all():
        return present[:, :1].T, np.zeros(present.shape[1], dtype=int)
    # Rows sort far faster as strings of bytes than as masks.
    packed = np.ascontiguousarray(np.packbits(present, axis=0).T)
    keys = packed.view(f"S{packed.shape[1]}")[:, 0]
    _, first_rows, set_of_row = np.unique(keys, return_index=True, return_inverse=True)
    return present.T[first_rows], set_of_row


def usual_view_sets(n_views: int) -> np.ndarray:
    """All views together, and each alone."""
    return np.vstack([np.ones(n_views, dtype=bool), np.eye(n_views, dtype=bool)])


def view_set_name(views: np.ndarray) -> str:
    """A key such as "101", which every serializer can store."""
    return "".join(str(int(is_in)) for is_in in views)


def prepared_and_other_sets(
    sets: np.ndarray, prepared_names: Iterable[str], numbers_per_set: int
) -> tuple[dict[int, str], list[np.ndarray]]:
    """The name of each prepared set by its place in `sets`, and the other places in batches.

    A batch is small enough for the arrays of its fits to stay in the CPU's cache.
    """
    names = np.ascontiguousarray(sets + np.uint8(ord("0"))).view(f"S{sets.shape[1]}")[:, 0]
    prepared = {
        int(place): name
        for name in prepared_names
        for place in np.flatnonzero(names == name.encode())
    }
    others = np.delete(np.arange(len(sets)), list(prepared))
    size = max(1, _BATCH_NUMBERS // max(1, numbers_per_set))
    return prepared, [others[start : start + size] for start in range(0, len(others), size)]
