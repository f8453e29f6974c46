"""Newton's equations solved for z = (w_1, b_1, ..., w_K, b_K), in time linear in the rows.

The matrix is R + M'WM, where M has a row for each dual variable and R is the identity with zeros
for the biases (Ferris and Munson, 2002). It is a sum over blocks of rows, so the features are
read where they lie. With more than two views each row's consensus is eliminated first.
"""

from functools import partial, reduce
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from svm2k._data.tables import Table
from svm2k._utils.compiled import compiled
from svm2k._utils.parallel import map_in_threads
from svm2k._views.grams import dense_block, read_only
from svm2k.problem import Problem
from svm2k.solvers._variables import safe_ratio, split

# A block is large enough for Python's overhead to vanish, and small enough for the CPU's cache.
BLOCK_ROWS = 4096
# Threads take the blocks in batches. The batches do not depend on the number of threads, so
# neither does the rounding.
_BLOCKS_PER_BATCH = 4
_MOST_BATCHES = 16
# Each batch fills a matrix of its own, so a wider problem has one batch and uses BLAS's threads.
_WIDEST_BATCHED = 500
# Features with up to this many entries, or 32 MB, are copied into contiguous float64.
_CHEAP_TO_COPY = 2**22
# Forming the matrix is most of the work. Early steps need it only roughly, as later ones correct
# their error, so they form it in single precision. Its seven digits last until the gap, or the
# smallest pivot relative to the diagonal, falls to this.
_SINGLE_PRECISION_UNTIL = 1e-4
_SAMPLED_ROWS = 100


class _Piece(NamedTuple):
    """One view's share of a block of rows of M."""

    features: "FeatureRows"
    sign: float
    places: slice  # the rows of M, which are places in x
    columns: slice  # the columns of M, which are places in z


class _RowBatch(NamedTuple):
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
        self.tables = tables
        self.columns = [slice(start, end) for start, end in pairwise([0, *ends.tolist()])]
        self.bias_columns = ends - 1
        self.z = np.zeros(ends[-1])
        self.dz = np.zeros(ends[-1])
        # This is the diagonal of R. A constant view has no rows in M, so its bias gets a 1 to keep
        # the matrix regular.
        self.R = np.ones(ends[-1])
        self.R[self.bias_columns] = problem.is_constant
        self.precision: type[np.floating] = np.float32
        self.has_consensus = problem.n_views > 2
        self.batches = self._batches()

    def _batches(self) -> list[_RowBatch]:
        problem = self.problem
        views, n_alphas = np.arange(problem.n_views), problem.C.size
        all_positive = [1.0] * problem.n_views
        margins = self._blocks(problem.labeled, views * len(problem.y), all_positive)
        if not problem.is_coupled:
            agreements = []
        elif self.has_consensus:
            starts = n_alphas + views * len(problem.agreeing)
            agreements = self._blocks(problem.agreeing, starts, all_positive)
        else:
            # Two views share each beta, with opposite signs.
            agreements = self._blocks(problem.agreeing, np.full(2, n_alphas), [1.0, -1.0])

        n_batches = min(len(margins + agreements) // _BLOCKS_PER_BATCH, _MOST_BATCHES)
        if n_batches == 0 or len(self.z) > _WIDEST_BATCHED:
            n_batches = 1
        return [
            _RowBatch(margins[i::n_batches], agreements[i::n_batches]) for i in range(n_batches)
        ]

    def _blocks(
        self, rows: np.ndarray, starts: np.ndarray, signs: list[float]
    ) -> list[list[_Piece]]:
        """Cut rows into blocks, given where each view's variables for them begin in x."""
        blocks = []
        # scikit-learn's gen_batches checks its arguments, which slows a small solve by a tenth.
        for first in range(0, len(rows), BLOCK_ROWS):
            block = rows[first : first + BLOCK_ROWS]
            places = [slice(start, start + len(block)) for start in (starts + first).tolist()]
            features = [FeatureRows(table, block) for table in self.tables]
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
        if self.precision is np.float32 and not _suits_single_precision(matrix, factor):
            self.precision = np.float64
            return self.factorize_and_solve(weight, x, shift, gap)
        if factor is None:
            return np.full(len(x), np.nan)
        self.factor = factor
        return self._change(right_side, imbalance)

    def solve(self, x: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """The change in the gradient for which dx = shift - weight * change is Newton's step."""
        target, imbalance = self._balanced(x + shift)

        def sum_of_rows(batch: _RowBatch) -> np.ndarray:
            total = np.zeros(len(self.z))
            for features, sign, places, columns in batch.pieces:
                features.add_rows(target[places], sign, total[columns])
            return total

        right_side = sum(map_in_threads(sum_of_rows, self.batches)) - self.R * self.z
        return self._change(right_side, imbalance)

    def advance(self, length: float) -> None:
        self.z += length * self.dz

    def _beta_part(self, vector: np.ndarray) -> np.ndarray:
        """A writable view of the entries that belong to the betas."""
        return split(self.problem, vector)[1]

    def _balanced(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """Lower each row's consensus until its betas sum to zero. Also returns by how much."""
        if not self.has_consensus:
            return target, 0.0
        beta, weight = self._beta_part(target), self._beta_part(self.weight)
        imbalance = safe_ratio(beta.sum(axis=0), weight.sum(axis=0))
        beta -= weight * imbalance
        return target, imbalance

    def _change(self, right_side: np.ndarray, imbalance: np.ndarray | float) -> np.ndarray:
        """Solve for dz, and return the change that it makes in each variable's gradient."""
        self.dz = cholesky_solve(self.factor, right_side)
        change = np.zeros(len(self.weight))

        def add_scores(batch: _RowBatch) -> None:
            for features, sign, places, columns in batch.pieces:
                features.add_scores(self.dz[columns], sign, change[places])

        map_in_threads(add_scores, self.batches)
        if self.has_consensus:
            # Each row's consensus moves with the weighted mean of its views' scores.
            scores, weight = self._beta_part(change), self._beta_part(self.weight)
            scores += imbalance - safe_ratio((weight * scores).sum(axis=0), weight.sum(axis=0))
        return change

    def _equations(self, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """R + M'WM and M'target - Rz."""
        own, shared = self.weight, None
        if self.has_consensus:
            # A row with weights u couples its views by diag(u) - uu' / sum(u). If one weight is
            # huge, that subtraction loses every digit on the diagonal. So the diagonal is formed
            # separately, as each weight times the share of the others.
            own, shared = self.weight.copy(), self.weight.copy()
            u = self._beta_part(self.weight)
            totals, others = u.sum(axis=0), (1 - np.eye(len(u))) @ u
            self._beta_part(own)[:] *= safe_ratio(others, totals)
            self._beta_part(shared)[:] = safe_ratio(u, np.sqrt(totals))
        share = partial(self._share_of_equations, target, np.sqrt(own), shared)
        matrices, right_sides = zip(*map_in_threads(share, self.batches), strict=True)
        matrix = reduce(np.add, matrices)
        matrix.ravel()[:: len(matrix) + 1] += self.R
        return matrix, sum(right_sides) - self.R * self.z

    def _share_of_equations(
        self, target: np.ndarray, roots: np.ndarray, shared: np.ndarray | None, batch: _RowBatch
    ) -> tuple[np.ndarray, np.ndarray]:
        """One batch's terms of M'WM and of M'target.

        `roots` are the square roots of the weights. With a consensus they serve only the blocks
        within a view, and `shared` serves those between views.
        """
        size = len(self.z)
        matrix, right_side = np.zeros((size, size)), np.zeros(size)
        if shared is None:
            within_views = list(chain(*batch.margins))
            for block in batch.agreements:
                matrix += self._outer_products(block, roots, target, right_side)
        else:
            within_views = batch.pieces
            unused = np.zeros(size)
            for block in batch.agreements:
                matrix -= self._outer_products(block, shared, target, unused)
            for columns in self.columns:
                matrix[columns, columns] = 0
        for piece in within_views:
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


def _suits_single_precision(matrix: np.ndarray, factor: np.ndarray | None) -> bool:
    if factor is None:
        return False
    relative_pivots = factor.diagonal() ** 2 / matrix.diagonal()
    return relative_pivots.min() > _SINGLE_PRECISION_UNTIL


# The shares of the diagonal that are added to it in turn, until the factorization succeeds.
_JITTERS = (0.0, 1e-14, 1e-11, 1e-8)


def cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """The upper Cholesky factor, or None if there is none. Its lower triangle is not cleared."""
    for jitter in _JITTERS:
        shifted = matrix + np.diag(jitter * matrix.diagonal()) if jitter else matrix
        factor, failed = lapack.dpotrf(shifted.T, clean=False)
        if not failed:
            return factor
    return None


def cholesky_solve(factor: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """Solve a linear system, given the upper Cholesky factor of its matrix."""
    solution, _ = lapack.dpotrs(factor, right_side)
    return solution


# Reading the features. The compiled loops index with unsigned integers: numba checks a signed
# index for being negative, and then does not vectorize. The two that only read take a row from
# each half at once, because one stream of rows leaves the processor waiting for memory.

# numba reads Booleans, integers, float32 and float64, but not float16 or a foreign byte order.
_COMPILED_TYPES = [np.dtype(code) for code in "?" + np.typecodes["AllInteger"] + "fd"]


class FeatureRows:
    """The matrix (table[rows], 1), read where it lies. The 1 is for the bias, and never stored."""

    def __init__(self, table: Table, rows: np.ndarray) -> None:
        self.rows = rows
        self.table: Table
        if isinstance(table, np.ndarray):
            self.table, self.transposed = read_only(table), None
        else:
            # Selecting rows of a sparse matrix costs more than a product, so it is done once.
            self.table = table[rows]
            self.transposed = self.table.T

    def add_scores(self, z: np.ndarray, sign: float, out: np.ndarray) -> None:
        """out += sign * matrix @ z."""
        if self.transposed is not None:
            out += sign * (self.table @ z[:-1] + z[-1])
        else:
            _add_scores(*self._readable(), z, sign, out)

    def add_rows(self, x: np.ndarray, sign: float, out: np.ndarray) -> None:
        """out += sign * x @ matrix."""
        if self.transposed is not None:
            out += sign * np.append(self.transposed @ x, x.sum())
        else:
            _add_rows(*self._readable(), x, sign, out)
            out[-1] += sign * x.sum()

    def add_and_scale_rows(
        self,
        x: np.ndarray,
        sign: float,
        out: np.ndarray,
        factors: np.ndarray,
        scaled: np.ndarray,
        offset: int,
    ) -> None:
        """`add_rows`, and in the same pass scaled[:, offset:] = sign * diag(factors) @ matrix."""
        _add_and_scale_rows(*self._readable(), x, sign, out, factors, scaled, offset)

    def _readable(self) -> tuple[np.ndarray, np.ndarray]:
        """An array that the compiled loops can read, and the places of the rows in it."""
        table = self.table
        if isinstance(table, np.ndarray) and table.dtype in _COMPILED_TYPES:
            return table, self.rows
        block = dense_block(table[self.rows] if isinstance(table, np.ndarray) else table)
        return read_only(block), np.arange(len(self.rows))


@compiled
def _add_scores(
    table: np.ndarray, rows: np.ndarray, z: np.ndarray, sign: float, out: np.ndarray
) -> None:
    width, half = np.uint64(table.shape[1]), np.uint64(len(rows) // 2)
    for i in range(half):
        one, other = np.uint64(rows[i]), np.uint64(rows[half + i])
        first = second = z[width]
        for j in range(width):
            first += table[one, j] * z[j]
            second += table[other, j] * z[j]
        out[i] += sign * first
        out[half + i] += sign * second
    if len(rows) % 2:
        last = z[width]
        for j in range(width):
            last += table[rows[-1], j] * z[j]
        out[-1] += sign * last


@compiled
def _add_rows(
    table: np.ndarray, rows: np.ndarray, x: np.ndarray, sign: float, out: np.ndarray
) -> None:
    width, half = np.uint64(table.shape[1]), np.uint64(len(rows) // 2)
    for i in range(half):
        one, other = np.uint64(rows[i]), np.uint64(rows[half + i])
        first, second = sign * x[i], sign * x[half + i]
        for j in range(width):
            out[j] += first * table[one, j] + second * table[other, j]
    if len(rows) % 2:
        for j in range(width):
            out[j] += sign * x[-1] * table[rows[-1], j]


@compiled
def _add_and_scale_rows(
    table: np.ndarray,
    rows: np.ndarray,
    x: np.ndarray,
    sign: float,
    out: np.ndarray,
    factors: np.ndarray,
    scaled: np.ndarray,
    offset: int,
) -> None:
    width, start, total = np.uint64(table.shape[1]), np.uint64(offset), 0.0
    for i in range(np.uint64(len(rows))):
        row, weight, factor = np.uint64(rows[i]), sign * x[i], sign * factors[i]
        for j in range(width):
            entry = table[row, j]
            out[j] += weight * entry
            scaled[i, start + j] = factor * entry
        scaled[i, start + width] = factor
        total += weight
    out[width] += total
