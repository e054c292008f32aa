"""How well totals are forecast in the data's own last periods, beside each account's own past totals."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.learning.scores import FEWEST_OWN, LEVELS, pinball
from wassprop.totals.fitting.examples import TotalSample
from wassprop.totals.model import TotalModel
from wassprop.totals.summaries import first_whole_period

_MOST_ACCOUNTS = 2000  # in each period
_OWN_PERIODS = 36


@dataclass(frozen=True)
class TotalScore:
    """Losses are pinball losses at `LEVELS`, on log(1 + total / a usual payment)."""

    periods: int
    totals: int
    loss: float
    own_loss: float  # of the percentiles of each account's last totals, or of everyone's where it has under five
    above_p95: float
    above_p99: float
    own_above_p95: float


def score_totals(
    model: TotalModel, sample: TotalSample, periods: IntArray, rng: np.random.Generator
) -> TotalScore | None:
    """Forecast each period from the origin before it, for the accounts whose amounts are all visible."""
    visible = np.bincount(sample.days.owner, sample.days.borrowed, len(sample.first_day)) == 0
    if not visible.any():
        return None
    found = []
    for period in periods:
        origin = sample.activity.origin(int(period))
        accounts, summaries = sample.summaries(origin, _MOST_ACCOUNTS / max(visible.sum(), 1), rng)
        accounts, summaries = accounts[visible[accounts]], summaries[visible[accounts]]
        if len(accounts) and len(past := sample.activity.observed[sample.activity.observed < origin.whole]):
            asked = np.full(len(accounts), period)
            forecast = model.forecast(summaries, sample.attributes[accounts], np.zeros(len(accounts)), asked, origin)
            own = _own_quantiles(sample, accounts, past[-_OWN_PERIODS:])
            found.append((np.log1p(forecast.total_quantiles(LEVELS)), own, np.log1p(sample.truth(accounts, asked)[0])))
    if not found:
        return None
    ours, own, truth = (np.concatenate(arrays) for arrays in zip(*found, strict=True))
    gaps = truth[:, None] - np.stack([ours, own])
    (loss, own_loss), above = pinball(gaps, LEVELS).mean(axis=(1, 2)), (gaps > 1e-6).mean(axis=1)
    return TotalScore(len(found), len(truth), *map(float, (loss, own_loss, *above[0, -2:], above[1, -2])))


def _own_quantiles(sample: TotalSample, accounts: IntArray, past: IntArray) -> FloatArray:
    logs = np.log1p(sample.truth(accounts[:, None], past[None])[0])
    lived = past >= first_whole_period(sample.activity.period, sample.first_day[accounts])[:, None]
    everyone, counts = np.quantile(logs[lived] if lived.any() else logs, LEVELS), lived.sum(axis=1)
    own = np.tile(everyone, (len(accounts), 1))
    for count in np.unique(counts[counts >= FEWEST_OWN]):
        own[counts == count] = np.quantile(logs[counts == count, -count:], LEVELS, axis=1).T
    return own
