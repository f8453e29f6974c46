"""Copies of a row, and the rows of one group, never lie on both sides of a fold."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from svm2k import SVM2K, SVM2KCV, LabeledKFold, diagnose
from svm2k._data.groups import groups_of_copies

pytestmark = pytest.mark.filterwarnings("ignore:On .* held-out rows")
GROUPS = np.arange(80).repeat(3)


def noise(jitter=0.0):
    """Eighty rows that say nothing of their labels, each three times. Forty are labeled."""
    rng = np.random.default_rng(0)
    views = [rng.normal(size=(80, 20))[GROUPS] + jitter * rng.normal(size=(240, 20)) for _ in "12"]
    return views, np.where(GROUPS < 40, GROUPS % 2, np.nan)


@pytest.mark.parametrize(("jitter", "groups"), [(0, None), (0.01, GROUPS)])
def test_nothing_claims_to_have_learned_noise(jitter, groups):
    views, y = noise(jitter)
    assert SVM2KCV().fit(views, y, groups=groups).best_score_ < 0.72
    assert SVM2KCV().fit(views, y, groups=np.arange(240)).best_score_ > 0.85
    diagnosis = diagnose(SVM2K(C=10), views, y, groups=groups)
    assert diagnosis.to_frame().accuracy.max() < 72
    assert diagnosis.n_independent == 40
    model = SVM2K(C=10, probability=True).fit(views, y, groups=groups)
    assert model.predict_proba(views).max() < 0.9


def test_copies_are_found_in_precomputed_kernels():
    views, y = noise()
    kernels = [rbf_kernel(view) for view in views]
    assert diagnose(SVM2K(C=10, kernel="precomputed"), kernels, y).n_independent == 40


@pytest.mark.parametrize(
    "form",
    [
        lambda views: views,
        np.hstack,
        lambda views: np.hstack(views).tolist(),
        lambda views: sparse.coo_array(np.hstack(views)),
        lambda views: pl.DataFrame(views[0]),
        lambda views: pd.DataFrame({"text": views[0][:, 0].astype(str), "vector": list(views[1])}),
        lambda views: np.dstack([rbf_kernel(view) for view in views]),
    ],
)
def test_the_splitter_finds_copies_in_any_form_of_X(form):
    views, y = noise()
    folds = list(LabeledKFold(4).split(form(views), y))
    assert sorted(row for _, test in folds for row in test) == list(range(120))
    for train, test in folds:
        assert not set(GROUPS[train]) & set(GROUPS[test])


def test_where_every_row_is_one_of_a_few_copies_are_split_as_usual():
    y = np.where(np.arange(100) < 20, np.arange(100) % 2, np.nan)
    expected = [test.tolist() for _, test in LabeledKFold().split(None, y)]
    for X in (np.zeros(100), np.arange(100)[:, None] % 4):
        assert [test.tolist() for _, test in LabeledKFold().split(X, y)] == expected


def test_one_label_for_each_class_gives_no_score_however_often_it_is_repeated():
    views, _ = noise()
    y = np.where(GROUPS < 2, GROUPS, np.nan)
    assert np.isnan(SVM2KCV().fit(views, y).best_score_)
    with pytest.raises(ValueError, match="exact copies"):
        diagnose(SVM2K(), views, y, cv=2)


@pytest.mark.parametrize("seed", range(20))
def test_copies_stay_together_just_if_the_unlabeled_rows_are_not_copies_too(seed):
    rng = np.random.default_rng(seed)
    n_distinct, n_labeled = rng.integers(5, 300), rng.integers(60, 200)
    shares = rng.dirichlet(np.ones(n_distinct))
    X = rng.normal(size=(n_distinct, 3))[rng.choice(n_distinct, 1000, p=shares)]
    is_labeled = np.arange(1000) < n_labeled
    assert len(set(groups_of_copies([X], [False], is_labeled))) == 1000

    X[~is_labeled] = rng.normal(size=(1000 - n_labeled, 3))
    groups = groups_of_copies([X], [False], is_labeled)[is_labeled]
    is_copy = (X[is_labeled, None] == X[is_labeled]).all(axis=2)
    assert np.array_equal(groups[:, None] == groups, is_copy)


def test_rows_that_share_a_category_are_no_copies():
    (first, _), y = noise(jitter=1)
    category = np.eye(3)[np.arange(240) % 3]
    assert diagnose(SVM2K(C=10), [first, category], y, cv=2).n_independent == 120
