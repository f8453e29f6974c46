"""A large search pays for agreement only if a ridge regression gains from it."""

from dataclasses import replace

import numpy as np
import pytest

from svm2k import SVM2KCV
from svm2k._data.training_set import read_training_set
from svm2k._search.pilot import ridge_coefficients


@pytest.fixture
def every_search_is_large(monkeypatch):
    monkeypatch.setattr("svm2k._search.candidates._LARGE_SEARCH", 0)


def task(private_noise, n_labeled=30):
    """Three views of six classes. Three directions of each view hold nothing but its own noise."""
    rng, truth = np.random.default_rng(0), np.arange(300) % 6
    views = []
    for _ in range(3):
        signal = rng.normal(size=(6, 5))[truth] + 0.5 * rng.normal(size=(300, 5))
        view = np.hstack([signal, private_noise * rng.normal(size=(300, 3))])
        views.append(view @ np.linalg.qr(rng.normal(size=(8, 8)))[0])
    return views, np.where(np.arange(300) < n_labeled, truth, np.nan)


def tries_agreement(views, y, **params):
    return any(SVM2KCV(**params).fit(views, y).cv_results_["C_eta"])


@pytest.mark.parametrize(("private_noise", "helps"), [(0, False), (6, True)])
def test_the_pilot_changes_nothing_but_the_candidates(monkeypatch, private_noise, helps):
    views, y = task(private_noise)
    expected = SVM2KCV(C_etas=None if helps else [0]).fit(views, y)
    monkeypatch.setattr("svm2k._search.candidates._LARGE_SEARCH", 0)
    model = SVM2KCV().fit(views, y)
    assert model.cv_results_["params"] == expected.cv_results_["params"]
    np.testing.assert_allclose(model.predict_proba(views), expected.predict_proba(views))


@pytest.mark.usefixtures("every_search_is_large")
@pytest.mark.parametrize("params", [{"C_etas": [0, 0.5]}, {"kernel": "rbf"}])
def test_the_pilot_spares_the_penalties_and_the_kernels_that_the_user_names(params):
    assert tries_agreement(*task(0), **params)


@pytest.mark.usefixtures("every_search_is_large")
def test_the_pilot_finds_nothing_if_no_label_can_be_held_out():
    assert not tries_agreement(*task(6, n_labeled=6))


def test_the_regression_minimizes_its_objective_with_weights_and_missing_views():
    (first, second, third), y = task(1)
    rng = np.random.default_rng(1)
    first[::7], second[::5] = np.nan, np.nan
    data, _ = read_training_set([first, second, third[:, :4]], y)
    data = replace(data, weights=rng.uniform(0.5, 2, len(y)))
    paired, labeled = np.flatnonzero(data.is_paired), data.labels.is_labeled
    present, weights = data.present[:, :, None], data.weights[:, None]
    tables = [
        table - table[has].mean(axis=0)
        for table, has in zip(data.tables, data.present, strict=True)
    ]
    targets = np.eye(6)[data.labels.codes] / np.bincount(data.labels.codes, data.label_weights)
    targets -= 1 / data.label_weights.sum()

    def objective(coefficients):
        scores = present * [table @ own for table, own in zip(tables, coefficients, strict=True)]
        errors = weights[labeled] * (scores[:, labeled] - targets) ** 2
        spread = weights * present * (scores - scores.sum(axis=0) / present.sum(axis=0)) ** 2
        strength = weights[labeled].sum() / weights[paired].sum()
        ridge = sum(np.sum(own**2) for own in coefficients)
        return errors.sum() + strength * spread[:, paired].sum() + ridge

    # A quadratic rises alike on both sides only at its minimum.
    best = ridge_coefficients(data, paired)
    steps = [(own, 0.01 * rng.normal(size=own.shape)) for own in best]
    ahead, behind = (objective([own + sign * step for own, step in steps]) for sign in (1, -1))
    assert ahead == pytest.approx(behind, rel=1e-9)
