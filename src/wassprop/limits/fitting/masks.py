"""The ways in which accounts are masked to teach the limits.

Every draw is a hash of the account, so it stays the same when other accounts or payments are added.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.codes import uniform
from wassprop.history.payments import Payments
from wassprop.learning.masks import Mask, earliest
from wassprop.limits.histories import later_amounts
from wassprop.payments.fitting.masks import PaymentSample
from wassprop.payments.model import OUTLINE
from wassprop.payments.network import PaymentNetwork
from wassprop.runs import evenly_spaced
from wassprop.threads import in_parallel

_MOST_ROWS, _MOST_ACCOUNTS, _ROWS_PER_ACCOUNT = 400_000, 12_000, 3000
_FIRST_DATE, _LAST_DATE, _HORIZON = 0.35, 0.97, 0.12  # in shares of all payments
_USUAL_DATES, _MOST_DATES, _ROWS_PER_DATE = 8, 16, 2000
_ROWS_OF_ALL_DATES = 2_000_000  # more dates steady a refit, and are taken where they are cheap
_SHORT = ((0,), (1, 2, 3, 3), (3, 4, 6, 10))
_MOST_FOLDS, _FORECASTS, _FORECASTS_PER_FOLD, _FORECASTS_PER_ACCOUNT = 3, 40_000, 5000, 24
_PARTLY_HIDDEN = 0.2
# An example weighs as much as its payments, up to a number that keeps a few accounts from teaching everything.
_LATER_PAYMENTS, _OTHER_PAYMENTS, _OTHER_WEIGHT = 200, 30, 2.0
_RECENCY = 3  # the last date weighs e to this power times as much as the start of the data


@dataclass(frozen=True)
class LimitMask:
    mask: Mask
    weight: FloatArray  # of each account
    now: IntArray  # the time at which each account is seen
    outlines: FloatArray | None = None  # of the forecasts of the rows that it hides, by row of their table


def taught(payments: Payments) -> BoolArray:
    """The visible rows of whole accounts, except that one with very many keeps an even spread of them."""
    rows = payments.visible.copy()
    rows[rows] = evenly_spaced(payments.owner[rows], _ROWS_PER_ACCOUNT)
    excess = max(rows.sum() / _MOST_ROWS, np.count_nonzero(payments.total(rows)) / _MOST_ACCOUNTS)
    return rows & (uniform(payments.account, 0) * excess < 1).take(payments.owner)


def later_masks(payments: Payments) -> Iterator[LimitMask]:
    """Payments after a date from those before it, or without times, some of an account's payments from the others."""
    times, most = np.sort(payments.time), np.clip(_ROWS_OF_ALL_DATES // len(payments), _USUAL_DATES, _MOST_DATES)
    dates = np.linspace(_FIRST_DATE, _LAST_DATE, int(np.clip(len(payments) // _ROWS_PER_DATE, 4, most)))
    place: FloatArray = np.searchsorted(times, payments.time, side="right") / len(times)
    if not payments.timed.mean() > 1 - _FIRST_DATE or times[int(_FIRST_DATE * len(times))] == times[-1]:
        place, times = _draws(payments), times[-1:]
    for date in dates:
        # Each account has dates of its own, so that no one date's chance events are learned.
        own = date - uniform(payments.account, 1) * (dates[1] - dates[0])
        after = place - own.take(payments.owner)
        mask = Mask.removing(after > 0).asking(after <= _HORIZON)
        weight = np.minimum(payments.total(mask.asked), _LATER_PAYMENTS) * np.exp(_RECENCY * (own - dates.mean()))
        yield LimitMask(
            mask, weight * min(_USUAL_DATES / len(dates), 1), times.take((len(times) * own).astype(int)) - 1
        )


def young_masks(payments: Payments) -> Iterator[LimitMask]:
    """An account's payments from none of them, and from its first few."""
    for sizes in _SHORT:
        counts = np.take(sizes, (uniform(payments.account, 2) * len(sizes)).astype(int))
        yield _at_the_end(payments, Mask.removing(~earliest(payments, counts, _draws(payments))))


def hidden_masks(sample: PaymentSample, rows: BoolArray, network: PaymentNetwork) -> list[LimitMask]:
    """Blank accounts, and a few that hide some counterparties or some rows and are asked for their last payments.

    The masks are of the sample's `rows`. Forecasts are costly, so each account has amounts or forecasts for only an
    even spread of its rows.
    """
    payments = sample.payments.where(rows)
    spaced, budget = evenly_spaced(payments.owner, _FORECASTS_PER_ACCOUNT), min(_FORECASTS, len(payments) // 2)
    folds = int(np.clip(budget // _FORECASTS_PER_FOLD, 1, _MOST_FOLDS))
    fold = uniform(payments.account, 3) // min((budget + 1) / spaced.sum() / folds, 1 / _MOST_FOLDS)
    partly = (uniform(payments.account, 4) < _PARTLY_HIDDEN).take(payments.owner)
    last = partly & (later_amounts(payments) < 0.25 * payments.counts.take(payments.owner))
    hidden = ~last & (~partly | _hidden_in_part(payments))

    def in_sample(some: BoolArray) -> BoolArray:
        lifted = rows.copy()
        lifted[rows] = some
        return lifted

    def mask(accounts: BoolArray) -> LimitMask:
        chosen, outlines = accounts.take(payments.owner), np.full((len(payments.table), len(OUTLINE)), np.nan)
        unseen = accounts.take(sample.payments.owner) & ~in_sample(~hidden & ~last)
        asked = Mask.hiding(unseen).asking(in_sample(hidden))
        examples = sample.searched(asked, np.flatnonzero(in_sample(chosen & hidden & spaced)))
        if len(examples.rows):
            found = network.read(examples.search, examples.rows, lambda forecast, _: forecast.quantiles(OUTLINE).T)
            outlines[examples.asked.row[examples.rows]] = found.T
        return _at_the_end(payments, Mask(~last, ~hidden & spaced, chosen & (last | ~partly)), 1.5, outlines)

    return in_parallel(mask, [fold == number for number in range(folds)])


def _hidden_in_part(payments: Payments) -> BoolArray:
    """Half of the accounts hide single rows, and the others whole counterparties, each a share of its own."""
    account = payments.account.take(payments.owner)
    unit = np.where(uniform(account, 5) < 0.5, payments.place, payments.counterparty ^ payments.kind)
    return uniform(account, unit, 7) < uniform(account, 6)


def _at_the_end(payments: Payments, mask: Mask, weight: float = 1, outlines: FloatArray | None = None) -> LimitMask:
    # Squaring lets the many accounts that hardly pay count for less than their payments would.
    share = np.minimum(payments.total(mask.asked) / _OTHER_PAYMENTS, 1) ** 2
    now = np.full(len(share), payments.time.max())
    return LimitMask(mask, weight * _OTHER_WEIGHT * _OTHER_PAYMENTS * share, now, outlines)


def _draws(payments: Payments) -> FloatArray:
    return uniform(payments.account.take(payments.owner), payments.place, 8)
