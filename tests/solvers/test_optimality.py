"""Every solver against independent truth: hand solutions, the cvxpy primal, libsvm and KKT."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from svm2k.problem import Problem, certify
from svm2k.solvers import dual_model, primal_model, solve_dual, solve_interior_point, solve_smo

TIGHT = {"tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}


def column(*values):
    return np.array(values, dtype=float)[:, None]


@pytest.mark.parametrize("seed", range(40))
def test_solvers_agree_with_the_primal(random_problem, seed):
    problem = random_problem(seed)
    optimum = primal_model(problem).solve("CLARABEL", **TIGHT)
    for solve in (solve_dual, solve_smo, solve_interior_point):
        certificate = certify(problem, solve(problem))
        assert certificate.primal == pytest.approx(optimum, rel=1e-6)
        assert certificate.dual <= optimum * (1 + 1e-8)
        assert certificate.gap <= 1e-6
        assert certificate.kkt["box"] == 0
        assert certificate.kkt["equality"] < 1e-11


@pytest.mark.parametrize("seed", range(6))
def test_the_dual_model_has_the_value_of_the_primal(random_problem, seed):
    problem = random_problem(seed, C_eta=0.1)
    assert dual_model(problem).solve("CLARABEL") == pytest.approx(
        primal_model(problem).solve("CLARABEL"), rel=1e-6
    )


@pytest.mark.parametrize("seed", range(4))
def test_kkt_conditions_hold_row_by_row(random_problem, solve, seed):
    problem = random_problem(seed, C_eta=0.05, agreement="all", epsilon=0)
    solution = solve(problem, tol=1e-9)
    g = problem.coefficients(solution.alpha, solution.beta)
    rows = np.arange(problem.n_rows)
    f = [gram.block(rows, rows) @ g[k] + solution.bias[k] for k, gram in enumerate(problem.grams)]
    margins, d = problem.y * np.array(f)[:, problem.labeled], f[0] - f[1]
    assert (margins[solution.alpha < 0.999 * problem.C] > 1 - 1e-4).all()
    assert (margins[solution.alpha > 0.001 * problem.C] < 1 + 1e-4).all()
    assert (d[solution.beta < 0.999 * problem.C_eta] > -1e-4).all()
    assert (d[solution.beta > -0.999 * problem.C_eta] < 1e-4).all()


def test_hand_solved_case_with_a_free_beta(solve):
    # Agreement at u = (1, 2) asks w1 + b1 = 2 w2 + b2. Raising w1 from 1 to 1.5 lets b1 reach 0.5,
    # and view 2 can shift too: the optimum of (1 + s)^2 / 2 + (1 + t)^2 / 2 with 2 s - t >= 1,
    # which is s = 1/2, t = 0.
    problem = Problem.from_features(column(1, -1, 1), column(1, -1, 2), [1, -1], C=100, C_eta=50)
    solution = solve(problem, tol=1e-9)
    assert solution.certificate.primal == pytest.approx(1.5**2 / 2 + 1 / 2)
    assert_allclose(solution.bias, [0.5, 0], atol=1e-5)
    assert_allclose(solution.beta, [0.75], atol=1e-4)


def test_hand_solved_case_with_no_free_beta(solve):
    # Disagreement is too cheap to move either view: w = (1, 1), and |d| = 1 is paid in full.
    problem = Problem.from_features(column(1, -1, 1), column(1, -1, 2), [1, -1], C=100, C_eta=0.1)
    solution = solve(problem, tol=1e-9)
    assert solution.certificate.primal == pytest.approx(1.1)
    assert_allclose(solution.beta, [0.1], atol=1e-6)
    assert_allclose(solution.certificate.eta_minus, [1], atol=1e-6)


def test_hand_solved_case_with_no_free_alpha(solve):
    # Every alpha is at C, so w = (0.2, 0.2); only the agreement fixes b1 - b2 = 0.2 * (5 - 1).
    problem = Problem.from_features(column(1, -1, 1), column(1, -1, 5), [1, -1], C=0.1, C_eta=1)
    solution = solve(problem, tol=1e-9)
    assert_allclose(solution.alpha, 0.1, atol=1e-6)
    assert solution.certificate.primal == pytest.approx(2 * (0.02 + 0.1 * 2 * 0.8))
    assert_allclose(solution.bias, [0.4, -0.4], atol=1e-5)


def test_hand_solved_collapse(solve):
    # The unlabeled rows force w1 = w2 = 0; the best constant, +1, pays a hinge of 2 in each view.
    first, second = column(1, 2, -1, 1, -1, 0, 0), column(1, 2, -1, 0, 0, 1, -1)
    certificate = solve(Problem.from_features(first, second, [1, 1, -1], C_eta=100)).certificate
    assert certificate.primal == pytest.approx(4, rel=1e-6)
    assert_allclose(certificate.scores, 1, atol=1e-4)


@pytest.mark.parametrize("C", [0.01, 3])
@pytest.mark.parametrize(("n_rows", "C_eta"), [(50, 0), (30, 0.5)], ids=["free", "no-unlabeled"])
def test_uncoupled_problem_is_two_libsvm_machines(solve, C, n_rows, C_eta):
    rng = np.random.default_rng(0)
    y = np.resize([1, -1], 30)
    grams = [rbf_kernel(rng.normal(size=(n_rows, 3)) + np.resize(y, (3, n_rows)).T) for _ in "12"]
    solution = solve(Problem.from_grams(*grams, y, C=C, C_eta=C_eta), tol=1e-10)
    for K, scores in zip(grams, solution.certificate.scores, strict=True):
        svc = SVC(C=C, kernel="precomputed", tol=1e-10).fit(K[:30, :30], y)
        assert_allclose(scores, svc.decision_function(K[:, :30]), atol=1e-4)


def test_a_large_epsilon_frees_the_views(random_problem, solve):
    with_epsilon = solve(random_problem(4, C_eta=1, epsilon=100, agreement="all"))
    uncoupled = solve(random_problem(4, C_eta=0))
    assert with_epsilon.certificate.primal == pytest.approx(uncoupled.certificate.primal, rel=2e-6)


def test_zero_kernels(solve):
    solution = solve(Problem.from_grams(np.zeros((6, 6)), np.zeros((6, 6)), [1, 1, -1]))
    assert solution.certificate.primal == pytest.approx(4, rel=1e-6)


def test_iteration_limit_warns_with_the_gap_reached(random_problem, solve):
    with pytest.warns(ConvergenceWarning, match="iteration limit") as caught:
        solution = solve(random_problem(2, C=10, C_eta=0.1), max_iter=2)
    assert solution.certificate.gap > 1e-6
    assert f"{solution.certificate.gap:.3g}" in str(caught[0].message)


@pytest.mark.parametrize("solve", [solve_smo, solve_interior_point])
def test_an_unreachable_tolerance_ends(random_problem, solve):
    with pytest.warns(ConvergenceWarning, match="no more progress"):
        solution = solve(random_problem(2, C=10, C_eta=0.1, agreement="all"), tol=1e-30)
    assert abs(solution.certificate.gap) < 1e-9


@pytest.mark.filterwarnings("error")
def test_a_loose_tolerance_is_met_although_early_certificates_rise_and_fall():
    # One small class against the rest, at a high penalty.
    for seed in range(20):
        rng, y = np.random.default_rng(seed), np.where(np.arange(40) < 2, 1, -1)
        views = rng.normal(size=(2, 200, 30)) / 5
        problem = Problem.from_features(*views, y, C=1e4, C_eta=200)
        assert solve_interior_point(problem, tol=1e-2).certificate.gap <= 1e-2
