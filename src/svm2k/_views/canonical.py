"""What the views share: canonical correlation analysis, for any number of views."""

from itertools import combinations

import numpy as np
from scipy.linalg import eigh

MOST_COMPONENTS = 40  # of each view
_ROWS_PER_COMPONENT = 10  # with fewer, views correlate by chance
_SHARPNESS = 4  # the power of the canonical correlation that weighs each direction


def canonical_variates(
    features: list[np.ndarray], present: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Variates of shape (views, rows, directions), and their correlations on the rows `seen`.

    Only those rows shape the directions. A variate is 0 where a row lacks the view. With more than
    two views the correlation is a mean over the pairs.
    """
    parts = list(map(_whitened, features, present, present & seen))
    widths = [part.shape[1] for part in parts]
    n_directions = sorted([0, *widths])[-2]  # A direction needs two views that have it.
    if n_directions == 0:
        return np.zeros((len(parts), len(seen), 1)), np.zeros(1)
    joined = np.hstack([part[seen] for part in parts])
    values, vectors = eigh(joined.T @ joined, driver="evd")
    values, vectors = values[::-1][:n_directions], vectors[:, ::-1][:, :n_directions]
    variates = map(np.matmul, parts, np.split(vectors, np.cumsum(widths)[:-1]))
    return np.stack(list(variates)), np.clip((values - 1) / (len(parts) - 1), 0, 1)


def held_out_correlations(features: list[np.ndarray], present: np.ndarray) -> np.ndarray:
    """The canonical correlations on a random half of the rows, of directions from the others."""
    seen = np.random.default_rng(0).permutation(present.shape[1]) % 2 == 0
    variates, _ = canonical_variates(features, present, seen)
    found = []
    for pair in map(list, combinations(range(len(features)), 2)):
        if (rows := present[pair].all(axis=0) & ~seen).sum() > 2:
            centered = variates[pair][:, rows] - variates[pair][:, rows].mean(axis=1, keepdims=True)
            sizes = np.linalg.norm(centered, axis=1).prod(axis=0)
            found.append(centered.prod(axis=0).sum(axis=0) / np.maximum(sizes, 1e-300))
    return np.mean(found, axis=0) if found else np.full(1, np.nan)


def shared_coordinates(
    features: list[np.ndarray], present: np.ndarray, seen: np.ndarray
) -> np.ndarray:
    """The sums of the canonical variates, weighted by how well the views agree on each."""
    variates, correlations = canonical_variates(features, present, seen)
    return variates.sum(axis=0) * correlations**_SHARPNESS


def _whitened(features: np.ndarray, has_view: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Every row's leading principal components, orthonormal on the rows seen."""
    if not (features.size and seen.any()):
        return features[:, :0]
    centered = (features - features[seen].mean(axis=0)) * has_view[:, None]
    variances, directions = eigh(centered[seen].T @ centered[seen], driver="evd")
    count = int(np.clip(seen.sum() // _ROWS_PER_COMPONENT, 1, MOST_COMPONENTS))
    kept = np.flatnonzero(variances > 1e-10 * np.square(features[seen]).sum())[-count:]
    return centered @ (directions[:, kept] / np.sqrt(variances[kept]))
