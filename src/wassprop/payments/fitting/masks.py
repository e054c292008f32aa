"""Masked examples for the payment network: visible amounts are hidden in the ways that real ones are."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.clock import NO_TIME
from wassprop.history.codes import GAP, Index, uniform
from wassprop.history.market import Market, MarketView
from wassprop.history.market_sample import far_above_others
from wassprop.history.payments import Payments
from wassprop.history.retention import kept_amounts
from wassprop.lazy import lazy
from wassprop.learning.masks import Mask, scattered, some_accounts
from wassprop.payments.search import PaymentSearch

_UNKNOWN, _SHORT, _UNSEEN = 0.02, 0.03, 0.02
_GAPS, _FEW_GAPS = 0.01, 0.002
_SHORT_ROWS = 4
_ROWS_PER_EXAMPLE = 4  # an account's payments are alike, so examples are spread over many accounts
_FEW_ACCOUNTS = 100
_HORIZONS = (0.12, 0.06, 0.12, 0.25)


@dataclass(frozen=True)
class PaymentExamples:
    """Some accounts' asked payments with their true amounts, and the search that a mask leaves them."""

    accounts: IntArray  # of the sample
    asked: Payments
    search: PaymentSearch
    rows: IntArray  # the asked rows that serve as examples

    @property
    def truth(self) -> FloatArray:
        """The log amounts of all asked rows, on the scale of the inputs."""
        return (self.asked.logs - self.search.median).astype(np.float32)


@dataclass(frozen=True)
class PaymentSample:
    """Whole accounts to learn from, and the market as it is in use, which may hold other accounts as well."""

    payments: Payments
    market: Market
    attributes: FloatArray  # what each account's attributes say

    @lazy
    def ordinary(self) -> BoolArray:
        """The visible rows that may teach. Amounts far above all others would stretch every blank one's tail."""
        return self.payments.visible & ~far_above_others(self.payments)

    def time_at(self, share: float) -> int:
        """The time by which this share of the visible payments had been made."""
        return int(self._times[int(share * (len(self._times) - 1))])

    def later(self, start: float, end: float) -> Mask:
        """The payments between two shares of the way through time, from those before."""
        time = self.payments.time
        return Mask.removing(time > self.time_at(start)).asking(time <= self.time_at(end))

    def examples(self, mask: Mask, count: int, rng: np.random.Generator, *, gaps: bool = False) -> PaymentExamples:
        """At most `count`, in random order. With `gaps`, a few lose their counterparty or their channel."""
        accounts, chance = self.drawn_accounts(mask, _ROWS_PER_EXAMPLE * count, rng)
        asked = np.flatnonzero(mask.asked & self.payments.visible & accounts.take(self.payments.owner))
        drawn = rng.permutation(asked[rng.random(len(asked)) < chance.take(self.payments.owner[asked])])[:count]
        return self.searched(mask, drawn, rng if gaps else None)

    def drawn_accounts(self, mask: Mask, rows: int, rng: np.random.Generator) -> tuple[BoolArray, FloatArray]:
        """Accounts with about so many asked rows, and the chance with which each account's rows should serve.

        A few accounts must not teach everything, so one with very many rows is drawn as if it had fewer.
        """
        sizes = self.payments.total(mask.asked & self.payments.visible)
        most = max(0.02 * sizes.sum(), 10 * np.median(sizes[sizes > 0])) if sizes.any() else 1
        share = 1 if np.count_nonzero(sizes) < _FEW_ACCOUNTS else rows / np.minimum(sizes, most).sum()
        return rng.random(len(sizes)) < share, most / np.maximum(sizes, 1)

    def searched(self, mask: Mask, rows: IntArray, gaps: np.random.Generator | None = None) -> PaymentExamples:
        """These asked rows as examples. They have only what a model would have kept, had the mask been real."""
        accounts = np.unique(self.payments.owner[rows])
        some, entries = self.payments.of_accounts(accounts), self.payments.entries_of(accounts)
        is_asked = mask.asked[entries] & some.visible
        asked, history = some.where(is_asked), kept_amounts(some.where(mask.shown[entries] & some.visible))
        seen = self._with_gaps(asked, gaps) if gaps else asked
        search = PaymentSearch.of(seen, history, self._market_under(mask), self.attributes[accounts])
        rows = np.searchsorted(entries[is_asked], rows)
        return PaymentExamples(accounts, asked, search, rows[np.isfinite(search.median[rows])])

    def _market_under(self, mask: Mask) -> MarketView:
        """Without the amounts that the mask hides, and without anyone's payments from the first removed one on."""
        shown = np.append(mask.shown, True).take(self._in_sample)
        end = self.payments.time.min(initial=2**63 - 1, where=~mask.present)
        return self.market.showing(shown & (self.market.payments.time < end))

    def _with_gaps(self, asked: Payments, rng: np.random.Generator) -> Payments:
        for column in self._without_gaps:
            asked = asked.recoded(column, rng.random(len(asked)) < _GAPS)
        return asked

    @lazy
    def _without_gaps(self) -> list[str]:
        """A column's own gaps may say something, as with cash, so none are made up there."""
        few = _FEW_GAPS * len(self.payments)
        return [name for name in ("counterparty", "channel") if np.sum(self.payments.codes(name) == GAP) < few]

    @lazy
    def _times(self) -> IntArray:
        times = np.sort(self.payments.time[self.payments.visible & self.payments.timed])
        return times if len(times) else np.array([NO_TIME])

    @lazy
    def _in_sample(self) -> IntArray:
        """For each payment of the market, the same row of the sample, or -1."""
        return Index(self.payments.fingerprint).find(self.market.payments.fingerprint)


def training_masks(
    sample: PaymentSample, later: int, hidden: int, held: BoolArray, rng: np.random.Generator
) -> Iterator[Mask]:
    """Masks of later payments, from several dates and at several horizons, and of hidden ones. None shows `held`."""
    payments, taught = sample.payments, sample.ordinary & ~held
    for start, horizon in zip(np.linspace(0.92, 0.4, later), cycle(_HORIZONS)):
        mask = sample.later(start, min(start + horizon, 1))
        yield mask.asking(taught).also_hiding(held | _unfamiliar(payments, rng))
    for _ in range(hidden):
        unfamiliar = _unfamiliar(payments, rng) & some_accounts(payments, 0.5, rng)
        yield scattered(payments, 0.08, 0.08, rng).asking(taught).also_hiding(held | unfamiliar)


def _unfamiliar(payments: Payments, rng: np.random.Generator) -> BoolArray:
    """Rows whose loss makes a few accounts unknown or short, and a few counterparties unseen."""
    unseen = (uniform(payments.counterparty, int(rng.integers(2**62))) < _UNSEEN) & (payments.counterparty != GAP)
    short = some_accounts(payments, _SHORT, rng) & (payments.place >= _SHORT_ROWS)
    return unseen | short | some_accounts(payments, _UNKNOWN, rng)
