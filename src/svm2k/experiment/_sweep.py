"""The table and the figure of a sweep."""

import io
from collections.abc import Mapping, Sequence

import matplotlib.style
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from tabulate import tabulate

from svm2k.experiment._plan import setting_name
from svm2k.experiment._protocol import TITLES, summarize
from svm2k.experiment._table import interval_text, one_line, paired_difference

# The swept values of each setting, with the per-split rows of its classes.
Sweep = Sequence[tuple[Mapping[str, object], pd.DataFrame]]
_COMPARED = {"svm2k": ("o", "-"), "svm_concatenated": ("s", "--")}
# Curves are shifted by this share of the step between two values, to keep their intervals apart.
_DODGE = 0.06


def summary(sweep: Sweep) -> pd.DataFrame:
    """The columns of Table 1, and one more for each swept parameter."""
    parts = (summarize(rows).assign(**_as_text(swept)) for swept, rows in sweep)
    return pd.concat(parts, ignore_index=True)


def comparison(sweep: Sweep) -> pd.DataFrame:
    """For each class and setting, both mean accuracies, and SVM_2K's gain with its interval."""
    parts = []
    for swept, rows in sweep:
        means = rows.groupby(["class", "method"])["accuracy"].mean().unstack()[list(_COMPARED)]
        parts.append(paired_difference(rows).join(means).assign(**_as_text(swept)).reset_index())
    return pd.concat(parts, ignore_index=True)


def as_text(sweep: Sweep) -> str:
    names, lines = list(sweep[0][0]), []
    for name, rows in comparison(sweep).groupby("class", sort=False):
        for row in rows.to_dict("records"):
            figures = f"{row['svm_concatenated']:.1f}", f"{row['svm2k']:.1f}"
            gain = interval_text(row["mean"], row["low"], row["high"]).replace("\xa0", " ")
            lines.append([one_line(str(name)), *map(row.get, names), *figures, gain])
    headers = ["Class", *names, "SVM", "SVM_2K", "Gain, with its paired 95% interval"]
    return tabulate(lines, headers, disable_numparse=True) + "\n"


@matplotlib.style.context("default")  # The user's matplotlibrc may ask for LaTeX, say.
def as_png(sweep: Sweep) -> bytes:
    """Accuracy and gain against the first swept parameter: a row of panels for each class."""
    first, *others = sweep[0][0]
    table = comparison(sweep)
    table["curve"] = [setting_name({k: row[k] for k in others}) for _, row in table.iterrows()]
    values, curves = list(table[first].unique()), list(table["curve"].unique())
    by_class = table.groupby("class", sort=False)
    figure = Figure(figsize=(9, 0.8 + 2.6 * len(by_class)), layout="constrained")
    panels = figure.subplots(len(by_class), 2, squeeze=False)
    for (name, rows), (left, right) in zip(by_class, panels, strict=True):
        for curve, points in rows.groupby("curve", sort=False):
            number = curves.index(curve)
            # Evenly spaced, since the values can be words, zero, or far apart.
            x = points[first].map(values.index) + _DODGE * (number - (len(curves) - 1) / 2)
            _draw_curve(left, right, x, points, f"C{number}", str(curve))
        right.axhline(0, color="black", linewidth=0.8)
        for ax, label in (left, "accuracy (%)"), (right, "gain of SVM_2K (points)"):
            ax.set_xticks(range(len(values)), values)
            ax.set(xlabel=first, ylabel=label)
        left.set_title(one_line(str(name)), parse_math=False)
        right.set_title("with paired 95% intervals")
    lines = {line.get_label(): line for left, _ in panels for line in left.lines}
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=2, frameon=False)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=min(130, 30_000 / figure.get_figheight()))
    return content.getvalue()


def _draw_curve(
    left: Axes, right: Axes, x: pd.Series, points: pd.DataFrame, color: str, curve: str
) -> None:
    for method, (marker, style) in _COMPARED.items():
        label = "; ".join(filter(None, (TITLES[method], curve)))
        left.plot(x, points[method], marker=marker, linestyle=style, color=color, label=label)
    reach = (points["high"] - points["low"]) / 2
    right.errorbar(x, points["mean"], reach, marker="o", color=color, capsize=3)


def _as_text(swept: Mapping[str, object]) -> dict[str, str]:
    """pandas would turn None into a missing value, and the ranks beside it into floats."""
    return {name: str(value) for name, value in swept.items()}
