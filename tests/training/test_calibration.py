"""Many calibrations fitted at once are those that a general optimizer finds one by one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_softmax

from svm2k._training.probabilities import calibrate
from svm2k._training.scores import per_class, view_sets


def platt(scores, codes, weights, prior):
    logits = per_class(scores)
    n_classes = logits.shape[1]
    wrong = 1 / (np.bincount(codes)[codes, None] + 2) if prior is None else 0
    targets = np.where(np.eye(n_classes)[codes], 1 - wrong, wrong / (n_classes - 1))
    ridge = 0 if prior is None else 0.01 / (4 if n_classes == 2 else 1)

    def logs(x):
        return log_softmax(x[0] * logits + (x[1:] if prior is None else np.log(prior)), axis=1)

    def loss(x):
        return ridge * x[0] ** 2 - weights @ (targets * logs(x)).sum(axis=1)

    bounds = [(0, None)] + [(None, None)] * n_classes
    return np.exp(logs(minimize(loss, np.ones(1 + n_classes), bounds=bounds, tol=1e-14).x))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("has_prior", [False, True])
def test_each_set_gets_the_best_calibration_of_its_own_rows(n_classes, has_prior):
    rng = np.random.default_rng(0)
    codes = np.arange(60) % n_classes
    signs = np.where(np.eye(n_classes)[codes], 1, -1)[:, -1 if n_classes == 2 else 0 :]
    # The scores range from misleading to separating.
    scores = np.array([size * signs + rng.normal(size=signs.shape) for size in (-1, 0.3, 1, 9)])
    weights = rng.uniform(0.2, 3, (4, 60)) * (rng.random((4, 60)) < 0.8)
    prior = rng.dirichlet(np.full(n_classes, 5)) if has_prior else None

    slopes, offsets = calibrate(scores.swapaxes(1, 2), codes, weights, prior)
    assert slopes[0] == 0
    for own, row_weights, slope, offset in zip(scores, weights, slopes, offsets, strict=True):
        rows = row_weights > 0
        found = np.exp(log_softmax(slope * per_class(own[rows]) + offset, axis=1))
        assert_allclose(found, platt(own[rows], codes[rows], row_weights[rows], prior), atol=1e-5)


@pytest.mark.parametrize("score", [0.0, 0.7])
def test_equal_scores_give_the_shares_of_the_softened_targets(score):
    [slope], [offsets] = calibrate(
        np.full((1, 1, 4), score), np.array([0, 1, 1, 1]), np.ones((1, 4))
    )
    share = (1 / 3 + 3 * 4 / 5) / 4
    assert slope == 0
    assert np.diff(offsets) == pytest.approx(np.log(share / (1 - share)))


@pytest.mark.parametrize("n_views", [3, 16, 70])
def test_every_row_finds_its_set_of_views(n_views):
    present = np.tile(np.random.default_rng(0).random((n_views, 40)) < 0.1, 2)
    sets, set_of_row = view_sets(present)
    assert (sets[set_of_row] == present.T).all()
    assert len(sets) == len(set(map(tuple, present.T)))
