"""Every form of X gives the same model, and every malformed one an error that names the view."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from svm2k import SVM2K

NAMES = list("abcdefg")
MODELS = [{"kernel": "linear"}, {"kernel": "linear", "solver": "smo"}, {}, {"rank": 3}]


@pytest.fixture
def data(two_views):
    views, y, _ = two_views()
    return [np.round(4 * view + 30) for view in views], y


def scores(X, y, **settings):
    return SVM2K(C_eta=0.01, tol=1e-10, **settings).fit(X, y).view_decision_function(X)


@pytest.mark.parametrize("settings", MODELS)
@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        pl.DataFrame,
        lambda view: pd.DataFrame(view).astype("Int64"),
        np.ndarray.tolist,
        np.asfortranarray,
        lambda view: sparse.csr_matrix(view).todense(),
        sparse.coo_matrix,
        lambda view: sparse.csr_array(view.astype(np.uint8)),
        *[lambda view, t=t: view.astype(t) for t in ("u1", "f2", "f4", ">f8", "g", object)],
    ],
)
def test_the_form_of_a_view_changes_nothing(data, form, settings):
    views, y = data
    assert_allclose(
        scores([form(view) for view in views], y, **settings),
        scores(views, y, **settings),
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("form", "columns"),
    [
        (np.asarray, (slice(0, 4), slice(4, None))),
        (np.asarray, (range(4), [-3, -2, -1])),
        (np.asarray, (np.arange(7) < 4, np.arange(7) >= 4)),
        (lambda table: pl.DataFrame(table, schema=NAMES), (slice("a", "d"), NAMES[4:])),
        (lambda table: pd.DataFrame(table, columns=list("abcdabc")), (slice(4), slice(4, 7))),
        (sparse.csc_array, (slice(0, 4), [4, 5, 6])),
        (lambda table: pd.DataFrame(table, columns=NAMES), (NAMES[:4], pd.Index(NAMES[4:]))),
        (lambda table: pd.DataFrame(table, columns=NAMES), (slice("a", "d"), [4, 5, 6])),
        (lambda table: pd.DataFrame(table, columns=NAMES).assign(id="x"), (NAMES[:4], NAMES[4:])),
    ],
)
def test_views_as_columns_of_one_table(data, form, columns):
    views, y = data
    assert_allclose(scores(form(np.hstack(views)), y, views=columns), scores(views, y), atol=1e-6)


def test_named_columns_may_move(data):
    table = pd.DataFrame(np.hstack(data[0]), columns=NAMES)
    model = SVM2K(views=(NAMES[:4], NAMES[4:])).fit(table, data[1])
    assert model.feature_names_in_.tolist() == NAMES
    assert_allclose(model.decision_function(table[NAMES[::-1]]), model.decision_function(table))


def test_columns_by_position_may_not_move(data):
    table = pd.DataFrame(np.hstack(data[0]), columns=NAMES)
    model = SVM2K(views=(slice(4), slice(4, 7))).fit(table, data[1])
    with pytest.raises(ValueError, match=r"columns of view 1 differ.*'g' where 'a' was"):
        model.predict(table[NAMES[::-1]])


@pytest.mark.parametrize(
    "frame",
    [
        lambda table: pd.DataFrame(table, columns=NAMES[:6]),
        lambda table: pl.DataFrame(table, schema=NAMES[:6]),
        lambda table: pd.DataFrame(table, columns=range(2001, 2007)),
    ],
)
def test_reordered_columns_and_swapped_frames_are_refused(data, frame):
    table = frame(np.hstack(data[0])[:, 1:])
    first, second = (table[list(table.columns)[part]] for part in (slice(3), slice(3, 6)))
    model = SVM2K().fit([first, second], data[1])
    for X in ([second, first], [first[list(first.columns)[::-1]], second]):
        with pytest.raises(ValueError, match="columns of view 1 differ"):
            model.predict(X)


def test_a_slice_of_names_must_end_at_a_column(data):
    table = pd.DataFrame(np.hstack(data[0]), columns=NAMES)
    with pytest.raises(ValueError, match=r"view 2.*reach past X"):
        SVM2K(views=(slice("a", "d"), slice("e", "h"))).fit(table, data[1])


def test_integers_that_are_both_names_and_other_positions_are_refused(data):
    table = pd.DataFrame(np.hstack(data[0]), columns=range(1, 8))
    with pytest.raises(ValueError, match=r"view 1, \[1, 2\], are ambiguous"):
        SVM2K(views=([1, 2], [5, 6])).fit(table, data[1])


def with_entry(view, value):
    view = view.copy()
    view[5, 2] = value
    return view


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda a, b: [a, b[:-1]], r"view 1 has shape \(80, 4\) and view 2 has shape \(79, 3\)"),
        (lambda a, b: [a, None], "view 2 is None"),
        (lambda a, b: a, "`views` is None"),
        (lambda a, b: [a, b[:, 0]], "view 2"),
        (lambda a, b: [a, with_entry(b, np.nan)], "view 2, first at row 5, column 2"),
        (lambda a, b: [sparse.csr_array(with_entry(a, np.inf)), b], "view 1, first at row 5, col"),
        (lambda a, b: [a, pd.DataFrame(b).assign(name="x")], r"view 2, the columns \['name'\]"),
        (lambda a, b: [pd.DataFrame(a), pd.DataFrame(b)[::-1]], "indexes of view 1 and view 2"),
        (lambda a, b: [a[:-1], b[:-1]], "y has 80 entries but the views have 79 rows"),
    ],
)
def test_malformed_views_are_refused(data, spoil, message):
    with pytest.raises(ValueError, match=message):
        SVM2K().fit(spoil(*data[0]), data[1])


def test_labels_in_another_order_are_refused(data):
    views, y = [pd.DataFrame(view) for view in data[0]], pd.Series(data[1])
    with pytest.raises(ValueError, match="indexes of view 1 and y"):
        SVM2K().fit(views, y[::-1])
    with pytest.raises(ValueError, match="indexes of view 1 and y"):
        SVM2K().fit(views, y).score(views, y[::-1])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ((slice(4), [4, 9]), "columns of view 2"),
        ((slice(4), slice(7, 9)), "view 2 no columns"),
        ((slice(4), slice(4, 8)), "view 2.*reach past X, which has 7"),
        ((slice(-8, 4), slice(4, 7)), "view 1.*reach past X"),
        ((["a"], ["b"]), "view 1 are given by name"),
        ((), "`views` must list"),
    ],
)
def test_missing_columns_are_refused(data, columns, message):
    with pytest.raises(ValueError, match=message):
        SVM2K(views=columns).fit(np.hstack(data[0]), data[1])


def test_new_rows_of_the_wrong_shape_are_refused(data):
    views, y = data
    with pytest.raises(ValueError, match="4 columns in view 1"):
        SVM2K().fit(views, y).predict(views[::-1])
    grams = [rbf_kernel(view) for view in views]
    with pytest.raises(ValueError, match=r"view 2 has shape \(80, 5\).*\(n_test, 80\)"):
        SVM2K(kernel="precomputed").fit(grams, y).predict([grams[0], grams[1][:, :5]])


def peak_bytes(action):
    action()  # compiling allocates too
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("settings", [{"kernel": "linear"}, {"kernel": "rbf"}, {"rank": 5}])
def test_sparse_views_are_never_made_dense(settings):
    views = [sparse.random_array((200, 200_000), density=2e-4, random_state=k) for k in range(2)]
    y = np.where(np.arange(200) < 40, np.arange(200) % 2, np.nan)
    peak = peak_bytes(lambda: SVM2K(**settings).fit(views, y).predict(views))
    assert peak < 200 * 200_000 * 8 / 10


def test_memory_mapped_single_precision_is_not_copied(two_views, tmp_path):
    views, y, _ = two_views(n=60_000, n_labeled=200, widths=(40, 40))
    for k, view in enumerate(views):
        np.save(tmp_path / f"{k}.npy", view.astype(np.float32))
    mapped = [np.load(tmp_path / f"{k}.npy", mmap_mode="r") for k in range(2)]
    model = SVM2K(kernel="linear", C_eta=1e-4)
    assert peak_bytes(lambda: model.fit(mapped, y)) < 2 * mapped[0].nbytes
    in_columns = SVM2K(kernel="linear", C_eta=1e-4, views=(slice(40), slice(40, 80)))
    assert in_columns.fit(np.hstack(views), y).objective_ == pytest.approx(model.objective_, 1e-5)
