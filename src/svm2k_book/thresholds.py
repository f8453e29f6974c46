"""Re-tuning a classifier's threshold on its labeled rows."""

import numpy as np
from numpy.typing import NDArray


def retuned(view_scores: NDArray, labels: NDArray) -> NDArray:
    """Move each column's threshold to the middle of those that get the most labels right.

    The authors' code for the supervised SVM-2K does this to each view, by a search over a grid.
    """
    columns = view_scores.reshape(len(labels), -1)
    known = labels != 0
    return columns - [_best_threshold(column[known], labels[known]) for column in columns.T]


def _best_threshold(scores: NDArray, y: NDArray) -> float:
    # The two outer intervals are unbounded; a margin's width stands for each.
    ends = np.unique(np.r_[scores.min() - 1, scores, scores.max() + 1])
    n_right = np.sum(np.sign(scores - (ends[:-1, None] + ends[1:, None]) / 2) == y, axis=1)
    lengths = np.diff(ends) * (n_right == n_right.max())
    covered = np.cumsum(lengths)
    middle = np.searchsorted(covered, covered[-1] / 2)
    return float(ends[middle + 1] - (covered[middle] - covered[-1] / 2))
