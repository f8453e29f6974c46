import itertools

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binom, hypergeom

from svm2k.bounds import pac_bayes_bound, transductive_pac_bayes_bound
from svm2k.bounds._pac_bayes import _gibbs_bound


@pytest.fixture
def one_penalty(monkeypatch):
    """Leave no choice but a prior that really favors agreement."""
    monkeypatch.setattr("svm2k.bounds._coregularization._RELATIVE_PENALTIES", np.array([16]))


def arguments(views, y, m):
    """The arguments of a bound for the difference of the class means, and its stacked weights."""
    weights = np.array([np.append(y[:m] @ X[:m] / m, 0.1) for X in views])
    scores = np.array([X @ w[:-1] + w[-1] for X, w in zip(views, weights, strict=True)])
    norms = np.linalg.norm(weights, axis=1)
    return (*(X @ X.T for X in views), y[:m], scores, norms), weights.ravel()


def posterior(views, weights, details, rows):
    """Each row's features, and the posterior's mean and covariance, from explicit matrices."""
    A, B = (np.column_stack([X, np.ones(len(X))]) for X in views)
    contrast = np.hstack([A, -B])[rows]
    precision = np.eye(len(weights)) + details["penalty"] * contrast.T @ contrast
    mean = weights * np.sqrt(2 * details["KL divergence"] / (weights @ precision @ weights))
    return np.hstack([A, B]), mean, np.linalg.inv(precision)


@pytest.mark.usefixtures("one_penalty")
def test_observed_term_is_the_error_of_sampled_classifiers(two_views):
    views, y = two_views(0, 120, separation=1.5)
    fit, weights = arguments(views, y, 60)
    bound = pac_bayes_bound(*fit)
    features, mean, covariance = posterior(views, weights, bound.details, slice(60, None))
    sampled = np.random.default_rng(0).multivariate_normal(mean, covariance, 20_000)
    error = np.mean(y[:60] * (sampled @ features[:60].T) <= 0)
    assert bound.details["penalty"] > 0
    assert bound.terms["observed"] == pytest.approx(error, abs=0.002)
    assert bound.value == pytest.approx(2 * bound.details["bound on the randomized classifier"])


@pytest.mark.parametrize("form", ["catoni", "kl"])
def test_inversion_covers_one_classifier_with_and_without_replacement(form):
    m, delta = 30, 0.1
    counts = np.arange(m + 1)
    limits = _gibbs_bound(counts / m, np.log(1 / delta), m, form)
    worst = 0.0
    for total in range(1, 100):
        missed = counts[limits < total / 100]
        worst = max(
            worst,
            binom.pmf(missed, m, total / 100).sum(),
            hypergeom.pmf(missed, 100, total, m).sum(),
        )
    assert delta / 100 < worst <= delta


def test_kl_form_with_no_errors_by_hand():
    # For m = 2 the moment is 1 + 1/2 + 1, and kl(0 || p) = -ln(1 - p).
    assert _gibbs_bound(np.zeros(1), np.log(10), 2, "kl") == pytest.approx(1 - 25**-0.5)


@pytest.mark.usefixtures("one_penalty")
def test_knapsack_is_the_worst_labeling_that_the_randomized_bound_allows(two_views):
    m, n = 40, 56
    views, y = two_views(1, n, separation=4.0)
    fit, weights = arguments(views, y, m)
    bound = transductive_pac_bayes_bound(*fit, delta=0.5)
    features, mean, covariance = posterior(views, weights, bound.details, slice(None))
    z = features @ mean / np.sqrt(np.einsum("ij,jk,ik->i", features, covariance, features))
    labelings = np.array(list(itertools.product([-1, 1], repeat=n - m)))
    randomized = (ndtr(-y[:m] * z[:m]).sum() + ndtr(-labelings * z[m:]).sum(axis=1)) / n
    allowed = labelings[randomized <= bound.details["bound on the randomized classifier"]]
    assert 0 < len(allowed) < len(labelings)
    assert bound.value == pytest.approx((allowed * z[m:] <= 0).mean(axis=1).max())


@pytest.mark.parametrize(("separation", "width"), [(0.0, 100), (2.0, 2)])
def test_transductive_bound_fails_no_more_often_than_delta(two_views, separation, width):
    views, y = two_views(2, 150, separation, width)
    rng, m, delta, excess = np.random.default_rng(0), 50, 0.3, []
    for _ in range(40):
        order = rng.permutation(150)
        fit, _ = arguments([X[order] for X in views], y[order], m)
        error = np.mean(y[order][m:] * fit[3][:, m:].sum(axis=0) <= 0)
        excess.append(transductive_pac_bayes_bound(*fit, delta=delta).value - error)
    assert np.mean(np.less(excess, 0)) <= delta
    assert separation == 0 or np.median(excess) < 0.4


def test_unknown_form_is_refused(two_views):
    with pytest.raises(ValueError, match="form must be"):
        pac_bayes_bound(*arguments(*two_views(0, 10), 5)[0], form="chernoff")
