"""Among peers that predict about equally well, prefer the active ones that share something with the account."""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.lazy import lazy
from wassprop.profiles.features.traits import COMPARED_COUNTERPARTIES
from wassprop.profiles.peers.predicted_cdf import fading


@dataclass(frozen=True)
class Preference:
    """A node's appeal is its `activity` times `base` plus the rarity, -log(frequency), of each trait in common."""

    traits: IntArray  # (nodes, traits) as in `Inputs`
    activity: FloatArray  # (nodes,) from 1 down toward 0 for a dormant peer
    pool: int  # peers are chosen among so many times their number of nearest nodes
    base: float = 1.0
    reach: float = 1.2

    def choose(
        self, distances: FloatArray, near: IntArray, lends: BoolArray, traits: IntArray, count: int
    ) -> tuple[FloatArray, IntArray]:
        """The weights of the best `count` of each account's `near` nodes, and which those are.

        A lack of appeal counts as a further distance, of at most `reach` times that of the `count`th nearest node. So
        no appeal makes a peer of a node that predicts much worse.
        """
        appeal = self.activity[near] * (self.base + lends * self._shared(near, traits))
        appeal /= appeal.max(axis=1, keepdims=True)
        distances = np.hypot(distances, self.reach * distances[:, :count][:, -1:] * (1 - appeal))
        best = np.argsort(distances, axis=1, kind="stable")[:, :count]
        distances, appeal = (np.take_along_axis(x, best, axis=1) for x in (distances, appeal))
        return fading(distances) * np.sqrt(appeal), np.take_along_axis(near, best, axis=1)

    def _shared(self, near: IntArray, traits: IntArray) -> FloatArray:
        """The summed rarity of what each node has in common with its account. Counterparties match in any order."""
        shared = np.zeros(near.shape, dtype=np.float32)
        for column in range(traits.shape[1]):
            theirs = self.traits[:, column].take(near)
            ours = range(COMPARED_COUNTERPARTIES) if column < COMPARED_COUNTERPARTIES else [column]
            shared += np.any([theirs == traits[:, [at]] for at in ours], axis=0) * self._rarity[column].take(near)
        return shared

    @lazy
    def _rarity(self) -> FloatArray:
        """(traits, nodes), and zero for a trait that the node lacks."""
        rarity = np.zeros(self.traits.T.shape, dtype=np.float32)
        for column, codes in enumerate(self.traits.T):
            among = self.traits[:, :COMPARED_COUNTERPARTIES] if column < COMPARED_COUNTERPARTIES else codes
            rarity[column] = np.log(len(codes) / np.bincount(among.ravel() + 1)[codes + 1]) * (codes >= 0)
        return rarity
