"""The average for a row that lacks some views: the one that best imitates the full model.

It is chosen on a few hundred rows, labeled or not, so it is far steadier than the labels alone
could make it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svm2k._data.labels import signs_of
from svm2k._search.average import Averages, non_negative_solution
from svm2k._search.slopes import slopes_for_accuracy

_RIDGE = 1.0  # in rows' worth of evidence


@dataclass(frozen=True, eq=False)
class Imitator:
    """The full model's `probabilities` for some rows, and what each view says of those rows.

    `parts` holds each view's part of the full model, and `students` its student's leave-one-out
    scores. Both have the shape (views, rows, problems), with NaN where a row lacks the view.
    `member_weights` is the full average's, of shape (members, views). The members that
    `is_student` marks have no weight in it.
    """

    parts: np.ndarray
    students: np.ndarray
    probabilities: np.ndarray
    row_weights: np.ndarray
    member_weights: np.ndarray
    is_student: np.ndarray

    @property
    def numbers_per_set(self) -> int:
        return max(self.parts[0].size, (2 * len(self.parts)) ** 2)

    def averages(self, sets: np.ndarray, with_slopes: bool = True) -> Averages:
        """Non-negative least squares from each set's scores to the full model's classes."""
        # A row counts as far as it has the set's views, so a set's moments are its views' mean.
        shares = sets / sets.sum(axis=1, keepdims=True)
        totals, sums, products = (np.tensordot(shares, own, axes=1) for own in self._moments)
        means = sums / np.maximum(totals, 1e-300)[:, None, None]
        products -= means @ sums.swapaxes(1, 2)

        # The ridge draws the factors towards the mean of the students.
        grams = products[:, :-1, :-1] + _RIDGE * np.eye(2 * sets.shape[1])
        targets = products[:, :-1, -1] + _RIDGE * np.hstack([np.zeros_like(shares), shares])
        factors = np.zeros_like(targets)
        for i, is_used in enumerate(np.hstack([sets, sets])):
            factors[i, is_used] = non_negative_solution(
                grams[i][is_used][:, is_used], targets[i, is_used]
            )
        offsets = means[:, -1] - np.einsum("sf,sfp->sp", factors, means[:, :-1])

        of_parts, of_students = np.split(factors[:, None], 2, axis=2)
        weights = np.where(self.is_student[:, None], of_students, self.member_weights * of_parts)
        slopes = self._slopes(shares, factors, offsets) if with_slopes else np.ones(len(sets))
        return Averages(weights, offsets, slopes)

    def _slopes(self, shares: np.ndarray, factors: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Where the full model gives the predicted class 70%, that class is right so often."""
        combined = np.tensordot(factors, self._columns[:-1], axes=1) + offsets[:, :, None]
        if combined.shape[1] == 1:
            chances = np.where(combined[:, 0] > 0, *self.probabilities.T[::-1])
        else:
            chances = self.probabilities[np.arange(combined.shape[2]), combined.argmax(axis=1)]
        weights = shares @ self._weights_by_view
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
        return slopes_for_accuracy(combined, weights, (weights * chances).sum(axis=1))

    @cached_property
    def _columns(self) -> np.ndarray:
        """The parts, the students and last the signs to imitate, each as (problems, rows)."""
        signs = signs_of(self.probabilities.argmax(axis=1), self.probabilities.shape[1])
        columns = np.nan_to_num(np.concatenate([self.parts, self.students, signs[None]]))
        return np.ascontiguousarray(columns.swapaxes(1, 2))

    @cached_property
    def _weights_by_view(self) -> np.ndarray:
        has_view = np.ascontiguousarray(~np.isnan(self.parts[:, :, 0]))
        return has_view * np.maximum(self.row_weights, 1e-12)

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On each view's rows: the total weight, and the sums of the columns and their products."""
        columns, weights = self._columns, self._weights_by_view
        products = [np.tensordot(columns * own, columns, axes=([1, 2], [1, 2])) for own in weights]
        return weights.sum(axis=1), np.tensordot(weights, columns, (1, 2)), np.array(products)
