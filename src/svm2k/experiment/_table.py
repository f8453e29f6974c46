"""Table 1 for a reader: beside the paper's figures, with paired gains, in each format."""

import re
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import asdict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from tabulate import tabulate

from svm2k.experiment._protocol import PAPER, TITLES
from svm2k.experiment._results import check_same_data
from svm2k.experiment._settings import AUTO, Settings
from svm2k.images._collections import usual_name

_MISSING = "-"
_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # At the start of a row, either would be read as an argument of the line break before it.
    "[": "{[}",
    "*": "{*}",
}


def beside_paper(summary: pd.DataFrame) -> pd.DataFrame:
    """Format a summary as a table of text, with the figures of the paper's Table 1 beside it.

    Parameters
    ----------
    summary : DataFrame
        As :func:`summarize` returns it.

    Returns
    -------
    DataFrame of str
        Indexed by class and quantity, with the columns ``Here`` and ``Paper``. ``Here`` holds the
        figures of ``summary``. ``Paper`` is left out if the paper has none of the classes.
    """
    cells = {}
    for name, ours in summary.groupby("class", sort=False):
        printed = _quantities(PAPER[PAPER["class"] == usual_name(str(name))])
        for quantity, text in _quantities(ours).items():
            cells[name, quantity] = (text, printed.get(quantity, _MISSING))
    index = pd.MultiIndex.from_tuples(list(cells), names=["Class", "Quantity"])
    table = pd.DataFrame(list(cells.values()), index=index, columns=["Here", "Paper"])
    return table if (table["Paper"] != _MISSING).any() else table[["Here"]]


def _quantities(summary: pd.DataFrame) -> dict[str, str]:
    """Format one class's accuracies, then its Rademacher complexities and their ratio."""
    texts = {}
    for method, row in zip(summary["method"], summary.to_dict("records"), strict=True):
        spread = "" if pd.isna(row["accuracy_std"]) else f" ({row['accuracy_std']:.1f})"
        texts[TITLES.get(method, method)] = f"{row['accuracy_mean']:.1f}{spread}"
    complexity = summary.set_index("method")["rademacher"].reindex(["svm_concatenated", "svm2k"])
    if complexity.notna().all() and complexity.iloc[0] > 0:
        svm, svm2k = complexity
        texts["Rademacher complexity, SVM"] = _complexity_text(svm)
        texts["Rademacher complexity, SVM_2K"] = _complexity_text(svm2k)
        texts["Rademacher ratio, SVM_2K / SVM"] = f"{svm2k / svm:.2f}"
    return texts


def _complexity_text(value: float) -> str:
    # The Monte Carlo error shows in the third digit or so. The paper gives one decimal.
    return f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def paired_difference(
    rows: pd.DataFrame,
    method: str = "svm2k",
    baseline: str = "svm_concatenated",
    column: str = "accuracy",
) -> pd.DataFrame:
    """Compare two methods on the same splits.

    This is a paired comparison of their accuracies. The confidence interval allows for the random
    choice of which images are labeled. It does not allow for the choice of the images themselves.

    Returns
    -------
    DataFrame
        Indexed by class: the ``mean`` of ``method`` minus ``baseline``, and the ``low`` and
        ``high`` ends of its 95% confidence interval from Student's t. The ends are NaN for a single
        split, and when every split gives the same difference.
    """
    check_same_data(rows)
    wide = rows.pivot(index=["class", "seed"], columns="method", values=column)
    for name in (method, baseline):
        if name not in wide:
            raise ValueError(f"Unknown method {name!r}. The rows hold: {', '.join(wide.columns)}.")
    differences = (wide[method] - wide[baseline]).dropna().groupby("class")
    table = pd.DataFrame.from_dict(
        {name: mean_and_interval(values) for name, values in differences},
        orient="index",
        columns=["mean", "low", "high"],
    )
    return table.reindex(pd.Index(rows["class"].unique(), name="class"))


def mean_and_interval(values: ArrayLike) -> tuple[float, float, float]:
    """The mean, and the ends of Student's 95% interval for it.

    Values that are all equal give no estimate of their spread, and so no interval.
    """
    values = np.asarray(values, dtype=float)
    if np.allclose(values, values[0], rtol=1e-12):
        return values[0], np.nan, np.nan
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    return values.mean(), float(low), float(high)


def interval_text(mean: float, low: float, high: float) -> str:
    """A gain in points, with its interval if it has one."""
    interval = "" if pd.isna(low) else f" [{low:+z.2f},\N{NO-BREAK SPACE}{high:+z.2f}]"
    return f"{mean:+z.2f}{interval}"


def as_csv(summary: pd.DataFrame) -> str:
    # A spreadsheet would run a name that begins like a formula, unless an apostrophe precedes it.
    names = summary["class"].str.replace(r"^(?=\s*[=+\-@])", "'", regex=True)
    return summary.assign(**{"class": names}).to_csv(index=False, lineterminator="\n")


def caption(
    n_splits: int, settings: Settings, background: str, classes: Iterable[str], features: str | None
) -> str:
    splits = "1 split" if n_splits == 1 else f"{n_splits} splits"
    text = (
        f"Accuracy in percent on the unlabeled images, mean (standard deviation) over {splits} "
        f"with {100 * settings.labeled_fraction:g}% labeled, each class against {background}."
    )
    if features:
        text += f" Features: {features}."
    if AUTO in asdict(settings).values():
        text += " Settings that were not given were picked from each split's labeled images."
    radius = settings.radius
    text += (
        f" Both complexities have the radius {radius:g}."
        if radius
        else " Each model's own norm is its radius, so the ratio of the complexities can exceed 1."
    )
    if PAPER["class"].isin(map(usual_name, classes)).any():
        text += (
            " The paper's figures come from its own images and features. It gives no scale"
            " for its Rademacher complexities, so compare the ratios."
        )
    return text


def as_text(summary: pd.DataFrame, caption: str) -> str:
    return f"{_render(summary, 'simple', one_line)}\n\n{textwrap.fill(caption, 80)}\n"


def as_markdown(summary: pd.DataFrame, caption: str) -> str:
    return f"{_render(summary, 'pipe', escape_markdown)}\n\n{escape_markdown(caption)}\n"


def as_latex(summary: pd.DataFrame, caption: str) -> str:
    return f"% {one_line(caption)}\n{_render(summary, 'latex_raw', escape_latex)}\n"


def escape_markdown(text: str) -> str:
    """Protect what Markdown, MyST or a notebook's MathJax would take for markup."""
    # An underscore inside a word, as in SVM_2K, is plain already.
    markup = r"[\\`*\[\]{}<>|$&#~]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(markup, r"\\\g<0>", one_line(text))


def escape_latex(text: str) -> str:
    escaped = "".join(_LATEX_ESCAPES.get(character, character) for character in one_line(text))
    return re.sub(r"-(?=-)", "-{}", escaped)


def one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", text)


def _render(summary: pd.DataFrame, style: str, escape: Callable[[str], str]) -> str:
    table = beside_paper(summary).reset_index()
    table.loc[table["Class"].duplicated(), "Class"] = ""
    return tabulate(
        table.map(escape).to_numpy().tolist(),
        headers=list(table.columns),
        tablefmt=style,
        # Otherwise a class named 007 would be printed as 7.
        disable_numparse=True,
        colalign=("left", "left", "right", "right")[: table.shape[1]],
    )
