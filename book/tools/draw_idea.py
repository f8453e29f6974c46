"""Draw the picture of the opening page and the README: the example of the chapter on two views.

python book/tools/draw_idea.py
"""

import io
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from svm2k import SVM2K, textbook
from svm2k._utils.files import atomic_write
from svm2k_book import COLORS, draw_points, use_style

N_LABELED, N_UNLABELED = 7, 200
LINES = {"labels alone": (0, "red", "--"), "made to agree": ("scale", "green", "-")}


def main() -> None:
    use_style()
    plt.rcParams.update({"svg.hashsalt": "svm2k", "legend.fontsize": 11})
    views, y = textbook.two_views(N_LABELED + N_UNLABELED, seed=0)
    y[N_LABELED:] = np.nan
    figure, axes = plt.subplots(1, 2, figsize=(4.8, 2.2))
    heights = np.array([-5.5, 5.5])
    for k, ax in enumerate(axes):
        draw_points(ax, views[k], y)
        for name, (C_eta, color, dashes) in LINES.items():
            model = SVM2K(kernel="linear", C_eta=C_eta).fit(views, y)
            (across, up), bias = model.coef_[k], model.intercept_[k]
            places = -(up * heights + bias) / across
            ax.plot(places, heights, dashes, color=COLORS[color], linewidth=2.2, label=name)
        ax.set(xlim=(-2.6, 2.6), ylim=heights, xticks=[], yticks=[], title=f"view {k + 1}")
    figure.legend(handles=ax.lines[-2:], loc="outside lower center", ncols=2)
    picture = io.StringIO()
    figure.savefig(picture, format="svg", metadata={"Date": None, "Creator": None})
    atomic_write(Path(__file__).parents[1] / "idea.svg", picture.getvalue())


if __name__ == "__main__":
    main()
