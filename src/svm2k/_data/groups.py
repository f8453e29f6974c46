"""Which rows must stay together when the rows are divided into folds."""

import hashlib
from collections import Counter
from collections.abc import Sequence

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from svm2k._data.arguments import PerRow
from svm2k._data.tables import Part

_SAMPLED_ROWS = 2000


def read_groups(groups: PerRow, n_rows: int) -> np.ndarray:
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


def groups_of_copies(
    parts: Sequence[object], is_kernel: list[bool], is_labeled: np.ndarray
) -> np.ndarray:
    """Group the labeled rows that are exact copies, so that held-out rows resemble unlabeled ones.

    A test on a copy of a training row measures memory. That is the fair test if an unlabeled row is
    at least half as likely as a labeled one to be a copy of some labeled row, as in a table of a
    few categories. Every row then stays alone.
    """
    labeled, groups = np.flatnonzero(is_labeled), np.arange(len(is_labeled))
    keys = row_hashes(parts, labeled, is_kernel)
    counts = Counter(keys)
    if len(counts) in (1, len(keys)):  # Rows that are all alike, or all different, form no groups.
        return groups
    sample = np.random.default_rng(0).permutation(np.flatnonzero(~is_labeled))[:_SAMPLED_ROWS]
    among_labeled = np.mean([counts[key] > 1 for key in keys])
    n_known = sum(key in counts for key in row_hashes(parts, sample, is_kernel))
    if n_known / max(len(sample), 1) < among_labeled / 2:
        first_row: dict[tuple[str, ...], int] = {}
        groups[labeled] = list(map(first_row.setdefault, keys, labeled.tolist()))
    return groups


def row_hashes(
    parts: Sequence[object], rows: np.ndarray, is_kernel: Sequence[bool]
) -> list[tuple[str, ...]]:
    """A key for each of these `rows`. Two keys are equal if the rows are, in all the `parts`."""
    tables = (part.tocsr() if hasattr(part, "tocsr") else part for part in parts)
    by_part = map(_hashes_in_one_part, (_safe_indexing(one, rows) for one in tables), is_kernel)
    return list(zip(*by_part, strict=True))


def effective_size(groups: np.ndarray) -> float:
    """The effective sample size, if the rows of a group all behave alike."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / np.square(sizes).sum()) if len(sizes) else 0.0


def _hashes_in_one_part(part: Part | list, rounds: bool) -> list[str]:
    """A hash of each row. Kernel values are rounded, as copies may differ in their last digit."""
    if isinstance(part, sparse.csr_array | sparse.csr_matrix):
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
