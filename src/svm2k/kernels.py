"""Kernel PCA of one view, as a scikit-learn transformer."""

from typing import Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from svm2k._data.arguments import KernelChoice, TableLike
from svm2k._data.tables import as_table
from svm2k._storage.state import VersionedEstimator
from svm2k._utils.checks import one_of, positive_integer
from svm2k._views.components import principal_components, unit_rows
from svm2k._views.learning import kernel_despite_outliers
from svm2k._views.settings import ViewSettings, check_view_settings

__all__ = ["LowRankMap"]


class LowRankMap(ClassNamePrefixFeaturesOutMixin, TransformerMixin, VersionedEstimator):
    """Map one view onto its leading kernel principal components.

    This is the kernel PCA that ``rank`` applies inside :class:`svm2k.SVM2K`. Use it on its own to
    give a baseline the same preprocessing. The map is exact up to 3,000 rows. It is exact for any
    number of rows if the kernel is precomputed, or is linear on up to 3,000 columns. Otherwise it
    is Nystroem's approximation from 2,000 landmark rows (or twice ``rank``). The choice of
    landmarks does not depend on the order of the rows.

    Parameters
    ----------
    rank : int
        The number of components. Fewer are kept if the view has fewer.
    kernel, gamma, degree, coef0
        As in :class:`svm2k.SVM2K`.
    normalize : bool
        Scale each mapped row to unit length.

    Attributes
    ----------
    eigenvalues_ : ndarray
        The variance along each component, in decreasing order.
    """

    def __init__(
        self,
        rank: int = 30,
        kernel: KernelChoice = "rbf",
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 0.0,
        normalize: bool = False,
    ) -> None:
        self.rank = rank
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.normalize = normalize

    def fit(self, X: TableLike, y: object = None) -> Self:
        """Learn the components from the rows of ``X``; ``y`` is ignored."""
        table = as_table(X, "X")
        validate_data(self, X, skip_check_array=True)
        rank = positive_integer("rank (X)", self.rank)
        one_of("normalize", self.normalize, (True, False))
        settings = ViewSettings(self.kernel, self.gamma, self.degree, self.coef0)
        check_view_settings(settings, "X")
        kernel, table, _ = kernel_despite_outliers(settings, table, "X", is_mapped=True)
        self._components = principal_components(kernel, table, rank)
        self.eigenvalues_ = self._components.variances
        self._n_features_out = len(self.eigenvalues_)
        return self

    def transform(self, X: TableLike) -> np.ndarray:
        """The coordinates of each row of ``X`` along the components."""
        check_is_fitted(self)
        table = as_table(X, "X")
        validate_data(self, X, reset=False, skip_check_array=True)
        mapped = self._components.transform(table)
        return unit_rows(mapped, self.eigenvalues_) if self.normalize else mapped

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
