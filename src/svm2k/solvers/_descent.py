"""SMO's loop for any number of views: measure the gap, shrink the problem, take some moves.

Variables that rest firmly on a bound are set aside, as in libsvm's shrinking.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from svm2k.solvers._moves import GRADIENT, X, refresh_offsets
from svm2k.solvers._stopping import Progress
from svm2k.solvers._subspace_step import subspace_step_cost

# After this many rounds without progress, rounding errors are taken to be the cause.
PATIENCE = 3
# Shrinking copies the Hessian, which pays only if less than this share of the variables remain.
SHRINK_BELOW = 0.6

# A shrunken problem is solved until this share of its gap is left. Then the other variables are
# looked at again.
_SHRUNKEN_GAP_SHARE = 1e-3
# The moves aim a little below `tol`, because their running gradient drifts from the true one.
_TOL_SHARE = 0.9
# Measuring the gap costs as much as dozens of moves, so at least this many are taken in between.
_SHORTEST_BURST = 200
# A burst of more moves times variables than this would keep Ctrl-C waiting.
_MOST_WORK_IN_A_BURST = 10**8
# A move costs one pass over the variables, and an overhead worth this many more of them.
_MOVE_OVERHEAD = 150
# Factoring the Hessian of more free variables than this would keep Ctrl-C waiting.
_LARGEST_SUBSPACE = 4000


@dataclass
class SMORun:
    """What all the working sets of one solve share."""

    tol: float
    max_moves: int
    callback: Progress | None
    n_moves: int = 0
    dual: float = 0.0
    work_since_subspace_step: float = 0.0

    def burst(self, n_variables: int) -> int:
        """How many moves to take before the gap is measured again."""
        wanted = min(n_variables // 2, _MOST_WORK_IN_A_BURST // n_variables)
        return min(max(wanted, _SHORTEST_BURST), self.max_moves - self.n_moves)

    def count_moves(self, n_moves: int, gain: float, n_variables: int) -> None:
        self.n_moves += n_moves
        self.dual += gain
        self.work_since_subspace_step += n_moves * (n_variables + _MOVE_OVERHEAD)

    def starts_subspace_step(self, size: int) -> bool:
        """A subspace step is due once the moves since the last one have cost as much as it will."""
        is_due = self.work_since_subspace_step > subspace_step_cost(size)
        if not (is_due and 2 <= size <= _LARGEST_SUBSPACE):
            return False
        self.work_since_subspace_step = 0.0
        return True


class WorkingSet(ABC):
    """The dual in some of its variables, with the others held fixed."""

    def __init__(self, run: SMORun, state: np.ndarray) -> None:
        self.run = run
        self.state = state
        self.violations = np.empty(state.shape[1])

    def descend(self, target_gap: float) -> None:
        """Improve until the absolute gap is below `target_gap` or meets the run's tolerance."""
        run = self.run
        n_stalls, least_gap = 0, np.inf
        may_shrink = False  # Shrinking waits until some moves have been taken.
        while run.n_moves < run.max_moves and n_stalls < PATIENCE:
            gap = self._measure_gap()
            if run.callback is not None and run.dual + gap > 0:
                run.callback(run.n_moves, gap / (run.dual + gap))
            if math.isnan(gap) or gap <= max(target_gap, _TOL_SHARE * run.tol * run.dual):
                return
            dual_before = run.dual

            active = self._active_variables()
            if may_shrink and 2 <= len(active) < SHRINK_BELOW * len(self.violations):
                self._solve_shrunken(active, max(target_gap, _SHRUNKEN_GAP_SHARE * gap))
                may_shrink = False
            else:
                self._improve()
                may_shrink = True

            dual_has_stalled = run.dual - dual_before <= math.ulp(run.dual) / 2
            n_stalls = n_stalls + 1 if dual_has_stalled and gap >= least_gap else 0
            least_gap = min(gap, least_gap)

    def _solve_shrunken(self, kept: np.ndarray, target_gap: float) -> None:
        part = self._subset(kept)
        part.descend(target_gap)
        change = part.state[X] - self.state[X, kept]
        self.state[X, kept] = part.state[X]
        refresh_offsets(self.state)
        self._add_to_gradient(kept[change != 0], change[change != 0], self.state[GRADIENT])

    @abstractmethod
    def _measure_gap(self) -> float:
        """Choose biases, bring `violations` up to date, and return the absolute duality gap."""

    @abstractmethod
    def _active_variables(self) -> np.ndarray:
        """The variables that shrinking keeps, in ascending order."""

    @abstractmethod
    def _improve(self) -> None:
        """Take some moves, and a subspace step if one is due."""

    @abstractmethod
    def _subset(self, kept: np.ndarray) -> Self:
        """The working set of these variables, with a copy of their state."""

    @abstractmethod
    def _add_to_gradient(self, variables: np.ndarray, change: np.ndarray, out: np.ndarray) -> None:
        """Add to `out` what a change in these variables adds to the gradient."""
