"""The search for each asked payment's comparable ones, in its account's history and in the market."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.codes import GAP, numbered
from wassprop.history.market import Groups, MarketView
from wassprop.history.payments import Payments
from wassprop.history.pools import (
    COUNTERPARTY,
    DAY_MINUTES,
    EVERYONE,
    KIND,
    SIMILAR_PAYERS,
    TIES,
    Comparables,
    Keys,
    Pool,
    Timeline,
    bisect,
    by_name,
    levels_of,
)
from wassprop.lazy import lazy

OWN_POOLS = ("own_counterparty", "own_kind", "own")
MARKET_POOLS = (SIMILAR_PAYERS, COUNTERPARTY, KIND)
"""The pools that give comparable payments. The others only sum up."""


@dataclass(frozen=True)
class Side:
    """One source of comparable payments, and where each asked payment stands in it."""

    comparables: Comparables
    whole: str  # the pool whose groups are the scopes
    scope: IntArray
    groups: Groups
    middles: dict[str, IntArray]  # for each pool that gives comparables, the entry around which they are taken

    def summary(self, pool: str, rows: IntArray | slice) -> FloatArray:
        return self.comparables.pools[pool].summaries.take(self.groups[pool][rows], axis=1)


@dataclass(frozen=True)
class PaymentSearch:
    """Asked payments, ready to be matched. Their amounts are never read."""

    keys: Keys
    own: Side
    market: Side
    median: FloatArray  # the log amount that the others are relative to; NaN in a currency without amounts
    usual: FloatArray
    level: FloatArray
    ahead: FloatArray  # days after the market's last payment, or 0
    facts: dict[str, FloatArray]  # further input columns, by name
    attributes: FloatArray  # (accounts, columns): what their attributes say

    @classmethod
    def of(cls, asked: Payments, history: Payments, view: MarketView, attributes: FloatArray) -> "PaymentSearch":
        """`history` has the visible payments of the same accounts. A payment without a time is taken to be made now."""
        keys, currency = Keys.of(asked, untimed=view.latest), view.market.currencies.find(asked.currency)
        groups, median = view.market.locate(asked), view.medians.take(currency)
        usual = view.usual(groups).take(asked.cells.of_row)
        earlier = view.usual(view.market.locate(history)).take(history.cells.of_row)
        logs = np.nan_to_num(history.logs - median.take(history.owner))
        levels = levels_of(history.owner, logs - earlier, history.n_accounts)
        level = levels.take(asked.owner)

        own = _own_side(asked, keys, history, logs, earlier, levels.take(history.owner))
        groups = {pool: group.take(asked.cells.of_row) for pool, group in groups.items()}
        market = _market_side(view, keys, currency.take(asked.owner), groups, level)
        facts = _same_minute(asked, keys, usual, own.comparables.timeline) | _habits(own, usual)
        ahead = np.maximum(keys.minute - Keys.minute_of(view.latest), 0) / DAY_MINUTES
        return cls(keys, own, market, median.take(asked.owner), usual, level, ahead, facts, attributes)

    @lazy
    def n_earlier(self) -> IntArray:
        """How many earlier amounts of its account each asked payment has."""
        return self.own.summary("own", slice(None))[0].astype(np.int64)

    def ceiling(self, rows: IntArray | slice) -> FloatArray:
        """A log amount above the greatest of the market and of the account, and far above where the market is small."""
        own, market = self.own.summary("own", rows), self.market.summary(EVERYONE, rows)
        return np.maximum(own[4], market[4]) + 0.1 + 10 / np.sqrt(market[0] + 1)


def _own_side(asked: Payments, keys: Keys, history: Payments, *columns: FloatArray) -> Side:
    """`columns` are the history's logs, usual logs and levels."""
    timeline = Timeline.of(history, history.owner)
    source, count = timeline.source[:-1], len(timeline)

    def both(name: str) -> IntArray:
        return np.concatenate([getattr(history, name).take(source), getattr(asked, name)])

    owner = both("owner")
    groups = {
        "own_counterparty": by_name(numbered(owner, both("counterparty")), owner, both("stem")),
        "own_kind": numbered(owner, both("kind")),
        "own": owner,
        "own_channel": numbered(owner, both("channel")),
    }
    logs, usual, level = (column.take(source).astype(np.float32) for column in columns)
    pools = {
        name: Pool.of(np.arange(count), group[:count], int(group.max(initial=0)) + 1, logs, None)
        for name, group in groups.items()
    }
    groups = {name: group[count:] for name, group in groups.items()}
    now = np.searchsorted(timeline.instants, keys.instants(asked.owner))
    middles = {name: pools[name].at_time(groups[name], now) for name in OWN_POOLS}
    return Side(Comparables.of(timeline, pools, logs, usual, level), "own", asked.owner, groups, middles)


def _market_side(view: MarketView, keys: Keys, scope: IntArray, groups: Groups, level: FloatArray) -> Side:
    pools, now = view.comparables.pools, bisect(view.comparables.timeline.instants, keys.instants(scope))
    # A counterparty that nobody has paid stands among those with similar names.
    payee, new = groups[COUNTERPARTY].copy(), groups[COUNTERPARTY] < 0
    payee[new] = view.market.next_by_name(scope[new], keys.stem[new])
    middles = {
        SIMILAR_PAYERS: pools[SIMILAR_PAYERS].at_level(groups[SIMILAR_PAYERS], level),
        COUNTERPARTY: pools[COUNTERPARTY].at_time(payee, now * ~new),
        KIND: pools[KIND].at_time(groups[KIND], now),
    }
    return Side(view.comparables, EVERYONE, scope, groups, middles)


def _same_minute(asked: Payments, keys: Keys, usual: FloatArray, history: Timeline) -> dict[str, FloatArray]:
    """What the account's other payments of that minute say without their amounts, and which of its roles it has."""
    moment = numbered(asked.owner, np.where(asked.timed, keys.minute, -1 - np.arange(len(asked))))
    pair, at_once = numbered(moment, keys.counterparty), np.bincount(moment)[moment]
    first, last = (np.searchsorted(history.instants, keys.instants(asked.owner, ties)) for ties in (0, TIES))
    return {
        "payments_at_once": np.log(at_once + (last - first) * asked.timed),
        "payments_at_once_to_counterparty": np.log(np.bincount(pair)[pair]),
        "usual_at_once": np.bincount(moment, usual)[moment] / at_once - usual,
        "has_time": 1.0 * asked.timed,
        "has_counterparty": 1.0 * (asked.counterparty != GAP),
        "has_channel": 1.0 * (asked.channel != GAP),
    }


def _habits(own: Side, usual: FloatArray) -> dict[str, FloatArray]:
    """How closely each asked payment's account follows the usual amounts, and how its excess grows with them."""
    history = own.comparables
    account, x = history.timeline.scope[:-1], history.usual[:-1]
    y = history.logs[:-1] - x - history.level[:-1]
    n, sum_x, sum_xx, sum_y, sum_yy, sum_xy = (
        np.bincount(account, term, own.scope.max(initial=0) + 1)[own.scope]
        for term in (None, x, x * x, y, y * y, x * y)
    )
    mean = sum_x / np.maximum(n, 1)
    slope = (sum_xy - mean * sum_y) / (sum_xx - mean * sum_x + 3)
    return {"excess_spread": np.log((sum_yy + 0.3) / (n + 2)), "slope": slope, "slope_effect": slope * (usual - mean)}
