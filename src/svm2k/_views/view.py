"""One view inside a model: from a table to features, to a Gram matrix, and to scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svm2k._data.tables import Table
from svm2k._utils.memory import require_memory, row_blocks
from svm2k._views.components import Components, unit_rows
from svm2k._views.diffusion import DiffusionMap
from svm2k._views.grams import (
    DenseGram,
    FactorGram,
    Gram,
    LazyGram,
    dense_block,
    kernel_product,
    table_product,
)
from svm2k._views.kernel_functions import Kernel, kernel_type
from svm2k._views.scaling import Scaling
from svm2k._views.validation import checked_gram

_BLOCK_ROWS = 2000  # scaled and mapped at once; their distances to the landmarks take 32 MB
_FEW_COLUMNS = 50  # A kernel value then takes about as long to compute as to store and read.
_CHECKED_ROWS = 500  # of a kernel that may be indefinite and is too large to check whole


@dataclass(frozen=True, eq=False)
class Expansion:
    """A view's weight vectors, one column for each binary problem.

    Under a linear kernel they are explicit. Otherwise they weigh the kernel values with `support`:
    rows of features, or for a precomputed kernel their indices.
    """

    weights: np.ndarray
    support: Table | None = None


@dataclass(frozen=True, eq=False)
class View:
    """An optional scaling, an optional low-rank map, and the kernel on the features that result.

    Views of several ranks share one map, and each takes its `columns` (start, stop) of the output.
    `learned_gamma` says that the kernel's gamma came from the training rows. `map_rows` says from
    which rows the view was learned, as that parameter of SVM2K does. It is "auto" only if the
    labeled rows had a say in the landmarks or in the outliers, and else "all".
    """

    kernel: Kernel
    scaling: Scaling | None = None
    map: Components | DiffusionMap | None = None
    columns: tuple[int, int] = (0, 0)
    normalize: bool = False
    learned_gamma: bool = False
    map_rows: str = "all"

    @property
    def is_linear(self) -> bool:
        return bool(self.kernel.kind == "linear")

    @property
    def is_bounded(self) -> bool:
        """Whether k(x, x) <= 1 for every possible row."""
        if self.map is None:
            return kernel_type(self.kernel.kind).is_bounded
        # Diffusion features are weighted means of unit vectors.
        return self.normalize or isinstance(self.map, DiffusionMap)

    @property
    def learned_parts(self) -> list[str]:
        """The names of the parts that depend on the training rows."""
        parts = {
            "gamma": self.learned_gamma,
            "the low-rank map": self.map is not None,
            "the scaling": self.scaling is not None,
        }
        return [name for name, is_learned in parts.items() if is_learned]

    @property
    def is_precomputed(self) -> bool:
        return bool(self.kernel.kind == "precomputed")

    def has_cheap_kernel(self, features: Table) -> bool:
        """Whether computing a value of the kernel again is quicker than storing it."""
        is_narrow = not sparse.issparse(features) and features.shape[1] <= _FEW_COLUMNS
        return is_narrow and self.kernel.kind in ("linear", "rbf")

    def transform(self, table: Table) -> Table:
        return transform_together([self], table)[0]

    def gram(self, features: Table, hold_whole: bool) -> Gram:
        """The Gram matrix among some rows. It is checked, if the kernel can be at fault."""
        if self.is_precomputed:
            return DenseGram(checked_gram(features, self.kernel.view))
        if self.is_linear:
            return FactorGram(features)
        if hold_whole:
            return self.kernel.gram(features)
        if self.kernel.may_be_indefinite:
            self.kernel.gram(features[:: max(1, features.shape[0] // _CHECKED_ROWS)])
        return LazyGram(self.kernel, features)

    def expansion(self, features: Table, g: np.ndarray) -> Expansion:
        """What prediction needs of the training rows' coefficients `g`."""
        if self.is_linear:
            return Expansion(FactorGram(features).weights(g))
        rows = np.flatnonzero(g.any(axis=1))
        return Expansion(g[rows], rows if self.is_precomputed else features[rows])

    def scores(self, features: Table, expansion: Expansion) -> np.ndarray:
        """Scores without the bias, of shape (rows, problems)."""
        if self.is_linear:
            return table_product(features, expansion.weights)
        support = expansion.support
        assert support is not None
        if not self.is_precomputed:
            return kernel_product(self.kernel, features, support, expansion.weights)
        assert isinstance(support, np.ndarray)
        blocks = row_blocks(features.shape[0], len(expansion.weights))
        parts = (dense_block(features[rows][:, support]) for rows in blocks)
        return np.vstack([part @ expansion.weights for part in parts])

    def coefficients(self, expansion: Expansion) -> np.ndarray | None:
        """A weight for each of the table's columns, if the score is linear in them."""
        if not self.is_linear or self.scaling is not None or self.normalize:
            return None
        if self.map is None:
            return expansion.weights
        if isinstance(self.map, Components) and self.map.kernel.kind == "linear":
            return self.map.projection[:, slice(*self.columns)] @ expansion.weights
        return None


def transform_together(views: list[View], table: Table) -> list[Table]:
    """The features of one table under several views."""
    n_rows = table.shape[0]
    widths = {view: view.columns[1] - view.columns[0] for view in views if view.map is not None}
    task = f"Mapping {n_rows:,} rows to {sum(widths.values()):,} features"
    advice = "Lower the ranks, or fit to a sample of the unlabeled rows."
    require_memory(8 * n_rows * sum(widths.values()), task, advice)
    mapped = {view: np.empty((n_rows, width)) for view, width in widths.items()}
    for rows, blocks in features_in_blocks(list(mapped), table):
        for features, block in zip(mapped.values(), blocks, strict=True):
            features[rows] = np.asarray(block)  # A map gives dense features.
    return [mapped[view] if view in mapped else _scaled(view.scaling, table) for view in views]


def features_in_blocks(
    views: list[View], table: Table, is_wanted: np.ndarray | None = None
) -> Iterator[tuple[slice | np.ndarray, list[Table]]]:
    """Some rows at a time, with their features under each view. What they share is done once.

    Rows that `is_wanted` does not mark are left out, except where they are cheaper to score.
    """
    wanted = None if is_wanted is None or is_wanted.all() else np.flatnonzero(is_wanted)
    are_plain = all(view.map is None and view.scaling is None for view in views)
    if are_plain and (wanted is None or all(view.is_linear for view in views)):
        yield slice(None), [table] * len(views)
        return
    for start in range(0, table.shape[0] if wanted is None else len(wanted), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        rows = block if wanted is None else wanted[block]
        scalings = {view.scaling for view in views}
        inputs = {scaling: _scaled(scaling, table[rows]) for scaling in scalings}
        scaling_of_map = {view.map: view.scaling for view in views if view.map is not None}
        outputs = {
            map_: map_.transform(inputs[scaling]) for map_, scaling in scaling_of_map.items()
        }
        features = [
            inputs[view.scaling] if view.map is None else _cut(view, outputs[view.map])
            for view in views
        ]
        yield rows, features


def _cut(view: View, output: np.ndarray) -> np.ndarray:
    columns = slice(*view.columns)
    if view.normalize and isinstance(view.map, Components):
        return unit_rows(output[:, columns], view.map.variances[columns])
    return output[:, columns]


def _scaled(scaling: Scaling | None, table: Table) -> Table:
    return table if scaling is None else scaling.transform(table)
