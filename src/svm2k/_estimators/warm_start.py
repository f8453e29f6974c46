"""What `warm_start=True` carries from one fit to the next."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svm2k._training.model import Training


@dataclass(frozen=True, eq=False)
class WarmStart:
    """The last fit's training, and what its views were learned from.

    `tables` are copies, as the caller may change theirs in place before the next fit.
    """

    recipe: tuple[Any, ...]
    tables: list[Any]
    training: Training
    solver_choice: tuple[str, bool]

    def serves(self, recipe: tuple[Any, ...], tables: list[Any]) -> bool:
        return self.recipe == recipe and all(map(_are_equal, self.tables, tables))


def _are_equal(first: Any, second: Any) -> bool:
    if first.shape != second.shape or sparse.issparse(first) != sparse.issparse(second):
        return False
    return (first != second).nnz == 0 if sparse.issparse(first) else np.array_equal(first, second)
