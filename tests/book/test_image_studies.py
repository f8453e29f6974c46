"""The search, the scorings of the vote and the cuts of the pictures, on hand-solved cases."""

import importlib
from pathlib import Path

import numpy as np
import pytest

from svm2k import SVM2K
from svm2k.experiment._split import MappedViews, Split

FOLDER = Path(__file__).parents[2] / "book" / "benchmarks"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module


def test_the_search_climbs_to_the_peak_within_its_budget(script):
    search = script("search")
    space = search.Space({"a": tuple(range(1, 20)), "b": tuple(range(20))}, [{"a": 3, "b": 3}])
    tried = search.climb(space, lambda p: -abs(p["a"] - 12) - abs(p["b"] - 7), budget=60)
    assert len({tuple(point.values()) for point, _ in tried}) == len(tried) == 60
    assert tried[0] == ({"a": 12, "b": 7}, 0)
    assert [space.is_inside({"a": a, "b": b}) for a, b in [(2, 0), (1, 5), (2, 19)]] == [1, 0, 0]


def test_the_search_keeps_the_first_of_equal_points_and_ends_with_its_space(script):
    search = script("search")
    tried = search.climb(search.Space({"a": (1, 2, 3)}, [{"a": 2}]), lambda _: 0, budget=60)
    assert [point["a"] for point, _ in tried] == [2, 1, 3]


def test_each_scoring_of_the_vote(script):
    """Five votes are right and one is wrong. Three ties fall on objects, and one on background."""
    votes = script("votes")
    y = np.array([1, 1, 1, -1, -1, 1, 1, 1, 1, -1])
    cast = np.array([1, 1, 1, -1, -1, -1, 0, 0, 0, 0])
    found = {name: score(cast, y) for name, score in votes.VOTE_SCORINGS.items()}
    expected = {"wrong": 50, "half right": 70, "background": 60, "object": 80, "left out": 500 / 6}
    assert found == pytest.approx(expected)
    assert votes.accuracy_without(1, np.array([2, -0.1, -3, 1, 1]), np.ones(5)) == 75


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_quick_fit_is_the_estimators(script, two_views, class_weight):
    views, y, truth = two_views(n_labeled=21)
    sample = Split.of(MappedViews(views), 2 * truth - 1, ~np.isnan(y), class_weight)
    settings = {"C": (1.0, 0.2), "C_eta": 0.02}
    found = script("search_spaces").view_scores("svm2k", sample, {"rank": None, **settings}, 1e-9)
    model = SVM2K(kernel="linear", class_weight=class_weight, tol=1e-9, **settings).fit(views, y)
    np.testing.assert_allclose(found, model.view_decision_function(views), atol=1e-3)


def test_a_cut_out_object_has_the_shape_of_a_window_in_the_background(script):
    conditions = script("picture_conditions")
    picture = np.zeros((200, 400), dtype=np.float32)
    picture[45:155, 45:355] = 1
    cut = conditions.cut_out(picture, (50, 50, 350, 150), background_shape=(60, 90))
    assert cut.shape == conditions.central_window(np.zeros((60, 90)), aspect=3).shape == (30, 90)
    assert cut.min() > 0.95


def test_least_distances_by_hand(script):
    conditions = script("picture_conditions")
    words = conditions.keypoints.Vocabulary(np.array([[0], [10]]), np.array([[1], [3]]), 2)
    found = conditions.least_distances(words, np.array([[1], [7]]), np.array([[2], [4]]))
    np.testing.assert_array_equal(found, [[1, 3], [0, 1]])
