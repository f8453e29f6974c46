"""Picture files as the input of a scikit-learn pipeline."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from svm2k._utils.parallel import workers
from svm2k.images import _keypoints as keypoints
from svm2k.images._extraction import describe_files, stack_views, unreadable_message
from svm2k.images._recipes import Recipe, RecipeOrFunction, find_recipe


class PictureViews(TransformerMixin, BaseEstimator):
    """Turn picture files into the list of views that :class:`svm2k.SVM2KCV` takes.

    It learns nothing, so it needs no ``fit``.

    Parameters
    ----------
    features, jobs, cache, progress
        As in :func:`extract_table`. Here a function of your own may give more than two views.
    """

    __module__ = "svm2k.images"  # Pickles name the class by its public path.

    def __init__(
        self,
        features: RecipeOrFunction = "halves",
        *,
        jobs: int = 1,
        cache: str | os.PathLike[str] | None = None,
        progress: bool = False,
    ) -> None:
        self.features = features
        self.jobs = jobs
        self.cache = cache
        self.progress = progress

    def fit(self, X: Iterable[str | os.PathLike[str]], y: ArrayLike | None = None) -> Self:
        """Record the recipe's fingerprint, so that ``transform`` can refuse a changed recipe."""
        self.recipe_ = find_recipe(self.features).fingerprint
        # In format 1, which had no number, the fingerprint also covered the modules beside the
        # user's own.
        self._format_version = 2
        return self

    def transform(self, X: Iterable[str | os.PathLike[str]]) -> list[NDArray]:
        """One array for each view, with a row for each of the paths in ``X``."""
        if isinstance(X, str | os.PathLike):
            raise ValueError(
                f"X must be a list of picture files; got the one path {os.fspath(X)!r}. "
                "svm2k.images.image_files lists those of a folder."
            )
        files = np.asarray(X if hasattr(X, "shape") else list(X), dtype=object)
        is_one_column = files.shape[1:] in ((), (1,))
        if not files.size or not is_one_column:
            raise ValueError(f"X must be one column of picture files; got shape {files.shape}.")
        paths = list(map(Path, files.ravel()))
        recipe = self._fitted_recipe()
        with workers(self.jobs):
            described = describe_files(paths, recipe, self.cache, self.progress)
        if faults := described.faults(paths):
            raise ValueError(unreadable_message(faults))
        return stack_views(paths, described.rows(paths))

    def _fitted_recipe(self) -> Recipe:
        """The recipe as it was at the fit. One that has changed since is refused."""
        recipe, fingerprint = find_recipe(self.features), getattr(self, "recipe_", None)
        if fingerprint in (None, recipe.fingerprint):
            return recipe
        if recipe.features == "keypoints" and fingerprint == keypoints.EARLIER_FINGERPRINT:
            return Recipe(keypoints.describe_with_earlier_words, keypoints.EARLIER_FINGERPRINT)
        if recipe.folder and not hasattr(self, "_format_version"):
            warnings.warn(
                f"Cannot tell whether {self.features} has changed since an earlier release fitted "
                "this PictureViews. If it has not, call the transformer's fit(None) and save it.",
                stacklevel=3,
            )
            return recipe
        raise ValueError(f"The features {self.features} have changed since the fit; fit again.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
