"""Text and categories as views, and the weights of linear views."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from svm2k import SVM2K, SVM2KCV, LabeledKFold

WORDS = np.array([["goal", "match", "team", "the", "a"], ["vote", "law", "party", "the", "a"]])


@pytest.fixture(scope="module")
def articles():
    rng, truth = np.random.default_rng(0), np.arange(90) % 2
    columns = {
        name: [" ".join(rng.choice(WORDS[c], length)) for c in truth]
        for name, length in (("title", 3), ("body", 9))
    }
    columns["desk"] = [str(rng.choice(WORDS[c])) for c in truth]
    columns["length"] = (100 * truth + rng.normal(900, 50, 90)).tolist()
    return columns, np.where(np.arange(90) < 16, truth, np.nan), truth


@pytest.mark.parametrize("form", ["pandas", "polars", "array", "lists", "series"])
def test_text_columns_equal_their_vectors(articles, form):
    columns, y, _ = articles
    texts = [columns["title"], columns["body"]]
    X, views = {
        "pandas": (pd.DataFrame(columns), ("title", "body")),
        "polars": (pl.DataFrame(columns), ("title", "body")),
        "array": (np.array(texts, dtype=object).T, (0, 1)),
        "lists": (texts, None),
        "series": ([pd.Series(texts[0]), pl.Series(texts[1])], None),
    }[form]
    vectorizer = TfidfVectorizer()
    model = SVM2K(views=views, preprocess=vectorizer).fit(X, y)
    vectors = [TfidfVectorizer().fit_transform(text) for text in texts]
    assert_allclose(model.decision_function(X), SVM2K().fit(vectors, y).decision_function(vectors))
    assert not hasattr(vectorizer, "vocabulary_")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("model", [SVM2K(C_eta="scale", kernel="linear"), SVM2KCV(ranks=[4])])
def test_text_categories_and_numbers_with_missing_cells(articles, frame, model):
    columns, y, truth = articles
    columns = {
        name: [None if (i + k) % 5 == 0 else value for i, value in enumerate(values)]
        for k, (name, values) in enumerate(columns.items())
    }
    model.set_params(
        views=("title", "body", ["desk"], ["length"]),
        preprocess=(CountVectorizer(), TfidfVectorizer(), OneHotEncoder(), StandardScaler()),
    )
    X = frame(columns)
    assert model.fit(X, y).score(X, truth) > 0.95
    assert np.isnan(model.view_decision_function(X)).sum(axis=0).tolist() == [18] * 4
    assert sorted(model.preprocess_[2].categories_[0]) == sorted(set(WORDS.ravel()))


def test_an_imputer_fills_cells_but_a_missing_row_stays_missing(two_views):
    (first, second), y, _ = two_views()
    first[3, 1], first[4] = np.nan, np.nan
    model = SVM2K(preprocess=(SimpleImputer(), None)).fit([first, second], y)
    assert np.argwhere(np.isnan(model.view_decision_function([first, second]))).tolist() == [[4, 0]]


def test_a_search_reaches_into_the_transformer(articles):
    columns, y, truth = articles
    model, X = SVM2K(views=("title", "body"), preprocess=TfidfVectorizer()), pd.DataFrame(columns)
    search = GridSearchCV(model, {"preprocess__max_features": [1, None]}, cv=LabeledKFold(2))
    assert search.fit(X, y).score(X, truth) > 0.95


@pytest.mark.parametrize(
    ("views", "preprocess", "message"),
    [
        (("title", "body"), None, r"(?s)view 1.*preprocess="),
        ((["title"], ["body"]), TfidfVectorizer(), "90 rows of view 1 into 1.*'title'"),
        (("desk", "desk"), OneHotEncoder(), r"(?s)view 1.*\['color'\]"),
        (("title", "body"), str.lower, "must be a transformer"),
    ],
)
def test_a_view_in_the_wrong_shape_is_explained(articles, views, preprocess, message):
    with pytest.raises(ValueError, match=message):
        SVM2K(views=views, preprocess=preprocess).fit(pd.DataFrame(articles[0]), articles[1])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("settings", [{"solver": "smo"}, {}, {"rank": 2}])
def test_coef_gives_the_scores(two_views, n_classes, settings):
    views, y, _ = two_views(n_classes=n_classes)
    model = SVM2K(C_eta="scale", kernel="linear", **settings).fit(views, y)
    for k, view in enumerate(views):
        centred = view - view.mean(axis=0) if "rank" in settings else view
        scores = centred @ model.coef_[k].T + model.intercept_[..., k]
        assert_allclose(scores, model.view_decision_function(views)[..., k], atol=1e-9)


def test_only_linear_views_have_coef(two_views):
    views, y, _ = two_views()
    assert SVM2K(kernel=("rbf", "linear")).fit(views, y).coef_[0] is None
    assert not hasattr(SVM2K().fit(views, y), "coef_")
    assert not hasattr(SVM2K(kernel="linear", rank=2, normalize=True).fit(views, y), "coef_")
