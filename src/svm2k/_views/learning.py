"""From a view's settings and its training rows to a `View`. No label is seen here."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm2k._utils.checks import one_of, per_view, positive_integer, view_name
from svm2k._views.components import principal_components
from svm2k._views.diffusion import DiffusionMap, RandomWalk
from svm2k._views.kernel_functions import KERNEL_NAMES, Kernel, make_kernel
from svm2k._views.scaling import SCALING_NAMES, Scaling, fit_scaling
from svm2k._views.view import View

# Scalings, their maps and the random walk are learned from this many rows at most. That takes
# about a second a view, and keeps the time of a fit linear in the rows.
_ANCHORS = 2000
_FEWEST_ANCHORS = 200  # of a view that most rows lack


@dataclass(frozen=True)
class ViewSettings:
    """The parameters of SVM2K that shape one view, but for its rank."""

    kernel: Any
    gamma: Any
    degree: Any
    coef0: Any
    scaling: str | None
    normalize: bool


def read_view_settings(params: dict[str, Any], n_views: int) -> list[ViewSettings]:
    one_of("normalize", params["normalize"], (True, False))
    names = "kernel", "gamma", "degree", "coef0"
    values = zip(*(per_view(name, params[name], n_views) for name in names), strict=True)
    scalings = read_scalings(params["scaling"], n_views)
    settings = []
    for k, ((kernel, *rest), scaling) in enumerate(zip(values, scalings, strict=True)):
        if not callable(kernel):
            choices = (*KERNEL_NAMES, "diffusion")
            one_of(f"kernel ({view_name(k)}), unless it is a callable,", kernel, choices)
        if scaling is not None and kernel in ("precomputed", "chi2"):
            raise ValueError(f"The {kernel} kernel of {view_name(k)} takes no scaling.")
        normalize = bool(params["normalize"]) or scaling is not None
        settings.append(ViewSettings(kernel, rest[0], rest[1], rest[2], scaling, normalize))
    return settings


def read_scalings(scaling: Any, n_views: int, also: tuple[str, ...] = ()) -> list[str | None]:
    names = ["none" if name is None else name for name in per_view("scaling", scaling, n_views)]
    for k, name in enumerate(names):
        one_of(
            f"scaling ({view_name(k)}), unless it is None,", name, (*also, *SCALING_NAMES, "none")
        )
    return [None if name == "none" else name for name in names]


def read_ranks(name: str, rank: Any, n_views: int) -> tuple[int | None, ...]:
    return tuple(
        None if value is None else positive_integer(f"{name} ({view_name(k)})", value)
        for k, value in enumerate(per_view(name, rank, n_views))
    )


def anchor_rows(rows: np.ndarray) -> np.ndarray:
    """A fixed random sample of the rows that the masks `rows` mark, with some from each mask."""
    order = np.random.RandomState(0).permutation(np.flatnonzero(rows.any(axis=0)))
    is_anchor = np.arange(len(order)) < _ANCHORS
    for mask in rows:
        is_anchor[np.flatnonzero(mask[order])[: min(_FEWEST_ANCHORS, _ANCHORS)]] = True
    return order[is_anchor]


def learn_views(
    settings: list[ViewSettings], ranks: list[tuple[Any, ...]], tables: list[Any], rows: np.ndarray
) -> list[list[View]]:
    """A list of views for each entry of `ranks`, with view k learned from the rows `rows[k]`."""
    needs_anchors = [one.scaling is not None or one.kernel == "diffusion" for one in settings]
    anchors = anchor_rows(rows) if any(needs_anchors) else np.arange(0)
    learned: dict[int, list[View]] = {}
    diffusing: dict[int, tuple[Scaling | None, Any]] = {}
    for k, (one, table) in enumerate(zip(settings, tables, strict=True)):
        if needs_anchors[k]:
            table = table[anchors[rows[k, anchors]]]
        elif one.kernel != "precomputed" and not rows[k].all():
            table = table[rows[k]]
        scaling = None if one.scaling is None else fit_scaling(one.scaling, table, view_name(k))
        table = table if scaling is None else scaling.transform(table)
        if one.kernel == "diffusion":
            diffusing[k] = scaling, table
        else:
            own_ranks = [entry[k] for entry in ranks]
            learned[k] = _kernel_views(k, one, own_ranks, table, rows[k], scaling)
    if diffusing:
        learned |= _views_of_one_walk(diffusing, rows[:, anchors], ranks)
    return [[learned[k][i] for k in range(len(tables))] for i in range(len(ranks))]


def _views_of_one_walk(
    anchors: dict[int, tuple[Scaling | None, Any]],
    present: np.ndarray,
    ranks: list[tuple[Any, ...]],
) -> dict[int, list[View]]:
    """`anchors` has, for each view that takes part, its scaling and its scaled anchors."""
    wanted = {entry[k] for entry in ranks for k in anchors}
    if None in wanted:
        raise ValueError("kernel='diffusion' needs a rank, such as rank=15.")
    present = present[list(anchors)]
    present = present[:, present.any(axis=0)]
    walk = RandomWalk([table for _, table in anchors.values()], present)
    coordinates = {rank: walk.coordinates(rank) for rank in wanted}
    views = {}
    for (k, (scaling, table)), has_view in zip(anchors.items(), present, strict=True):
        parts = [coordinates[entry[k]][has_view] for entry in ranks]
        views[k] = diffusion_views(k, scaling, table, parts, walk.n_neighbors)
    return views


def linear_kernel(k: int) -> Kernel:
    return Kernel("linear", 1.0, 1, 0.0, None, view_name(k))


def diffusion_views(
    k: int, scaling: Scaling | None, anchors: Any, coordinates: list[np.ndarray], n_neighbors: int
) -> list[View]:
    """A view for each table of the anchors' coordinates, on one map that holds them all."""
    shared = DiffusionMap(anchors, np.hstack(coordinates), n_neighbors)
    ends = np.cumsum([0] + [part.shape[1] for part in coordinates]).tolist()
    return [
        View(linear_kernel(k), scaling, shared, (ends[i], ends[i + 1]))
        for i in range(len(coordinates))
    ]


def _kernel_views(
    k: int,
    one: ViewSettings,
    ranks: list[Any],
    table: Any,
    rows: np.ndarray,
    scaling: Scaling | None,
) -> list[View]:
    kernel = make_kernel(one.kernel, one.gamma, one.degree, one.coef0, table, view_name(k))
    exact = View(kernel, scaling)
    if not any(ranks):
        return [exact] * len(ranks)
    highest = max(rank for rank in ranks if rank)
    components = principal_components(kernel, table, highest, np.flatnonzero(rows))
    mapped = View(linear_kernel(k), scaling, components, normalize=one.normalize)
    width = len(components.variances)
    return [replace(mapped, columns=(0, min(r, width))) if r else exact for r in ranks]
