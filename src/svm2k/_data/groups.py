"""Which rows must stay together when the rows are dealt into folds."""

import hashlib
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

_FEW_DISTINCT_ROWS, _SAMPLED_ROWS, _NEARLY_ALL = 20, 200, 0.9


def read_groups(groups: Any, n_rows: int) -> np.ndarray:
    """A number for each row's group."""
    values = np.asarray(groups, dtype=object)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"groups needs one entry for each of the {n_rows} rows, labeled or not; got shape "
            f"{values.shape}."
        )
    numbers = pd.factorize(values.ravel())[0]
    if numbers.min() < 0:
        raise ValueError(f"groups is missing at row {numbers.argmin()}; each row needs one.")
    return numbers


def groups_of_copies(parts: list[Any], is_kernel: list[bool], is_labeled: np.ndarray) -> np.ndarray:
    """Group the labeled rows that are equal in all `parts`. Every other row is a group of its own.

    A model that has seen one copy knows the others, so testing it on them would measure its memory.
    """
    labeled, groups = np.flatnonzero(is_labeled), np.arange(len(is_labeled))
    first_copy: dict[tuple[str, ...], int] = {}
    for row, key in zip(labeled.tolist(), _keys(parts, is_kernel, labeled), strict=True):
        groups[row] = first_copy.setdefault(key, row)

    if len(first_copy) <= min(_FEW_DISTINCT_ROWS, len(labeled) - 1):
        # With so few possible rows, as from a few categories, new rows may all be copies too. Then
        # memory is just what a test should measure.
        unlabeled = np.flatnonzero(~is_labeled)
        sample = unlabeled[:: max(1, len(unlabeled) // _SAMPLED_ROWS)]
        is_known = [key in first_copy for key in _keys(parts, is_kernel, sample)]
        if len(first_copy) == 1 or (is_known and np.mean(is_known) >= _NEARLY_ALL):
            return np.arange(len(is_labeled))
    return groups


def _keys(parts: list[Any], is_kernel: list[bool], rows: np.ndarray) -> list[tuple[str, ...]]:
    by_part = [
        _row_keys(_safe_indexing(part.tocsr() if sparse.issparse(part) else part, rows), rounds)
        for part, rounds in zip(parts, is_kernel, strict=True)
    ]
    return list(zip(*by_part, strict=True))


def effective_size(groups: np.ndarray) -> float:
    """How many independent rows these are worth, if the rows of a group all behave alike."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / np.square(sizes).sum()) if len(sizes) else 0.0


def _row_keys(part: Any, rounds: bool) -> list[str]:
    """A hash of each row. Kernel values are rounded, as copies may differ in their last digit."""
    if sparse.issparse(part):
        part.eliminate_zeros()
        part.sort_indices()
        rows = map(slice, part.indptr[:-1], part.indptr[1:])
        return [_digest(part.indices[row]) + _digest(part.data[row]) for row in rows]
    if isinstance(part, list):
        return list(map(joblib.hash, part))
    values = np.asarray(part)
    if values.dtype.kind not in "fiub":
        return [joblib.hash(np.asarray(row, dtype=object).tolist()) for row in values]
    # Adding zero turns -0.0 into 0.0.
    return [_digest(row + 0) for row in (values.astype(np.float32) if rounds else values)]


def _digest(values: np.ndarray) -> str:
    return hashlib.blake2b(values.tobytes(), digest_size=16).hexdigest()
