"""Blocks of the dual's Hessian Q, built from the Gram matrices."""

from itertools import combinations_with_replacement, pairwise

import numpy as np

from svm2k._utils.compiled import compiled
from svm2k._utils.memory import require_memory
from svm2k._views.grams import DenseGram, read_only, tiles
from svm2k.problem import Problem
from svm2k.solvers._descent import SHRINK_BELOW
from svm2k.solvers._variables import SIGNS, group_edges, n_betas


class Hessian:
    """Q[u, v] is the sum over the views k of sign_k(u) sign_k(v) K_k[row(u), row(v)]."""

    def __init__(self, problem: Problem) -> None:
        self.grams, self.workspace = problem.grams, problem.workspace
        alpha_rows = np.tile(problem.labeled, problem.n_views)
        self.rows = np.concatenate([alpha_rows, problem.agreeing[: n_betas(problem)]])
        self.edges = group_edges(problem)
        self.signs = np.repeat(SIGNS, np.diff(self.edges), axis=1)

    def among(self, variables: np.ndarray) -> np.ndarray:
        """The principal block of some variables, which must be in ascending order."""
        if self.workspace is None or len(variables) < len(self.rows):
            return self._block(variables)
        # Q depends on neither the labels nor the penalties, so the problems of all classes and of
        # all penalties can share it.
        layout = self.rows.tobytes() + self.signs.tobytes()
        if self.grams not in self.workspace or self.workspace[self.grams][0] != layout:
            self.workspace[self.grams] = layout, self._block(variables)
        return self.workspace[self.grams][1]

    def _block(self, variables: np.ndarray) -> np.ndarray:
        # The shrunken copies of the Hessian form a geometric series.
        n_entries = len(variables) ** 2 / (1 - SHRINK_BELOW**2)
        require_memory(8 * n_entries, f"The exact kernel problem on {self.grams[0].n_rows:,} rows")
        Q = np.empty((len(variables), len(variables)))
        matrices = [read_only(gram.matrix) for gram in self.grams if isinstance(gram, DenseGram)]
        if len(matrices) == len(self.grams):
            # With one view the second row of signs is zero, so the second matrix adds nothing.
            signs = self.signs.take(variables, axis=1)
            n_alphas = np.uint64(np.count_nonzero(signs[0] * signs[1] == 0))
            places = self.rows[variables].astype(np.uint64)
            _gather(matrices[0], matrices[-1], places, signs, n_alphas, Q)
            return Q
        # No tile spans two groups, so a tile of alphas reads the kernel of their view alone.
        parts = [
            (group, slice(start + tile.start, start + tile.stop))
            for group, (start, stop) in enumerate(pairwise(np.searchsorted(variables, self.edges)))
            for tile in tiles(stop - start)
        ]
        places = self.rows[variables]
        for (left, rows), (right, columns) in combinations_with_replacement(parts, 2):
            values = self._tile(SIGNS[:, left] * SIGNS[:, right], places[rows], places[columns])
            Q[rows, columns], Q[columns, rows] = values, values.T
        return Q

    def _tile(self, signs: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The sum of the views' kernels between these rows, where each view has one sign."""
        blocks = [self.grams[k].block(rows, columns) for k in np.flatnonzero(signs)]
        if not blocks:
            return np.zeros((len(rows), len(columns)))
        if len(blocks) == 2:  # Only betas enter both views, and both signs are then positive.
            return np.add(blocks[0], blocks[1], out=blocks[0])
        return blocks[0] if signs.sum() > 0 else np.negative(blocks[0], out=blocks[0])


@compiled
def _gather(
    K1: np.ndarray,
    K2: np.ndarray,
    columns: np.ndarray,
    signs: np.ndarray,
    n_alphas: np.uint64,
    Q: np.ndarray,
) -> None:
    """Fill in Q from two whole Gram matrices. The alphas come first, and have one sign each."""
    size = np.uint64(len(columns))
    for i in range(size):
        row1, row2, out = K1[columns[i]], K2[columns[i]], Q[i]
        c1, c2 = signs[0, i], signs[1, i]
        for j in range(n_alphas):
            out[j] = c1 * signs[0, j] * row1[columns[j]] + c2 * signs[1, j] * row2[columns[j]]
        for j in range(n_alphas, size):
            out[j] = c1 * row1[columns[j]] - c2 * row2[columns[j]]


@compiled
def principal_block(Q: np.ndarray, kept: np.ndarray) -> np.ndarray:
    block = np.empty((len(kept), len(kept)))
    for i in range(len(kept)):
        source, target = Q[kept[i]], block[i]
        for j in range(len(kept)):
            target[j] = source[np.uint64(kept[j])]
    return block
