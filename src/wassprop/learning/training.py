"""The one way to train: standardized inputs, examples drawn by weight, and AdamW with a warm-up and a linear decay."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.learning.layers import Layers
from wassprop.threads import one_blas_thread

_WARM_UP = 20
_MEASURED = 10_000  # examples, which are enough for a mean and a deviation
_RAREST = 0.003
_NOISE_ROWS = 2048


@dataclass(frozen=True)
class Recipe:
    layers: tuple[int, ...]
    steps: int
    batch: int
    decay: float
    rate: float = 0.01
    noise: float = 0.0  # the standard deviation of what is added to the standardized inputs


@dataclass(frozen=True)
class Scaler:
    """The input columns of a network, and the scale that it was trained on."""

    names: tuple[str, ...]
    mean: FloatArray
    deviation: FloatArray  # infinite for a column that is not read

    @classmethod
    def of(cls, names: tuple[str, ...], columns: FloatArray, least: FloatArray | float) -> "Scaler":
        """From (names, examples) with NaN for a gap. A deviation is at `least` so much, or noise would be magnified.

        A column that hardly ever varies is not read: it would keep random weights, and move the rare forecast.
        """
        some = columns[:, :: columns.shape[1] // _MEASURED + 1].astype(float)
        known = np.isfinite(some)
        count, ordered = np.maximum(known.sum(axis=1), 1), np.sort(some, axis=1)
        mean = some.sum(axis=1, where=known) / count
        deviation = np.sqrt(np.square(some - mean[:, None]).sum(axis=1, where=known) / count)
        median = np.take_along_axis(ordered, count[:, None] // 2, axis=1)
        varies = (known & (some != median)).mean(axis=1) >= _RAREST
        return cls(names, mean.astype("f4"), np.where(varies, np.maximum(deviation, least), np.inf).astype("f4"))

    @classmethod
    def of_nothing(cls) -> "Scaler":
        """For a network that was never trained."""
        return cls((), np.zeros(0, dtype=np.float32), np.ones(0, dtype=np.float32))

    def __call__(self, names: tuple[str, ...], columns: FloatArray, most: float = 5) -> FloatArray:
        """Its own among the named columns, at `most` so many deviations from the mean. Gaps are at the mean."""
        if names != self.names:
            columns = columns[[names.index(name) for name in self.names]]
        scores = (columns - self.mean[:, None]) / self.deviation[:, None]
        scores[np.isnan(scores)] = 0
        return scores.clip(-most, most, out=scores)


class Noise:
    """Rows of normal noise with these deviations. They are drawn once and reused, which is much quicker."""

    def __init__(self, deviations: FloatArray, rng: np.random.Generator) -> None:
        self._rows, self._rng = (rng.standard_normal((_NOISE_ROWS, len(deviations))) * deviations).astype("f4"), rng

    def __call__(self, count: int) -> FloatArray:
        return self._rows[self._rng.integers(_NOISE_ROWS - count) :][:count]


def train(
    start: Sequence[Layers],
    differentiate: Callable[[Sequence[Layers], IntArray, Sequence[Layers]], object],
    weights: FloatArray,
    recipe: Recipe,
    rng: np.random.Generator,
) -> list[Layers]:
    """The layers after all steps. `differentiate(layers, batch, gradients)` fills the gradients.

    A batch has positions of examples, drawn by their `weights`. With a row of weights for each member of an ensemble,
    it has a row of examples for each.
    """
    draws = np.array([_draw(weight, recipe, rng) for weight in np.atleast_2d(weights)]).swapaxes(0, 1)
    matrices, biases = [w.ravel() for s in start for w in s.weights], [b.ravel() for s in start for b in s.biases]
    # All parameters are views of one vector, which makes an update a handful of operations.
    flat, decaying = np.concatenate(matrices + biases), sum(map(len, matrices))
    gradient, first, second = np.zeros((3, len(flat)), dtype=flat.dtype)
    layers, gradients = _views(flat, start), _views(gradient, start)
    with one_blas_thread():
        for step, batch in enumerate(draws if weights.ndim > 1 else draws[:, 0], 1):
            differentiate(layers, batch, gradients)
            rate = recipe.rate * min(1, step / _WARM_UP) * (1 - step / (recipe.steps + 1))
            first += 0.1 * (gradient - first)
            second += 0.01 * (gradient * gradient - second)
            flat[:decaying] *= 1 - rate * recipe.decay
            flat -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * first / (np.sqrt(second) + 1e-6)
    return layers


def _draw(weight: FloatArray, recipe: Recipe, rng: np.random.Generator) -> IntArray:
    """(steps, batch). Systematic sampling gives each example its share, with less luck than independent draws."""
    count, totals = recipe.steps * recipe.batch, np.cumsum(weight, dtype=float)
    drawn = np.searchsorted(totals, (np.arange(count) + 0.5) * (totals[-1] / count))
    return rng.permutation(drawn).reshape(recipe.steps, recipe.batch)


def _views(vector: FloatArray, like: Sequence[Layers]) -> list[Layers]:
    """Layers of these shapes on a vector that holds all weights and then all biases."""
    groups = [layers.weights for layers in like] + [layers.biases for layers in like]
    parts = iter(np.split(vector, np.cumsum([array.size for group in groups for array in group])))
    views = [tuple(next(parts).reshape(array.shape) for array in group) for group in groups]
    return [Layers(*pair) for pair in zip(views[: len(like)], views[len(like) :], strict=True)]
