"""The simulated payments.

A tie is a standing relation in which one account pays one counterparty for one purpose. Each account has a few, and
every payment belongs to one of them:

    log amount = purpose + counterparty's price + elasticity x payer's size + the tie's own level + noise

A recurring tie has no noise, so it repeats one amount to the cent. Planted cases have random numbers of their own,
so they leave every other payment as it would be without them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.simulation.economy import BITCOIN, CURRENCIES, FORMATS, OWN_ACCOUNT, PEOPLE, PURPOSES, SEGMENTS
from wassprop.simulation.population import NEW, SHORT, WITHHELD, BankPopulation, spell, zipf
from wassprop.simulation.settings import BankSettings

_CHUNK_ACCOUNTS = 25_000
_ACCOUNTS_PER_MERCHANT = 60  # of one purpose, in one currency
_LONGEST_SHORT_HISTORY = 10
# An unusual payment is between these multiples of its tie's 99th percentile.
_UNUSUAL_MULTIPLES = (3, 30)
_Z_99 = 2.326


@dataclass(frozen=True)
class Chunk:
    """All payments of some accounts, in order of time, and what a user is shown of them."""

    truth: pa.Table
    shown: BoolArray
    withheld: BoolArray

    def visible(self) -> pa.Table:
        table = self.truth
        for name in ("Amount Received", "Amount Paid"):
            blanked = pa.array(table[name].to_numpy(), mask=self.withheld)
            table = table.set_column(table.column_names.index(name), name, blanked)
        return table if self.shown.all() else table.filter(self.shown)


@dataclass(frozen=True)
class _Ties:
    payer: IntArray
    counterparty: IntArray
    currency: IntArray
    format: IntArray
    log_dollars: FloatArray
    spread: FloatArray


def draw_chunks(population: BankPopulation, settings: BankSettings) -> Iterator[Chunk]:
    """The payments of a few thousand accounts at a time, the same on every call."""
    for first in range(0, settings.accounts, _CHUNK_ACCOUNTS):
        accounts = np.arange(first, min(first + _CHUNK_ACCOUNTS, settings.accounts))
        yield _draw_chunk(np.random.default_rng([settings.seed, 2, first]), accounts, population, settings)


def _draw_chunk(
    rng: np.random.Generator, accounts: IntArray, population: BankPopulation, settings: BankSettings
) -> Chunk:
    n_rows = population.n_rows[accounts]
    n_ties = 1 + rng.binomial(n_rows - 1, np.where(population.hub[accounts], 0.08, 0.2))
    ties = _draw_ties(rng, np.repeat(accounts, n_ties), population)

    owner = np.repeat(np.arange(len(accounts)), n_rows)
    n = len(owner)
    # The exponent skews the draw, so that an account uses its first ties most.
    tie = (np.cumsum(n_ties) - n_ties)[owner] + (n_ties[owner] * rng.random(n) ** 1.3).astype(np.int64)
    hour = np.array([segment.hour for segment in SEGMENTS])[population.segment[accounts]][owner]
    minute = 1440 * rng.integers(settings.days, size=n) + (60 * rng.normal(hour, 3.5)).astype(np.int64) % 1440
    dollars = np.exp(ties.log_dollars[tie] + ties.spread[tie] * rng.standard_normal(n))
    n_shown = rng.integers(1, _LONGEST_SHORT_HISTORY + 1, len(accounts))

    planting, day = np.random.default_rng([settings.seed, 3, accounts[0]]), minute // 1440
    unusual = (planting.random(n) < settings.unusual) & (day >= settings.unusual_day)
    dollars[unusual] = _unusual_dollars(planting, ties, tie[unusual])
    dollars[population.changed[accounts][owner] & (day >= settings.change_day)] *= settings.change_factor

    order = np.argsort(minute, kind="stable")
    owner, tie, minute, dollars = owner[order], tie[order], minute[order], dollars[order]
    kind = population.kind[accounts][owner]
    shown = kind != NEW
    short = np.flatnonzero(kind == SHORT)
    shown[short] = _earlier_occurrences(owner[short]) < n_shown[owner[short]]
    times = np.datetime64(settings.start, "us") + minute.astype("m8[m]")
    return Chunk(_table(times, dollars, unusual[order], tie, ties, population), shown, kind == WITHHELD)


def _unusual_dollars(rng: np.random.Generator, ties: _Ties, tie: IntArray) -> FloatArray:
    low, high = np.log(_UNUSUAL_MULTIPLES)
    return np.exp(ties.log_dollars[tie] + _Z_99 * ties.spread[tie] + rng.uniform(low, high, len(tie)))


def _draw_ties(rng: np.random.Generator, payer: IntArray, population: BankPopulation) -> _Ties:
    n = len(payer)
    purpose = _choose_by_row(rng, [segment.purposes for segment in SEGMENTS], population.segment[payer])
    purpose[population.hub[payer] & (purpose == OWN_ACCOUNT)] = PEOPLE
    own = purpose == OWN_ACCOUNT

    home = population.currency[payer]
    abroad = rng.random(n) < 0.02
    market = np.where(abroad, rng.choice(population.currency, n), home)
    first, size = population.bounds[market], np.diff(population.bounds)[market]
    merchant = (zipf(rng, 1 + size // _ACCOUNTS_PER_MERCHANT) * PEOPLE + purpose) % size
    counterparty = population.directory[first + np.where(purpose < PEOPLE, merchant, rng.integers(size))]
    counterparty[own] = payer[own]
    currency = np.where(rng.random(n) < 0.25, population.currency[counterparty], home)

    format = _choose_by_row(rng, [purpose.formats for purpose in PURPOSES], purpose)
    format[own & (rng.random(n) < 0.8)] = FORMATS.index("Reinvestment")
    format[currency == BITCOIN] = FORMATS.index("Bitcoin")

    terms = np.array([(each.dollars, each.spread, each.elasticity, each.recurring) for each in PURPOSES])
    dollars, spread, elasticity, recurring = terms[purpose].T
    price = np.where(own, 0, population.log_price[counterparty])
    log_dollars = np.log(dollars) + price + elasticity * population.log_size[payer] + rng.normal(0, 0.3, n)
    return _Ties(payer, counterparty, currency, format, log_dollars, np.where(rng.random(n) < recurring, 0, spread))


def _table(
    times: ArrayLike, dollars: FloatArray, unusual: BoolArray, tie: IntArray, ties: _Ties, population: BankPopulation
) -> pa.Table:
    payer, counterparty = ties.payer[tie], ties.counterparty[tie]
    paid_in, received_in = ties.currency[tie], population.currency[counterparty]
    currencies = [currency.name for currency in CURRENCIES]
    return pa.table(
        {
            "Timestamp": times,
            "From Bank": population.bank.take(payer),
            "Account": population.number.take(payer),
            "To Bank": population.bank.take(counterparty),
            "Account.1": population.number.take(counterparty),
            "Amount Received": _convert(dollars, received_in),
            "Receiving Currency": spell(currencies, received_in),
            "Amount Paid": _convert(dollars, paid_in),
            "Payment Currency": spell(currencies, paid_in),
            "Payment Format": spell(FORMATS, ties.format[tie]),
            "Is Laundering": unusual.astype(np.int8),
        }
    )


def _convert(dollars: FloatArray, currency: IntArray) -> FloatArray:
    """Amounts in whole cents, or millionths of a bitcoin, and never zero."""
    units = np.where(currency == BITCOIN, 1e6, 100.0)
    rate = np.array([currency.per_dollar for currency in CURRENCIES])[currency]
    return np.maximum(np.round(dollars * rate * units), 1) / units


def _choose_by_row(rng: np.random.Generator, weights: ArrayLike, rows: IntArray) -> IntArray:
    """For each of `rows`, a column drawn in proportion to that row of `weights`."""
    totals = np.cumsum(weights, axis=1)[rows]
    return np.argmax(totals > rng.random((len(rows), 1)) * totals[:, -1:], axis=1)


def _earlier_occurrences(values: IntArray) -> IntArray:
    """How often each value has occurred before its position."""
    order = np.argsort(values, kind="stable")
    counts = np.empty(len(values), dtype=np.int64)
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts
