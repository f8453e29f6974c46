"""`diagnose` under scikit-learn's scorers."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, make_scorer, roc_auc_score

from svm2k import SVM2K, SVM2KCV, LabeledKFold, diagnose

COLUMNS = (slice(3), slice(3, None))


@pytest.fixture(scope="module")
def task():
    """The second view is noise, and one row in eight is ill."""
    is_ill = np.arange(240) % 8 == 0
    X = np.random.default_rng(0).normal(size=(240, 6)) + np.outer(is_ill, [1.5] * 3 + [0] * 3)
    return X, np.where(np.arange(240) < 120, np.where(is_ill, "ill", "well"), None)


@pytest.mark.parametrize(
    ("scoring", "method", "metric"),
    [
        ("roc_auc", "decision_function", roc_auc_score),
        (
            make_scorer(f1_score, pos_label="ill"),
            "predict",
            lambda *a: f1_score(*a, pos_label="ill"),
        ),
    ],
)
def test_the_score_is_that_of_a_loop_over_the_folds(task, scoring, method, metric):
    X, y = task
    model, truth, answers = SVM2K(views=COLUMNS), [], []
    for train, test in LabeledKFold(3).split(X, y):
        answers.extend(getattr(model.fit(X[train], y[train]), method)(X[test]))
        truth.extend(y[test])
    frame = diagnose(model, X, y, cv=3, scoring=scoring).to_frame()
    assert frame.iloc[-1, 0] == pytest.approx(metric(truth, answers))
    noise = frame.loc["view 2 alone"]
    assert 0 < noise.low < noise.lead < noise.high


def test_the_conclusion_and_the_figure_name_the_scoring(task):
    diagnosis = diagnose(SVM2K(views=COLUMNS), *task, cv=2, scoring="balanced_accuracy")
    assert "balanced_accuracy" in diagnosis.conclusion
    assert "balanced_accuracy" in diagnosis.plot().axes[0].get_xlabel()


def test_probabilities_are_scored_for_a_search_and_refused_clearly_otherwise(task):
    search = SVM2KCV(views=COLUMNS, ranks=[4], Cs=[1])
    frame = diagnose(search, *task, cv=2, scoring="neg_log_loss").to_frame()
    assert frame.neg_log_loss["view 2 alone"] < frame.neg_log_loss["the model"] < 0
    with pytest.raises(ValueError, match="needs probabilities"):
        diagnose(SVM2K(views=COLUMNS), *task, cv=2, scoring="neg_log_loss")


def test_an_unknown_scoring_is_refused(task):
    with pytest.raises(ValueError, match="roc_auc"):
        diagnose(SVM2K(views=COLUMNS), *task, scoring="auc")
