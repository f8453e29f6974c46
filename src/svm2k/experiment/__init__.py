"""The paper's image experiment: its protocol, its results and Table 1."""

import lazy_loader

# Loaded on first use: a process that only runs papermill needs no scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
