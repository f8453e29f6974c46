import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from svm2k import SVM2K
from svm2k.bounds import coregularized_bound, report

ON_NEW_ROWS = {"margin bound", "co-regularized bound", "PAC-Bayes bound"}
ON_THESE_ROWS = {"transductive PAC-Bayes bound", "cluster proxy bound"}


@pytest.fixture(scope="module")
def data(two_views):
    views, truth = two_views(0, 120)
    return views, np.where(np.arange(120) % 4 == 2, truth, np.nan), truth


def fitted_report(X, y, positive_class=None, **settings):
    model = SVM2K(C_eta=0.03, **settings).fit(X, y)
    return report(model, X, y, positive_class=positive_class, n_draws=20)


def test_report_matches_the_calculators_and_the_truth(data):
    views, y, truth = data
    model = SVM2K(gamma=0.1, C_eta=0.03).fit(views, y)
    result = report(model, views, y, delta=0.1, n_draws=20, random_state=3)
    order = np.argsort(np.isnan(y), kind="stable")
    ordered = [X[order] for X in views]
    expected = coregularized_bound(
        *model.view_kernels(ordered),
        y[order][:30],
        model.view_decision_function(ordered).T,
        np.hypot(model.weight_norms_, model.intercept_),
        delta=0.1,
    )
    assert result["co-regularized bound"].terms == pytest.approx(expected.terms)
    error = np.mean((model.predict(views) != truth)[np.isnan(y)])
    for name in ("cluster proxy bound", "hold-out proxy bound"):
        assert error <= result[name].value < 0.3

    table = result.to_frame()
    assert list(table["status"]) == ["valid"] + ["as printed"] * 3 + ["valid"] * 6
    on_the_error = table.query("status == 'valid'").drop("repaired D")
    assert table["total"].iloc[0] == on_the_error["total"].min()
    assert repr(result).startswith(f"By the {table.index[0]}, {table['covers'].iloc[0]} is at")
    assert np.allclose(table.iloc[:, :4].sum(axis=1), table["total"])
    assert "<table" in result._repr_html_()
    assert "cannot see preprocessing outside the model" in repr(result)
    with pytest.raises(KeyError, match="margin bound"):
        result["margin"]


@pytest.mark.parametrize(
    ("settings", "broken"),
    [
        ({}, ON_NEW_ROWS | {"repaired D"}),
        ({"map_rows": "unlabeled"}, ON_THESE_ROWS | {"repaired D"}),
        ({"gamma": (0.1, "scale")}, ON_NEW_ROWS | {"repaired D"}),
        ({"kernel": "linear", "rank": 2}, ON_NEW_ROWS),
        ({"kernel": "linear", "scaling": "range"}, ON_NEW_ROWS),
        ({"kernel": "linear", "preprocess": StandardScaler()}, ON_NEW_ROWS),
        ({"kernel": "linear"}, set()),
        ({"gamma": "auto", "map_rows": "unlabeled"}, set()),
    ],
)
def test_report_names_the_broken_assumptions(data, settings, broken):
    result = fitted_report(*data[:2], **settings)
    assert set(result.violations) == broken
    assert set(result.to_frame().query("status == 'NOT VALID'").index) == broken
    assert all(reason in repr(result) for reason in result.violations.values())


def test_map_rows_unlabeled_really_ignores_the_labeled_rows(data):
    views, y, _ = data
    moved = [X * np.where(np.isnan(y), 1, 3)[:, None] for X in views]

    def kernel(X, map_rows):
        return SVM2K(C=10, rank=4, map_rows=map_rows, C_eta=0.01).fit(X, y).view_kernels(views)[0]

    assert np.allclose(kernel(views, "unlabeled"), kernel(moved, "unlabeled"))
    assert not np.allclose(kernel(views, "all"), kernel(moved, "all"))


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        ({"class_weight": "balanced"}, "class weights"),
        ({"agreement": "labeled", "epsilon": 0.1}, "agreement='labeled'"),
        ({"kernel": "linear"}, "repaired D is left out"),
    ],
)
def test_report_says_what_it_covers(data, settings, note):
    assert note in repr(fitted_report(*data[:2], **settings))


def test_named_columns_text_labels_and_precomputed_kernels_agree(data):
    views, y, _ = data
    plain = fitted_report(views, y, kernel="linear").to_frame()["total"]
    table = pd.DataFrame(np.hstack(views), columns=list("abcdef"))
    names = np.where(np.isnan(y), "?", np.where(y > 0, "yes", "no"))
    named = fitted_report(table, names, kernel="linear", views=([*"abc"], [*"def"]), unlabeled="?")
    given = fitted_report([X @ X.T for X in views], y, kernel="precomputed")
    assert np.allclose(named.to_frame()["total"], plain)
    assert np.allclose(given.to_frame()["total"], plain, atol=0.02)


def test_one_of_several_classes_can_be_named(data):
    views, y, _ = data
    three = np.where((y > 0) & (views[0][:, 1] > 0), 2, np.maximum(y, 0))
    result = fitted_report(views, three, positive_class=0, C=1)
    binary = fitted_report(views, -y, C=1)
    assert result["PAC-Bayes bound"].value == pytest.approx(binary["PAC-Bayes bound"].value, 1e-2)
    assert "0 against the rest" in repr(result)


def test_two_labels_are_enough_to_run(data):
    views, _, truth = data
    y = np.where(np.isin(np.arange(120), [truth.argmin(), truth.argmax()]), truth, np.nan)
    with pytest.warns(UserWarning, match="hold-out proxy is a constant.* too few rows"):
        result = fitted_report(views, y, C=100)
    assert "hold-out proxy is a constant" in repr(result)
    table = result.to_frame()
    assert (table.loc["margin bound":, "total"] > 0.5).all()


def test_other_labels_are_refused(data):
    views, y, truth = data
    model = SVM2K(C_eta=0.03).fit(views, y)
    for wrong in (truth, -y):
        with pytest.raises(ValueError, match="not the labels"):
            report(model, views, wrong)


def test_parameters_set_after_the_fit_change_nothing(data):
    views, y, _ = data
    model = SVM2K(C_eta="scale", gamma=["scale", 0.1]).fit(views, y)
    expected = repr(report(model, views, y, n_draws=5))
    model.gamma[0] = 0.1
    model.set_params(map_rows="unlabeled", kernel="linear", C=1e-3, epsilon=1, unlabeled=1)
    assert repr(report(model, views, y, n_draws=5)) == expected


def test_other_unlabeled_rows_are_refused(data):
    views, y, _ = data
    model = SVM2K(C_eta=0.03).fit(views, y)
    other = views[1].copy()
    other[np.isnan(y).argmax()] += 1
    with pytest.raises(ValueError, match="not the table that the model was fitted on"):
        report(model, [views[0], other], y)


def test_a_kernel_that_passed_the_fit_is_not_refused_but_flagged(two_views):
    views, truth = two_views(0, 320)
    y = np.where(np.arange(320) < 30, truth, np.nan)
    grams = [X @ X.T for X in views]
    rows = [101, 201, 301]  # neither in the fit's sample of the rows, nor near each other
    grams[0][rows, :] = grams[0][:, rows] = 0
    grams[0][np.ix_(rows, rows)] = [[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]
    model = SVM2K(kernel="precomputed").fit(grams, y)
    # The proxy's fit shuffles the rows, so it notices the fault only under some seeds.
    with pytest.warns(UserWarning, match="hold-out proxy is a constant.* not positive semi"):
        results = [report(model, grams, y, n_draws=5, random_state=seed) for seed in range(12)]
    result = results[0]
    assert list(result.to_frame().query("status == 'valid'").index) == ["hold-out proxy bound"]
    assert "negative eigenvalues" in result.violations["margin bound"]


def test_each_gram_matrix_is_checked_once(data, monkeypatch):
    seen = []
    monkeypatch.setattr("svm2k.bounds._arguments.low_rank_factor", seen.append)
    fitted_report(*data[:2])
    assert len(seen) == 2
