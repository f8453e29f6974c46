"""Many fits of SVM_2K at full rank to one split, several times as fast as by the estimator.

The Gram matrices are not checked again, the dual's Hessian is built once, and each fit starts from
the solution at the most similar settings so far.
"""

import numpy as np
from sklearn.utils.class_weight import compute_sample_weight
from svm2k._views.grams import DenseGram
from svm2k.problem import Problem
from svm2k.solvers import solve_smo

# From a solution whose C_eta differs by more than this factor, SMO is no faster than from zero.
_FARTHEST_START = 4


class FullRankFits:
    def __init__(self, sample):
        self._sample, self._grams = sample, tuple(map(DenseGram, sample.maps.grams))
        self._workspace, self._solutions = {}, {}

    def scores(self, C, C_eta, tol):
        """Every row's score in each view."""
        sample, Cs = self._sample, np.broadcast_to(C, 2)
        y = sample.labels[sample.labeled].astype(float)
        problem = Problem(
            self._grams,
            y,
            labeled=np.flatnonzero(sample.labeled),
            agreeing=np.flatnonzero(~sample.labeled),
            C=np.outer(Cs, compute_sample_weight(sample.class_weight, y)),
            C_eta=C_eta,
            workspace=self._workspace if C_eta else None,
        )
        if not C_eta:
            return solve_smo(problem, tol=tol).certificate.scores.T
        settings = (C_eta, *Cs)
        solution = solve_smo(problem, tol=tol, start=self._nearest_solution(settings))
        self._solutions[settings] = solution
        return solution.certificate.scores.T

    def _nearest_solution(self, settings):
        def distances(other):
            return np.abs(np.log(np.divide(settings, other)))

        near = [s for s in self._solutions if distances(s)[0] <= np.log(_FARTHEST_START)]
        return self._solutions[min(near, key=lambda s: distances(s).sum())] if near else None
