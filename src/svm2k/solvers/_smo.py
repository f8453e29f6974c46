"""Sequential minimal optimization, for any kernels and any number of views.

This module starts a solve and decides when it is over. `_descent` holds the loop in between. It
runs the compiled `_moves` on a `_two_view_set` or on a `_many_view_set`.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from svm2k._utils.checks import positive, positive_integer
from svm2k.problem import Problem, Solution
from svm2k.problem._biases import biases_at
from svm2k.problem._certificate import beta_epsilon, certificate_at, unbiased_scores
from svm2k.solvers import _moves as moves
from svm2k.solvers._descent import PATIENCE, SMORun
from svm2k.solvers._feasibility import into_feasible_set
from svm2k.solvers._hessian import Hessian
from svm2k.solvers._many_view_set import ManyViewLayout
from svm2k.solvers._moves import EPSILON, GRADIENT, LOWER, UPPER, X
from svm2k.solvers._stopping import Progress, check_convergence, has_converged
from svm2k.solvers._two_view_set import TwoViewSet, check_two_view_memory
from svm2k.solvers._variables import (
    ROUNDING,
    alpha_box,
    group_edges,
    multipliers,
    n_betas,
    safe_ratio,
)

# The default limit on the moves only stops a run that has gone wrong; fits take far fewer.
_BASE_MOVES = 10**6
_MOVES_PER_VARIABLE = 1000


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
    if problem.n_views > 2 and not problem.is_coupled:
        return _solve_in_pairs(problem, tol, max_iter, callback)
    tol = positive("tol", tol)
    size = problem.C.size + n_betas(problem)
    limit = _BASE_MOVES + _MOVES_PER_VARIABLE * size
    if max_iter is not None:
        limit = positive_integer("max_iter", max_iter)

    run = SMORun(max(tol, ROUNDING), limit, callback)
    descend = _descent_for(problem, run)
    if problem.n_views > 2:
        start = None
    state = _initial_state(problem, start)

    def take_round(unbiased: np.ndarray) -> None:
        # Each round starts from an exact gradient, which discards the rounding errors of the last.
        state[GRADIENT] = _gradient(problem, unbiased)
        descend(state)

    best, n_stalls = None, 0
    with np.errstate(all="ignore"):  # An overflow shows in the certificate, and is reported then.
        if start is None:
            # A warm start may be optimal already, so it is certified first. A cold start has all
            # its multipliers and scores at zero, and goes straight to the moves.
            take_round(np.zeros((problem.n_views, problem.n_rows)))
        while True:
            alpha, beta = multipliers(problem, state[X])
            unbiased = unbiased_scores(problem, alpha, beta)
            bias, _ = biases_at(problem, alpha, beta, unbiased, at_bound=0.0)
            certificate = certificate_at(problem, alpha, beta, bias, unbiased)

            # A round aims at the tolerance itself. If it does not even halve the gap, rounding
            # errors are what limits the solver. They can also make the gap negative.
            gap = abs(certificate.gap)
            best_gap = np.inf if best is None else abs(best.certificate.gap)
            has_halved = gap < best_gap / 2
            if not has_halved:
                n_stalls += 1
            # Any moves improve on the starting point, even if their certificate is weaker.
            if best is None or best.n_iter == 0 or gap < best_gap:
                best = Solution(alpha, beta, bias, certificate, "smo", run.n_moves)
            if has_converged(best, tol) or run.n_moves >= limit or n_stalls >= PATIENCE:
                break
            run.dual = certificate.dual
            take_round(unbiased)
    check_convergence(problem, best, tol, max_iter, at_limit=run.n_moves >= limit)
    return best


def _descent_for(problem: Problem, run: SMORun) -> Callable[[np.ndarray], None]:
    """A function that improves the state of all the variables in place."""
    if problem.n_views > 2:
        return partial(ManyViewLayout(problem).descend, run)
    hessian, edges = Hessian(problem), group_edges(problem)
    check_two_view_memory(problem.n_rows, int(edges[-1]))
    variables = np.arange(edges[-1])
    return lambda state: TwoViewSet(run, hessian, variables, state, edges).descend(target_gap=0.0)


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


def _initial_state(problem: Problem, start: Solution | None) -> np.ndarray:
    n_alphas = problem.C.size
    state = np.zeros((moves.N_STATE_ROWS, n_alphas + n_betas(problem)))
    state[LOWER, :n_alphas], state[UPPER, :n_alphas] = alpha_box(problem)
    if problem.is_coupled:
        bound = problem.beta_bound.ravel()
        state[LOWER, n_alphas:], state[UPPER, n_alphas:] = -bound, bound
        state[EPSILON, n_alphas:] = beta_epsilon(problem)
    if start is not None:
        if len(start.alpha) != problem.n_views:
            raise ValueError(
                f"`start` has {len(start.alpha)} view(s), but the problem has {problem.n_views}."
            )
        if start.alpha.shape != problem.C.shape or start.beta.shape != problem.beta_bound.shape:
            raise ValueError(
                f"`start` has {start.alpha.shape[1]} labeled and {start.beta.shape[-1]} "
                f"agreement rows, but the problem has {len(problem.y)} and {len(problem.agreeing)}."
            )
        state[X] = _feasible_start(problem, start)
    moves.refresh_offsets(state)
    return state


def _feasible_start(problem: Problem, start: Solution) -> np.ndarray:
    """Carry the multipliers of a similar problem over to this one."""
    # A solution does not record its C_eta. But if several betas share the largest size, that was
    # their bound, and scaling them all to the new bound keeps the same rows on it.
    unweighted = safe_ratio(start.beta, problem.beta_weights)
    old_C_eta = np.abs(unweighted).max(initial=0)
    beta = start.beta
    if old_C_eta > 0 and np.count_nonzero(np.abs(unweighted) == old_C_eta) > 1:
        beta = unweighted / old_C_eta * problem.beta_bound
    alpha, beta = into_feasible_set(problem, start.alpha, beta)
    return np.concatenate([(problem.y * alpha).ravel(), beta.ravel()[: n_betas(problem)]])


def _gradient(problem: Problem, unbiased: np.ndarray) -> np.ndarray:
    residuals = (unbiased[:, problem.labeled] - problem.y).ravel()
    if not problem.is_coupled:
        return residuals
    if problem.n_views > 2:
        return np.concatenate([residuals, unbiased[:, problem.agreeing].ravel()])
    disagreement = (unbiased[0] - unbiased[1])[problem.agreeing]
    return np.concatenate([residuals, disagreement])
