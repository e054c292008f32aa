"""The payment network: it gives each comparable payment a weight, a shift and a width.

One part reads a payment's columns. It gives a few free components, and a context to the other part, which reads the
traits of each comparable payment and has a member for each pool. Outputs of zero give a wide, sensible forecast.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.pools import SLOTS
from wassprop.learning.distribution import Components, Distribution
from wassprop.learning.layers import Layers
from wassprop.learning.loss import bump_widths, width_slopes
from wassprop.learning.training import Scaler
from wassprop.payments.inputs import MARKET, OWN, POOLS, TRAITS, Nearest, PaymentInputs, payment_inputs
from wassprop.payments.search import PaymentSearch
from wassprop.runs import inverse
from wassprop.threads import in_parallel, slices

BATCH = 1024
COMPARABLES = len(POOLS) * SLOTS
FREE = 4
OUTPUTS = 5
"""For each comparable: the logits of its bump and its repeat, its shift, how much of its gap counts, its log width."""

_POOL_LOGITS = np.array([1.5, 0, -1, 0, -0.5, -1.5], dtype=np.float32)[:, None, None]
_FREE_WIDTHS = np.log([[0.3], [0.4], [0.6], [0.9]], dtype=np.float32)
_COMPARABLE_WIDTH = float(np.log(0.3))
_NARROWEST = 0.002
_ABSENT = -40.0
_DRIFT_DAYS = 7
_TAIL_WEIGHT, _TAIL_WIDTH = 1e-4, 0.6


@dataclass(frozen=True)
class PaymentNetwork:
    scaler: Scaler
    payment: Layers
    comparable: Layers
    drift: float = 0.0  # the standard deviation of how far all log amounts move together between two times

    def forecast(self, search: PaymentSearch, rows: IntArray | slice = slice(None)) -> tuple[Distribution, Nearest]:
        """Of some asked rows, at least one, and the comparable payments that the first components stand for."""
        nearest = Nearest.of(search, rows, own=bool(search.n_earlier[rows].any()))
        inputs, names = payment_inputs(search, rows, nearest)
        parts = ForwardPass.of((self.payment, self.comparable), self.scaler(names, inputs.columns), inputs).components
        # Training sees too few dates to learn how far a whole market can move.
        parts = parts.widened(self.drift**2 * np.minimum(search.ahead[rows] / _DRIFT_DAYS, 1))
        sides = (search.own, OWN), (search.market, MARKET)
        amounts = _joined(*(side.comparables.timeline.amount.take(nearest.found[part]) for side, part in sides))
        parts = parts.with_tail(_TAIL_WEIGHT, inputs.center, _TAIL_WIDTH)
        return Distribution(parts, search.median[rows], search.ceiling(rows), amounts), nearest

    def read(
        self, search: PaymentSearch, rows: IntArray, figures: Callable[[Distribution, IntArray], FloatArray]
    ) -> FloatArray:
        """(figures, rows), of at least one row. `figures(forecasts, at)` reads the batch `rows[at]`.

        Batches fit the cache and share the cores. Rows without a history go together, since they are less work.
        """
        known = search.n_earlier[rows] > 0
        batches = [at[part] for at in map(np.flatnonzero, (known, ~known)) for part in slices(len(at), BATCH)]
        found = np.hstack(in_parallel(lambda at: figures(self.forecast(search, rows[at])[0], at), batches))
        return found.take(inverse(np.concatenate(batches)), axis=1)


def untrained_layers(columns: int, hidden: Sequence[int], rng: np.random.Generator, last: float) -> list[Layers]:
    """Both parts. The last of the `hidden` sizes is that of the part that reads the comparables."""
    outputs = len(POOLS) * (hidden[-1] + OUTPUTS) + 3 * FREE
    return [
        Layers.random(1, (columns, *hidden[:-1], outputs), rng, last=last),
        Layers.random(len(POOLS), (len(TRAITS), hidden[-1], OUTPUTS), rng, last=last),
    ]


@dataclass(frozen=True)
class ForwardPass:
    """The components for some inputs, and what it takes to carry a gradient back from them."""

    layers: Sequence[Layers]
    inputs: PaymentInputs
    values: tuple[list[FloatArray], list[FloatArray]]
    components: Components

    @classmethod
    def of(cls, layers: Sequence[Layers], columns: FloatArray, inputs: PaymentInputs) -> "ForwardPass":
        (pools, _, n), hidden = inputs.logs.shape, layers[1].weights[0].shape[2]
        first, used = layers[0].forward(columns.T[None]), slice(-pools, None)
        context = first[-1][0, :, : len(POOLS) * hidden].reshape(n, -1, hidden).swapaxes(0, 1)
        direct = np.ascontiguousarray(first[-1][0, :, len(POOLS) * hidden :].T)
        second = layers[1][used].forward(inputs.traits.reshape(pools, len(TRAITS), -1).mT, context[used])
        outputs = np.ascontiguousarray(second[-1].transpose(2, 0, 1)).reshape(OUTPUTS, pools, SLOTS, n)
        outputs += direct[: -3 * FREE].reshape(OUTPUTS, -1, 1, n)[:, used]
        (bump, repeat, shift, share, width), free = outputs, direct[-3 * FREE :].reshape(3, FREE, n)

        ties, same = (inputs.traits[:, TRAITS.index(name)] for name in ("ties", "same_counterparty"))
        bump += _POOL_LOGITS[used] + 2 * same - 2
        repeat += bump + 3 * ties - 4
        logits = _joined(np.where(inputs.present, repeat, _ABSENT), np.where(inputs.present, bump, _ABSENT), free[0])
        logits -= logits.max(axis=0)
        weights = np.exp(logits.clip(_ABSENT, 0, out=logits), out=logits)
        weights /= weights.sum(axis=0)
        shift *= 0.5 * inputs.spread
        location = _joined(inputs.logs + shift + share * inputs.gap, inputs.center + free[1] * inputs.spread)
        widths = bump_widths(_joined(width + _COMPARABLE_WIDTH, free[2] + _FREE_WIDTHS), inputs.spread, _NARROWEST)
        parts = Components(weights[pools * SLOTS :], location, widths, weights[: pools * SLOTS], _joined(inputs.logs))
        return cls(layers, inputs, (first, second), parts)

    def backward(self, slopes: Components, gradients: Sequence[Layers]) -> None:
        """Fill the `gradients`, given the loss's slope in each weight, location, width and repeat."""
        parts, inputs, (pools, _, n) = self.components, self.inputs, self.inputs.logs.shape
        mean = np.einsum("kn,kn->n", parts.weight, slopes.weight) + np.einsum("kn,kn->n", parts.repeat, slopes.repeat)
        bump, repeat = parts.weight * (slopes.weight - mean), parts.repeat * (slopes.repeat - mean)
        width = slopes.width * width_slopes(parts.width, _NARROWEST)
        shift, compared = slopes.location * inputs.spread, slice(COMPARABLES)
        share = slopes.location[compared] * _joined(inputs.gap)
        outputs = np.stack([bump[compared] + repeat, repeat, 0.5 * shift[compared], share, width[compared]])
        error = self.layers[1].backward(
            self.values[1], outputs.reshape(OUTPUTS, pools, -1).transpose(1, 2, 0), gradients[1]
        )
        context = error.reshape(pools, SLOTS, n, -1).sum(axis=1).swapaxes(0, 1).reshape(n, -1)
        free = (values[COMPARABLES:] for values in (bump, shift, width))
        direct = _joined(outputs.reshape(-1, SLOTS, n).sum(axis=1), *free)
        self.layers[0].backward(self.values[0], np.hstack([context, direct.T])[None], gradients[0])


def _joined(*arrays: np.ndarray) -> np.ndarray:
    return np.concatenate([array.reshape(-1, array.shape[-1]) for array in arrays])
