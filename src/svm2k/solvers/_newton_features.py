"""Newton's equations solved for z = (w_1, b_1, ..., w_K, b_K), in time linear in the rows.

The matrix is R + M'WM, where M has a row for each dual variable and R is the identity with zeros
for the biases (Ferris and Munson, 2002). It is a sum over blocks of rows, so the features are
read where they lie. With more than two views each row's consensus is eliminated first.
"""

from functools import partial, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from svm2k._utils.threads import map_in_threads
from svm2k._views.grams import dense_block
from svm2k.problem import Problem
from svm2k.solvers._feature_rows import FeatureRows
from svm2k.solvers._variables import safe_ratio, split

BLOCK_ROWS = 4096  # enough to hide Python's share of a block, and few enough to stay in the cache
# Threads take the blocks in batches. The cut does not depend on the number of threads, so neither
# does the rounding. Each batch fills a matrix of its own; a wide one is left to BLAS's threads.
_BLOCKS_PER_BATCH, _MOST_BATCHES, _WIDEST_BATCHED = 4, 16, 500
_CHEAP_TO_COPY = 2**22  # entries: 32 MB
# Forming the matrix is most of the work. Early steps need it only roughly, as later ones correct
# their error, so they form it in single precision. Its seven digits last until the gap, or the
# smallest pivot relative to the diagonal, falls to this.
_SINGLE_PRECISION_UNTIL = 1e-4
_SAMPLED_ROWS = 100
# Shares of the diagonal to add, from rounding upwards, if rounding has made a matrix indefinite.
_NUDGES = (0.0, 1e-14, 1e-11, 1e-8)


class _Piece(NamedTuple):
    """One view's share of a block of rows of M."""

    features: FeatureRows
    sign: float
    places: slice  # the rows of M, which are places in x
    columns: slice  # the columns of M, which are places in z


class _Batch(NamedTuple):
    """Blocks of labeled rows and of agreement rows, each with a piece for every view."""

    margins: list[list[_Piece]]
    agreements: list[list[_Piece]]

    @property
    def pieces(self) -> list[_Piece]:
        return list(chain(*self.margins, *self.agreements))


class FeatureSystem:
    """The weights and biases of the iterate, and Newton's equations for their change."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        tables = [gram.factor() for gram in problem.grams]
        ends = np.cumsum([table.shape[1] + 1 for table in tables])
        if problem.n_rows * ends[-1] <= _CHEAP_TO_COPY:
            tables = [table if sparse.issparse(table) else dense_block(table) for table in tables]
        self.tables, self.bias_columns = tables, ends - 1
        self.columns = list(map(slice, [0, *ends.tolist()], ends.tolist()))
        self.z, self.dz, self.R = np.zeros(ends[-1]), np.zeros(ends[-1]), np.ones(ends[-1])
        # A constant view has no variables, and a 1 in R keeps the matrix regular.
        self.R[self.bias_columns] = ~np.isnan(problem.constant_scores)
        self.precision: type = np.float32

        views, n_alphas = np.arange(problem.n_views), problem.C.size
        agreeing = problem.agreeing if problem.is_coupled else problem.agreeing[:0]
        self.has_consensus = problem.n_views > 2
        margins = self._blocks(problem.labeled, views * len(problem.y), [1.0] * len(views))
        if self.has_consensus:
            starts, signs = n_alphas + views * len(agreeing), [1.0] * len(views)
        else:
            starts, signs = np.full(2, n_alphas), [1.0, -1.0]
        agreements = self._blocks(agreeing, starts, signs)
        n_batches = min(len(margins + agreements) // _BLOCKS_PER_BATCH, _MOST_BATCHES)
        step = max(1, n_batches) if len(self.z) <= _WIDEST_BATCHED else 1
        self.batches = [_Batch(margins[i::step], agreements[i::step]) for i in range(step)]

    def _blocks(
        self, rows: np.ndarray, starts: np.ndarray, signs: list[float]
    ) -> list[list[_Piece]]:
        """Cut rows into blocks, given where each view's variables for them begin in x."""
        blocks = []
        for first in range(0, len(rows), BLOCK_ROWS):
            some = rows[first : first + BLOCK_ROWS]
            places = [slice(start, start + len(some)) for start in (starts + first).tolist()]
            features = [FeatureRows(table, some) for table in self.tables]
            blocks.append(list(map(_Piece, features, signs, places, self.columns)))
        return blocks

    @property
    def biases(self) -> np.ndarray:
        return self.z[self.bias_columns]

    def squared_norm(self) -> float:
        return self.z**2 @ self.R

    def typical_squared_length(self) -> float:
        """The mean of |phi_k|^2 + 1, summed over the views."""
        stride = max(1, self.problem.n_rows // _SAMPLED_ROWS)
        samples = [dense_block(table[::stride]) for table in self.tables]
        return sum(1 + np.vdot(sample, sample) / len(sample) for sample in samples)

    def factorize_and_solve(
        self, weight: np.ndarray, x: np.ndarray, shift: np.ndarray, gap: float
    ) -> np.ndarray:
        """`solve` with new weights. One pass over the rows forms both sides of the equations.

        Gives NaN if rounding makes that impossible.
        """
        self.weight = weight
        if gap < _SINGLE_PRECISION_UNTIL:
            self.precision = np.float64
        target, imbalance = self._balanced(x + shift)
        matrix, right_side = self._equations(target)
        factor = cholesky(matrix)
        if self.precision is np.float32 and not (
            factor is not None
            and (factor.diagonal() ** 2 / matrix.diagonal()).min() > _SINGLE_PRECISION_UNTIL
        ):
            return self.factorize_and_solve(weight, x, shift, 0.0)
        if factor is None:
            return np.full(len(x), np.nan)
        self.factor = factor
        return self._change(right_side, imbalance)

    def solve(self, x: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """The change in the gradient for which dx = shift - weight * change is Newton's step."""
        target, imbalance = self._balanced(x + shift)

        def sum_of_rows(batch: _Batch) -> np.ndarray:
            total = np.zeros(len(self.z))
            for features, sign, places, columns in batch.pieces:
                features.add_rows(target[places], sign, total[columns])
            return total

        right_side = sum(map_in_threads(sum_of_rows, self.batches)) - self.R * self.z
        return self._change(right_side, imbalance)

    def advance(self, length: float) -> None:
        self.z += length * self.dz

    def _balanced(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """Move each consensus until its row's betas sum to zero. Also returns how far it fell."""
        if not self.has_consensus:
            return target, 0.0
        beta, weight = split(self.problem, target)[1], split(self.problem, self.weight)[1]
        imbalance = safe_ratio(beta.sum(axis=0), weight.sum(axis=0))
        beta -= weight * imbalance
        return target, imbalance

    def _change(self, right_side: np.ndarray, imbalance: np.ndarray | float) -> np.ndarray:
        self.dz = dz = lapack.dpotrs(self.factor, right_side)[0]
        change = np.zeros(len(self.weight))

        def add_scores(batch: _Batch) -> None:
            for features, sign, places, columns in batch.pieces:
                features.add_scores(dz[columns], sign, change[places])

        map_in_threads(add_scores, self.batches)
        if self.has_consensus:  # it follows the weighted mean of its views' scores
            scores, weight = split(self.problem, change)[1], split(self.problem, self.weight)[1]
            scores += imbalance - safe_ratio((weight * scores).sum(axis=0), weight.sum(axis=0))
        return change

    def _equations(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """R + M'WM and M'target - Rz."""
        own, shared = self.weight, None
        if self.has_consensus:
            # A row with weights u couples its views by diag(u) - uu' / sum(u). The diagonal is
            # formed apart, as u times the others' share: one huge u would cancel against itself.
            own, shared = self.weight.copy(), self.weight.copy()
            u = split(self.problem, self.weight)[1]
            totals, others = u.sum(axis=0), (1 - np.eye(len(u))) @ u
            split(self.problem, own)[1][:] *= safe_ratio(others, totals)
            split(self.problem, shared)[1][:] = safe_ratio(u, np.sqrt(totals))
        share = partial(self._share_of_equations, target, np.sqrt(own), shared)
        matrices, right_sides = zip(*map_in_threads(share, self.batches), strict=True)
        matrix = reduce(np.add, matrices)
        matrix.ravel()[:: len(matrix) + 1] += self.R
        return matrix, sum(right_sides) - self.R * self.z

    def _share_of_equations(
        self, target: np.ndarray, roots: np.ndarray, shared: np.ndarray | None, batch: _Batch
    ) -> tuple[np.ndarray, np.ndarray]:
        matrix, right_side = np.zeros((len(self.z),) * 2), np.zeros(len(self.z))
        if shared is None:
            alone = list(chain(*batch.margins))
            for block in batch.agreements:
                matrix += self._outer_products(block, roots, target, right_side)
        else:
            alone, unused = batch.pieces, np.zeros_like(right_side)
            for block in batch.agreements:
                matrix -= self._outer_products(block, shared, target, unused)
            for columns in self.columns:
                matrix[columns, columns] = 0
        for piece in alone:
            own_block = matrix[piece.columns, piece.columns]
            own_block += self._outer_products([piece], roots, target, right_side)
        return matrix, right_side

    def _outer_products(
        self, pieces: list[_Piece], factors: np.ndarray, x: np.ndarray, right_side: np.ndarray
    ) -> np.ndarray:
        """A'A for these pieces side by side, their rows times `factors`. Adds M'x on the way."""
        first, last = pieces[0].columns.start, pieces[-1].columns.stop
        A: np.ndarray = np.empty((len(pieces[0].features.rows), last - first), self.precision)
        for features, sign, places, columns in pieces:
            features.add_and_scale_rows(
                x[places], sign, right_side[columns], factors[places], A, columns.start - first
            )
        return A.T @ A


def cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """The upper Cholesky factor, with rubbish below its diagonal; None if there is none."""
    for nudge in _NUDGES:
        nudged = matrix + np.diag(nudge * matrix.diagonal()) if nudge else matrix
        factor, failed = lapack.dpotrf(nudged.T, clean=False)
        if not failed:
            return factor
    return None
