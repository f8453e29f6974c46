"""The search's features, learned with no label at all."""

import numpy as np

from svm2k._data.labels import Labels
from svm2k._data.tables import Table
from svm2k._data.training_set import TrainingSet
from svm2k._search.scalings import GAMMA, choose_scalings
from svm2k._views.components import principal_components
from svm2k._views.kernel_functions import Kernel
from svm2k._views.learning import learn_views
from svm2k._views.settings import ViewSettings

_RANK_OF_A_KERNEL = 100  # a precomputed kernel enters through its leading components


def proposed_scalings(tables: list[Table], present: np.ndarray) -> list[str]:
    """The scalings that the search starts from, before it looks at the labels."""
    return choose_scalings(_without_labels(tables, present), ["auto"] * len(tables))


def _without_labels(tables: list[Table], present: np.ndarray) -> TrainingSet:
    return TrainingSet.of_tables(tables, present, Labels.none(present.shape[1]))


def label_free_features(
    tables: list[Table],
    present: np.ndarray,
    is_kernel: list[bool],
    seen: np.ndarray,
    ranks: dict[str, int],
) -> dict[str, list[np.ndarray]]:
    """For "rbf" or "diffusion" at its rank, each view's features of every row.

    They are learned from the rows that `seen` lists, and are 0 where a row lacks the view. The
    columns of a precomputed kernel are its first rows. A view that none of `seen` has is all 0.
    """
    views = np.flatnonzero(present[:, seen].any(axis=1)).tolist()
    own, scalings = present[views][:, seen], []
    numbers = [
        _components(tables[k], seen[present[k, seen]]) if is_kernel[k] else tables[k] for k in views
    ]
    learned_from = [table[seen] for table in numbers]
    for k, name in zip(views, proposed_scalings(learned_from, own), strict=True):
        scalings.append("uniform" if is_kernel[k] else name)
    found = {}
    for family, rank in ranks.items():
        settings = tuple(ViewSettings(family, GAMMA, rank=rank, scaling=name) for name in scalings)
        [maps] = learn_views([settings], _without_labels(learned_from, own))
        mapped = {k: view.transform(X) for k, view, X in zip(views, maps, numbers, strict=True)}
        nothing = np.zeros_like(mapped[views[0]])
        found[family] = [mapped.get(k, nothing) * has[:, None] for k, has in enumerate(present)]
    return found


def _components(kernel_rows: np.ndarray, rows: np.ndarray) -> np.ndarray:
    kernel = Kernel("precomputed", "a view")
    square = kernel_rows[: kernel_rows.shape[1]]
    return principal_components(kernel, square, _RANK_OF_A_KERNEL, rows).transform(kernel_rows)
