"""SVM_2K: semi-supervised SVMs, one on each view, that agree on unlabeled examples.

The method is that of Szedmak and Shawe-Taylor, "Synthesis of Maximum Margin and Multiview Learning
using Unlabeled Data". In the source, the paper is here::

    Section 2: problem (1), its dual, the KKT conditions   problem.py
    Section 3 and the appendices: D, D-hat, R-hat,         bounds/_paper.py
        Theorems 1 and 4
    Section 4: the protocol of Table 1                     experiment/_protocol.py
    Section 2's vote, and Theorem 1's sign(f_1 + f_2)      SVM2K.vote, and SVM2K(C=1).predict

A default fit goes through these::

    SVM2K.fit            _estimators/svm2k.py
    read_training_set    _data/training_set.py    X and y, checked and cut into views
    learn_features       _training/features.py    the parameters of each view's kernel
    train                _training/model.py       a Problem for each class
      solver_and_grams   _training/features.py    the solver, and the Gram matrices, stored or not
      starting_points    solvers/_smo.py          a first guess, from a sample of the rows
      solve_from         solvers/_smo.py          the multipliers alpha and beta
        certificate_at   problem.py               the proof that they are optimal
    fit_readout          _training/automatic.py   the threshold, under C="auto"

References such as :eq:`eq-primal` lead to the book, which is the folder `book` of the repository.
"""

from importlib.metadata import version

import lazy_loader

from svm2k._storage.old_modules import register_old_modules

__version__ = version("svm2k")
# Loaded on first use: the command's help and the image workers need no scikit-learn or numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_old_modules()
