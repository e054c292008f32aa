"""How good the forecasts of held-out payments are, beside each account's own history."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.learning.distribution import Distribution
from wassprop.learning.scores import FEWEST_OWN, LEVELS, pinball
from wassprop.payments.fitting.errors import shared_variance
from wassprop.payments.fitting.masks import PaymentExamples
from wassprop.payments.network import PaymentNetwork
from wassprop.payments.search import Side

USUAL_SHARED_VARIANCE = 0.1

_SPAN = 4096.0  # more than the range of any log amounts


@dataclass(frozen=True)
class PaymentScore:
    """Losses are pinball losses on log amounts, over `LEVELS`. Then come shares of the payments."""

    payments: int
    loss: float
    own_history_loss: float
    above_p95: float
    above_p99: float
    chance_under_1_in_100: float
    chance_under_1_in_1000: float
    shared_variance: float  # the covariance of the normal scores of two payments of one account


def score_payments(network: PaymentNetwork, examples: PaymentExamples) -> PaymentScore | None:
    search, rows = examples.search, np.sort(examples.rows)
    if not len(rows):
        return None
    amounts = examples.asked.amount[rows]

    def read(forecast: Distribution, at: IntArray) -> FloatArray:
        truth = amounts[at]
        return np.vstack([forecast.chance(truth), forecast.normal_scores(truth), forecast.quantiles(LEVELS).T])

    chance, scores, *quantiles = network.read(search, rows, read)
    excess = np.log(amounts / np.array(quantiles))
    own = np.where(
        search.n_earlier[rows] >= FEWEST_OWN, _percentiles(search.own, rows), _percentiles(search.market, rows)
    )
    return PaymentScore(
        payments=len(rows),
        loss=float(pinball(excess, LEVELS[:, None]).mean()),
        own_history_loss=float(pinball(np.log(amounts) - search.median[rows] - own, LEVELS[:, None]).mean()),
        above_p95=float(np.mean(excess[-2] > 1e-5)),
        above_p99=float(np.mean(excess[-1] > 1e-5)),
        chance_under_1_in_100=float(np.mean(chance < 0.01)),
        chance_under_1_in_1000=float(np.mean(chance < 0.001)),
        shared_variance=shared_variance(examples.asked.owner[rows], scores, USUAL_SHARED_VARIANCE),
    )


def _percentiles(side: Side, rows: IntArray) -> FloatArray:
    """(levels, rows): those of all log amounts in each row's scope."""
    shown = side.comparables.pools[side.whole].rows[:-1]
    scope, asked = side.comparables.timeline.scope.take(shown), side.scope[rows]
    ascending = np.sort(scope * _SPAN + side.comparables.logs.take(shown)) - scope * _SPAN
    first, last = np.searchsorted(scope, asked), np.searchsorted(scope, asked, "right") - 1
    return np.interp(first + LEVELS[:, None] * (last - first), np.arange(len(scope) + 1), np.append(ascending, 0))
