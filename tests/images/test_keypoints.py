import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skimage import data

from svm2k.images import _keypoints as keypoints
from svm2k.images import load_bundled
from svm2k.images._tasks import bundled_names

PICTURE = (data.camera()[::3, ::3] / 255).astype(np.float32)


def test_each_interest_point_counts_once_for_its_nearest_word():
    sift, moments = keypoints.local_descriptors(PICTURE)
    words = keypoints.vocabulary()
    distances = (
        cdist(sift, words.sift_words),
        cdist(moments / words.moment_scale, words.moment_words),
    )
    assert len(sift) > 100
    for view, distance in zip(keypoints.describe(PICTURE), distances, strict=True):
        np.testing.assert_array_equal(view, np.bincount(distance.argmin(axis=1), minlength=400))


def test_the_moments_of_a_ramp_by_hand():
    """Its gradient is the same everywhere, so the odd moments vanish, and so do those of dy."""
    ramp = np.tile(np.arange(15.0)[:, None], (1, 15))
    rows, columns = np.indices((15, 15)) - 7
    disk = rows**2 + columns**2 <= 49
    second = np.sum(rows[disk] ** 2) / 49
    of_dx = np.array([disk.sum(), 0, 0, second, 0, second]) / ramp.std()
    found = keypoints.gradient_moments(np.array([-ramp])).reshape(4, 6)
    np.testing.assert_allclose(found, [-of_dx, 0 * of_dx, of_dx, 0 * of_dx], rtol=1e-3, atol=1e-9)


def test_moments_turn_with_the_picture():
    (sift, moments), (turned_sift, turned) = map(
        keypoints.local_descriptors, (PICTURE, np.rot90(PICTURE))
    )
    twins = cdist(sift, turned_sift).argmin(axis=1)
    distances = cdist(moments, turned, "seuclidean")
    assert np.median(distances[np.arange(len(twins)), twins]) < np.median(distances) / 3


@pytest.mark.parametrize("grey", [np.zeros((40, 40)), np.eye(3), np.eye(2, 500)])
def test_a_picture_with_no_interest_point_has_no_word(grey):
    assert [view.tolist() for view in keypoints.describe(grey)] == [[0] * 400] * 2


def test_a_large_picture_is_scaled_down_first(monkeypatch):
    expected = keypoints.describe(keypoints.with_area(PICTURE, 10_000))
    monkeypatch.setitem(keypoints.RECIPE, "most_pixels", 10_000)
    np.testing.assert_array_equal(keypoints.describe(PICTURE), expected)


def test_the_bundled_tables_are_this_recipes():
    for name in bundled_names():
        table = load_bundled(name, "keypoints")
        assert table.recipe == keypoints.fingerprint()
        assert table.checksums == load_bundled(name).checksums


def test_no_picture_of_the_collection_is_scaled_down():
    largest = max(load_bundled(name).sizes.prod(axis=1).max() for name in bundled_names())
    assert largest <= keypoints.RECIPE["most_pixels"]
