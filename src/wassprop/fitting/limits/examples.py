"""Masked examples for the limits: an account as it would have been seen, and the payments that it went on to make."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray, IntArray
from wassprop.features.codes import representatives
from wassprop.fitting.limits.masks import LimitMask, bounded, hidden_masks, later_masks, young_masks
from wassprop.forecast.columns import accounts_of, scramble
from wassprop.forecast.limits.histories import LimitHistories, LimitRules
from wassprop.forecast.limits.inputs import LimitInputs, attributes_of, limit_inputs
from wassprop.forecast.limits.prices import Prices
from wassprop.forecast.limits.quantiles import SortedLogs
from wassprop.forecast.payments.network import PaymentNetwork
from wassprop.forecast.payments.search import AccountFeatures


@dataclass(frozen=True)
class LimitExamples:
    inputs: LimitInputs
    truth: SortedLogs  # the payments to forecast, by example
    key: IntArray  # a hash of the account and the seed
    weight: FloatArray

    @property
    def sizes(self) -> IntArray:
        return np.diff(self.truth.starts)

    def pinball(self, logs: FloatArray, levels: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The mean loss of each example's payments against limits, and the share above them: (levels, examples)."""
        gap, first = self.truth.logs - np.repeat(logs, self.sizes, axis=1), self.truth.starts[:-1]
        loss, above = (np.add.reduceat(x, first, axis=1, dtype=float) for x in (gap * (levels - (gap < 0)), gap > 1e-9))
        return loss / self.sizes, above / self.sizes


def limit_examples(
    rows: pa.Table,
    prices: Prices,
    network: PaymentNetwork | None,
    features: AccountFeatures | None,
    rules: LimitRules,
    seed: int,
) -> LimitExamples:
    """Only visible payments are used. Without a payment network, no example has hidden ones."""
    rows = bounded(rows.filter(rows["amount"].is_valid()))
    accounts = rows.select(["account", "currency", "key_hash"]).take(representatives(accounts_of(rows)))
    histories, attributes = LimitHistories.of(accounts, rows, prices), attributes_of(accounts, features)
    hashes = accounts["key_hash"].to_numpy()
    key = scramble(hashes, np.full(len(accounts), seed % 2**63))

    def masks() -> Iterator[LimitMask]:
        yield from later_masks(histories, hashes)
        yield from young_masks(histories, hashes)
        if network is not None:
            yield from hidden_masks(histories, hashes, rows, prices.market, network, features)

    inputs, found, count = [], [], 0
    for mask in masks():
        asked = histories.count(mask.asked) > 0
        own = {name: values[asked] for name, values in attributes.items()}
        inputs.append(limit_inputs(mask.seen.among(asked), rules, prices, own, now=mask.now[asked]))
        example = (count + np.cumsum(asked) - 1).take(histories.owner[mask.asked])
        found.append((example, histories.logs[mask.asked], key[asked], mask.weight[asked]))
        count += int(asked.sum())
    example, logs, keys, weights = map(np.concatenate, zip(*found, strict=True))
    return LimitExamples(LimitInputs.joined(inputs), SortedLogs.of(example, logs), keys, weights)
