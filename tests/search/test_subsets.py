"""Averages for many sets of views at once are those that each set's own rows and columns give."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import lsq_linear
from scipy.special import softmax

from svm2k import SVM2K, SVM2KCV
from svm2k._data.labels import signs_of
from svm2k._search.ensemble import Imitator
from svm2k._search.held_out import HeldOut
from svm2k._search.stacking import Stacker, stacked_weights
from svm2k._training.scores import per_class

SETS = np.array([[1, 1, 0, 0], [0, 1, 1, 1], [1, 0, 0, 1], [0, 0, 1, 0]], dtype=bool)


def noisy_scores(n_models, n_classes, rng):
    """Of four views, each of which some rows lack. The last view is misleading."""
    codes = np.arange(90) % n_classes
    signal = np.array([1, 0.5, 0.7, -0.3])[:, None, None] * signs_of(codes, n_classes)
    scores = signal + rng.normal(size=(n_models, *signal.shape))
    return np.where(rng.random((4, 90, 1)) < 0.3, np.nan, scores), codes


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_imitation_is_a_ridge_regression_with_the_right_confidence(n_classes):
    rng = np.random.default_rng(0)
    (parts, students), codes = noisy_scores(2, n_classes, rng)
    probabilities = softmax(3 * np.eye(n_classes)[codes], axis=1)
    row_weights, signs = rng.uniform(0.5, 2, 90), signs_of(codes, n_classes)
    member_weights, is_student = np.array([[1.0] * 4, [0.0] * 4]), np.array([False, True])
    imitator = Imitator(parts, students, probabilities, row_weights, member_weights, is_student)
    averages = imitator.averages(SETS)

    for i, views in enumerate(SETS):
        weights = row_weights * np.mean(~np.isnan(parts[views, :, 0]), axis=0)
        columns = np.nan_to_num(np.concatenate([parts[views], students[views]]))
        n, n_problems, roots = len(columns), signs.shape[1], np.sqrt(weights)[:, None]
        ones = np.eye(n_problems)[:, None].repeat(90, axis=1)
        design = (roots * np.concatenate([columns, ones])).reshape(n + n_problems, -1).T
        expected = lsq_linear(
            np.vstack([design, np.eye(n, n + n_problems)]),
            np.append(roots * signs, np.repeat([0, 2 / n], n // 2)),
            bounds=([0] * n + [-np.inf] * n_problems, np.inf),
            method="bvls",
        ).x
        assert_allclose(averages.weights[i][:, views].ravel(), expected[:n], atol=1e-9)
        assert not averages.weights[i][:, ~views].any()
        assert_allclose(averages.offsets[i], expected[n:], atol=1e-9)

        logits = per_class(np.tensordot(expected[:n], columns, axes=1) + expected[n:])
        confidence = softmax(averages.slopes[i] * logits, axis=1).max(axis=1)
        chances = probabilities[np.arange(90), logits.argmax(axis=1)]
        assert weights @ confidence == pytest.approx(weights @ chances)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_set_is_stacked_as_if_the_other_views_had_never_been_there(n_classes):
    rng = np.random.default_rng(0)
    scores, codes = noisy_scores(3, n_classes, rng)
    held_out = HeldOut(scores, codes, rng.uniform(0.5, 2, 90), np.zeros(90))
    prior = rng.dirichlet(np.full(n_classes, 5))
    averages = Stacker(held_out, prior, pick_one=False).averages(SETS)
    assert not averages.weights[:, :, 3].any()

    for i, views in enumerate(SETS):
        alone = HeldOut(scores[:, views], codes, held_out.weights, held_out.folds)
        alone = alone.of_rows(alone.present.any(axis=0))
        expected = Stacker(alone, prior, pick_one=False).average(stacked_weights(alone))
        assert_allclose(averages.weights[i][:, views], expected.weights, atol=1e-10)
        assert_allclose(averages.offsets[i], expected.offsets)
        assert averages.slopes[i] == pytest.approx(expected.slope)


def test_a_huge_held_out_score_does_not_break_the_stacking():
    scores, codes = noisy_scores(3, 2, np.random.default_rng(0))
    scores[:, :, 0] = 1e12
    stacker = Stacker(HeldOut(scores, codes, np.ones(90), np.zeros(90)), np.full(2, 0.5), False)
    averages = stacker.averages(SETS)
    assert_allclose(averages.weights.sum(axis=(1, 2)), 1)
    assert np.isfinite(averages.slopes).all()


@pytest.mark.parametrize(
    "model",
    [
        SVM2KCV(ranks=[3], Cs=[1], C_etas=[0]),
        SVM2KCV(kernel="linear", Cs=[0.1, 1], C_etas=[0]),
        SVM2K(C_eta=0, probability=True),
    ],
)
def test_a_row_gets_the_same_answer_among_others_as_alone(two_views, monkeypatch, model):
    monkeypatch.setattr("svm2k._training.scores._BATCH_NUMBERS", 500)
    views, y, _ = two_views(widths=(3,) * 5, n_classes=3)
    restored = pickle.loads(pickle.dumps(model.fit(views, y)))
    # Row i has the views that the binary digits of i + 1 mark.
    has_view = (np.arange(1, 32) >> np.arange(5)[:, None]) % 2 == 1
    new = np.where(has_view[:, :, None], np.array(views)[:, :31], np.nan)
    for method in ("decision_function", "predict_proba"):
        together = getattr(model, method)(list(new))
        alone = [getattr(model, method)(list(new[:, [i]]))[0] for i in range(31)]
        assert_allclose(together, alone, atol=1e-9)
        assert_array_equal(getattr(restored, method)(list(new)), together)
