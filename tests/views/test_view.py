"""The features that `scaling` and kernel="diffusion" give a view."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles
from sklearn.decomposition import KernelPCA
from sklearn.preprocessing import normalize

from svm2k import SVM2K
from svm2k._views import learning


def test_a_scaled_view_with_a_rank_is_kernel_pca_at_unit_length(two_views):
    views, y, _ = two_views()
    model = SVM2K(rank=6, gamma=0.5, scaling="standard").fit(views, y)
    standardized = views[1] / views[1].std(axis=0)
    distances = np.square(standardized[:, None] - standardized).sum(axis=2)
    gamma = 0.5 * 2 / np.median(distances[distances > 0])
    reference = KernelPCA(6, kernel="rbf", gamma=gamma, eigen_solver="dense")
    features = normalize(reference.fit_transform(standardized))
    assert_allclose(model.view_kernels(views)[1], features @ features.T, atol=1e-7)


@pytest.mark.parametrize("kernel", ["rbf", "diffusion"])
@pytest.mark.parametrize("n_landmarks", [50, 2000])
def test_training_rows_map_as_they_would_later(two_views, monkeypatch, n_landmarks, kernel):
    monkeypatch.setattr(learning, "N_LANDMARKS", n_landmarks)
    views, y, _ = two_views()
    views = [view.round() for view in views]  # many tied distances
    model = SVM2K(10, kernel=kernel, rank=(3, 5), scaling="range").fit(views, y)
    later = model.view_decision_function([view[7:70] for view in views])
    is_unlabeled = np.isnan(y)
    in_the_fit = np.full(len(y), np.nan)
    in_the_fit[is_unlabeled] = model.eta_
    differences = np.where(is_unlabeled[7:70], later[:, 0] - later[:, 1], np.nan)
    assert_allclose(differences, in_the_fit[7:70], atol=1e-7)


def test_diffusion_tells_two_rings_apart_from_one_label_each():
    X, truth = make_circles(400, noise=0.03, factor=0.4, random_state=0)
    views = [X, X @ [[0.6, 0.8], [-0.8, 0.6]]]
    y = np.where(np.isin(np.arange(400), [truth.argmin(), truth.argmax()]), truth, np.nan)
    assert SVM2K(10, 0, "diffusion", rank=3).fit(views, y).score(views, truth) == 1
