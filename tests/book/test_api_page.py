"""The API page lists exactly the names that the package exports."""

import importlib
import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "book" / "reference" / "api.md"
MODULES = [
    "kernels",
    "diagnosis",
    "problem",
    "solvers",
    "bounds",
    "images",
    "experiment",
    "textbook",
]


def test_the_page_lists_every_exported_name_and_no_other():
    listed = re.findall(r"auto(?:class|function|exception):: (\S+)", PAGE.read_text("utf-8"))
    modules = ["svm2k", *(f"svm2k.{name}" for name in MODULES)]
    exported = [f"{m}.{name}" for m in modules for name in importlib.import_module(m).__all__]
    assert sorted(listed) == sorted(exported)
