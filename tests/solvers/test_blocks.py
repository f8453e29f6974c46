"""Large exact problems: a guessed start, and blocks of variables on a streamed kernel."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from svm2k import SVM2K
from svm2k._views.grams import DenseGram, FactorGram, LazyGram
from svm2k.problem import Problem, certify
from svm2k.solvers import _smo, solve_interior_point, solve_smo

FORMS = {
    "factor": FactorGram,
    "dense": lambda X: DenseGram(X @ X.T),
    "lazy": lambda X: LazyGram(lambda first, second: first @ second.T, X),
}


def generate(n_rows, n_labeled, n_classes=2, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.arange(n_rows) % n_classes
    views = [rng.normal(size=(n_classes, 8))[truth] + rng.normal(size=(n_rows, 8)) for _ in "12"]
    return views, np.where(np.arange(n_rows) < n_labeled, truth, np.nan)


def large_problem(seed, form="factor"):
    """Large enough for a guess, with weights, rows that lack a view, and any kind of agreement."""
    rng = np.random.default_rng(seed)
    views, y = generate(1600, 80, seed=seed)
    problem = Problem.from_features(
        *(view / 3 for view in views),
        2 * y[:80] - 1,
        C=tuple(10 ** rng.uniform(-1, 1, size=2)),
        C_eta=rng.choice([0.0003, 0.003, 0.02]),
        agreement=rng.choice(["unlabeled", "all"]),
        epsilon=rng.choice([0, 0, 0.1]),
    )
    weights = rng.choice([0, 0.5, 1, 3], size=(2, len(problem.agreeing)), p=[0.1, 0.3, 0.3, 0.3])
    grams = tuple(FORMS[form](gram.features) for gram in problem.grams)
    return replace(problem, grams=grams, agreement_weights=weights if seed % 2 else None)


def assert_is_optimal(problem, solution, optimum):
    afresh = certify(problem, solution)
    assert_allclose(solution.certificate.scores, afresh.scores, atol=1e-10)
    assert abs(afresh.gap) <= 1e-6
    assert afresh.kkt["box"] == 0
    assert afresh.kkt["equality"] < 1e-10
    assert afresh.primal == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(10))
def test_a_guessed_start_leads_to_the_interior_point_optimum(seed, form):
    optimum = solve_interior_point(large_problem(seed)).certificate.primal
    problem = large_problem(seed, form)
    assert_is_optimal(problem, solve_smo(problem), optimum)


@pytest.mark.parametrize("epsilon", [0, 0.05])
def test_more_free_variables_than_a_block_holds(monkeypatch, epsilon):
    views, y = generate(500, 60)
    grams = [rbf_kernel(view, gamma=0.3) for view in views]
    problem = Problem.from_grams(*grams, 2 * y[:60] - 1, C=10, C_eta=1, epsilon=epsilon)
    expected = solve_interior_point(problem).certificate.primal
    monkeypatch.setattr(_smo, "_LARGEST_BLOCK", 128)
    solution = solve_smo(problem)
    is_free = (solution.beta != 0) & (np.abs(solution.beta) < 1)
    assert is_free.sum() > 128
    assert_is_optimal(problem, solution, expected)


def test_each_class_of_many_gets_its_own_optimum():
    views, y = generate(1300, 80, n_classes=4)
    model = SVM2K(C=1, C_eta=0.005, gamma=0.06).fit(views, y)
    grams = [rbf_kernel(view, gamma=0.06) for view in views]
    for label, objective in enumerate(model.objective_):
        signs = np.where(y[:80] == label, 1, -1)
        problem = Problem.from_grams(*grams, signs, C=1, C_eta=0.005)
        assert objective == pytest.approx(certify(problem, solve_smo(problem)).primal, rel=2e-6)


@pytest.mark.parametrize("max_iter", [1, 2, 50])
def test_the_moves_of_the_guess_count_towards_the_limit(max_iter):
    problem = large_problem(0)
    with pytest.warns(ConvergenceWarning, match="iteration limit"):
        solution = solve_smo(problem, max_iter=max_iter)
    assert 0 < solution.n_iter <= max_iter
    assert certify(problem, solution).kkt["equality"] < 1e-10


def test_a_default_fit_holds_less_than_a_quarter_of_one_gram_matrix():
    n_rows = 5000
    views, y = generate(n_rows, 250)
    SVM2K().fit(*generate(1300, 60))  # Compiling takes memory too.
    tracemalloc.start()
    try:
        model = SVM2K().fit(views, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * n_rows**2 / 4
    assert model.duality_gap_ <= 1e-6


def test_wide_sparse_views_go_to_smo_and_reach_the_optimum_of_their_dense_copies():
    rng = np.random.default_rng(0)
    views = [sparse.random_array((3900, 610), density=0.02, rng=rng, format="csr") for _ in "12"]
    y = np.where(np.arange(3900) < 150, rng.integers(2, size=3900), np.nan)
    from_sparse = SVM2K(kernel="linear").fit(views, y)
    from_dense = SVM2K(kernel="linear").fit([view.toarray() for view in views], y)
    assert (from_sparse.solver_, from_dense.solver_) == ("smo", "interior-point")
    assert from_sparse.objective_ == pytest.approx(from_dense.objective_, rel=2e-6)
