"""The paper's problem (1), a solution of it, and the certificate that the solution is optimal."""

from svm2k.problem._biases import bias_intervals, recover_biases
from svm2k.problem._certificate import Certificate, Solution, certify
from svm2k.problem._definition import AGREEMENTS as AGREEMENTS
from svm2k.problem._definition import Problem
from svm2k.problem._definition import agreement_rows as agreement_rows

__all__ = ["Certificate", "Problem", "Solution", "bias_intervals", "certify", "recover_biases"]
