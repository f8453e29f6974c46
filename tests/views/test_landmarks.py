"""More rows never make the answer worse: each test stands on both sides of a limit on rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svm2k import SVM2K, SVM2KCV, bounds
from svm2k._views import components, learning


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(learning, "N_LANDMARKS", 200)
    monkeypatch.setattr(learning, "_FEWEST_OF_A_KIND", 40)
    monkeypatch.setattr(components, "_EXACT_ROWS", 300)
    monkeypatch.setattr(components, "_LANDMARKS", 200)


def two_clouds(n_rows):
    rng, truth = np.random.default_rng(0), np.arange(n_rows) % 2
    return [rng.normal(size=(n_rows, 3)) + 2 * truth[:, None] for _ in range(2)], truth


@pytest.mark.parametrize("n_rows", [200, 201, 300, 301, 8000])
@pytest.mark.parametrize("model", [SVM2KCV(), SVM2K(10, 0, rank=12, normalize=True)])
def test_a_rare_class_is_found_among_any_number_of_rows(model, n_rows):
    views, truth = two_clouds(n_rows)
    truth[:8] = truth[-4:] = 2
    views = [np.c_[view, 6 * (truth == 2)] for view in views]
    model.fit(views, np.where(np.arange(n_rows) < 40, truth, np.nan))
    assert model.predict([view[-4:] for view in views]).tolist() == [2] * 4
    assert model.score(views, truth) > 0.95


def test_a_rare_class_is_found_among_more_labels_than_landmarks():
    views, truth = two_clouds(3000)
    truth[:4] = truth[-4:] = 2
    views = [np.c_[view, truth == 2] for view in views]
    model = SVM2KCV(ranks=[15], Cs=[10]).fit(views, np.where(np.arange(3000) < 1500, truth, np.nan))
    assert model.predict([view[-4:] for view in views]).tolist() == [2] * 4


@pytest.mark.parametrize("n_rows", [200, 8000])
def test_a_few_rows_with_both_views_teach_among_any_number_with_one(n_rows):
    (first, second), truth = two_clouds(n_rows)
    row = np.arange(n_rows)[:, None]
    # Rows 0 to 19 are labeled, and lack view 2. Only rows 20 to 59 have both views.
    lacks_first, lacks_second = (
        (row >= 60) & (row % 4 < 2),
        (row < 20) | (row >= 60) & (row % 4 > 1),
    )
    views = [np.where(lacks_first, np.nan, first), np.where(lacks_second, np.nan, second)]
    model = SVM2KCV().fit(views, np.where(row[:, 0] < 20, truth, np.nan))
    assert model.score([None, second], truth) > 0.88


@pytest.mark.parametrize(
    ("n_rows", "map_rows", "is_blind"),
    [(200, "auto", True), (400, "auto", False), (400, "all", True)],
)
def test_a_transductive_bound_is_valid_only_if_the_features_ignore_the_split(
    n_rows, map_rows, is_blind
):
    views, truth = two_clouds(n_rows)
    model, kernels = SVM2K(10, rank=4, scaling="standard", map_rows=map_rows), []
    for seed in range(2):
        y = np.where(np.random.default_rng(seed).permutation(n_rows) < 40, truth, np.nan)
        kernels.append(model.fit(views, y).view_kernels(views)[0])
    assert np.allclose(*kernels) == is_blind
    status = bounds.report(model, views, y, n_draws=5).to_frame().status
    assert (status["transductive PAC-Bayes bound"] == "valid") == is_blind
    assert status["cluster proxy bound"] == status["hold-out proxy bound"] == "valid"
    assert "repaired D" in status  # A scaling gives the mapped rows unit length.


def test_a_warm_start_learns_the_features_again_if_the_labeled_landmarks_change():
    views, truth = two_clouds(400)
    settings = {"C": 10, "rank": 4, "scaling": "standard"}
    model = SVM2K(**settings, warm_start=True)
    for n_labeled in (20, 60):
        y = np.where(np.arange(400) < n_labeled, truth, np.nan)
        expected = SVM2K(**settings).fit(views, y).decision_function(views)
        assert_allclose(model.fit(views, y).decision_function(views), expected, atol=1e-6)
