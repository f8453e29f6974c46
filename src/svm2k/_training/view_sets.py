"""The sets of views that rows have. Each set gets weights and a calibration of its own.

A fit prepares these for the usual sets. Those of any other set are made when a row needs them.
"""

from collections.abc import Iterable

import numpy as np

_BATCH_NUMBERS = 2**15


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
