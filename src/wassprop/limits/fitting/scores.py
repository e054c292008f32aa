"""How well the limits of held-out accounts forecast their payments."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.learning.scores import FEWEST_OWN, PercentileScore
from wassprop.limits.fitting.calibration import TruePercentiles
from wassprop.limits.fitting.examples import LimitExamples
from wassprop.limits.histories import LimitRules
from wassprop.limits.inputs import COHORTS, PARTS


@dataclass(frozen=True)
class LimitScore:
    """Losses are pinball losses on log amounts, over the model's levels."""

    accounts: int
    loss: float
    own_history_loss: float  # of the account's own percentiles, or everyone's where it has under five amounts
    percentiles: list[PercentileScore]


def score_limits(
    examples: LimitExamples,
    logs: FloatArray,
    truth: TruePercentiles,
    held: BoolArray,
    main: BoolArray,
    rules: LimitRules,
) -> dict[str, LimitScore]:
    """For each of the COHORTS that has examples. `main` are those in the main currency."""
    inputs, levels, scores = examples.inputs, np.array(rules.levels)[:, None], {}
    own, others = (inputs.parts[PARTS.index(name)] for name in ("all", "others"))
    own = np.where((inputs.amounts >= FEWEST_OWN) | ((inputs.amounts > 0) & np.isnan(others)), own, others)
    (loss, above), (own_loss, own_above) = (examples.scores(np.nan_to_num(values), levels) for values in (logs, own))
    names, expected = [f"p{100 * level:g}" for level in rules.levels], (1 - levels[:, 0]).round(12).tolist()
    for number, cohort in enumerate(COHORTS):
        among = (inputs.cohort == number) & np.isfinite(logs + own).all(axis=0)
        if not among.any():
            continue
        ours, theirs, exceeded, own_exceeded = (
            np.average(x[:, among], axis=1, weights=examples.weight[among]) for x in (loss, own_loss, above, own_above)
        )
        shown = among & truth.usable
        *figures, own_factor = [
            summary(values[:, some], axis=1).tolist() if some.any() else [None] * len(names)
            for summary, values, some in (
                (np.median, np.exp(np.abs(truth.logs - logs).clip(0, 100)), shown),
                (np.median, np.exp(logs), shown & main),
                (np.median, np.abs(np.exp(truth.logs.clip(max=700)) - np.exp(logs)), shown & main),
                (np.mean, held, shown),
                (np.median, np.exp(np.abs(truth.logs - own).clip(0, 100)), shown),
            )
        ]
        rows = zip(names, expected, exceeded.tolist(), *figures, own_exceeded.tolist(), own_factor, strict=True)
        percentiles = [PercentileScore(*row) for row in rows]
        count = len(np.unique(examples.key[among]))
        scores[cohort] = LimitScore(count, float(ours.mean()), float(theirs.mean()), percentiles)
    return scores
