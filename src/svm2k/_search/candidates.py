"""The settings that the search tries."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from svm2k._data.training_set import Sample
from svm2k._utils.checks import per_view, positive
from svm2k._views.learning import read_ranks

# C_eta m_U / (C m_L): the price of disagreement on an average row against that of a margin error.
# Beyond 1 the solution collapses.
_BALANCES: tuple[float, ...] = (0.0, 0.3, 1.0)
# With more classes the fits with agreement, one for each class at a high rank, would take nine
# tenths of the search's time.
_MOST_CLASSES_TO_AGREE = 20


@dataclass(frozen=True)
class Candidate:
    """One setting. `family` is "rbf" or "diffusion" for the search's own features, or "given"."""

    family: str
    ranks: tuple[Any, ...]
    C: tuple[float, ...]
    C_eta: float

    @property
    def space(self) -> tuple[str, tuple[Any, ...]]:
        return self.family, self.ranks


def list_candidates(
    Cs: Any, C_etas: Any, ranks: Any, families: tuple[str, ...], sample: Sample
) -> list[Candidate]:
    """Check the grids and cross them. Within a space, C_eta rises, as suits warm starts."""
    n_views, ratio = len(sample.tables), sample.labels_per_agreeing_row
    Cs = [
        tuple(positive("Each of Cs", one) for one in per_view("Each of Cs", C, n_views))
        for C in _values("Cs", Cs)
    ]
    if C_etas is not None:
        C_etas = [positive("Each of C_etas", x, or_zero=True) for x in _values("C_etas", C_etas)]
    ranks = default_ranks(sample.labels.codes) if ranks is None else _values("ranks", ranks)
    ranks = list(dict.fromkeys(read_ranks("Each of ranks", rank, n_views) for rank in ranks))
    if "diffusion" in families and any(None in entry for entry in ranks):
        raise ValueError("Diffusion features have no full rank. To try rank None, name the kernel.")
    codes, present = sample.labels.codes, sample.present[:, sample.labels.is_labeled]
    n_classes = len(sample.labels.classes)
    fewest_seen = min(len(np.unique(codes[has_view])) for has_view in present)
    needs_teaching = fewest_seen < (n_classes if n_classes <= _MOST_CLASSES_TO_AGREE else 2)

    def values_of_C_eta(family: str, C: tuple[float, ...]) -> Iterable[float]:
        if ratio == 0:
            return [0.0]
        # All views' diffusion features estimate the same coordinates, so they agree unasked.
        # Agreement shrinks the scores as a lower C does, so "rbf" tries it at the highest C only.
        is_promising = family == "rbf" and max(Cs) == C and n_classes <= _MOST_CLASSES_TO_AGREE
        tries_agreement = family == "given" or is_promising
        balances = _BALANCES if tries_agreement else _BALANCES[:1]
        if needs_teaching:  # without agreement, a view cannot learn a class that it never saw
            balances = _BALANCES[1:]
        return C_etas or [balance * min(C) * ratio for balance in balances]

    candidates = []
    for entry in ranks:
        for family in families:
            path = sorted({(C_eta, C) for C in Cs for C_eta in values_of_C_eta(family, C)})
            candidates += [Candidate(family, entry, C, C_eta) for C_eta, C in path]
    return candidates


def default_ranks(codes: np.ndarray) -> list[int]:
    """Room for a cluster or more in each class, and for the detail that many labels can resolve."""
    n_classes, n_labeled = int(codes.max()) + 1, len(codes)
    return [
        min(max(15, 3 * n_classes // 2), 100),
        min(max(40, 4 * n_classes, min(n_labeled // 5, 100)), 200),
    ]


def _values(name: str, grid: Any) -> list[Any]:
    values = list(grid) if isinstance(grid, Iterable) and not isinstance(grid, str) else []
    if not values:
        raise ValueError(f"{name} must list the values to try, as in {name}=[10]; got {grid!r}.")
    return values
