"""Counts of visual words at interest points. The recipe is explained in :ref:`ch-features`."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from scipy.cluster.vq import vq
from skimage.feature import SIFT

from svm2k.images._reading import checked_grey, resample


class _KeypointSettings(TypedDict):
    """The recipe's numbers. They stay a plain dict, because the fingerprint hashes their JSON."""

    contrast_threshold: float
    patch_side: int
    patch_radius: float
    patch_floor: float
    n_words: int
    most_pixels: int


RECIPE: _KeypointSettings = {
    # This is half of scikit-image's default, at which a smooth face has few interest points.
    "contrast_threshold": 0.02 / 3,
    "patch_side": 15,
    "patch_radius": 5.0,  # in units of the interest point's scale
    "patch_floor": 1e-3,  # added to a patch's contrast, so that a flat one stays flat
    "n_words": 400,
    # SIFT takes about 500 bytes a pixel. The paper's largest picture has 755,244 pixels.
    "most_pixels": 800_000,
}
WORDS_FILE = Path(__file__).parent / "data" / "keypoint_words.npz"
# Earlier releases learned their words from a scaled copy of part of the collection. Stored feature
# tables name that recipe, and a stored pipeline needs it to predict as it did.
EARLIER_FINGERPRINT = "0f628148fa13529a"
_EARLIER_WORDS_FILE = WORDS_FILE.with_name("keypoint_words_partial.npz")
_EARLIER_MOST_PIXELS = 600_000

_SIFT_LENGTH = 128
_SMALLEST_SIDE = 12  # scikit-image's smallest octave


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The visual words of both descriptors, and the units in which moments are compared."""

    sift_words: NDArray
    moment_words: NDArray
    moment_scale: NDArray

    def count(self, sift: NDArray, moments: NDArray) -> tuple[NDArray, NDArray]:
        """How many of a picture's descriptors are nearest to each word."""
        return (
            _word_counts(sift, self.sift_words),
            _word_counts(moments / self.moment_scale, self.moment_words),
        )


def describe(grey: ArrayLike) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Count the SIFT words and the moment words of a picture, at the size that it has."""
    return vocabulary().count(*local_descriptors(within_area(grey, RECIPE["most_pixels"])))


def describe_with_earlier_words(grey: NDArray) -> tuple[NDArray, NDArray]:
    descriptors = local_descriptors(within_area(grey, _EARLIER_MOST_PIXELS))
    return vocabulary(_EARLIER_WORDS_FILE).count(*descriptors)


def within_area(grey: ArrayLike, most_pixels: int) -> NDArray[np.float32]:
    """Scale a picture down if it has more than `most_pixels` pixels."""
    picture = checked_grey(grey)
    return with_area(picture, most_pixels) if picture.size > most_pixels else picture


def with_area(grey: ArrayLike, n_pixels: int) -> NDArray[np.float32]:
    """Scale a picture to about `n_pixels` pixels, keeping its proportions."""
    picture = checked_grey(grey)
    factor = np.sqrt(n_pixels / picture.size)
    height, width = (max(1, round(side * factor)) for side in picture.shape)
    return resample(picture, height, width).clip(0, 1)


def local_descriptors(picture: NDArray) -> tuple[NDArray, NDArray]:
    """The SIFT descriptor and the gradient moments of each interest point, one row a point."""
    sift = interest_points(picture)
    if sift is None:
        return np.zeros((0, _SIFT_LENGTH)), gradient_moments(_patches(picture, [], [], []))
    patches = _patches(picture, sift.positions, sift.sigmas, sift.orientations)
    return sift.descriptors, gradient_moments(patches)


def interest_points(picture: NDArray) -> SIFT | None:
    """scikit-image's detector after it has run, or None if the picture has no interest point."""
    if min(picture.shape) < _SMALLEST_SIDE:
        return None
    sift = SIFT(c_dog=RECIPE["contrast_threshold"])
    try:
        sift.detect_and_extract(picture)
    except RuntimeError:  # scikit-image raises this when it finds no point.
        return None
    return sift


def gradient_moments(patches: NDArray) -> NDArray:
    """The six moments up to order 2, over a disk, of dx, dy, |dx| and |dy|: 24 for each patch."""
    u, v = _patch_grid()
    monomials = np.array([u**0, u, v, u * u, u * v, v * v]) * (u * u + v * v <= 1)
    contrast = patches.std(axis=(1, 2), keepdims=True) + RECIPE["patch_floor"]
    gradients = np.array(np.gradient(patches / contrast, axis=(1, 2)))
    channels = np.concatenate([gradients, np.abs(gradients)])
    moments = np.einsum("cnij,mij->ncm", channels, monomials)
    return moments.reshape(len(patches), len(channels) * len(monomials))


@cache
def vocabulary(path: Path = WORDS_FILE) -> Vocabulary:
    """The shipped words, learned once from the paper's collection, without its labels."""
    with np.load(path) as stored:
        return Vocabulary(stored["sift_words"], stored["moment_words"], stored["moment_scale"])


def fingerprint() -> str:
    """A short hash of the recipe's numbers and words."""
    recipe = json.dumps(RECIPE, sort_keys=True).encode()
    return hashlib.sha256(recipe + WORDS_FILE.read_bytes()).hexdigest()[:16]


def _patch_grid() -> NDArray:
    side = np.linspace(-1, 1, RECIPE["patch_side"])
    return np.array(np.meshgrid(side, side, indexing="ij"))


def _patches(picture: NDArray, centres: ArrayLike, scales: ArrayLike, angles: ArrayLike) -> NDArray:
    """Resample the surroundings of each point, scaled to its size and turned to its angle."""
    u, v = _patch_grid()
    # Points are complex numbers, row + i * column, so that one product scales and rotates them.
    steps = RECIPE["patch_radius"] * np.asarray(scales) * np.exp(1j * np.asarray(angles))
    middles = np.reshape(centres, (-1, 2)) @ [1, 1j]
    points = middles[:, None, None] + steps[:, None, None] * (u + 1j * v)
    return ndimage.map_coordinates(
        picture, [points.real, points.imag], output=np.float64, order=1, mode="reflect"
    )


def _word_counts(descriptors: NDArray, words: NDArray) -> NDArray[np.float32]:
    nearest, _ = vq(descriptors.astype(np.float64), words.astype(np.float64))
    return np.bincount(nearest, minlength=len(words)).astype(np.float32)
