"""Training the payment network on masked examples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.fitting.payments.loss import payment_loss, thresholds
from wassprop.fitting.payments.masks import PaymentMask, PaymentSample, relative_logs, training_masks
from wassprop.forecast.payments.inputs import PaymentInputs, payment_inputs
from wassprop.forecast.payments.network import BATCH, ForwardPass, PaymentNetwork, untrained_layers
from wassprop.forecast.payments.search import PaymentSearch
from wassprop.networks.descent import Recipe, descend
from wassprop.networks.layers import Layers
from wassprop.threads import in_parallel, one_blas_thread, slices

_RECIPE = Recipe(layers=(96, 64, 16), steps=1200, batch=256, decay=0.1, rate=0.006)
_MOST_EXAMPLES = 100_000
_FEWEST_EXAMPLES = 200
_EPOCHS = 5
_LATER_MASKS, _SCATTERED_MASKS = 7, 3
_MIDDLING_MARKET = range(10_000, 100_000)
_RUN = 32
_RAREST = 0.003
# Pinball loss grows with a forecast's spread. Dividing by its root gives tight forecasts a say as well.
_POWER = 0.5


@dataclass(frozen=True)
class _Run:
    """A few examples that stay together, because whole runs are much quicker to gather than single examples."""

    inputs: PaymentInputs
    truth: FloatArray


def train_payments(sample: PaymentSample, held: BoolArray, rng: np.random.Generator) -> PaymentNetwork:
    """A network that has seen nothing of the rows `held`. With too few examples it stays untrained."""
    runs = _examples(sample, held, rng) if sample.visible.sum() >= _FEWEST_EXAMPLES else []
    nothing = sample.rows.slice(0, 0)
    _, names, _ = payment_inputs(PaymentSearch.of(nothing, nothing, sample.market, sample.features), slice(0))
    if len(runs) * _RUN < _FEWEST_EXAMPLES:
        mean, deviation = np.zeros(len(names), np.float32), np.ones(len(names), np.float32)
        payment, comparable = untrained_layers(len(names), (1, 1), rng, last=0)
        return PaymentNetwork(names, mean, deviation, payment, comparable)

    some = np.ma.masked_invalid(np.hstack([run.inputs.columns for run in runs[:: len(runs) // 300 + 1]]), copy=False)
    # Masks thin the market a little. Magnified, that would tell them apart, and put the whole market beyond them all.
    least = np.array([1 if name.endswith("_count") else 0.1 for name in names])
    mean, deviation = some.mean(axis=1).filled(0), np.maximum(some.std(axis=1).filled(1), least)
    # A column that hardly ever varies keeps random weights, which would move the forecast of a payment where it does.
    usual = np.ma.median(some, axis=1, keepdims=True)  # type: ignore[no-untyped-call]
    deviation = np.where((some != usual).filled(False).mean(axis=1) >= _RAREST, deviation, np.inf)
    start = untrained_layers(len(names), _RECIPE.layers, rng, last=0.1)
    network = PaymentNetwork(names, mean.astype(np.float32), deviation.astype(np.float32), start[0], start[1])
    for run in runs:
        run.inputs.columns[:] = network.standardized(run.inputs.columns)
    per_batch = _RECIPE.batch // _RUN
    recipe = replace(_RECIPE, steps=min(_RECIPE.steps, _EPOCHS * len(runs) // per_batch))
    typical = float(np.mean([run.inputs.spread ** (1 - _POWER) for run in runs]))

    def batches() -> Iterator[_Run]:
        order = np.concatenate([rng.permutation(len(runs)) for _ in range(_EPOCHS)])
        for numbers in order[: recipe.steps * per_batch].reshape(recipe.steps, per_batch):
            arrays = zip(*((*vars(runs[at].inputs).values(), runs[at].truth) for at in numbers), strict=True)
            *inputs, truth = (np.concatenate(parts, axis=-1) for parts in arrays)
            yield _Run(PaymentInputs(*inputs), truth)

    def differentiate(layers: Sequence[Layers], batch: _Run, gradients: Sequence[Layers]) -> None:
        inputs = batch.inputs
        forward = ForwardPass.of(layers, inputs.columns, inputs)
        at, span = thresholds(batch.truth, inputs.spread + np.abs(batch.truth - inputs.center), rng)
        span /= typical * inputs.spread**_POWER
        forward.backward(payment_loss(forward.components, batch.truth, at, span)[1], gradients)

    with one_blas_thread():
        payment, comparable = descend(start, differentiate, batches(), recipe)
    return replace(network, payment=payment, comparable=comparable)


def _examples(sample: PaymentSample, held: BoolArray, rng: np.random.Generator) -> list[_Run]:
    later, scattered = _LATER_MASKS, _SCATTERED_MASKS
    # A file with hidden amounts is there to have them filled in.
    if sample.visible.mean() < 0.98:
        later, scattered = scattered + 1, later - 1
    if sample.minute_at(0.4) == sample.minute_at(1):
        later, scattered = 0, later + scattered
    # More dates keep the network from learning a few by heart, but each costs an index of the market.
    if len(sample.market.rows) in _MIDDLING_MARKET:
        later, scattered = 2 * later + later // 2, 2 * scattered
    masks = list(training_masks(sample, later, scattered, held, rng))

    def runs_of(mask: PaymentMask, rng: np.random.Generator) -> list[_Run]:
        examples, runs = sample.masked(mask, _MOST_EXAMPLES // len(masks), rng), []
        truth, usable = relative_logs(examples), examples.rows[: len(examples.rows) // _RUN * _RUN]
        for part in slices(len(usable), BATCH):
            rows = usable[part]
            arrays = vars(payment_inputs(examples.search, rows)[0]).values()
            for run in slices(len(rows), _RUN):
                runs.append(_Run(PaymentInputs(*(array[..., run].copy() for array in arrays)), truth[rows[run]]))
        return runs

    tasks = list(zip(masks, rng.spawn(len(masks)), strict=True))
    return [run for runs in in_parallel(lambda task: runs_of(*task), tasks) for run in runs]
