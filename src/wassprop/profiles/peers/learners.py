"""The learners, which predict each account's CDF from its features.

One predicts it for single payments, and takes the mean over a history's rows. The other predicts it whole, from a
short history or from attributes alone. A prediction holds the CDF at the scale's anchors, then whatever else makes two
accounts' errors alike.
"""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.learning.fold_networks import MEMBERS, Network, Shared, train_network
from wassprop.learning.training import Recipe
from wassprop.profiles.features.columns import Columns
from wassprop.profiles.features.histories import Histories
from wassprop.profiles.peers.inputs import Inputs
from wassprop.transport.links import logit
from wassprop.transport.scale import N_ANCHORS, N_MIDDLE

_MOST_EXAMPLES = 120_000
# No history weighs more in training than so many of 20 amounts.
_HEAVIEST = 10


@dataclass(frozen=True)
class PaymentLearner:
    """The network reads the named features of a cell, of a row's timing and of its account, in that order."""

    network: Network
    cell_inputs: tuple[str, ...]
    row_inputs: tuple[str, ...]
    account_inputs: tuple[str, ...]

    @classmethod
    def fit(cls, examples: list[tuple[Histories, IntArray]], rng: np.random.Generator) -> "PaymentLearner":
        """Learn from some sets of histories, each with its accounts' folds."""
        weights = [_row_weights(histories, fold) for histories, fold in examples]
        density = _MOST_EXAMPLES / sum(weight.sum() for weight in weights)
        parts = []
        for (histories, fold), weight in zip(examples, weights, strict=True):
            rows = np.flatnonzero(rng.random(len(weight)) < weight * density)
            cell, owner = histories.payments.cell[rows], histories.owner[rows]
            inputs = Columns.joined(
                histories.cell_features[cell], histories.row_features[rows], histories.account_features[owner]
            )
            outcome, drawn = histories.payments.outcome[rows], np.maximum(weight[rows] * density, 1)
            parts.append((inputs.values, histories.cells.expected[cell], outcome, fold[owner], drawn))
        x, offset, outcome, fold, weight = map(np.concatenate, zip(*parts, strict=True))
        recipe = Recipe((48, 24), steps=int(np.clip(len(x) / 50, 100, 700)), batch=384, decay=0.5, rate=0.017)
        network = train_network(x, offset, outcome, fold, weight, binary=N_ANCHORS, recipe=recipe, rng=rng)
        first = examples[0][0]
        return cls(network, first.cell_features.names, first.row_features.names, first.account_features.names)

    def predict(self, histories: Histories, fold: IntArray) -> FloatArray:
        """The mean prediction for each history's rows, and how unsure those are at the middle anchors."""
        cell, owner = histories.payments.cell, histories.owner
        inputs = (
            Shared(histories.cell_features.named(self.cell_inputs), cell),
            histories.row_features.named(self.row_inputs),
            Shared(histories.account_features.named(self.account_inputs), owner),
        )
        cdf = self.network.predict(inputs, histories.cells.expected.take(cell, axis=0), fold[owner])
        means = histories.mean(np.hstack([cdf[:, :N_ANCHORS], (cdf * (1 - cdf))[:, :N_MIDDLE]]))
        return np.hstack([means[:, :N_ANCHORS], 1.5 * np.sqrt(means[:, N_ANCHORS:].clip(0))])


@dataclass(frozen=True)
class ProfileLearner:
    """The network reads the named features and then, for a short history, the `PaymentLearner`'s prediction."""

    network: Network
    inputs: tuple[str, ...]
    prior: FloatArray

    @classmethod
    def fit(cls, inputs: Inputs, cdf: FloatArray, weight: FloatArray, rng: np.random.Generator) -> "ProfileLearner":
        prior = np.average(cdf, axis=0, weights=weight * (inputs.fold < MEMBERS)).astype(np.float32)
        steps = int(np.clip(len(cdf) / 8, 80, 600 if inputs.n_rows.any() else 150))
        recipe = Recipe((64, 24), steps, batch=224, decay=1.0, rate=0.015, noise=0.5)
        x, offset = np.hstack([inputs.features.values, inputs.predicted]), _offset(inputs, prior)
        network = train_network(
            x, offset, cdf.astype(np.float32), inputs.fold, weight, binary=N_ANCHORS, recipe=recipe, rng=rng
        )
        return cls(network, inputs.features.names, prior)

    def predict(self, inputs: Inputs) -> FloatArray:
        """The CDF, and how much of a history it rests on."""
        cdf = self.network.predict(
            (inputs.features.named(self.inputs), inputs.predicted), _offset(inputs, self.prior), inputs.fold
        )
        return np.column_stack([cdf, 0.1 * np.log1p(inputs.n_rows + inputs.own.counts)]).astype(np.float32)


def _row_weights(histories: Histories, fold: IntArray) -> FloatArray:
    """Errors are counted by account, so a long history weighs only a little more than a short one."""
    counts = histories.amounts.counts * (fold < MEMBERS)
    weight = np.minimum(counts / 20, np.sqrt(counts / 20).clip(max=_HEAVIEST)) / np.maximum(counts, 1)
    return weight[histories.owner] * ~np.isnan(histories.payments.amount)


def _offset(inputs: Inputs, prior: FloatArray) -> FloatArray:
    start = inputs.predicted[:, :N_ANCHORS] if inputs.predicted.shape[1] else prior
    trust = (inputs.n_rows / (inputs.n_rows + 10))[:, None]
    return logit(prior + trust * (start - prior)).astype(np.float32)
