"""What the tests share: small image folders, two noisy views, and the public data."""

import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Keep the tests out of the user's feature cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SVM2K_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _data_folder():
    """Hide SVM2K_DATA, so that only the tests that ask for `public_data` can depend on it."""
    with pytest.MonkeyPatch.context() as patch:
        folder = os.environ.get("SVM2K_DATA")
        patch.delenv("SVM2K_DATA", raising=False)
        yield folder


@pytest.fixture
def public_data(_data_folder):
    """The folder of other people's images and tables, which are not ours to ship."""
    if not _data_folder:
        pytest.skip("set SVM2K_DATA to the folder that holds fergus2003 and the other data sets")
    return Path(_data_folder).resolve()


@pytest.fixture
def free_memory(monkeypatch):
    """A function that makes the machine seem to have so many bytes free."""

    def pretend(n_bytes):
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=n_bytes))
        monkeypatch.setattr("svm2k._utils.memory._NEGLIGIBLE_BYTES", 0)

    return pretend


@pytest.fixture(scope="session")
def write_images():
    """A function that fills a folder with crops of "brick", "grass" or "gravel"."""
    import skimage.data

    def write(folder, texture, count, seed=0):
        picture = getattr(skimage.data, texture)()
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"{number:02}.png" for number in range(count)]
        corners = np.random.default_rng(seed).integers(0, 400, (count, 2))
        for path, (top, left) in zip(paths, corners, strict=True):
            Image.fromarray(picture[top : top + 80, left : left + 112]).save(path)
        return paths

    return write


@pytest.fixture
def two_views():
    """Make two noisy views of `n_classes` classes: ([X1, X2], y with NaN, the true classes)."""

    def make(n=80, n_labeled=20, widths=(4, 3), n_classes=2, seed=0, shift=1.5):
        rng = np.random.default_rng(seed)
        truth = np.arange(n) % n_classes
        views = []
        for width in widths:
            centres = rng.normal(size=(n_classes, width))
            centres *= shift / np.linalg.norm(centres - centres.mean(axis=0), axis=1).mean()
            views.append(centres[truth] + rng.normal(size=(n, width)))
        y = np.where(np.arange(n) < n_labeled, truth, np.nan)
        order = rng.permutation(n)
        return [view[order] for view in views], y[order], truth[order]

    return make


@pytest.fixture(scope="session")
def blobs():
    """A function that draws two views of well separated classes, with a few labels in each."""

    def draw(n_rows=120, n_classes=2, labels_per_class=6, spread=1.0, seed=0):
        rng = np.random.default_rng(seed)
        truth = np.arange(n_rows) % n_classes
        views = [
            3 * np.eye(width)[truth] + spread * rng.standard_normal((n_rows, width))
            for width in (5, 7)
        ]
        y = np.where(np.arange(n_rows) < labels_per_class * n_classes, truth, np.nan)
        order = rng.permutation(n_rows)
        return [view[order] for view in views], y[order], truth[order]

    return draw
