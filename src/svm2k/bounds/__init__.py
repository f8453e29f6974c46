"""Rademacher complexities and generalization bounds.

The functions whose names begin with ``printed_`` evaluate the paper's formulas exactly as it prints
them, and guarantee nothing. The other bounds are proved in the book, each under the assumptions
that its description gives. A bound on the error is vacuous if it is 1 or more.
"""

from svm2k.bounds._coregularization import coregularized_bound, coregularized_kernel
from svm2k.bounds._models import svm2k_complexity, svm_complexity
from svm2k.bounds._pac_bayes import pac_bayes_bound, transductive_pac_bayes_bound
from svm2k.bounds._paper import (
    ball_complexity,
    printed_D,
    printed_D_hat,
    printed_theorem_1,
    rademacher_complexity,
    trace_bound,
)
from svm2k.bounds._proxy import cluster_proxies, proxy_bound, transductive_proxy_bound
from svm2k.bounds._repaired import margin_bound, repaired_D, repaired_D_hat
from svm2k.bounds._report import Report, report
from svm2k.bounds._results import Bound, Complexity

__all__ = [
    "Bound",
    "Complexity",
    "Report",
    "ball_complexity",
    "cluster_proxies",
    "coregularized_bound",
    "coregularized_kernel",
    "margin_bound",
    "pac_bayes_bound",
    "printed_D",
    "printed_D_hat",
    "printed_theorem_1",
    "proxy_bound",
    "rademacher_complexity",
    "repaired_D",
    "repaired_D_hat",
    "report",
    "svm2k_complexity",
    "svm_complexity",
    "trace_bound",
    "transductive_pac_bayes_bound",
    "transductive_proxy_bound",
]
