"""A limit is a weighted mean of its parts in logs, plus a shift, held within what the account's history allows.

A network adjusts the weights and gives the shift. Outputs of zero leave a default that trusts history as it grows.
The graph is fitted beside that network, so its peers' part is mixed in afterward, by a fixed rule.
"""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray
from wassprop.learning.layers import Layers
from wassprop.learning.training import Scaler
from wassprop.limits.histories import LimitRules
from wassprop.limits.inputs import PARTS, LimitInputs

TERMS = (*PARTS, "graph")

OUTPUTS = len(PARTS) + 1
"""For each level: what is added to the logit of each part, and the shift in spreads."""

SHIFT = 0.3

_MOST_DEVIATIONS, _LINE_DEVIATIONS = 4, 10
_ABSENT = -60.0
_WINDOWS = np.array([0.15, 0.35, 0.5])[:, None, None]
_BORROWED = np.array([0.3, 0.4, 0.1, 0.6])[:, None, None]


@dataclass(frozen=True)
class LimitTerms:
    """How limits come about: `logs` is the sum of `weights` times `parts`, plus `shift`, plus `cap`."""

    parts: FloatArray  # (TERMS, levels, accounts); NaN, with a weight of 0, where a part is absent
    weights: FloatArray
    shift: FloatArray  # (levels, accounts)
    cap: FloatArray  # what it took to stay within the history's bounds, and above the level before
    logs: FloatArray

    def compact(self) -> FloatArray:
        """(numbers, accounts), in half precision. The parts are kept as distances from the limit, which are small."""
        stacked = np.concatenate([self.parts - self.logs, self.weights, self.shift[None], self.cap[None]])
        return stacked.reshape(len(stacked) * len(self.logs), -1).astype(np.float16)

    @classmethod
    def of_compact(cls, compact: FloatArray, logs: FloatArray) -> "LimitTerms":
        stacked = compact.astype(float).reshape(-1, *logs.shape)
        weights = stacked[len(TERMS) : -2]
        return cls(stacked[: len(TERMS)] + logs, weights / weights.sum(axis=0), stacked[-2], stacked[-1], logs)


@dataclass(frozen=True)
class LimitBlend:
    rules: LimitRules
    scaler: Scaler
    slopes: FloatArray  # (1 + attributes, levels): a regression of log quantiles on the standardized attributes
    layers: Layers

    @classmethod
    def untrained(cls, rules: LimitRules) -> "LimitBlend":
        outputs = OUTPUTS * len(rules.levels)
        layers = Layers((np.zeros((1, 0, outputs), np.float32),), (np.zeros((1, 1, outputs), np.float32),))
        return cls(rules, Scaler.of_nothing(), np.zeros((1, len(rules.levels))), layers)

    def standardized(self, inputs: LimitInputs) -> FloatArray:
        """As (accounts, names)."""
        return self.scaler(inputs.names, inputs.columns, _LINE_DEVIATIONS).T

    def prepared(self, inputs: LimitInputs) -> tuple[FloatArray, FloatArray, FloatArray]:
        """What the network reads, the parts with that of the attributes, and their default logits."""
        values, parts = self.standardized(inputs), inputs.parts.copy()
        if attributes := len(self.slopes) - 1:
            # A straight line goes on past the attributes that were seen, as a network does not.
            line = np.einsum("na,al->ln", values[:, -attributes:], self.slopes[1:])
            parts[-1] = inputs.origin + self.slopes[0][:, None] + line
        levels = np.array(self.rules.levels)[:, None]
        history = 1.5 * (inputs.amounts + self.rules.prior_amounts * inputs.forecast) + 1e-3
        beyond = inputs.amounts * np.minimum(levels, 1 - levels) + 5 * inputs.forecast + 1e-3
        beyond *= beyond / (1 + beyond)
        weights = np.empty(parts.shape, dtype=np.float32)
        weights[:3], weights[3], weights[4], weights[5:] = (
            _WINDOWS * history * beyond,
            0.7 * history,
            0.3 * history,
            _BORROWED,
        )
        logits = np.where(np.isnan(parts), np.float32(_ABSENT), np.log(weights))
        return values.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS), parts, logits

    def terms(self, inputs: LimitInputs, member: int | None = None, peers: FloatArray | None = None) -> LimitTerms:
        """By the mean output of the networks, or by one of them. `peers` is the graph's part, (levels, accounts)."""
        values, parts, logits = self.prepared(inputs)
        outputs = self.layers.forward(values[None])[-1]
        outputs = (outputs.mean(axis=0) if member is None else outputs[member]).T.reshape(OUTPUTS, *parts.shape[1:])
        present = ~np.isnan(parts)
        weights = softmax((logits + outputs[:-1]).astype(float)) * present
        shift = SHIFT * inputs.spread * outputs[-1]
        blend = np.einsum("pln,pln->ln", weights, np.where(present, parts, 0)) + shift
        blend[~present.any(axis=0)] = np.nan

        peers = np.full_like(blend, np.nan) if peers is None else peers.astype(float)
        graph = self._graph_weight(inputs, blend, peers)
        blend = np.where(graph == 1, peers, blend + graph * np.nan_to_num(peers - blend))
        logs = np.maximum.accumulate(blend.clip(*inputs.bounds), axis=0)
        parts, weights = np.concatenate([parts, peers[None]]), np.concatenate([weights * (1 - graph), graph[None]])
        return LimitTerms(parts, weights, shift * (1 - graph), logs - blend, logs)

    def _graph_weight(self, inputs: LimitInputs, blend: FloatArray, peers: FloatArray) -> FloatArray:
        """It fades as own amounts grow, and in the far tails, which move with the choice of a few peers.

        It also fades with the distance from the other parts, so that no huge peer lifts a limit.
        """
        rules, levels = self.rules, np.array(self.rules.levels)[:, None]
        tail = np.minimum(levels, 1 - levels)
        weight = tail / (tail + rules.graph_tail) / (1 + (inputs.amounts / rules.graph_amounts) ** 4)
        weight = weight / np.hypot(1, (peers - blend) / rules.graph_reach)
        return np.select([np.isnan(peers), np.isnan(blend)], [0, 1], weight)


def softmax(logits: FloatArray, axis: int = 0) -> FloatArray:
    weights = np.exp((logits - logits.max(axis=axis, keepdims=True)).clip(_ABSENT, 0))
    return weights / weights.sum(axis=axis, keepdims=True)
