"""Why a payment is unlikely, in plain words: what it is set against, and how far above that it lies."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray, IntArray
from wassprop.features.codes import as_numbers, combine
from wassprop.forecast.columns import DAY, joint_codes, minutes_of
from wassprop.forecast.mixture import RISE
from wassprop.spelling import counted, money, printable, rarity, shortened, times
from wassprop.transport.amounts import Amounts

# Each asked row's group, and for each group the earlier amounts that share its keys.
_Earlier = tuple[IntArray, Amounts]

FEWEST = 3
"""Fewer amounts than this show no habit of an account."""


def alert_reasons(
    asked: pa.Table,
    history: pa.Table,
    market: pa.Table,
    median: FloatArray,
    limit: FloatArray,
    chance: FloatArray,
    *,
    channeled: bool,
) -> tuple[FloatArray, list[str]]:
    """The usual amount that each payment is compared with, and the sentence.

    It is the median of the closest set of earlier payments that lies under the limit, or else the forecast's.
    """
    named = asked["counterparty"].is_valid().to_numpy()
    own, median_of = "this account's usual {usual}", "(the median of {payments})"
    there, anywhere = _earlier(asked, history, "account", "counterparty"), _earlier(asked, history, "account")
    others, alike = _earlier(asked, market, "counterparty"), _earlier(asked, history, "account", "channel")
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
    phrases[asked["channel"].is_valid().to_numpy()] += " ({channel})"
    for phrase, applies, (group, amounts), fewest, rise in reversed(comparisons):
        found, count = amounts.quantiles(np.array([0.5]))[group, 0], amounts.counts[group]
        fits = applies & (count >= fewest) & (found <= limit) & (as_numbers(asked["amount"]) > rise * found)
        usual[fits], counts[fits], phrases[fits] = found[fits], count[fits], phrase
    rows = asked.select(["amount", "currency", "counterparty", "channel"]).to_pylist()
    sentences = map(_sentence, rows, phrases, usual, counts.tolist(), chance)
    evidence = _evidence(asked, there, anywhere)
    return usual, [" ".join([first, *more]) for first, more in zip(sentences, evidence, strict=True)]


def payee(counterparty: str) -> str:
    """A key of digits would read as a second amount."""
    return shortened(f"counterparty {counterparty}" if counterparty.isdigit() else counterparty)


def matched(
    asked: pa.Table, earlier: pa.Table, keys: tuple[str, ...], narrowest: str
) -> tuple[IntArray, pa.Table, IntArray]:
    """Each asked row's group by the `keys`, the earlier rows that may be in any, and their groups."""
    earlier = earlier.select([*keys, "time", "amount"])
    earlier = earlier.filter(pc.is_in(earlier[narrowest], asked[narrowest].cast(pa.string()).unique()))
    group = combine(*(joint_codes([asked, earlier], name)[1] for name in keys))
    return group[: len(asked)], earlier, group[len(asked) :]


def _sentence(row: dict[str, Any], phrase: str, usual: float, count: int, chance: float) -> str:
    amount = f"{money(row['amount'])} {row['currency'] or ''}".strip()
    payment = f"{amount} to {payee(row['counterparty'])}" if row["counterparty"] else f"A payment of {amount}"
    phrase = "the one payment there that the model has of this account, {usual}" if count == 1 else phrase
    channel = shortened(row["channel"] or "payments without a channel")
    comparison = phrase.format(usual=money(usual), payments=counted(count, "payment"), channel=channel)
    return printable(f"{payment} is {times(row['amount'] / usual)} {comparison}. {rarity(chance)}")


def _evidence(asked: pa.Table, to_counterparty: _Earlier, to_anyone: _Earlier) -> Iterator[list[str]]:
    """What a reviewer would look up first: whether it has happened before, and whether it is charged twice."""
    amount, named = as_numbers(asked["amount"]), asked["counterparty"].is_valid().to_numpy()
    (there, own), (account, every) = to_counterparty, to_anyone
    before = [(own.counts[at] - np.searchsorted(_of(own, at), paid)) for at, paid in zip(there, amount, strict=True)]
    largest = every.quantiles(np.ones(1))[account, 0]
    minutes = minutes_of(asked)
    same = combine(there, minutes // DAY, np.unique(amount, return_inverse=True)[1])
    copies = np.bincount(same)[same] * (named & (minutes > 0))
    for at in range(len(asked)):
        facts = {
            f"It has paid as much there before ({counted(before[at], 'payment')}).": named[at] and before[at],
            f"Its largest earlier payment was {money(largest[at])}.": amount[at] > largest[at]
            and every.counts[account[at]] >= FEWEST,
            f"It paid this amount there {copies[at]:,} times that day.": copies[at] > 1,
        }
        yield [sentence for sentence, holds in facts.items() if holds]


def _of(amounts: Amounts, group: int) -> FloatArray:
    return amounts.values[amounts.starts[group] :][: amounts.counts[group]]


def _earlier(asked: pa.Table, earlier: pa.Table, *keys: str) -> _Earlier:
    group, earlier, theirs = matched(asked, earlier, ("currency", *keys), keys[0])
    return group, Amounts.of(theirs, as_numbers(earlier["amount"]), max(group.max(), theirs.max(initial=0)) + 1)
