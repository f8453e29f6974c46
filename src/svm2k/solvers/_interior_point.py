"""Mehrotra's predictor-corrector method, for any number of views.

With the dual variables x of `_variables`, and z = (w_1, b_1, ..., w_K, b_K), the optimum solves

    R z = M' x                      the formula for each w_k, and the dual's equalities
    M z - p = lambda - nu           the gradient, with p = (y, ..., y, 0)
    lambda (x - lower) = mu         complementarity with the box around x,
    nu (upper - x) = mu             at mu = 0.

M has a row of features for each variable, and R is the identity with zeros for the biases. The
method takes Newton steps on these equations while it lowers mu. The linear system of each step is
solved by `_newton_features` or by `_newton_kernels`.
"""

import math
from typing import NamedTuple

import numpy as np

from svm2k._utils.checks import positive, positive_integer
from svm2k._utils.compiled import compiled, larger
from svm2k._utils.memory import require_memory
from svm2k._views.grams import FactorGram
from svm2k.problem import Problem, Solution, beta_epsilon
from svm2k.solvers._newton_features import BLOCK_ROWS, FeatureSystem
from svm2k.solvers._newton_kernels import KernelSystem
from svm2k.solvers._stopping import (
    Progress,
    check_convergence,
    has_converged,
    solution_from_multipliers,
)
from svm2k.solvers._variables import ROUNDING, multipliers, n_betas, safe_ratio

_NAME = "interior-point"
_DEFAULT_MAX_ITER = 200  # ten times what a fit usually takes
# After this many certificates that do not improve, rounding errors are taken to be the cause.
_PATIENCE = 4
# Until the iterate's own gap is below this, its weights and its multipliers can be far enough
# apart for the certificate, which rebuilds the weights, to get worse for a while.
_SETTLED_GAP = 1e-6
# The state, one step's work and a certificate together hold about this many numbers for each beta.
_NUMBERS_PER_BETA = 20


def solve_interior_point(
    problem: Problem,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    callback: Progress | None = None,
) -> Solution:
    """Solve the dual of problem (1) in time linear in the rows and quadratic in the columns.

    It takes any number of views. A Gram matrix is factored first, which suits one of low rank.
    With more than two views whose columns outnumber the rows, it works on the Gram matrices
    instead, in time cubic in the rows and linear in the views. The multipliers end close to
    their bounds, never exactly on them.

    Parameters
    ----------
    problem : Problem
        The problem to solve.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int, optional
        The most Newton steps to take; 200 by default. At the limit the solver warns.
    callback : callable, optional
        Called after each step with the number of steps and an estimate of the gap.

    Raises
    ------
    ValueError
        If the problem is so badly scaled that the solver finds nothing better than a constant.

    References
    ----------
    S. Mehrotra (1992). On the implementation of a primal-dual interior point method. *SIAM
    Journal on Optimization* 2(4).

    M. C. Ferris and T. S. Munson (2002). Interior-point methods for massive support vector
    machines. *SIAM Journal on Optimization* 13(3).
    """
    tol = positive("tol", tol)
    limit = _DEFAULT_MAX_ITER if max_iter is None else positive_integer("max_iter", max_iter)
    widths = [g.features.shape[1] if isinstance(g, FactorGram) else None for g in problem.grams]
    if problem.is_constant.all():
        alpha, beta = np.zeros(problem.C.shape), np.zeros(problem.beta_bound.shape)
        return solution_from_multipliers(problem, alpha, beta, problem.constant_scores, _NAME, 0)
    n_used = len(problem.labeled) + (len(problem.agreeing) if problem.is_coupled else 0)
    check_interior_point_memory(problem.n_rows, n_used, widths)

    best, n_stalls = None, 0
    with np.errstate(all="ignore"):  # An overflow shows in the certificate, and is reported then.
        iterate = Iterate(problem, _prefers_kernels(problem.n_rows, n_used, widths))
        for n_iter in range(1, limit + 1):
            can_go_on = iterate.step()
            if callback is not None:
                callback(n_iter, iterate.gap)
            # A certificate is costly, so it waits until the iterate's own estimate is good enough.
            if can_go_on and iterate.gap > max(tol / 2, ROUNDING) and n_iter < limit:
                continue
            solution = solution_from_multipliers(
                problem, *iterate.multipliers_and_biases(), _NAME, n_iter
            )
            if best is None or abs(solution.certificate.gap) < abs(best.certificate.gap):
                best = solution
            elif iterate.gap < _SETTLED_GAP:
                n_stalls += 1
            if has_converged(best, tol) or not can_go_on or n_stalls >= _PATIENCE:
                break
    assert best is not None
    check_convergence(problem, best, tol, max_iter, at_limit=n_iter == limit)
    return best


def check_interior_point_memory(n_rows: int, n_used: int, widths: list[int | None]) -> None:
    """Each view has `n_used` multipliers; a width is None for a view with no explicit features."""
    n_views, width = len(widths), sum(width or n_rows for width in widths)
    entries = _NUMBERS_PER_BETA * n_rows * (1 if n_views == 2 else n_views)
    if _prefers_kernels(n_rows, n_used, widths):
        # Each view's Gram matrix and factor; the system that joins them, and working copies.
        entries += (2 * n_views + 5) * n_used**2
        size = f"{n_views} views"
    else:
        # Three copies of the matrix, and of each Gram matrix while it is factored.
        entries += 3 * width**2 + 2 * BLOCK_ROWS * width + 3 * widths.count(None) * n_rows**2
        size = f"{width:,} columns"
    require_memory(8 * entries, f"The interior-point solver on {n_rows:,} rows and {size}")


def _prefers_kernels(n_rows: int, n_used: int, widths: list[int | None]) -> bool:
    """Whether a step takes fewer operations through the Gram matrices than through features.

    That form exists only for more than two views, since SMO is the solver for two wide ones.
    """
    width = sum(width or n_rows for width in widths)
    through_features = n_used * width**2 + width**3 / 3
    through_kernels = (len(widths) + 1 / 3) * n_used**3
    return len(widths) > 2 and through_kernels < through_features


# One step.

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
        predictor_terms(state, self.damping, weight, shift)
        x = self._gather(state[X])
        change = system.factorize_and_solve(self._gather(weight), x, self._gather(shift), self.gap)
        if not math.isfinite(change.sum()):
            return False
        limit, curvature = try_predictor(state, weight, self._spread(change), predicted)

        # Mehrotra's rule: aim at the mean complementarity times the cube of the share that the
        # predictor would leave.
        length = 1 / max(limit, 1.0)
        remaining = max(0.0, 1 - length + length**2 * curvature / self.complementarity)
        mu = min(remaining, 1.0) ** 3 * self.complementarity / (2 * state.shape[1])

        corrector_terms(state, weight, predicted, mu, shift)
        change = self._spread(system.solve(x, self._gather(shift)))
        dx = np.subtract(shift, weight * change, out=shift)
        limit = step_limit(state, predicted, dx, mu)
        if not math.isfinite(limit + dx.sum()):
            return False
        length = _TO_BOUNDARY / max(limit, _TO_BOUNDARY)
        self.complementarity, gap, product = advance(state, predicted, dx, change, mu, length)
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
    state = np.empty((N_STATE_ROWS, len(places)))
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


# The part of a step that treats each variable alone, compiled.
#
# `state` has one column for each variable x, and the rows named below. Eliminating the multipliers
# of the box from Newton's equations leaves dx = shift - weight * (the change in the gradient); in
# the book's terms the weight is W and the shift is Wq. `damping` is a proximal term that caps the
# weights, whose growth would otherwise let rounding errors swamp the last steps.

# x, its distances to the two ends of its box, their multipliers, and the gradient Mz - p. The
# distances are kept apart from x because a tiny one would be lost in a subtraction.
X, LOWER_SLACK, UPPER_SLACK, LOWER_DUAL, UPPER_DUAL, GRADIENT = range(6)
N_STATE_ROWS = 6


@compiled
def predictor_terms(
    state: np.ndarray, damping: float, weight: np.ndarray, shift: np.ndarray
) -> None:
    """Fill in the weights, and the shifts of the step that aims at mu = 0."""
    for v in range(state.shape[1]):
        lower = state[LOWER_DUAL, v] / state[LOWER_SLACK, v]
        upper = state[UPPER_DUAL, v] / state[UPPER_SLACK, v]
        weight[v] = 1 / (lower + upper + damping)
        shift[v] = -weight[v] * state[GRADIENT, v]


@compiled
def try_predictor(
    state: np.ndarray, weight: np.ndarray, change: np.ndarray, predicted: np.ndarray
) -> tuple[float, float]:
    """Fill in the predictor's dx, given its change in the gradient.

    Returns the reciprocal of its longest feasible length, and the coefficient of length^2 in the
    complementarity.
    """
    worst = curvature = 0.0
    for v in range(state.shape[1]):
        predicted[v] = dx = -weight[v] * (state[GRADIENT, v] + change[v])
        # A full step takes these shares away from the two multipliers, and one minus each share
        # away from its slack.
        lower, upper = 1 + dx / state[LOWER_SLACK, v], 1 - dx / state[UPPER_SLACK, v]
        curvature += dx * (state[UPPER_DUAL, v] * upper - state[LOWER_DUAL, v] * lower)
        worst = larger(worst, larger(larger(lower, upper), 1 - min(lower, upper)))
    return worst, curvature


@compiled
def _dual_target(slack: float, dual: float, predicted: float, mu: float) -> float:
    """A multiplier's target at a fixed slack: mu / slack, with Mehrotra's second-order term."""
    return (mu + predicted * dual * (1 + predicted / slack)) / slack


@compiled
def corrector_terms(
    state: np.ndarray, weight: np.ndarray, predicted: np.ndarray, mu: float, shift: np.ndarray
) -> None:
    """Fill in the shifts of the step that aims at `mu`."""
    for v in range(state.shape[1]):
        lower = _dual_target(state[LOWER_SLACK, v], state[LOWER_DUAL, v], predicted[v], mu)
        upper = _dual_target(state[UPPER_SLACK, v], state[UPPER_DUAL, v], -predicted[v], mu)
        shift[v] = weight[v] * (lower - upper - state[GRADIENT, v])


@compiled
def _dual_step(slack: float, dual: float, predicted: float, step: float, mu: float) -> float:
    """The change in a multiplier when its slack changes by `step`."""
    return _dual_target(slack, dual, predicted, mu) - dual * (1 + step / slack)


@compiled
def step_limit(state: np.ndarray, predicted: np.ndarray, dx: np.ndarray, mu: float) -> float:
    """The reciprocal of the corrector's longest feasible length."""
    worst_slack = worst_dual = 0.0
    for v in range(state.shape[1]):
        lower_slack, lower_dual = state[LOWER_SLACK, v], state[LOWER_DUAL, v]
        upper_slack, upper_dual = state[UPPER_SLACK, v], state[UPPER_DUAL, v]
        lower_step = _dual_step(lower_slack, lower_dual, predicted[v], dx[v], mu)
        upper_step = _dual_step(upper_slack, upper_dual, -predicted[v], -dx[v], mu)
        worst_slack = larger(worst_slack, larger(-dx[v] / lower_slack, dx[v] / upper_slack))
        worst_dual = larger(worst_dual, larger(-lower_step / lower_dual, -upper_step / upper_dual))
    return max(worst_slack, worst_dual)


@compiled
def advance(
    state: np.ndarray,
    predicted: np.ndarray,
    dx: np.ndarray,
    change: np.ndarray,
    mu: float,
    length: float,
) -> tuple[float, float, float]:
    """Take the corrector's step.

    Returns the complementarity, the duality gap if the equalities held, and x'gradient.
    """
    complementarity = gap = product = 0.0
    for v in range(state.shape[1]):
        lower_slack, lower_dual = state[LOWER_SLACK, v], state[LOWER_DUAL, v]
        upper_slack, upper_dual = state[UPPER_SLACK, v], state[UPPER_DUAL, v]
        lower_dual += length * _dual_step(lower_slack, lower_dual, predicted[v], dx[v], mu)
        upper_dual += length * _dual_step(upper_slack, upper_dual, -predicted[v], -dx[v], mu)
        lower_slack, upper_slack = lower_slack + length * dx[v], upper_slack - length * dx[v]
        x, gradient = state[X, v] + length * dx[v], state[GRADIENT, v] + length * change[v]
        state[LOWER_SLACK, v], state[LOWER_DUAL, v] = lower_slack, lower_dual
        state[UPPER_SLACK, v], state[UPPER_DUAL, v] = upper_slack, upper_dual
        state[X, v], state[GRADIENT, v] = x, gradient
        complementarity += lower_slack * lower_dual + upper_slack * upper_dual
        gap += larger(gradient * lower_slack, -gradient * upper_slack)
        product += x * gradient
    return complementarity, gap, product
