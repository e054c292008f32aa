"""How well a ranking finds the known cases, with intervals from resampling whole accounts."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.study.detection_rankings import METHODS, RIVALS, Scores
from wassprop.study.summaries import Row

ALERT_RATES = (0.001, 0.005, 0.01, 0.02, 0.05)
MEASURES = ("average_precision", *(f"{kind}_at_{rate:g}" for rate in ALERT_RATES for kind in ("precision", "recall")))

_RESAMPLES = 1000
# With cases in fewer accounts than this, resampling says too little about the cases that were not seen.
_FEWEST_ACCOUNTS = 10


@dataclass(frozen=True)
class CaseRanking:
    """Labeled entries, in groups of equal score from the most suspect down. Those without a score come last."""

    group: IntArray
    bad: BoolArray

    @classmethod
    def of(cls, scores: FloatArray, bad: BoolArray) -> "CaseRanking":
        return cls(np.unique(np.where(np.isnan(scores), np.inf, -scores), return_inverse=True)[1], bad)

    def curve(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Alerts raised and cases found, from none, as the line is lowered past each group."""
        alerts = np.bincount(self.group + 1, weights)
        return alerts.cumsum(), np.bincount(self.group[self.bad] + 1, weights[self.bad], len(alerts)).cumsum()

    def measures(self, weights: FloatArray) -> FloatArray:
        """The `MEASURES`. Where the line cuts through a tie, it takes the tie's share of the cases."""
        alerts, found = self.curve(weights)
        gained = np.flatnonzero(np.diff(found)) + 1
        average = (found[gained] - found[gained - 1]) @ (found[gained] / alerts[gained]) / found[-1]
        raised = np.array(ALERT_RATES) * alerts[-1]
        caught = np.interp(raised, alerts, found)
        return np.r_[average, np.column_stack([caught / raised, caught / found[-1]]).ravel()]

    def p_value(self, shifts: IntArray) -> float:
        """How often the labels do as well once shifted along the entries, which keeps an account's cases together."""
        alerts, cases = np.bincount(self.group).cumsum(), np.flatnonzero(self.bad)

        def summed_precision(shift: int) -> float:
            groups = np.sort(self.group[(cases + shift) % len(self.group)])
            return float(np.sum(np.searchsorted(groups, groups, side="right") / alerts[groups]))

        ours = summed_precision(0)
        return (1 + sum(summed_precision(shift) >= ours for shift in shifts)) / (1 + len(shifts))


def ranking_rows(scores: Scores, bad: BoolArray, accounts: IntArray, alpha: float, seed: int) -> list[Row]:
    """A row for each ranking, of entries in order of account, among which is a case. All meet the same resamples."""
    rankings = [CaseRanking.of(scores[method], bad) for method in METHODS]
    owner = np.unique(accounts, return_inverse=True)[1]
    rng, affected = np.random.default_rng(seed), len(np.unique(owner[bad]))

    def measured(weights: FloatArray) -> FloatArray:
        return np.array([ranking.measures(weights) for ranking in rankings])

    # The Bayesian bootstrap, whose weights never lose all the cases.
    point = measured(np.ones(len(bad)))
    draws = np.array([measured(rng.exponential(size=owner.max() + 1)[owner]) for _ in range(_RESAMPLES)])
    shifts, rows = rng.integers(len(bad), size=_RESAMPLES), []

    def interval(name: str, value: float, values: FloatArray) -> Row:
        low, high = np.quantile(values, [alpha / 2, 1 - alpha / 2]).tolist()
        return {name: float(value), f"{name}_low": low, f"{name}_high": high}

    for at, method in enumerate(METHODS):
        average = point[at, 0]
        row: Row = {"method": method} | interval(MEASURES[0], average, _reflected(draws[:, at, 0], average))
        for index, name in enumerate(MEASURES[1:], 1):
            row |= interval(name, point[at, index], draws[:, at, index])
        row |= dict.fromkeys(("gain", "gain_low", "gain_high"))
        if method in RIVALS:
            rival = METHODS.index(RIVALS[method])
            row |= interval("gain", average - point[rival, 0], draws[:, at, 0] - draws[:, rival, 0])
        # Bonferroni's correction, or one of four rankings would too often seem to find random labels.
        # The test is exact for independent labels, and the interval allows for those that an account's rows share.
        random = float(bad.mean())
        beats = rankings[at].p_value(shifts) <= alpha / len(METHODS) and row["average_precision_low"] > random
        row |= {"random": random, "beats_random": beats if affected >= _FEWEST_ACCOUNTS else None}
        rows.append(row | {"ranked": len(bad), "cases": int(bad.sum()), "accounts_with_cases": affected})
    return rows


def _reflected(draws: FloatArray, average: float) -> FloatArray:
    """The basic bootstrap, in logits. Average precision is biased upward, and its resamples are so twice."""
    center, resampled = (logit(np.clip(values, 1e-12, 1 - 1e-12)) for values in (average, draws))
    return expit(2 * center - resampled).round(9)


def line_rows(chance: FloatArray, bad: BoolArray) -> list[Row]:
    """What `predict --alert-rate` would have raised: the cases above each line, and those left below it."""
    rows = []
    for rate in ALERT_RATES:
        alerts, found = int((chance < rate).sum()), int(bad[chance < rate].sum())
        counts = {"alerts": alerts, "expected": rate * len(bad), "found": found, "missed": int(bad.sum()) - found}
        shares = {"precision": found / alerts if alerts else None, "recall": found / int(bad.sum())}
        rows.append({"alert_rate": rate} | counts | shares)
    return rows
