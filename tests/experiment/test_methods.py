"""The baselines, each against its definition."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import linalg
from sklearn.svm import SVC

from svm2k.experiment import Settings, draw_labeled
from svm2k.experiment import _methods as methods
from svm2k.experiment import _protocol as protocol
from svm2k.experiment._methods import Method, MethodFit, choose
from svm2k.experiment._protocol import METHODS, run_split
from svm2k.experiment._split import MappedViews, Split
from svm2k.images import Task

Y = np.tile([1, -1, -1], 40)
LABELED = np.arange(120) < 24


def noisy_views(shift=0.6):
    rng = np.random.default_rng(0)
    return [rng.normal(size=(120, width)) + shift * Y[:, None] for width in (5, 4)]


def split_of(views, class_weight=None, y=Y):
    return Split.of(MappedViews(views), y, LABELED, class_weight)


def test_coregularized_least_squares_minimizes_its_objective():
    views, y = noisy_views(), Y[LABELED]
    weights = [cp.Variable(view.shape[1]) for view in views]
    f = [view @ w + cp.Variable() for view, w in zip(views, weights, strict=True)]
    balance = np.where(y > 0, 24 / (2 * 8), 24 / (2 * 16))
    cost = sum(map(cp.sum_squares, weights)) + sum(3 * balance @ (y - g[:24]) ** 2 for g in f)
    cp.Problem(cp.Minimize(cost + 2 * 3 * 24 * cp.sum_squares((f[0] - f[1])[24:]) / 96)).solve()
    fit = methods.coregularized_least_squares(split_of(views, "balanced"), None, C=3, coupling=2)
    np.testing.assert_allclose(fit.view_scores.T, [g.value for g in f], atol=1e-5)


def test_cca_then_svm_uses_the_canonical_variates():
    first, second = (view - view.mean(axis=0) for view in noisy_views())
    variates = []
    for own, other in (first, second), (second, first):
        explained = own.T @ other @ np.linalg.solve(other.T @ other, other.T @ own)
        variates.append(own @ linalg.eigh(explained, own.T @ own)[1][:, -2:] * np.sqrt(119 / 2))
    joined = np.hstack(variates)
    svm = SVC(kernel="linear", C=0.5, tol=1e-8).fit(joined[LABELED], Y[LABELED])
    fit = methods.cca_then_svm(split_of(noisy_views()), None, n_pairs=2, C=0.5)
    np.testing.assert_allclose(fit.scores, svm.decision_function(joined), atol=1e-4)


def test_self_training_is_three_rounds_of_adopting_confident_labels():
    joined, labels = np.hstack(noisy_views(0.4)), Y * LABELED
    for _ in range(4):
        svm = SVC(kernel="linear", C=0.3).fit(joined[labels != 0], labels[labels != 0])
        scores = svm.decision_function(joined)
        labels = np.where((labels == 0) & (np.abs(scores) > 0.8), np.sign(scores), labels)
    fit = methods.self_training(split_of(noisy_views(0.4)), None, C=0.3, margin=0.8)
    np.testing.assert_allclose(fit.scores, scores, atol=0.01)


@pytest.mark.parametrize("sign", [1, -1])
def test_clusters_take_their_sign_from_the_labels(sign):
    fit = methods.two_clusters(split_of(noisy_views(3), y=sign * Y), None)
    np.testing.assert_array_equal(np.sign(fit.scores), sign * Y)


def test_the_choice_follows_the_held_out_labels():
    """The class lies along the weakest of twenty directions, which a low rank throws away."""
    rng = np.random.default_rng(0)
    views = [np.c_[Y, 1.3 * rng.normal(size=(120, 2)) @ rng.normal(size=(2, 19))] for _ in "ab"]
    split = split_of(views)
    assert choose(split, METHODS["svm_concatenated"], {"rank": 1, "C": 2}) == {"rank": 1, "C": 2}
    chosen = choose(split, METHODS["svm_concatenated"], {"rank": None, "C": "auto"})
    assert chosen["C"] * split.maps.variance > 1  # the cautious first candidate underfits
    np.testing.assert_array_equal(np.sign(protocol.concatenated_svm(split, **chosen).scores), Y)


def test_the_choice_quiets_a_view_that_is_noise():
    """On average, for 24 labels now and then pick the wrong candidate."""
    gains, quieting = [], []
    for seed in range(6):
        noise = np.random.default_rng(seed).normal(size=(120, 30))
        split = split_of([noisy_views(0.8)[0], noise], "balanced")
        plain = protocol.svm2k(split, rank=None, C=10, C_eta=0.75)
        chosen = protocol.svm2k(split, **choose(split, METHODS["svm2k"], {}))
        gains.append(np.mean(np.sign(chosen.scores) == Y) - np.mean(np.sign(plain.scores) == Y))
        before, after = (np.divide(*fit.view_scores.std(axis=0)[::-1]) for fit in (plain, chosen))
        quieting.append(after / before)
    assert np.mean(gains) > 0.02
    assert np.mean(quieting) < 0.5


def test_chosen_settings_give_the_same_scores_in_any_unit():
    scores = []
    for unit in (1, 1000):
        split = split_of([unit * view for view in noisy_views()])
        scores.append(
            protocol.svm2k(split, **choose(split, METHODS["svm2k"], {"rank": None})).scores
        )
    np.testing.assert_allclose(*scores, atol=0.01)


@pytest.mark.filterwarnings("ignore::svm2k.CollapseWarning")
def test_a_constant_view_breaks_no_method():
    split = split_of([noisy_views()[0], np.ones((120, 3))])
    split = replace(split, sizes=np.ones((120, 2)), sharpness=np.ones(120))
    for name, method in METHODS.items():
        assert np.isfinite(method.learner(split, **choose(split, method, {})).scores).all(), name


def test_one_record_adds_a_baseline_whose_candidates_are_picked_unless_it_is_tuned(monkeypatch):
    def first_column(split, sign):
        return MethodFit(sign * split.features(None)[0][:, 0])

    record = Method(
        "First column", first_column, [{"sign": -1}, {"sign": 1}], {"halves": {"sign": -1}}
    )
    monkeypatch.setitem(METHODS, "first_column", record)
    views = noisy_views()
    task = Task("toy", views, Y, sizes=np.zeros((120, 2)), sharpness=np.zeros(120))
    unlabeled = ~draw_labeled(Y, 0.2, seed=0)
    right = 100 * np.mean((np.sign(views[0][:, 0]) == Y)[unlabeled])
    for recipe, expected in ("auto", right), ("halves", 100 - right):
        settings = Settings(labeled_fraction=0.2, C_eta=0.1, rivals=recipe)
        rows = run_split(task, 0, settings).set_index("method")
        assert rows.accuracy["first_column"] == pytest.approx(expected)
