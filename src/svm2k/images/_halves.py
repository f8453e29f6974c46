"""The recipe "halves": words on the left and on the right. See :ref:`ch-features`."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from scipy.special import softmax
from skimage.feature import daisy, hog
from skimage.util import view_as_windows

from svm2k.images._reading import resample


class _CodebookSettings(TypedDict):
    n_words: int
    n_components: int
    span: float


class _DaisySettings(TypedDict):
    step: int
    radius: int
    rings: int
    orientations: int
    sigmas: list[float]


class _HalvesSettings(TypedDict):
    """The recipe's numbers. They stay a plain dict, because the fingerprint hashes their JSON."""

    shape: list[int]
    daisy: _DaisySettings
    hog: dict[str, int | list[int]]
    patches: dict[str, int]
    floors: dict[str, float]
    daisy_centering: float
    codebook: _CodebookSettings
    hardness: float
    kept_share: float
    weights: dict[str, float]


RECIPE: _HalvesSettings = {
    "shape": [88, 128],
    "daisy": {"step": 3, "radius": 10, "rings": 2, "orientations": 12, "sigmas": [1.5, 1.5, 2.0]},
    "hog": {"orientations": 9, "pixels_per_cell": [4, 4], "cells_per_block": [4, 4]},
    "patches": {"window_shape": 7, "step": 2},
    # Added to each normalizing divisor, so that faint noise is not amplified.
    "floors": {"daisy": 0.036, "daisy_length": 0.1, "hog": 0.02, "patches": 0.03, "word": 0.02},
    "daisy_centering": 0.8,
    "codebook": {"n_words": 160, "n_components": 26, "span": 1.5},
    "hardness": 50.0,
    "kept_share": 1 / 3,
    "weights": {"daisy": 1.0, "hog": 0.6, "patches": 1.0},
}
CODEBOOK_FILE = Path(__file__).parent / "data" / "codebooks.npz"

_HOG_EPSILON = 1e-5  # What scikit-image adds to a block's sum before dividing by it.


@dataclass(frozen=True, eq=False)
class Codebook:
    """A projection for one kind of descriptor, and the visual words among its projections.

    A word is an appearance at a place: its last two coordinates are a row and a column, on a
    scale where the picture is `span` wide. The words run from left to right.
    """

    mean: NDArray
    projection: NDArray
    words: NDArray
    span: float

    def points(self, grid: NDArray) -> NDArray:
        """Each projected descriptor followed by its position, one row a descriptor."""
        return placed_points(grid, self.mean, self.projection, self.span)

    def memberships(self, points: NDArray, hardness: float) -> NDArray:
        """How much each point belongs to each word; every row sums to one."""
        # This is minus half the squared distance, up to a term that the softmax cancels.
        closeness = points @ self.words.T - np.sum(self.words**2, axis=1) / 2
        return softmax(hardness * closeness, axis=1)

    def residuals(self, grid: NDArray, hardness: float) -> NDArray:
        """For each word, the sum of its members' offsets from it (VLAD), one row a word."""
        points = self.points(grid)
        weights = self.memberships(points, hardness)
        return weights.T @ points - weights.sum(axis=0)[:, None] * self.words


def placed_points(grid: NDArray, mean: NDArray, projection: NDArray, span: float) -> NDArray:
    rows, columns = grid.shape[:2]
    position = (np.indices((rows, columns)).reshape(2, -1).T + 0.5) / (rows, columns) - 0.5
    projected = (grid.reshape(rows * columns, -1) - mean) @ projection
    return np.hstack([projected, span * position])


def describe(grey: ArrayLike) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Compute the two views of one picture by the recipe ``"halves"``.

    DAISY, HOG and pixel descriptors are computed on a dense grid, and pooled around fixed visual
    words. A visual word here is a typical descriptor at a particular place in the picture. View 1
    holds the words on the left, and view 2 holds those on the right. Nothing is learned from the
    caller's pictures.

    Parameters
    ----------
    grey : array of shape (height, width)
        Gray levels from 0 to 1, at any size.

    Returns
    -------
    view1, view2 : arrays of shape (6720,)
        Each has unit length, or less for a picture with almost no detail.
    """
    picture = resize(grey)
    parts = []
    for name, codebook in codebooks().items():
        grid = DESCRIPTORS[name](picture)
        residuals = normalize_words(codebook.residuals(grid, RECIPE["hardness"]))
        halves = residuals.reshape(2, -1)  # The words are sorted from left to right.
        parts.append([RECIPE["weights"][name] * keep_signs(half) for half in halves])
    left, right = np.hstack(parts) / np.linalg.norm(list(RECIPE["weights"].values()))
    return left.astype(np.float32), right.astype(np.float32)


def resize(grey: ArrayLike) -> NDArray[np.float64]:
    """Bring a picture to the recipe's one shape, since size alone can reveal the class."""
    height, width = RECIPE["shape"]
    return resample(grey, height, width).astype(np.float64)


def daisy_grid(picture: NDArray) -> NDArray:
    """DAISY descriptors, as an array (rows, columns, descriptor length)."""
    settings, floors = RECIPE["daisy"], RECIPE["floors"]
    padded = np.pad(picture, settings["radius"] // 2, mode="reflect").astype(np.float32)
    grid = daisy(padded, normalization="off", **settings).astype(np.float64, order="C")
    histograms = grid.reshape(*grid.shape[:2], -1, settings["orientations"])
    roots = np.sqrt(histograms / (histograms.sum(axis=-1, keepdims=True) + floors["daisy"]))
    roots -= RECIPE["daisy_centering"] * roots.mean(axis=-1, keepdims=True)
    grid = roots.reshape(grid.shape)
    return grid / np.hypot(np.linalg.norm(grid, axis=-1, keepdims=True), floors["daisy_length"])


def hog_grid(picture: NDArray) -> NDArray:
    """Overlapping HOG blocks, as an array (rows, columns, descriptor length)."""
    # scikit-image's epsilon cannot be set. Scaling the picture down has the effect of raising it
    # to the recipe's floor.
    dimmed = picture * (_HOG_EPSILON / RECIPE["floors"]["hog"])
    blocks = hog(dimmed, block_norm="L1-sqrt", feature_vector=False, **RECIPE["hog"])
    return blocks.reshape(*blocks.shape[:2], -1)


def patch_grid(picture: NDArray) -> NDArray:
    """Patches of pixels at one brightness and contrast, as an array (rows, columns, pixels)."""
    windows = view_as_windows(picture, **RECIPE["patches"])
    patches = windows.reshape(*windows.shape[:2], -1)
    contrast = np.hypot(patches.std(axis=-1, keepdims=True), RECIPE["floors"]["patches"])
    return (patches - patches.mean(axis=-1, keepdims=True)) / contrast


DESCRIPTORS = {"daisy": daisy_grid, "hog": hog_grid, "patches": patch_grid}


def normalize_words(residuals: NDArray) -> NDArray:
    """Give every word that occurs the same weight, so that a repeated texture cannot dominate."""
    power = np.mean(residuals**2, axis=1, keepdims=True)
    return residuals / np.sqrt(power + RECIPE["floors"]["word"] ** 2)


def keep_signs(values: NDArray) -> NDArray:
    """Keep the signs of the largest entries, zero the others, and scale to unit length."""
    n_kept = round(RECIPE["kept_share"] * len(values))
    sizes = np.abs(values)
    # The floor keeps rounding errors in unused words from becoming signs.
    threshold = max(np.partition(sizes, -n_kept - 1)[-n_kept - 1], 1e-9)
    return np.where(sizes > threshold, np.sign(values), 0) / np.sqrt(n_kept)


def sharpness(grey: ArrayLike) -> float:
    """The log ratio of the finest detail to the next coarser, after resizing.

    It is not one of the features. It measures how much a picture's original size still shows
    after resizing, for the baseline that uses nothing else.
    """
    picture = resize(grey)
    once, twice = ndimage.gaussian_filter(picture, 0.6), ndimage.gaussian_filter(picture, 1.2)
    return float(np.log((np.std(picture - once) + 1e-6) / (np.std(once - twice) + 1e-6)))


@cache
def codebooks() -> dict[str, Codebook]:
    """The shipped codebooks, learned once from photographs that come with scikit-image."""
    with np.load(CODEBOOK_FILE) as stored:
        return {
            name: Codebook(
                mean=stored[f"{name}_mean"].astype(np.float64),
                projection=stored[f"{name}_projection"].astype(np.float64),
                words=stored[f"{name}_words"].astype(np.float64),
                span=RECIPE["codebook"]["span"],
            )
            for name in DESCRIPTORS
        }


def fingerprint() -> str:
    """A short hash of the recipe's numbers and codebooks. Tables must share it to be joined."""
    recipe = json.dumps(RECIPE, sort_keys=True).encode()
    return hashlib.sha256(recipe + CODEBOOK_FILE.read_bytes()).hexdigest()[:16]
