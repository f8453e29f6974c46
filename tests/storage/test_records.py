"""What a model is saved as today: plain data, and no more of the training set than it needs."""

import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.preprocessing import StandardScaler

from svm2k import SVM2K, SVM2KCV
from svm2k.kernels import LowRankMap


def classes_named_by(content):
    names = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Recorder(io.BytesIO(content)).load()
    return {name for name in names if name.startswith("svm2k")}


@pytest.mark.parametrize(
    "model",
    [
        SVM2K(probability=True, warm_start=True, preprocess=LowRankMap(2)),
        SVM2K(10, kernel=("diffusion", "rbf", "linear"), rank=2, scaling="log"),
        SVM2KCV(ranks=[3, 4]),
    ],
)
def test_a_pickle_names_only_public_classes_and_predicts_the_same(two_views, model):
    views, y, _ = two_views(widths=(4, 3, 3))
    content = pickle.dumps(model.fit(views, y))
    assert classes_named_by(content) <= {"svm2k.SVM2K", "svm2k.SVM2KCV", "svm2k.kernels.LowRankMap"}
    for X in (views, [views[0], None, views[2]]):
        assert_array_equal(pickle.loads(content).decision_function(X), model.decision_function(X))


def stored_rows(model, view):
    content = pickle.dumps(model)
    return np.array([row.tobytes() in content for row in view])


@pytest.mark.parametrize(
    "settings", [{}, {"rank": 2}, {"preprocess": StandardScaler()}, {"probability": True}]
)
def test_a_linear_model_holds_no_training_row_and_none_of_their_scores(two_views, settings):
    views, y, _ = two_views()
    model = SVM2K(kernel="linear", warm_start=True, **settings).fit(views, y)
    assert not stored_rows(model, views[0]).any()
    assert not stored_rows(model, model.view_decision_function(views)[:, :1]).any()


def test_an_exact_kernel_holds_its_support_vectors_and_no_other_row(two_views):
    views, y, _ = two_views(shift=3)
    model = SVM2K(C=10, C_eta=0, warm_start=True).fit(views, y)
    is_support_vector = np.zeros(80, dtype=bool)
    is_support_vector[model.labeled_] = model.alpha_[0] > 0
    assert 0 < is_support_vector.sum() < 20
    assert_array_equal(stored_rows(model, views[0]), is_support_vector)
