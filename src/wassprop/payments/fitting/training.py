"""Training the payment network on masked examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.learning.layers import Layers
from wassprop.learning.loss import mixture_loss, thresholds
from wassprop.learning.masks import Mask
from wassprop.learning.training import Recipe, Scaler, train
from wassprop.payments.fitting.masks import PaymentSample, training_masks
from wassprop.payments.inputs import Nearest, PaymentInputs, payment_inputs
from wassprop.payments.network import BATCH, ForwardPass, PaymentNetwork, untrained_layers
from wassprop.threads import in_parallel, slices

# Examples stay together in runs, because whole runs are much quicker to gather. A batch is of so many runs.
_RUN = 32
_RECIPE = Recipe(layers=(96, 64, 16), steps=1200, batch=8, decay=0.1, rate=0.006)
_MOST_EXAMPLES = 100_000
_FEWEST_EXAMPLES = 200
_EPOCHS = 5
_LATER_MASKS, _HIDDEN_MASKS = 7, 3
_MIDDLING_MARKET = range(10_000, 100_000)
# Pinball loss grows with a forecast's spread. Dividing by its root gives tight forecasts a say as well.
_POWER = 0.5

Run = tuple[PaymentInputs, FloatArray, tuple[str, ...]]
"""The inputs of a few examples, their true log amounts, and the names of their columns."""


def train_payments(sample: PaymentSample, held: BoolArray, rng: np.random.Generator) -> PaymentNetwork:
    """A network that has seen nothing of the rows `held`. With too few examples it stays untrained, and reads none."""
    runs = _examples(sample, held, rng) if sample.payments.visible.sum() >= _FEWEST_EXAMPLES else []
    if len(runs) * _RUN < _FEWEST_EXAMPLES:
        payment, comparable = untrained_layers(0, (1, 1), rng, last=0)
        return PaymentNetwork(Scaler.of_nothing(), payment, comparable)

    names = runs[0][2]
    # Masks thin the market a little. Magnified, that would tell them apart, and put the whole market beyond them all.
    least = np.array([1 if name.endswith("_count") else 0.1 for name in names])
    scaler = Scaler.of(names, np.hstack([inputs.columns for inputs, _, _ in runs[:: len(runs) // 300 + 1]]), least)
    for inputs, _, _ in runs:
        inputs.columns[:] = scaler(names, inputs.columns)
    typical = float(np.mean([inputs.spread ** (1 - _POWER) for inputs, _, _ in runs]))

    def differentiate(layers: Sequence[Layers], batch: IntArray, gradients: Sequence[Layers]) -> None:
        arrays = zip(*((*vars(runs[at][0]).values(), runs[at][1]) for at in batch), strict=True)
        *joined, truth = (np.concatenate(parts, axis=-1) for parts in arrays)
        inputs = PaymentInputs(*joined)
        forward = ForwardPass.of(layers, inputs.columns, inputs)
        at, span = thresholds(truth, inputs.spread + np.abs(truth - inputs.center), rng)
        span /= typical * inputs.spread**_POWER
        forward.backward(mixture_loss(forward.components, truth, at, span)[1], gradients)

    recipe = replace(_RECIPE, steps=min(_RECIPE.steps, _EPOCHS * len(runs) // _RECIPE.batch))
    start = untrained_layers(len(names), recipe.layers, rng, last=0.1)
    payment, comparable = train(start, differentiate, np.ones(len(runs)), recipe, rng)
    return PaymentNetwork(scaler, payment, comparable)


def _examples(sample: PaymentSample, held: BoolArray, rng: np.random.Generator) -> list[Run]:
    masks = list(training_masks(sample, *_numbers_of_masks(sample), held, rng))

    def runs_of(mask: Mask, rng: np.random.Generator) -> list[Run]:
        examples, runs = sample.examples(mask, _MOST_EXAMPLES // len(masks), rng, gaps=True), []
        search, truth = examples.search, examples.truth
        for part in slices(len(examples.rows) // _RUN * _RUN, BATCH):
            rows = examples.rows[part]
            inputs, names = payment_inputs(search, rows, Nearest.of(search, rows, own=True))
            for run in slices(len(rows), _RUN):
                runs.append([*(array[..., run] for array in vars(inputs).values()), truth[rows[run]]])
        # A few large arrays go back to the system after training, as thousands of small ones would not.
        stacked = map(np.stack, zip(*runs, strict=True))
        return [(PaymentInputs(*arrays), logs, names) for *arrays, logs in zip(*stacked, strict=True)]

    tasks = list(zip(masks, rng.spawn(len(masks)), strict=True))
    return [run for runs in in_parallel(lambda task: runs_of(*task), tasks) for run in runs]


def _numbers_of_masks(sample: PaymentSample) -> tuple[int, int]:
    """Of later payments, and of hidden ones."""
    later, hidden = _LATER_MASKS, _HIDDEN_MASKS
    # A file with hidden amounts is there to have them filled in.
    if sample.payments.visible.mean() < 0.98:
        later, hidden = hidden + 1, later - 1
    if sample.time_at(0.4) == sample.time_at(1):
        later, hidden = 0, later + hidden
    # More dates keep the network from learning a few by heart, but each costs a view of the market.
    if len(sample.market.payments) in _MIDDLING_MARKET:
        later, hidden = 2 * later + later // 2, 2 * hidden
    return later, hidden
