from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svm2k.problem import Problem, bias_intervals, certify, recover_biases
from svm2k.solvers import solve_smo

FIRST, SECOND = np.array([[1.0], [-1], [1]]), np.array([[1.0], [-1], [5]])


@pytest.fixture
def problem():
    """Solved by hand: alpha = C everywhere, beta = 0, w = (0.2, 0.2), b1 - b2 = 0.8."""
    return Problem.from_features(FIRST, SECOND, [1, -1], C=0.1, C_eta=1)


def test_coefficients_are_the_papers_g(problem):
    g = problem.coefficients(np.array([[1, 2], [3, 4]]), np.array([5]))
    assert_allclose(g, [[1, -2, 5], [3, -4, -5]])


def test_biases_without_a_free_alpha(problem):
    alpha, beta = np.full((2, 2), 0.1), np.zeros(1)
    assert_allclose(bias_intervals(problem, alpha, beta), [(-0.8, 0.8), (-0.8, 0.8), (0.8, 0.8)])
    assert_allclose(recover_biases(problem, alpha, beta), [0.4, -0.4])


def test_the_certificate_exposes_wrong_biases(problem):
    certificate = certify(problem, replace(solve_smo(problem), bias=np.zeros(2)))
    assert certificate.dual == pytest.approx(0.36)
    assert certificate.primal == pytest.approx(0.36 + 0.8)
    assert certificate.gap == pytest.approx(0.8 / 1.16)
    assert certificate.kkt["complementarity"] == pytest.approx(0.8)
    assert_allclose([certificate.eta_plus, certificate.eta_minus], [[0], [0.8]])


def test_the_certificate_exposes_infeasible_multipliers(problem):
    kkt = certify(problem, replace(solve_smo(problem), beta=np.array([1.5]))).kkt
    assert kkt["box"] == pytest.approx(0.5)
    assert kkt["equality"] == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1, 1]}, "both -1 and \\+1"),
        ({"y": [0, 1]}, "both -1 and \\+1"),
        ({"y": [1, -1, 1, -1]}, "at most 3 labels"),
        ({"Phi2": SECOND[:2]}, "view 2 has 2"),
        ({"C": (1, 0)}, "C must be a finite positive"),
        ({"C_eta": -1}, "C_eta must be zero or"),
        ({"agreement": "both"}, "agreement must be one of"),
    ],
)
def test_bad_problems_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        Problem.from_features(**({"Phi1": FIRST, "Phi2": SECOND, "y": [1, -1]} | change))
