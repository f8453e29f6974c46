"""What a solver does when the data's scale keeps it from reaching the tolerance."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from svm2k.problem import Problem
from svm2k.solvers import solve_interior_point, solve_smo


def tumors_far_from_the_origin():
    X, classes = load_breast_cancer(return_X_y=True)
    X, y = X[::4] + 1e10, 2 * classes[::4] - 1
    return Problem.from_features(X[:, :15], X[:, 15:], y[:40])


@pytest.mark.parametrize("solve", [solve_smo, solve_interior_point])
def test_a_solution_that_is_worse_than_a_constant_is_refused(solve):
    with pytest.raises(ValueError, match=r"ignores the features.*Scale the features"):
        solve(tumors_far_from_the_origin())


def test_an_early_stop_on_request_only_warns():
    with pytest.warns(ConvergenceWarning, match="iteration limit"):
        solution = solve_interior_point(tumors_far_from_the_origin(), max_iter=2)
    assert solution.certificate.primal > 2 * 2 * 40  # more than any constant costs


def test_a_good_solution_with_a_wide_gap_only_warns():
    rng, y = np.random.default_rng(0), np.resize([1, -1], 100)
    views = 1e8 * (rng.normal(size=(2, 100, 200)) + 0.5 * y[:, None])
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        certificate = solve_smo(Problem.from_features(*views, y[:30])).certificate
    assert certificate.gap > 0.1
    assert (np.sign(certificate.scores) == y).all()
