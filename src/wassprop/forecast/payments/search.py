"""The search for each asked payment's comparable ones, in its account's history and in the market."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.codes import as_numbers, combine, positions_in, representatives
from wassprop.forecast import columns
from wassprop.forecast.attribute_features import AccountFeatures
from wassprop.forecast.columns import PaymentKeys
from wassprop.forecast.market import Market
from wassprop.forecast.market_index import MarketIndex, usual_logs
from wassprop.forecast.pools import Comparables, Pool, TimedPayments, levels_of
from wassprop.lazy import lazy

OWN_POOLS = {
    "own_counterparty": ("counterparty",),
    "own_kind": ("kind",),
    "own": (),
    "own_channel": ("channel",),
}


@dataclass(frozen=True)
class PaymentSearch:
    """Asked payments, ready to be matched with an account's own payments and with the market's."""

    own: Comparables
    market: Comparables
    own_keys: PaymentKeys  # the asked payments, in the codes of each
    market_keys: PaymentKeys
    median: FloatArray  # the log amount that the others are relative to; NaN in a currency without amounts
    usual: FloatArray
    level: FloatArray
    ahead: FloatArray  # days after the market's last payment, or 0
    facts: dict[str, FloatArray]  # further input columns, by name
    features: AccountFeatures | None
    feature_rows: IntArray

    @classmethod
    def of(
        cls,
        asked: pa.Table,
        history: pa.Table,
        market: Market,
        features: AccountFeatures | None = None,
        kept: BoolArray | None = None,
    ) -> "PaymentSearch":
        """`history` has visible rows in a block's order, and `asked` may be in any. Its amounts are never read.

        A mask may leave only the `kept` rows of the market.
        """
        index, known = market.index if kept is None else market.index_of(kept), len(history)
        own_keys, market_keys = _keys([history, asked], index)
        before, after = slice(known), slice(known, None)
        # A payment without a time is taken to be made now.
        timeless = own_keys.minute[after] == 0
        own_keys.minute[after][timeless] = index.latest
        own_keys.day_of_month[after] = columns.days_of_month(own_keys.minute[after])

        median = index.medians.take(market_keys.scope)
        usual, amounts = usual_logs(index.payments.pools, market_keys), as_numbers(history["amount"])
        logs, keys = np.nan_to_num(np.log(amounts) - median[before]), own_keys.take(before)
        level = levels_of(keys.scope, logs - usual[before], own_keys.scope.max(initial=0) + 1).take(own_keys.scope)
        earlier = TimedPayments.of(keys, amounts, columns.places_in_runs(keys.scope))
        logs, theirs, levels = (values.take(earlier.source) for values in (logs.astype(np.float32), usual, level))
        pools = {name: Pool.of(earlier.keys, logs, fields) for name, fields in OWN_POOLS.items()}
        own = Comparables.pooled(earlier, logs, theirs, levels, pools)

        keys = own_keys.take(after)
        rows: IntArray = np.zeros(0, dtype=np.intp)
        if features is not None:
            accounts, codes = columns.joint_codes([asked], "account")
            rows = positions_in(accounts, features.accounts).take(codes)
        facts = _facts(keys, timeless, usual[after], own) | _habits(own, keys.scope, usual[after])
        asked_values = (
            median[after],
            usual[after],
            level[after],
            np.maximum(keys.minute - index.latest, 0) / columns.DAY,
        )
        return cls(own, index.payments, keys, market_keys.take(after), *asked_values, facts, features, rows)

    @lazy
    def history(self) -> IntArray:
        """How many earlier amounts of its account each asked payment has."""
        asked = self.own_keys.scope
        return np.bincount(self.own.keys.scope[:-1], minlength=asked.max(initial=0) + 1)[asked]

    def ceiling(self, rows: IntArray | slice) -> FloatArray:
        """A log amount above the greatest of the market and of the account, and far above where the market is small."""
        own, market = (
            pool.summaries.take(pool.find(keys.take(rows))[0], axis=1)
            for pool, keys in ((self.own.pools["own"], self.own_keys), (self.market.pools["market"], self.market_keys))
        )
        return np.maximum(own[4], market[4]) + 0.1 + 10 / np.sqrt(market[0] + 1)


def _keys(tables: list[pa.Table], index: MarketIndex) -> tuple[PaymentKeys, PaymentKeys]:
    """The rows of the tables in codes of their own, and in the market's."""
    texts, own, theirs = {}, {}, {}
    for name in ("currency", "counterparty", *index.described):
        values, own[name] = columns.joint_codes(tables, name)
        texts[name] = columns.as_bytes(values)
        theirs[name] = index.codes(name, texts[name])
    kind = combine(*(own[name] for name in index.described))
    some = representatives(kind)
    hashes = columns.scramble(*(theirs[name][own[name][some]] for name in index.described))
    minutes = np.concatenate([columns.minutes_of(table) for table in tables])
    keys = PaymentKeys(
        scope=combine(columns.joint_codes(tables, "account")[1], own["currency"]).astype(np.int64),
        counterparty=own["counterparty"],
        channel=own["channel"],
        kind=kind,
        payer=np.concatenate([table["key_hash"].to_numpy() for table in tables]).astype(np.int32),
        initials=columns.initials_of(texts["counterparty"]).take(own["counterparty"]),
        minute=minutes,
        day_of_month=columns.days_of_month(minutes),
    )
    scope, counterparty, channel = (theirs[name].take(own[name]) for name in ("currency", "counterparty", "channel"))
    kind = columns.locate(index.kinds, hashes).take(kind)
    return keys, replace(keys, scope=scope, counterparty=counterparty, channel=channel, kind=kind)


def _facts(keys: PaymentKeys, timeless: np.ndarray, usual: FloatArray, own: Comparables) -> dict[str, FloatArray]:
    """What the account's other payments of that minute say, without their amounts."""
    moment = combine(keys.scope, np.where(timeless, -1, keys.minute), np.where(timeless, np.arange(len(usual)), 0))
    pair, asked = combine(moment, keys.counterparty), np.bincount(moment)[moment]
    first, last = (np.searchsorted(own.instants, columns.instants(keys, np.array(ties))) for ties in (0, 2**63 - 1))
    return {
        "payments_at_once": np.log(asked + np.where(timeless, 0, last - first)),
        "payments_at_once_to_counterparty": np.log(np.bincount(pair)[pair]),
        "usual_at_once": np.bincount(moment, usual)[moment] / asked - usual,
        "has_time": 1.0 - timeless,
        "has_counterparty": 1.0 * (keys.counterparty > 0),
        "has_channel": 1.0 * (keys.channel > 0),
    }


def _habits(own: Comparables, scope: IntArray, usual: FloatArray) -> dict[str, FloatArray]:
    """How closely each asked payment's account follows the usual amounts, and how its excess grows with them."""
    accounts, theirs = own.keys.scope[:-1], own.usual[:-1]
    excess = own.logs[:-1] - theirs - own.level[:-1]
    terms = None, theirs, theirs * theirs, excess, excess * excess, theirs * excess
    n, x, xx, y, yy, xy = (np.bincount(accounts, term, scope.max(initial=0) + 1)[scope] for term in terms)
    mean = x / np.maximum(n, 1)
    slope = (xy - mean * y) / (xx - mean * x + 3)
    return {"excess_spread": np.log((yy + 0.3) / (n + 2)), "slope": slope, "slope_effect": slope * (usual - mean)}
