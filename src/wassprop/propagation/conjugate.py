"""Conjugate gradients for harmonic systems that are too large to factorize."""

import numpy as np
from scipy import sparse

from wassprop.arrays import FloatArray
from wassprop.graphs.threads import in_parallel, slices
from wassprop.propagation.pockets import Pockets
from wassprop.propagation.system import TOLERANCE, Measure, NotSolved, System

_COLUMNS = 16
_ROUNDS = 6
_ITERATIONS = 400


class ConjugateGradients:
    """Iterative refinement: rounds of conjugate gradients, each started from the true residual in double precision.

    Rounds run on the system scaled to a unit diagonal, and in single precision for as long as that makes progress.
    """

    def __init__(self, system: System) -> None:
        self._system = system
        self._pockets = Pockets(system)
        self._scale = system.diagonal[:, None] ** -0.5
        self._scaled: dict[type, sparse.csr_array] = {}
        if sparse.issparse(system.weights):
            scaling = sparse.diags_array(self._scale[:, 0])
            scaled = sparse.eye_array(len(self._scale), format="csr") - scaling @ system.weights @ scaling
            self._scaled = {np.float64: scaled, np.float32: scaled.astype(np.float32)}

    def solve(self, sources: FloatArray, measure: Measure) -> FloatArray:
        if not self._scaled:
            return self._refine(sources, measure)  # tiles cost the same to compute for any number of columns
        n_columns = sources.shape[1]
        parts = slices(n_columns, _COLUMNS)
        return np.hstack(in_parallel(lambda part: self._refine(np.ascontiguousarray(sources[:, part]), measure), parts))

    def _refine(self, sources: FloatArray, measure: Measure) -> FloatArray:
        solution, residual = np.zeros_like(sources), sources
        error = measure(residual, solution)
        single = bool(self._scaled) and self._pockets.rows.size == 0
        for _ in range(_ROUNDS):
            if error <= TOLERANCE:
                return solution
            reduction = max(0.03 * TOLERANCE / error, 1e-6 if single else 1e-14)
            solution += self._round(residual, reduction, np.float32 if single else np.float64)
            residual = self._system.residual(solution, sources)
            error = measure(residual, solution)
        raise NotSolved("The harmonic solution failed its residual check.")

    def _round(self, start: FloatArray, reduction: float, precision: type) -> FloatArray:
        residual = start * self._scale
        size = np.abs(residual).max()
        residual = (residual / size).astype(precision)
        solution, direction, scratch = np.zeros_like(residual), residual.copy(), np.empty_like(residual)
        rows = self._pockets.rows
        scale = self._scale[rows]
        previous = goal = 0.0
        for iteration in range(_ITERATIONS):
            correction = self._pockets.correction(residual[rows] / scale) / scale
            energy = float(np.vdot(residual, residual) + np.vdot(residual[rows], correction))
            if iteration == 0:
                goal = energy * reduction**2
            elif energy <= goal:
                return solution * (size * self._scale)
            else:
                direction *= energy / previous
                direction += residual
            direction[rows] += correction
            image = (
                self._scaled[precision] @ direction
                if self._scaled
                else direction - self._scale * (self._system.weights @ (self._scale * direction))
            )
            step = energy / float(np.vdot(direction, image))
            image *= step
            residual -= image
            solution += np.multiply(direction, step, out=scratch)
            previous = energy
        raise NotSolved(f"Conjugate gradients did not converge in {_ITERATIONS} iterations.")
