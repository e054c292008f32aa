"""Small neural networks, one for each fold, trained side by side so that every account has one that never saw it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import expit

from wassprop.arrays import FloatArray, IntArray
from wassprop.features.folds import HELD_OUT
from wassprop.graphs.threads import in_parallel, one_blas_thread

MEMBERS = HELD_OUT
"""One for each fold but the held-out one, which none of them sees."""

_RATE = 0.01
_WARM_UP = 20


@dataclass(frozen=True)
class Recipe:
    layers: tuple[int, ...]
    steps: int
    batch: int
    decay: float
    noise: float = 0.0  # the standard deviation of what is added to the standardized inputs


@dataclass(frozen=True)
class Network:
    """Corrections to an offset. The first `binary` outputs are probabilities, and any others plain numbers.

    Inputs are clipped to the range seen in training, so that nothing is extrapolated.
    """

    low: FloatArray
    high: FloatArray
    weights: tuple[FloatArray, ...]  # (members, inputs, outputs) for each layer
    biases: tuple[FloatArray, ...]
    binary: int

    def predict(
        self, x: FloatArray, offset: FloatArray, fold: IntArray, shared: tuple[FloatArray, IntArray] | None = None
    ) -> FloatArray:
        """Each row's output from the member that skipped its fold, or the mean of all for any other fold.

        `shared` holds further inputs that many rows have in common, and the index of each row's.
        """
        width = x.shape[1]
        outputs = np.zeros(offset.shape, dtype=np.float32)
        if shared is not None:
            with one_blas_thread():
                common = np.clip(shared[0], self.low[width:], self.high[width:])
                firsts = common @ self.weights[0][:, width:] + self.biases[0]

        def fill(group: int) -> None:
            rows = np.flatnonzero(np.minimum(fold, MEMBERS) == group)
            inputs = x[rows]
            np.clip(inputs, self.low[:width], self.high[:width], out=inputs)
            members = range(MEMBERS) if group == MEMBERS else [group]
            for member in members:
                hidden = inputs @ self.weights[0][member, :width]
                hidden += self.biases[0][member] if shared is None else firsts[member][shared[1][rows]]
                for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
                    hidden = np.maximum(hidden, 0, out=hidden) @ weights[member] + biases[member]
                outputs[rows] += _link(hidden + offset[rows], self.binary) / len(members)

        in_parallel(fill, np.unique(np.minimum(fold, MEMBERS)).tolist()[::-1])
        return outputs


def train(
    x: FloatArray,
    offset: FloatArray,
    targets: FloatArray,
    fold: IntArray,
    weight: FloatArray,
    *,
    binary: int,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Network:
    """Minimize log loss and squared error with AdamW. Rows are drawn by `weight`, never from the held-out fold."""
    seen = fold < MEMBERS
    x, offset, targets, fold, weight = x[seen], offset[seen], targets[seen], fold[seen], weight[seen]
    some = x[:: max(len(x) // 20_000, 1)]
    mean, spread = some.mean(axis=0, dtype=float).astype(np.float32), np.maximum(some.std(axis=0), 0.05)
    low, high = np.maximum(x.min(axis=0), mean - 5 * spread), np.minimum(x.max(axis=0), mean + 5 * spread)
    np.clip(x, low, high, out=x)
    x -= mean
    x /= spread

    chances = [weight * (fold != member) for member in range(MEMBERS)]
    draws = [_draw(p if p.any() else weight, recipe.steps * recipe.batch, rng) for p in chances]
    batches = np.stack(draws).reshape(MEMBERS, recipe.steps, recipe.batch)
    noise = recipe.noise * rng.standard_normal((4096 + recipe.batch, x.shape[1]), dtype=np.float32)

    def batch(step: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        rows = batches[:, step]
        inputs = x[rows]
        if recipe.noise:
            inputs += noise[rng.integers(4096) :][: recipe.batch]
        return inputs, offset[rows], targets[rows]

    with one_blas_thread():
        weights, biases = _descend(batch, (x.shape[1], *recipe.layers, targets.shape[1]), binary, recipe, rng)
    weights[0] = weights[0] / spread[:, None]
    biases[0] = biases[0] - (mean @ weights[0])[:, None]
    return Network(low, high, tuple(weights), tuple(biases), binary)


def _descend(
    batch: Callable[[int], tuple[FloatArray, FloatArray, FloatArray]],
    sizes: tuple[int, ...],
    binary: int,
    recipe: Recipe,
    rng: np.random.Generator,
) -> tuple[list[FloatArray], list[FloatArray]]:
    shapes = [(MEMBERS, a, b) for a, b in pairwise(sizes)] + [(MEMBERS, 1, b) for b in sizes[1:]]
    ends, depth = np.cumsum([np.prod(shape) for shape in shapes]), len(sizes) - 1
    # All parameters are views of one vector, which makes an update a handful of operations.
    flat, gradient, first, second = np.zeros((4, ends[-1]), dtype=np.float32)
    parameters, gradients = (
        [part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), shapes, strict=True)]
        for vector in (flat, gradient)
    )
    weights, biases = parameters[:depth], parameters[depth:]
    for layer in weights:
        layer[:] = (
            rng.standard_normal(layer.shape) / np.sqrt(layer.shape[1] or 1) * (0.1 if layer is weights[-1] else 1)
        )
    ones = np.ones((1, recipe.batch), dtype=np.float32)

    for step in range(1, recipe.steps + 1):
        inputs, offset, targets = batch(step - 1)
        layers = [inputs]
        for index in range(depth):
            hidden = layers[-1] @ weights[index]
            hidden += biases[index]
            layers.append(np.maximum(hidden, 0, out=hidden) if index < depth - 1 else hidden)
        error = (_link(layers.pop() + offset, binary) - targets) / recipe.batch
        error[..., binary:] /= 2
        for index in reversed(range(depth)):
            np.matmul(layers[index].mT, error, out=gradients[index])
            np.matmul(ones, error, out=gradients[depth + index])
            if index:
                error = error @ weights[index].mT
                error *= layers[index] > 0
        rate = _RATE * min(1, step / _WARM_UP) * (1 - step / (recipe.steps + 1))
        first += 0.1 * (gradient - first)
        second += 0.01 * (gradient * gradient - second)
        flat[: ends[depth - 1]] *= 1 - rate * recipe.decay
        flat -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * first / (np.sqrt(second) + 1e-8)
    return weights, biases


def _draw(weight: FloatArray, count: int, rng: np.random.Generator) -> IntArray:
    """Rows in proportion to their weight, as evenly as `count` allows, in random order."""
    totals = np.cumsum(weight, dtype=float)
    return rng.permutation(np.searchsorted(totals, (np.arange(count) + rng.uniform(0.01, 0.99)) * totals[-1] / count))


def _link(outputs: FloatArray, binary: int) -> FloatArray:
    outputs[..., :binary] = expit(outputs[..., :binary])
    return outputs
