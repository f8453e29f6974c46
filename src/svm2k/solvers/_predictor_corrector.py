"""The iterate of the interior-point method: where it starts, and Mehrotra's step.

The optimality conditions are Rz = M'x, which ties the weights and biases z to the dual variables
x, and complementarity between the gradient Mz - p and the box around x. `_barrier` does the work
on each variable alone. The linear system that remains is solved by `_newton_features` or by
`_newton_kernels`.
"""

import math
from typing import NamedTuple

import numpy as np

from svm2k.problem import Problem, beta_epsilon
from svm2k.solvers import _barrier as barrier
from svm2k.solvers._barrier import GRADIENT, LOWER_DUAL, LOWER_SLACK, UPPER_DUAL, UPPER_SLACK, X
from svm2k.solvers._newton_features import FeatureSystem
from svm2k.solvers._newton_kernels import KernelSystem
from svm2k.solvers._variables import multipliers, n_betas, safe_ratio

# The proximal term, as a share of |phi|^2. It limits W, so that four of the sixteen digits of
# R + M'WM are left for R.
_DAMPING = 1e-12
# A step goes this share of the way to the boundary.
_TO_BOUNDARY = 0.99
# The box's multipliers start at this, in units of the margin. On many rows a lower start makes the
# first steps short.
_FIRST_DUAL = 3.0


class Iterate:
    """A point strictly inside the box, and the step that improves it.

    Its variables are the entries of x whose box is more than a point. If epsilon is positive, each
    beta is split into a positive and a negative part, which makes the cost epsilon |beta| linear.
    """

    def __init__(self, problem: Problem, through_kernels: bool) -> None:
        self.problem = problem
        self.size = problem.C.size + n_betas(problem)
        self.state, self.places = _starting_point(problem)
        self.system: FeatureSystem | KernelSystem
        if through_kernels:
            is_variable = self._gather(np.ones(self.state.shape[1])) > 0
            self.system = KernelSystem(problem, is_variable)
        else:
            self.system = FeatureSystem(problem)
        self.damping = _DAMPING * self.system.typical_squared_length()
        slacks = self.state[LOWER_SLACK : UPPER_SLACK + 1]
        duals = self.state[LOWER_DUAL : UPPER_DUAL + 1]
        self.complementarity = np.vdot(slacks, duals)
        self.gap = 1.0  # an estimate of the relative duality gap

    def step(self) -> bool:
        """Take one predictor-corrector step. Returns False if rounding allows no further one."""
        state, system = self.state, self.system
        # The system keeps `weight`, and would keep the others too if they shared its memory.
        weight, shift, predicted = (np.empty(state.shape[1]) for _ in range(3))
        barrier.predictor_terms(state, self.damping, weight, shift)
        x = self._gather(state[X])
        change = system.factorize_and_solve(self._gather(weight), x, self._gather(shift), self.gap)
        if not math.isfinite(change.sum()):
            return False
        limit, curvature = barrier.try_predictor(state, weight, self._spread(change), predicted)

        # Mehrotra's rule: aim at the mean complementarity times the cube of the share that the
        # predictor would leave.
        length = 1 / max(limit, 1.0)
        remaining = max(0.0, 1 - length + length**2 * curvature / self.complementarity)
        mu = min(remaining, 1.0) ** 3 * self.complementarity / (2 * state.shape[1])

        barrier.corrector_terms(state, weight, predicted, mu, shift)
        change = self._spread(system.solve(x, self._gather(shift)))
        dx = np.subtract(shift, weight * change, out=shift)
        limit = barrier.step_limit(state, predicted, dx, mu)
        if not math.isfinite(limit + dx.sum()):
            return False
        length = _TO_BOUNDARY / max(limit, _TO_BOUNDARY)
        self.complementarity, gap, product = barrier.advance(
            state, predicted, dx, change, mu, length
        )
        system.advance(length)
        # A variable's share of the gap is its loss in the primal plus x times its gradient, so
        # the losses sum to gap - product.
        primal = system.squared_norm() / 2 + gap - product
        self.gap = gap / primal
        return self.complementarity > 0

    def multipliers_and_biases(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        alpha, beta = multipliers(self.problem, self._gather(self.state[X]))
        return alpha, beta, self.system.biases.copy()

    def _spread(self, values: np.ndarray) -> np.ndarray:
        """Give each variable the value at its place in x."""
        return values if self.places is None else values[self.places]

    def _gather(self, values: np.ndarray) -> np.ndarray:
        """Sum the variables' values into the layout of x."""
        return values if self.places is None else np.bincount(self.places, values, self.size)


class _Variables(NamedTuple):
    """Variables of one kind: their places in x, their box, and their start and its gradient."""

    places: np.ndarray
    lower: np.ndarray | float
    upper: np.ndarray | float
    start: np.ndarray | float
    gradient: np.ndarray | float


def _starting_point(problem: Problem) -> tuple[np.ndarray, np.ndarray | None]:
    """The state at z = 0 and beta = 0, and each variable's place in x.

    The places are None if the variables are simply the entries of x, which saves the copying.
    """
    # A constant view has no variables.
    learns = ~problem.is_constant
    C = problem.C * learns[:, None]
    bound = problem.beta_bound * (learns.all() if problem.n_views == 2 else learns[:, None])
    kinds = [_alphas(problem.y, C, bound), *_betas(bound, beta_epsilon(problem), C.size)]

    places = np.concatenate([kind.places for kind in kinds])
    state = np.empty((barrier.N_STATE_ROWS, len(places)))
    first = 0
    for kind in kinds:
        part = state[:, first : first + len(kind.places)]
        part[X] = kind.start
        part[GRADIENT] = kind.gradient
        part[LOWER_SLACK] = kind.start - kind.lower
        part[UPPER_SLACK] = kind.upper - kind.start
        first += len(kind.places)
    state[LOWER_DUAL] = np.maximum(state[GRADIENT], 0) + _FIRST_DUAL
    state[UPPER_DUAL] = state[LOWER_DUAL] - state[GRADIENT]
    is_identity = np.array_equal(places, np.arange(C.size + n_betas(problem)))
    return state, None if is_identity else places


def _alphas(y: np.ndarray, C: np.ndarray, beta_bound: np.ndarray) -> _Variables:
    # In each view the alphas of both classes start with the same sum, so that y'alpha = 0. That
    # sum is half of the most that the smaller class allows. A view with labels of only one class
    # is limited by what its betas can balance.
    class_totals = np.stack([C[:, y < 0].sum(axis=1), C[:, y > 0].sum(axis=1)], axis=1)
    smaller_total = class_totals.min(axis=1)
    balanced_by_betas = np.minimum(class_totals.max(axis=1), beta_bound.sum(axis=-1))
    most = np.where(smaller_total > 0, smaller_total, balanced_by_betas)
    class_shares = safe_ratio(most[:, None] / 2, class_totals)
    alpha = C * class_shares[:, (y > 0).astype(int)]

    places = np.flatnonzero(C)
    ends = (y * C).flat[places]
    return _Variables(
        places,
        lower=np.minimum(ends, 0),
        upper=np.maximum(ends, 0),
        start=(y * alpha).flat[places],
        gradient=-np.tile(y, len(C))[places],
    )


def _betas(bound: np.ndarray, epsilon: float, n_alphas: int) -> list[_Variables]:
    places = n_alphas + np.flatnonzero(bound)
    ends = bound[bound > 0]
    if epsilon == 0:
        return [_Variables(places, lower=-ends, upper=ends, start=0, gradient=0)]
    return [
        _Variables(places, lower=0, upper=ends, start=ends / 2, gradient=epsilon),
        _Variables(places, lower=-ends, upper=0, start=-ends / 2, gradient=-epsilon),
    ]
