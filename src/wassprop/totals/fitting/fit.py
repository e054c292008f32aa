"""Fitting the forecast of totals to a sample of whole accounts."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.errors import WasspropError
from wassprop.history.clock import HOUR
from wassprop.history.codes import text_codes
from wassprop.history.payments import Payments
from wassprop.history.periods import Period, hour_of
from wassprop.totals.activity import Activity, calendar_of
from wassprop.totals.fitting.examples import TotalExamples, TotalSample
from wassprop.totals.fitting.scores import TotalScore, score_totals
from wassprop.totals.fitting.training import FEWEST_EXAMPLES, train_totals, untrained
from wassprop.totals.model import TotalModel, Units
from wassprop.totals.sums import PeriodSums

_FEWEST_PERIODS, _RELIABLE_PERIODS = 2, 5
_HELD_PERIODS = {Period.DAY: 7, Period.WEEK: 3, Period.MONTH: 2}
_FIRST_EFFORT = 0.4  # the share of training that comes before the score, and sees nothing of its periods
_LARGE, _HUGE = 0.95, 30  # a level among the means, and a multiple of it


def fit_totals(
    payments: Payments,
    period: Period,
    medians: dict[str, float],
    attributes: FloatArray,
    rng: np.random.Generator,
    *,
    expected: FloatArray | None = None,
    span: tuple[datetime, datetime] | None = None,
    dropped: PeriodSums | None = None,
) -> tuple[TotalModel, TotalScore | None]:
    """The model, and its score if there are periods and visible amounts to spare for one.

    `medians` has the median amount of every currency, and `expected` a value for each row, read where it is hidden.
    Since the payments may be a sample, `span` gives the first and last moment of all the data, the last being
    `--as-of` if there is one. If they are a state's, `dropped` has the sums by day of those that it dropped.
    """
    first, last = covered_hours(payments, period, span)
    units = _units(payments, medians)
    days = units.days(payments, expected)
    if dropped is not None:
        unit = np.exp(np.nan_to_num(units.of(payments.currency))).take(dropped.owner)
        days += replace(dropped, total=dropped.total / unit)
    paying = np.flatnonzero(payments.counts)
    activity = Activity.of(period, payments, days, first, last)
    sample = TotalSample(days.of_accounts(paying), activity, attributes[paying])
    whole = len(activity.observed) if len(activity.whole) else 0
    if whole < _FEWEST_PERIODS or not (parts := list(sample.examples(rng))):
        raise _too_short(period, first, last, whole)

    examples = TotalExamples.joined(parts)
    held = activity.observed[-min(_HELD_PERIODS[period], max(whole // 4, 1)) :]
    reliable = whole >= _RELIABLE_PERIODS and len(examples.period) >= FEWEST_EXAMPLES
    # Where the data ends in a gap, the next period is already that far from the last one seen.
    reach = max(int(examples.ahead.max(initial=1) - (activity.whole[-1] - activity.observed[-1])), 0)
    model = TotalModel(activity, units, *untrained(examples, sample.names, rng), reliable * reach)
    model = train_totals(model, examples, examples.period < held[0], _FIRST_EFFORT, rng)
    score = score_totals(model, sample, held, rng)
    everything = np.ones(len(examples.period), dtype=bool)
    model = train_totals(model, examples, everything, 1 - _FIRST_EFFORT, rng)
    return replace(model, corrections=_corrections(model, examples)) if reliable else model, score


def _corrections(model: TotalModel, examples: TotalExamples) -> tuple[float, ...]:
    """The factors that make the mean totals and counts add up to the true ones.

    Training fits percentiles on the log scale, and hardly sees the tail that a mean in money depends on.
    """
    means, truth = model.means(examples.inputs), examples.truth
    # Neither a huge account nor one huge period may set everybody's mean.
    weight = 1 / np.maximum(means, np.quantile(means, _LARGE, axis=1, keepdims=True))
    means, truth = means * weight, np.minimum(truth * weight, _HUGE)
    return tuple(((truth.sum(axis=1) + _HUGE) / (means.sum(axis=1) + _HUGE)).tolist())


def _units(payments: Payments, medians: dict[str, float]) -> Units:
    """Each figure is a median over accounts, so that no account can rule it."""
    payments, names = payments.where(payments.visible), tuple(sorted(medians))
    payments = payments.of_accounts(np.flatnonzero(payments.counts))
    owner, amounts, count = payments.owner, payments.amount, payments.counts
    level, mean = payments.total(payments.logs) / count, payments.total(amounts) / count
    logs, gaps = np.log([medians[name] for name in names]), np.log(mean)
    for at, code in enumerate(text_codes(pa.array(names, pa.string()))):
        if (among := payments.currency == code).any():
            logs[at] = np.median(level[among])
            gaps[among] -= np.median(gaps[among])
    variation = np.bincount(owner, (amounts / mean[owner] - 1) ** 2)[count >= 5] / (count[count >= 5] - 1)
    between = (1.48 * np.median(np.abs(gaps))) ** 2 if len(gaps) >= 10 else 1
    within = np.median(variation) if len(variation) else 1
    return Units(names, logs, float(between), float(within))


def covered_hours(payments: Payments, period: Period, span: tuple[datetime, datetime] | None) -> tuple[int, int]:
    """The first and last hour of the data. Too short a span is refused, which is quick to ask before a fit."""
    if not len(hours := payments.time[payments.timed] // HOUR):
        raise WasspropError(f"Totals by {period} need times, and no row has one.", "Name their column with --time.")
    first, last = map(hour_of, span) if span else (int(hours.min()), int(hours.max()))
    if (whole := len(calendar_of(period, payments, first, last).whole(first, last))) < _FEWEST_PERIODS:
        raise _too_short(period, first, last, whole)
    return first, last


def _too_short(period: Period, first: int, last: int, whole: int) -> WasspropError:
    shorter = "Give a longer history" + ("" if period is Period.DAY else " or a shorter --period")
    return WasspropError(
        f"Totals by {period} need payments in at least {_FEWEST_PERIODS} whole {period}s, and the data from "
        f"{np.datetime64(first // 24, 'D')} to {np.datetime64(last // 24, 'D')} has {min(whole, 1)}.",
        f"{shorter}. If the data ends on another day, say so with --as-of.",
    )
