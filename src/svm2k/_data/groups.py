"""Which rows must stay together when the rows are dealt into folds."""

from typing import Any

import numpy as np
import pandas as pd


def read_groups(groups: Any, n_rows: int) -> np.ndarray:
    """A number for each row's group. Without `groups` each row is a group of its own."""
    if groups is None:
        return np.arange(n_rows)
    if np.shape(groups) != (n_rows,):
        raise ValueError(
            f"groups needs one entry for each of the {n_rows} rows, labeled or not; got shape "
            f"{np.shape(groups)}."
        )
    numbers = pd.factorize(np.asarray(groups, dtype=object))[0]
    if numbers.min() < 0:
        raise ValueError(f"groups is missing at row {numbers.argmin()}; each row needs one.")
    return numbers
