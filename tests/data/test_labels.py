import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

from svm2k import SVM2K, SVM2KCV, UnlabeledWarning
from svm2k._data.labels import labeled_accuracy, read_labels


@pytest.mark.parametrize(
    ("y", "unlabeled", "classes"),
    [
        ([1, -1, np.nan, 1], None, [-1, 1]),
        ([1, 0, None, 1], None, [0, 1]),
        (["yes", "no", np.nan, "yes"], None, ["no", "yes"]),
        ([True, False, pd.NA, True], None, [False, True]),
        (pd.Series([1, 0, pd.NA, 1], dtype="Int64"), None, [0, 1]),
        (pd.Series([True, False, pd.NA, True], dtype="boolean"), None, [False, True]),
        (pd.Series(["b", "a", None, "b"], dtype="string"), None, ["a", "b"]),
        (pd.Series(["b", "a", None, "b"], dtype="category"), None, ["a", "b"]),
        (pl.Series([1, 0, None, 1]), None, [0, 1]),
        (pl.Series(["b", "a", None, "b"], dtype=pl.Categorical), None, ["a", "b"]),
        (np.ma.array([1, 0, 7, 1], mask=[0, 0, 1, 0]), None, [0, 1]),
        (np.array([1, 0, -1, 1]), -1, [0, 1]),
        (np.array([1, -1, 0, 1]), 0, [-1, 1]),
        (["b", "a", "?", "b"], "?", ["a", "b"]),
        (["b", "a", " ?", "b"], "?", ["a", "b"]),
        (["b ", "a", " ", "\tb"], None, ["a", "b"]),
        (np.array(["b", "a", "", "b\N{NO-BREAK SPACE}"]), None, ["a", "b"]),
        ([" b", " a", None, " b"], None, [" a", " b"]),
        (np.array(["b", "a", -1, "b"], dtype=object), -1, ["a", "b"]),
        ([1.5, 0.5, np.nan, 1.5], None, [0.5, 1.5]),
    ],
)
def test_every_way_to_mark_an_unlabeled_row(y, unlabeled, classes):
    labels = read_labels(y, unlabeled)
    assert labels.is_labeled.tolist() == [True, True, False, True]
    assert labels.classes.tolist() == classes
    assert labels.codes.tolist() == [1, 0, 1]


def test_nan_stays_unlabeled_beside_a_named_marker():
    assert read_labels([0, 1, -1, np.nan], -1).is_labeled.tolist() == [True, True, False, False]


def test_minus_one_can_be_kept_as_a_class():
    assert read_labels([-1, 0, 1], np.nan).classes.tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("y", "unlabeled", "message"),
    [
        ([0, 1, -1], None, r"ambiguous.*unlabeled=-1.*unlabeled=np.nan"),
        ([0, 0, 0, 0, 1, 2, np.nan], None, "0 on 4 of 7 rows"),
        (np.array(["a", "b", np.nan]), None, "unlabeled='nan'"),
        (np.array(["a", "b", -1]), None, "unlabeled='-1'"),
        (np.array(["a", "b", -1]), -1, "matches no row.*unlabeled='-1'"),
        (["a", "b", -1], None, "holds int and str"),
        ([1, 1, None], None, "only one class, 1"),
        ([None, np.nan], None, "no labels"),
        ([0.1, 0.2, 0.3], None, "continuous"),
        ([0, 1, np.inf], None, "infinity"),
        ([[0, 1], [1, 0]], None, "1d array"),
    ],
)
def test_doubtful_labels_are_refused(y, unlabeled, message):
    with pytest.raises(ValueError, match=message):
        read_labels(y, unlabeled)


@pytest.mark.parametrize(
    "y",
    [
        ["none", "mild", "severe"],
        ["+", "-", "-"],
        [0, 99, 255],
        ["NA", "EU", "AS"],
        [-2, 0, 2],
        ["None", "Mild", "unknown"],
    ],
)
def test_honest_classes_are_kept(y):
    assert read_labels(y).classes.tolist() == sorted(set(y))


def test_accuracy_ignores_blanks_around_a_label():
    classes = np.array(["a", "b"])
    assert labeled_accuracy(np.array(["a", "b", "a"]), ["a ", " b", " "], classes, None) == 1


def test_accuracy_counts_labeled_rows_only():
    predicted, classes = np.array([0, 1, 1, 0]), np.array([0, 1])
    assert labeled_accuracy(predicted, [0, None, 0, np.nan], classes, None) == 0.5
    assert labeled_accuracy(predicted, [0, -1, 0, -1], classes, -1, [3, 9, 1, 9]) == 0.75


@pytest.mark.parametrize(
    ("y", "message"),
    [([0, -1], "ambiguous"), (["0", "1"], "classes are"), ([None, None], "LabeledKFold")],
)
def test_accuracy_refuses_labels_that_would_mislead(y, message):
    with pytest.raises(ValueError, match=message):
        labeled_accuracy(np.array([0, 1]), y, np.array([0, 1]), None)


@pytest.mark.parametrize("model", [SVM2K(C_eta="scale"), SVM2KCV(ranks=[3])])
@pytest.mark.parametrize("marker", ["?", "Unknown", "N/A", "unlabelled", "-", "none", -999, 99])
def test_an_unnamed_marker_is_refused_with_a_way_out_that_works(two_views, model, marker):
    views, y, truth = two_views(shift=3)
    classes = truth if isinstance(marker, int) else np.array(["cat", "dog"])[truth]
    labels = np.where(np.isnan(y), marker, classes)
    with pytest.raises(ValueError, match=re.escape(f"pass unlabeled={marker!r}")):
        model.fit(views, labels)
    assert clone(model).set_params(unlabeled=marker).fit(views, labels).score(views, classes) > 0.9


def test_a_marker_on_few_rows_draws_a_warning(two_views):
    views, y, _ = two_views(shift=3, n_labeled=50)
    with pytest.warns(UnlabeledWarning, match="on 30 of 80 rows.*pass unlabeled=2") as caught:
        SVM2K().fit(views, np.nan_to_num(y, nan=2))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("names", [[-1, 0, 1], ["None", "Mild", "?"], [-999, 99, 255]])
def test_beside_missing_values_every_label_is_a_class(two_views, names):
    views, y, truth = two_views(n_classes=3, shift=4)
    classes = np.array(names, dtype=object)[truth]
    model = SVM2K().fit(views, np.where(np.isnan(y), None, classes))
    assert model.classes_.tolist() == sorted(names)
    assert model.score(views, classes) > 0.9


@pytest.mark.parametrize("model", [SVM2K(C_eta=0), SVM2K(agreement="labeled")])
def test_a_fit_that_wants_no_unlabeled_rows_takes_every_label_for_a_class(two_views, model):
    views, _, _ = two_views()
    y = np.r_[[-1] * 60, [0, 1] * 10]
    assert model.fit(views, y).classes_.tolist() == [-1, 0, 1]


def test_a_marker_that_matches_no_row_is_refused_unless_nan_marks_some(two_views):
    views, y, truth = two_views()
    assert SVM2K(unlabeled=9).fit(views, y).classes_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="unlabeled=9 matches no row"):
        SVM2K(unlabeled=9).fit(views, truth)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "model", [SVM2K(C_eta=0), SVM2K(agreement="labeled"), SVM2KCV(C_etas=[0], unlabeled=np.nan)]
)
def test_full_labels_are_no_cause_for_warning_if_no_unlabeled_rows_are_asked_for(two_views, model):
    views, _, truth = two_views(shift=3)
    assert model.fit(views, truth).score(views, truth) > 0.95


@pytest.mark.parametrize(
    "marker",
    ["-", "\u2014", "not_labeled", "no label", "unassigned", "\\N", -100, -2, -32768, b"?", b""],
)
@pytest.mark.parametrize("has_blank", [False, True])
def test_other_markers_are_refused_until_they_are_named(marker, has_blank):
    first, second = {str: ("a", "b"), int: (0, 1), bytes: (b"a", b"b")}[type(marker)]
    y = [first, second, first, second, *[marker] * 10, *[None] * has_blank]
    with pytest.raises(ValueError, match="ambiguous"):
        read_labels(y)
    assert read_labels(y, unlabeled=marker).classes.tolist() == [first, second]
