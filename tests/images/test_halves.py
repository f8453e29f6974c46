import numpy as np
import pytest
from skimage import color, data, transform

from svm2k.images import _halves as halves
from svm2k.images import describe, load_bundled
from svm2k.images._halves import Codebook


@pytest.fixture(scope="module")
def picture():
    return color.rgb2gray(data.coffee())


def cosines(first, second):
    return np.array([a @ b for a, b in zip(first, second, strict=True)])


def test_views_have_unit_length_and_the_width_of_the_bundled_tables(picture):
    for view, stored in zip(describe(picture), load_bundled("faces").views, strict=True):
        assert view.shape == stored.shape[1:]
        assert np.linalg.norm(view) == pytest.approx(1, abs=1e-3)


def test_size_and_brightness_matter_little_and_content_much(picture):
    views = describe(picture)
    smaller = transform.rescale(picture, 0.5, order=3).clip(0, 1)
    assert cosines(views, describe(smaller)).min() > 0.8
    assert cosines(views, describe(0.9 * picture + 0.1)).min() > 0.9
    assert cosines(views, describe(data.camera() / 255)).max() < 0.3


@pytest.mark.parametrize(("changed", "view"), [(slice(0, 200), 0), (slice(400, 600), 1)])
def test_each_view_watches_its_own_side(picture, changed, view):
    edited = picture.copy()
    edited[:, changed] = data.brick()[:400, :200] / 255
    similarity = cosines(describe(picture), describe(edited))
    assert similarity[view] < 0.7
    assert similarity[1 - view] > 0.9


@pytest.mark.parametrize("grey", [np.zeros((50, 70)), np.ones((1, 1)), np.eye(4), np.eye(2, 900)])
def test_flat_and_tiny_pictures_get_finite_rows(grey):
    assert all(np.isfinite(view).all() for view in describe(grey))
    assert np.isfinite(halves.sharpness(grey))


@pytest.mark.parametrize(
    ("grey", "message"),
    [
        (np.zeros((9, 9, 3)), "shape"),
        (np.zeros((0, 9)), "shape"),
        (np.full((9, 9), 255), "between 0 and 1"),
        (np.full((9, 9), np.nan), "between 0 and 1"),
    ],
)
def test_what_is_no_grey_picture_is_refused(grey, message):
    with pytest.raises(ValueError, match=message):
        describe(grey)


def test_an_enlarged_picture_is_less_sharp(picture):
    assert halves.sharpness(transform.rescale(picture, 0.1)) < halves.sharpness(picture) - 0.1


def test_residuals_are_the_sums_of_offsets_from_the_nearest_word():
    words = np.array([[0.0, 0, 0], [10, 0, 0], [99, 0, 0]])
    codebook = Codebook(mean=np.zeros(1), projection=np.eye(1), words=words, span=4.0)
    grid = np.array([1.0, 2, 9, 14]).reshape(2, 2, 1)
    # The top row, at height -1, joins word 0 and the bottom row word 1; the columns cancel.
    expected = [[1 + 2, -2, 0], [-1 + 4, 2, 0], [0, 0, 0]]
    np.testing.assert_allclose(codebook.residuals(grid, hardness=50), expected, atol=1e-12)


def test_the_fingerprint_follows_the_recipe(monkeypatch):
    before = halves.fingerprint()
    monkeypatch.setitem(halves.RECIPE, "hardness", 49.0)
    assert halves.fingerprint() != before
