"""What the search does with its full model, when it chooses the features itself.

It scales the probabilities to an estimate of the accuracy that works with very few labels. The
model then teaches a student for each view, for rows that lack the other views.
"""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from svm2k._data.labels import signs_of
from svm2k._data.training_set import TrainingSet
from svm2k._search.average import Member
from svm2k._search.confidence import (
    mean_confidence,
    pooled_accuracy,
    redrawn_accuracy,
)
from svm2k._search.ensemble import Ensemble
from svm2k._search.full_model import FullModel
from svm2k._search.slopes import slope_for_accuracy
from svm2k._search.students import Lesson, fit_students
from svm2k._search.subsets import Imitator
from svm2k._training.features import Features
from svm2k._training.scores import per_class
from svm2k._training.view_sets import usual_view_sets, view_set_name

_CHECKED_ROWS = 500


def with_honest_confidence(
    full: FullModel, diffusion: Features, rows: np.ndarray, n_held_out: float
) -> FullModel:
    """It is judged on these `rows`. Only the slope changes, so no predicted class does."""
    scores = full.scores(diffusion.data.present)[rows]
    sample = diffusion.take(rows).data
    redrawn = redrawn_accuracy(sample, _classes(scores, sample), full.average.weights.sum(axis=0))
    held_out = mean_confidence(full.average.slope * scores, sample.weights)
    accuracy = pooled_accuracy(held_out, n_held_out, redrawn)
    slope = slope_for_accuracy(scores, sample.weights, accuracy)
    return replace(full, average=replace(full.average, slope=slope))


def with_students(
    full: FullModel, data: TrainingSet, diffusion: Features, landmarks: np.ndarray
) -> Ensemble:
    if data.n_views == 1:
        return Ensemble(full.members, {"1": full.average}, None)
    scores = full.scores(data.present)
    codes, n_classes = _classes(scores, data), len(data.labels.classes)
    # An unlabeled row counts as far as it has the views that the full model relies on.
    trust = np.where(data.labels.is_labeled, 1, full.average.weights.sum(axis=0) @ data.present)
    weights = data.weights * data.class_weights[codes]
    lesson = Lesson(signs_of(codes, n_classes), trust * weights / weights.mean())

    checked = _rows_to_check(data.present[:, landmarks])
    students = fit_students(data, diffusion.views, lesson, landmarks, checked)

    rows = landmarks[checked]
    probabilities = softmax(full.average.slope * per_class(scores[rows]), axis=1)
    is_labeled = data.labels.is_labeled[rows]
    probabilities[is_labeled] = np.eye(n_classes)[codes[rows][is_labeled]]
    members = full.members + list(map(Member.unshifted, students.models))
    member_weights = np.pad(full.average.weights, ((0, len(students.models)), (0, 0)))
    imitator = Imitator(
        parts=np.where(data.present[:, rows, None], full.parts[:, rows], np.nan),
        students=students.held_out,
        probabilities=probabilities,
        row_weights=lesson.weights[rows],
        member_weights=member_weights,
        is_student=np.arange(len(members)) >= len(full.members),
    )
    all_views, *single_views = usual_view_sets(data.n_views)
    prepared = {view_set_name(views): imitator.averages(views[None])[0] for views in single_views}
    prepared[view_set_name(all_views)] = replace(full.average, weights=member_weights)
    # With two views the usual sets are all that there are.
    return Ensemble(members, prepared, imitator if data.n_views > 2 else None)


def _rows_to_check(present: np.ndarray) -> np.ndarray:
    """A mask of enough rows that have each view. Rows with more views are taken first."""
    order = np.argsort(-present.sum(axis=0), kind="stable")
    is_checked = np.zeros(len(order), dtype=bool)
    for has_view in present:
        is_checked[order[has_view[order]][:_CHECKED_ROWS]] = True
    return is_checked


def _classes(scores: np.ndarray, data: TrainingSet) -> np.ndarray:
    """Each row's label, or else its predicted class."""
    return np.where(
        data.labels.is_labeled, data.labels.code_of_row, per_class(scores).argmax(axis=1)
    )
