"""The pictures that the codebooks are learned from. None of them is in any task."""

import numpy as np
from numpy.typing import NDArray
from skimage import color, data

from svm2k.images._halves import RECIPE, resize


def training_pictures(count: int = 160) -> list[NDArray]:
    """Random crops, half of them mirrored, of ten photographs that come with scikit-image."""
    scenes = [
        data.astronaut(),
        data.camera(),
        data.coffee(),
        data.chelsea(),
        data.rocket(),
        data.stereo_motorcycle()[0],
    ]
    textures = [data.coins(), data.brick(), data.grass(), data.text()]
    sources = [color.rgb2gray(p) if p.ndim == 3 else p / 255 for p in 2 * scenes + textures]
    rows, columns = RECIPE["shape"]
    rng = np.random.default_rng(0)
    pictures = []
    for index in range(count):
        source = sources[index % len(sources)]
        widest = min(source.shape[1], source.shape[0] * columns / rows)
        width = int(widest * rng.uniform(0.4, 1))
        height = width * rows // columns
        top = rng.integers(source.shape[0] - height + 1)
        left = rng.integers(source.shape[1] - width + 1)
        crop = source[top : top + height, left : left + width]
        pictures.append(resize(crop[:, ::-1] if rng.random() < 0.5 else crop))
    return pictures
