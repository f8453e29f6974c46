"""Visual words: learning them, and pooling a grid of local descriptors around them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

_TRAINING_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Codebook:
    """A projection for one kind of descriptor, and the visual words among its projections.

    A word is an appearance at a place: its last two coordinates are a row and a column, on a
    scale where the picture is `span` wide. The words run from left to right.
    """

    mean: NDArray
    projection: NDArray
    words: NDArray
    span: float

    @classmethod
    def learn(cls, grids: NDArray, n_words: int, n_components: int, span: float) -> Codebook:
        """Learn from descriptor grids of shape (pictures, rows, columns, descriptor length)."""
        # Imported here, so that the processes that only describe pictures start quickly.
        from sklearn.cluster import KMeans
        from sklearn.decomposition import PCA

        pca = PCA(n_components, svd_solver="covariance_eigh")
        pca.fit(grids.reshape(-1, grids.shape[-1]))
        # Each component is divided by the square root of its standard deviation, which is half of
        # whitening, and the total variance is brought to one.
        spread = np.sqrt(pca.explained_variance_)
        projection = pca.components_.T / np.sqrt(spread * spread.sum())
        points = np.concatenate([_points(grid, pca.mean_, projection, span) for grid in grids])
        sample = np.random.default_rng(0).permutation(points)[:_TRAINING_POINTS]
        words = KMeans(n_words, n_init=1, max_iter=30, random_state=0).fit(sample).cluster_centers_
        return cls(pca.mean_, projection, words[np.argsort(words[:, -1])], span)

    def points(self, grid: NDArray) -> NDArray:
        """Each projected descriptor followed by its position, one row a descriptor."""
        return _points(grid, self.mean, self.projection, self.span)

    def memberships(self, points: NDArray, hardness: float) -> NDArray:
        """How much each point belongs to each word; every row sums to one."""
        # This is minus half the squared distance, up to a term that the softmax cancels.
        closeness = points @ self.words.T - np.sum(self.words**2, axis=1) / 2
        return softmax(hardness * closeness, axis=1)

    def residuals(self, grid: NDArray, hardness: float) -> NDArray:
        """For each word, the sum of its members' offsets from it (VLAD), one row a word."""
        points = self.points(grid)
        weights = self.memberships(points, hardness)
        return weights.T @ points - weights.sum(axis=0)[:, None] * self.words


def _points(grid: NDArray, mean: NDArray, projection: NDArray, span: float) -> NDArray:
    rows, columns = grid.shape[:2]
    position = (np.indices((rows, columns)).reshape(2, -1).T + 0.5) / (rows, columns) - 0.5
    projected = (grid.reshape(rows * columns, -1) - mean) @ projection
    return np.hstack([projected, span * position])
