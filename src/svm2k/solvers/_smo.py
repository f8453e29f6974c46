"""Sequential minimal optimization (SMO), the solver of a default fit.

With the dual's variables in one vector x = (y * alpha_1, y * alpha_2, beta), it minimizes

    F(x) = x'Qx / 2 - y'x_1 - y'x_2     over a box, with sum(x_1) = -sum(x_3) = -sum(x_2),

by moves of two or three variables that keep the equalities true. From top to bottom:

1. The start. Under a moderate penalty nearly every beta ends on a bound, the one that opposes its
   row's disagreement. A problem on a sample of the rows guesses those bounds.
2. Rounds. Each improves x, and then certifies it on all the rows and the exact kernels.
3. A round builds Q only for a block of the variables that are in doubt. `_working_set` solves
   that block, with the compiled `_moves`.

With more than two views that must agree, a round is `_smo_many_views`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, pairwise

import numpy as np

from svm2k._utils.checks import positive, positive_integer
from svm2k._utils.compiled import compiled
from svm2k._utils.memory import require_memory
from svm2k._views.grams import DenseGram, read_only, tiles
from svm2k.problem import Problem, Solution, beta_epsilon, biases_at, certificate_at
from svm2k.solvers import _moves as moves
from svm2k.solvers._moves import EPSILON, FALL, GRADIENT, LOWER, RISE, TINY, UPPER, X
from svm2k.solvers._smo_many_views import ManyViewLayout
from svm2k.solvers._stopping import Progress, check_convergence, has_converged
from svm2k.solvers._variables import (
    ROUNDING,
    SIGNS,
    alpha_box,
    group_edges,
    into_feasible_set,
    multipliers,
    n_betas,
    safe_ratio,
)
from svm2k.solvers._working_set import (
    PATIENCE,
    SHRINK_BELOW,
    SMORun,
    TwoViewSet,
    free_variables,
    measure_gap,
)

# The default limit on the moves only stops a run that has gone wrong; fits take far fewer.
_BASE_MOVES = 10**6
_MOVES_PER_VARIABLE = 1000

# A guess saves more time than it takes if there are this many betas, and this many for each label.
_FEWEST_TO_GUESS, _BETAS_PER_LABEL = 1000, 6
# The sample is this share of the agreement rows, within these limits.
_SAMPLE_SHARE, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 1 / 16, 100, 1500
# A solution that only serves as a guess needs no smaller gap than this.
_SAMPLE_TOL = 1e-2
# The kernels' diagonal is estimated from this many rows.
_ROWS_FOR_A_CURVATURE = 16

# A block is this share of the variables, from a least size to one whose Hessian takes 100 MB.
_BLOCK_SHARE, _SMALLEST_BLOCK, _USUAL_LIMIT = 1 / 5, 400, 3500
# But it has room for this many times the free variables, up to a Hessian of 1.2 GB.
_ROOM, _LARGEST_BLOCK = 2, 12_000
# If more than this share of the variables is in doubt, one Hessian of them all is quicker than
# block after block.
_MOST_IN_DOUBT = 1 / 4
# Each group gets this share of a block for each direction, so that triple moves stay possible.
_GROUP_SHARE = 1 / 16
# A block is solved until this share of its gap is left.
_BLOCK_GAP_SHARE = 1e-4


def solve_smo(
    problem: Problem,
    *,
    tol: float = 1e-6,
    max_iter: int | None = None,
    start: Solution | None = None,
    callback: Progress | None = None,
) -> Solution:
    """Solve the dual of problem (1) by moves of a few variables at a time.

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


# 1. The start.


@np.errstate(all="ignore")  # An overflow shows in the certificate, and is reported then.
def starting_points(
    problems: Sequence[Problem], starts: Sequence[Solution | None], max_iter: int | None
) -> list[Point]:
    """For each problem, its earlier solution carried over, or else a guess, or else zero.

    The problems must have the same Gram matrices, since one pass over those scores them all.
    """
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


def _guess(problem: Problem, max_iter: int | None) -> Point:
    """A start from the solution on a sample of the rows, or zero if that is as good a start."""
    sampled = _sampled_problem(problem)
    if sampled is None:
        return Point(problem)
    run = SMORun(_SAMPLE_TOL, (max_iter or _most_moves(sampled)) // 2, callback=None)
    on_sample = _solve_in_rounds(Point(sampled), _SAMPLE_TOL, run)
    beta = _guess_betas(problem, on_sample)
    x = None if beta is None else _as_vector(problem, on_sample.alpha, beta)
    return Point(problem, x, run.n_moves)


def is_worth_a_guess(n_labeled: int, n_betas: int) -> bool:
    """The sample holds all the labels, so with many of them it is most of the problem."""
    if 2 * n_labeled + n_betas > _LARGEST_BLOCK:
        return n_betas >= _FEWEST_TO_GUESS
    return n_betas >= max(_FEWEST_TO_GUESS, _BETAS_PER_LABEL * n_labeled)


def _sampled_problem(problem: Problem) -> Problem | None:
    """All the labels, and a sample of the agreement rows that carries the penalty of them all.

    It is None if the problem is not worth a guess.
    """
    paired = np.flatnonzero(problem.beta_bound)
    if problem.n_views != 2 or not is_worth_a_guess(len(problem.y), len(paired)):
        return None
    size = int(np.clip(_SAMPLE_SHARE * len(paired), _SMALLEST_SAMPLE, _LARGEST_SAMPLE))
    sample = np.sort(np.random.default_rng(0).choice(paired, size, replace=False))
    weights = problem.agreement_weights
    return replace(
        problem,
        agreeing=problem.agreeing[sample],
        agreement_weights=None if weights is None else weights[:, sample],
        C_eta=problem.C_eta * problem.beta_bound.sum() / problem.beta_bound[sample].sum(),
        workspace=None,
    )


def _guess_betas(problem: Problem, on_sample: Solution) -> np.ndarray | None:
    """Betas that go with the alphas of `on_sample`, or None if too many of them would be free."""
    scores, bound = on_sample.certificate.scores, problem.beta_bound
    disagreement = (scores[0] - scores[1])[problem.agreeing]
    fits_one_block = problem.C.size + len(bound) <= _LARGEST_BLOCK
    if fits_one_block and _share_in_doubt(problem, disagreement) > _MOST_IN_DOUBT:
        return None
    beta = -bound * np.sign(disagreement) * (np.abs(disagreement) > problem.epsilon)

    # The equalities hold if the betas have the sample's sum. So the rows that lean least against a
    # change give way first, each as far as its opposite bound.
    excess = beta.sum() - on_sample.beta.sum()
    direction = -np.sign(excess)
    order = np.argsort(direction * disagreement)
    room = (bound - direction * beta)[order]
    beta[order] += direction * np.clip(abs(excess) - (room.cumsum() - room), 0, room)
    return beta


def _share_in_doubt(problem: Problem, disagreement: np.ndarray) -> float:
    """The share of the rows whose disagreement is small enough for their own beta to cancel."""
    rows = problem.agreeing[:_ROWS_FOR_A_CURVATURE]
    curvature = sum(gram.block(rows, rows).diagonal().mean() for gram in problem.grams)
    distance = np.abs(np.abs(disagreement) - problem.epsilon)
    return float(np.mean(distance < curvature * problem.beta_bound))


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


# 2. Rounds, each of which ends with a certificate.


def solve_from(
    point: Point, tol: float, max_iter: int | None, callback: Progress | None
) -> Solution:
    """`solve_smo` from one of the `starting_points`. The estimators come in here."""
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


def _gradient(problem: Problem, unbiased: np.ndarray) -> np.ndarray:
    residuals = (unbiased[:, problem.labeled] - problem.y).ravel()
    if not problem.is_coupled:
        return residuals
    if problem.n_views > 2:
        return np.concatenate([residuals, unbiased[:, problem.agreeing].ravel()])
    disagreement = (unbiased[0] - unbiased[1])[problem.agreeing]
    return np.concatenate([residuals, disagreement])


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


# 3. One round for two views: a block of variables, and its Hessian.


class TwoViewBlocks:
    """A problem of one or two views, improved one block at a time."""

    def __init__(self, problem: Problem) -> None:
        self.hessian = Hessian(problem)
        self.edges = self.hessian.edges

    def descend(self, run: SMORun, state: np.ndarray) -> None:
        """Solve for one block, in place. The gradient of the other variables is left stale."""
        violations = np.empty(state.shape[1])
        gap = measure_gap(state, self.edges, violations)
        size = _block_size(state, self.edges)
        block = _steepest_variables(state, self.edges, size)
        if len(block) == state.shape[1]:
            TwoViewSet(run, state, self.edges, self.hessian.among(block)).descend(target_gap=0.0)
            return
        own_state, own_edges = state.take(block, axis=1), np.searchsorted(block, self.edges)
        own_gap = measure_gap(own_state, own_edges, violations)
        # The block gets its share of the tolerance, and its gap is not the one to report.
        own_run = replace(run, tol=run.tol * own_gap / max(gap, TINY), callback=None)
        part = TwoViewSet(own_run, own_state, own_edges, self.hessian.among(block))
        part.descend(_BLOCK_GAP_SHARE * own_gap)
        state[:, block], run.n_moves = own_state, own_run.n_moves


def _block_size(state: np.ndarray, edges: np.ndarray) -> int:
    n_variables = state.shape[1]
    n_in_doubt = n_free = len(free_variables(state))
    if not state[X].any():
        # Few betas stay at zero, and without betas it is the alphas that must be sorted out.
        n_betas = edges[3] - edges[2]
        n_in_doubt = n_betas if n_betas > 0 else n_variables
    if n_variables <= _LARGEST_BLOCK and n_in_doubt > _MOST_IN_DOUBT * n_variables:
        return n_variables
    usual = min(max(_BLOCK_SHARE * n_variables, _SMALLEST_BLOCK), _USUAL_LIMIT)
    return int(min(max(usual, _ROOM * n_free), _LARGEST_BLOCK, n_variables))


def _steepest_variables(state: np.ndarray, edges: np.ndarray, size: int) -> np.ndarray:
    """The steepest variables going up and coming down, some from every group, in ascending order.

    The biases must have been added to the gradient. A free variable is flat both ways, and so it
    ranks above all those that rest on a bound.
    """
    if size == state.shape[1]:
        return np.arange(size)
    descent_going_up = -state[GRADIENT] - state[RISE]
    descent_coming_down = state[GRADIENT] + state[FALL]
    steepness = np.maximum(descent_going_up, descent_coming_down)
    for start, stop in pairwise(edges):
        for descent in (descent_going_up, descent_coming_down):
            steepest = _largest(descent[start:stop], int(_GROUP_SHARE * size))
            steepness[start + steepest] = np.inf
    return np.sort(_largest(steepness, size))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(-values, count)[:count]


class Hessian:
    """Q[u, v] is the sum over the views k of sign_k(u) sign_k(v) K_k[row(u), row(v)]."""

    def __init__(self, problem: Problem) -> None:
        self.grams, self.workspace = problem.grams, problem.workspace
        alpha_rows = np.tile(problem.labeled, problem.n_views)
        self.rows = np.concatenate([alpha_rows, problem.agreeing[: n_betas(problem)]])
        self.edges = group_edges(problem)
        self.signs = np.repeat(SIGNS, np.diff(self.edges), axis=1)

    def among(self, variables: np.ndarray) -> np.ndarray:
        """The principal block of some variables, which must be in ascending order."""
        if self.workspace is None or len(variables) < len(self.rows):
            return self._block(variables)
        # Q depends on neither the labels nor the penalties, so the problems of all classes and of
        # all penalties can share it.
        layout = self.rows.tobytes() + self.signs.tobytes()
        if self.grams not in self.workspace or self.workspace[self.grams][0] != layout:
            self.workspace[self.grams] = layout, self._block(variables)
        return self.workspace[self.grams][1]

    def _block(self, variables: np.ndarray) -> np.ndarray:
        # The shrunken copies of the Hessian form a geometric series.
        n_entries = len(variables) ** 2 / (1 - SHRINK_BELOW**2)
        require_memory(8 * n_entries, f"The exact kernel problem on {self.grams[0].n_rows:,} rows")
        Q = np.empty((len(variables), len(variables)))
        matrices = [read_only(gram.matrix) for gram in self.grams if isinstance(gram, DenseGram)]
        if len(matrices) == len(self.grams):
            # With one view the second row of signs is zero, so the second matrix adds nothing.
            signs = self.signs.take(variables, axis=1)
            n_alphas = np.uint64(np.count_nonzero(signs[0] * signs[1] == 0))
            places = self.rows[variables].astype(np.uint64)
            _gather(matrices[0], matrices[-1], places, signs, n_alphas, Q)
            return Q
        # No tile spans two groups, so a tile of alphas reads the kernel of their view alone.
        parts = [
            (group, slice(start + tile.start, start + tile.stop))
            for group, (start, stop) in enumerate(pairwise(np.searchsorted(variables, self.edges)))
            for tile in tiles(stop - start)
        ]
        places = self.rows[variables]
        for (left, rows), (right, columns) in combinations_with_replacement(parts, 2):
            values = self._tile(SIGNS[:, left] * SIGNS[:, right], places[rows], places[columns])
            Q[rows, columns], Q[columns, rows] = values, values.T
        return Q

    def _tile(self, signs: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The sum of the views' kernels between these rows, where each view has one sign."""
        blocks = [self.grams[k].block(rows, columns) for k in np.flatnonzero(signs)]
        if not blocks:
            return np.zeros((len(rows), len(columns)))
        if len(blocks) == 2:  # Only betas enter both views, and both signs are then positive.
            return np.add(blocks[0], blocks[1], out=blocks[0])
        return blocks[0] if signs.sum() > 0 else np.negative(blocks[0], out=blocks[0])


@compiled
def _gather(
    K1: np.ndarray,
    K2: np.ndarray,
    columns: np.ndarray,
    signs: np.ndarray,
    n_alphas: np.uint64,
    Q: np.ndarray,
) -> None:
    """Fill in Q from two whole Gram matrices. The alphas come first, and have one sign each."""
    size = np.uint64(len(columns))
    for i in range(size):
        row1, row2, out = K1[columns[i]], K2[columns[i]], Q[i]
        c1, c2 = signs[0, i], signs[1, i]
        for j in range(n_alphas):
            out[j] = c1 * signs[0, j] * row1[columns[j]] + c2 * signs[1, j] * row2[columns[j]]
        for j in range(n_alphas, size):
            out[j] = c1 * row1[columns[j]] - c2 * row2[columns[j]]
