import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score

from svm2k import SVM2K, SVM2KCV, CollapseWarning, LabeledKFold, UnlabeledWarning
from svm2k._search import held_out
from svm2k._training import model as _model
from svm2k._views import learning
from svm2k_book.studies import gaussian_trial

COLUMNS = slice(0, 5), slice(5, None)


@pytest.fixture(scope="module")
def fitted(blobs):
    views, y, truth = blobs(spread=1.5)
    return SVM2KCV().fit(views, y), views, y, truth


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("labels_per_class", [1, 2, 3])
def test_very_few_labels(blobs, n_classes, labels_per_class):
    views, y, truth = blobs(n_classes=n_classes, labels_per_class=labels_per_class, spread=0.7)
    model = SVM2KCV().fit(views, y)
    assert model.score(views, truth) > 0.95
    assert np.isnan(model.cv_results_["accuracy"]).all() == (labels_per_class == 1)


@pytest.mark.parametrize("rank", [None, 4, (3, None)])
@pytest.mark.parametrize(
    "extra", [{}, {"agreement": "all", "epsilon": 0.1, "class_weight": {0: 3}}]
)
def test_without_averaging_it_is_svm2k_under_the_best_setting(blobs, rank, extra):
    views, y, _ = blobs(n_classes=3, spread=1.5)
    model = SVM2KCV(
        kernel="rbf",
        ranks=[rank],
        Cs=[(1, 3)],
        C_etas=[0.02, 0.1],
        average=False,
        tol=1e-9,
        **extra,
    ).fit(views, y)
    assert model.best_params_["C_eta"] == [0.02, 0.1][np.argmin(model.cv_results_["loss"])]
    plain = SVM2K(**model.best_params_, normalize=True, tol=1e-9, **extra).fit(views, y)
    np.testing.assert_allclose(
        model.view_decision_function(views), plain.view_decision_function(views), atol=1e-3
    )


def test_held_out_loss_equals_scikit_learns_cross_validation(blobs, monkeypatch):
    monkeypatch.setattr(held_out, "_FOLD_TOL", 1e-9)
    views, y, _ = blobs(labels_per_class=8, spread=2)
    model = SVM2KCV(kernel="rbf", gamma=0.05, ranks=[None], C_etas=[0, 0.1], average=False)
    results, X, signs = pd.DataFrame(model.fit(views, y).cv_results_), np.hstack(views), 2 * y - 1
    for row in results.itertuples():
        # A fold trains on three quarters of the labels, and C_eta shrinks in step.
        plain = SVM2K(C=row.C, C_eta=0.75 * row.C_eta, gamma=0.05, tol=1e-9, views=COLUMNS)
        margins = np.concatenate(
            [
                signs[test] * plain.fit(X[train], y[train]).decision_function(X[test])
                for train, test in LabeledKFold(4).split(X, y)
            ]
        )
        assert row.loss == pytest.approx(np.mean(np.maximum(1 - margins, 0) ** 2), abs=1e-3)
        assert row.accuracy == np.mean(margins > 0)


def test_smo_starts_from_the_last_setting(blobs, monkeypatch):
    starts, prepare = [], _model.prepare_solves

    def recording(problems, solver, tol, max_iter, solutions):
        starts.append(solutions != [None])
        return prepare(problems, solver, tol, max_iter, solutions)

    monkeypatch.setattr(_model, "prepare_solves", recording)
    model = SVM2KCV(kernel="rbf", ranks=[None], Cs=[1], C_etas=[0.1, 0.2, 0.3], cv=2, average=False)
    model.fit(*blobs()[:2])
    assert starts == [False, True, True] * 2 + [False]


def test_agreement_is_chosen_where_it_helps():
    differences = []
    for seed in range(3):
        trial = gaussian_trial(seed, n_unlabeled=300)
        training = trial.rows(np.r_[trial.labeled, trial.unlabeled])
        y = np.r_[trial.y[trial.labeled], np.full(300, np.nan)]
        free, held = (
            SVM2KCV(kernel="linear", ranks=[None], C_etas=C_etas)
            .fit(training, y)
            .score(trial.rows(trial.fresh), trial.y[trial.fresh])
            for C_etas in (None, [0])
        )
        differences.append(free - held)
    assert np.mean(differences) > 0.02


@pytest.mark.parametrize("n_useful", [1, 2])
def test_a_useless_view_gets_next_to_no_weight(blobs, n_useful):
    views, y, truth = blobs(n_rows=240, labels_per_class=20)
    views = [np.random.default_rng(1).standard_normal((240, 7)), *views[:n_useful]]
    model = SVM2KCV().fit(views, y)
    assert sum(model.cv_results_["weight_1"]) < 0.02
    assert model.score(views, truth) > 0.93


@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "diffusion"}, {"kernel": "rbf", "scaling": "log"}]
)
def test_every_model_of_the_average_can_be_refitted_from_what_is_reported(blobs, settings):
    views, y, _ = blobs(n_classes=3, spread=1.5)
    search = SVM2KCV(**settings, tol=1e-10).fit(views, y)
    results = pd.DataFrame(search.cv_results_).eval("weight = weight_1 + weight_2")
    used = results.query("weight > 0").sort_values("weight", ascending=False, kind="stable")
    refits = [SVM2K(**params) for params in used.params]
    pairs = [*zip(search.estimators_, refits, strict=True)]
    pairs.append((search.estimators_[0], SVM2K(**search.best_params_, tol=1e-10)))
    for kept, refit in pairs:
        expected = refit.fit(views, y).decision_function(views)
        np.testing.assert_allclose(kept.decision_function(views), expected, atol=1e-3)


def test_at_chance_best_score_is_below_the_luckiest_setting_and_mostly_warns():
    scores, luckiest, n_warnings = [], [], 0
    for seed in range(20):
        views = np.random.default_rng(seed).standard_normal((2, 80, 5))
        y = np.where(np.arange(80) < 40, np.arange(80) % 2, np.nan)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            model = SVM2KCV(ranks=[5, 10]).fit(views, y)
        scores.append(model.best_score_)
        luckiest.append(max(model.cv_results_["accuracy"]))
        n_warnings += any("no better than chance" in str(warning.message) for warning in caught)
    assert np.mean(scores) < np.mean(luckiest) - 0.02
    assert n_warnings >= 15


def test_a_collapsed_setting_loses_and_alone_it_warns(blobs):
    views, y, _ = blobs()
    model = SVM2KCV(kernel="linear", ranks=[None], Cs=[1], C_etas=[0.01, 100]).fit(views, y)
    assert model.cv_results_["weight_1"][0] + model.cv_results_["weight_2"][0] > 0.9
    with pytest.warns(CollapseWarning, match="C_etas"):
        model.set_params(C_etas=[100]).fit(views, y)


def test_class_weight_moves_the_threshold(blobs):
    views, y, _ = blobs(spread=3, labels_per_class=15)
    low, high = (SVM2KCV(class_weight={1: w}).fit(views, y).predict(views).mean() for w in (0.2, 5))
    assert low < 0.45 < 0.53 < high


def test_scores_predictions_and_probabilities_tell_one_story(fitted):
    model, views, y, truth = fitted
    scores, probabilities = model.decision_function(views), model.predict_proba(views)
    np.testing.assert_allclose(model.view_decision_function(views).mean(axis=-1), scores)
    np.testing.assert_array_equal(model.predict(views), scores > 0)
    np.testing.assert_array_equal(model.predict(views), probabilities.argmax(axis=1))
    assert log_loss(truth, probabilities) < 0.3
    assert model.score(views, y) == np.mean((model.predict(views) == y)[model.labeled_])
    assert 0 <= model.duality_gap_ <= model.tol


@pytest.mark.parametrize("k", [0, 1])
def test_one_view_alone(fitted, k):
    model, views, _, truth = fitted
    alone = [view if i == k else None for i, view in enumerate(views)]
    assert model.score(alone, truth) > 0.85
    assert np.isnan(model.view_decision_function(alone)[:, 1 - k]).all()


def test_refits_and_pickles_give_the_same_scores(fitted):
    model, views, y, _ = fitted
    for twin in (SVM2KCV().fit(views, y), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.decision_function(views), model.decision_function(views))


@pytest.mark.parametrize("form", ["sparse", "frames", "names", "other units", "far origin"])
def test_the_form_of_the_input_does_not_matter(fitted, form):
    model, views, y, _ = fitted
    table = pd.DataFrame(np.hstack(views), columns=list("abcdefghijkl"))
    X, columns = {
        "sparse": ([sparse.csr_matrix(views[0]), sparse.coo_array(views[1])], None),
        "frames": ([table.iloc[:, :5], table.iloc[:, 5:]], None),
        "names": (table, (list("abcde"), slice("f", "l"))),
        "other units": ([views[0] * 1e-12, views[1] * 1e12], None),
        "far origin": ([view + 1e7 for view in views], None),
    }[form]
    words = np.where(np.isnan(y), "?", np.where(y == 1, "yes", "no"))
    twin = SVM2KCV(views=columns, unlabeled="?").fit(X, words)
    assert twin.classes_.tolist() == ["no", "yes"]
    np.testing.assert_allclose(twin.decision_function(X), model.decision_function(views), atol=0.02)


def test_a_model_fitted_to_dense_rows_takes_sparse_ones(fitted):
    model, views, _, _ = fitted
    scores = model.decision_function([sparse.csr_array(view) for view in views])
    np.testing.assert_allclose(scores, model.decision_function(views))


@pytest.mark.parametrize("ranks", [[4], [None]])
def test_precomputed_kernels_equal_named_ones(blobs, monkeypatch, ranks):
    monkeypatch.setattr(held_out, "_FOLD_UNLABELED_ROWS", 40)
    views, y, _ = blobs()
    fresh, _, _ = blobs(n_rows=30, seed=1)
    named = SVM2KCV(kernel="rbf", gamma=0.1, ranks=ranks).fit(views, y)
    given = SVM2KCV(kernel="precomputed", ranks=ranks)
    given.fit([rbf_kernel(view, gamma=0.1) for view in views], y)
    kernels = [rbf_kernel(new, old, gamma=0.1) for new, old in zip(fresh, views, strict=True)]
    np.testing.assert_allclose(
        given.decision_function(kernels), named.decision_function(fresh), atol=0.02
    )


def test_an_asymmetric_kernel_is_refused_even_if_the_folds_miss_the_fault(blobs):
    views, y, _ = blobs()
    kernels = [rbf_kernel(view) for view in views]
    kernels[1][tuple(np.flatnonzero(np.isnan(y))[:2])] += 0.5
    with pytest.raises(ValueError, match=r"view 2.*symmetric"):
        SVM2KCV(kernel="precomputed", ranks=[None], C_etas=[0]).fit(kernels, y)


def test_more_rows_than_landmarks(blobs, monkeypatch):
    monkeypatch.setattr(learning, "N_LANDMARKS", 100)
    views, y, truth = blobs(n_rows=700)
    assert SVM2KCV().fit(views, y).score(views, truth) > 0.98


def test_no_unlabeled_rows_and_a_constant_view(blobs):
    views, _, truth = blobs()
    views[1][:] = 7
    with pytest.warns(UnlabeledWarning):
        model = SVM2KCV().fit(views, truth)
    assert set(model.cv_results_["C_eta"]) == {0}
    assert model.score(views, truth) > 0.95


def test_it_can_itself_be_cross_validated(blobs):
    views, y, _ = blobs()
    model = SVM2KCV(views=COLUMNS, ranks=[5])
    assert cross_val_score(model, np.hstack(views), y, cv=LabeledKFold(2)).min() > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"Cs": 1.0}, "Cs must list"),
        ({"Cs": [0]}, "Each of Cs"),
        ({"C_etas": []}, "C_etas must list"),
        ({"C_etas": [-1]}, "Each of C_etas"),
        ({"ranks": [None]}, "name the kernel"),
        ({"ranks": [2.5]}, "Each of ranks"),
        ({"kernel": ("auto", "rbf")}, "all views"),
        ({"kernel": "cubic"}, "kernel"),
        ({"gamma": 0.1}, "name the kernel"),
        ({"scaling": "robust"}, "'auto', 'standard'"),
        ({"kernel": "chi2", "scaling": "standard"}, "takes no scaling"),
        ({"cv": 1}, "cv must"),
        ({"cv": LabeledKFold()}, "GridSearchCV"),
        ({"agreement": "some"}, "agreement"),
    ],
)
def test_bad_settings(blobs, settings, message):
    with pytest.raises(ValueError, match=message):
        SVM2KCV(**settings).fit(*blobs()[:2])


def test_features_that_cannot_fit_in_memory_are_refused(blobs, free_memory):
    free_memory(1000)
    with pytest.raises(MemoryError, match=r"search on 120 rows.*`ranks`"):
        SVM2KCV().fit(*blobs()[:2])
