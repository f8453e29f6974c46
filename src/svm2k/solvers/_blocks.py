"""Which part of a large two-view problem is worth a Hessian.

Under a moderate penalty nearly every beta ends on a bound, the one that opposes its row's
disagreement. A problem on a sample of the rows guesses those bounds. SMO then works on a block of
the variables that are in doubt, and only that block's Hessian is built.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from svm2k.problem import Problem, Solution
from svm2k.solvers._descent import SMORun
from svm2k.solvers._hessian import Hessian
from svm2k.solvers._moves import FALL, GRADIENT, RISE, TINY, X
from svm2k.solvers._subspace_step import free_variables
from svm2k.solvers._two_view_set import TwoViewSet, measure_gap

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
# The sample is this share of the agreement rows, within these limits.
_SAMPLE_SHARE, _SMALLEST_SAMPLE, _LARGEST_SAMPLE = 1 / 16, 100, 1500
# A guess saves more time than it takes if there are this many betas, and this many for each label.
_FEWEST_TO_GUESS, _BETAS_PER_LABEL = 1000, 6
_ROWS_FOR_A_CURVATURE = 16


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
    n_variables, n_betas = state.shape[1], edges[3] - edges[2]
    n_in_doubt = n_free = len(free_variables(state))
    if not state[X].any():
        # Few betas stay at zero, and without betas it is the alphas that must be sorted out.
        n_in_doubt = n_betas or n_variables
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


def is_worth_a_guess(n_labeled: int, n_betas: int) -> bool:
    """The sample holds all the labels, so with many of them it is most of the problem."""
    if 2 * n_labeled + n_betas > _LARGEST_BLOCK:
        return n_betas >= _FEWEST_TO_GUESS
    return n_betas >= max(_FEWEST_TO_GUESS, _BETAS_PER_LABEL * n_labeled)


def sampled_problem(problem: Problem) -> Problem | None:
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


def guess_betas(problem: Problem, on_sample: Solution) -> np.ndarray | None:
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
