"""Any number of views, rows that lack some, and weights, against a primal written out here."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel

from svm2k import SVM2K, SVM2KCV, CollapseWarning, bounds


def with_holes(views, share, seed=0):
    """Each row loses each view with probability `share`, but keeps one."""
    rng, n = np.random.default_rng(seed), len(views[0])
    lacks = rng.random((len(views), n)) < share
    lacks[rng.integers(len(views), size=n), np.arange(n)] = False
    return [np.where(rows[:, None], np.nan, view) for view, rows in zip(views, lacks, strict=True)]


def primal(features, y, C, C_eta, epsilon, weights, agrees):
    """The optimum, and each view's w, with a free consensus score for each row."""
    t, objective, ws = cp.Variable(len(y)), 0, []
    for table, price in zip(features, C, strict=True):
        has = ~np.isnan(table[:, 0])
        ws.append(w := cp.Variable(table.shape[1]))
        f = np.nan_to_num(table) @ w + cp.Variable()
        hinge = cp.pos(1 - cp.multiply(np.nan_to_num(2 * y - 1), f))
        objective += cp.sum_squares(w) / 2 + price * (weights * has * ~np.isnan(y)) @ hinge
        objective += C_eta * (weights * has * agrees) @ cp.pos(cp.abs(f - t) - epsilon / 2)
    return cp.Problem(cp.Minimize(objective)).solve("CLARABEL"), [w.value for w in ws]


def rbf_features(view):
    has = ~np.isnan(view[:, 0])
    values, vectors = np.linalg.eigh(rbf_kernel(view[has], gamma=0.2))
    features = np.full((len(view), has.sum()), np.nan)
    features[has] = vectors * np.sqrt(np.maximum(values, 0))
    return features


@pytest.mark.filterwarnings("ignore::svm2k.CollapseWarning")
@pytest.mark.parametrize("seed", range(16))
def test_fit_solves_the_consensus_problem(two_views, seed):
    rng, n_views = np.random.default_rng(seed), 2 + seed % 4
    views, y, _ = two_views(n=40, n_labeled=14, widths=rng.integers(1, 5, n_views), seed=seed)
    views = with_holes(views, rng.choice([0, 0.3]), seed)
    weights = rng.choice([0, 0.5, 1, 3], 40) if rng.random() < 0.7 else np.ones(40)
    C, epsilon = rng.uniform(0.3, 3, n_views), rng.choice([0, 0.3])
    kernels, agreement = rng.choice(["linear", "rbf"], n_views), rng.choice(["unlabeled", "all"])
    features = [rbf_features(X) if k == "rbf" else X for X, k in zip(views, kernels, strict=True)]
    optimum, ws = primal(features, y, C, 0.1, epsilon, weights, np.isnan(y) | (agreement == "all"))

    for solver in ("auto", "cvxpy"):
        model = SVM2K(
            C, 0.1, kernels, 0.2, None, 1e-8, solver, epsilon=epsilon, agreement=agreement
        )
        model.fit(views, y, sample_weight=weights)
        assert model.objective_ == pytest.approx(optimum, rel=1e-6)
        assert model.duality_gap_ <= 1e-8
    for k in np.flatnonzero(kernels == "linear"):
        assert_allclose(model.coef_[k], ws[k], atol=2e-3)
    is_missing = np.column_stack([np.isnan(view[:, 0]) for view in views])
    scores = model.view_decision_function(views)
    assert (np.isnan(scores) == is_missing).all()
    assert_allclose(model.decision_function(views), np.nanmean(scores, axis=1))


@pytest.fixture
def four_views(two_views):
    views, y, truth = two_views(n=120, n_labeled=36, widths=(4, 3, 5, 3), n_classes=3, shift=2)
    return with_holes(views, 0.3), y, truth


@pytest.mark.parametrize(
    "model",
    [
        SVM2K(C_eta="scale", tol=1e-10, probability=True),
        SVM2K(10, "scale", rank=3, normalize=True, tol=1e-10, probability=True),
        SVM2KCV(ranks=[5], tol=1e-9),
    ],
)
def test_permuting_the_views_changes_nothing(four_views, model):
    views, y, _ = four_views
    order = [2, 0, 3, 1]
    moved = [views[k] for k in order]
    scores, probabilities = (
        model.fit(views, y).view_decision_function(views),
        model.predict_proba(views),
    )
    assert scores.shape == (120, 3, 4)
    assert_allclose(
        model.fit(moved, y).view_decision_function(moved), scores[..., order], atol=5e-3
    )
    assert_allclose(model.predict_proba(moved), probabilities, atol=5e-3)


@pytest.mark.parametrize("model", [SVM2K(10, "scale", probability=True), SVM2KCV(ranks=[5])])
def test_a_row_is_predicted_alike_in_any_company_and_none_is_a_view_of_nan(four_views, model):
    views, y, truth = four_views
    together = model.fit(views, y).predict_proba(views)
    assert np.mean(together.argmax(axis=1) == truth) > 0.85
    for i in range(12):
        alone = [None if np.isnan(view[i, 0]) else view[[i]] for view in views]
        assert_allclose(model.predict_proba(alone)[0], together[i], atol=1e-9)


@pytest.mark.parametrize("rank", [None, 4])
@pytest.mark.parametrize("form", ["table", "frames", "sparse", "kernels", "stacked kernels"])
def test_holes_in_any_form(four_views, form, rank):
    views, y, _ = four_views
    settings = {"C": 10, "C_eta": 0.05, "gamma": 0.2, "rank": rank, "tol": 1e-10}
    expected = SVM2K(**settings).fit(views, y).decision_function(views)
    kernels = [np.exp(-0.2 * np.square(view[:, None] - view).sum(axis=2)) for view in views]
    X, more = {
        "table": (np.hstack(views), {"views": np.split(np.arange(15), [4, 7, 12])}),
        "frames": ([pd.DataFrame(view).astype("Float64") for view in views], {}),
        "sparse": ([sparse.csr_array(view) for view in views], {}),
        "kernels": (kernels, {"kernel": "precomputed"}),
        "stacked kernels": (np.dstack(kernels), {"kernel": "precomputed"}),
    }[form]
    assert_allclose(SVM2K(**settings, **more).fit(X, y).decision_function(X), expected, atol=1e-4)


def test_an_unlabeled_row_with_one_view_drops_out_even_under_a_cosine_kernel(two_views):
    (first, second), y, _ = two_views()
    lacks = np.isnan(y) & (np.arange(80) % 3 == 0)
    second = np.where(lacks[:, None], np.nan, second)

    def cosine(A, B):
        return A @ B.T / np.outer(np.linalg.norm(A, axis=1), np.linalg.norm(B, axis=1))

    holed = SVM2K(C_eta="scale", kernel=cosine).fit([first, second], y)
    dropped = SVM2K(C_eta="scale", kernel=cosine_similarity)
    dropped.fit([first[~lacks], second[~lacks]], y[~lacks])
    assert holed.C_eta_ == pytest.approx(0.3 * 20 / (60 - lacks.sum()))
    assert holed.objective_ == pytest.approx(dropped.objective_, rel=2e-6)


@pytest.mark.parametrize("widths", [(4, 3), (4, 3, 3)])
@pytest.mark.parametrize("model", [SVM2K(10, "scale", "linear", probability=True), SVM2KCV()])
def test_a_view_with_no_labeled_row_is_taught_by_the_others(two_views, model, widths):
    views, y, truth = two_views(n=300, widths=widths, shift=2.5)
    last = views[-1].copy()
    views[-1][~np.isnan(y)] = np.nan
    alone = [None] * (len(widths) - 1) + [last]
    assert model.fit(views, y).score(alone, truth) > 0.95
    assert np.mean(model.predict_proba(alone).argmax(axis=1) == truth) > 0.95


def test_the_search_teaches_a_view_the_class_that_it_never_saw_labeled(two_views):
    views, y, truth = two_views(n=150, n_labeled=18, widths=(4, 5, 4), n_classes=3, shift=3)
    whole = views[1].copy()
    views[1][y == 2] = np.nan
    assert SVM2KCV(ranks=[5]).fit(views, y).score([None, whole, None], truth) > 0.9


def test_without_agreement_such_a_view_learns_nothing_and_says_so(two_views):
    views, y, _ = two_views()
    views[1][~np.isnan(y)] = np.nan
    with pytest.warns(CollapseWarning, match=r"view 2.*only if C_eta > 0"):
        SVM2K(C_eta=0).fit(views, y)


def test_a_weight_is_a_repeated_row(two_views):
    views, y, _ = two_views(widths=(4, 3, 2))
    weights = np.random.default_rng(0).integers(0, 4, 80)
    model = SVM2K(C_eta="scale", gamma=0.2, tol=1e-10)
    expected = model.fit(views, y, weights).decision_function(views)
    model.fit([view.repeat(weights, axis=0) for view in views], y.repeat(weights))
    assert_allclose(model.decision_function(views), expected, atol=1e-4)


def test_the_search_ignores_labels_of_weight_zero(two_views):
    views, y, truth = two_views(n=200, n_labeled=60, shift=2.5)
    is_wrong = ~np.isnan(y) & (np.arange(200) % 5 < 3)
    spoilt = np.where(is_wrong, 1 - y, y)
    model = SVM2KCV().fit(views, spoilt, sample_weight=~is_wrong)
    assert model.score(views, truth) > 0.95
    assert model.best_score_ > 0.9


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda y: np.ones(20), "each of the 80 rows"),
        (lambda y: np.r_[1, -1, np.ones(78)], "negative, first at row 1"),
        (lambda y: y, "NaN"),
        (lambda y: y != 1, r"sample_weight.*\[0.0\]"),
    ],
)
def test_bad_weights_are_refused(two_views, weights, message):
    views, y, _ = two_views()
    with pytest.raises(ValueError, match=message):
        SVM2K().fit(views, y, weights(y))


def test_what_cannot_be_fitted_or_predicted_is_named(four_views):
    views, y, _ = four_views
    nowhere = [np.where(np.arange(120)[:, None] == 7, np.nan, view) for view in views]
    model = SVM2K(C_eta="scale").fit(views, y)
    for job, message in [
        (lambda: SVM2K().fit(nowhere, y), "Row 7 has no view"),
        (lambda: model.predict(nowhere), "Row 7 has no view"),
        (lambda: model.predict(views[:3]), "fitted with 4 views; got 3"),
        (lambda: SVM2K().fit([*views, np.full((120, 2), np.nan)], y), "Every row of view 5"),
        (lambda: SVM2K(C=(1, 2)).fit(views, y), "C takes one value, or 4"),
        (lambda: bounds.svm2k_complexity(model, views), "two views, and the model has 4"),
    ]:
        with pytest.raises(ValueError, match=message):
            job()


def test_the_bounds_refuse_rows_that_lack_a_view(two_views):
    views, y, _ = two_views()
    views = with_holes(views, 0.2)
    with pytest.raises(ValueError, match="that every row has"):
        bounds.svm2k_complexity(SVM2K().fit(views, y), views)


def test_a_row_that_lacks_a_view_gets_the_same_vote_in_any_company(four_views):
    views, y, _ = four_views
    model = SVM2K().fit(views, y)
    for i, together in enumerate(model.vote(views)[:12]):
        assert_allclose(model.vote([view[[i]] for view in views])[0], together)
