"""Fitting an estimator's settings again, on some of its rows, labels and views."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svm2k._data.layout import split_training_views, take
from svm2k._utils.checks import is_sequence, per_view

_PER_VIEW = ("C", "kernel", "gamma", "rank", "degree", "coef0", "preprocess", "scaling")
_GRIDS_PER_VIEW = ("Cs", "ranks")
_QUIET = {"probability": False, "verbose": False, "warm_start": False}


@dataclass(frozen=True, eq=False)
class Refitter:
    """An estimator's class and parameters, with ``X`` cut into views but not yet preprocessed."""

    estimator: type
    params: dict[str, Any]
    parts: list[Any]
    present: np.ndarray

    @classmethod
    def of(cls, estimator: type, params: dict[str, Any], X: Any) -> Self:
        how = params["views"], params["kernel"], params["preprocess"]
        parts, present, _ = split_training_views(X, *how)
        plain = {name: _QUIET.get(name, value) for name, value in params.items()}
        if "C1" in params:
            own = dict(enumerate((params["C1"], params["C2"])))
            C = [own.get(k) or one for k, one in enumerate(per_view("C", params["C"], len(parts)))]
            plain |= {"C": tuple(C), "C1": None, "C2": None}
        return cls(estimator, plain | {"views": None, "unlabeled": np.nan}, parts, present)

    @property
    def is_kernel(self) -> list[bool]:
        kernels = per_view("kernel", self.params["kernel"], len(self.parts))
        return [kernel == "precomputed" for kernel in kernels]

    def fit(self, rows: np.ndarray, y: np.ndarray, views: Any = None, **changes: Any) -> "Refit":
        """Fit to `rows`, in that order. `y` has an entry for every row, None where it is hidden.

        Rows that have none of the `views` are left out, and so are views that no row has.
        """
        views = np.arange(len(self.parts)) if views is None else np.asarray(views)
        rows = rows[self.present[views][:, rows].any(axis=0)]
        views = views[self.present[views][:, rows].any(axis=1)].tolist()
        views *= 2 if len(views) == 1 else 1  # two copies of a view agree, and give its own SVM
        params = {
            name: _of_views(name, value, views) for name, value in (self.params | changes).items()
        }
        refit = Refit(self.estimator(**params), rows, views, self.is_kernel)
        refit.model.fit(refit.input(self.parts, rows), y[rows])
        return refit


@dataclass(frozen=True, eq=False)
class Refit:
    """A model, and the rows and the views that it was fitted to."""

    model: Any
    rows: np.ndarray
    views: list[int]
    is_kernel: list[bool]

    def input(self, parts: list[Any], rows: np.ndarray) -> list[Any]:
        """Some rows of the original views, as this model takes them."""
        return [
            parts[k][np.ix_(rows, self.rows)]
            if self.is_kernel[k] and parts[k] is not None
            else take(parts[k], rows)
            for k in self.views
        ]

    def predict(
        self, parts: list[Any], present: np.ndarray, rows: np.ndarray, otherwise: Any
    ) -> np.ndarray:
        """The class of each of `rows`; `otherwise` where it has none of this model's views."""
        predicted = np.full(len(rows), otherwise, dtype=object)
        if (has_a_view := present[self.views][:, rows].any(axis=0)).any():
            predicted[has_a_view] = self.model.predict(self.input(parts, rows[has_a_view]))
        return predicted


def _of_views(name: str, value: Any, views: list[int]) -> Any:
    if name in _GRIDS_PER_VIEW and value is not None:
        return [_of_views("C", entry, views) for entry in value]
    return tuple(value[k] for k in views) if name in _PER_VIEW and is_sequence(value) else value
