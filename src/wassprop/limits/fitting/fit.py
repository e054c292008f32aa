"""Fit the limits, and measure them on accounts that were held out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.learning.fold_networks import MEMBERS
from wassprop.limits.blend import LimitBlend
from wassprop.limits.fitting.calibration import TruePercentiles, calibrate
from wassprop.limits.fitting.examples import LimitExamples, LimitSample
from wassprop.limits.fitting.scores import LimitScore, score_limits
from wassprop.limits.fitting.training import train_limits
from wassprop.limits.histories import LimitRules
from wassprop.limits.model import LimitModel
from wassprop.payments.network import PaymentNetwork


@dataclass(frozen=True)
class LimitFit:
    model: LimitModel
    scores: Mapping[str, LimitScore]  # for those of the COHORTS that could be measured


def fit_limits(sample: LimitSample, network: PaymentNetwork | None, confidence: float, currency: int = 0) -> LimitFit:
    """The payment `network` forecasts the rows that examples hide. Scores give amounts in one `currency`."""
    rules = sample.rules
    if not len(sample.payments):
        return LimitFit(LimitModel.untrained(rules.levels, confidence), {})
    examples = sample.examples(network)
    blend = train_limits(examples, rules, sample.sample.attributes.shape[1], np.random.default_rng(sample.seed))

    logs, truth = _held_out_limits(blend, examples), TruePercentiles.of(examples, rules)
    misses, usable = truth.misses(logs, examples.inputs, confidence), truth.usable & np.isfinite(logs).all(axis=0)
    model = LimitModel(blend, calibrate(examples, misses, usable, rules, confidence))
    held = _intervals_held(examples, logs, misses, usable, rules, confidence)
    main = examples.inputs.origin == sample.sample.market.whole.medians[currency]
    return LimitFit(model, score_limits(examples, logs, truth, held, main, rules))


def _held_out_limits(blend: LimitBlend, examples: LimitExamples) -> FloatArray:
    """Each example's, from the member that never saw its account."""
    logs = np.empty((len(blend.rules.levels), len(examples.key)))
    for member in range(MEMBERS):
        at = np.flatnonzero(examples.key % MEMBERS == member)
        logs[:, at] = blend.terms(examples.inputs.take(at), member if blend.scaler.names else None).logs
    return logs


def _intervals_held(
    examples: LimitExamples,
    logs: FloatArray,
    misses: FloatArray,
    usable: BoolArray,
    rules: LimitRules,
    confidence: float,
) -> BoolArray:
    """Each half of the accounts is checked against intervals that the other half calibrated."""
    held, half = np.zeros(logs.shape, dtype=bool), examples.key // MEMBERS % 2 == 0
    for side in (half, ~half):
        low, high = calibrate(examples, misses, usable & ~side, rules, confidence).around(logs, examples.inputs, rules)
        held |= side & (low - 1e-9 <= logs - misses[0]) & (logs + misses[1] <= high + 1e-9)
    return held
