"""The fitted forecast of totals: from payments to summaries, and from summaries to forecasts of any later period."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.codes import Index, text_codes
from wassprop.history.payments import Payments
from wassprop.history.periods import Period
from wassprop.learning.distribution import Components, Distribution
from wassprop.learning.layers import Layers
from wassprop.learning.training import Scaler
from wassprop.threads import in_parallel, slices
from wassprop.totals.activity import Activity, ForecastOrigin
from wassprop.totals.forecast import TotalForecast, capped_mean
from wassprop.totals.inputs import TotalInputs, total_inputs
from wassprop.totals.network import TotalPass
from wassprop.totals.summaries import SUMMARY_NAMES, parts_of, summaries_at
from wassprop.totals.sums import PeriodSums, sum_by_period

Answer = TypeVar("Answer")

_BATCH, _SUMMARY_BATCH = 2048, 4096
_RELIABLE_PERIODS = 3  # whole ones of an account's own, and as many days on which it paid
_DRIFT = 0.04  # the variance of the log total that each e-fold of distance adds, beyond what training saw
_TAIL_WEIGHT, _TAIL_WIDTH = 2e-4, 0.8
_LEAST_ROOM, _ROOM, _NO_CEILING = 0.5, 3, 1000.0  # in logs
_HIDDEN, _PERIODS, _DAYS = map(SUMMARY_NAMES.index, ("hidden_0", "periods_0", "days_0"))


@dataclass(frozen=True)
class Units:
    """The size of a usual payment in each currency, and how far sizes are from what is borrowed for them."""

    currencies: tuple[str, ...]
    logs: FloatArray
    between: float  # the variance of the log of an account's mean payment
    within: float  # the squared coefficient of variation of one account's payments

    def of(self, currency: IntArray) -> FloatArray:
        """The log unit of each code of a currency, or NaN."""
        return np.append(self.logs, np.nan)[Index(text_codes(pa.array(self.currencies, pa.string()))).find(currency)]

    def days(self, payments: Payments, expected: FloatArray | None) -> PeriodSums:
        """The sums by day, in units. A hidden amount of which nothing is `expected` counts as one unit."""
        unit = np.exp(np.nan_to_num(self.of(payments.currency))).take(payments.owner)
        borrowed = 1.0 if expected is None else np.where(expected > 0, expected / unit, 1)
        return sum_by_period(replace(payments, amount=payments.amount / unit), Period.DAY, borrowed)[0]


@dataclass(frozen=True)
class TotalModel:
    activity: Activity
    units: Units
    scaler: Scaler
    layers: Layers
    reach: int  # how many periods ahead forecasts are reliable: 0 if the data was too short or too small
    corrections: tuple[float, ...] = (1.0, 1.0)  # of the mean total and the mean count

    @property
    def next_period(self) -> int:
        """The first period after the data."""
        return self.activity.end.next

    def summaries(self, payments: Payments, expected: FloatArray | None = None) -> FloatArray:
        """Of each account. `expected` has a value for each row, read where it is hidden."""
        days, accounts = self.units.days(payments, expected), np.arange(payments.n_accounts)
        parts = in_parallel(
            lambda part: summaries_at(days.of_accounts(accounts[part]), self.activity, self.activity.end),
            slices(len(accounts), _SUMMARY_BATCH),
        )
        return np.concatenate([no_summaries(0), *parts])

    def read(
        self,
        summaries: FloatArray,
        attributes: FloatArray,
        units: FloatArray,
        accounts: IntArray,
        periods: IntArray,
        figures: Callable[[TotalForecast, slice], Answer],
    ) -> list[Answer]:
        """`figures(forecasts, pairs)` for pairs of an account and a period, in batches and on several threads.

        `accounts` are positions in the first three, which have an entry for each account.
        """

        def answer(pairs: slice) -> Answer:
            at = accounts[pairs]
            return figures(self.forecast(summaries[at], attributes[at], units[at], periods[pairs]), pairs)

        return in_parallel(answer, slices(len(accounts), _BATCH))

    def forecast(
        self,
        summaries: FloatArray,
        attributes: FloatArray,
        units: FloatArray,
        periods: IntArray,
        origin: ForecastOrigin | None = None,
    ) -> TotalForecast:
        """A forecast for each summary, of the period and in the log unit beside it. There is at least one."""
        origin = origin or self.activity.end
        inputs, names = total_inputs(summaries, attributes, periods, self.activity, origin)
        ahead, hidden = periods - origin.next + 1, np.nan_to_num(summaries[:, _HIDDEN].astype(np.float32))
        drift = _DRIFT * np.log(np.maximum(ahead / max(self.reach, 1), 1))
        # Expected amounts miss the account's level, which no number of payments averages out, and each payment's luck.
        luck = np.log1p(hidden * self.units.within * np.exp(-inputs.anchors[1, 1].clip(0)))
        borrowing = hidden**2 * self.units.between + luck

        bumps = TotalPass.of(self.layers, self.scaler(names, inputs.columns).T, inputs)
        total, count = bumps.given_any(0).widened(borrowing + drift), bumps.given_any(1).widened(drift)
        total = replace(total, location=total.location - borrowing / 2)
        total_forecast = _distribution(total, units, _ceiling(summaries, inputs, borrowing + drift))
        reliable = self._reliable(summaries, ahead) & np.isfinite(units)
        return TotalForecast(bumps.active, total_forecast, _distribution(count), reliable, self.corrections)

    def means(self, inputs: TotalInputs) -> FloatArray:
        """The mean total in units and the mean count, (2, n), of examples and without any correction."""
        bumps = TotalPass.of(self.layers, self.scaler(self.scaler.names, inputs.columns).T, inputs)
        return bumps.active * np.stack([capped_mean(_distribution(bumps.given_any(which))) for which in range(2)])

    def _reliable(self, summaries: FloatArray, ahead: IntArray) -> BoolArray:
        return (summaries[:, [_PERIODS, _DAYS]] >= _RELIABLE_PERIODS).all(axis=1) & (ahead >= 1) & (ahead <= self.reach)


def _distribution(
    bumps: Components, unit: FloatArray | float = 0.0, ceiling: FloatArray | float = _NO_CEILING
) -> Distribution:
    center = (bumps.weight * bumps.location).sum(axis=0)
    unit, ceiling = np.broadcast_arrays(unit, ceiling, center)[:2]
    return Distribution(bumps.with_tail(_TAIL_WEIGHT, center, _TAIL_WIDTH), unit, ceiling, bumps.logs)


def _ceiling(summaries: FloatArray, inputs: TotalInputs, variance: FloatArray) -> FloatArray:
    """A log total above the account's largest ones, and far above where those are few or borrowed.

    A few tiny periods widen an account's spread, which would otherwise carry its limits to many times its record.
    """
    past = parts_of(summaries)
    paid = np.nan_to_num(past["active"][-1] * past["periods"][0])
    room = _LEAST_ROOM + _ROOM / np.sqrt(paid + 1e-6) + _ROOM * np.sqrt(variance)
    return (inputs.anchors[:, 0].max(axis=0).clip(0) + room).astype(np.float32)


def no_summaries(accounts: int) -> FloatArray:
    """The summaries of accounts without a past."""
    return np.full((accounts, len(SUMMARY_NAMES)), np.nan, dtype=np.float16)
