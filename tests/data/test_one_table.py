"""One table as people hold it: a single view, categories, empty cells, and fewer columns."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from svm2k import SVM2K, SVM2KCV, LabeledKFold, bounds, diagnose, predicted_gain

QUICK = {"Cs": [10], "ranks": [6], "cv": 2}
N = 120
TRUTH = np.arange(N) % 2
Y = np.where(np.arange(N) < 16, TRUTH, np.nan)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "mass": 3000 + 2000 * TRUTH + rng.normal(0, 400, N),
            "length": 0.4 + 0.1 * TRUTH + rng.normal(0, 0.02, N),
            "color": np.where((rng.random(N) < 0.9) == TRUTH, "red", "blue"),
        }
    )


@pytest.fixture
def numbers(frame):
    return pd.get_dummies(frame).to_numpy(float)


def scores(X, **params):
    return SVM2KCV(**QUICK, **params).fit(X, Y).decision_function(X)


def test_one_table_is_one_view(numbers):
    model = SVM2KCV().fit(numbers, Y)
    assert model.score(numbers, TRUTH) > 0.95
    assert_allclose(model.decision_function(numbers), model.decision_function([numbers]))
    assert_allclose(scores(numbers), scores([numbers]))
    best = SVM2K(**model.best_params_).fit(numbers, Y)
    assert_allclose(
        best.decision_function(numbers), model.estimators_[0].decision_function(numbers), atol=0.02
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"color": "category"}),
        lambda frame: frame.astype(object),
        lambda frame: frame.assign(color=frame.color + np.where(np.arange(N) % 3, "", " ")),
        lambda frame: frame.to_numpy(),
        lambda frame: pl.DataFrame(frame.to_dict("list")),
        lambda frame: pd.get_dummies(frame),
        lambda frame: pd.get_dummies(frame).to_numpy(float).tolist(),
        lambda frame: sparse.csr_array(pd.get_dummies(frame).to_numpy(float)),
        lambda frame: pd.Series(list(pd.get_dummies(frame).to_numpy(float))),
    ],
)
def test_every_form_of_the_table_gives_the_same_model(frame, numbers, form):
    assert_allclose(
        scores(form(frame), scaling="mixed"), scores(numbers, scaling="mixed"), atol=1e-6
    )


@pytest.mark.parametrize("as_given", [np.asarray, sparse.csr_array])
def test_an_empty_cell_gets_the_median_of_the_training_rows(numbers, as_given):
    numbers[[3, 50, 70], 0] = np.nan
    filled = np.where(np.isnan(numbers), np.nanmedian(numbers, axis=0), numbers)
    model = pickle.loads(pickle.dumps(SVM2KCV(**QUICK).fit(as_given(numbers), Y)))
    assert_allclose(model.decision_function(as_given(numbers[[3]])), scores(filled)[3], atol=1e-6)
    assert np.isnan(numbers[3, 0])


def test_a_new_or_missing_category_leaves_the_other_columns_to_decide(frame):
    model = SVM2KCV().fit(frame, Y)
    assert model.score(frame.assign(color="green"), TRUTH) > 0.9
    one_row = frame.iloc[[1]]
    assert_allclose(
        model.decision_function(one_row.assign(color=None)),
        model.decision_function(one_row.assign(color=" ")),
    )


def test_columns_are_matched_by_name(frame):
    model = SVM2KCV(**QUICK).fit(frame, Y)
    shuffled = frame[["color", "length", "mass"]].assign(note="new")
    assert_allclose(model.decision_function(shuffled), model.decision_function(frame))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([f"bird {i}" for i in range(N)], "'extra'.*too many for categories"),
        (["?", *map(str, range(N - 1))], "'extra'.*pd.to_numeric"),
        (Y, "'extra'.*labels themselves"),
        (["?", *range(N - 1)], "'extra'.*mixed"),
    ],
)
def test_a_column_that_is_no_feature_is_refused(frame, column, message):
    with pytest.raises(ValueError, match=message):
        SVM2KCV().fit(frame.assign(extra=column), Y)


def test_a_frame_without_a_views_columns_is_scored_by_the_other_views(frame):
    model = SVM2KCV(views=(["mass"], ["length", "color"]), **QUICK).fit(frame, Y)
    cheap = frame[["length", "color"]]
    expected = model.predict_proba([None, cheap])
    assert_allclose(model.predict_proba(cheap), expected)
    assert_allclose(model.predict_proba(frame.assign(mass=np.nan)), expected)
    with pytest.raises(ValueError, match=r"lacks the columns \['color'\] of view 2"):
        model.predict(frame[["mass", "length"]])


def test_it_ends_a_pipeline(frame):
    frame["note"] = np.where(TRUTH, "a heavy bird", "a light bird")
    columns = make_column_transformer(
        (StandardScaler(), ["mass", "length"]),
        (OneHotEncoder(), ["color"]),
        (TfidfVectorizer(), "note"),
    )
    pipeline = make_pipeline(columns, SVM2KCV(**QUICK))
    assert pipeline.fit(frame, Y).score(frame, TRUTH) > 0.95
    assert cross_val_score(pipeline, frame, Y, cv=LabeledKFold(2)).mean() > 0.9


def test_a_list_of_documents_is_one_view():
    rng = np.random.default_rng(0)
    words = np.array([[f"{topic}{i}" for i in range(20)] for topic in ("goal", "vote")])
    documents = [" ".join(rng.choice(words[label], 6)) for label in TRUTH]
    model = SVM2KCV(preprocess=TfidfVectorizer(), **QUICK).fit(documents, Y)
    assert model.predict(["vote3 vote7", "goal1 goal2"]).tolist() == [1, 0]


def test_diagnose_and_the_bounds_take_it(frame):
    frame.loc[5, "mass"] = np.nan
    model = SVM2KCV(**QUICK).fit(frame, Y)
    diagnosis = diagnose(model, frame, Y, cv=2)
    assert diagnosis.to_frame().accuracy.min() > 80
    assert "agreement" not in repr(diagnosis)
    assert "correlation" not in repr(diagnosis)
    assert not bounds.report(model, frame, Y).violations


def test_what_needs_two_views_says_so(numbers):
    with pytest.raises(ValueError, match="no views to agree"):
        SVM2K().fit(numbers, Y)
    with pytest.raises(ValueError, match="two views or more"):
        predicted_gain(numbers, Y)
