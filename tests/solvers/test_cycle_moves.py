"""SMO for more than two views: the choice of a cycle, shrinking, and the subspace step."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from svm2k._views.grams import DenseGram, FactorGram
from svm2k.problem import Problem, certify
from svm2k.solvers import _working_set, solve_interior_point, solve_primal, solve_smo
from svm2k.solvers._moves import BLOCKED, steepest_cycle
from svm2k.solvers._smo_many_views import ManyViewSet

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def shuffled_problem(form, n_rows, C, C_eta, epsilon=0.0):
    """Four views with holes. Some rows are labeled, some agree, some do both and some neither."""
    rng = np.random.default_rng(0)
    y, rows = rng.choice([-1.0, 1.0], n_rows), rng.permutation(n_rows)
    tables = rng.normal(size=(4, n_rows, 3)) + 0.7 * y[:, None]
    labeled, agreeing = rows[:30], rows[20:-5]
    has = (rng.random((4, n_rows)) > 0.1).astype(float)
    grams = tuple(map(form, tables))
    return Problem(
        grams, y[labeled], labeled, agreeing, C * has[:, labeled], C_eta, epsilon, has[:, agreeing]
    )


def rbf(table):
    return DenseGram(rbf_kernel(table))


def assert_optimal(problem, solution, reference=solve_interior_point):
    certificate = certify(problem, solution)
    assert certificate.primal == pytest.approx(reference(problem).certificate.primal, rel=2e-6)
    assert certificate.kkt["box"] == 0
    assert certificate.kkt["equality"] < 1e-10


def test_the_steepest_cycle_is_the_best_of_all_cycles():
    rng, sizes = np.random.default_rng(0), set()
    cycles = [list(nodes) for size in range(2, 6) for nodes in permutations(range(5), size)]
    for _ in range(100):
        arcs = np.where(rng.random((5, 5)) < 0.4, BLOCKED, rng.normal(0.3, size=(5, 5)))
        np.fill_diagonal(arcs, BLOCKED)
        least = min(arcs[nodes, nodes[1:] + nodes[:1]].mean() for nodes in cycles)
        found = np.empty(5, np.int64)
        size = steepest_cycle(arcs, np.empty((6, 5)), np.empty((6, 5), np.int64), found)
        sizes.add(size)
        assert (size == 0) == (least >= 0)
        if size:
            assert_allclose(arcs[found[:size], np.roll(found[:size], -1)].mean(), least)
    assert sizes >= {0, 2, 3, 4}


def test_a_ring_of_views_needs_a_cycle_through_all_of_them():
    # Each pair of neighbors shares one row, and only the first view has labels. So no beta can
    # move unless all of them do.
    rng, rows = np.random.default_rng(0), np.arange(7)
    grams = tuple(map(FactorGram, rng.normal(size=(5, 7, 2))))
    shares = np.eye(5) + np.roll(np.eye(5), 1, axis=0)
    C = np.outer([10.0, 0, 0, 0, 0], [1, 1])
    problem = Problem(grams, np.array([1.0, -1.0]), rows[:2], rows[2:], C, 5.0, 0.0, shares)
    solution = solve_smo(problem)
    assert (np.abs(solution.beta[shares > 0]) > 1e-4).all()
    assert_optimal(problem, solution, solve_primal)


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_shrinking_ends_at_the_optimum(monkeypatch, epsilon):
    problem = shuffled_problem(rbf, 300, C=10, C_eta=0.02, epsilon=epsilon)
    subset, sizes = ManyViewSet._subset, []

    def recorded(self, kept):
        sizes.append(len(kept))
        return subset(self, kept)

    # A subspace step could finish the solve before anything is set aside.
    monkeypatch.setattr(_working_set, "_LARGEST_SUBSPACE", 0)
    monkeypatch.setattr(ManyViewSet, "_subset", recorded)
    assert_optimal(problem, solve_smo(problem))
    assert sizes


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_the_subspace_step_finishes_low_rank_problems(epsilon):
    problem = shuffled_problem(FactorGram, 200, C=100, C_eta=0.5, epsilon=epsilon)
    assert_optimal(problem, solve_smo(problem, tol=1e-9, max_iter=40_000))


def test_problems_on_other_rows_can_share_a_workspace():
    first = replace(shuffled_problem(rbf, 80, C=1, C_eta=0.1), workspace={})
    second = replace(first, agreeing=first.agreeing[:40], agreement_weights=None)
    for problem in (first, second, first):
        assert_optimal(problem, solve_smo(problem))
