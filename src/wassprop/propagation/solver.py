"""Chooses how to solve the harmonic system, and checks what comes back."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from wassprop.arrays import FloatArray
from wassprop.graphs.tiles import Tiles
from wassprop.propagation.conjugate import ConjugateGradients
from wassprop.propagation.direct import Inverse, factorize
from wassprop.propagation.system import TOLERANCE, Measure, NotSolved, System

_FACTORIZED_ROWS = 2_000


class Solver:
    """Factorizes what is small, dense or nearly a forest, and iterates on the rest.

    Iteration is slow on long, thin graphs. Those are the ones whose factors stay sparse, so it hands them over.
    """

    def __init__(self, system: System) -> None:
        self._system = system
        weights, n = system.weights, len(system.diagonal)
        self._iterates = isinstance(weights, Tiles) or (
            not isinstance(weights, np.ndarray) and n > _FACTORIZED_ROWS and weights.nnz > 2 * n
        )

    def solve(self, sources: FloatArray) -> FloatArray:
        """The solution for each column of `sources`, every one a weighted sum over observed peers."""
        anchoring = self._system.anchoring
        units = (np.abs(sources) / np.where(anchoring > 0, anchoring, 1.0)[:, None]).max(axis=0, initial=1e-300)
        solution = self._solve(sources / units, self._system.misfit)
        solution *= units
        return solution

    def solve_transposed(self, sources: FloatArray) -> FloatArray:
        """The solution for one vector of weights that start on hidden accounts."""
        unit = max(float(self._system.sizes @ np.abs(sources)), 1e-300)
        return self._solve(sources[:, None] / unit, self._system.lost_weight)[:, 0] * unit

    def _solve(self, sources: FloatArray, measure: Measure) -> FloatArray:
        if sources.size == 0:
            return sources
        if isinstance(self._system.weights, Tiles):
            return self._iteration.solve(sources, measure)
        if self._iterates:
            with suppress(NotSolved):
                return self._iteration.solve(sources, measure)
            self._iterates = False
        solution = self._inverse(sources)
        if not measure(self._system.residual(solution, sources), solution) <= TOLERANCE:
            raise NotSolved("The harmonic solution failed its residual check.")
        return solution

    @cached_property
    def _iteration(self) -> ConjugateGradients:
        return ConjugateGradients(self._system)

    @cached_property
    def _inverse(self) -> Inverse:
        return factorize(self._system.weights, self._system.diagonal)
