"""Weights from accounts to peers. Every estimate and every explanation comes from them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.graphs.graph import row_lists
from wassprop.profiles.peers.inputs import Inputs
from wassprop.profiles.peers.peer_list import PeerList
from wassprop.threads import in_parallel, slices
from wassprop.transport.quantiles import GRID, monotone
from wassprop.transport.steps import barycenters

STEPS_PER_TASK = 2**17


@dataclass(frozen=True)
class GraphChoice:
    """A value of `--graph`, and for the learned graph its number of peers."""

    name: str
    neighbors: int | None = None

    def __str__(self) -> str:
        return self.name if self.neighbors is None else f"{self.name}, {self.neighbors} peers"


@dataclass(frozen=True)
class Borrowers:
    """All that weights depend on. A result stores it for each account, so that any answer can be explained."""

    account: IntArray  # as in `Payments`
    key_hash: IntArray
    position: FloatArray  # in the graph: a predicted CDF, standardized features, or no columns at all

    def __len__(self) -> int:
        return len(self.key_hash)

    def __getitem__(self, part: slice) -> "Borrowers":
        return Borrowers(self.account[part], self.key_hash[part], self.position[part])


@dataclass(frozen=True)
class Weights:
    """Each of n accounts' k links to peers. One peer may have several links. Both sets of weights sum to one."""

    peer: IntArray  # (n, k) rows of the peer list
    barycenter: FloatArray  # (n, k) weights of the peers' profiles
    mixture: FloatArray  # (n, k) weights of their CDFs
    steps: IntArray  # (steps, n, k) each linked profile, after any adjustment for how the account differs
    odds: FloatArray  # (n, knots) the factor by which that adjustment moves the odds of the mixture
    spread: FloatArray  # (n,) how far the profiles lie from their barycenter


@dataclass(frozen=True)
class PeerEstimate:
    profile: FloatArray  # the peers' barycenter
    cdf: FloatArray  # their mixture
    spread: FloatArray
    reached: BoolArray  # false where no peer is in reach, and the account gets the mean of all


@dataclass(frozen=True)
class PeerMethod(ABC):
    """A way to weigh peers. One that overrides `estimate` does so for speed, and is tested against its weights."""

    peer_list: PeerList

    approximates: ClassVar[bool] = False
    """Whether `estimate` differs from what the weights give by more than rounding."""

    @property
    @abstractmethod
    def graph(self) -> GraphChoice: ...

    @abstractmethod
    def weights(self, borrowers: Borrowers) -> Weights: ...

    def borrowers(self, inputs: Inputs) -> Borrowers:
        return Borrowers(inputs.account, inputs.key_hash, inputs.predicted)

    def group(self, key_hash: IntArray) -> IntArray:
        """An account's group is itself, in any currency. A method that prepares its weights ahead takes its fold."""
        return key_hash

    def may_lend(self, peer: IntArray, group: IntArray | int) -> BoolArray:
        """No peer lends to its own group."""
        return self.group(self.peer_list.key_hash[peer]) != group

    def estimate(self, borrowers: Borrowers) -> PeerEstimate:
        peer_list = self.peer_list

        def part(some: slice) -> tuple[FloatArray, FloatArray, FloatArray]:
            weights = self.weights(borrowers[some])
            mixture = row_lists(weights.mixture, weights.peer, len(peer_list)) @ peer_list.cdf
            profile = barycenters(weights.steps, peer_list.scale.positions, weights.barycenter)
            return profile, with_odds(mixture, weights.odds), weights.spread

        size = STEPS_PER_TASK // ((self.graph.neighbors or len(peer_list)) * len(peer_list.scale.steps))
        profile, cdf, spread = map(np.concatenate, zip(*in_parallel(part, slices(len(borrowers), size)), strict=True))
        return PeerEstimate(profile, cdf, spread, np.ones(len(borrowers), dtype=bool))

    def _unadjusted(self, weights: FloatArray) -> Weights:
        """From (n, peers) weights that serve barycenter and mixture alike, on profiles that stay as they are."""
        peer_list, n = self.peer_list, len(weights)
        peer = np.tile(np.arange(len(peer_list)), (n, 1))
        spread = self._from_means(weights @ peer_list.values, np.ones(n, dtype=bool)).spread
        return Weights(peer, weights, weights, peer_list.steps[:, peer], np.ones((n, peer_list.cdf.shape[1])), spread)

    def _from_means(self, means: FloatArray, reached: BoolArray) -> PeerEstimate:
        """From weighted means of `PeerList.values`."""
        profile = monotone(means[:, : GRID.size], *self.peer_list.scale.positions[[0, -1]])
        spread = np.sqrt(np.maximum(means[:, -1] - (profile**2).mean(axis=1), 0))
        return PeerEstimate(profile, monotone(means[:, GRID.size : -1], 0, 1), spread, reached)


def with_odds(cdf: FloatArray, odds: FloatArray) -> FloatArray:
    """CDFs whose odds are multiplied by a factor at each knot, and that still ascend."""
    cdf = cdf.clip(0, 1)
    moved = cdf * odds
    moved /= 1 - cdf + moved
    return np.maximum.accumulate(moved, axis=1, out=moved)
