"""Why a payment is unlikely, in plain words: what it is set against, and how far above that it lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.clock import DAY
from wassprop.history.codes import GAP, Index, numbered, scramble
from wassprop.history.payments import Payments
from wassprop.learning.distribution import RISE
from wassprop.spelling import counted, money, printable, rarity, shortened, times
from wassprop.transport.amounts import Amounts

FEWEST = 3
"""Fewer amounts than this show no habit of an account."""


@dataclass(frozen=True)
class _Earlier:
    """The earlier amounts that share a key with each asked payment."""

    group: IntArray
    amounts: Amounts

    @classmethod
    def of(cls, asked: Payments, earlier: Payments, scope: str, *columns: str) -> "_Earlier":
        """Of the same "account" or "currency", and alike in some further columns."""
        ours, theirs = (
            scramble(getattr(each, scope)[each.owner], *map(each.codes, columns)) for each in (asked, earlier)
        )
        keys, group = np.unique(ours, return_inverse=True)
        at = Index(keys).find(theirs)
        return cls(group, Amounts.of(at[at >= 0], earlier.amount[at >= 0], len(keys)))

    @property
    def counts(self) -> IntArray:
        return self.amounts.counts[self.group]

    def quantile(self, level: float) -> FloatArray:
        return self.amounts.quantiles(np.array([level]))[self.group, 0]

    def at_least(self, row: int, amount: float) -> int:
        """How many of a row's earlier amounts are so large."""
        first, count = self.amounts.starts[self.group[row]], self.amounts.counts[self.group[row]]
        return int(count - np.searchsorted(self.amounts.values[first : first + count], amount))


def alert_reasons(
    asked: Payments,
    history: Payments,
    market: Payments,
    largest: FloatArray,
    forecast: tuple[FloatArray, FloatArray, FloatArray],
    *,
    channeled: bool,
) -> tuple[FloatArray, list[str]]:
    """The usual amount that each payment is compared with, and the sentence.

    It is the median of the closest set of earlier payments that lies under the limit, or else the forecast's.
    `forecast` has each payment's median, limit and chance, and `largest` each account's largest earlier amount.
    """
    (median, limit, chance), named = forecast, asked.counterparty != GAP
    own, median_of = "this account's usual {usual}", "(the median of {payments})"
    there, anywhere = _Earlier.of(asked, history, "account", "counterparty"), _Earlier.of(asked, history, "account")
    others, alike = (
        _Earlier.of(asked, market, "currency", "counterparty"),
        _Earlier.of(asked, history, "account", "channel"),
    )
    # The last figure is a multiple of the median that the payment must exceed. What others pay for the same goods does
    # not explain why that price is rare for this account.
    comparisons = [
        (f"{own} there {median_of}", named, there, 1, 0),
        (f"the {{usual}} that accounts usually pay there {median_of}", named, others, FEWEST, RISE),
        (f"{own} for {{channel}} {median_of}", channeled, alike, FEWEST, 0),
        (f"{own} {median_of}", True, anywhere, FEWEST, 0),
    ]
    usual, counts = median.copy(), np.zeros(len(asked), dtype=np.intp)
    phrases = np.full(len(asked), "the {usual} expected of such a payment", dtype=object)
    phrases[asked.channel != GAP] += " ({channel})"
    for phrase, applies, earlier, fewest, rise in reversed(comparisons):
        found = earlier.quantile(0.5)
        fits = applies & (earlier.counts >= fewest) & (found <= limit) & (asked.amount > rise * found)
        usual[fits], counts[fits], phrases[fits] = found[fits], earlier.counts[fits], phrase
    rows = pa.table(
        {name: asked.column(name) for name in ("amount", "currency", "counterparty", "channel")}
    ).to_pylist()
    sentences = map(_sentence, rows, phrases, usual, counts.tolist(), chance)
    evidence = _evidence(asked, there, np.where(anywhere.counts >= FEWEST, largest.take(asked.owner), np.inf))
    return usual, [" ".join([first, *more]) for first, more in zip(sentences, evidence, strict=True)]


def payee(counterparty: str) -> str:
    """A key of digits would read as a second amount."""
    return shortened(f"counterparty {counterparty}" if counterparty.isdigit() else counterparty)


def _sentence(row: dict[str, Any], phrase: str, usual: float, count: int, chance: float) -> str:
    amount = f"{money(row['amount'])} {row['currency'] or ''}".strip()
    payment = f"{amount} to {payee(row['counterparty'])}" if row["counterparty"] else f"A payment of {amount}"
    phrase = "the one payment there that the model has of this account, {usual}" if count == 1 else phrase
    channel = shortened(row["channel"] or "payments without a channel")
    comparison = phrase.format(usual=money(usual), payments=counted(count, "payment"), channel=channel)
    return printable(f"{payment} is {times(row['amount'] / usual)} {comparison}. {rarity(chance)}")


def _evidence(asked: Payments, there: _Earlier, largest: FloatArray) -> Iterator[list[str]]:
    """What a reviewer would look up first: whether it has happened before, and whether it is charged twice."""
    named, same = asked.counterparty != GAP, numbered(there.group, asked.time // DAY, asked.amount.view(np.int64))
    copies = np.bincount(same)[same] * (named & asked.timed)
    for at, amount in enumerate(asked.amount):
        facts = []
        if named[at] and (before := there.at_least(at, amount)):
            facts.append(f"It has paid as much there before ({counted(before, 'payment')}).")
        if amount > largest[at]:
            facts.append(f"Its largest earlier payment was {money(largest[at])}.")
        if copies[at] > 1:
            facts.append(f"It paid this amount there {copies[at]:,} times that day.")
        yield facts
