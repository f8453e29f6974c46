"""What the estimator computes."""

import pickle
import subprocess
import sys
import warnings

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.svm import SVC

from svm2k import SVM2K, CollapseWarning
from svm2k._estimators import svm2k as estimator
from svm2k.kernels import LowRankMap
from svm2k.problem import Problem
from svm2k.solvers import solve_interior_point, solve_smo

SOLVERS = ["smo", "interior-point", "cvxpy"]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("agreement", "epsilon"), [("unlabeled", 0), ("labeled", 0.1), ("all", 0.2)]
)
def test_fit_solves_the_problem_as_written_out_here(two_views, solver, agreement, epsilon):
    views, y, _ = two_views()
    L = ~np.isnan(y)
    U = {"unlabeled": ~L, "labeled": L, "all": L | ~L}[agreement]
    w, b = [cp.Variable(view.shape[1]) for view in views], cp.Variable(2)
    f = [views[k] @ w[k] + b[k] for k in range(2)]
    objective = 0.05 * cp.sum(cp.pos(cp.abs(f[0] - f[1])[U] - epsilon))
    for k, C in enumerate((2, 0.5)):
        hinge = cp.pos(1 - cp.multiply(2 * y[L] - 1, f[k][L]))
        objective += cp.sum_squares(w[k]) / 2 + C * cp.sum(hinge)
    optimum = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")

    settings = {"solver": solver, "agreement": agreement, "epsilon": epsilon, "tol": 1e-9}
    model = SVM2K((2, 0.5), 0.05, "linear", **settings).fit(views, y)
    assert model.solver_ == solver
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    assert model.duality_gap_ <= 1e-9
    assert_allclose(model.view_decision_function(views).T, [f[0].value, f[1].value], atol=1e-3)
    parts = model.weight_norms_ @ model.weight_norms_ / 2, model.xi_.sum(axis=1) @ (2, 0.5)
    assert sum(parts) + 0.05 * np.abs(model.eta_).sum() == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", laplacian_kernel])
@pytest.mark.parametrize("class_weight", [None, {0: 3}, "balanced"])
def test_without_agreement_each_view_is_an_svc(two_views, kernel, class_weight):
    views, y, _ = two_views(n=600, n_labeled=31)
    L = ~np.isnan(y)
    settings = {"kernel": kernel, "gamma": 0.3, "coef0": 1, "class_weight": class_weight}
    model = SVM2K(C=0.5, C_eta=0, tol=1e-10, **settings).fit(views, y)
    for view, scores in zip(views, model.view_decision_function(views).T, strict=True):
        svc = SVC(C=0.5, tol=1e-10, **settings).fit(view[L], y[L].astype(int))
        assert_allclose(scores, svc.decision_function(view), atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("settings", [{}, {"rank": 6}, {"solver": "interior-point"}])
def test_symmetries(two_views, seed, settings):
    views, y, _ = two_views(seed=seed)

    def scores(X, labels, C=(3, 0.03)):
        return SVM2K(C, tol=1e-10, **settings).fit(X, labels).view_decision_function(X)

    expected, order = scores(views, y), np.random.default_rng(seed).permutation(len(y))
    assert_allclose(scores(views[::-1], y, (0.03, 3))[:, ::-1], expected, atol=1e-4)
    assert_allclose(-scores(views, 1 - y), expected, atol=1e-4)
    assert_allclose(scores([v[order] for v in views], y[order]), expected[order], atol=1e-4)


@pytest.mark.parametrize("rank", [None, 5])
@pytest.mark.parametrize("map_rows", ["all", "unlabeled"])
def test_precomputed_kernels_give_the_same_model(two_views, rank, map_rows):
    (views, y, _), (new, _, _) = two_views(), two_views(n=9, seed=1)
    settings = {"rank": rank, "map_rows": map_rows, "gamma": 0.2, "tol": 1e-10}
    expected = SVM2K(**settings).fit(views, y).view_decision_function(new)
    model = SVM2K(kernel=("precomputed", "rbf"), **settings)
    model.fit([rbf_kernel(views[0], gamma=0.2), views[1]], y)
    scores = model.view_decision_function([rbf_kernel(new[0], views[0], gamma=0.2), new[1]])
    assert_allclose(scores, expected, atol=1e-5)


def test_full_rank_changes_nothing(two_views):
    views, y, _ = two_views()
    mapped = SVM2K(rank=1000).fit(views, y)
    assert mapped.objective_ == pytest.approx(SVM2K().fit(views, y).objective_, rel=2e-6)


def test_a_map_from_the_unlabeled_rows_ignores_the_labeled_ones(two_views):
    views, y, _ = two_views()
    model = SVM2K(rank=(4, 2), normalize=True, map_rows="unlabeled").fit(views, y)
    for view, rank, gram in zip(views, (4, 2), model.view_kernels(views), strict=True):
        mapped = LowRankMap(rank, normalize=True).fit(view[np.isnan(y)]).transform(view)
        assert_allclose(gram, mapped @ mapped.T, atol=1e-10)


def test_decision_rules(two_views):
    views, y, _ = two_views()
    model = SVM2K(C_eta=0.01).fit(views, np.where(np.isnan(y), None, np.where(y == 1, "b", "a")))
    f = model.view_decision_function(views)
    assert_allclose(model.decision_function(views), f.mean(axis=1))
    assert_array_equal(model.predict(views), np.where(f.sum(axis=1) > 0, "b", "a"))
    assert_array_equal(model.vote(views), np.sign(f).mean(axis=1))
    assert set(model.vote(views)) == {-1, 0, 1}
    assert_allclose(model.decision_function([None, views[1]]), f[:, 1])
    assert_array_equal(model.predict([views[0], None]), np.where(f[:, 0] > 0, "b", "a"))
    with pytest.raises(ValueError, match="view 2 is None"):
        model.vote([views[0], None])


def test_minus_one_and_plus_one_are_two_classes(two_views):
    views, y, truth = two_views(shift=3)
    assert SVM2K().fit(views, 2 * y - 1).score(views, 2 * truth - 1) > 0.95


def test_several_classes_are_one_against_the_rest(two_views):
    views, y, _ = two_views(n_classes=3, n_labeled=30)
    model = SVM2K(C=3, tol=1e-10).fit(views, y)
    assert model.view_decision_function(views).shape == (80, 3, 2)
    assert model.alpha_.shape == (3, 2, 30)
    for label in range(3):
        binary = SVM2K(C=3, tol=1e-10).fit(views, np.where(np.isnan(y), np.nan, y == label))
        scores = model.decision_function(views)[:, label]
        assert_allclose(scores, binary.decision_function(views), atol=1e-6)


def test_probabilities_approach_the_true_ones():
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < 0.3
    views = [rng.normal(size=(3000, 1)) + 1.5 * truth[:, None] for _ in range(2)]
    y = np.where(np.arange(3000) < 1000, truth, np.nan)
    model = SVM2K(kernel="linear", C_eta=0.01, probability=True).fit(views, y)
    evidence = [1.5 * view[:, 0] - 1.5**2 / 2 for view in views]
    for X, log_ratio in ((views, sum(evidence)), ([None, views[1]], evidence[1])):
        posterior = 1 / (1 + 7 / 3 * np.exp(-log_ratio))
        assert np.abs(model.predict_proba(X)[:, 1] - posterior).mean() < 0.03


def test_probabilities_of_several_classes_from_three_labels_each(two_views):
    views, y, truth = two_views(n_classes=3, n_labeled=9, shift=4)
    probabilities = SVM2K(C=10, probability=True).fit(views, y).predict_proba(views)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert log_loss(truth, probabilities) < np.log(3) / 2
    assert not hasattr(SVM2K(), "predict_proba")


@pytest.mark.parametrize("solver", SOLVERS)
def test_collapse_warns(two_views, solver):
    views, y, _ = two_views()
    with pytest.warns(CollapseWarning, match="view 1 and view 2.*Lower C_eta"):
        model = SVM2K(kernel="linear", C_eta=50, solver=solver).fit(views, y)
    assert model.objective_ == pytest.approx(2 * 20, rel=1e-6)


def test_predicting_a_single_class_warns(two_views):
    views, y, _ = two_views(n_labeled=21)
    with pytest.warns(CollapseWarning, match="same class"):
        model = SVM2K(C=0.01, C_eta=0.001).fit(views, y)
    assert set(model.predict(views)) == {0}


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_default_fit_to_clean_blobs_is_good(two_views, seed, n_classes):
    views, _, truth = two_views(n=1000, n_classes=n_classes, seed=seed, shift=2.5)
    y = np.where(np.arange(1000) < 40, truth, np.nan)
    with warnings.catch_warnings(action="error"):
        model = SVM2K(tol=1e-3).fit(views, y)
    if n_classes == 2:
        assert model.C_ == (1, 1)
        assert model.C_eta_ == pytest.approx(0.3 * 40 / 960)
    assert model.score(views, truth) > 0.85


def test_auto_chooses_by_the_number_of_columns(two_views):
    narrow, y, _ = two_views()
    wide = two_views(widths=(400, 400))[0]
    assert SVM2K(kernel="linear").fit(narrow, y).solver_ == "interior-point"
    assert SVM2K(rank=10).fit(narrow, y).solver_ == "interior-point"
    assert SVM2K(kernel="linear").fit(wide, y).solver_ == "smo"
    assert SVM2K(rank=(10, None)).fit(narrow, y).solver_ == "smo"


def test_warm_start_reuses_only_what_is_unchanged(two_views, monkeypatch):
    views, y, _ = two_views()
    learned, learn = [], estimator.learn_features
    model = SVM2K(warm_start=True).fit(views, y)

    def refit(**settings):
        cold = SVM2K(**model.set_params(**settings).get_params()).fit(views, y)
        learned.clear()
        assert model.fit(views, y).objective_ == pytest.approx(cold.objective_, rel=2e-6)
        assert_allclose(model.decision_function(views), cold.decision_function(views), atol=1e-2)
        return learned

    monkeypatch.setattr(estimator, "learn_features", lambda *a: learned.append(1) or learn(*a))
    assert refit() == []
    assert model.n_iter_ == 0
    assert refit(C_eta=0.2) == []
    assert refit(solver="interior-point") == []
    assert refit(gamma=(0.1, "scale")) == [1]
    views[1][:40] *= 2
    assert refit() == [1]
    assert len(pickle.dumps(model)) < 80 * 80 * 8


def test_warm_start_sees_a_precomputed_kernel_that_was_changed_in_place(two_views):
    views, y, _ = two_views()
    grams = [view @ view.T for view in views]
    model = SVM2K(kernel="precomputed", warm_start=True).fit(grams, y)
    grams[0] *= 0.01
    cold = SVM2K(kernel="precomputed").fit(grams, y)
    assert model.objective_ != pytest.approx(cold.objective_, rel=1e-2)
    assert model.fit(grams, y).objective_ == pytest.approx(cold.objective_, rel=2e-6)


@pytest.mark.parametrize("solver", ["smo", "interior-point"])
def test_a_badly_scaled_problem_stops_and_advises_scaling(two_views, solver):
    views, y, _ = two_views(n=40, shift=0.3)
    views = [1e10 + view for view in views]  # SVM2K would center these, and a Problem does not.
    order = np.argsort(np.isnan(y), kind="stable")
    problem = Problem.from_features(*(v[order] for v in views), 2 * y[order][:20] - 1, C_eta=0.01)
    with pytest.raises(ValueError, match="Scale the features"):
        {"smo": solve_smo, "interior-point": solve_interior_point}[solver](problem)


@pytest.mark.parametrize(
    "settings",
    [{"kernel": k} for k in ("linear", "rbf", "poly")] + [{"rank": 2, "kernel": "linear"}],
)
def test_overflow_is_an_error_that_advises_scaling(two_views, settings):
    views, y, _ = two_views()
    with pytest.raises(ValueError, match=r"[Ss]cale the features"):
        SVM2K(**settings).fit([views[0], 1e200 * views[1]], y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"C": (1, 2, 3)}, "C takes one value, or a pair"),
        ({"C2": -1}, r"C \(view 2\) must be a finite positive"),
        ({"C_eta": np.nan}, "C_eta, unless it is .scale., must be"),
        ({"kernel": ("rbf", "sigmoid")}, r"kernel \(view 2\)"),
        ({"gamma": "big"}, r"gamma \(view 1\)"),
        ({"rank": 0.5}, r"rank \(view 1\) must be a positive integer"),
        ({"solver": "libsvm"}, "'auto', 'smo', 'interior-point', 'cvxpy'"),
        ({"class_weight": {"cat": 2}}, "class_weight names"),
        ({"kernel": "chi2"}, "view 1 has negative"),
        ({"kernel": lambda A, B: A @ B.T + A[:, :1]}, "view 1 is not symmetric"),
        ({"kernel": ("rbf", lambda A, B: -A @ B.T)}, "view 2 is indefinite"),
        ({"kernel": lambda A, B: 1.0}, "expected shape"),
        ({"kernel": "poly", "degree": 2, "coef0": -5}, "view 1 is indefinite"),
    ],
)
def test_bad_settings_are_refused(two_views, settings, message):
    with pytest.raises(ValueError, match=message):
        SVM2K(**settings).fit(*two_views()[:2])


def test_a_failed_fit_leaves_the_last_model_whole(two_views):
    views, y, _ = two_views()
    model = SVM2K().fit(views, y)
    expected = model.decision_function(views)
    with pytest.raises(ValueError, match="negative"):
        model.set_params(kernel=("linear", "chi2")).fit(views, y)
    assert_array_equal(model.decision_function(views), expected)


@pytest.mark.filterwarnings("error")
def test_a_huge_exact_fit_is_announced_before_it_starts(two_views):
    views, y, _ = two_views(n=300_000, widths=(1, 1))
    with pytest.raises(UserWarning, match=r"300,000 rows takes minutes or hours.*`rank`"):
        SVM2K().fit(views, y)


@pytest.mark.parametrize(("n_rows", "what"), [(4000, "Gram matrix"), (9000, "exact kernel")])
def test_a_hessian_too_large_for_memory_is_refused(two_views, free_memory, n_rows, what):
    free_memory(1e8)
    views, y, _ = two_views(n=n_rows, widths=(30, 30))
    assert SVM2K().fit(views, y).duality_gap_ <= 1e-6
    with pytest.raises(MemoryError, match=rf"{what}.* GB .*`rank`"):
        SVM2K(C=100, C_eta=10).fit(views, y)


@pytest.mark.parametrize("solver", ["interior-point", "cvxpy"])
def test_a_problem_too_large_for_memory_is_refused(two_views, free_memory, solver):
    free_memory(4e9)
    views, y, _ = two_views(n=300_000, widths=(1, 1))
    with pytest.raises(MemoryError, match=r"300,000 rows.* GB .*`rank`"):
        SVM2K(solver=solver).fit(views, y)


@pytest.mark.parametrize("solver", ["smo", "interior-point"])
def test_verbose_shows_the_gap(two_views, capsys, solver):
    model = SVM2K(verbose=True, solver=solver).fit(*two_views()[:2])
    assert f"gap {model.duality_gap_:.1e}" in capsys.readouterr().err


def test_import_loads_no_heavy_package():
    code = "import sys; from svm2k import *; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "svm2k._estimators.svm2k" in loaded
    assert not {"cvxpy", "matplotlib", "skimage", "papermill"} & set(loaded)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_list_of_one_view_is_an_svc(two_views, kernel):
    (view, _), y, _ = two_views()
    model = SVM2K(C=2, kernel=kernel, gamma=0.3, tol=1e-10).fit([view], y)
    svc = SVC(C=2, kernel=kernel, gamma=0.3, tol=1e-10).fit(view[~np.isnan(y)], y[~np.isnan(y)])
    assert_allclose(model.decision_function([view]), svc.decision_function(view), atol=1e-3)
