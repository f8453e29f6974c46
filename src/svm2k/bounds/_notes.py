"""What a report says in words: its headline, and the assumptions that it cannot check."""

from svm2k.bounds._results import Bound

OTHER_MODELS = (
    "The paper's bounds and the PAC-Bayes bounds are proved for two views that every row has, and "
    "one SVM2K. With three classes or more they need positive_class=. Proxy bounds hold for any "
    "classifier."
)
UNCHECKED = (
    "The bounds assume that the labeled rows are a uniformly random subset that shows every "
    "class. The report tests whether they resemble the unlabeled rows, and the spare rows the "
    "training rows. That test can only withdraw a bound, and passing it proves nothing. It misses "
    "a bias that is small for the number of labels, and one that does not show in the features, "
    "such as leaving out the rows whose label was in doubt.",
    "The bounds about new rows also need all rows to be independent draws from the same source as "
    "the new ones. No test on these rows can see a change that is yet to come.",
    "The report cannot see what was done before the model: scaling, a codebook, a precomputed or "
    "custom kernel. For the error on new rows that must have used neither the labeled nor the "
    "spare rows, and for D no training row. For the error on the unlabeled rows it may have used "
    "all rows, but neither their labels nor which are labeled.",
    "It cannot see tuning outside the model; what SVM2KCV chooses itself is accounted for. C and "
    "C_eta may have been chosen on these labels, except for the hold-out proxy. The kernel, gamma "
    "and rank must not have been.",
)


def headline(best: Bound | None, n_valid: int, delta: float) -> str:
    """What the smallest of the `n_valid` valid bounds on the error says."""
    if best is None:
        return (
            "No bound is valid, so this report says nothing about the error. The labeled rows do "
            "not look like a random sample of the rows."
        )
    return (
        f"By the {best.name}, {best.covers} is at most {min(best.value, 1):.3f}. Each bound may "
        f"fail with probability {delta:g}. This is the smallest of {n_valid} valid ones, so it may "
        f"fail with probability up to {min(n_valid * delta, 1):g}. For {delta:g} overall, call "
        f"report with delta={delta:g} / {n_valid}, which raises every bound."
    )
