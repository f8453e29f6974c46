"""SMO on some of the dual's variables, with the others held fixed.

The loop measures the gap, sets aside the variables that rest firmly on a bound (libsvm's
shrinking), and takes a burst of the compiled `_moves`. Once the moves have found the free
variables, a Newton step on those finishes the work.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas, lapack

from svm2k._utils.compiled import compiled
from svm2k._views.grams import add_rows, read_only
from svm2k.problem import central_biases
from svm2k.solvers import _moves as moves
from svm2k.solvers._moves import (
    DIAGONAL,
    EPSILON,
    FALL,
    GRADIENT,
    LOWER,
    RISE,
    TINY,
    UPPER,
    X,
    refresh_offsets,
)
from svm2k.solvers._stopping import Progress
from svm2k.solvers._variables import ROUNDING, SIGNS, safe_ratio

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


@compiled
def principal_block(Q: np.ndarray, kept: np.ndarray) -> np.ndarray:
    block = np.empty((len(kept), len(kept)))
    for i in range(len(kept)):
        source, target = Q[kept[i]], block[i]
        for j in range(len(kept)):
            target[j] = source[np.uint64(kept[j])]
    return block


# The Newton step on the free variables, for when SMO has found them but converges slowly.

# This share of the largest entry is added to the diagonal, so that a singular Hessian has a factor.
_RIDGE = 1e-10
# Each bound that the step meets costs two triangular solves. If it meets this many, SMO had not
# yet found the free variables.
_MOST_BOUNDS_MET = 60
# A constraint is linearly dependent on the others if orthogonalizing leaves only this share of it.
_DEPENDENT = 1e-12
# A step's cost, in units of the time that a move spends on one variable. The factorization is
# cubic in the number of free variables, the triangular solves are quadratic, and Python's
# overhead is fixed.
_COST_PER_CUBE = 1 / 60
_COST_PER_SQUARE = 20
_FIXED_COST = 1e6


def free_variables(state: np.ndarray) -> np.ndarray:
    """The variables with one slope in both directions: those on neither a bound nor the kink."""
    return np.flatnonzero(state[RISE] == state[FALL])


def subspace_step_cost(n_free: int) -> float:
    return _COST_PER_CUBE * n_free**3 + _COST_PER_SQUARE * n_free**2 + _FIXED_COST


class Subspace:
    """The directions in which some free variables can move.

    A direction d must have `equalities @ d = 0`, with one equality for each view. With more than
    two views the betas of an example must also keep their sum, and `examples` gives each beta's
    example, or -1 for an alpha. Those equalities are many, so they are built into a basis. Its
    vector i raises the free variable `raised[i]`. If `is_pair[i]`, it also lowers the first free
    beta of the same example, and `lowered` lists those.
    """

    def __init__(
        self, free: np.ndarray, equalities: np.ndarray, examples: np.ndarray | None = None
    ) -> None:
        self.variables, self.equalities = free, equalities
        self._examples = np.full(len(free), -1) if examples is None else examples
        _, firsts, inverse = np.unique(self._examples, return_index=True, return_inverse=True)
        first, is_beta = firsts[inverse], self._examples >= 0
        self.raised = np.flatnonzero(~is_beta | (first != np.arange(len(free))))
        self.is_pair = is_beta[self.raised]
        self.lowered = first[self.raised[self.is_pair]]

    def direction(self, coordinates: np.ndarray) -> np.ndarray:
        """The change in each free variable, given a multiple of each basis vector."""
        change = np.zeros(len(self.variables))
        change[self.raised] = coordinates
        np.subtract.at(change, self.lowered, coordinates[self.is_pair])
        return change

    def along_basis(self, vector: np.ndarray) -> np.ndarray:
        """The inner product with each basis vector."""
        products = vector[self.raised]
        products[self.is_pair] -= vector[self.lowered]
        return products

    def correction(self, change: np.ndarray, is_moving: np.ndarray) -> np.ndarray:
        """The least addition to the moving variables that brings a change into the subspace."""
        correction = -self._excess(change, is_moving)
        movable = self.equalities * is_moving
        movable -= [self._excess(equality, is_moving) for equality in movable]
        drift = self.equalities @ (change + correction)
        return correction - np.linalg.lstsq(movable @ movable.T, drift)[0] @ movable

    def violation(self, change: np.ndarray) -> float:
        of_examples = self._excess(change, np.full(len(change), True))
        return max(np.abs(self.equalities @ change).max(), np.abs(of_examples).max())

    def _excess(self, change: np.ndarray, is_moving: np.ndarray) -> np.ndarray:
        """The sum of each example's changes, shared equally among its moving betas."""
        bins = self._examples + 1
        shares = safe_ratio(np.bincount(bins, change), np.bincount(bins, is_moving))
        return shares[bins] * (is_moving & (bins > 0))


def subspace_step(
    H: np.ndarray,
    state: np.ndarray,
    subspace: Subspace,
    add_to_gradient: Callable[[np.ndarray, np.ndarray, np.ndarray], None],
) -> float:
    """Minimize over the free variables, fixing each one that meets a bound.

    `H` is the Hessian in the subspace's basis, and is overwritten. Returns the decrease in the
    objective. If rounding spoils the step, nothing is changed.
    """
    free = subspace.variables
    H.flat[:: len(H) + 1] += _RIDGE * max(H.diagonal().max(), TINY)
    factor, failed = lapack.dpotrf(H.T, clean=False, overwrite_a=True)
    if failed:
        return 0.0

    # The objective is quadratic only until a beta changes its sign, so zero is a bound too.
    x, has_kink = state[X, free], state[EPSILON, free] > 0
    lower = np.where(has_kink & (x > 0), 0, state[LOWER, free])
    upper = np.where(has_kink & (x < 0), 0, state[UPPER, free])
    slopes = state[GRADIENT, free] + state[RISE, free]

    newton = _NewtonDirection(factor, slopes, subspace)
    new, is_moving = _follow(newton, x, lower, upper)

    # A nearly singular H magnifies rounding errors, so project back onto the equalities.
    new += subspace.correction(new - x, is_moving)
    new = np.clip(new, lower, upper)

    change = new - x
    gradient_change = np.zeros(state.shape[1])
    add_to_gradient(free, change, gradient_change)
    decrease = -change @ (slopes + gradient_change[free] / 2)
    breaks_equalities = subspace.violation(change) > ROUNDING * np.abs(x).sum()
    if np.isnan(decrease) or decrease <= 0 or breaks_equalities:
        return 0.0
    state[X, free] = new
    state[GRADIENT] += gradient_change
    refresh_offsets(state)
    return float(decrease)


class _NewtonDirection:
    """The step d that minimizes slopes'd + d'Hd / 2, under a growing set of constraints c'd = 0.

    It is held as u = U z, where z is d in the subspace's basis and H = U'U there. In these
    coordinates the Hessian is the identity, so a new constraint is an orthogonal projection of u,
    and needs no new factorization.
    """

    def __init__(self, factor: np.ndarray, slopes: np.ndarray, subspace: Subspace) -> None:
        self._factor, self._subspace = factor, subspace
        self._u = -blas.dtrsv(factor, subspace.along_basis(slopes), trans=1)
        self._basis = np.empty((_MOST_BOUNDS_MET + len(subspace.equalities), len(factor)))
        self._n_constraints = 0
        for equality in subspace.equalities:
            self.constrain(equality)

    def step(self) -> np.ndarray:
        return self._subspace.direction(blas.dtrsv(self._factor, self._u))

    def advance(self, share: float) -> None:
        """Keep what is left of the step after this share of it has been taken."""
        self._u *= 1 - share

    def constrain(self, constraint: np.ndarray) -> None:
        vector = blas.dtrsv(self._factor, self._subspace.along_basis(constraint), trans=1)
        full_length = np.linalg.norm(vector)
        basis = self._basis[: self._n_constraints]
        for _ in range(2):  # One pass of Gram-Schmidt loses orthogonality to rounding.
            vector -= (basis @ vector) @ basis
        length = np.linalg.norm(vector)
        if length > _DEPENDENT * full_length:
            unit = vector / length
            self._basis[self._n_constraints] = unit
            self._n_constraints += 1
            self._u = self._u - (unit @ self._u) * unit


def _follow(
    newton: _NewtonDirection, x: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Step from bound to bound. Returns the last point, and which variables have met no bound."""
    new = x.copy()
    is_moving = np.ones(len(x), dtype=bool)
    for _ in range(_MOST_BOUNDS_MET):
        step = newton.step() * is_moving
        stops = np.where(step > 0, upper, lower)
        shares = np.divide(stops - new, step, out=np.full(len(x), np.inf), where=step != 0)
        blocked = int(np.argmin(shares))
        share = min(1.0, max(0.0, shares[blocked]))
        new += share * step
        if share == 1:
            break
        new[blocked] = stops[blocked]
        is_moving[blocked] = False
        newton.advance(share)
        newton.constrain(np.eye(1, len(x), blocked)[0])
    return new, is_moving
