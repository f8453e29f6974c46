"""Whether agreement helps on a user's data: predicted by theory, and measured on their labels."""

from svm2k.diagnosis._result import Diagnosis

__all__ = ["Diagnosis"]
