"""Training the network of totals, on the loss of single payments."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.learning.layers import Layers
from wassprop.learning.loss import mixture_loss, thresholds
from wassprop.learning.training import Noise, Recipe, Scaler, train
from wassprop.totals.fitting.examples import TotalExamples
from wassprop.totals.inputs import TotalInputs
from wassprop.totals.model import TotalModel
from wassprop.totals.network import OUTPUTS, TotalPass

FEWEST_EXAMPLES = 200

_RECIPE = Recipe(layers=(128,), steps=1200, batch=256, decay=0.5, rate=0.01, noise=0.07)
_EPOCHS = 25
_AMPLE, _MOST_CAUTION = 25_000, 16  # with fewer examples, weights decay more and inputs are noisier
_NOTHING = -40.0  # stands for the log of zero
_COUNT_WEIGHT = 0.5
# A few periods show too little of how whole periods differ, so totals are blurred by a share of the account's spread.
_BLUR, _MOST_BLUR = 0.4, 0.25
_RECENT = 12  # periods, after which an example counts half
# All accounts of a period share these, so the network could tell periods apart by them, and learn each one's luck.
_SHARED_NOISE = {"load_0": 0.03, "season_0": 0.05}


def untrained(examples: TotalExamples, names: tuple[str, ...], rng: np.random.Generator) -> tuple[Scaler, Layers]:
    """A network that forecasts from each account's own past alone."""
    layers = Layers.random(1, (len(names), *_RECIPE.layers, OUTPUTS), rng, last=0)
    return Scaler.of(names, examples.inputs.columns, least=0.2), layers


def train_totals(
    model: TotalModel, examples: TotalExamples, used: BoolArray, effort: float, rng: np.random.Generator
) -> TotalModel:
    """The model after a share `effort` of all training, on the `used` examples. Too few leave it as it is."""
    if used.sum() < FEWEST_EXAMPLES:
        return model
    # An account's period may be asked about from several origins, and is still one thing to learn from.
    distinct = len(np.unique(examples.account[used] << 32 | examples.period[used] - examples.period.min()))
    steps = int(effort * min(_RECIPE.steps, 40 + _EPOCHS * distinct / _RECIPE.batch))
    caution = float(np.clip(_AMPLE / distinct, 1, _MOST_CAUTION))
    recipe = replace(_RECIPE, steps=steps, decay=_RECIPE.decay * caution, noise=_RECIPE.noise * caution**0.5)
    inputs, scaler = examples.inputs, model.scaler
    columns = np.ascontiguousarray(scaler(scaler.names, inputs.columns).T)
    noise = Noise(
        np.array([_SHARED_NOISE.get(name, 0) for name in scaler.names]) / scaler.deviation + recipe.noise, rng
    )

    def differentiate(layers: Sequence[Layers], batch: IntArray, gradients: Sequence[Layers]) -> None:
        noisy = columns[batch] + noise(len(batch))
        some = TotalInputs(noisy, *(v.take(batch, axis=-1) for v in (inputs.odds, inputs.anchors, inputs.spread)))
        forward = TotalPass.of(layers[0], noisy, some)
        scored = _scored(examples.truth.take(batch, axis=1).astype(np.float32), some, rng)
        forward.backward(mixture_loss(forward.components(_NOTHING), *scored)[1], gradients[0])

    age = np.unique(-examples.period, return_inverse=True)[1]
    weight = used / (1 + (age - age[used].min()).clip(0) / _RECENT)
    return replace(model, layers=train([model.layers], differentiate, weight, recipe, rng)[0])


def _scored(truth: FloatArray, inputs: TotalInputs, rng: np.random.Generator) -> tuple[FloatArray, ...]:
    """The true logs, and thresholds with their weights. The integral runs over log(1 + x), which has room for zero."""
    truth[0] *= np.exp(np.minimum(_BLUR * inputs.spread[0], _MOST_BLUR) * rng.standard_normal(truth.shape[1], "f4"))
    seen, usual = np.log1p(truth), np.logaddexp(0, inputs.anchors[1])
    reach = np.where(truth > 0, inputs.spread + np.abs(seen - usual), usual + 0.1)
    at, span = thresholds(seen.ravel(), reach.ravel(), rng)
    span *= at > 0
    span[:, truth.shape[1] :] *= _COUNT_WEIGHT
    at = at.clip(1e-6)
    logs = np.log(truth, out=np.full_like(truth, _NOTHING), where=truth > 0)
    return logs.ravel(), at + np.log(-np.expm1(-at)), span
