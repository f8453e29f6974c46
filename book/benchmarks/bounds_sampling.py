"""How often the report withdraws its bounds, under random and biased choices of the labeled rows.

    SVM2K_DATA=DATA python book/benchmarks/bounds_sampling.py

Each run also records the smallest bound, valid or not, and the error on the unlabeled rows.
"""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import MaxAbsScaler
from svm2k import SVM2KCV, bounds
from svm2k_book import save_benchmark, sized

from two_view_tasks import load

TASKS = sized(
    ["Gaussians", "cancer", "digits left+right, odd vs even", "mfeat fou+kar, 10 classes", "WebKB"],
    ["cancer"],
)
LABEL_COUNTS = sized((40, 120), [40])
N_SEEDS_RANDOM, N_SEEDS_OTHER = sized((10, 3), (1, 1))
MOST_ROWS = 1000


def gaussians():
    """Two overlapping classes, of which one has 80% of the rows."""
    rng = np.random.default_rng(0)
    truth = (rng.random(MOST_ROWS) < 0.2).astype(int)
    return [rng.normal(size=(MOST_ROWS, 5)) + 0.7 * truth[:, None] for _ in range(2)], truth


class Schemes:
    """Ways to choose `m` rows to label. A row that is listed more than once is to be copied."""

    def __init__(self, views, truth):
        self.truth, self.n_rows = truth, len(truth)
        self.classes = [np.flatnonzero(truth == label) for label in np.unique(truth)]
        joined = sparse.hstack([sparse.csr_array(view) for view in views])
        joined = MaxAbsScaler().fit_transform(joined)
        self.points = TruncatedSVD(min(30, joined.shape[1]), random_state=0).fit_transform(joined)
        self.first_view = views[0].toarray() if sparse.issparse(views[0]) else views[0]
        expert = LogisticRegression(max_iter=1000).fit(self.points, truth)
        self.clarity = expert.predict_proba(self.points)[np.arange(self.n_rows), truth]

    def random(self, m, rng):
        return rng.choice(self.n_rows, m, replace=False)

    def stratified(self, m, rng):
        return np.hstack([rng.permutation(rows)[: self._share(m, rows)] for rows in self.classes])

    def clearest_fifth(self, m, rng):
        return self._among_the_clearest(0.2, m, rng)

    def clearer_half(self, m, rng):
        return self._among_the_clearest(0.5, m, rng)

    def top_of_a_sorted_table(self, m, rng):
        n_nonzero = np.count_nonzero(self.first_view, axis=0)
        column = rng.choice(np.flatnonzero(n_nonzero >= n_nonzero.max() / 2))
        return np.argsort(-self.first_view[:, column], kind="stable")[:m]

    def equal_numbers_per_class(self, m, rng):
        return np.hstack([rng.permutation(rows)[: m // len(self.classes)] for rows in self.classes])

    def one_cluster(self, m, rng):
        clusters = KMeans(3, n_init=1, random_state=rng.integers(1000)).fit_predict(self.points)
        return rng.permutation(np.flatnonzero(clusters == rng.integers(3)))[:m]

    def repeated_rows(self, m, rng):
        return self.random(m // 4, rng).repeat(4)

    def _share(self, m, rows):
        return round(m * len(rows) / self.n_rows)

    def _among_the_clearest(self, fraction, m, rng):
        """The classes keep their shares, so only the clarity gives the choice away."""
        chosen = []
        for rows in self.classes:
            clearest = rows[np.argsort(-self.clarity[rows])][: round(fraction * len(rows))]
            chosen.append(rng.permutation(clearest)[: self._share(m, rows)])
        return np.hstack(chosen)


SCHEMES = [name for name in vars(Schemes) if not name.startswith("_")]


def measure(views, truth, labeled, seed):
    rows = np.r_[labeled, np.setdiff1d(np.arange(len(truth)), labeled)]
    X, truth, m = [view[rows] for view in views], truth[rows], len(labeled)
    y = np.where(np.arange(len(rows)) < m, truth, np.nan)
    model = SVM2KCV(kernel="rbf", ranks=[30], Cs=[1], cv=2).fit(X, y)
    table = bounds.report(model, X, y, random_state=seed).to_frame()
    return {
        "withdrawn": int((table["status"] != "valid").all()),
        "bound": table["total"].min(),
        "error": np.mean((model.predict(X) != truth)[m:]),
    }


def study(task):
    views, truth = gaussians() if task == "Gaussians" else load(task)
    kept = np.random.default_rng(0).permutation(len(truth))[:MOST_ROWS]
    views, truth = [view[kept] for view in views], truth[kept]
    schemes, sizes = Schemes(views, truth), np.bincount(truth)
    for scheme in SCHEMES:
        if scheme == "equal_numbers_per_class" and sizes.max() < 1.5 * sizes.min():
            continue  # with classes of one size, this is the stratified scheme
        for m in LABEL_COUNTS:
            for seed in range(N_SEEDS_RANDOM if scheme == "random" else N_SEEDS_OTHER):
                labeled = getattr(schemes, scheme)(m, np.random.default_rng([m, seed]))
                if len(set(truth[labeled])) > 1:  # one class cannot be fitted
                    keys = {"task": task, "scheme": scheme.replace("_", " "), "labels": m}
                    yield keys | {"seed": seed} | measure(views, truth, labeled, seed)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # fits to biased labels have much to warn of
    records = []
    for task in TASKS:
        for record in study(task):
            print(*record.values(), sep="; ", flush=True)
            records.append(record)
    save_benchmark("bounds_sampling", pd.DataFrame(records).round(4))
