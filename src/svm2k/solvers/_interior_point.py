"""Mehrotra's predictor-corrector method, for any number of views.

The optimality conditions are Rz = M'x, which ties the weights and biases z to the dual variables
x, and complementarity between the gradient Mz - p and the box around x. `_barrier` does the work
on each variable alone. The linear system that remains is solved by `_newton_features` or by
`_newton_kernels`, whichever is cheaper.
"""

import math
from typing import Any

import numpy as np

from svm2k._utils.checks import positive, positive_integer
from svm2k._utils.memory import require_memory
from svm2k._views.grams import FactorGram
from svm2k.problem import Problem, Solution
from svm2k.problem._certificate import beta_epsilon
from svm2k.solvers import _barrier as barrier
from svm2k.solvers._barrier import GRADIENT, LOWER_DUAL, LOWER_SLACK, UPPER_DUAL, UPPER_SLACK, X
from svm2k.solvers._newton_features import BLOCK_ROWS, FeatureSystem
from svm2k.solvers._newton_kernels import KernelSystem
from svm2k.solvers._stopping import (
    Progress,
    has_converged,
    solution_from_multipliers,
    warn_unless_converged,
)
from svm2k.solvers._variables import ROUNDING, multipliers, n_betas, safe_ratio

_NAME = "interior-point"
_DEFAULT_MAX_ITER = 200  # ten times what a fit usually takes
_PATIENCE = 4  # certificates that are no better than the best, before rounding is blamed
# Until the iterate's own gap is below this, z and x can be far enough apart for the certificate,
# which rebuilds w from x, to get worse for a while.
_SETTLED_GAP = 1e-6
_DAMPING = 1e-12  # times |phi|^2: keeps four of the sixteen digits for R in R + M'WM
_TO_BOUNDARY = 0.99  # the share of the longest feasible step that is taken
_FIRST_DUAL = 3.0  # in units of the margin; a high start keeps the steps long on many rows
_VECTORS_PER_BETA = 20  # the state, one step's work, and a certificate


def solve_interior_point(
    problem: Problem,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    callback: Progress | None = None,
) -> Solution:
    """Solve the dual :eq:`eq-dual` in time linear in the rows and quadratic in the columns.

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
    if not np.isnan(problem.constant_scores).any():
        zeros = np.zeros(problem.C.shape), np.zeros(problem.beta_bound.shape)
        return solution_from_multipliers(problem, *zeros, problem.constant_scores, _NAME, 0)
    n_used = len(problem.labeled) + len(problem.agreeing) * problem.is_coupled
    size = problem.n_rows, n_used, widths
    check_interior_point_memory(*size)
    best, stalls = None, 0
    with np.errstate(all="ignore"):  # overflow shows in the certificate, which explains it
        iterate = _Iterate(problem, _prefers_kernels(*size))
        for n_iter in range(1, limit + 1):
            moved = iterate.step()
            if callback is not None:
                callback(n_iter, iterate.gap)
            if moved and iterate.gap > max(tol / 2, ROUNDING) and n_iter < limit:
                continue
            solution = iterate.solution(n_iter)
            if best is None or abs(solution.certificate.gap) < abs(best.certificate.gap):
                best = solution
            elif iterate.gap < _SETTLED_GAP:
                stalls += 1
            if has_converged(best, tol) or not moved or stalls >= _PATIENCE:
                break
    assert best is not None
    return warn_unless_converged(best, tol, at_limit=n_iter == limit)


def check_interior_point_memory(n_rows: int, n_used: int, widths: list[int | None]) -> None:
    """Each view has `n_used` multipliers; a width is None for a view with no explicit features."""
    n_views, width = len(widths), sum(width or n_rows for width in widths)
    entries = _VECTORS_PER_BETA * n_rows * (1 if n_views == 2 else n_views)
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
    """Compare the arithmetic of a step. For two wide views the solver to use is SMO."""
    width = sum(width or n_rows for width in widths)
    through_features = n_used * width**2 + width**3 / 3
    through_kernels = (len(widths) + 1 / 3) * n_used**3
    return len(widths) > 2 and through_kernels < through_features


class _Iterate:
    """A point strictly inside the box, and the step that improves it.

    Its variables are the entries of x whose box is more than a point. In a tube each beta is two
    of them, a positive and a negative part, so that its cost is linear.
    """

    def __init__(self, problem: Problem, through_kernels: bool) -> None:
        self.problem, self.size = problem, problem.C.size + n_betas(problem)
        self.state, self.places = _starting_point(problem)
        self.system: FeatureSystem | KernelSystem
        if through_kernels:
            self.system = KernelSystem(problem, self._gather(np.ones(self.state.shape[1])) > 0)
        else:
            self.system = FeatureSystem(problem)
        self.damping = _DAMPING * self.system.typical_squared_length()
        slacks, duals = self.state[LOWER_SLACK:LOWER_DUAL], self.state[LOWER_DUAL:GRADIENT]
        self.complementarity, self.gap = np.vdot(slacks, duals), 1.0

    def step(self) -> bool:
        """One predictor-corrector step; False if rounding leaves none to take."""
        state, system = self.state, self.system
        weight, shift, predicted = np.empty((3, state.shape[1]))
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
        # Each variable's share of the gap is its primal loss plus x times its gradient.
        self.gap = gap / (system.squared_norm() / 2 + gap - product)
        return self.complementarity > 0

    def solution(self, n_iter: int) -> Solution:
        alpha, beta = multipliers(self.problem, self._gather(self.state[X]))
        bias = self.system.biases.copy()
        return solution_from_multipliers(self.problem, alpha, beta, bias, _NAME, n_iter)

    def _spread(self, values: np.ndarray) -> np.ndarray:
        """Give each variable the value at its place in x."""
        return values if self.places is None else values[self.places]

    def _gather(self, values: np.ndarray) -> np.ndarray:
        """Sum the variables' values into the layout of x."""
        return values if self.places is None else np.bincount(self.places, values, self.size)


def _starting_point(problem: Problem) -> tuple[np.ndarray, np.ndarray | None]:
    """The state at z = 0 and beta = 0, and each variable's place in x, unless that is its own."""
    y, tube, learns = problem.y, beta_epsilon(problem), np.isnan(problem.constant_scores)
    C = problem.C * learns[:, None]
    bound = problem.beta_bound * (learns[:, None] if problem.n_views > 2 else learns.all())

    # Put half of the lighter class's C on each class, which balances them. A view with one class
    # has its betas to balance it instead.
    totals = np.stack([C[:, y < 0].sum(axis=1), C[:, y > 0].sum(axis=1)], axis=1)
    lighter = totals.min(axis=1)
    lighter = np.where(lighter > 0, lighter, np.minimum(totals.max(axis=1), bound.sum(axis=-1)))
    alpha = C * safe_ratio(lighter[:, None] / 2, totals)[:, (y > 0).astype(int)]

    # For each kind of variable: its places in x, its box, its start and its gradient at z = 0.
    places = np.flatnonzero(C)
    end, x, labels = (y * C).flat[places], (y * alpha).flat[places], np.resize(y, C.size)[places]
    kinds: list[tuple[Any, ...]] = [(places, np.minimum(end, 0), np.maximum(end, 0), x, -labels)]
    places, end = C.size + np.flatnonzero(bound), bound[bound > 0]
    if tube > 0:
        kinds += [(places, 0, end, end / 2, tube), (places, -end, 0, -end / 2, -tube)]
    else:
        kinds += [(places, -end, end, 0, 0)]

    places = np.concatenate([kind[0] for kind in kinds])
    state, start = np.empty((barrier.N_STATE_ROWS, len(places))), 0
    for own_places, lower, upper, x, gradient in kinds:
        part, start = state[:, start : start + len(own_places)], start + len(own_places)
        part[X], part[GRADIENT] = x, gradient
        part[LOWER_SLACK], part[UPPER_SLACK] = x - lower, upper - x
    state[LOWER_DUAL] = np.maximum(state[GRADIENT], 0) + _FIRST_DUAL
    state[UPPER_DUAL] = state[LOWER_DUAL] - state[GRADIENT]
    is_identity = np.array_equal(places, np.arange(C.size + n_betas(problem)))
    return state, None if is_identity else places
