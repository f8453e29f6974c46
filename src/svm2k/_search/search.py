"""The search: cross-validate the candidates, weigh them, and fit those that have any weight."""

from dataclasses import dataclass, replace

import numpy as np

from svm2k._data.groups import effective_size
from svm2k._data.training_set import TrainingSet
from svm2k._search.average import make_member
from svm2k._search.candidates import needs_pilot
from svm2k._search.ensemble import Ensemble, make_ensemble
from svm2k._search.full_model import (
    average_of_svms,
    k_means_additions,
    probe_addition,
    with_additions,
)
from svm2k._search.held_out import HeldOut, score_candidates
from svm2k._search.pilot import CLEAR_GAIN, pilot_gain
from svm2k._search.semi_supervised import with_honest_confidence, with_students
from svm2k._search.stacking import MOST_MODELS, Stacker
from svm2k._training.cross_validation import tested_rows
from svm2k._training.features import Features, learn_features
from svm2k._training.folds import deal_folds
from svm2k._training.hyperparameters import Hyperparameters
from svm2k._training.model import TrainingResult, train
from svm2k._utils.memory import require_memory
from svm2k._utils.parallel import run_with_progress
from svm2k._views.landmarks import sample_landmarks
from svm2k._views.settings import ViewSettings

LearnedFeatures = dict[tuple[ViewSettings, ...], Features]


@dataclass(frozen=True, eq=False)
class SearchResult:
    """`weights` has the shape (candidates, views). `final_fits` lists the heaviest first.

    `scores` are the average's, on the held-out rows, which are worth `n_independent` independent
    ones.
    """

    ensemble: Ensemble
    final_fits: list[TrainingResult]
    weights: np.ndarray
    held_out: HeldOut
    scores: np.ndarray
    n_independent: float
    k_means_weight: float
    probe_weight: float


def features_for(data: TrainingSet, candidates: list[Hyperparameters]) -> LearnedFeatures:
    """The features of every candidate. A search that cannot fit in memory is refused here."""
    _require_memory(data, candidates)
    distinct_views = list(dict.fromkeys(candidate.views for candidate in candidates))
    return dict(zip(distinct_views, learn_features(data, distinct_views), strict=True))


def without_idle_agreement(
    data: TrainingSet, candidates: list[Hyperparameters], features: LearnedFeatures, n_folds: int
) -> list[Hyperparameters]:
    """Drop a large search's default candidates with agreement, unless its pilot clearly gains."""
    if not needs_pilot(data, candidates):
        return candidates
    # With many classes, what agreement gains comes from the high rank.
    agreeing = _highest_rank_of_each_kernel(candidates, features)["rbf"]
    if pilot_gain(agreeing.data, [one.data for one in features.values()], n_folds) >= CLEAR_GAIN:
        return candidates
    return [candidate for candidate in candidates if candidate.C_eta == 0]


def search(
    data: TrainingSet,
    candidates: list[Hyperparameters],
    features: LearnedFeatures,
    *,
    n_folds: int,
    average: bool,
    are_own_features: bool,
    rng: np.random.RandomState,
    n_jobs: int | None,
) -> SearchResult:
    """Without `average`, only the best candidate is kept, and its scores stay as they are.

    `are_own_features` says that the search chose the kernels, and the user did not.
    """
    folds = deal_folds(data.labels, data.groups, n_folds, rng)
    held_out = score_candidates(
        data, candidates, features, folds, rng=rng, standardize=average, n_jobs=n_jobs
    )
    n_independent = effective_size(data.groups[tested_rows(folds)])

    prior = np.bincount(data.labels.codes, data.label_weights) * data.class_weights
    if not average:
        prior = np.ones_like(prior)  # The SVM's own bias already accounts for the classes' shares.
    stacker = Stacker(held_out, prior / prior.sum(), pick_one=not average)
    weights = stacker.weights()

    chosen = np.flatnonzero(weights.any(axis=1))
    calls = [(features[candidates[i].views], candidates[i]) for i in chosen]
    results = run_with_progress("final fits", _final_fit, calls, n_jobs)
    # Another process returns copies of the views, and prediction would apply each copy of a map.
    results = [
        replace(result, model=replace(result.model, views=own.views))
        for result, (own, _) in zip(results, calls, strict=True)
    ]
    members = [make_member(result, data, standardize=average) for result in results]

    k_means_weight = probe_weight = 0.0
    if average and are_own_features:
        own_features = [features[candidates[i].views] for i in chosen]
        svms = average_of_svms(members, own_features, stacker.average(weights))
        richest = _highest_rank_of_each_kernel(candidates, features)
        diffusion, landmarks = richest["diffusion"], sample_landmarks(data)
        rows = np.union1d(landmarks, np.flatnonzero(data.labels.is_labeled))

        additions = k_means_additions(richest, svms, rows, folds)
        n_k_means = len(additions)
        additions.append(probe_addition(data, diffusion, folds))
        full, stacker = with_additions(svms, stacker, additions, data.present, rows)
        full = with_honest_confidence(full, diffusion, rows, n_independent)
        ensemble = with_students(full, data, diffusion, landmarks)
        shares = full.average.weights[len(members) :].sum(axis=1)
        k_means_weight = float(shares[:n_k_means].sum())
        probe_weight = float(shares[n_k_means:].sum())
    else:
        ensemble = make_ensemble(members, stacker, weights)

    heaviest_first = np.argsort(-weights[chosen].sum(axis=1), kind="stable")
    return SearchResult(
        ensemble=ensemble,
        final_fits=[results[i] for i in heaviest_first],
        weights=weights,
        held_out=held_out,
        scores=stacker.held_out_scores(),
        n_independent=n_independent,
        k_means_weight=k_means_weight,
        probe_weight=probe_weight,
    )


def _highest_rank_of_each_kernel(
    candidates: list[Hyperparameters], features: LearnedFeatures
) -> dict[str, Features]:
    by_rank = sorted(candidates, key=lambda one: sum(view.rank or 0 for view in one.views))
    return {str(one.views[0].kernel): features[one.views] for one in by_rank}


def _final_fit(features: Features, settings: Hyperparameters) -> TrainingResult:
    # Fits may run in threads, so each gets Gram matrices of its own, and frees them afterwards.
    return train(Features(features.views, features.data), settings)


def _require_memory(data: TrainingSet, candidates: list[Hyperparameters]) -> None:
    distinct_views = {candidate.views for candidate in candidates}
    n_features = sum(view.rank or 0 for views in distinct_views for view in views)
    # A final fit also keeps about four numbers for each row, view and binary problem.
    # The k-means models, the probe and the sums of all their scores take up to eight more.
    n_scores = 4 * min(len(candidates), MOST_MODELS) + 8
    n_kept = n_scores * data.n_views * len(data.labels.signs)
    require_memory(
        8 * data.n_rows * (n_features + n_kept),
        f"A search on {data.n_rows:,} rows",
        "Try fewer or lower `ranks`, or fit to a sample of the unlabeled rows.",
    )
