"""Running a library call's many fits through joblib, as scikit-learn's estimators do."""

import warnings
from collections.abc import Callable
from typing import Any

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from svm2k._utils.progress import progress


def run_with_progress(
    title: str, function: Callable[..., Any], calls: list[tuple[Any, ...]], n_jobs: int | None
) -> list[Any]:
    """The results of `function` on each tuple of arguments, under the caller's warning filters."""
    can_stream = get_active_backend()[0].supports_return_generator
    parallel = Parallel(n_jobs, return_as="generator" if can_stream else "list")
    # Threads share the filters, and may restore each other's in the wrong order.
    with warnings.catch_warnings():
        results = parallel(delayed(function)(*call) for call in calls)
        return list(progress(title, len(calls), results))
