"""The cells of the grid that specification.py runs, and the two views in each."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from sklearn.metrics.pairwise import additive_chi2_kernel, euclidean_distances
from sklearn.preprocessing import normalize
from svm2k.images import extract_table, load_task, make_task
from svm2k.images._collections import class_folders, match_class
from svm2k.kernels import LowRankMap
from svm2k_book.recipes import word_columns

from picture_conditions import BOXES, CONDITIONS, ORIGINAL, SCALED, describe_condition
from search_spaces import CLASSES
from two_view_tasks import data_folder


@dataclass(frozen=True)
class Cell:
    """One way to run the experiment. `group` is "paper" if the paper could have meant it."""

    group: str
    pictures: str
    features: str
    kernel: str = "linear"
    rank: str = "full"
    weights: str = "none"

    @property
    def tunes_for_vote(self):
        """The vote does best under strong agreement, where fits are slow, so few cells tune for it.

        On root frequencies that search runs toward exact agreement, at a minute for each setting.
        """
        is_as_given = self.group == "paper" and self.pictures == ORIGINAL
        return is_as_given and self.features != "root frequencies"


# Counts, frequencies and least distances each have a linear kernel and a Gaussian one.
KEYPOINT_KERNELS = [
    ("counts", "linear"),
    ("counts", "RBF"),
    ("root frequencies", "linear"),
    ("frequencies", "chi-squared"),
    ("least distance", "linear"),
    ("least distance", "RBF"),
]
LATER_FEATURES = [(ORIGINAL, "halves"), (ORIGINAL, "HOG and patches"), (BOXES, "halves")]
GRID = [
    *(Cell("paper", size, *pair) for size, pair in product((ORIGINAL, SCALED), KEYPOINT_KERNELS)),
    *(Cell("boxes", BOXES, *pair) for pair in KEYPOINT_KERNELS),
    *(
        Cell("low rank", condition, encoding, rank="low", weights="balanced")
        for condition, encoding in product(CONDITIONS, ("root frequencies", "least distance"))
    ),
    *(
        Cell("later features", *pair, rank=rank, weights="balanced")
        for pair, rank in product(LATER_FEATURES, ("full", "low"))
    ),
]
NETWORKS = Cell("later features", ORIGINAL, "networks", rank="low", weights="balanced")
DISTANCES = {
    "RBF": lambda view: euclidean_distances(view, squared=True),
    "chi-squared": lambda view: -additive_chi2_kernel(view),
}


def views_of(cell, name, describe=describe_condition):
    """The two views of one class's task, as features whose inner products are the kernel."""
    return [embedded(view, cell.kernel) for view in encoded(cell, name, describe)]


def encoded(cell, name, describe):
    def table(kind):
        bundled_as = {"counts": "keypoints", "halves": "halves"}
        if cell.pictures == ORIGINAL and kind in bundled_as:
            return load_task(name, bundled_as[kind]).views
        return describe(cell.pictures, CLASSES)[name][kind]

    match cell.features:
        case "frequencies":
            return [normalize(view, "l1") for view in table("counts")]
        case "root frequencies":
            return [np.sqrt(normalize(view, "l1")) for view in table("counts")]
        case "HOG and patches":
            joined, columns = np.hstack(table("halves")), word_columns()
            return [normalize(joined[:, columns[kind].ravel()]) for kind in ("hog", "patches")]
        case "networks":
            task = make_task(network_table(name), network_table("background"))
            return list(map(normalize, task.views))
    return table(cell.features)


@cache
def network_table(name):
    folders = class_folders(data_folder() / "fergus2003")
    return extract_table(folders[match_class(name, folders)], features="networks:views")


def embedded(view, kernel):
    """The view's features under `kernel`, whose width is the mean of its `DISTANCES`."""
    if kernel == "linear":
        return view
    distances = DISTANCES[kernel](view.astype(float))
    return LowRankMap(len(view), "precomputed").fit_transform(np.exp(-distances / distances.mean()))
