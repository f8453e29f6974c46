"""Tune every method of Table 1 for one recipe, by the search of search_spaces.py.

    python book/benchmarks/tuning.py [keypoints] [halves]

The winners are the settings that the recipe carries. They are in the modules _settings, _protocol
and _methods of svm2k.experiment.
"""

import argparse
import json
import warnings

import numpy as np
import pandas as pd
from svm2k import CollapseWarning
from svm2k.experiment import _protocol as protocol
from svm2k.experiment._split import MappedViews
from svm2k.images import load_task
from svm2k_book import save_benchmark

from search_spaces import BUDGET, CLASSES, VALIDATION_SEEDS, Tasks

METHODS = (
    "svm_concatenated",
    "svm2k",
    "coregularized_ls",
    "cca_svm",
    "self_training",
    "two_clusters",
)
# The reconstruction adds nothing to the paper's problem.
RECIPES = {
    "keypoints": {"is_low_rank": False, "class_weight": None},
    "halves": {"is_low_rank": True, "class_weight": "balanced"},
}


def largest_norm(tasks, settings):
    """The largest norm of (w_k, b_k) that SVM_2K reaches, which a common radius has to hold."""
    samples = (sample for sample, _ in tasks.splits(VALIDATION_SEEDS))
    models = (protocol.svm2k(sample, **settings).model for sample in samples)
    return max(np.hypot(model.weight_norms_, model.intercept_).max() for model in models)


def tune(recipe):
    loaded = [load_task(name, recipe) for name in CLASSES]
    pairs = [(MappedViews(task.views), task.y) for task in loaded]
    tasks = Tasks(pairs, **RECIPES[recipe])
    full_rank = Tasks(pairs, False, tasks.class_weight) if tasks.is_low_rank else tasks
    tried = {method: tasks.tune(method) for method in METHODS}
    tried |= {f"{method}_full_rank": full_rank.tune(method) for method in METHODS[:2]}

    rows = pd.concat(pd.DataFrame(records).assign(method=m) for m, records in tried.items())
    rows["settings"] = rows["settings"].map(json.dumps)
    save_benchmark(
        f"tuning-{recipe}",
        rows.set_index("method"),
        data={task.name: task.fingerprint for task in loaded},
        n_validation_splits=len(VALIDATION_SEEDS),
        budget=BUDGET,
        largest_norm=round(largest_norm(tasks, tried["svm2k"][0]["settings"]), 3),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recipes", nargs="*", help=f"some of {', '.join(RECIPES)}; default: both")
    for recipe in parser.parse_args().recipes or RECIPES:
        tune(recipe)


if __name__ == "__main__":
    warnings.simplefilter("ignore", CollapseWarning)  # A fit that collapses just loses.
    main()
