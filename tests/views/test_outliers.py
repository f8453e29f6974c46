"""No constant column, wild value or distant origin spoils a fit."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from svm2k import SVM2K, SVM2KCV, bounds
from svm2k._views.statistics import outlying_rows, with_wild_cells_pulled_in

MODELS = {
    "default": SVM2K(),
    "linear": SVM2K(kernel="linear"),
    "rbf map": SVM2K(10, rank=5, normalize=True),
    "linear map": SVM2K(10, kernel="linear", rank=2, normalize=True),
    "scaled": SVM2K(scaling="standard"),
    "search": SVM2KCV(ranks=[6], Cs=[10]),
}


@pytest.fixture(scope="module")
def task():
    """Only the first column of each view tells the classes apart. The first 30 rows are labeled."""
    rng, truth = np.random.default_rng(0), np.arange(200) % 2
    views = [rng.normal(size=(200, 4)) + np.outer(truth, [3, 0, 0, 0]) for _ in range(2)]
    return views, np.where(np.arange(200) < 30, truth, np.nan), truth


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("rows", "columns", "value"),
    [
        ([199], slice(None), -9999),
        ([199], [0], 1e6),
        (slice(190, None), [0], -999),
    ],
    ids=["a row", "a cell", "ten cells"],
)
def test_wild_values_leave_the_other_rows_well_classified(task, name, rows, columns, value):
    clean, y, truth = task
    views = [view.copy() for view in clean]
    views[0][np.ix_(np.arange(200)[rows], np.arange(4)[columns])] = value
    model = MODELS[name].fit(views, y)
    assert model.score(clean, truth) > 0.92
    assert model.score([clean[0], None], truth) > 0.85


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("change", [2024, 1.7040672e18, "far origin"])
def test_a_constant_column_or_a_far_origin_changes_nothing(task, name, form, change):
    views, y, _ = task
    expected = MODELS[name].fit(views, y).decision_function(views)
    if change != "far origin":
        moved = [form(np.c_[view, np.full(200, change)]) for view in views]
    else:
        moved = [form(views[0] + 1.7e9), form(views[1] - np.array([0, 1e6, 0, 0]))]
    assert_allclose(MODELS[name].fit(moved, y).decision_function(moved), expected, atol=0.02)


def test_the_coefficients_of_a_distant_view_are_in_its_own_coordinates(task):
    (first, second), y, _ = task
    model = SVM2K(kernel="linear").fit(views := [first + 1e6, second], y)
    by_hand = views[0] @ model.coef_[0] + model.intercept_[0]
    assert_allclose(model.view_decision_function(views)[:, 0], by_hand, atol=1e-6)


def test_a_distant_view_with_more_columns_than_rows_gets_the_same_map(two_views):
    views, y, _ = two_views(widths=(120, 3))
    model = SVM2K(kernel="linear", rank=3)
    expected, moved = model.fit(views, y).decision_function(views), [views[0] + 1e8, views[1]]
    assert_allclose(model.fit(moved, y).decision_function(moved), expected, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_wild_cells_are_judged_in_their_own_column_and_a_long_tail_is_not_wild(form):
    rng = np.random.default_rng(0)
    clean = np.c_[rng.normal(size=300), 1e5 * rng.normal(size=300), rng.lognormal(size=300)]
    table = clean.copy()
    table[[5, 6], 0] = 99999, -999
    assert not outlying_rows(form(table)).any()
    pulled = sparse.csr_array(with_wild_cells_pulled_in(form(table))).toarray()
    assert np.abs(pulled[:, 0]).max() < 4
    assert_allclose(np.delete(pulled, [5, 6], axis=0), np.delete(clean, [5, 6], axis=0), atol=1e-9)


def test_a_rare_class_that_only_a_huge_value_marks_is_still_learned(task):
    views, y, truth = task
    truth = np.where(np.arange(200) % 25 == 0, 2, truth)
    views = [np.c_[view, 1e4 * (truth == 2)] for view in views]
    predicted = SVM2KCV().fit(views, np.where(np.isnan(y), np.nan, truth)).predict(views)
    assert np.mean(predicted[truth == 2] == 2) == 1
    assert np.mean(predicted == truth) > 0.92


@pytest.mark.parametrize("period", [10, 20])
def test_outliers_that_come_at_regular_intervals_are_found(period):
    table = np.random.default_rng(0).normal(size=(101 * period, 3))
    table[::period] = -9999
    assert np.array_equal(outlying_rows(table), table[:, 0] == -9999)


@pytest.mark.parametrize("share", [0.4, 0.6, 0.8, 0.95])
def test_rows_that_stand_out_from_a_blank_background_are_no_outliers(share):
    rng = np.random.default_rng(0)
    truth = np.where(rng.random(600) < share, 0, rng.integers(1, 3, 600))
    signal = np.where(truth == 1, 1.0, -1.0)[:, None] + rng.normal(size=(2, 600, 6))
    views = list(np.where((truth == 0)[:, None], 0.02 * rng.normal(size=(2, 600, 6)), signal))
    views[0][-1] = -9999
    assert np.flatnonzero(outlying_rows(views[0], np.arange(600) < 300)).tolist() == [599]
    model = SVM2K().fit(views, np.where(np.arange(600) < 300, truth, np.nan))
    assert np.mean((model.predict(views) == truth)[truth > 0]) > 0.85


@pytest.mark.parametrize("share", [0.01, 0.07])
def test_a_code_for_missing_values_is_found(share):
    rng = np.random.default_rng(0)
    table, is_coded = rng.normal(size=(600, 6)), rng.random(600) < share
    table[is_coded, rng.integers(6, size=is_coded.sum())] = -999
    assert np.array_equal(outlying_rows(table), is_coded)


@pytest.mark.parametrize("value", [-9999, 1e12, 9.97e36])
@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "linear"},
        {"kernel": "linear", "solver": "smo"},
        {"kernel": "linear", "rank": 2},
        {"kernel": "poly", "coef0": 1},
    ],
)
def test_an_unbounded_kernel_ignores_a_wild_unlabeled_row_of_any_size(task, settings, value):
    clean, y, truth = task
    views = [view.copy() for view in clean]
    views[0][-1] = views[1][-1, 0] = value
    model = SVM2K(**settings).fit(views, y)
    assert model.score(clean, truth) > 0.92
    assert model.beta_.shape == (170,)
    assert model.beta_[-1] == 0


def test_a_long_tail_holds_no_outliers():
    X, _ = load_breast_cancer(return_X_y=True)
    assert not outlying_rows(X).any()
    assert not outlying_rows(X[:, 10:20]).any()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(10))
def test_the_rule_holds_cell_by_cell(form, seed):
    rng = np.random.default_rng(seed)
    table = rng.standard_cauchy((151, 8)) * (rng.random((151, 8)) < rng.random(8))
    is_labeled = rng.random(151) < 0.1
    pulled = sparse.csr_array(with_wild_cells_pulled_in(form(table), is_labeled)).toarray()
    for column, found in zip(table.T, pulled.T, strict=True):
        distances = np.abs(column - np.median(column))
        ordered = np.sort(distances[distances > 0])
        usual = ordered[math.ceil(0.9 * len(ordered)) - 1] if len(ordered) else 0
        reach = max(usual, distances[is_labeled].max())
        expected = np.where(distances > 10 * reach, reach, distances)
        assert_allclose(np.abs(found - np.median(column)), expected, atol=1e-9)


@pytest.mark.parametrize("model", [SVM2K(), SVM2KCV()])
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_class_with_large_values_is_found(model, seed):
    rng = np.random.default_rng(seed)
    truth, views = 1 * (np.arange(900) % 50 == 0), list(rng.normal(size=(2, 900, 4)))
    for view in views:
        view[truth == 1, 0] = rng.uniform(300, 1000, truth.sum())
    y = np.where(np.arange(900) < 300, truth, np.nan)
    predicted = model.fit(views, y).predict(views)[300:]
    assert np.mean(predicted[truth[300:] == 1]) > 0.8
    assert np.mean(predicted[truth[300:] == 0]) < 0.02


@pytest.mark.parametrize("settings", [{}, {"gamma": 0.5, "scaling": "standard"}])
def test_the_report_knows_when_the_labeled_rows_decided_what_is_an_outlier(task, settings):
    def is_valid(views, **more):
        model = SVM2K(**settings, **more).fit(views, y)
        report = bounds.report(model, views, y, n_draws=5)
        return "transductive PAC-Bayes bound" not in report.violations

    (first, second), y, _ = task
    wild = np.where(np.arange(200)[:, None] == 199, -9999, first)
    assert is_valid([first, second])
    assert not is_valid([wild, second])
    assert is_valid([wild, second], map_rows="all")


def test_a_warm_start_learns_again_when_an_outlier_gets_a_label(task):
    (first, second), y, truth = task
    views = [np.where(np.arange(200)[:, None] == 199, 500, first), second]
    more = np.where(np.arange(200) == 199, truth, y)
    warm = SVM2K(warm_start=True).fit(views, y).fit(views, more)
    assert_allclose(warm.objective_, SVM2K().fit(views, more).objective_, rtol=1e-4)


def test_the_empty_columns_of_a_sparse_table_are_never_made_dense():
    table = sparse.eye_array(500, 50_000, format="csr")
    tracemalloc.start()
    pulled = with_wild_cells_pulled_in(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert pulled is table
    assert peak < 20e6
