"""Examples for the network of totals: accounts as they stood at earlier origins, and what they paid afterward."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.periods import Period
from wassprop.lazy import lazy
from wassprop.totals.activity import Activity, ForecastOrigin
from wassprop.totals.inputs import TotalInputs, total_inputs
from wassprop.totals.model import no_summaries
from wassprop.totals.summaries import first_whole_period, summaries_at
from wassprop.totals.sums import PeriodSums

_MOST_SUMMARIES, _MOST_DAYS = 50_000, 2_500_000  # over all origins
_FEW_SUMMARIES = 8_000  # deep histories may take more days, so that there are still this many
# Short periods need many origins, so that each part of the month is seen several times.
_MOST_ORIGINS = {Period.DAY: 120, Period.WEEK: 120, Period.MONTH: 36}
_RECENT_ORIGINS = 12
_LATER_SHARE = 0.25  # of the summaries, which are also asked about a period further ahead
_NEW_SHARE = 0.04


@dataclass(frozen=True)
class TotalExamples:
    """Arrays whose last axis is the example."""

    inputs: TotalInputs
    truth: FloatArray  # (2, n): the total in units, and the count
    account: IntArray
    period: IntArray
    ahead: IntArray

    @classmethod
    def joined(cls, parts: Sequence["TotalExamples"]) -> "TotalExamples":
        arrays = [(*vars(one.inputs).values(), one.truth, one.account, one.period, one.ahead) for one in parts]
        *inputs, truth, account, period, ahead = (np.concatenate(some, axis=-1) for some in zip(*arrays, strict=True))
        return cls(TotalInputs(*inputs), truth, account, period, ahead)


@dataclass(frozen=True)
class TotalSample:
    """The accounts that totals are learned from."""

    days: PeriodSums  # in units
    activity: Activity
    attributes: FloatArray  # what each account's attributes say

    @lazy
    def sums(self) -> PeriodSums:
        return self.days.by(self.activity.period)

    @lazy
    def first_day(self) -> IntArray:
        return self.days.ends(missing=self.activity.end.stop)[0]

    @lazy
    def names(self) -> tuple[str, ...]:
        end = self.activity.end
        return total_inputs(no_summaries(1), self.attributes[:1], np.array([end.next]), self.activity, end)[1]

    def truth(self, accounts: IntArray, periods: IntArray) -> FloatArray:
        at = self.sums.at(accounts, periods)
        return np.stack([self.sums.filled[at], self.sums.count[at]]) * (at >= 0)

    def summaries(self, origin: ForecastOrigin, share: float, rng: np.random.Generator) -> tuple[IntArray, FloatArray]:
        """A share of the accounts that had paid by an origin, and their summaries then."""
        accounts = np.flatnonzero((self.first_day < origin.stop) & (rng.random(len(self.first_day)) < share))
        return accounts, summaries_at(self.days.of_accounts(accounts), self.activity, origin)

    def examples(self, rng: np.random.Generator) -> Iterator[TotalExamples]:
        """Only whole periods that are no gaps are asked about, and never an account's partial first one."""
        observed, origins = self.activity.observed, self._origins(rng)
        summaries = sum(int((self.first_day < origin.stop).sum()) for origin in origins)
        days = sum(int((self.days.period < origin.stop).sum()) for origin in origins)
        share = min(
            1, _MOST_SUMMARIES / max(summaries, 1), max(_MOST_DAYS / max(days, 1), _FEW_SUMMARIES / max(summaries, 1))
        )
        for origin in origins:
            accounts, known = self.summaries(origin, share, rng)
            later = observed[observed >= origin.next]
            again = rng.integers(len(accounts) or 1, size=int(_LATER_SHARE * len(accounts)) * (len(later) > 1))
            ahead = (len(later) ** rng.random(len(again))).astype(int)
            asked = np.append(np.arange(len(accounts)), again)
            periods = np.append(np.full(len(accounts), origin.next), later.take(ahead, mode="clip"))
            if len(asked):
                yield self._asked(accounts[asked], known[asked], periods, origin)

        # A new account is expected to do what others did in their first whole periods.
        accounts = rng.permutation(len(self.first_day))[: int(_NEW_SHARE * summaries * share) + 1]
        at = np.searchsorted(observed, first_whole_period(self.activity.period, self.first_day[accounts]))
        at += rng.integers(3, size=len(at))
        if (kept := at < len(observed)).any():
            yield self._asked(accounts[kept], no_summaries(kept.sum()), observed[at[kept]], self.activity.end)

    def _origins(self, rng: np.random.Generator) -> list[ForecastOrigin]:
        """The latest, and a draw of the earlier ones. Small data gets fewer, because each has a fixed cost."""
        periods = self.activity.observed[1:]
        most = int(np.clip(len(self.days.period) / 300, 2 * _RECENT_ORIGINS, _MOST_ORIGINS[self.activity.period]))
        earlier = rng.permutation(periods[:-_RECENT_ORIGINS])[: most - _RECENT_ORIGINS]
        return [self.activity.origin(int(period)) for period in np.append(earlier, periods[-_RECENT_ORIGINS:])]

    def _asked(
        self, accounts: IntArray, summaries: FloatArray, periods: IntArray, origin: ForecastOrigin
    ) -> TotalExamples:
        inputs = total_inputs(summaries, self.attributes[accounts], periods, self.activity, origin)[0]
        return TotalExamples(inputs, self.truth(accounts, periods), accounts, periods, periods - origin.next + 1)
