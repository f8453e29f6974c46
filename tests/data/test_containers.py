"""Data in the forms in which people hold it gives the scores of plain arrays."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, OneHotEncoder, StandardScaler

from svm2k import SVM2K, diagnose

NAMES = ("image", "text")


def scores(X, y, **settings):
    model = SVM2K(kernel="linear", C_eta="scale", **settings)
    return model.fit(X, y).decision_function(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
@pytest.mark.parametrize("layout", ["row", "column"])
def test_a_cell_array_from_matlab(two_views, layout):
    views, y, _ = two_views()
    cells, file = np.empty(2, dtype=object), io.BytesIO()
    cells[0], cells[1] = views[0], sparse.csc_array(views[1])
    scipy.io.savemat(file, {"X": cells, "y": y}, oned_as=layout)
    stored = scipy.io.loadmat(file)
    for X in stored["X"], stored["X"].ravel():
        assert_allclose(scores(X, stored["y"]), scores(views, y), atol=1e-4)


@pytest.mark.parametrize("preprocess", [None, StandardScaler()])
@pytest.mark.parametrize(
    "hold",
    [
        lambda cells: pd.DataFrame(cells),
        lambda cells: pd.DataFrame(cells).map(np.array, na_action="ignore"),
        lambda cells: pl.DataFrame(cells),
        lambda cells: pl.DataFrame(cells).with_columns(pl.col("text").list.to_array(3)),
    ],
)
def test_an_embedding_in_each_cell_and_none_where_it_is_missing(two_views, hold, preprocess):
    views, y, _ = two_views()
    cells = {name: view.tolist() for name, view in zip(NAMES, views, strict=True)}
    cells["text"][5], views[1][5] = None, np.nan
    frame, expected = hold(cells), scores(views, y, preprocess=preprocess)
    assert_allclose(scores(frame, y, views=NAMES, preprocess=preprocess), expected, atol=1e-6)
    columns = [frame[name] for name in NAMES]
    assert_allclose(scores(columns, y, preprocess=preprocess), expected, atol=1e-6)


def test_a_model_whose_transformer_was_fitted_to_whole_cells_still_gets_them(
    two_views, monkeypatch
):
    views, y, _ = two_views()
    frame = pd.DataFrame(dict(zip(NAMES, map(list, views), strict=True)))
    model = SVM2K(kernel="linear", C_eta="scale", views=NAMES)
    model.set_params(preprocess=FunctionTransformer(np.stack))
    with monkeypatch.context() as patch:  # Earlier releases did not unpack the cells.
        patch.setattr("svm2k._data.layout.with_vectors_unpacked", lambda part, *_, **__: part)
        model.fit(frame, y)
    assert_allclose(model.decision_function(frame), scores(views, y), atol=1e-6)


def test_an_embedding_beside_plain_columns(two_views):
    (first, second), y, _ = two_views()
    frame = pd.DataFrame({"image": list(first[:, :3]), "age": first[:, 3], "text": list(second)})
    views = (["image", "age"], "text")
    assert_allclose(scores(frame, y, views=views), scores([first, second], y), atol=1e-6)
    assert len(diagnose(SVM2K(C_eta="scale", views=views), frame, y, cv=2).is_right) == 20


@pytest.mark.parametrize("preprocess", [None, StandardScaler()])
def test_two_level_columns(two_views, preprocess):
    views, y, _ = two_views()
    frame = pd.concat(dict(zip(NAMES, map(pd.DataFrame, views), strict=True)), axis=1)
    expected = scores(views, y, preprocess=preprocess)
    for key in NAMES, (["image"], list(frame.columns[4:])), (slice(4), [4, 5, 6]):
        assert_allclose(scores(frame, y, views=key, preprocess=preprocess), expected, atol=1e-6)


def test_a_frozen_transformer_is_used_as_it_is(two_views):
    views, y, _ = two_views()
    scalers = [StandardScaler().fit(3 * view + 1) for view in views]
    scaled = [scaler.transform(view) for scaler, view in zip(scalers, views, strict=True)]
    found = scores(views, y, preprocess=tuple(map(FrozenEstimator, scalers)))
    assert_allclose(found, scores(scaled, y), atol=1e-6)


@pytest.mark.parametrize("is_ragged", [True, False])
def test_lists_of_tokens(two_views, is_ragged):
    views, y, _ = two_views()
    tokens = [
        [[f"w{j}{x > 0}" for j, x in enumerate(row) if x > 0 or not is_ragged] for row in view]
        for view in views
    ]
    vectorizer = make_pipeline(TfidfVectorizer(analyzer=list), Normalizer())
    expected = scores([vectorizer.fit_transform(documents) for documents in tokens], y)
    assert_allclose(scores(tokens, y, preprocess=vectorizer), expected, atol=1e-6)
    for frame in pd.DataFrame, pl.DataFrame:
        table = frame(dict(zip(NAMES, tokens, strict=True)))
        assert_allclose(scores(table, y, views=NAMES, preprocess=vectorizer), expected, atol=1e-6)


def test_lists_of_categories_stay_a_table(two_views):
    views, y, _ = two_views()
    words = [np.where(view > 0, "up", "down") for view in views]
    found = scores([view.tolist() for view in words], y, preprocess=OneHotEncoder())
    assert_allclose(found, scores(words, y, preprocess=OneHotEncoder()), atol=1e-6)


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "row 7, column 'c'"), ("tall", "Column 'c' of view 1")]
)
def test_a_message_names_the_column(two_views, value, message):
    views, y, _ = two_views()
    frame = pd.DataFrame(views[0], columns=list("abcd"))
    spoilt = frame.assign(c=frame["c"].mask(frame.index == 7, value))
    with pytest.raises(ValueError, match=message):
        scores([spoilt, views[1]], y)
    with pytest.raises(ValueError, match=message):
        SVM2K().fit([frame, views[1]], y).predict([spoilt, views[1]])


def test_embeddings_of_unequal_lengths_name_their_column():
    frame = pd.DataFrame({"image": [[1, 2], [3]], "text": [[1], [2]]})
    with pytest.raises(ValueError, match="column 'image' of view 1 have from 1 to 2"):
        scores(frame, [0, 1], views=NAMES)


@pytest.mark.parametrize("widths", [(4, 3), (4, 4)])
@pytest.mark.parametrize("turned", [{0}, {1}, {0, 1}])
def test_transposed_views_are_told_so(two_views, widths, turned):
    views, y, _ = two_views(widths=widths)
    with pytest.raises(ValueError, match="transpose"):
        scores([view.T if k in turned else view for k, view in enumerate(views)], y)


@pytest.mark.parametrize("spelling", [str, int])
def test_repeated_column_names_are_refused_with_a_way_out_that_works(two_views, spelling):
    views, y, _ = two_views()
    frames = [pd.DataFrame(view).rename(columns=spelling) for view in views]
    table = pd.concat(frames, axis=1)
    with pytest.raises(ValueError, match="more than one column named"):
        scores(table, y, views=[list(frame) for frame in frames])
    assert_allclose(scores(table, y, views=(slice(4), range(4, 7))), scores(views, y), atol=1e-6)


@pytest.mark.parametrize(
    "hold",
    [
        list,
        lambda cells: pd.Series(cells).to_numpy(),
        lambda cells: pd.Series([cell if cell is None else cell[None] for cell in cells]),
    ],
)
def test_embeddings_in_a_list_an_array_of_objects_or_one_row_matrices(two_views, hold):
    views, y, _ = two_views()
    cells = [list(view.copy()) for view in views]
    cells[1][5], views[1][5] = None, np.nan
    assert_allclose(scores(list(map(hold, cells)), y), scores(views, y), atol=1e-6)


def test_a_column_of_embeddings_that_are_all_missing_is_a_missing_view(two_views):
    views, y, _ = two_views()
    model = SVM2K().fit([pd.Series(list(view)) for view in views], y)
    found = model.decision_function([pd.Series([None]), pd.Series([views[1][0]])])
    assert_allclose(found, model.decision_function([None, views[1][:1]]))
