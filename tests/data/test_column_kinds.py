"""A column's dtype decides what it holds, in pandas and in polars alike."""

import datetime
import io
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import OneHotEncoder

from svm2k import SVM2K, SVM2KCV, bounds, diagnose

pytestmark = pytest.mark.filterwarnings("ignore:On .* held-out rows")
N = 150
TRUTH = np.arange(N) % 2
Y = np.where(np.arange(N) < 30, TRUTH, np.nan)
QUICK = {"Cs": [10], "ranks": [6], "cv": 2}


def honest_table(seed):
    """Columns of every kind with empty cells, in pandas, in polars, and encoded by hand."""
    rng = np.random.default_rng(seed)
    truth = np.r_[0, 1, 0, 1, rng.random(N - 4) < rng.uniform(0.1, 0.5)].astype(int)

    def with_gaps(values):
        return [None if rng.random() < 0.05 else value for value in values]

    columns = {
        "size": (rng.normal(size=N) + 2 * truth).tolist(),
        "count": with_gaps(rng.poisson(2 + 3 * truth).tolist()),
        "flag": with_gaps((rng.random(N) < 0.3).tolist()),
        "word": with_gaps(rng.choice(["x", "y", "None"], N, p=[0.7, 0.2, 0.1]).tolist()),
        "digits": rng.choice(["1", "2", "3+"], N).tolist(),
        "code": [f"0{value}" for value in rng.integers(rng.integers(2, 9), size=N)],
    }
    in_pandas = pd.DataFrame(columns).astype({"code": "category"})
    in_polars = pl.DataFrame(columns).cast({"code": pl.Categorical})
    numbers = in_pandas[["size", "count", "flag"]].astype(float)
    words = in_pandas[["word", "digits", "code"]].fillna({"word": "x"})
    by_hand = np.c_[
        numbers.fillna(numbers.median()), OneHotEncoder().fit_transform(words).toarray()
    ]
    return in_pandas, in_polars, by_hand, np.where(np.arange(N) < 40, truth, np.nan)


@pytest.mark.parametrize("seed", range(8))
def test_pandas_and_polars_give_the_model_of_the_table_encoded_by_hand(seed):
    in_pandas, in_polars, by_hand, y = honest_table(seed)
    expected = SVM2KCV(scaling="mixed", **QUICK).fit(by_hand, y).decision_function(by_hand)
    for fitted_to, new in (in_pandas, in_polars), (in_polars, in_pandas.convert_dtypes()):
        model = SVM2KCV(**QUICK).fit(fitted_to, y)
        assert model.scaling_ == ("mixed",)
        assert_allclose(model.decision_function(new), expected, atol=1e-3)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_of_another_kind_than_in_the_fit_is_refused_by_name(library):
    codes = np.array(["01", "02"])[TRUTH].tolist()
    table = library.DataFrame({"a": np.arange(N) % 7, "code": codes})
    model = SVM2KCV(**QUICK).fit(table, Y)
    assert model.score(table, TRUTH) == 1
    with pytest.raises(ValueError, match=r"'code'.* held text in fit, but here it holds numbers"):
        model.predict(library.DataFrame({"a": [1], "code": [2]}))
    with pytest.raises(ValueError, match=r"'a'.* held numbers in fit, but here it holds text"):
        model.predict(library.DataFrame({"a": ["?"], "code": ["02"]}))
    assert model.predict(library.DataFrame({"a": [None], "code": ["02"]})).tolist() == [1]


def test_categories_that_are_numbers_survive_a_csv_file():
    table = pd.DataFrame({"a": np.arange(N) % 7, "ward": pd.Categorical(10 + TRUTH)})
    table.loc[50, "ward"] = np.nan
    model, again = SVM2KCV(**QUICK).fit(table, Y), pd.read_csv(io.StringIO(table.to_csv()))
    assert_allclose(model.decision_function(again), model.decision_function(table))


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    "cell", [datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1), datetime.timedelta(1)]
)
@pytest.mark.parametrize("model", [SVM2K(C_eta=0), SVM2KCV()])
def test_dates_are_refused_by_name(library, cell, model):
    with pytest.raises(ValueError, match=r"'day'.* dates or times"):
        model.fit(library.DataFrame({"a": TRUTH * 1.5, "day": [cell] * N}), Y)


def test_categories_are_never_read_as_numbers():
    table = pl.DataFrame({"a": TRUTH * 1.5, "site": pl.Series(["10"] * N, dtype=pl.Categorical)})
    with pytest.raises(ValueError, match=r"columns \['site'\] are not numeric"):
        SVM2K(C_eta=0).fit(table, Y)


def test_the_indicators_of_many_categories_stay_sparse():
    rng, truth = np.random.default_rng(0), np.arange(20_000) % 2
    places = pd.Categorical(rng.integers(5000, size=20_000), categories=range(4500))
    table = pd.DataFrame({"a": rng.normal(size=20_000) + 4 * truth, "place": places})
    tracemalloc.start()
    model = SVM2KCV(**QUICK).fit(table, np.where(np.arange(20_000) < 30, truth, np.nan))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 4500 * 8 / 2
    assert model.score(table, truth) > 0.9


@pytest.mark.parametrize("encode", [lambda table: table, pd.get_dummies])
@pytest.mark.parametrize("seed", range(3))
def test_measurements_beside_a_category_are_not_taken_for_words(encode, seed):
    rng, (X, truth) = np.random.default_rng(seed), load_breast_cancer(return_X_y=True)
    table = pd.DataFrame((X / X.mean(axis=0))[:, :10]).add_prefix("x")
    table = encode(table.assign(site=rng.choice([f"s{i}" for i in range(50)], len(X))))
    model = SVM2KCV().fit(table, np.where(rng.random(len(X)) < 0.05, truth, np.nan))
    assert model.scaling_ != ("tf-idf",)
    assert model.score(table, truth) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_a_few_categories_is_learned_and_fairly_diagnosed(seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(3, size=(700, 3))
    truth, table = rng.integers(2, size=27)[cells @ [9, 3, 1]], pd.DataFrame(cells).astype(str)
    y = np.where(np.arange(700) < 250, truth, np.nan)
    model = SVM2KCV().fit(table, y)
    assert model.score(table, truth) > 0.95
    assert model.best_score_ > 0.9
    assert diagnose(model, table, y, cv=2).to_frame().accuracy.min() > 85


def test_refits_on_a_few_rows_keep_a_column_of_many_texts():
    table = pd.DataFrame(
        {"a": TRUTH + np.arange(N) / N, "site": [f"s{i // 2 % 40}" for i in range(N)]}
    )
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    y = np.where(np.arange(N) < 40, table.a >= 1, np.nan)
    model = SVM2KCV(**QUICK).fit(table[:120], y[:120])
    assert len(diagnose(model, table[:120], y[:120], cv=2).is_right) == 40
    assert bounds.report(model, table[:120], y[:120], spare=table[120:]).bounds


@pytest.mark.parametrize("model", [SVM2KCV(**QUICK), SVM2K(C_eta=0, scaling="mixed")])
@pytest.mark.parametrize(
    ("names", "marker"),
    [((1, 2), None), ((1, 2), 0), ((0, 1), -1), ((False, True), None), ("ab", None), ("ab", "?")],
)
@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_that_equals_y_is_refused(model, names, marker, library):
    y = [marker if np.isnan(code) else names[int(code)] for code in Y]
    table = library.DataFrame({"a": np.arange(N) / N, "target": y})
    with pytest.raises(ValueError, match="'target' of view 1 equals y"):
        model.set_params(unlabeled=marker).fit(table, y)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_so_it_is_in_an_array_but_not_if_one_row_differs(form):
    y = np.nan_to_num(Y + 1)
    X, model = np.c_[np.arange(N), y], SVM2K(C_eta=0, unlabeled=0)
    with pytest.raises(ValueError, match="Column 1 of view 1 equals y"):
        model.fit(form(X), y)
    X[-1, 1] = 1
    assert model.fit(form(X), y).classes_.tolist() == [1, 2]


def test_a_column_that_tells_which_rows_are_labeled_is_a_feature():
    year = np.where(np.isnan(Y), 2024, 2021 + np.arange(N) % 3)
    size = np.random.default_rng(0).normal(size=(N, 4)) + 3 * TRUTH[:, None]
    table = pd.DataFrame(size).add_prefix("x").assign(year=year)
    assert SVM2KCV().fit(table, Y).score(table, TRUTH) > 0.9


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("views", [(["a", "b"], "c"), (slice("a", "b"), slice("c", None))])
def test_further_columns_are_ignored_where_the_views_are_named(two_views, library, views):
    (first, second), y, _ = two_views(widths=(2, 1))
    columns = dict(zip("abc", np.c_[first, second].T, strict=True))
    model = SVM2K(views=views).fit(library.DataFrame(columns), y)
    extra = {"id": [f"row {i}" for i in range(80)], "y": y}
    found = model.decision_function(library.DataFrame(extra | dict(reversed(columns.items()))))
    assert_allclose(found, model.decision_function([first, second]))
    found = model.decision_function(library.DataFrame(extra | {"c": columns["c"]}))
    assert_allclose(found, model.decision_function([None, second]))


def test_a_category_of_booleans_is_not_matched_against_zeros_and_ones():
    table = pd.DataFrame({"a": np.arange(N) % 7, "flag": pd.Categorical(TRUTH == 1)})
    model = SVM2KCV(**QUICK).fit(table, Y)
    assert model.score(table.astype({"flag": bool}), TRUTH) == 1
    with pytest.raises(ValueError, match="held booleans in fit, but here it holds numbers"):
        model.predict(table.astype({"flag": int}))
