"""The paper's image experiment: its protocol, its results and Table 1.

The paper keeps the labels of a random 5% of the images, compares an SVM on the concatenated views
with SVM_2K, and does so ten times. For one class that is::

    task, settings = load_task("faces", "keypoints"), Settings.for_features("keypoints")
    rows = collect_splits(task, range(10), settings)
    beside_paper(summarize(rows))
"""

import lazy_loader

# Loaded on first use: a process that only runs papermill needs no scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
