import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, cross_val_score

from svm2k import SVM2K, LabeledKFold

COLUMNS = slice(0, 5), slice(5, None)


def test_each_label_is_tested_once_and_unlabeled_rows_always_train(blobs):
    _, y, _ = blobs(n_classes=3, labels_per_class=8)
    folds = list(LabeledKFold(4).split(None, y))
    tested = np.concatenate([test for _, test in folds])
    assert sorted(tested) == np.flatnonzero(~np.isnan(y)).tolist()
    for train, test in folds:
        assert sorted([*train, *test]) == list(range(len(y)))
        assert np.bincount(y[test].astype(int)).tolist() == [2, 2, 2]


def test_every_training_fold_holds_every_class():
    y = np.array(["lone", "pair", "pair", None, *["many"] * 9])
    for train, test in LabeledKFold(5, unlabeled=np.nan).split(None, y):
        assert set(y[train]) == set(y)
        assert len(test) >= 2


@pytest.mark.parametrize(
    ("y", "marker"),
    [([0, 1, -1, 0, 1], -1), ([-1, 1, 0, -1, 1], 0), (pd.array([0, 1, None, 0, 1]), None)],
)
def test_markers(y, marker):
    folds = LabeledKFold(2, unlabeled=marker).split(None, y)
    assert sorted(row for _, test in folds for row in test) == [0, 1, 3, 4]


def test_folds_repeat_unless_the_seed_changes(blobs):
    def tests(**settings):
        return [test.tolist() for _, test in LabeledKFold(**settings).split(None, blobs()[1])]

    assert tests() == tests() != tests(random_state=1)


@pytest.mark.parametrize(
    ("n_splits", "y", "groups", "message"),
    [
        (1, [0, 0, 1, 1], None, "at least 2"),
        (5, [0, 0, 1, 1, None], None, "y has 4"),
        (2, [0, 0, 1, 1, -1], None, "unlabeled=-1"),
        (2, None, None, "y is None"),
        (2, [0, 0, 1, 1], [1, 1, 2, 2], "every class"),
        (2, [0, 0, 1, 1, None], [1, 2, 1, 2], "each of the 5 rows"),
        (2, [0, 0, 1, 1], ["a", "b", "a", None], "missing at row 3"),
    ],
)
def test_bad_input(n_splits, y, groups, message):
    with pytest.raises(ValueError, match=message):
        list(LabeledKFold(n_splits).split(None, y, groups))


def test_cross_val_score_equals_a_loop_over_the_folds(blobs):
    views, y, _ = blobs(labels_per_class=15, spread=2.5)
    X, model, cv = np.hstack(views), SVM2K(views=COLUMNS), LabeledKFold(3)
    by_hand = [np.mean(model.fit(X[a], y[a]).predict(X[b]) == y[b]) for a, b in cv.split(X, y)]
    assert cross_val_score(model, X, y, cv=cv, scoring="accuracy").tolist() == by_hand


@pytest.mark.filterwarnings("ignore::svm2k.CollapseWarning")
def test_grid_search_rejects_a_price_that_collapses(blobs):
    views, y, truth = blobs()
    model = SVM2K(kernel="linear", views=COLUMNS)
    search = GridSearchCV(model, {"C_eta": [5, 0.01]}, cv=LabeledKFold(), scoring="accuracy")
    search.fit(X := np.hstack(views), y)
    assert search.best_params_ == {"C_eta": 0.01}
    assert search.score(X, truth) > 0.95


def test_a_tested_group_has_no_row_in_training(blobs):
    views, y, _ = blobs(labels_per_class=15)
    groups = np.array([f"patient {i // 4}" for i in range(len(y))])
    folds = list(LabeledKFold(3).split(None, y, groups))
    assert sorted(row for _, test in folds for row in test) == np.flatnonzero(~np.isnan(y)).tolist()
    for train, test in folds:
        assert train.tolist() == np.flatnonzero(~np.isin(groups, groups[test])).tolist()
    model, X = SVM2K(views=COLUMNS), np.hstack(views)
    expected = cross_val_score(model, X, y, cv=folds).tolist()
    assert cross_val_score(model, X, y, groups=groups, cv=LabeledKFold(3)).tolist() == expected
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(model, X, y, params={"groups": groups}, cv=LabeledKFold(3))
    assert routed.tolist() == expected
