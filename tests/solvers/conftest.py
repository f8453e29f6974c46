import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from svm2k.problem import Problem
from svm2k.solvers import solve_dual, solve_interior_point, solve_primal, solve_smo


@pytest.fixture(params=[solve_primal, solve_dual, solve_smo, solve_interior_point])
def solve(request):
    return request.param


@pytest.fixture
def random_problem():
    """Small problems of every kind: singular, with repeated rows, with epsilon, uncoupled."""

    def make(seed, **settings):
        rng = np.random.default_rng(seed)
        n = rng.integers(6, 50)
        y = np.concatenate([[1, -1], rng.choice([-1, 1], n - 2)])
        views = [rng.normal(size=(n, rng.integers(1, 6))) + 0.6 * y[:, None] for _ in range(2)]
        if seed % 3 == 0:
            views[0][-3:], views[1][-2:] = views[0][:3], views[1][:2]
        settings = {
            "C": tuple(10 ** rng.uniform(-2, 2, size=2)),
            "C_eta": rng.choice([0, 0.003, 0.03, 0.3, 3]),
            "agreement": rng.choice(["unlabeled", "unlabeled", "all", "labeled"]),
            "epsilon": rng.choice([0, 0, 0.1]),
        } | settings
        labels = y[: rng.integers(2, n + 1)]
        if seed % 2:
            return Problem.from_features(*views, labels, **settings)
        return Problem.from_grams(*map(rbf_kernel, views), labels, **settings)

    return make
