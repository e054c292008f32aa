"""Masked examples for the payment network: visible amounts are hidden in the ways that real ones are."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.engines.blocks import codes_of
from wassprop.forecast.attribute_features import AccountFeatures
from wassprop.forecast.columns import accounts_of, log_amounts, minutes_of, places_in_files, ranks_within
from wassprop.forecast.market import Market
from wassprop.forecast.payments.search import PaymentSearch
from wassprop.forecast.retention import kept_history, outlandish
from wassprop.lazy import lazy

_UNKNOWN, _SHORT, _UNSEEN = 0.02, 0.03, 0.02
_GAPS, _FEW_GAPS = 0.01, 0.002
_SHORT_ROWS = 4
_ROWS_PER_EXAMPLE = 8  # an account's payments are alike, so examples are spread over many accounts
_HORIZONS = (0.12, 0.06, 0.12, 0.25)


@dataclass(frozen=True)
class PaymentMask:
    """Which rows are forecast, and which lose their amounts for it. The market ends at the minute `until`."""

    asked: BoolArray
    hidden: BoolArray
    until: int | None = None
    gaps: float = 0  # the share of the asked rows that lose their counterparty, and as many their channel


@dataclass(frozen=True)
class MaskedPayments:
    search: PaymentSearch
    asked: pa.Table
    places: IntArray  # of the asked rows in the sample
    rows: IntArray  # the asked rows that serve as examples, in random order


@dataclass(frozen=True)
class PaymentSample:
    """Whole accounts to learn from, and the market as it is in use, which may hold other accounts as well."""

    rows: pa.Table
    market: Market
    features: AccountFeatures | None

    @lazy
    def account(self) -> IntArray:
        return accounts_of(self.rows)

    @lazy
    def minute(self) -> IntArray:
        return minutes_of(self.rows)

    @lazy
    def visible(self) -> BoolArray:
        return self.rows["amount"].is_valid().to_numpy()

    @lazy
    def ordinary(self) -> BoolArray:
        """The visible rows that may teach. An account with outlandish amounts would stretch every blank one's tail."""
        ordinary = self.visible.copy()
        ordinary[self.visible] = ~outlandish(self.rows.select(["account", "currency", "amount"]).filter(self.visible))
        return ordinary

    @lazy
    def _in_market(self) -> IntArray:
        """For each row of the market, the same row of the sample, or -1."""
        theirs, ours = pa.array(self.market.places), pa.array(places_in_files(self.rows))
        hits, found = pc.index_in(ours, theirs).fill_null(-1).to_numpy(), np.full(len(theirs) + 1, -1)
        found[hits] = np.arange(len(ours))
        return found[:-1]

    def some_accounts(self, share: float, rng: np.random.Generator) -> BoolArray:
        return (rng.random(self.account.max(initial=0) + 1) < share)[self.account]

    def minute_at(self, share: float) -> int:
        """The time by which this share of the visible payments had been made."""
        times = self.minute[self.visible & (self.minute > 0)]
        return int(np.quantile(times, share, method="lower")) if len(times) else 0

    def later(self, start: float, end: float) -> PaymentMask:
        """The payments between two shares of the way through time, from those before."""
        until = self.minute_at(start)
        after = self.minute > until
        return PaymentMask(after & (self.minute <= self.minute_at(end)), after, until)

    def scattered(self, blank: float, rows: float, rng: np.random.Generator) -> PaymentMask:
        """A share of the accounts and a share of all rows, from the others."""
        hidden = self.some_accounts(blank, rng) | (rng.random(len(self.account)) < rows)
        return PaymentMask(hidden, hidden)

    def strangers(self, rng: np.random.Generator) -> BoolArray:
        """Rows whose loss makes a few accounts unknown or short, and a few counterparties unseen."""
        counterparty = codes_of(self.rows["counterparty"])
        unseen = np.append(rng.random(counterparty.max(initial=-1) + 1) < _UNSEEN, False)[counterparty]
        short = self.some_accounts(_SHORT, rng) & (ranks_within(self.account) >= _SHORT_ROWS)
        return unseen | short | self.some_accounts(_UNKNOWN, rng)

    def masked(self, mask: PaymentMask, count: int, rng: np.random.Generator) -> MaskedPayments:
        """At most `count` examples. They have only what the model would have kept, had the masked rows been hidden."""
        asked = mask.asked & self.visible
        # A few accounts must not teach everything, so one with very many rows is drawn as if it had fewer.
        sizes = np.bincount(self.account, asked)
        most = max(0.02 * sizes.sum(), 10 * np.median(sizes[sizes > 0])) if asked.any() else 1
        share = _ROWS_PER_EXAMPLE * count / max(np.minimum(sizes, most).sum(), 1)
        drawn = ((rng.random(len(sizes)) < share) | (np.count_nonzero(sizes) < 100)) & (sizes > 0)
        among = drawn[self.account]
        lost = np.append(mask.hidden, False)[self._in_market]
        if mask.until is not None:
            lost |= minutes_of(self.market.rows) > mask.until
        rows, history = self.rows.filter(asked & among), kept_history(self.rows.filter(among & ~mask.hidden))
        rows = self._with_gaps(rows, mask.gaps, rng) if mask.gaps else rows
        search = PaymentSearch.of(rows, history, self.market, self.features, ~lost)
        usable = np.isfinite(search.median) & (rng.random(len(rows)) * sizes[self.account[asked & among]] < most)
        return MaskedPayments(
            search, rows, np.flatnonzero(asked & among), rng.permutation(np.flatnonzero(usable))[:count]
        )

    def _with_gaps(self, rows: pa.Table, share: float, rng: np.random.Generator) -> pa.Table:
        """Only in a column without many gaps of its own, since those may say something, as with cash."""
        for name in ("counterparty", "channel"):
            if self.rows[name].null_count < _FEW_GAPS * len(self.rows):
                kept = pa.array(np.arange(len(rows)), mask=rng.random(len(rows)) < share)
                rows = rows.set_column(rows.column_names.index(name), name, rows[name].take(kept))
        return rows


def relative_logs(examples: MaskedPayments) -> FloatArray:
    """The true log amounts of all asked rows, on the scale of the inputs."""
    return (log_amounts(examples.asked) - examples.search.median).astype(np.float32)


def training_masks(
    sample: PaymentSample, later: int, scattered: int, held: BoolArray, rng: np.random.Generator
) -> Iterator[PaymentMask]:
    """Masks of later payments, from several dates and at several horizons, and of scattered ones. None shows `held`."""
    taught = sample.ordinary & ~held
    for start, horizon in zip(np.linspace(0.92, 0.4, later), cycle(_HORIZONS)):
        mask = sample.later(start, min(start + horizon, 1))
        yield PaymentMask(mask.asked & taught, mask.hidden | held | sample.strangers(rng), mask.until, _GAPS)
    for _ in range(scattered):
        mask = sample.scattered(0.08, 0.08, rng)
        strangers = sample.strangers(rng) & sample.some_accounts(0.5, rng)
        yield PaymentMask(mask.asked & taught, mask.hidden | held | strangers, gaps=_GAPS)
