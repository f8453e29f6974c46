"""The estimator among scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
from numpy.testing import assert_allclose
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svm2k import SVM2K, SVM2KCV, LabeledKFold

COLUMNS = (slice(0, 4), slice(4, 7))
WHOLE_TABLE = (slice(None), slice(None))  # the checks bring tables of every width


# As for SVC: a solver's tolerance, and features learned from unweighted rows, exceed their 1e-7.
EXPECTED_FAILURES = {
    f"check_sample_weight_equivalence_on_{form}_data": "test_many_views.py tests the weights"
    for form in ("dense", "sparse")
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        SVM2K(views=WHOLE_TABLE),
        SVM2K(views=WHOLE_TABLE, kernel="linear", agreement="all"),
        SVM2KCV(Cs=[10], ranks=[5], cv=2, views=WHOLE_TABLE),
        SVM2KCV(Cs=[10], ranks=[5], cv=2),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_one_views_C_in_a_pipeline(two_views):
    views, y, _ = two_views()
    table = pd.DataFrame(np.hstack(views), columns=list("abcdefg"))
    scaler = StandardScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, SVM2K(C=2, views=(list("abcd"), list("efg"))))
    search = GridSearchCV(pipeline, {"svm2k__C2": [0.3, 9]}, cv=LabeledKFold(3)).fit(table, y)
    scaled = [StandardScaler().fit_transform(view) for view in views]
    expected = SVM2K(C=(2, search.best_params_["svm2k__C2"])).fit(scaled, y)
    restored = pickle.loads(pickle.dumps(search))
    assert_allclose(
        restored.decision_function(table), expected.decision_function(scaled), atol=1e-4
    )


def test_plain_cross_validation_scores_labeled_rows_only(two_views):
    views, y, _ = two_views(n=200, n_labeled=40, shift=3)
    model = SVM2K(views=COLUMNS, unlabeled=-1)
    assert cross_val_score(model, np.hstack(views), np.nan_to_num(y, nan=-1)).mean() > 0.9


def test_stacked_kernels_cross_validate_like_features(two_views):
    views, y, _ = two_views(shift=0.8)
    stacked = np.dstack([rbf_kernel(view, gamma=0.2) for view in views])
    cv = LabeledKFold(4, random_state=0)
    assert_allclose(
        cross_val_score(SVM2K(kernel="precomputed"), stacked, y, cv=cv),
        cross_val_score(SVM2K(gamma=0.2, views=COLUMNS), np.hstack(views), y, cv=cv),
    )


def test_calibration_of_a_frozen_model(two_views):
    views, y, truth = two_views(n=300)
    table, held_out = np.hstack(views), np.isnan(y)
    model = FrozenEstimator(SVM2K(views=COLUMNS).fit(table, y))
    calibrated = CalibratedClassifierCV(model).fit(table[held_out], truth[held_out])
    assert calibrated.predict_proba(table)[truth == 1, 1].mean() > 0.7


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: ensemble.BaggingClassifier(model, n_estimators=1, random_state=0).fit,
        lambda model: ensemble.VotingClassifier([("ours", model)]).fit,
        lambda model: ensemble.StackingClassifier([("ours", model)], cv=2).fit,
        lambda model: OneVsRestClassifier(model).fit,
        lambda model: (
            lambda X, y: cross_val_predict(model, X, y, cv=KFold(2), method="predict_proba")
        ),
    ],
)
def test_tools_that_renumber_the_labels_are_refused(two_views, wrap):
    views, y, _ = two_views()
    model = SVM2K(views=COLUMNS, unlabeled=-1, probability=True)
    with pytest.raises(ValueError, match=r"unlabeled=-1 matches no row.*renumber"):
        wrap(model)(np.hstack(views), np.nan_to_num(y, nan=-1))


@pytest.mark.filterwarnings("ignore::svm2k.UnlabeledWarning")
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: ensemble.BaggingClassifier(model, n_estimators=1, random_state=0),
        lambda model: ensemble.VotingClassifier([("a", model), ("b", model)], n_jobs=2),
    ],
)
def test_a_wrapper_cannot_hide_a_marker_that_was_never_named(two_views, wrap):
    views, y, truth = two_views(shift=3)
    wrapper, X = wrap(SVM2K(views=COLUMNS)), np.hstack(views)
    with pytest.raises(ValueError, match="on 60 of 80 rows"):
        wrapper.fit(X, np.nan_to_num(y, nan=-1))
    assert wrapper.fit(X, truth).score(X, truth) > 0.95


MODELS = [
    SVM2K(10, rank=(3, None), probability=True),
    SVM2K(kernel="linear", preprocess=StandardScaler(), probability=True),
    SVM2KCV(ranks=[4]),
    SVM2KCV(kernel="rbf", ranks=[4, None]),
]


@pytest.mark.parametrize("model", MODELS)
def test_data_frames_as_the_output_of_transformers_change_nothing(two_views, model):
    views, y, _ = two_views()
    expected = model.fit(views, y).predict_proba(views)
    for output in ("pandas", "polars"):
        with sklearn.config_context(transform_output=output):
            assert_allclose(model.fit(views, y).predict_proba(views), expected, atol=1e-6)


@pytest.mark.parametrize("model", MODELS)
def test_skops_saves_a_fitted_model(two_views, model):
    views, y, _ = two_views()
    X = pd.DataFrame(np.hstack(views), columns=list("abcdefg"))
    model = sklearn.clone(model).set_params(views=COLUMNS).fit(X, y)
    saved = skops.io.dumps(model)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    for rows in (X, [views[0], None]):
        assert_allclose(loaded.predict_proba(rows), model.predict_proba(rows))


@pytest.mark.parametrize("model", [SVM2K(), SVM2KCV(ranks=[4])])
def test_skops_saves_views_that_were_cut_from_the_columns(two_views, model):
    views, y, _ = two_views()
    X = pd.DataFrame(np.hstack(views), columns=list("abcdefg"))
    model = sklearn.clone(model).set_params(views=(X.columns[:4], X.columns[4:].array)).fit(X, y)
    saved = skops.io.dumps(model)
    loaded = skops.io.loads(saved, trusted=skops.io.get_untrusted_types(data=saved))
    assert_allclose(loaded.decision_function(X), model.decision_function(X))
