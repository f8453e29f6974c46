"""The report withdraws its bounds if, and only if, the rows were not sampled at random."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

from svm2k import SVM2K, SVM2KCV
from svm2k.bounds import report

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N_ROWS, N_LABELED = 400, 60


def gaussians(rng, n_rows=N_ROWS, shares=(0.7, 0.2, 0.1)):
    truth = rng.choice(len(shares), n_rows, p=shares)
    return [2 * np.eye(5)[truth] + rng.normal(size=(n_rows, 5)) for _ in range(2)], truth


def real(name):
    X, truth = {"cancer": load_breast_cancer, "digits": load_digits}[name](return_X_y=True)
    rows = np.random.default_rng(0).permutation(len(X))[:500]
    return np.hsplit(scale(X[rows]), 2), truth[rows]


def reported(X, truth, labeled, model=None, **options):
    y = np.where(np.isin(np.arange(len(truth)), labeled), truth, np.nan)
    model = SVM2K(C_eta="scale") if model is None else model
    return report(model.fit(X, y), X, y, n_draws=5, **options)


def is_withdrawn(result):
    return "valid" not in set(result.to_frame()["status"])


def at_random(views, truth, rng):
    return rng.permutation(len(truth))[:N_LABELED]


def stratified(views, truth, rng):
    classes = [np.flatnonzero(truth == label) for label in np.unique(truth)]
    return np.hstack([rng.permutation(rows)[: round(0.15 * len(rows))] for rows in classes])


def clearest(views, truth, rng):
    X = np.hstack(views)
    clarity = LogisticRegression(C=0.01).fit(X, truth).predict_proba(X)[range(len(X)), truth]
    classes = [np.flatnonzero(truth == label) for label in np.unique(truth)]
    return np.hstack([rows[np.argsort(-clarity[rows])[: len(rows) // 7]] for rows in classes])


def top_of_a_sorted_table(views, truth, rng):
    return np.argsort(views[0][:, 4])[:N_LABELED]


def one_cluster(views, truth, rng):
    return np.argsort(np.linalg.norm(views[1] - views[1][3], axis=1))[: 2 * N_LABELED : 2]


def test_a_bound_below_the_true_error_is_not_called_valid():
    rng = np.random.default_rng(0)
    truth = np.arange(800) % 2
    views = [rng.normal(size=(800, 5)) + 0.5 * truth[:, None] for _ in range(2)]
    labeled, model = clearest(views, truth, rng), SVM2K(C_eta="scale", kernel="linear")
    result = reported(views, truth, labeled, model)
    error = np.mean(np.delete(model.predict(views) != truth, labeled))
    assert result["hold-out proxy bound"].value < error
    assert set(result.to_frame()["status"]) == {"NOT VALID", "as printed"}
    assert repr(result).startswith("No bound is valid")
    assert "is at most" not in repr(result) + result._repr_html_()
    assert all("uniformly at random" in reason for reason in result.violations.values())


@pytest.mark.parametrize("scheme", [clearest, top_of_a_sorted_table, one_cluster])
@pytest.mark.parametrize("name", ["gaussians", "cancer", "digits"])
def test_biased_labels_leave_no_valid_bound(name, scheme):
    rng = np.random.default_rng(0)
    views, truth = gaussians(rng) if name == "gaussians" else real(name)
    model = SVM2KCV(kernel="rbf", ranks=[20], Cs=[1], cv=2)
    assert is_withdrawn(reported(views, truth, scheme(views, truth, rng), model))


def test_equal_numbers_from_unequal_classes_leave_no_valid_bound():
    views, truth = gaussians(np.random.default_rng(0))
    labeled = np.hstack([np.flatnonzero(truth == label)[:20] for label in range(3)])
    assert is_withdrawn(reported(views, truth, labeled))


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("n_repeated", [30, 200])
def test_copies_that_are_labeled_together_leave_no_valid_bound(n_repeated, noise):
    rng = np.random.default_rng(0)
    views, truth = gaussians(rng, 200)
    rows = np.r_[np.arange(n_repeated).repeat(2), n_repeated:200]
    views = [view[rows] + noise * rng.normal(size=(len(rows), 5)) for view in views]
    assert is_withdrawn(reported(views, truth[rows], np.arange(N_LABELED)))


def test_labels_only_on_complete_rows_leave_no_valid_bound():
    rng = np.random.default_rng(0)
    views, truth = gaussians(rng)
    views[1][N_LABELED::3] = np.nan
    assert is_withdrawn(reported(views, truth, np.arange(N_LABELED)))


def test_a_difference_that_no_mean_or_variance_shows_is_found():
    rng = np.random.default_rng(0)
    views, truth = gaussians(rng, 600)
    is_on_the_diagonal = views[0][:, 3] * views[0][:, 4] > 0
    assert is_withdrawn(reported(views, truth, np.flatnonzero(is_on_the_diagonal)[:200]))


def in_form(form, views, truth, rng):
    """The training rows, the spare rows and the settings. All rows after N_ROWS are spare."""
    settings = {}
    if form == "sparse":
        views = [sparse.csr_array(np.maximum(view, 0)) for view in views]
    elif form == "precomputed":
        views = [rbf_kernel(view, view[:N_ROWS], gamma=0.3) for view in views]
        settings = {"kernel": "precomputed"}
    elif form == "missing":
        lacks = rng.integers(5, size=(len(truth), 1))
        views = [np.where(lacks == k, np.nan, view) for k, view in enumerate(views)]
    elif form == "text":
        # Each text has a word of its own, which a vocabulary knows only if it was learned from it.
        views = [
            pd.Series(
                f"own{i} " + " ".join(f"w{j}x{int(value + 9)}" for j, value in enumerate(row))
                for i, row in enumerate(view)
            )
            for view in views
        ]
        settings = {"preprocess": TfidfVectorizer(), "kernel": "linear", "map_rows": "unlabeled"}
    return [view[:N_ROWS] for view in views], [view[N_ROWS:] for view in views], settings


FORMS = ["dense", "sparse", "precomputed", "missing", "text"]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_view_is_tested_and_raises_no_false_alarm(form):
    rng = np.random.default_rng(0)
    views, truth = gaussians(rng, N_ROWS + 200)
    X, spare, settings = in_form(form, views, truth, rng)
    model, truth = SVM2K(C_eta="scale", **settings), truth[:N_ROWS]
    assert not reported(X, truth, np.arange(N_LABELED), model, spare=spare).violations
    biased = np.argsort(-views[0][:N_ROWS, 4])[:N_LABELED]
    assert is_withdrawn(reported(X, truth, biased, model))


@pytest.mark.parametrize("form", FORMS)
def test_spare_rows_from_elsewhere_withdraw_only_the_bounds_on_new_rows(form):
    rng = np.random.default_rng(0)
    views, truth = gaussians(rng, N_ROWS + 200)
    views[1][N_ROWS:] *= 1.8
    X, spare, settings = in_form(form, views, truth, rng)
    model = SVM2K(C_eta="scale", **settings)
    result = reported(X, truth[:N_ROWS], np.arange(N_LABELED), model, spare=spare)
    assert set(result.violations) == {
        "cluster proxy bound on new rows",
        "hold-out proxy bound on new rows",
    }
    assert "on the unlabeled rows is at most" in result.notes[0]


def test_training_rows_with_copies_give_no_bound_on_new_rows_that_have_none():
    rng = np.random.default_rng(0)
    (views, truth), (spare, _) = gaussians(rng, 150), gaussians(rng, 40)
    views, truth = [view.repeat(3, axis=0) for view in views], truth.repeat(3)
    result = reported(views, truth, at_random(views, truth, rng), spare=spare)
    assert "how often they are repeated" in result.violations["hold-out proxy bound on new rows"]
    assert "hold-out proxy bound" not in result.violations


def test_spare_rows_from_elsewhere_withdraw_the_margin_bounds_too():
    views, truth = gaussians(np.random.default_rng(0), 200, (0.5, 0.5))
    spare = [view + 1 for view in views]
    result = reported(views, truth, np.arange(40), SVM2K(C_eta="scale", gamma=0.1), spare=spare)
    assert set(result.to_frame().query("status == 'valid'").index) == {
        "transductive PAC-Bayes bound",
        "cluster proxy bound",
        "hold-out proxy bound",
    }


@pytest.mark.parametrize("scheme", [at_random, stratified])
def test_random_labels_raise_few_alarms_even_if_the_model_memorizes_them(scheme, monkeypatch):
    # The cluster proxy has no part in the test, and would take most of the time.
    one_cluster = [(np.zeros(200, dtype=int), 1, 1.0)]
    monkeypatch.setattr("svm2k.bounds._deployed_proxies.partitions", lambda *_: one_cluster)
    rng, n_trials, n_alarms = np.random.default_rng(0), 60, 0
    for seed in range(n_trials):
        views, truth = gaussians(rng, 200)
        model = SVM2K(C=100, C_eta=0, gamma=2)
        result = reported(views, truth, scheme(views, truth, rng), model, random_state=seed)
        n_alarms += is_withdrawn(result)
    assert n_alarms <= stats.binom.ppf(0.99, n_trials, 0.01)


def test_the_number_of_draws_changes_neither_the_proxy_nor_the_verdict(two_views, monkeypatch):
    views, truth = two_views(0, 120)
    y = np.where(np.arange(120) < 40, truth, np.nan)
    model, states = SVM2K().fit(views, y), []

    def noting(found, deployed, proxy, spare, rng):
        states.append((proxy.test.tolist(), rng.bit_generator.state))
        return {}

    monkeypatch.setattr("svm2k.bounds._report.sampling_violations", noting)
    for n_draws in (3, 20):
        report(model, views, y, n_draws=n_draws)
    assert states[0] == states[1]
