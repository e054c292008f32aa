"""The market: what everyone pays, as a bounded sample of the visible payments, grouped once for all who ask."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.clock import NO_TIME
from wassprop.history.codes import Index, numbered, scramble, uniform
from wassprop.history.market_sample import balanced
from wassprop.history.payments import Payments
from wassprop.history.pools import (
    BOTH,
    COUNTERPARTY,
    EVERYONE,
    KIND,
    SIMILAR_PAYERS,
    Comparables,
    Pool,
    Timeline,
    by_name,
    levels_of,
    shrunk,
)
from wassprop.history.prices import Prices
from wassprop.lazy import lazy
from wassprop.runs import representatives

_GROUPED_BY = {
    BOTH: ("counterparty", "kind"),
    COUNTERPARTY: ("counterparty",),
    KIND: ("kind",),
    EVERYONE: (),
    SIMILAR_PAYERS: ("counterparty", "channel"),
}
_LEVEL_BLUR = 0.14

Groups = dict[str, IntArray]
"""For each pool, the group of each of some payments, or -1. No group spans two currencies."""


@dataclass(frozen=True)
class MarketView:
    """The market as a forecast sees it: all of it, or what a mask leaves."""

    market: "Market"
    comparables: Comparables
    medians: FloatArray  # of the log amounts in each currency, and last NaN
    latest: int  # the time of the last payment

    def usual(self, groups: Groups) -> FloatArray:
        return _usual(self.comparables.pools, groups)


@dataclass(frozen=True)
class Market:
    """`sample` is as `draw_market` gives it. Currencies are numbered by their group in the pool of `EVERYONE`."""

    sample: pa.Table

    def __reduce__(self) -> tuple[type["Market"], tuple[pa.Table]]:
        """Executors get the rows alone, which are a fraction of all that is made of them."""
        return Market, (self.sample,)

    @lazy
    def payments(self) -> Payments:
        return balanced(Payments.of(self.sample))

    @lazy
    def currencies(self) -> Index:
        return Index(np.unique(self.payments.currency))

    @lazy
    def timeline(self) -> Timeline:
        return Timeline.of(self.payments, self.currencies.find(self.payments.currency).take(self.payments.owner))

    @lazy
    def payer(self) -> IntArray:
        """Of each row of the timeline, as a position among the accounts of the `payments`."""
        return self.payments.owner.take(self.timeline.source[:-1])

    @property
    def groups(self) -> Groups:
        """Of the rows of the timeline."""
        return self._grouping[0]

    def size(self, pool: str) -> int:
        """How many groups a pool has."""
        return len(self._grouping[1][pool])

    def locate(self, payments: Payments) -> Groups:
        """The groups of each of the payments' cells."""
        rows = payments.cells.row
        scope = self.currencies.find(payments.currency).take(payments.owner.take(rows))
        return {
            pool: self._grouping[1][pool].find(codes) for pool, codes in _group_codes(payments, rows, scope).items()
        }

    def next_by_name(self, scope: IntArray, stem: IntArray) -> IntArray:
        """The counterparty's group before which a name that nobody has paid would stand."""
        stems, names = self._names
        return np.searchsorted(names, scope * (len(stems) + 1) + np.searchsorted(stems, stem))

    @lazy
    def whole(self) -> MarketView:
        return self.showing(np.ones(len(self.payments), dtype=bool))

    @lazy
    def prices(self) -> Prices:
        return Prices.of(self)

    def showing(self, shown: BoolArray) -> MarketView:
        """Only some of the `payments`. Every mask shares the timeline and the groups."""
        timeline, rows = self.timeline, np.flatnonzero(shown.take(self.timeline.source[:-1]))
        groups = {pool: group.take(rows) for pool, group in self.groups.items()}
        logs = self._logs.take(rows)
        medians = _medians(groups[EVERYONE], logs, len(self.currencies))
        logs = (logs - medians.take(groups[EVERYONE])).astype(np.float32)

        def pooled(pool: str, level: FloatArray | None = None) -> Pool:
            return Pool.of(rows, groups[pool], self.size(pool), logs, level)

        pools = {pool: pooled(pool) for pool in _GROUPED_BY if pool != SIMILAR_PAYERS}
        usual, payer = _usual(pools, groups), self.payer.take(rows)
        level = levels_of(payer, logs - usual, self.payments.n_accounts).take(payer)
        pools[SIMILAR_PAYERS] = pooled(SIMILAR_PAYERS, level + self._blur.take(rows))
        columns = np.zeros((3, len(timeline)), dtype=np.float32)
        columns[:, rows] = logs, usual, level
        latest = int(self.payments.time.max(initial=NO_TIME, where=shown))
        return MarketView(self, Comparables.of(timeline, pools, *columns), medians, latest)

    @lazy
    def _grouping(self) -> tuple[Groups, dict[str, Index]]:
        scope, rows = self.timeline.scope[:-1], self.timeline.source[:-1]
        codes = _group_codes(self.payments, rows, scope)
        groups = {pool: numbered(values) for pool, values in codes.items()} | {EVERYONE: scope}
        groups[COUNTERPARTY] = by_name(groups[COUNTERPARTY], scope, self.timeline.keys.stem)
        return groups, {pool: Index(codes[pool].take(representatives(group))) for pool, group in groups.items()}

    @lazy
    def _names(self) -> tuple[IntArray, IntArray]:
        """The distinct stems, and for each counterparty's group a number that ascends with its currency and stem."""
        rows = representatives(self.groups[COUNTERPARTY])
        stems, rank = np.unique(self.timeline.keys.stem.take(rows), return_inverse=True)
        return stems, self.timeline.scope.take(rows) * (len(stems) + 1) + rank

    @lazy
    def _logs(self) -> FloatArray:
        return np.log(self.timeline.amount[:-1])

    @lazy
    def _blur(self) -> FloatArray:
        """Blurring the levels mixes the payers, so that one cannot fill all slots."""
        draws = uniform(self.payments.account.take(self.payments.owner), self.payments.place, 1)
        return (_LEVEL_BLUR * (2 * draws - 1)).take(self.timeline.source[:-1]).astype(np.float32)


def _group_codes(payments: Payments, rows: IntArray, scope: IntArray) -> dict[str, IntArray]:
    columns = {name: getattr(payments, name).take(rows) for name in ("counterparty", "kind", "channel")}
    return {pool: scramble(scope, *map(columns.__getitem__, names)) for pool, names in _GROUPED_BY.items()}


def _medians(scope: IntArray, logs: FloatArray, scopes: int) -> FloatArray:
    parts = np.split(logs, np.searchsorted(scope, np.arange(1, scopes + 1)))
    return np.array([np.median(part) if len(part) else np.nan for part in parts])


def _usual(pools: Mapping[str, Pool], groups: Groups) -> FloatArray:
    """The mean log amount of such payments: that of the narrowest pool, drawn toward the wider ones."""
    usual: FloatArray = np.zeros(1, dtype=np.float32)
    for pool in (KIND, COUNTERPARTY, BOTH):
        count, mean = pools[pool].summaries[:2].take(groups[pool], axis=1)
        usual = shrunk(count, mean, usual, 1)
    return usual
