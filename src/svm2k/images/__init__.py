"""From image files to views, and the bundled features of the paper's collection."""

import lazy_loader

# Loaded on first use: a process that only describes pictures needs no scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
