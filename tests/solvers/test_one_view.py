"""A problem with one view is the ordinary SVM, so every solver must agree with libsvm."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import linear_kernel
from sklearn.svm import SVC

from svm2k._views.grams import DenseGram, FactorGram, LazyGram
from svm2k.problem import Problem, certify
from svm2k.solvers import _smo, solve_smo

pytestmark = pytest.mark.filterwarnings("error")

N_ROWS, N_LABELED = 90, 60
TRUTH = np.resize([1.0, -1.0, -1.0], N_ROWS)
X = np.random.default_rng(0).normal(size=(N_ROWS, 3)) + 0.6 * TRUTH[:, None]
Y = TRUTH[:N_LABELED]
GRAMS = {"factor": FactorGram(X), "dense": DenseGram(X @ X.T), "lazy": LazyGram(linear_kernel, X)}


def one_view(C, form="dense", **fields):
    rows, penalties = np.arange(N_ROWS), np.broadcast_to(C, (1, N_LABELED)).astype(float)
    problem = Problem((GRAMS[form],), Y, rows[:N_LABELED], rows[N_LABELED:], penalties, 0.0)
    return replace(problem, **fields)


def assert_is_libsvm(problem, solution):
    libsvm = SVC(kernel="linear", tol=1e-10).fit(X[:N_LABELED], Y, sample_weight=problem.C[0])
    certificate = certify(problem, solution)
    assert_allclose(certificate.scores, [libsvm.decision_function(X)], atol=1e-4)
    assert abs(certificate.gap) <= 1e-9
    assert not solution.beta.any()
    assert not certificate.eta.any()


@pytest.mark.parametrize("form", GRAMS)
@pytest.mark.parametrize("C", [0.003, 3, np.linspace(0.1, 2, N_LABELED)], ids=["0.003", "3", "C_i"])
def test_every_solver_agrees_with_libsvm(solve, C, form):
    problem = one_view(C, form)
    assert_is_libsvm(problem, solve(problem, tol=1e-10))


@pytest.mark.parametrize(
    "fields",
    [
        {"epsilon": 0.1},
        {"agreement_weights": np.ones((1, N_ROWS - N_LABELED))},
        {"agreeing": np.arange(0)},
    ],
)
def test_the_agreement_penalty_has_no_effect(solve, fields):
    problem = one_view(1, C_eta=5.0, **fields)
    assert not problem.is_coupled
    assert_is_libsvm(problem, solve(problem, tol=1e-10))


def test_with_one_class_the_score_is_that_class(solve):
    assert_allclose(solve(one_view(Y < 0)).certificate.scores, -1)


def test_smo_starts_warm():
    problem = one_view(3, workspace={})
    solution = solve_smo(problem, tol=1e-10, start=solve_smo(one_view(30)))
    assert_is_libsvm(problem, solution)
    assert solve_smo(problem, start=solution).n_iter == 0


def test_smo_works_in_blocks(monkeypatch):
    monkeypatch.setattr(_smo, "_LARGEST_BLOCK", 32)
    problem = one_view(1, "lazy")
    assert_is_libsvm(problem, solve_smo(problem, tol=1e-10))


def test_a_start_with_two_views_is_refused():
    start = solve_smo(Problem.from_features(X, X, Y))
    with pytest.raises(ValueError, match=r"has 2 view\(s\), but the problem has 1"):
        solve_smo(one_view(1), start=start)
