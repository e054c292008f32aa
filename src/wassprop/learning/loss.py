"""The loss that distributions are trained on: two proper scores, and their slopes.

The first scores the forecast's answer to "is the amount below t?", integrated over t. That equals the pinball loss
integrated over all levels, here with more weight on the outer ones. The second is the log likelihood, which sees
what the first hardly does: exact repeats and the far tail.
"""

import numpy as np

from wassprop.arrays import FloatArray
from wassprop.learning.distribution import Components

_THRESHOLDS = 3  # on each side of the true amount
_EDGE = 0.02  # levels nearer than this to 0 or 1 get no further weight
_LIKELIHOOD = 0.1
_CENT = 0.01  # the span of log amounts that an exact repeat competes with
_LEAST_LIKELIHOOD = 1e-12


def bump_widths(outputs: FloatArray, spread: FloatArray, narrowest: float) -> FloatArray:
    """From a network's logs of multiples of a `spread`. They level off at 1, past which a bump has no mean."""
    return narrowest + np.tanh(np.exp(outputs.clip(-20, 20)) * spread)


def width_slopes(widths: FloatArray, narrowest: float) -> FloatArray:
    """How fast the `bump_widths` grow with the outputs."""
    bent = np.minimum(widths - narrowest, 1 - 1e-6)
    return (1 - bent * bent) * np.arctanh(bent)


def thresholds(truth: FloatArray, reach: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Random points below and then above each true log amount, and their weights in an integral over the line."""
    draws = (np.arange(_THRESHOLDS, dtype="f4")[:, None] + rng.random((2, 1, len(truth)), dtype="f4")) / _THRESHOLDS
    rest = 1.1 - draws
    distance, span = 0.5 * reach * draws / rest, 0.55 * reach / (rest * rest * _THRESHOLDS)
    return np.concatenate([truth - distance[0], truth + distance[1]]), np.concatenate(span)


def mixture_loss(parts: Components, truth: FloatArray, at: FloatArray, span: FloatArray) -> tuple[float, Components]:
    """The summed loss, and its slope in each weight, location, width and repeat."""
    steep = 1 / parts.width
    z = (at[:, None] - parts.location) * (0.5 * steep)
    bend, reached = np.tanh(z), (parts.logs <= at[:, None]).astype(z.dtype)
    below = 0.5 * (parts.weight.sum(axis=0) + np.einsum("tkn,kn->tn", bend, parts.weight))
    below += np.einsum("tkn,kn->tn", reached, parts.repeat)
    side = np.repeat([-1, 1], len(at) // 2).astype(z.dtype)[:, None]
    right = 0.5 + side * (below - 0.5)
    loss = -(span * ((1 + _EDGE) * np.log(right + _EDGE) + _EDGE * np.log(1 + _EDGE - right))).sum()
    slope = span * side * (_EDGE / (1 + _EDGE - right) - (1 + _EDGE) / (right + _EDGE))
    weight = 0.5 * (slope.sum(axis=0) + np.einsum("tkn,tn->kn", bend, slope))
    repeat = np.einsum("tkn,tn->kn", reached, slope)
    np.subtract(1, np.square(bend, out=bend), out=bend)
    scaled = parts.weight * steep
    location = -0.25 * scaled * np.einsum("tkn,tn->kn", bend, slope)
    width = -0.5 * scaled * np.einsum("tkn,tn->kn", np.multiply(bend, z, out=bend), slope)

    z = (truth - parts.location) * steep
    decay, tied = np.exp(-np.minimum(np.abs(z), 40)), parts.logs == truth
    density = _CENT * steep * decay / (1 + decay) ** 2
    likelihood = (parts.weight * density).sum(axis=0) + (parts.repeat * tied).sum(axis=0) + _LEAST_LIKELIHOOD
    loss -= _LIKELIHOOD * np.log(likelihood).sum()
    pull = -_LIKELIHOOD / likelihood
    density *= pull
    weight += density
    repeat += pull * tied
    density *= scaled
    bend = np.tanh(0.5 * z)
    location += density * bend
    width += density * (z * bend - 1)
    return float(loss), Components(weight, location, width, repeat, parts.logs)
