"""Small neural networks, one for each fold, trained side by side so that every account has one that never saw it.

scikit-learn's networks take no offset and train one at a time. These are also plain arrays, as the model file needs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.learning.cross_fitting import HELD_OUT
from wassprop.learning.layers import Layers
from wassprop.learning.training import Noise, Recipe, Scaler, train
from wassprop.threads import in_parallel, slices

MEMBERS = HELD_OUT
"""One for each fold but the held-out one, which none of them sees."""

_ROWS_PER_TASK = 8192
_JOINED_ROWS = 64


@dataclass(frozen=True)
class Shared:
    """Inputs that many rows have in common, and are multiplied once for all of them: `values[index]`."""

    values: FloatArray
    index: IntArray | None  # None where every row has its own

    def at(self, rows: IntArray) -> "Shared":
        if self.index is None:
            return Shared(self.values.take(rows, axis=0), None)
        used, index = np.unique(self.index[rows], return_inverse=True)
        return Shared(self.values.take(used, axis=0), index)

    def times(self, weights: FloatArray) -> FloatArray:
        product = self.values @ weights
        return product if self.index is None else product.take(self.index, axis=0)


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

    def predict(self, inputs: Sequence[FloatArray | Shared], offset: FloatArray, fold: IntArray) -> FloatArray:
        """Each row's output from the member that skipped its fold, or the mean of all for any other fold.

        The `inputs` stand side by side, as in training. Single precision would round a row by its place among the
        others, and a profile's steps magnify that, so the sums are in double precision.
        """
        outputs, group = np.empty(offset.shape, dtype=np.float32), np.minimum(fold, MEMBERS)

        def fill(rows: IntArray) -> None:
            members = range(MEMBERS) if group[rows[0]] == MEMBERS else [group[rows[0]]]
            parts, start = list(self._parts(inputs, rows)), offset.take(rows, axis=0)
            total = np.zeros(start.shape)
            for member in members:
                terms = (part.times(self.weights[0][member, columns]) for columns, part in parts)
                hidden, bias = reduce(iadd, terms), self.biases[0][member, 0]
                for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
                    # max(h + b, 0) = max(h, -b) + b, so a bias passes through a layer without a pass over the rows.
                    hidden = _by_column(np.maximum, hidden, -bias) @ weights[member]
                    bias = bias @ weights[member] + biases[member, 0]
                hidden = _by_column(np.add, hidden, bias)
                hidden += start
                total += _link(hidden, self.binary)
            outputs[rows] = total / len(members)

        groups = [np.flatnonzero(group == number) for number in range(MEMBERS, -1, -1)]
        in_parallel(fill, [rows[part] for rows in groups for part in slices(len(rows), _ROWS_PER_TASK)])
        return outputs

    def _parts(self, inputs: Sequence[FloatArray | Shared], rows: IntArray) -> Iterator[tuple[slice, Shared]]:
        """These rows of each input, clipped, and the columns that it fills."""
        start = 0
        for given in inputs:
            part = (given if isinstance(given, Shared) else Shared(given, None)).at(rows)
            columns = slice(start, start := start + part.values.shape[1])
            _clip(part.values, self.low[columns], self.high[columns])
            yield columns, Shared(part.values.astype(float), part.index)


def train_network(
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
    """Minimize log loss and squared error. Rows are drawn by `weight`, never from the held-out fold."""
    taught = x[fold < MEMBERS] if (fold >= MEMBERS).any() else x
    scaler = Scaler.of((), taught.T, least=0.05)
    mean, spread = scaler.mean, scaler.deviation
    low, high = np.maximum(taught.min(axis=0), mean - 5 * spread), np.minimum(taught.max(axis=0), mean + 5 * spread)
    x = _clip(x.copy(), low, high)
    x -= mean
    x /= spread
    noise = Noise(np.full(x.shape[1], recipe.noise), rng)

    def differentiate(layers: Sequence[Layers], batch: IntArray, gradients: Sequence[Layers]) -> None:
        inputs = x.take(batch, axis=0)
        if recipe.noise:
            inputs += noise(recipe.batch)
        values = layers[0].forward(inputs)
        outputs = _link(values[-1] + offset.take(batch, axis=0), binary)
        layers[0].backward(values, outputs - targets.take(batch, axis=0), gradients[0])

    start = Layers.random(MEMBERS, (x.shape[1], *recipe.layers, targets.shape[1]), rng)
    (layers,) = train([start], differentiate, member_weights(weight * (fold < MEMBERS), fold), recipe, rng)
    # The first layer takes over the scaling.
    first = layers.weights[0] / spread[:, None]
    bias = layers.biases[0] - np.einsum("i,mio->mo", mean, first)[:, None]
    return Network(low, high, (first, *layers.weights[1:]), (bias, *layers.biases[1:]), binary)


def member_weights(weight: FloatArray, fold: IntArray) -> FloatArray:
    """(MEMBERS, examples): each member learns without its own fold, unless that is all there is."""
    weights = weight * (fold != np.arange(MEMBERS)[:, None])
    return np.where(weights.any(axis=1, keepdims=True), weights, weight)


def _by_column(operation: np.ufunc, values: FloatArray, row: FloatArray) -> FloatArray:
    """`operation(values, row)` in place. NumPy is several times quicker on long rows, so many are taken as one."""
    whole = len(values) - len(values) % _JOINED_ROWS
    joined = values[:whole].reshape(whole // _JOINED_ROWS, _JOINED_ROWS * len(row))
    operation(joined, row[None].repeat(_JOINED_ROWS, axis=0).ravel(), out=joined)
    operation(values[whole:], row, out=values[whole:])
    return values


def _clip(values: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    return _by_column(np.minimum, _by_column(np.maximum, values, low), high)


def _link(outputs: FloatArray, binary: int) -> FloatArray:
    """The logistic function of the first columns, by way of the much faster `tanh`."""
    linked = np.tanh(0.5 * outputs)
    linked *= 0.5
    linked += 0.5
    linked[..., binary:] = outputs[..., binary:]
    return linked
