"""SVM2KCV on one table with 1, 3 or 10 labels a class, against three usual methods.

    pip install torch transformers
    PYTHONPATH=PACKAGES SVM2K_DATA=DATA python book/benchmarks/one_table.py

one_table_tasks.py says what PACKAGES holds. It takes ten minutes on one core.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading
from svm2k import SVM2KCV
from svm2k._data.tables import take
from svm2k_book import save_benchmark, sized

from few_labels import figures, measure_all, own_estimate, percent, split
from one_table_tasks import DEVELOPMENT, UNTOUCHED, load_table

TASKS = sized([*DEVELOPMENT, *UNTOUCHED], ["cancer"])
LABELS, N_SEEDS = sized(([1, 3, 10], 10), ([3], 1))


def forms(X, train):
    """The table in numbers, as given and as scaled: tf-idf for counts, standardized otherwise."""
    if isinstance(X, pd.DataFrame):
        X = pd.get_dummies(X).astype(float)
        X = X.fillna(X.iloc[train].median()).to_numpy()
    scaler = TfidfTransformer() if sparse.issparse(X) else StandardScaler()
    return {"raw": X, "scaled": scaler.fit(X[train]).transform(X)}


def baselines(table, known):
    """Each baseline, fitted. `known` is -1 where there is no label."""
    labeled = known >= 0
    yield "probe", LogisticRegression(max_iter=300).fit(table[labeled], known[labeled])
    spreading = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.8)
    yield "label_spreading", spreading.fit(table, known)
    means = np.vstack([table[known == label].mean(axis=0) for label in np.unique(known[labeled])])
    yield "k_means", KMeans(len(means), init=np.asarray(means), n_init=1).fit(table)


def measure(X, y, labels, seed):
    train, test, labeled = split(y, labels, seed)
    model = SVM2KCV().fit(take(X, train), np.where(labeled, y[train], np.nan))
    yield {"method": "svm2kcv"} | figures(model, take(X, test), y[test]) | own_estimate(model)
    for form, table in forms(X, train).items():
        for name, baseline in baselines(table[train], np.where(labeled, y[train], -1)):
            accuracy = np.mean(baseline.predict(table[test]) == y[test])
            yield {"method": f"{name}_{form}", "accuracy": percent(accuracy)}


if __name__ == "__main__":
    results = measure_all(measure, load_table, TASKS, LABELS, N_SEEDS)
    save_benchmark("one_table", results, development=list(DEVELOPMENT))
