"""Sequential minimal optimization, for any kernels and any number of views.

This module starts a solve and decides when it is over. `_descent` holds the loop in between. It
runs the compiled `_moves` on a `_two_view_set`, which `_blocks` chooses, or on a `_many_view_set`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from svm2k._utils.checks import positive, positive_integer
from svm2k.problem import Problem, Solution, beta_epsilon, biases_at, certificate_at
from svm2k.solvers import _moves as moves
from svm2k.solvers._blocks import TwoViewBlocks, guess_betas, sampled_problem
from svm2k.solvers._descent import PATIENCE, SMORun
from svm2k.solvers._feasibility import into_feasible_set
from svm2k.solvers._many_view_set import ManyViewLayout
from svm2k.solvers._moves import EPSILON, GRADIENT, LOWER, UPPER, X
from svm2k.solvers._stopping import Progress, check_convergence, has_converged
from svm2k.solvers._variables import (
    ROUNDING,
    alpha_box,
    multipliers,
    n_betas,
    safe_ratio,
)

# The default limit on the moves only stops a run that has gone wrong; fits take far fewer.
_BASE_MOVES = 10**6
_MOVES_PER_VARIABLE = 1000
# A solution that only serves as a guess needs no smaller gap than this.
_SAMPLE_TOL = 1e-2


def solve_smo(
    problem: Problem,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | None = None,
    callback: Progress | None = None,
) -> Solution:
    """Solve the dual :eq:`eq-dual` by moves of a few variables at a time.

    Parameters
    ----------
    problem : Problem
        The problem to solve.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int, optional
        The most moves to take; by default a million, plus a thousand for each variable.
        At the limit the solver warns.
    start : Solution, optional
        A solution of a similar problem with as many labeled and agreement rows, to start from.
        It is ignored with more than two views.
    callback : callable, optional
        Called now and then with the number of moves and an estimate of the gap.

    Raises
    ------
    ValueError
        If the problem is so badly scaled that the solver finds nothing better than a constant.

    References
    ----------
    R.-E. Fan, P.-H. Chen and C.-J. Lin (2005). Working set selection using second order
    information for training support vector machines. *Journal of Machine Learning Research* 6.
    The rule for choosing a pair of variables is theirs. The moves of three variables are derived in
    :ref:`ch-smo`, and the moves for more than two views in :ref:`ch-many-views`.
    """
    tol = positive("tol", tol)
    if max_iter is not None:
        max_iter = positive_integer("max_iter", max_iter)
    [point] = starting_points([problem], [start], max_iter)
    return solve_from(point, tol, max_iter, callback)


class Point:
    """A problem's variables `x`, and their scores K_k g_k before the biases are added.

    `n_moves` counts the moves that it took to find them.
    """

    def __init__(self, problem: Problem, x: np.ndarray | None = None, n_moves: int = 0) -> None:
        self.problem, self.n_moves = problem, n_moves
        self.x = np.zeros(problem.C.size + n_betas(problem)) if x is None else x
        self.g = problem.coefficients(*multipliers(problem, self.x))
        self.unbiased = np.zeros_like(self.g)

    def move_to(self, x: np.ndarray) -> None:
        """If few coefficients change, only their columns of the kernels are read."""
        g = self.problem.coefficients(*multipliers(self.problem, x))
        for k, gram in enumerate(self.problem.grams):
            change = g[k] - self.g[k]
            if 2 * np.count_nonzero(change) < np.count_nonzero(g[k]):
                self.unbiased[k] += gram.dot(change)
            else:
                self.unbiased[k] = gram.dot(g[k])
        self.x, self.g = x, g


@np.errstate(all="ignore")  # An overflow shows in the certificate, and is reported then.
def starting_points(
    problems: Sequence[Problem], starts: Sequence[Solution | None], max_iter: int | None
) -> list[Point]:
    """The problems must have the same Gram matrices, since one pass over those scores them all."""
    points: list[Point] = []
    for problem, start in zip(problems, starts, strict=True):
        if start is not None and problem.n_views <= 2:
            points.append(Point(problem, _warm_start(problem, start)))
        elif points and not points[0].x.any():
            points.append(Point(problem))  # If the first was not worth a guess, none will be.
        else:
            points.append(_guess(problem, max_iter))
    if not_zero := [point for point in points if point.x.any()]:
        for k, gram in enumerate(problems[0].grams):
            scores = gram.dot(np.column_stack([point.g[k] for point in not_zero]))
            for point, own in zip(not_zero, scores.T, strict=True):
                point.unbiased[k] = own
    return points


def solve_from(
    point: Point, tol: float, max_iter: int | None, callback: Progress | None
) -> Solution:
    problem = point.problem
    if problem.n_views > 2 and not problem.is_coupled:
        return _solve_in_pairs(problem, tol, max_iter, callback)
    limit = max_iter or _most_moves(problem)
    run = SMORun(max(tol, ROUNDING), limit, callback, point.n_moves)
    with np.errstate(all="ignore"):
        solution = _solve_in_rounds(point, tol, run)
    check_convergence(problem, solution, tol, max_iter, at_limit=run.n_moves >= limit)
    return solution


def _most_moves(problem: Problem) -> int:
    return _BASE_MOVES + _MOVES_PER_VARIABLE * (problem.C.size + n_betas(problem))


def _solve_in_rounds(point: Point, tol: float, run: SMORun) -> Solution:
    """Improve the point until its certificate meets `tol` or no more progress is made."""
    problem = point.problem
    state = _initial_state(problem, point.x)
    variables = ManyViewLayout(problem) if problem.n_views > 2 else TwoViewBlocks(problem)

    def take_round() -> None:
        # Each round starts from an exact gradient, which discards the rounding errors of the last.
        state[GRADIENT] = _gradient(problem, point.unbiased)
        variables.descend(run, state)
        point.move_to(state[X].copy())

    # A start may be optimal already, so it is certified first. At zero there is nothing to certify.
    if not point.x.any():
        take_round()
    best, best_dual, n_stalls = None, -np.inf, 0
    while True:
        (alpha, beta), unbiased = multipliers(problem, point.x), point.unbiased
        bias, _ = biases_at(problem, alpha, beta, unbiased, at_bound=0.0)
        certificate = certificate_at(problem, alpha, beta, bias, unbiased)

        # If round after round neither lowers the gap nor raises the dual, rounding errors are what
        # limits the solver. They can also make the gap negative.
        gap = abs(certificate.gap)
        best_gap = np.inf if best is None else abs(best.certificate.gap)
        n_stalls = 0 if gap < best_gap or certificate.dual > best_dual else n_stalls + 1
        best_dual = max(best_dual, certificate.dual)
        # Any moves improve on the starting point, even if their certificate is weaker.
        if best is None or best.n_iter == 0 or gap < best_gap:
            best = Solution(alpha, beta, bias, certificate, "smo", run.n_moves)
        if has_converged(best, tol) or run.n_moves >= run.max_moves or n_stalls >= PATIENCE:
            return best
        run.dual = certificate.dual
        if run.callback is not None:
            run.callback(run.n_moves, gap)
        take_round()


def _guess(problem: Problem, max_iter: int | None) -> Point:
    """A start from the solution on a sample of the rows, or zero if that is as good a start."""
    sampled = sampled_problem(problem)
    if sampled is None:
        return Point(problem)
    run = SMORun(_SAMPLE_TOL, (max_iter or _most_moves(sampled)) // 2, callback=None)
    on_sample = _solve_in_rounds(Point(sampled), _SAMPLE_TOL, run)
    beta = guess_betas(problem, on_sample)
    x = None if beta is None else _as_vector(problem, on_sample.alpha, beta)
    return Point(problem, x, run.n_moves)


def _solve_in_pairs(
    problem: Problem, tol: float, max_iter: int | None, callback: Progress | None
) -> Solution:
    """Views that need not agree are separate SVMs, which can be solved two at a time."""
    n_views = problem.n_views
    grams, C = problem.grams, problem.C
    if n_views % 2:
        # The last pair is completed by a view with no labels, whose results are dropped below.
        grams = (*grams, grams[-1])
        C = np.vstack([C, np.zeros(len(problem.y))])
    parts = []
    for k in range(0, n_views, 2):
        pair = replace(
            problem, grams=grams[k : k + 2], C=C[k : k + 2], C_eta=0.0, agreement_weights=None
        )
        parts.append(solve_smo(pair, tol=tol, max_iter=max_iter, callback=callback))
    alpha = np.vstack([part.alpha for part in parts])[:n_views]
    bias = np.concatenate([part.bias for part in parts])[:n_views]
    scores = np.vstack([part.certificate.scores for part in parts])[:n_views]
    beta = np.zeros(problem.beta_bound.shape)
    certificate = certificate_at(problem, alpha, beta, bias, scores - bias[:, None])
    return Solution(alpha, beta, bias, certificate, "smo", sum(part.n_iter for part in parts))


def _initial_state(problem: Problem, x: np.ndarray) -> np.ndarray:
    n_alphas = problem.C.size
    state = np.zeros((moves.N_STATE_ROWS, n_alphas + n_betas(problem)))
    state[LOWER, :n_alphas], state[UPPER, :n_alphas] = alpha_box(problem)
    if problem.is_coupled:
        bound = problem.beta_bound.ravel()
        state[LOWER, n_alphas:], state[UPPER, n_alphas:] = -bound, bound
        state[EPSILON, n_alphas:] = beta_epsilon(problem)
    state[X] = x
    moves.refresh_offsets(state)
    return state


def _warm_start(problem: Problem, start: Solution) -> np.ndarray:
    """Carry the multipliers of a similar problem over to this one."""
    if len(start.alpha) != problem.n_views:
        raise ValueError(
            f"`start` has {len(start.alpha)} view(s), but the problem has {problem.n_views}."
        )
    if start.alpha.shape != problem.C.shape or start.beta.shape != problem.beta_bound.shape:
        raise ValueError(
            f"`start` has {start.alpha.shape[1]} labeled and {start.beta.shape[-1]} "
            f"agreement rows, but the problem has {len(problem.y)} and {len(problem.agreeing)}."
        )
    # A solution does not record its C_eta. But if several betas share the largest size, that was
    # their bound, and scaling them all to the new bound keeps the same rows on it.
    unweighted = safe_ratio(start.beta, problem.beta_weights)
    old_C_eta = np.abs(unweighted).max(initial=0)
    beta = start.beta
    if old_C_eta > 0 and np.count_nonzero(np.abs(unweighted) == old_C_eta) > 1:
        beta = unweighted / old_C_eta * problem.beta_bound
    return _as_vector(problem, *into_feasible_set(problem, start.alpha, beta))


def _as_vector(problem: Problem, alpha: np.ndarray, beta: np.ndarray) -> np.ndarray:
    return np.concatenate([(problem.y * alpha).ravel(), beta.ravel()[: n_betas(problem)]])


def _gradient(problem: Problem, unbiased: np.ndarray) -> np.ndarray:
    residuals = (unbiased[:, problem.labeled] - problem.y).ravel()
    if not problem.is_coupled:
        return residuals
    if problem.n_views > 2:
        return np.concatenate([residuals, unbiased[:, problem.agreeing].ravel()])
    disagreement = (unbiased[0] - unbiased[1])[problem.agreeing]
    return np.concatenate([residuals, disagreement])
