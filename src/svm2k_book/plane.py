"""Drawing points and classifiers in the plane."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from svm2k_book.style import COLORS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import LineStyleType


def draw_points(ax: "Axes", X: NDArray, y: NDArray, size: float = 36) -> None:
    """Draw class +1 as blue circles, -1 as orange squares, and NaN (unlabeled) as grey dots."""
    if (unlabeled := np.isnan(y)).any():
        ax.scatter(
            X[unlabeled, 0],
            X[unlabeled, 1],
            s=7,
            color=COLORS["grey"],
            linewidths=0,
            label="unlabeled",
        )
    for label, color, marker in ((1, "blue", "o"), (-1, "orange", "s")):
        ax.scatter(
            X[y == label, 0],
            X[y == label, 1],
            s=size,
            color=COLORS[color],
            marker=marker,
            edgecolors="white",
            linewidths=0.6,
            zorder=3,
            label=f"$y = {label:+d}$",
        )


def draw_rings(ax: "Axes", X: NDArray, label: str = "support vector", size: float = 130) -> None:
    """Draw a ring around each row of `X`."""
    ax.scatter(
        X[:, 0],
        X[:, 1],
        s=size,
        facecolors="none",
        edgecolors=COLORS["black"],
        linewidths=0.8,
        label=label,
    )


def draw_boundary(
    ax: "Axes",
    score: Callable[[NDArray], NDArray],
    *,
    color: str = "black",
    linestyle: "LineStyleType" = "-",
    label: str | None = None,
    band: bool = False,
) -> None:
    """Draw the curve where `score` is 0, within the axes' present limits.

    With `band`, also shade the region where the score lies between -1 and 1.
    """
    ax.autoscale_view()
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    across, up = np.meshgrid(*(np.linspace(low, high, 120) for low, high in limits.values()))
    values = score(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    ink = COLORS[color]
    if band:
        ax.contourf(across, up, values, [-1, 1], colors=[ink], alpha=0.08)
        ax.contour(across, up, values, [-1, 1], colors=[ink], linestyles=":", linewidths=0.9)
    ax.contour(across, up, values, [0], colors=[ink], linestyles=[linestyle], linewidths=1.8)
    ax.plot([], [], color=ink, linestyle=linestyle, label=label)  # a contour has no legend entry
    ax.set(**limits)
