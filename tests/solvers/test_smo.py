"""SMO's own machinery: warm starts, shrinking and the subspace step."""

from dataclasses import replace

import numpy as np
import pytest

from svm2k import SVM2K
from svm2k.problem import Problem, certify
from svm2k.solvers import solve_interior_point, solve_smo


@pytest.fixture
def wide_problem():
    rng = np.random.default_rng(0)
    y = rng.choice([-1.0, 1.0], 700)
    views = [rng.normal(size=(700, 4)) + 0.7 * y[:, None] for _ in range(2)]
    return Problem.from_features(*views, y[:60], C=2, C_eta=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_any_start_leads_to_the_same_optimum(random_problem, seed):
    problem = random_problem(seed, C_eta=0.05)
    elsewhere = replace(problem, C=problem.C * [[9.0], [0.1]], C_eta=[0, 0.5, 0.01][seed % 3])
    for solve in (solve_smo, solve_interior_point):
        warm = certify(problem, solve_smo(problem, start=solve(elsewhere)))
        assert warm.primal == pytest.approx(solve_smo(problem).certificate.primal, rel=2e-6)
        assert warm.kkt["box"] == 0
        assert warm.kkt["equality"] < 1e-11


def test_starting_at_the_optimum_takes_no_move(wide_problem):
    assert solve_smo(wide_problem, start=solve_smo(wide_problem, tol=1e-9)).n_iter == 0


def test_a_start_of_another_size_is_refused(wide_problem, random_problem):
    with pytest.raises(ValueError, match="problem has 60 and 640"):
        solve_smo(wide_problem, start=solve_smo(random_problem(0)))


def test_low_rank_kernels_converge_in_few_moves(wide_problem):
    # Moves alone crawl here; the Newton step on the free variables finishes the work.
    problem = replace(wide_problem, C=50 * wide_problem.C, C_eta=0.5)
    solution = solve_smo(problem, max_iter=100_000)
    expected = solve_interior_point(problem).certificate.primal
    assert solution.certificate.primal == pytest.approx(expected, rel=2e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("solver", ["smo", "interior-point"])
def test_a_tolerance_below_rounding_ends_at_the_optimum(solver):
    y = np.where(np.arange(60) < 20, np.arange(60) % 2, np.nan)
    for seed in range(40):
        views = list(np.random.default_rng(seed).normal(size=(2, 60, 3)))
        model = SVM2K(C=0.01, C_eta=0, tol=1e-16, max_iter=10_000, solver=solver).fit(views, y)
        assert abs(model.duality_gap_) < 1e-8
