"""What the calculators return."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from svm2k.bounds._arguments import Array, check_delta


@dataclass(frozen=True, repr=False)
class Bound:
    """A bound, as the sum of its named terms.

    Attributes
    ----------
    name : str
        Which bound this is.
    covers : str
        The quantity that it is a bound on.
    proved : bool
        True if a theorem of the book backs it, under that theorem's assumptions. False for a
        formula that is evaluated as the paper prints it.
    terms : dict of str to float
        The terms, in the order of the formula.
    details : dict of str to float
        Intermediate results. If the bound is the least over a grid of settings, they include the
        setting that gave it.
    quantity : {"error", "disagreement", "complexity"}
        The kind of quantity that ``covers`` describes in words.
    on_new_rows : bool
        True if that quantity is a mean over future rows, and False if it is one over given rows.
    """

    name: str
    covers: str
    proved: bool
    terms: dict[str, float]
    details: dict[str, float] = field(default_factory=dict)
    quantity: Literal["error", "disagreement", "complexity"] = field(default="error", kw_only=True)
    on_new_rows: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        for numbers in (self.terms, self.details):
            numbers.update({name: float(number) for name, number in numbers.items()})

    @property
    def value(self) -> float:
        """The sum of the terms. It is not cut off at 1."""
        return sum(self.terms.values())

    def to_frame(self) -> pd.DataFrame:
        """Return the terms and their total as a table of one column."""
        return pd.Series({**self.terms, "total": self.value}).to_frame(self.name)

    def __repr__(self) -> str:
        status = "proved" if self.proved else "as printed, not proved"
        rows = self.to_frame().to_string(header=False, float_format="{:.3f}".format)
        return f"{self.name} ({status})\ncovers: {self.covers}\n{rows}"


@dataclass(frozen=True, repr=False, eq=False)
class Complexity:
    r"""An empirical Rademacher complexity, estimated by the mean over draws of :math:`\sigma`.

    The estimate has two sources of error. The solver is inexact, and ``lower`` and ``upper``
    enclose the value that an exact solver would give. And there are only finitely many draws:
    ``standard_error`` measures that error, and :meth:`confidence_bound` allows for it.

    Attributes
    ----------
    draws_lower, draws_upper : ndarray of shape (n_draws,)
        Certified bounds on the supremum, for each draw.
    draws_unconstrained : ndarray of shape (n_draws,)
        The supremum without the agreement constraint.
    slack : ndarray of bool, of shape (n_draws,)
        True for each draw on which the agreement constraint is inactive, and so changes nothing.
    """

    draws_lower: Array
    draws_upper: Array
    draws_unconstrained: Array
    slack: np.ndarray

    @property
    def lower(self) -> float:
        """A certified lower bound on the mean over the draws."""
        return float(self.draws_lower.mean())

    @property
    def upper(self) -> float:
        """A certified upper bound on the mean over the draws."""
        return float(self.draws_upper.mean())

    @property
    def value(self) -> float:
        """The estimate, which is the midpoint of ``lower`` and ``upper``."""
        return (self.lower + self.upper) / 2

    @property
    def unconstrained(self) -> float:
        """The mean over the same draws without the agreement constraint."""
        return float(self.draws_unconstrained.mean())

    @property
    def standard_error(self) -> float:
        """The Monte Carlo standard error of ``value``; NaN for a single draw."""
        middle = (self.draws_lower + self.draws_upper) / 2
        return float(middle.std(ddof=1) / np.sqrt(middle.size)) if middle.size > 1 else np.nan

    def confidence_bound(self, delta: float = 0.05) -> float:
        """Return a number that is at least the exact complexity, with probability ``1 - delta``.

        The probability is over the draws, which must be independent and uniform. The result is
        infinite if they are too few. See :prf:ref:`thm-computing-monte-carlo`.
        """
        shortfall = np.sqrt(2 * np.log(1 / check_delta(delta)) / self.draws_upper.size)
        return float(self.upper / (1 - shortfall)) if shortfall < 1 else np.inf

    def to_frame(self) -> pd.DataFrame:
        """Return the estimate and its errors as a table of one column."""
        rows = {
            "estimate": self.value,
            "certified lower bound": self.lower,
            "certified upper bound": self.upper,
            "Monte Carlo standard error": self.standard_error,
            "without the constraint": self.unconstrained,
            "share of slack draws": self.slack.mean(),
        }
        return pd.Series(rows).to_frame("Rademacher complexity")

    def __repr__(self) -> str:
        rows = self.to_frame().to_string(header=False, float_format="{:.3f}".format)
        return f"Empirical Rademacher complexity over {self.slack.size} draws\n{rows}"
