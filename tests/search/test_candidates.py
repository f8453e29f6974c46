"""The search behaves alike on both sides of each limit on views, classes and labels."""

import numpy as np
import pytest

from svm2k import SVM2KCV
from svm2k._search.candidates import needs_pilot


def task(n_classes, rows_per_class=16, labels_per_class=3, n_views=2):
    rng, truth = np.random.default_rng(0), np.arange(n_classes * rows_per_class) % n_classes
    centers = 3 * rng.normal(size=(n_views, n_classes, 10))
    views = [center[truth] + rng.normal(size=(len(truth), 10)) for center in centers]
    return (
        views,
        np.where(np.arange(len(truth)) < labels_per_class * n_classes, truth, np.nan),
        truth,
    )


def candidates(views, y, **params):
    search = SVM2KCV(scaling="uniform", **params)
    data, _ = search._read_training_set(views, y, None, None, False)
    return search._candidates(data, search._choose_scalings(data))


def has_pilot(views, y, **params):
    data, _ = SVM2KCV()._read_training_set(views, y, None, None, False)
    return needs_pilot(data, candidates(views, y, **params))


def small_task(n_views, n_classes):
    return task(n_classes, rows_per_class=4, labels_per_class=2, n_views=n_views)[:2]


@pytest.mark.parametrize("average", [True, False])
@pytest.mark.parametrize("high_rank", [100, 101])
def test_one_view_teaches_another_the_classes_that_it_never_saw_labeled(high_rank, average):
    (first, second), y, truth = task(30, rows_per_class=10)
    holed = np.where((y < 15)[:, None], np.nan, second)
    model = SVM2KCV(ranks=[45, high_rank], Cs=[10], cv=2, average=average).fit([first, holed], y)
    assert model.score([None, second], truth) > 0.9


@pytest.mark.parametrize(
    ("n_views", "most_classes"), [(2, 26), (3, 23), (6, 18), (12, 14), (40, 9)]
)
def test_agreement_needs_a_pilot_beyond_one_size_of_search(n_views, most_classes):
    within, beyond = (small_task(n_views, most_classes + more) for more in (0, 1))
    assert [one.C_eta > 0 for one in candidates(*within)] == [
        False,
        False,
        True,
        True,
        False,
        False,
    ] * 2
    assert not has_pilot(*within)
    assert has_pilot(*beyond)


def test_the_limit_counts_each_view_at_its_own_rank():
    views, y = small_task(2, 30)
    assert not has_pilot(views, y, ranks=[10, (141, 10)])
    assert has_pilot(views, y, ranks=[10, (141, 11)])


def test_where_a_view_lacks_a_class_every_setting_of_a_small_search_agrees():
    views, y = small_task(2, 26)
    views[1][y == 0] = np.nan
    assert [one.C_eta > 0 for one in candidates(views, y)] == [True] * 16


def test_where_a_view_lacks_a_class_a_large_search_agrees_at_the_lowest_rank():
    views, y = small_task(2, 100)
    views[1][y == 0] = np.nan
    found = [(one.views[0].kernel, one.views[0].rank, one.C_eta) for one in candidates(views, y)]
    weakest = pytest.approx(0.3 * 10 * (200 / 200) * 20 / 100)
    assert found[:2] == [("rbf", 100, weakest), ("diffusion", 100, weakest)]
    assert found[2:] == [("rbf", 200, 0)] * 2 + [("diffusion", 200, 0)] * 2
    assert not has_pilot(views, y)


def test_the_change_of_solver_at_300_labels_changes_no_answer():
    views, _, truth = task(21, rows_per_class=20)
    few, many = (
        SVM2KCV(ranks=[8], C_etas=[0]).fit(views, np.where(np.arange(420) < n, truth, np.nan))
        for n in (300, 301)
    )
    assert few.estimators_[0].solver_ != many.estimators_[0].solver_
    assert np.mean(few.predict(views) == many.predict(views)) > 0.98


def test_a_default_search_on_few_classes_compiles_only_one_solver(monkeypatch):
    monkeypatch.delattr("svm2k.solvers._choice.starting_points")
    views, y, truth = task(3)
    assert SVM2KCV().fit(views, y).score(views, truth) > 0.9


def test_a_search_that_drops_agreement_is_its_own_version_without_agreement(monkeypatch):
    searched, search = [], SVM2KCV._search

    def counting(self, *arguments):
        searched.append(self)
        return search(self, *arguments)

    monkeypatch.setattr(SVM2KCV, "_search", counting)
    views, y = small_task(2, 27)
    model, separate = SVM2KCV(Cs=[1], cv=2)._fit_with_and_without_agreement(views, y, None)
    assert searched == [model]
    alone = SVM2KCV(Cs=[1], cv=2, C_etas=[0]).fit(views, y)
    np.testing.assert_allclose(separate.predict_proba(views), alone.predict_proba(views))
