"""The network of totals: the chance of any payment and, given one, bumps for the log total and the log count.

Its outputs correct what the account's own past says, so outputs of zero give a wide, sensible forecast.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from wassprop.arrays import FloatArray
from wassprop.learning.distribution import Components
from wassprop.learning.layers import Layers
from wassprop.learning.loss import bump_widths, width_slopes
from wassprop.totals.inputs import BUMPS, TotalInputs

OUTPUTS = 1 + 3 * BUMPS * 2

# In spreads, for the total and the count. Counts have the lighter tail, so their bumps are narrow and further apart.
_START_WIDTHS = np.log(np.array([[0.35, 0.35, 0.35, 0.6, 0.15], [0.22] * BUMPS], dtype=np.float32)).T[..., None]
_START_SHIFTS = np.array([[0.1, 0, 0, -0.5, 0], [0.5, 1.3, -0.2, -1, 0]], dtype=np.float32).T[..., None]
_NARROWEST = 0.01


@dataclass(frozen=True)
class TotalPass:
    """The bumps for some inputs, as arrays of (BUMPS, 2, n), and what it takes to carry a gradient back from them."""

    layers: Layers
    values: list[FloatArray]
    spread: FloatArray
    active: FloatArray  # the chance of any payment
    weight: FloatArray
    location: FloatArray
    width: FloatArray

    @classmethod
    def of(cls, layers: Layers, standardized: FloatArray, inputs: TotalInputs) -> "TotalPass":
        values = layers.forward(standardized[None])
        outputs = np.ascontiguousarray(values[-1][0].T)
        logits, shift, width = outputs[1:].reshape(3, BUMPS, 2, -1)
        weight = np.exp((logits - logits.max(axis=0)).clip(-30, 0))
        weight /= weight.sum(axis=0)
        location = inputs.anchors + (shift + _START_SHIFTS) * inputs.spread
        width = bump_widths(width + _START_WIDTHS, inputs.spread, _NARROWEST)
        return cls(layers, values, inputs.spread, expit(outputs[0] + inputs.odds), weight, location, width)

    def given_any(self, which: int) -> Components:
        """The bumps of the total (0) or of the count (1)."""
        no_repeats = np.empty((0, len(self.active)), dtype=np.float32)
        return Components(self.weight[:, which], self.location[:, which], self.width[:, which], no_repeats, no_repeats)

    def components(self, nothing: float) -> Components:
        """All totals and then all counts, with no payment as a repeat of the log amount `nothing`."""
        idle = np.tile(1 - self.active, (1, 2))
        bumps = (values.reshape(BUMPS, -1) for values in (self.weight * self.active, self.location, self.width))
        weight, location, width = bumps
        return Components(weight, location, width, idle, np.full_like(idle, nothing))

    def backward(self, slopes: Components, gradient: Layers) -> None:
        """Fill the `gradient`, given the loss's slope in each of the `components`."""
        weight, location, width = (v.reshape(BUMPS, 2, -1) for v in (slopes.weight, slopes.location, slopes.width))
        mean = (self.weight * weight).sum(axis=0)
        odds = (mean - slopes.repeat.reshape(2, -1)).sum(axis=0) * self.active * (1 - self.active)
        width = width * width_slopes(self.width, _NARROWEST)
        bumps = np.stack([self.active * self.weight * (weight - mean), location * self.spread, width])
        self.layers.backward(self.values, np.vstack([odds, bumps.reshape(OUTPUTS - 1, -1)]).T[None], gradient)
