import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from svm2k import CollapseWarning
from svm2k.experiment import Settings, _split, draw_labeled
from svm2k.experiment._protocol import METHODS, TITLES, accuracy, make_model, run_split
from svm2k.images import Task, load_task
from svm2k_book import load_benchmark

SETTINGS = Settings(labeled_fraction=0.1, C=3.0, C_eta=0.05, rank=5, svm_rank=7)
SEED = 103


def toy_task(n_objects=110, n_background=190):
    rng = np.random.default_rng(0)
    y = np.repeat([1, -1], [n_objects, n_background])
    views = [rng.normal(size=(len(y), 12)) + 0.3 * y[:, None] for _ in range(2)]
    sizes = np.column_stack([np.where(y > 0, 300, 100), np.full(len(y), 200)])
    return Task("toy", views, y, sizes, sharpness=rng.normal(size=len(y)))


@pytest.fixture(scope="module")
def task():
    return toy_task()


@pytest.fixture(scope="module")
def rows(task):
    return run_split(task, SEED, SETTINGS).set_index("method")


@pytest.fixture(scope="module")
def labeled(task):
    return draw_labeled(task.y, SETTINGS.labeled_fraction, SEED)


def svc_scores(X, y, labeled, C):
    svm = SVC(kernel="linear", C=C, class_weight="balanced", tol=1e-8)
    return svm.fit(X[labeled], y[labeled]).decision_function(X)


def percent_right(scores, y, rows):
    return pytest.approx(100 * np.mean(np.sign(scores[rows]) == y[rows]))


def test_svm2k_rows_are_those_of_the_public_estimator(task, rows, labeled):
    model = make_model(SETTINGS).fit(task.views, np.where(labeled, task.y, np.nan))
    assert rows.accuracy["svm2k"] == percent_right(model.predict(task.views), task.y, ~labeled)
    signs = np.sign(model.view_decision_function(task.views))[~labeled]
    ties = 100 * np.mean(signs[:, 0] != signs[:, 1])
    both_right = 100 * np.mean((signs == task.y[~labeled, None]).all(axis=1))
    assert rows.tie_rate["svm2k_vote"] == pytest.approx(ties)
    assert rows.accuracy["svm2k_vote"] == pytest.approx(both_right + ties / 2)


def test_baselines_are_those_of_scikit_learn(task, rows, labeled):
    mapped = [normalize(PCA(SETTINGS.svm_rank).fit_transform(view)) for view in task.views]
    first, second = (svc_scores(view, task.y, labeled, 2 * SETTINGS.svm_C) for view in mapped)
    expected = {
        "svm_concatenated": svc_scores(np.hstack(mapped), task.y, labeled, SETTINGS.svm_C),
        "svm_view1": first,
        "svm_view2": second,
        "svm_averaged": first + second,
        "svm_concatenated_full_rank": svc_scores(
            np.hstack(task.views), task.y, labeled, SETTINGS.full_rank_C
        ),
    }
    for method, scores in expected.items():
        assert rows.accuracy[method] == percent_right(scores, task.y, ~labeled), method
    assert rows.accuracy["size_only"] == 100
    assert rows.accuracy["sharpness_only"] < 70


def test_the_inductive_fit_never_sees_the_rows_it_is_scored_on(task, rows, labeled):
    fold = np.arange(len(task.y)) % 5 == SEED % 5
    seen = labeled | ~fold
    mapped = [normalize(PCA(SETTINGS.rank).fit(view[~fold]).transform(view)) for view in task.views]
    model = make_model(replace(SETTINGS, rank=None))
    model.fit([view[seen] for view in mapped], np.where(labeled, task.y, np.nan)[seen])
    assert rows.inductive_accuracy["svm2k"] == percent_right(model.predict(mapped), task.y, ~seen)


def test_scored_labels_reach_no_fit(task, rows, labeled):
    flipped = replace(task, y=np.where(labeled, task.y, -task.y))
    _split._latest.clear()  # or the fits would be reused
    other = run_split(flipped, SEED, SETTINGS).set_index("method")
    for column in ("accuracy", "inductive_accuracy"):
        np.testing.assert_allclose(other[column], 100 - rows[column])
    np.testing.assert_allclose(other["rademacher"], rows["rademacher"])
    assert rows["rademacher"].dropna().index.tolist() == ["svm_concatenated", "svm2k"]


def test_scored_labels_reach_no_choice_of_settings():
    task, settings = toy_task(40, 60), Settings.for_features("own", labeled_fraction=0.2, rank=3)
    labeled = draw_labeled(task.y, 0.2, SEED)
    rows = run_split(task, SEED, settings).set_index("method")
    _split._latest.clear()
    other = run_split(replace(task, y=np.where(labeled, task.y, -task.y)), SEED, settings)
    assert other["picked"].tolist() == rows["picked"].tolist()
    np.testing.assert_allclose(other["accuracy"], 100 - rows["accuracy"])
    assert rows.picked["svm2k"].startswith("rank=3, C=")
    with_ranks = [name for name, method in METHODS.items() if "rank" in method.candidates[0]]
    assert len(with_ranks) >= 10
    assert rows.picked[with_ranks].str.contains("rank=").all()


def test_a_reused_fit_warns_again_and_names_its_method(task):
    for _ in range(2):
        with pytest.warns(CollapseWarning, match="^SVM_2K: .*collapsed"):
            run_split(task, SEED, replace(SETTINGS, C_eta=100.0))


def test_c_eta_can_be_scale(task, labeled):
    value = 0.3 * SETTINGS.C * labeled.sum() / (~labeled).sum()
    by_name, by_value = (
        run_split(task, SEED, replace(SETTINGS, C_eta=x)) for x in ("scale", value)
    )
    pd.testing.assert_frame_equal(by_name, by_value, rtol=1e-4)


def test_one_radius_gives_the_closed_forms(task, labeled):
    """The printed limit is slack at this radius, so each supremum is a length."""
    settings = replace(SETTINGS, rank=None, svm_rank=None, radius=0.01)
    found = run_split(task, SEED, settings).set_index("method")["rademacher"]
    signs = np.random.default_rng(SEED).choice([-1.0, 1.0], size=(200, labeled.sum()))

    def complexity(X):
        sums = signs @ np.c_[X[labeled], np.ones(labeled.sum())]
        return 2 * 0.01 * np.linalg.norm(sums, axis=1).mean() / labeled.sum()

    assert found["svm_concatenated"] == pytest.approx(complexity(np.hstack(task.views)))
    assert found["svm2k"] == pytest.approx(np.mean(list(map(complexity, task.views))))


@pytest.mark.parametrize("features", ["halves", "keypoints"])
def test_a_recipe_carries_the_winners_of_its_tuning(features):
    tuning = load_benchmark(f"tuning-{features}")
    settings = Settings.for_features(features)
    given = json.loads(json.dumps({name: METHODS[name].given(settings) for name in METHODS}))
    winners = tuning.loc[tuning.groupby("method")["validation_accuracy"].idxmax()]
    for winner in winners.itertuples():
        assert given[winner.method] == json.loads(winner.settings), winner.method
    for name, fingerprint in tuning.attrs["notes"]["data"].items():
        assert load_task(name, features).fingerprint == fingerprint
    tuned = {name for name, method in METHODS.items() if features in method.tuned}
    assert {*tuning["method"]} >= {"svm_concatenated", *tuned}


def test_kept_maps_are_never_served_for_other_features():
    task = toy_task()
    before = _split.mapped_views(task)
    assert _split.mapped_views(toy_task()) is before
    for array in task.views[1], task.sizes:
        array[7, 1] += 1
        after = _split.mapped_views(task)
        assert after is not before
        before = after


def test_a_task_too_large_for_gram_matrices_gives_the_same_rows(task, rows, monkeypatch):
    monkeypatch.setattr(_split, "_MAX_GRAM_ROWS", 10)
    monkeypatch.setattr(_split, "_latest", {})
    other = run_split(task, SEED, SETTINGS).set_index("method")
    pd.testing.assert_frame_equal(other, rows, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::svm2k.CollapseWarning")
@pytest.mark.parametrize("features", ["halves", "keypoints", "own"])
@pytest.mark.parametrize("sizes", [(1, 2), (6, 6)])
def test_tiny_classes_get_every_score(sizes, features):
    rows = run_split(toy_task(*sizes), 0, Settings.for_features(features, C_eta=0.1))
    assert sorted(rows["method"]) == sorted(TITLES)
    assert rows["accuracy"].between(0, 100).all()


def test_a_tie_counts_as_half():
    assert accuracy(np.array([2, 0, -1, 1]), np.array([1, 1, 1, -1]), np.arange(2)) == 75


def test_a_split_of_the_real_images_beats_the_shortcut_of_sharpness():
    scores = run_split(load_task("faces"), 100, Settings()).set_index("method")["accuracy"]
    assert scores["svm2k"] > 96 > scores["sharpness_only"]
