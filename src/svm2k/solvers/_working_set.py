"""Choosing the variables that SMO's moves work on.

Variables that rest firmly on a bound are set aside, as in libsvm's shrinking. If too many remain
for their Hessian to be held, they are worked through in blocks, with a cache of its rows.
"""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from svm2k._utils.memory import require_memory
from svm2k.problem._biases import central_biases
from svm2k.solvers import _moves as moves
from svm2k.solvers._hessian import Hessian, RowCache, add_rows, principal_block
from svm2k.solvers._moves import DIAGONAL, FALL, GRADIENT, RISE, X
from svm2k.solvers._stopping import Progress
from svm2k.solvers._subspace_step import free_variables, subspace_step, subspace_step_cost

# After this many rounds without progress, rounding errors are taken to be the cause.
PATIENCE = 3

# The Hessian of up to this many variables is held whole, in 1.2 GB.
_LARGEST_HELD = 12_000
# Beyond that, this many of its rows are cached, which take 1.6 GB at 50,000 variables.
_CACHE_ROWS = 4096
_BLOCK_SIZE = _CACHE_ROWS // 2
# Each group gets this share of a block for each direction, so that triple moves stay possible.
_GROUP_SHARE = 1 / 32
# Shrinking copies the Hessian, which pays only if less than this share of the variables remain.
_SHRINK_BELOW = 0.6
# A shrunken problem, or a block, is solved until this share of its gap is left. Then the other
# variables are looked at again.
_SHRUNKEN_GAP_SHARE = 1e-3
_BLOCK_GAP_SHARE = 0.02
# The moves aim a little below `tol`, because their running gradient drifts from the true one.
_TOL_SHARE = 0.9
# Measuring the gap costs as much as dozens of moves, so at least this many are taken in between.
_SHORTEST_BURST = 200
# A move costs one pass over the variables, and an overhead worth this many more of them.
_MOVE_OVERHEAD = 150
# Factoring the Hessian of more free variables than this would keep Ctrl-C waiting.
_LARGEST_SUBSPACE = 4000


def check_smo_memory(n_rows: int, n_variables: int) -> None:
    # The shrunken copies of the Hessian form a geometric series.
    held = min(n_variables, _LARGEST_HELD) ** 2 / (1 - _SHRINK_BELOW**2)
    cached = _CACHE_ROWS * n_variables if n_variables > _LARGEST_HELD else 0
    require_memory(8 * max(held, cached), f"The exact kernel problem on {n_rows:,} rows")


@dataclass
class SMORun:
    """What all the working sets of one solve share."""

    hessian: Hessian
    tol: float
    max_moves: int
    callback: Progress | None
    n_moves: int = 0
    dual: float = 0.0
    work_since_subspace_step: float = 0.0


class WorkingSet:
    """The dual in some of its variables, with the others held fixed.

    `Q` is the Hessian of these variables, or None if they are too many for it to be held.
    """

    def __init__(
        self,
        run: SMORun,
        variables: np.ndarray,
        state: np.ndarray,
        edges: np.ndarray,
        Q: np.ndarray | None = None,
    ) -> None:
        self.run = run
        self.variables = variables
        self.state = state
        self.edges = edges
        self.violations = np.empty(len(variables))
        self.cache: RowCache | None = None
        if Q is None and len(variables) <= _LARGEST_HELD:
            Q = run.hessian.among(variables)
        if Q is not None:
            state[DIAGONAL] = Q.diagonal()
        self.Q = Q

    def descend(self, target_gap: float, report: bool = True) -> None:
        """Improve until the absolute gap is below `target_gap` or meets the run's tolerance."""
        run = self.run
        n_stalls, least_gap = 0, np.inf
        may_shrink = False  # Shrinking waits until some moves have been taken.
        while run.n_moves < run.max_moves and n_stalls < PATIENCE:
            gap = self._measure_gap()
            if report and run.callback is not None and run.dual + gap > 0:
                run.callback(run.n_moves, gap / (run.dual + gap))
            if math.isnan(gap) or gap <= max(target_gap, _TOL_SHARE * run.tol * run.dual):
                return
            dual_before = run.dual

            # A variable is set aside if it satisfies its KKT condition by more than the worst
            # variable violates its own.
            active = np.flatnonzero(self.violations > -self.violations.max())
            if may_shrink and 2 <= len(active) < _SHRINK_BELOW * len(self.variables):
                self._solve_shrunken(active, max(target_gap, _SHRUNKEN_GAP_SHARE * gap), report)
                may_shrink = False
            elif self.Q is None:
                self._solve_block(self._steepest_variables())
                may_shrink = True
            else:
                self._take_moves(self.Q)
                may_shrink = True

            dual_has_stalled = run.dual - dual_before <= math.ulp(run.dual) / 2
            n_stalls = n_stalls + 1 if dual_has_stalled and gap >= least_gap else 0
            least_gap = min(gap, least_gap)

    def _measure_gap(self) -> float:
        """Choose biases, bring `violations` up to date, and return the absolute duality gap."""
        # The intervals for b_1, b_2 and b_1 - b_2 are minus the three groups' extreme slopes.
        first, second, difference = (-moves.extreme_slopes(self.state, self.edges)).tolist()
        b1, b2 = central_biases(first, second, difference)
        return moves.absorb_biases(self.state, self.edges, b1, b2, self.violations)

    def _take_moves(self, Q: np.ndarray) -> None:
        run, size = self.run, len(Q)
        burst = min(max(size // 2, _SHORTEST_BURST), run.max_moves - run.n_moves)
        n_taken, gain = moves.take_moves(Q, self.state, self.edges, burst)
        run.n_moves += n_taken
        run.dual += gain

        # A subspace step is due once the moves since the last one have cost as much as it will.
        run.work_since_subspace_step += n_taken * (size + _MOVE_OVERHEAD)
        free = free_variables(self.state)
        is_due = run.work_since_subspace_step > subspace_step_cost(len(free))
        if is_due and 2 <= len(free) <= _LARGEST_SUBSPACE:
            run.dual += subspace_step(Q, self.state, self.edges, free)
            run.work_since_subspace_step = 0.0

    def _steepest_variables(self) -> np.ndarray:
        """A block of the steepest variables going up and coming down, some from every group."""
        descent_going_up = -self.state[GRADIENT] - self.state[RISE]
        descent_coming_down = self.state[GRADIENT] + self.state[FALL]
        n_overall, n_of_group = _BLOCK_SIZE // 2, int(_GROUP_SHARE * _BLOCK_SIZE)
        chosen = []
        for descent in (descent_going_up, descent_coming_down):
            chosen.append(np.argpartition(-descent, n_overall)[:n_overall])
            for start, stop in pairwise(self.edges):
                chosen.append(start + np.argsort(-descent[start:stop])[:n_of_group])
        return np.unique(np.concatenate(chosen))

    def _solve_shrunken(self, kept: np.ndarray, target_gap: float, report: bool) -> None:
        self.cache = None  # The smaller problem needs its memory.
        part = self._subset(kept)
        part.descend(target_gap, report)
        values = part.state[X]
        del part  # Free its Hessian before the cache is filled again.
        self._set_values(kept, values)

    def _solve_block(self, kept: np.ndarray) -> None:
        part = self._subset(kept)
        part.descend(_BLOCK_GAP_SHARE * part._measure_gap(), report=False)
        self._set_values(kept, part.state[X])

    def _subset(self, kept: np.ndarray) -> "WorkingSet":
        return WorkingSet(
            self.run,
            self.variables[kept],
            np.ascontiguousarray(self.state[:, kept]),
            np.searchsorted(kept, self.edges),
            None if self.Q is None else principal_block(self.Q, kept),
        )

    def _set_values(self, kept: np.ndarray, values: np.ndarray) -> None:
        """Give some variables new values, and bring the gradient of all of them up to date."""
        change = values - self.state[X, kept]
        self.state[X, kept] = values
        moves.refresh_offsets(self.state)
        changed, change = kept[change != 0], change[change != 0]
        if self.Q is not None:
            add_rows(self.Q, changed, change, self.state[GRADIENT])
            return
        if self.cache is None:
            self.cache = RowCache(self.run.hessian, self.variables, _CACHE_ROWS)
        self.cache.add_rows(changed, change, self.state[GRADIENT])
