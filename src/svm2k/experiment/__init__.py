"""The paper's image experiment: its protocol, its results and Table 1."""

from svm2k.experiment._collect import collect_splits
from svm2k.experiment._comparison import paired_difference
from svm2k.experiment._results import load_results
from svm2k.experiment._settings import Settings
from svm2k.experiment._study import ClassStudy
from svm2k.experiment._table import beside_paper, summarize

__all__ = [
    "ClassStudy",
    "Settings",
    "beside_paper",
    "collect_splits",
    "load_results",
    "paired_difference",
    "summarize",
]
