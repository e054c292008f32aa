"""Fit the limits, and measure them on accounts that were held out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray
from wassprop.fitting.limit_calibration import TruePercentiles, calibrate
from wassprop.fitting.limit_examples import LimitExamples, limit_examples
from wassprop.fitting.limit_training import MEMBERS, train_limits
from wassprop.forecast.limit_histories import LimitRules
from wassprop.forecast.limit_inputs import KINDS, PARTS
from wassprop.forecast.limit_prices import Prices
from wassprop.forecast.limits import LimitModel
from wassprop.forecast.network import PaymentNetwork
from wassprop.forecast.search import AccountFeatures

_FEWEST_OWN = 5


@dataclass(frozen=True)
class LimitScore:
    """Losses are pinball losses on log amounts, over the model's levels. Tuples have a share for each level."""

    accounts: int
    loss: float
    own_history_loss: float  # of the account's own percentiles, or everyone's where it has under five amounts
    above: tuple[float, ...]  # of the payments
    held: tuple[float, ...] | None  # of the intervals; None where no account had enough payments to tell


@dataclass(frozen=True)
class LimitFit:
    model: LimitModel
    scores: Mapping[str, LimitScore]  # for those of the KINDS that could be measured


def fit_limits(
    rows: pa.Table,
    prices: Prices,
    network: PaymentNetwork | None,
    levels: tuple[float, ...],
    confidence: float,
    seed: int,
    features: AccountFeatures | None = None,
) -> LimitFit:
    """Learn from a block's `rows`. The payment `network` forecasts the rows that examples hide."""
    rules = LimitRules(levels)
    if rows["amount"].null_count == len(rows):
        return LimitFit(LimitModel.untrained(levels, confidence), {})
    examples = limit_examples(rows, prices, network, features, rules, seed)
    blend = train_limits(examples, rules, len(features.names) if features else 0, np.random.default_rng(seed))

    inputs, fold = examples.inputs, examples.key % MEMBERS
    logs = np.empty((len(levels), len(fold)))
    for member in range(MEMBERS):
        logs[:, fold == member] = blend.terms(
            inputs.take(np.flatnonzero(fold == member)), member if blend.names else None
        ).logs
    truth = TruePercentiles.of(examples, rules)
    answered = np.isfinite(logs).all(axis=0)
    misses, usable = truth.misses(logs, confidence), truth.usable & answered
    # Each half of the accounts is checked against intervals that the other half calibrated.
    held, half = np.zeros(logs.shape, dtype=bool), examples.key // MEMBERS % 2 == 0
    for side in (half, ~half):
        low, high = calibrate(examples, misses, usable & ~side, rules, confidence).around(logs, inputs, rules)
        held |= side & (low - 1e-9 <= logs + misses) & (logs + misses <= high + 1e-9)
    model = LimitModel(blend, calibrate(examples, misses, usable, rules, confidence))
    return LimitFit(model, _scores(examples, logs, held, truth.usable, rules))


def _scores(
    examples: LimitExamples, logs: FloatArray, held: BoolArray, usable: BoolArray, rules: LimitRules
) -> dict[str, LimitScore]:
    inputs, levels, scores = examples.inputs, np.array(rules.levels)[:, None], {}
    own, others = (inputs.parts[PARTS.index(name)] for name in ("all", "others"))
    own = np.where((inputs.amounts >= _FEWEST_OWN) | ((inputs.amounts > 0) & np.isnan(others)), own, others)
    (loss, above), (own_loss, _) = (examples.pinball(np.nan_to_num(values), levels) for values in (logs, own))
    for number, kind in enumerate(KINDS):
        among = (inputs.kind == number) & np.isfinite(logs + own).all(axis=0)
        if among.any():
            means = [np.average(x[:, among], axis=1, weights=examples.weight[among]) for x in (loss, own_loss, above)]
            shares = tuple(held[:, among & usable].mean(axis=1).tolist()) if (among & usable).any() else None
            count = len(np.unique(examples.key[among]))
            scores[kind] = LimitScore(
                count, float(means[0].mean()), float(means[1].mean()), tuple(means[2].tolist()), shares
            )
    return scores
