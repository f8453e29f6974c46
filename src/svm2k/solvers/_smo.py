"""Sequential minimal optimization with triple moves, for any pair of kernels.

The moves themselves are in `_moves`. This module decides which variables they see: it sets aside
those that rest on a bound (shrinking), and when too many remain for their Hessian to be held, it
works through them in blocks with a cache of rows.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm2k._utils.checks import positive, positive_integer
from svm2k._utils.memory import require_memory
from svm2k.problem import Problem, Solution
from svm2k.problem._biases import biases_at, central_biases
from svm2k.problem._certificate import certificate_at, unbiased_scores
from svm2k.solvers import _moves as moves
from svm2k.solvers._face_step import face_step, face_step_cost, free_variables
from svm2k.solvers._hessian import CACHE_ROWS, Hessian, RowCache, add_rows, principal_block
from svm2k.solvers._moves import DIAGONAL, FALL, GRADIENT, LOWER, RISE, TUBE, UPPER, X
from svm2k.solvers._stopping import Progress, has_converged, warn_unless_converged
from svm2k.solvers._variables import (
    ROUNDING,
    alpha_box,
    group_edges,
    into_feasible_set,
    multipliers,
    n_betas,
    safe_ratio,
)

_LARGEST_HELD = 12_000  # variables whose Hessian is held whole: 1.2 GB
_BLOCK = 2048  # variables worked on at once beyond that; half of what the cache holds
_GROUP_SHARE = 1 / 32  # of a block is kept for each group and direction, so triples stay possible
_LARGEST_FACE = 4000  # beyond this one factorization would keep Ctrl-C waiting
_PATIENCE = 3  # rounds without progress before rounding is blamed
_SHRINK_BELOW = 0.6  # shrinking copies the Hessian, which pays only if it drops much of it
# How far a shrunken problem, or a block, closes the gap before the other variables are seen again.
_SHRUNKEN_DEPTH, _BLOCK_DEPTH = 1e-3, 0.02
_TOL_MARGIN = 0.9  # aim below `tol`, since the running gradient drifts from the certificate's
_SHORTEST_BURST = 200  # moves between two looks at the gap, which costs as much as dozens
# The default limit on the moves only stops a run that has gone wrong; fits take far fewer.
_BASE_MOVES, _MOVES_PER_VARIABLE = 10**6, 1000
_MOVE_OVERHEAD = 150  # a move costs its pass over the variables, and this many entries more


def solve_smo(
    problem: Problem,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | None = None,
    callback: Progress | None = None,
) -> Solution:
    """Solve the dual :eq:`eq-dual` by moves of two or three variables at a time.

    Parameters
    ----------
    problem : Problem
        The problem to solve. With more than two views it must not ask them to agree.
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

    References
    ----------
    R.-E. Fan, P.-H. Chen and C.-J. Lin (2005). Working set selection using second order
    information for training support vector machines. *Journal of Machine Learning Research* 6.
    The choice of a pair is theirs; the triples are derived in :ref:`ch-solving-fast`.
    """
    check_smo_applies(problem.n_views, problem.is_coupled)
    if problem.n_views > 2:
        return _solve_in_pairs(problem, tol=tol, max_iter=max_iter, callback=callback)
    tol = positive("tol", tol)
    edges = group_edges(problem)
    size = int(edges[-1])
    limit = _BASE_MOVES + _MOVES_PER_VARIABLE * size
    if max_iter is not None:
        limit = positive_integer("max_iter", max_iter)
    check_smo_memory(problem.n_rows, size)

    run = _Run(Hessian(problem), max(tol, ROUNDING), limit, callback)
    state = _initial_state(problem, start)

    def improve(unbiased: np.ndarray) -> None:
        state[GRADIENT] = _gradient(problem, unbiased)
        _Subproblem(run, np.arange(size), state, edges).descend(0.0)

    best, stalls = None, 0
    with np.errstate(all="ignore"):  # overflow shows in the certificate, which explains it
        if start is None:  # zero is not worth a certificate
            improve(np.zeros((problem.n_views, problem.n_rows)))
        while True:
            alpha, beta = multipliers(problem, state[X])
            unbiased = unbiased_scores(problem, alpha, beta)
            bias = biases_at(problem, alpha, beta, unbiased, 0.0)[0]
            certificate = certificate_at(problem, alpha, beta, bias, unbiased)
            solution = Solution(alpha, beta, bias, certificate, "smo", run.n_moves)
            # Rounding errors can make the gap negative. If a round does not halve its size, they
            # are what limits the solver, and further rounds will not help.
            gap, best_gap = abs(certificate.gap), abs(best.certificate.gap) if best else np.inf
            stalls += not gap < best_gap / 2
            if best is None or best.n_iter == 0 or gap < best_gap:
                best = solution
            if has_converged(best, tol) or run.n_moves >= limit or stalls >= _PATIENCE:
                break
            run.dual = certificate.dual
            improve(unbiased)
    return warn_unless_converged(best, tol, at_limit=run.n_moves >= limit)


def _solve_in_pairs(problem: Problem, **options: Any) -> Solution:
    """Views that need not agree are separate SVMs, which can be solved two at a time."""
    parts, n_views = [], problem.n_views
    for k in range(0, n_views, 2):
        # An odd view out is paired with a copy of itself that has no label.
        partner = min(k + 1, n_views - 1)
        grams, C = (problem.grams[k], problem.grams[partner]), problem.C[[k, partner]]
        C[1] *= partner != k
        pair = replace(problem, grams=grams, C=C, C_eta=0.0, agreement_weights=None)
        parts.append(solve_smo(pair, **options))
    alpha = np.vstack([part.alpha for part in parts])[:n_views]
    bias = np.concatenate([part.bias for part in parts])[:n_views]
    unbiased = np.vstack([part.certificate.scores for part in parts])[:n_views] - bias[:, None]
    beta = np.zeros(problem.beta_bound.shape)
    certificate = certificate_at(problem, alpha, beta, bias, unbiased)
    return Solution(alpha, beta, bias, certificate, "smo", sum(part.n_iter for part in parts))


def check_smo_applies(n_views: int, is_coupled: bool) -> None:
    if n_views > 2 and is_coupled:
        raise ValueError(
            f"SMO can make two views agree, and this problem has {n_views}. Use solver='auto' or "
            "solver='interior-point'."
        )


def check_smo_memory(n_rows: int, n_variables: int) -> None:
    # The Hessian, and the chain of its shrunken copies.
    held = min(n_variables, _LARGEST_HELD) ** 2 / (1 - _SHRINK_BELOW**2)
    cached = CACHE_ROWS * n_variables if n_variables > _LARGEST_HELD else 0
    require_memory(8 * max(held, cached), f"The exact kernel problem on {n_rows:,} rows")


def _initial_state(problem: Problem, start: Solution | None) -> np.ndarray:
    n_alphas = problem.C.size
    state = np.zeros((moves.N_STATE_ROWS, n_alphas + n_betas(problem)))
    state[LOWER, :n_alphas], state[UPPER, :n_alphas] = alpha_box(problem)
    if problem.is_coupled:
        state[LOWER, n_alphas:], state[UPPER, n_alphas:] = -problem.beta_bound, problem.beta_bound
        state[TUBE, n_alphas:] = problem.epsilon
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
    """Carry multipliers over to a new box. If beta met its old bound, it scales with it."""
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
    disagreement = (unbiased[0] - unbiased[1])[problem.agreeing]
    return np.concatenate([residuals, disagreement])


@dataclass
class _Run:
    """What all the subproblems of one solve share."""

    hessian: Hessian
    tol: float
    limit: int
    callback: Progress | None
    n_moves: int = 0
    dual: float = 0.0
    work_since_face_step: float = 0.0


class _Subproblem:
    """The dual in some of its variables, with the others held still."""

    def __init__(
        self,
        run: _Run,
        variables: np.ndarray,
        state: np.ndarray,
        edges: np.ndarray,
        Q: np.ndarray | None = None,
    ) -> None:
        self.run, self.variables, self.state, self.edges = run, variables, state, edges
        self.violations = np.empty(len(variables))
        self.cache: RowCache | None = None
        if Q is None and len(variables) <= _LARGEST_HELD:
            Q = run.hessian.among(variables)
        if Q is not None:
            state[DIAGONAL] = Q.diagonal()
        self.Q = Q

    def descend(self, enough: float, report: bool = True) -> None:
        """Improve until the absolute gap is below `enough` or the run's tolerance."""
        run, stalls, moved, least_gap = self.run, 0, False, np.inf
        while run.n_moves < run.limit and stalls < _PATIENCE:
            gap = self._measure()
            if report and run.callback is not None and run.dual + gap > 0:
                run.callback(run.n_moves, gap / (run.dual + gap))
            if not gap > max(enough, _TOL_MARGIN * run.tol * run.dual):
                return
            before = run.dual
            # Set aside those that rest on a bound more firmly than the worst one violates.
            unsettled = np.flatnonzero(self.violations > -self.violations.max())
            if moved and 2 <= len(unsettled) < _SHRINK_BELOW * len(self.variables):
                self._solve_part(unsettled, max(enough, _SHRUNKEN_DEPTH * gap), report)
                moved = False
            elif self.Q is None:
                self._solve_part(self._worst_block(), None, False)
                moved = True
            else:
                self._take_moves(self.Q)
                moved = True
            stalled = run.dual - before <= math.ulp(run.dual) / 2 and gap >= least_gap
            stalls, least_gap = stalls + 1 if stalled else 0, min(gap, least_gap)

    def _measure(self) -> float:
        first, second, difference = (-moves.extreme_slopes(self.state, self.edges)).tolist()
        b1, b2 = central_biases(first, second, difference)
        return moves.absorb_biases(self.state, self.edges, b1, b2, self.violations)

    def _take_moves(self, Q: np.ndarray) -> None:
        run, size = self.run, len(Q)
        burst = min(max(size // 2, _SHORTEST_BURST), run.limit - run.n_moves)
        taken, gain = moves.take_moves(Q, self.state, self.edges, burst)
        run.n_moves += taken
        run.dual += gain
        # Newton's step is due once the moves since the last one have cost as much as it will.
        run.work_since_face_step += taken * (size + _MOVE_OVERHEAD)
        free = free_variables(self.state)
        if 2 <= len(free) <= _LARGEST_FACE and run.work_since_face_step > face_step_cost(len(free)):
            run.dual += face_step(Q, self.state, self.edges, free)
            run.work_since_face_step = 0.0

    def _worst_block(self) -> np.ndarray:
        """The steepest variables going up and coming down, with some from every group."""
        state, chosen = self.state, []
        for descent in (-state[GRADIENT] - state[RISE], state[GRADIENT] + state[FALL]):
            chosen.append(np.argpartition(-descent, _BLOCK // 2)[: _BLOCK // 2])
            for start, stop in zip(self.edges[:-1], self.edges[1:], strict=True):
                chosen.append(
                    start + np.argsort(-descent[start:stop])[: int(_GROUP_SHARE * _BLOCK)]
                )
        return np.unique(np.concatenate(chosen))

    def _solve_part(self, kept: np.ndarray, enough: float | None, report: bool) -> None:
        is_shrinking = enough is not None
        if is_shrinking:
            self.cache = None  # its memory goes to the smaller problem
        part = _Subproblem(
            self.run,
            self.variables[kept],
            np.ascontiguousarray(self.state[:, kept]),
            np.searchsorted(kept, self.edges),
            None if self.Q is None else principal_block(self.Q, kept),
        )
        part.descend(_BLOCK_DEPTH * part._measure() if enough is None else enough, report)
        change = part.state[X] - self.state[X, kept]
        self.state[X, kept] = part.state[X]
        del part
        moves.refresh_offsets(self.state)
        changed, change = kept[change != 0], change[change != 0]
        if self.Q is not None:
            add_rows(self.Q, changed, change, self.state[GRADIENT])
            return
        if self.cache is None:
            self.cache = RowCache(self.run.hessian, self.variables, CACHE_ROWS)
        self.cache.add_rows(changed, change, self.state[GRADIENT])
