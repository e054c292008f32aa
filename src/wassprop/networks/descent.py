"""The one training loop: AdamW with a warm-up and a linear decay, for any loss."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from wassprop.arrays import FloatArray
from wassprop.networks.layers import Layers

Batch = TypeVar("Batch")

_WARM_UP = 20


@dataclass(frozen=True)
class Recipe:
    layers: tuple[int, ...]
    steps: int
    batch: int
    decay: float
    rate: float = 0.01
    noise: float = 0.0  # the standard deviation of what is added to the standardized inputs


def descend(
    start: Sequence[Layers],
    differentiate: Callable[[Sequence[Layers], Batch, Sequence[Layers]], object],
    batches: Iterable[Batch],
    recipe: Recipe,
) -> list[Layers]:
    """The layers after a step for each batch. `differentiate(layers, batch, gradients)` fills the gradients."""
    weights, biases = [w.ravel() for s in start for w in s.weights], [b.ravel() for s in start for b in s.biases]
    # All parameters are views of one vector, which makes an update a handful of operations.
    flat, decaying = np.concatenate(weights + biases), sum(map(len, weights))
    gradient, first, second = np.zeros((3, len(flat)), dtype=flat.dtype)
    layers, gradients = _views(flat, start), _views(gradient, start)
    for step, batch in enumerate(batches, 1):
        differentiate(layers, batch, gradients)
        rate = recipe.rate * min(1, step / _WARM_UP) * (1 - step / (recipe.steps + 1))
        first += 0.1 * (gradient - first)
        second += 0.01 * (gradient * gradient - second)
        flat[:decaying] *= 1 - rate * recipe.decay
        flat -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * first / (np.sqrt(second) + 1e-6)
    return layers


def _views(vector: FloatArray, like: Sequence[Layers]) -> list[Layers]:
    """Layers of these shapes on a vector that holds all weights and then all biases."""
    groups = [layers.weights for layers in like] + [layers.biases for layers in like]
    parts = iter(np.split(vector, np.cumsum([array.size for group in groups for array in group])))
    views = [tuple(next(parts).reshape(array.shape) for array in group) for group in groups]
    return [Layers(*pair) for pair in zip(views[: len(like)], views[len(like) :], strict=True)]
