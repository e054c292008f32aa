"""Entropic propagation: each hidden account is the Sinkhorn barycenter of its peers, by harmonic weights."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.graphs.graph import Graph
from wassprop.propagation.harmonic import Harmonic
from wassprop.transport.entropic import entropic_barycenter

# The iterations run until every peer's coupling has converged, however little that peer counts.
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Lenders:
    """The harmonic weights of the hidden accounts on the distinct histograms of the observed ones."""

    histograms: FloatArray
    peers: list[tuple[IntArray, FloatArray]]  # the histograms and weights of each set of hidden twins
    twins: IntArray  # each hidden account's place in `peers`

    @classmethod
    def of(
        cls, graph: Graph, observed: BoolArray, shares: FloatArray, *, ridge: float, most: int | None = None
    ) -> "Lenders":
        """The hidden rows of `shares` (n, bins) are never read. An account keeps its `most` heaviest histograms."""
        harmonic, hidden = Harmonic(graph, observed, ridge=ridge), np.flatnonzero(~observed)
        histograms, kind = np.unique(shares[observed], axis=0, return_inverse=True)
        _, first, twins = np.unique(graph.twins.group[hidden], return_index=True, return_inverse=True)
        peers: list[tuple[IntArray, FloatArray]] = []
        for node in hidden[first]:
            weights = np.bincount(kind, harmonic.peer_weights(np.eye(1, len(observed), node)[0])[observed])
            lending = np.flatnonzero(weights > _NEGLIGIBLE * weights.max())
            lending = lending[np.argsort(-weights[lending], kind="stable")[:most]]
            peers.append((lending, weights[lending] / weights[lending].sum()))
        return cls(histograms, peers, twins)

    def means(self, values: FloatArray) -> FloatArray:
        """For each hidden account, the weighted mean of some values of the `histograms`."""
        return np.array([weights @ values[lending] for lending, weights in self.peers])[self.twins]

    def barycenters(self, cost: FloatArray, strength: float) -> tuple[FloatArray, BoolArray]:
        """Each hidden account's shares, and whether its iterations converged."""
        found = [entropic_barycenter(self.histograms[at], weights, cost, strength) for at, weights in self.peers]
        shares, converged = map(np.array, zip(*found, strict=True))
        return shares[self.twins], converged[self.twins]
