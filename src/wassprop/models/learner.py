"""The learners, which place each account by the CDF that its features lead one to expect.

One forecasts single payments, and places a history at the mean over its rows. The other forecasts a whole profile,
from a short history or from attributes alone. A place holds the fitted CDF at the scale's anchors, then whatever
else makes two accounts' errors alike.
"""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.features.columns import Columns
from wassprop.features.histories import Histories
from wassprop.models.cases import Cases
from wassprop.networks.network import MEMBERS, Network, Recipe, Shared, train
from wassprop.transport.links import logit
from wassprop.transport.scale import N_ANCHORS, N_MIDDLE

_MOST_TRAINING_ROWS = 120_000


@dataclass(frozen=True)
class PaymentLearner:
    network: Network

    @classmethod
    def fit(cls, lessons: list[tuple[Histories, IntArray]], rng: np.random.Generator) -> "PaymentLearner":
        """Learn from some sets of histories, each with its accounts' folds."""
        weights = [_row_weights(histories, fold) for histories, fold in lessons]
        density = _MOST_TRAINING_ROWS / sum(weight.sum() for weight in weights)
        parts = []
        for (histories, fold), weight in zip(lessons, weights, strict=True):
            rows = np.flatnonzero(rng.random(len(weight)) < weight * density)
            cell, owner = histories.payments.cell[rows], histories.owner[rows]
            inputs = Columns.joined(
                histories.cell_features[cell], histories.row_features[rows], histories.account_features[owner]
            )
            outcome, drawn = histories.payments.outcome[rows], np.maximum(weight[rows] * density, 1)
            parts.append((inputs.values, histories.cells.expected[cell], outcome, fold[owner], drawn))
        x, offset, outcome, fold, weight = map(np.concatenate, zip(*parts, strict=True))
        recipe = Recipe((48, 24), steps=int(np.clip(len(x) / 50, 100, 700)), batch=384, decay=0.5, rate=0.017)
        return cls(train(x, offset, outcome, fold, weight, binary=N_ANCHORS, recipe=recipe, rng=rng))

    def place(self, histories: Histories, fold: IntArray) -> FloatArray:
        """The mean forecast of each history's rows, and how unsure the forecasts are at the middle anchors."""
        cell, owner = histories.payments.cell, histories.owner
        inputs = (
            Shared(histories.cell_features.values, cell),
            histories.row_features.values,
            Shared(histories.account_features.values, owner),
        )
        cdf = self.network.predict(inputs, histories.cells.expected.take(cell, axis=0), fold[owner])
        doubt = np.sqrt(histories.mean(cdf * (1 - cdf))[:, :N_MIDDLE].clip(0))
        return np.hstack([histories.mean(cdf)[:, :N_ANCHORS], 1.5 * doubt])


@dataclass(frozen=True)
class ProfileLearner:
    """For a short history it starts from the `PaymentLearner`'s place, which it finds in `Cases.places`."""

    network: Network
    prior: FloatArray

    @classmethod
    def fit(
        cls, cases: Cases, cdf: FloatArray, fold: IntArray, weight: FloatArray, rng: np.random.Generator
    ) -> "ProfileLearner":
        prior = np.average(cdf, axis=0, weights=weight * (fold < MEMBERS)).astype(np.float32)
        steps = int(np.clip(len(cdf) / 8, 80, 600 if cases.n_rows.any() else 150))
        recipe = Recipe((64, 24), steps, batch=224, decay=1.0, rate=0.015, noise=0.5)
        x, offset = np.hstack([cases.features.values, cases.places]), _offset(cases, prior)
        network = train(x, offset, cdf.astype(np.float32), fold, weight, binary=N_ANCHORS, recipe=recipe, rng=rng)
        return cls(network, prior)

    def place(self, cases: Cases, fold: IntArray) -> FloatArray:
        """The fitted CDF, and how much of a history it rests on."""
        cdf = self.network.predict((cases.features.values, cases.places), _offset(cases, self.prior), fold)
        return np.column_stack([cdf, 0.1 * np.log1p(cases.n_rows + cases.own.counts)]).astype(np.float32)


def _row_weights(histories: Histories, fold: IntArray) -> FloatArray:
    """Errors are counted by account, so a long history weighs only a little more than a short one."""
    counts = histories.amounts.counts * (fold < MEMBERS)
    weight = np.minimum(counts / 20, np.sqrt(counts / 20)) / np.maximum(counts, 1)
    return weight[histories.owner] * ~np.isnan(histories.payments.amount)


def _offset(cases: Cases, prior: FloatArray) -> FloatArray:
    start = cases.places[:, :N_ANCHORS] if cases.places.shape[1] else prior
    trust = (cases.n_rows / (cases.n_rows + 10))[:, None]
    return logit(prior + trust * (start - prior)).astype(np.float32)
