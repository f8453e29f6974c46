"""SMO's working set for one or two views."""

from typing import Self

import numpy as np

from svm2k._views.grams import add_rows, read_only
from svm2k.problem import central_biases
from svm2k.solvers import _moves as moves
from svm2k.solvers._descent import SMORun, WorkingSet
from svm2k.solvers._hessian import principal_block
from svm2k.solvers._moves import DIAGONAL
from svm2k.solvers._subspace_step import Subspace, free_variables, subspace_step
from svm2k.solvers._variables import SIGNS


def measure_gap(state: np.ndarray, edges: np.ndarray, violations: np.ndarray) -> float:
    """Add central biases to the gradient, fill in `violations`, and return the absolute gap."""
    # The intervals for b_1, b_2 and b_1 - b_2 are minus the three groups' extreme slopes.
    first, second, difference = (-moves.extreme_slopes(state, edges)).tolist()
    b1, b2 = central_biases(first, second, difference)
    return moves.absorb_biases(state, edges, b1, b2, violations)


class TwoViewSet(WorkingSet):
    """`Q` is the Hessian of these variables, and `edges` says where their groups begin."""

    def __init__(self, run: SMORun, state: np.ndarray, edges: np.ndarray, Q: np.ndarray) -> None:
        super().__init__(run, state)
        self.edges, self.Q = edges, Q
        state[DIAGONAL] = Q.diagonal()

    def _measure_gap(self) -> float:
        return measure_gap(self.state, self.edges, self.violations)

    def _active_variables(self) -> np.ndarray:
        # A variable is set aside if it satisfies its KKT condition by more than the worst
        # variable violates its own.
        return np.flatnonzero(self.violations > -self.violations.max())

    def _improve(self) -> None:
        run, Q = self.run, self.Q
        n_taken, gain = moves.take_moves(Q, self.state, self.edges, run.burst(len(Q)))
        run.count_moves(n_taken, gain, len(Q))

        free = free_variables(self.state)
        if run.starts_subspace_step(len(free)):
            groups = np.searchsorted(self.edges[1:], free, side="right")
            H, subspace = principal_block(Q, free), Subspace(free, SIGNS[:, groups])
            run.dual += subspace_step(H, self.state, subspace, self._add_to_gradient)

    def _subset(self, kept: np.ndarray) -> Self:
        state, edges = self.state.take(kept, axis=1), np.searchsorted(kept, self.edges)
        return type(self)(self.run, state, edges, principal_block(self.Q, kept))

    def _add_to_gradient(self, variables: np.ndarray, change: np.ndarray, out: np.ndarray) -> None:
        add_rows(read_only(self.Q), variables, change, out)
