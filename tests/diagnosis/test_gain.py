import numpy as np
import pytest
from scipy import sparse

from svm2k import SVM2K, predicted_gain
from svm2k.diagnosis._gain import Population, expected_accuracy
from svm2k_book.studies import gaussian_trial


def population(**settings):
    trial = gaussian_trial(0, n_unlabeled=580, **settings)
    X = [T - T.mean(axis=0) for T in trial.rows(np.arange(600))]
    return [T / np.sqrt(T.var(axis=0).sum()) for T in X], trial.y[:600]


def labeled_rows(y, n_each, rng):
    return np.concatenate([rng.permutation(np.flatnonzero(y == c))[:n_each] for c in (0, 1)])


@pytest.mark.parametrize("balance", [0, 0.3])
def test_the_learning_curve_matches_least_squares_on_drawn_labels(balance):
    (X, y), C, rng, found = population(), 10, np.random.default_rng(0), []
    first, second = (np.column_stack([T, np.ones(600)]) for T in X)
    apart = np.hstack([first, -second])
    penalty = np.diag(np.tile([1] * 20 + [0], 2)) + balance * C * 20 * apart.T @ apart / 600
    for _ in range(300):
        rows = labeled_rows(y, 10, rng)
        design = np.block([[first[rows], 0 * first[rows]], [0 * first[rows], second[rows]]])
        targets = np.tile(2 * y[rows] - 1, 2)
        w = np.linalg.solve(penalty + C * design.T @ design, C * design.T @ targets)
        found.append(np.delete((np.hstack([first, second]) @ w > 0) == y, rows).mean())
    expected = expected_accuracy(Population.of(X), y, 20, C, balance)
    assert expected == pytest.approx(100 * np.mean(found), abs=1)


@pytest.mark.parametrize(
    ("settings", "sign"), [({}, 1), ({"strengths": (2.5, 0), "shared_noise": 0.9}, -1)]
)
def test_the_sign_is_that_of_real_fits(settings, sign):
    (X, y), rng, accuracies = population(**settings), np.random.default_rng(0), []
    for _ in range(15):
        known = np.where(np.isin(np.arange(600), labeled_rows(y, 10, rng)), y, np.nan)
        models = [SVM2K(C, C_eta, "linear") for C, C_eta in [(10, "scale"), (10, 0), (1, 0)]]
        accuracies.append([100 * model.fit(X, known).score(X, y) for model in models])
    own, *separate = np.mean(accuracies, axis=0)
    assert sign * (own - max(separate)) > 1
    assert sign * predicted_gain(X, y, n_labeled=20) > 1


def test_units_names_order_and_storage_play_no_part():
    X, y = population()
    expected = pytest.approx(predicted_gain(X, y), abs=1e-4)
    assert (
        predicted_gain([1e6 * X[1] + 5, sparse.csr_array(X[0])], np.array(["b", "a"])[y])
        == expected
    )
    assert predicted_gain(np.hstack(X), y, 20, views=(slice(20), slice(20, 40))) == expected


def test_a_forecast_from_few_labels_is_made_at_their_number():
    X, y = population()
    known = np.where(np.isin(range(600), labeled_rows(y, 15, np.random.default_rng(0))), y, np.nan)
    assert predicted_gain(X, known) == predicted_gain(X, known, 30) != predicted_gain(X, known, 60)


def test_impossible_requests_are_named():
    X, y = population()
    with pytest.raises(ValueError, match=r"n_labeled.*600"):
        predicted_gain(X, y, 600)
    with pytest.raises(ValueError, match="All rows of view 2 are the same"):
        predicted_gain([X[0], np.ones((600, 2))], y)
