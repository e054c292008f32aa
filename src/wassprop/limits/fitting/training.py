"""Training the blend of the limits on the pinball loss of masked examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.learning.fold_networks import MEMBERS, member_weights
from wassprop.learning.layers import Layers
from wassprop.learning.training import Noise, Recipe, Scaler, train
from wassprop.limits.blend import OUTPUTS, SHIFT, LimitBlend, softmax
from wassprop.limits.fitting.examples import LimitExamples
from wassprop.limits.histories import LimitRules
from wassprop.limits.inputs import COHORTS

# Noise and decay cost a little accuracy, and are what keeps a limit from moving with the seed or with a refit.
_RECIPE = Recipe(layers=(48,), steps=1000, batch=96, decay=0.6, rate=0.006, noise=0.7)
_EPOCHS = 10
_QUIET = 0.12  # of the noise, for accounts without amounts: their inputs are all that they have
_FEWEST_ACCOUNTS = 30
_RIDGE = 10.0
_SPAN = 4096.0  # more than the range of any log amounts


def train_limits(examples: LimitExamples, rules: LimitRules, attributes: int, rng: np.random.Generator) -> LimitBlend:
    """With too few accounts the blend stays untrained. The last `attributes` columns are those of the accounts."""
    inputs, blend = examples.inputs, LimitBlend.untrained(rules)
    if len(np.unique(examples.key)) < _FEWEST_ACCOUNTS:
        return blend
    least = np.append(np.full(len(inputs.names) - attributes, 0.1), np.zeros(attributes))
    blend = replace(blend, scaler=Scaler.of(inputs.names, inputs.columns, least))
    if attributes:
        blend = replace(blend, slopes=_regression(blend.standardized(inputs)[:, -attributes:], examples, rules))
    return replace(blend, layers=_trained_layers(blend, examples, rng))


def _trained_layers(blend: LimitBlend, examples: LimitExamples, rng: np.random.Generator) -> Layers:
    inputs, levels = examples.inputs, np.array(blend.rules.levels, dtype=np.float32)
    values, parts, logits = blend.prepared(inputs)
    center = np.nan_to_num(np.fmax.reduce(parts[:, 0]))
    parts, logits = (np.ascontiguousarray(a.transpose(2, 0, 1), "f4") for a in (np.nan_to_num(parts - center), logits))
    values, unit = np.ascontiguousarray(values), (SHIFT * inputs.spread).astype(np.float32)
    # One ascending array of all payments lets a bisection count those below a limit, however many they are.
    starts, sizes = examples.truth.starts, examples.sizes
    base = _SPAN * np.arange(len(sizes))
    payments = examples.truth.logs + np.repeat(base - center, sizes)
    emphasis = 1 / np.sqrt(levels * (1 - levels))
    loud = np.where(inputs.amounts > 0, 1, _QUIET).astype(np.float32)[:, None]
    noise = Noise(np.full(values.shape[1], _RECIPE.noise), rng)
    recipe = replace(_RECIPE, steps=int(np.clip(_EPOCHS * len(sizes) // _RECIPE.batch, 70, _RECIPE.steps)))

    def differentiate(layers: Sequence[Layers], batch: IntArray, gradients: Sequence[Layers]) -> None:
        forward = layers[0].forward(
            values.take(batch, axis=0) + noise(batch.size).reshape(*batch.shape, -1) * loud[batch]
        )
        at = batch.ravel()
        outputs = np.ascontiguousarray(forward[-1].reshape(len(at), -1).T).reshape(OUTPUTS, len(levels), -1)
        own, prior = (np.ascontiguousarray(a.take(at, axis=0).transpose(1, 2, 0)) for a in (parts, logits))
        weights = softmax(prior + outputs[:-1])
        mixed = np.einsum("pln,pln->ln", weights, own)
        below = np.searchsorted(payments, (base[at] + mixed + unit[at] * outputs[-1]).T).T - starts[at]
        slope = ((below / sizes[at] - levels[:, None]) * emphasis[:, None]).astype(np.float32)
        outputs[:-1], outputs[-1] = slope * weights * (own - mixed), slope * unit[at]
        layers[0].backward(forward, outputs.reshape(-1, len(at)).T.reshape(forward[-1].shape), gradients[0])

    start = Layers.random(MEMBERS, (values.shape[1], *recipe.layers, OUTPUTS * len(levels)), rng)
    return train([start], differentiate, member_weights(examples.weight, examples.key % MEMBERS), recipe, rng)[0]


def _regression(attributes: FloatArray, examples: LimitExamples, rules: LimitRules) -> FloatArray:
    """A ridge regression of whole accounts' log quantiles on their attributes."""
    truth, inputs = examples.truth, examples.inputs
    quantiles = truth.weighted(np.ones(len(truth.logs))).smooth_quantiles(
        np.array(rules.levels)[:, None], rules.smoothing
    )
    some = (inputs.cohort == COHORTS.index("new")) & np.isfinite(inputs.origin)
    design = np.column_stack([np.ones(some.sum()), attributes[some]])
    weighted = design.T * (examples.weight[some] / max(examples.weight[some].max(initial=0), 1)).clip(max=1)
    penalty = np.diag([1e-9, *[_RIDGE] * attributes.shape[1]])
    return np.linalg.solve(weighted @ design + penalty, weighted @ (quantiles - inputs.origin).T[some])
