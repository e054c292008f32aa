"""Fit the limits, and measure them on accounts that were held out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wassprop.fitting.limits.calibration import TruePercentiles, calibrate
from wassprop.fitting.limits.examples import limit_examples
from wassprop.fitting.limits.scores import LimitScore, score_limits
from wassprop.fitting.limits.training import MEMBERS, train_limits
from wassprop.forecast.limits.histories import LimitRules
from wassprop.forecast.limits.model import LimitModel
from wassprop.forecast.limits.prices import Prices
from wassprop.forecast.payments.network import PaymentNetwork
from wassprop.forecast.payments.search import AccountFeatures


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
    currency: str = "",
) -> LimitFit:
    """Learn from a block's `rows`. The payment `network` forecasts the rows that examples hide.

    Scores give amounts in `currency`.
    """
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
    misses, usable = truth.misses(logs, inputs, confidence), truth.usable & answered
    # Each half of the accounts is checked against intervals that the other half calibrated.
    held, half = np.zeros(logs.shape, dtype=bool), examples.key // MEMBERS % 2 == 0
    for side in (half, ~half):
        low, high = calibrate(examples, misses, usable & ~side, rules, confidence).around(logs, inputs, rules)
        held |= side & (low - 1e-9 <= logs - misses[0]) & (logs + misses[1] <= high + 1e-9)
    model = LimitModel(blend, calibrate(examples, misses, usable, rules, confidence))
    origin = prices.market.index.medians[prices.codes(pa.table({"currency": [currency]}), "currency")[0]]
    return LimitFit(model, score_limits(examples, logs, truth, held, inputs.origin == origin, rules))
