"""Choosing the rows that stand for a table too large to learn from as a whole."""

import numpy as np

# Scalings, their maps and the random walk are learned from this many rows. That takes about a
# second a view, and keeps the time of a fit linear in the rows.
N_LANDMARKS = 2000
_FEWEST_OF_A_VIEW = 200  # for a view that most rows lack


def sample_landmarks(rows: np.ndarray) -> np.ndarray:
    """A fixed random sample, in random order, of the rows that `rows[k]` marks for some view k."""
    order = np.random.RandomState(0).permutation(np.flatnonzero(rows.any(axis=0)))
    is_chosen = np.arange(len(order)) < N_LANDMARKS
    for has_view in rows:
        is_chosen[np.flatnonzero(has_view[order])[: min(_FEWEST_OF_A_VIEW, N_LANDMARKS)]] = True
    return order[is_chosen]
