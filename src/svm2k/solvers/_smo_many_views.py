"""SMO's working set for more than two views that must agree.

The Hessian has one block for each view, which is that view's Gram matrix, so those matrices are
held in its place. Shrinking sets aside all the betas of an example together.
"""

from typing import Self

import numpy as np

from svm2k._utils.memory import require_memory
from svm2k._views.grams import DenseGram, tiles
from svm2k.problem import Problem, central_solution, consensus
from svm2k.solvers import _moves as moves
from svm2k.solvers._moves import BLOCKED, EPSILON, GRADIENT, UPPER, absorb_biases
from svm2k.solvers._working_set import (
    SHRINK_BELOW,
    SMORun,
    Subspace,
    WorkingSet,
    free_variables,
    subspace_step,
)

# For each variable, a move round a cycle takes this many times as long as one for two views.
_MOVE_COST = 2


def check_many_view_memory(n_rows: int, n_used: int, n_views: int) -> None:
    # The shrunken copies of the Gram matrices form a geometric series.
    entries = n_views * n_used**2 / (1 - SHRINK_BELOW**2)
    require_memory(8 * entries, f"The exact kernel problem on {n_rows:,} rows and {n_views} views")


class ManyViewLayout:
    """A problem's Gram matrices and variables, in the order that the cycle moves need."""

    def __init__(self, problem: Problem) -> None:
        n_views, labeled, agreeing = problem.n_views, problem.labeled, problem.agreeing
        self.n_labeled = len(labeled)
        # The rows that carry both kinds of multiplier come last of the labeled, first of the rest.
        only_agrees = ~np.isin(agreeing, labeled)
        alphas = np.lexsort((labeled, np.isin(labeled, agreeing)))
        betas = np.lexsort((agreeing, only_agrees))
        rows = np.concatenate([labeled[alphas], agreeing[betas][only_agrees[betas]]])
        self.order = _in_every_view(alphas, betas, len(labeled), len(agreeing), n_views)
        check_many_view_memory(problem.n_rows, len(rows), n_views)

        # The problems of all classes and of all penalties can share the matrices.
        workspace = {} if problem.workspace is None else problem.workspace
        if problem.grams not in workspace or workspace[problem.grams][0] != rows.tobytes():
            workspace.pop(problem.grams, None)
            workspace[problem.grams] = rows.tobytes(), _stacked_grams(problem, rows)
        self.K = workspace[problem.grams][1]

    def descend(self, run: SMORun, state: np.ndarray) -> None:
        whole = ManyViewSet(run, state.take(self.order, axis=1), self.K, self.n_labeled)
        whole.descend(target_gap=0.0)
        state[:, self.order] = whole.state


class ManyViewSet(WorkingSet):
    """All the alphas, and the betas of some examples. `K` is as in `_moves`."""

    def __init__(self, run: SMORun, state: np.ndarray, K: np.ndarray, n_labeled: int) -> None:
        super().__init__(run, state)
        self.K, self.diagonals = K, K.diagonal(axis1=1, axis2=2).copy()
        self.n_views, n_rows = self.diagonals.shape
        self.n_labeled, self.n_alphas = n_labeled, self.n_views * n_labeled
        self.n_agreeing = state.shape[1] // self.n_views - n_labeled
        # Each variable's view, and its row of K.
        views, rows = np.arange(self.n_views), np.arange(n_rows)
        carriers = rows[:n_labeled], rows[n_rows - self.n_agreeing :]
        self.views = np.concatenate([np.repeat(views, len(part)) for part in carriers])
        self.rows = np.concatenate([np.tile(part, self.n_views) for part in carriers])

    def _of_betas(self, values: np.ndarray) -> np.ndarray:
        """The betas' part of one value for each variable, with a row for each view. No copy."""
        return values[self.n_alphas :].reshape(self.n_views, -1)

    def _measure_gap(self) -> float:
        state, n_nodes = self.state, self.n_views + 1
        arcs = np.zeros((n_nodes, n_nodes))
        moves.update_arcs(state, self.n_labeled, np.full(self.n_views, True), arcs)
        arcs[arcs > BLOCKED / 2] = np.inf
        # No arc descends if arcs[a, b] + b_a - b_b >= 0, where the ground has the bias 0.
        biases, _ = central_solution(-arcs[:-1, -1], arcs[-1, :-1], arcs[:-1, :-1].T)
        # Neither the biases nor the consensus changes the slope of a feasible direction.
        state[GRADIENT] += biases[self.views]
        scores = self._of_betas(state[GRADIENT])
        scores -= consensus(scores, self._of_betas(state[UPPER]), state[EPSILON, -1])
        one_group = np.array([0, 0, 0, state.shape[1]])
        return absorb_biases(state, one_group, 0.0, 0.0, self.violations)

    def _active_variables(self) -> np.ndarray:
        # A beta cannot move alone, so an example is as firmly at rest as its second loosest beta.
        second_loosest = np.sort(self._of_betas(self.violations), axis=0)[-2]
        is_active = second_loosest >= -self.violations.max()
        # The alphas all stay, because they tie the biases down, and so do their rows' betas.
        is_active |= self._of_betas(self.rows)[0] < self.n_labeled
        is_active[second_loosest.argmax()] = True  # A set without betas has no consensus.
        alphas, betas = np.arange(self.n_labeled), np.flatnonzero(is_active)
        return _in_every_view(alphas, betas, self.n_labeled, self.n_agreeing, self.n_views)

    def _improve(self) -> None:
        run = self.run
        burst = run.burst(self.state.shape[1])
        n_taken, gain = moves.take_cycle_moves(
            self.K, self.diagonals, self.state, self.n_labeled, burst
        )
        run.count_moves(n_taken, gain, _MOVE_COST * self.state.shape[1])

        free = free_variables(self.state)
        examples = np.where(free < self.n_alphas, -1, self.rows[free])
        subspace = Subspace(free, np.eye(self.n_views)[:, self.views[free]], examples)
        if run.starts_subspace_step(len(subspace.raised)):
            H = self._hessian_in(subspace)
            run.dual += subspace_step(H, self.state, subspace, self._add_to_gradient)

    def _hessian_in(self, subspace: Subspace) -> np.ndarray:
        size = len(subspace.raised)
        # The entries of the basis: each one's variable, basis vector and sign.
        variables = subspace.variables[np.concatenate([subspace.raised, subspace.lowered])]
        vectors = np.concatenate([np.arange(size), np.flatnonzero(subspace.is_pair)])
        all_signs = np.repeat([1.0, -1.0], [size, len(subspace.lowered)])
        H = np.zeros((size, size))
        for k in range(self.n_views):
            # A basis vector has at most one entry in each view.
            is_own = self.views[variables] == k
            directions, signs = vectors[is_own], all_signs[is_own]
            rows = self.rows[variables[is_own]]
            for some in tiles(len(rows)):
                block = self.K[k][np.ix_(rows[some], rows)] * np.outer(signs[some], signs)
                H[np.ix_(directions[some], directions)] += block
        return H

    def _subset(self, kept: np.ndarray) -> Self:
        rows = np.unique(self.rows[kept])
        K = np.empty((self.n_views, len(rows), len(rows)))
        for matrix, block in zip(self.K, K, strict=True):
            _copy_block(matrix, rows, block)
        return type(self)(self.run, self.state.take(kept, axis=1), K, self.n_labeled)

    def _add_to_gradient(self, variables: np.ndarray, change: np.ndarray, out: np.ndarray) -> None:
        for k, row, amount in zip(self.views[variables], self.rows[variables], change, strict=True):
            moves.add_row(self.K, k, row, amount, self.n_labeled, out)


def _in_every_view(
    alphas: np.ndarray, betas: np.ndarray, n_labeled: int, n_agreeing: int, n_views: int
) -> np.ndarray:
    """The variables of every view that belong to these labeled and these agreement rows."""
    views = np.arange(n_views)[:, None]
    of_betas = n_views * n_labeled + views * n_agreeing + betas
    return np.concatenate([(views * n_labeled + alphas).ravel(), of_betas.ravel()])


def _stacked_grams(problem: Problem, rows: np.ndarray) -> np.ndarray:
    K = np.empty((problem.n_views, len(rows), len(rows)))
    for gram, block in zip(problem.grams, K, strict=True):
        if isinstance(gram, DenseGram):
            _copy_block(gram.matrix, rows, block)
            continue
        for some in tiles(len(rows)):
            for others in tiles(some.stop):
                block[some, others] = values = gram.block(rows[some], rows[others])
                block[others, some] = values.T
    return K


def _copy_block(matrix: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for row, target in zip(rows, out, strict=True):
        matrix[row].take(rows, out=target, mode="clip")  # The default mode copies twice.
