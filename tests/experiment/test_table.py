import csv
import html
import io

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin

from svm2k.experiment import _table as table
from svm2k.experiment import beside_paper, summarize
from svm2k.experiment._protocol import TITLES


def summary(name):
    rows = pd.DataFrame(
        {
            "class": name,
            "method": ["svm_concatenated", "svm2k"] * 3,
            "accuracy": [90.0, 95.0, 92.0, 96.0, 94.0, 97.0],
            "rademacher": [4.0, 1.0, 5.0, 2.0, 6.0, 3.0],
        }
    )
    return summarize(rows)


def test_the_csv_has_the_promised_columns_and_the_sample_deviation():
    assert table.as_csv(summary("faces")).splitlines() == [
        "class,method,accuracy_mean,accuracy_std,rademacher",
        "faces,svm_concatenated,92.0,2.0,5.0",
        "faces,svm2k,96.0,1.0,2.0",
    ]


def test_each_figure_stands_beside_the_papers():
    assert beside_paper(summary("airplanes_side")).to_numpy().tolist() == [
        ["92.0 (2.0)", "91.4 (2.8)"],
        ["96.0 (1.0)", "91.9 (2.1)"],
        ["5.00", "588.2"],
        ["2.00", "236.4"],
        ["0.40", "0.40"],
    ]


def test_another_class_with_one_split_and_no_complexity():
    rows = pd.DataFrame([{"class": "owl", "method": "svm2k", "accuracy": 80, "rademacher": np.nan}])
    laid_out = beside_paper(summarize(rows))
    assert laid_out.to_dict() == {"Here": {("owl", TITLES["svm2k"]): "80.0"}}


@pytest.mark.parametrize(
    "name", ["007", "1e3", 'l\'été, "chaud"', "a|b *c* _d_ <e> [f](g) $h$ `i` &amp; \\"]
)
def test_odd_names_stay_plain_text(name):
    assert list(csv.reader(io.StringIO(table.as_csv(summary(name)))))[1][0] == name
    assert f"\n{name} " in table.as_text(summary(name), "")
    renderer = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin)
    page = renderer.render(table.as_markdown(summary(name), ""))
    assert f">{html.escape(name).replace('&#x27;', chr(39))}</td>" in page


def test_latex_escapes():
    latex = table.as_latex(summary("[a_b] 5% & c--d"), "two\nlines")
    assert latex.startswith("% two lines\n\\begin{tabular}")
    assert r"{[}a\_b] 5\% \& c-{}-d" in latex
    assert "SVM_2K" not in latex


@pytest.mark.parametrize("name", ["=1+1", "+a", "-2+3", "@sum(a1)", "\t=1", " =1"])
def test_a_name_like_a_formula_is_marked_as_text(name):
    assert list(csv.reader(io.StringIO(table.as_csv(summary(name)))))[1][0] == f"'{name}"
