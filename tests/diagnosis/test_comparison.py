import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import SVC

from svm2k import SVM2K, SVM2KCV, LabeledKFold, diagnose
from svm2k.diagnosis import Diagnosis
from svm2k_book.studies import gaussian_trial

VERSIONS = ["views joined", "without agreement", "without unlabeled rows", "the model"]


def sample(seed, n_rows=150, n_labeled=50, n_views=2):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=n_rows)
    X = [rng.normal(size=(n_rows, 4)) + np.outer(truth, [1.5, 0, 0, 0]) for _ in range(n_views)]
    return X, np.where(np.arange(n_rows) < n_labeled, truth, np.nan), truth


def test_the_simpler_versions_are_libsvms_on_the_same_folds():
    X, y, _ = sample(0)
    found = diagnose(SVM2K(kernel="linear", C_eta="scale"), X, y).is_right
    for train, test in LabeledKFold().split(None, y):
        labeled = train[train < 50]
        first, second, joined = (
            SVC(kernel="linear", tol=1e-8).fit(T[labeled], y[labeled]).decision_function(T[test])
            for T in (*X, np.hstack(X))
        )
        model = SVM2K(kernel="linear", C_eta="scale").fit([T[train] for T in X], y[train])
        own = model.decision_function([T[test] for T in X])
        scores = np.array([first, second, joined, first + second, first + second, own]).T
        assert np.array_equal(found.loc[test], (scores > 0) == y[test, None])
    assert list(found) == ["view 1 alone", "view 2 alone", *VERSIONS]


@pytest.mark.parametrize(
    ("model", "no_agreement", "has_holes"),
    [
        (SVM2K(C=10, C_eta=0.3, rank=5, normalize=True), {"C_eta": 0}, False),
        (SVM2K(C=10, kernel="diffusion", rank=5), {"C_eta": 0}, False),
        (SVM2K(C=1, C_eta=0.02, class_weight="balanced"), {"C_eta": 0}, True),
        (SVM2KCV(ranks=[4], cv=2), {"C_etas": [0]}, False),
    ],
)
def test_versions_that_share_work_predict_as_fits_of_their_own_do(model, no_agreement, has_holes):
    X, y, truth = sample(2, n_rows=210, n_labeled=150)
    y[(truth == 1) & (X[1][:, 1] > 0.5)] = np.nan
    y[:30] = 2
    for view in X:
        view[:30, 2] += 2
    if has_holes:
        X[1][(y == 0) & (np.arange(210) % 4 > 0)] = np.nan
    found = diagnose(model, X, y, cv=2).is_right
    apart = clone(model).set_params(**no_agreement)
    versions = {
        "view 2 alone": (apart, X[1:]),
        "without agreement": (apart, X),
        "the model": (model, X),
    }
    for train, test in LabeledKFold(2).split(None, y):
        for name, (version, views) in versions.items():
            has_a_view = ~np.isnan(views[0][:, 0])
            seen, new = train[has_a_view[train]], test[has_a_view[test]]
            version.fit([T[seen] for T in views], y[seen])
            is_right = version.predict([T[new] for T in views]) == y[new]
            assert np.array_equal(found.loc[new, name], is_right)


def test_the_interval_is_the_one_worked_by_hand():
    # 9 wins and 1 loss in 98 rows: 10 / 100 - 2 / 100 +- 1.96 sqrt((0.12 - 0.08^2) / 100).
    rival = ~np.isin(np.arange(98), range(9))
    is_right = pd.DataFrame(dict.fromkeys(VERSIONS, rival) | {"the model": np.arange(98) != 50})
    result = Diagnosis(is_right, np.ones(1))
    assert list(result.to_frame().iloc[0]) == pytest.approx([90.816, 8.163, 1.394, 14.606], 1e-3)
    assert "Yes: +8.2 points (+1.4 to +14.6)" in result.conclusion


def test_the_accuracy_gets_the_exact_binomial_interval():
    is_right = pd.DataFrame(dict.fromkeys(VERSIONS, np.arange(12) < 11))
    low, high = binomtest(11, 12).proportion_ci()
    assert f"{low:.0%} to {high:.0%}" in Diagnosis(is_right, np.ones(1)).conclusion


def test_the_intervals_cover_the_lead_on_new_rows():
    model, covered, widths = SVM2K(C=10, kernel="linear", C_eta="scale", tol=1e-3), [], []
    for seed in range(40):
        trial = gaussian_trial(seed, n_labeled=40, n_unlabeled=100)
        X, y = trial.rows(np.arange(140)), np.where(np.arange(140) < 40, trial.y[:140], np.nan)
        frame = diagnose(model, X, y, cv=3).to_frame().loc[["view 1 alone", "without agreement"]]
        leads, new = [], trial.rows(trial.fresh)
        for train, _ in LabeledKFold(3).split(None, y):
            own, apart = (
                SVM2K(**model.get_params() | {"C_eta": C_eta}).fit([T[train] for T in X], y[train])
                for C_eta in ("scale", 0)
            )
            guesses = own.predict(new), apart.predict([new[0], None]), apart.predict(new)
            accuracies = 100 * np.mean(guesses == trial.y[trial.fresh], axis=1)
            leads.append(accuracies[0] - accuracies[1:])
        lead = np.mean(leads, axis=0)
        covered.append((frame["low"] <= lead) & (lead <= frame["high"]))
        widths.append(frame["high"] - frame["low"])
    assert np.mean(covered) >= 0.9
    assert np.mean(widths) < 30


def test_few_labels_cannot_tell_and_many_can():
    X, y, _ = sample(0, n_labeled=12)
    assert diagnose(SVM2K(C_eta="scale"), X, y).conclusion.count("cannot tell") == 2
    X, y, _ = sample(0, 500, 250)
    collapsed = diagnose(SVM2K(1, kernel="linear", C_eta=100), X, y).conclusion
    assert "agreement help? No" in collapsed
    assert "view 1 alone, view 2 alone, views joined" in collapsed


def test_the_correlations_are_the_populations_and_not_chance_ones():
    rng = np.random.default_rng(0)
    rho = np.array([0.9, 0.5, *[0] * 28])
    first, own = rng.normal(size=(2, 3000, 30))
    X = [first @ rng.normal(size=(30, 30)), 1e3 * (rho * first + np.sqrt(1 - rho**2) * own)]
    y = np.where(np.arange(3000) < 20, first[:, 0] > 0, np.nan)
    found = diagnose(SVM2K(kernel="linear", C_eta=0, scaling="uniform"), X, y, cv=2)
    assert found.canonical_correlations == pytest.approx(rho, abs=0.08)
    assert abs(found.canonical_correlations[2:].mean()) < 0.02


def test_a_search_on_three_views_with_holes_and_a_view_without_labels():
    X, y, _ = sample(0, n_views=3)
    X[1][::4] = X[2][:50] = np.nan
    result = diagnose(SVM2KCV(ranks=[4], Cs=[1]), X, y, cv=2)
    frame = result.to_frame()
    assert list(frame.index) == [f"view {k} alone" for k in (1, 2, 3)] + VERSIONS
    assert frame.loc["view 3 alone", "accuracy"] < 65 < frame.loc[VERSIONS, "accuracy"].min()
    assert result.conclusion in repr(result)
    assert "<table" in result._repr_html_()
    figure = result.plot()
    assert {t.get_text() for t in figure.axes[0].get_yticklabels()} == set(frame.index[:-1])
    plt.close(figure)


def test_other_forms_of_the_same_input_give_the_same_table():
    X, y, _ = sample(1)
    settings = {"C_eta": "scale", "kernel": "linear"}
    plain = diagnose(SVM2K(**settings, class_weight={0: 1, 1: 3}), X, y).to_frame()
    names = np.where(np.isnan(y), "?", np.where(y > 0, "a", "b"))
    table = pd.DataFrame(np.hstack(X), columns=list("abcdefgh"))
    named = SVM2K(**settings, views=([*"abcd"], [*"efgh"]), unlabeled="?", class_weight={"a": 3})
    given = SVM2K(C_eta="scale", kernel="precomputed", class_weight={1: 3})
    pd.testing.assert_frame_equal(diagnose(given, [T @ T.T for T in X], y).to_frame(), plain)
    swapped = np.where(
        np.isnan(y), np.nan, 1 - y
    )  # "a" sorts first, and the folds follow the order
    expected = diagnose(SVM2K(**settings, class_weight={0: 3}), X, swapped).to_frame()
    pd.testing.assert_frame_equal(diagnose(named, table, names).to_frame(), expected)


def test_text_columns_are_vectorized_in_each_fold():
    _, y, truth = sample(0)
    frame = pd.DataFrame({"a": np.array(["cat purr", "dog bark"])[truth], "b": "the same"})
    model = SVM2K(C=10, C_eta=0, kernel="linear", views=("a", "b"), preprocess=TfidfVectorizer())
    accuracy = diagnose(model, frame, y).to_frame()["accuracy"]
    assert accuracy["view 1 alone"] == accuracy["views joined"] == 100 > 65 > accuracy.iloc[1]


def test_what_cannot_be_diagnosed_is_named():
    X, y, _ = sample(0)
    with pytest.raises(TypeError, match="got SVC"):
        diagnose(SVC(), X, y)
    with pytest.raises(ValueError, match="60 folds need 60 labeled rows"):
        diagnose(SVM2K(), X, y, cv=60)
