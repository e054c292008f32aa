"""The linear system of harmonic propagation, and what it takes for a solution to be accepted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray
from wassprop.errors import WasspropError
from wassprop.graphs.graph import Weights, product

TOLERANCE = 1e-10
"""The largest residual accepted in any row, as a share of the largest deviation that an observed peer brings in."""

Measure = Callable[[FloatArray, FloatArray], float]
"""The size of a residual, given also the solution that left it."""


class NotSolved(WasspropError):
    """The system could not be solved to the tolerance."""


@dataclass(frozen=True)
class System:
    """`(diag(diagonal) - weights) x = b`: symmetric, with a dominant diagonal once columns are scaled by `sizes`."""

    weights: Weights
    diagonal: FloatArray
    sizes: FloatArray
    """How many accounts each unknown is the total of."""
    anchoring: FloatArray
    """The part of `diagonal * sizes` that is owed to observed accounts."""

    def residual(self, solution: FloatArray, sources: FloatArray) -> FloatArray:
        residual = product(self.weights, solution)
        residual += sources
        residual -= self.diagonal[:, None] * solution
        return residual

    def largest_mean(self, sources: FloatArray) -> FloatArray:
        """For each column, the largest weighted mean of observed peers: by the maximum principle, a bound on `x`."""
        means = sources / np.where(self.anchoring > 0, self.anchoring, 1.0)[:, None]
        return np.abs(means, out=means).max(axis=0)

    def total_weight(self, sources: FloatArray) -> FloatArray:
        """For the transposed problem: the weight that each column starts with."""
        return self.sizes @ np.abs(sources)

    def misfit(self, residual: FloatArray, solution: FloatArray) -> float:
        """How far the worst account is from the weighted mean of its neighbors, however faint its edges are."""
        misfits = residual / (self.diagonal * self.sizes)[:, None]
        return float(np.abs(misfits, out=misfits).max())

    def lost_weight(self, residual: FloatArray, solution: FloatArray) -> float:
        """For the transposed problem: the weight that went astray, allowing for rounding in all that moved."""
        moved = (self.sizes * self.diagonal) @ np.abs(solution)
        return float((self.sizes @ np.abs(residual) / (1 + 1e-4 * moved)).max())
