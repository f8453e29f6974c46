import numpy as np
import pytest
from scipy import io, sparse
from scipy.stats import rankdata
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from svm2k import SVM2KCV
from svm2k._data.training_set import read_training_set
from svm2k._search.scalings import choose_scalings, ranks_in_rows


def names(views, y):
    data, _ = read_training_set(views, y)
    return choose_scalings(data, ["auto"] * len(views))


def test_columns_in_wild_units_are_evened_out(blobs):
    views, y, _ = blobs(n_rows=300, labels_per_class=1)
    views[0][:, -1] *= 1e6
    assert names(views, y)[0] != "uniform"


def test_faint_noise_columns_are_not_amplified(blobs):
    views, y, _ = blobs(n_rows=300, labels_per_class=1)
    noise = 0.01 * np.random.default_rng(1).standard_normal((300, 100))
    assert names([np.hstack([views[0], noise]), views[1]], y)[0] == "uniform"


def test_heavy_tails_are_tamed(blobs):
    views, y, _ = blobs(n_rows=300, n_classes=4, labels_per_class=1)
    assert names([np.exp(3 * view) for view in views], y) == ["log", "log"]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_counts_get_tf_idf_unless_a_measurement_hides_among_them(form):
    counts = np.random.default_rng(0).poisson(0.1, (80, 50))
    with_income = np.column_stack([counts, np.arange(80) * 1000])
    first, second = names([form(counts), form(with_income)], [0, 1] + [None] * 78)
    assert first == "tf-idf" != second


@pytest.fixture(scope="module")
def cancer():
    X, truth = load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(truth))
    X, truth = scale(X)[order], truth[order]
    return X[:, :10], X[:, 10:], np.where(np.arange(len(truth)) < 40, truth, np.nan), truth


@pytest.mark.parametrize("fault", ["identifier", "timestamp", "amounts", "dummies"])
def test_the_labels_overrule_a_misleading_scaling(cancer, fault):
    first, second, y, truth = cancer
    rng, n = np.random.default_rng(1), len(truth)
    number, seconds = rng.permutation(n), 1.7e9 + rng.uniform(0, 60, n)
    spoil = {
        "identifier": lambda X: np.c_[X, number],
        "timestamp": lambda X: sparse.csr_array(np.c_[X, seconds]),
        "amounts": lambda X: (
            rng.lognormal(2 * truth[:, None], 0.4, (n, 40)) * (rng.random((n, 40)) < 0.2)
        ),
        "dummies": lambda X: np.c_[X - X.min(), np.eye(90)[rng.integers(0, 90, n)]],
    }[fault]
    views = [spoil(first), spoil(second)]
    assert SVM2KCV().fit(views, y).score(views, truth) > 0.9


def test_a_named_scaling_is_obeyed_and_a_useless_result_warns(cancer):
    first, second, y, truth = cancer
    number = np.random.default_rng(1).permutation(len(y))
    views = [np.c_[first, number], np.c_[second, number]]
    with pytest.warns(UserWarning, match="no better than chance"):
        model = SVM2KCV(scaling=None).fit(views, y)
    assert model.scaling_ == ("none", "none")
    assert model.score(views, truth) < 0.7
    assert model.set_params(scaling=("log", "auto")).fit(views, y).scaling_[0] == "log"
    assert model.score(views, truth) > 0.9


def test_a_lone_view_is_standardized_only_if_its_columns_differ_in_their_units():
    def scaling(X):
        return SVM2KCV(Cs=[1], ranks=[5]).fit(X, np.r_[0, 1, np.full(len(X) - 2, np.nan)]).scaling_

    pixels = load_digits().data[:300]
    assert scaling(pixels) == ("uniform",)
    assert scaling(PCA(40).fit_transform(pixels)) == ("uniform",)
    assert scaling(load_breast_cancer().data) == ("standard",)


def test_ten_labels_seldom_overrule_tf_idf_on_web_pages_by_luck(public_data):
    content = io.loadmat(public_data / "WebKB.mat")
    views, truth = list(map(sparse.csr_array, content["X"].ravel())), content["y"].ravel()
    chosen = []
    for seed in range(8):
        rng, y = np.random.default_rng(seed), np.full(len(truth), np.nan)
        for label in np.unique(truth):
            y[rng.choice(np.flatnonzero(truth == label), 5, replace=False)] = label
        chosen += choose_scalings(read_training_set(views, y)[0], ["auto"] * 2)
    assert chosen.count("tf-idf") >= 15


@pytest.mark.parametrize("as_given", [np.asarray, sparse.csr_array])
def test_a_category_in_a_lone_view_does_less_harm_than_if_standardized(as_given):
    rng = np.random.default_rng(0)
    truth, category = np.arange(300) % 2, np.eye(4)[rng.integers(4, size=300)]
    measurements = [1, 1, 1000] * (rng.normal(size=(300, 3)) + 4 * truth[:, None])
    X = as_given(np.hstack([measurements, category]))
    y = np.where(np.arange(300) < 2, truth, np.nan)
    model, standardized = SVM2KCV().fit(X, y), SVM2KCV(scaling="standard").fit(X, y)
    assert model.scaling_ == ("mixed",)
    assert model.score(X, truth) > standardized.score(X, truth) + 0.1


@pytest.mark.parametrize("shape", [(0, 4), (1, 1), (30, 200)])
def test_ranks_are_scipys_even_among_ties(shape):
    table = np.random.default_rng(0).choice([*range(50), np.inf], shape)
    np.testing.assert_array_equal(ranks_in_rows(table), rankdata(table, axis=1))
