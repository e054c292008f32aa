"""Places, at which the learners put accounts: how near two are, and how a CDF is moved from one to another."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.transport.links import angle, logit
from wassprop.transport.quantiles import step_places
from wassprop.transport.scale import N_ANCHORS, N_MIDDLE, Scale

# Places are compared at the three middle anchors and at the one where the tail begins.
_COMPARED = [*range(N_MIDDLE), N_MIDDLE + 1]
# A few dozen peers measure their own mean error only roughly, so a mixture keeps this share of it.
_KEPT_ERROR = 0.4


def coordinates(points: FloatArray) -> FloatArray:
    """Places in the space where distance counts."""
    return np.hstack([angle(points[:, _COMPARED]), points[:, N_ANCHORS:]])


def fading(distances: FloatArray) -> FloatArray:
    """Weights that reach nearly zero at the last distance, so that rounding cannot matter by swapping two ranks."""
    squares = np.square(distances / (distances[:, -1:] + 1e-3))
    return 1 - squares * squares


@dataclass(frozen=True)
class Mover:
    scale: Scale
    adjustment: float  # the share of the difference between places by which a peer is moved

    def residuals(self, cdf: FloatArray, points: FloatArray) -> FloatArray:
        """(steps, n): the part of each step's angle that the place does not account for."""
        return np.ascontiguousarray(angle(cdf[:, self.scale.steps]).T - self._expected(points), dtype=np.float32)

    def steps(self, residuals: FloatArray, points: FloatArray) -> IntArray:
        """Where the profiles of (steps, n, peers) residuals step up at these places. It overwrites the residuals."""
        angles = residuals
        angles += self._expected(points).astype(np.float32)[:, :, None]
        np.clip(angles, 0, np.pi / 2, out=angles)
        for step in range(1, len(angles)):
            np.maximum(angles[step], angles[step - 1], out=angles[step])
        return step_places(np.square(np.sin(angles, out=angles), out=angles))

    def odds(self, mixture: FloatArray, fitted: FloatArray, points: FloatArray) -> FloatArray:
        """The factor at each knot that carries a mixture from its peers' mean `fitted` CDF to these places."""
        theirs = _KEPT_ERROR * fitted + (1 - _KEPT_ERROR) * mixture[:, self.scale.anchors]
        gap = logit(points[:, :N_ANCHORS].astype(float)) - logit(theirs)
        return np.exp((self.adjustment * gap @ self.scale.interpolation).astype(np.float32))

    def cdf(self, mixture: FloatArray, fitted: FloatArray, points: FloatArray) -> FloatArray:
        """The mixture with its odds moved."""
        moved = mixture * self.odds(mixture, fitted, points)
        moved /= 1 - mixture + moved
        return np.maximum.accumulate(moved, axis=1, out=moved)

    def _expected(self, points: FloatArray) -> FloatArray:
        return (self.adjustment * angle(points[:, :N_ANCHORS]) @ self.scale.interpolation[:, self.scale.steps]).T
