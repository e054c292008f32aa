"""No graph: every peer weighs the same."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.lazy import lazy
from wassprop.profiles.peers.inputs import Inputs
from wassprop.profiles.peers.weights import Borrowers, GraphChoice, PeerEstimate, PeerMethod, Weights


@dataclass(frozen=True)
class AllPeers(PeerMethod):
    """An account that is the only one to lend has no peer in reach, and falls back on itself."""

    lends: BoolArray

    @property
    def graph(self) -> GraphChoice:
        return GraphChoice("none")

    def borrowers(self, inputs: Inputs) -> Borrowers:
        return Borrowers(inputs.account, inputs.key_hash, inputs.predicted[:, :0])

    def weights(self, borrowers: Borrowers) -> Weights:
        lends = self.lends & self.may_lend(np.arange(len(self.peer_list)), self.group(borrowers.key_hash)[:, None])
        lends[~lends.any(axis=1)] = self.lends
        return self._unadjusted(lends / lends.sum(axis=1, keepdims=True))

    def estimate(self, borrowers: Borrowers) -> PeerEstimate:
        """The sum over all peers, less that over the account's own group."""
        (groups, sums), group = self._by_group, self.group(borrowers.key_hash)
        at = np.minimum(np.searchsorted(groups, group), len(groups) - 1)
        inside = groups[at] == group
        reached = ~inside | (len(groups) > 1)
        others = sums.sum(axis=0) - sums[at] * (inside & reached)[:, None]
        return self._from_means(others[:, 1:] / others[:, :1], reached)

    @lazy
    def _by_group(self) -> tuple[IntArray, FloatArray]:
        """The groups that lend, and for each its number of peers and the sum of their values."""
        groups, group = np.unique(self.group(self.peer_list.key_hash[self.lends]), return_inverse=True)
        sums = np.zeros((len(groups), 1 + self.peer_list.values.shape[1]))
        np.add.at(sums, group, np.column_stack([np.ones(len(group)), self.peer_list.values[self.lends]]))
        return groups, sums
