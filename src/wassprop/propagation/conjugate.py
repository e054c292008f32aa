"""Conjugate gradients for harmonic systems that are too large to factorize."""

import numpy as np
from scipy import sparse

from wassprop.arrays import FloatArray
from wassprop.propagation.pockets import Pockets
from wassprop.propagation.system import TOLERANCE, Measure, NotSolved, System

_ROUNDS = 8


class ConjugateGradients:
    """Iterative refinement: rounds of conjugate gradients, each started from the true residual in double precision.

    A round works on the system scaled to a unit diagonal, and in single precision for as long as that makes progress.
    Its columns advance as one long vector: they share a spectrum, and one step size makes every update a plain loop.
    """

    def __init__(self, system: System) -> None:
        self._system = system
        self._pockets = Pockets(system)
        self._scale = system.diagonal[:, None] ** -0.5
        # Enough for a graph of three or more dimensions, whose diameter grows more slowly than this.
        self._iterations = 400 + 2 * int(len(self._scale) ** 0.5)
        self._scaled: dict[np.dtype, sparse.csr_array] = {}
        if sparse.issparse(system.weights):
            scaling = sparse.diags_array(self._scale[:, 0])
            scaled = sparse.eye_array(len(self._scale), format="csr") - scaling @ system.weights @ scaling
            self._scaled = {np.dtype(kind): scaled.astype(kind) for kind in (np.float32, np.float64)}

    def solve(self, sources: FloatArray, measure: Measure) -> FloatArray:
        solution, residual, error = np.zeros_like(sources), sources, 1.0
        if not sources.any():
            return solution
        single = bool(self._scaled) and not self._pockets.stiff
        for _ in range(_ROUNDS):
            # A stiff pocket turns a residual into an error many times larger, so its rounds go to the limit.
            reduction = 1e-14 if self._pockets.stiff else max(0.03 * TOLERANCE / error, 1e-6 if single else 0)
            solution += self._round(residual, reduction, np.float32 if single else np.float64)
            residual = self._system.residual(solution, sources)
            previous, error = error, measure(residual, solution)
            if error <= TOLERANCE:
                return solution
            single &= error < 0.01 * previous
        raise NotSolved("The harmonic solution failed its residual check.")

    def _round(self, start: FloatArray, reduction: float, precision: type[np.floating]) -> FloatArray:
        """Solve for `start` until the preconditioned residual has shrunk by `reduction`."""
        scaled = start * self._scale
        size = max(scaled.max(), -scaled.min())
        residual = np.divide(scaled, size, dtype=float, out=np.empty(scaled.shape, precision))
        solution, direction = np.zeros_like(residual), np.zeros_like(residual)
        rows = self._pockets.rows
        scale = self._scale[rows]
        first = previous = np.inf
        for iteration in range(self._iterations):
            correction = self._pockets.correction(residual[rows] / scale) / scale
            energy = float(np.vdot(residual, residual) + np.vdot(residual[rows], correction))
            if iteration == 0:
                first = energy
            elif energy <= first * reduction**2:
                return solution * (size * self._scale)
            direction *= energy / previous
            direction += residual
            direction[rows] += correction
            image = self._apply(direction)
            curvature = float(np.vdot(direction, image))
            if not curvature > 0:
                break
            image *= energy / curvature
            residual -= image
            solution += np.multiply(direction, energy / curvature, out=image)
            previous = energy
        raise NotSolved("Conjugate gradients did not converge on the harmonic system.")

    def _apply(self, direction: FloatArray) -> FloatArray:
        if self._scaled:
            return self._scaled[direction.dtype] @ direction
        return direction - self._scale * (self._system.weights @ (self._scale * direction))
