"""Predicted CDFs: how near two are, and how a peer's real CDF is adjusted for the difference between them."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.transport.links import angle, logit
from wassprop.transport.quantiles import step_places
from wassprop.transport.scale import N_ANCHORS, N_MIDDLE, Scale

# Predictions are compared at the three middle anchors and at the one where the tail begins.
_COMPARED = [*range(N_MIDDLE), N_MIDDLE + 1]


def coordinates(predicted: FloatArray) -> FloatArray:
    """Predictions in the space where distances between them are measured."""
    return np.hstack([angle(predicted[:, _COMPARED]), predicted[:, N_ANCHORS:]])


def fading(distances: FloatArray) -> FloatArray:
    """Weights that reach nearly zero at the last distance, so that rounding cannot matter by swapping two ranks."""
    squares = np.square(distances / (distances[:, -1:] + 1e-3))
    return 1 - squares * squares


@dataclass(frozen=True)
class Adjustment:
    scale: Scale
    strength: float  # the share of the difference between two predictions by which a peer is moved
    kept_error: float = (
        0.4  # a few dozen peers measure their own mean error only roughly, so a mixture keeps this share
    )

    def residuals(self, cdf: FloatArray, predicted: FloatArray) -> FloatArray:
        """(steps, n): the part of each step's angle that the prediction does not account for."""
        return np.ascontiguousarray(angle(cdf[:, self.scale.steps]).T - self._expected(predicted), dtype=np.float32)

    def steps(self, residuals: FloatArray, predicted: FloatArray) -> IntArray:
        """Where profiles step up that have these predictions and (steps, n, peers) residuals, which it overwrites."""
        angles = residuals
        angles += self._expected(predicted).astype(np.float32)[:, :, None]
        np.clip(angles, 0, np.pi / 2, out=angles)
        for step in range(1, len(angles)):
            np.maximum(angles[step], angles[step - 1], out=angles[step])
        return step_places(np.square(np.sin(angles, out=angles), out=angles))

    def odds(self, anchors: FloatArray, predicted: FloatArray) -> FloatArray:
        """The factor at each knot that moves a mixture. `anchors` holds its real CDF there, then its predicted one."""
        real, expected = np.hsplit(anchors, 2)
        theirs = self.kept_error * expected + (1 - self.kept_error) * real
        gap = logit(predicted[:, :N_ANCHORS].astype(float)) - logit(theirs)
        return np.exp(self.strength * gap @ self.scale.interpolation)

    def _expected(self, predicted: FloatArray) -> FloatArray:
        return (self.strength * angle(predicted[:, :N_ANCHORS]) @ self.scale.interpolation[:, self.scale.steps]).T
