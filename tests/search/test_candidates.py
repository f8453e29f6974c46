"""The search behaves alike on both sides of each limit on classes and labels."""

import numpy as np
import pytest

from svm2k import SVM2KCV


def task(n_classes, rows_per_class=16, labels_per_class=3):
    rng, truth = np.random.default_rng(0), np.arange(n_classes * rows_per_class) % n_classes
    centers = 3 * rng.normal(size=(2, n_classes, 10))
    views = [center[truth] + rng.normal(size=(len(truth), 10)) for center in centers]
    return (
        views,
        np.where(np.arange(len(truth)) < labels_per_class * n_classes, truth, np.nan),
        truth,
    )


def candidates(views, y):
    search = SVM2KCV(scaling="uniform")
    data, _ = search._read_training_set(views, y, None, None, False)
    return search._candidates(data, search._choose_scalings(data))


@pytest.mark.parametrize("n_classes", [20, 21])
def test_one_view_teaches_another_the_classes_that_it_never_saw_labeled(n_classes):
    (first, second), y, truth = task(n_classes)
    holed = np.where((y < n_classes // 2)[:, None], np.nan, second)
    model = SVM2KCV(ranks=[30], Cs=[10], cv=2).fit([first, holed], y)
    assert model.score([None, second], truth) > 0.9


def test_agreement_fades_with_the_classes_but_never_where_a_view_needs_it():
    n_agreeing = {}
    for n_classes in (2, 20, 21, 30, 50, 100):
        views, y, _ = task(n_classes, rows_per_class=4, labels_per_class=2)
        n_agreeing[n_classes] = sum(candidate.C_eta > 0 for candidate in candidates(views, y))
        views[1][y == 0] = np.nan
        teaching = candidates(views, y)
        assert all(candidate.C_eta > 0 for candidate in teaching)
        assert {candidate.views[0].kernel for candidate in teaching} == {"rbf", "diffusion"}
    assert teaching[0].C_eta == pytest.approx(0.3 * 10 * (200 / 200) * 20 / 100)
    assert n_agreeing == {2: 4, 20: 4, 21: 4, 30: 2, 50: 1, 100: 0}


def test_the_change_of_solver_at_300_labels_changes_no_answer():
    views, _, truth = task(21, rows_per_class=20)
    few, many = (
        SVM2KCV(ranks=[8], C_etas=[0]).fit(views, np.where(np.arange(420) < n, truth, np.nan))
        for n in (300, 301)
    )
    assert few.estimators_[0].solver_ != many.estimators_[0].solver_
    assert np.mean(few.predict(views) == many.predict(views)) > 0.98


def test_a_default_search_on_few_classes_compiles_only_one_solver(monkeypatch):
    monkeypatch.delattr("svm2k.solvers._choice.solve_smo")
    views, y, truth = task(3)
    assert SVM2KCV().fit(views, y).score(views, truth) > 0.9
