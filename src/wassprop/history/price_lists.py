"""Histograms of the market's amounts by group, from which any one payer's part can be left out."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from wassprop.arrays import FloatArray, IntArray
from wassprop.history.codes import Index, numbered, scramble
from wassprop.runs import representatives

BINS = 26

_PRIOR_PAYERS = 1.0


@dataclass(frozen=True)
class PriceList:
    """A histogram for each group, and one for each pair of a group and a payer. The last of both is empty."""

    counts: FloatArray  # (groups, BINS)
    totals: FloatArray
    pairs: Index
    pair_counts: sparse.csr_array
    pair_totals: FloatArray

    @classmethod
    def of(cls, group: IntArray, groups: int, payer: IntArray, bins: IntArray, *, whole: bool = False) -> "PriceList":
        """Payments of group -1 are left out, and a payer's n payments in a group count for the root of n.

        In a `whole` list, a payer adds to a group the histogram of all its payments, wherever it made them.
        """
        listed = np.flatnonzero(group >= 0)
        pair = numbered(codes := scramble(payer[listed], group[listed]))
        first = representatives(pair)
        totals, pairs = np.append(np.sqrt(np.bincount(pair)), 0), np.arange(len(first))
        if whole:
            payments = np.bincount(payer)
            shares = sparse.csr_array((1 / payments[payer], (payer, bins)), shape=(len(payments), BINS))
            own = sparse.csr_array((totals[:-1], (pairs, payer[listed[first]])), (len(totals), len(payments))) @ shares
        else:
            own = sparse.csr_array((1 / totals[pair], (pair, bins[listed])), shape=(len(totals), BINS))
        members = sparse.csr_array((np.ones(len(first)), (group[listed[first]], pairs)), (groups + 1, len(totals)))
        return cls((members @ own).toarray(), members @ totals, Index(codes[first]), own, totals)

    def of_others(
        self, group: IntArray, payer: IntArray, weight: FloatArray, starts: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Each account's weighted sum of its groups' histograms, less its own payments, and the weight left unspent.

        Entries come account by account from these `starts`. A `payer` is -1 if it has no payment in the market.
        """
        inside, accounts, group = np.flatnonzero(payer >= 0), len(starts) - 1, group % len(self.totals)
        pair = self.pairs.find(scramble(payer[inside], group[inside])) % len(self.pair_totals)
        others = self.totals.take(group)
        others[inside] -= self.pair_totals.take(pair)
        share = weight / (others + _PRIOR_PAYERS)
        spent = share * (others > 0.5)
        counts = sparse.csr_array((spent, group, starts), (accounts, len(self.totals))) @ self.counts
        own = sparse.csr_array(
            (spent[inside], pair, np.searchsorted(inside, starts)), (accounts, len(self.pair_totals))
        )
        return counts - (own @ self.pair_counts).toarray(), share * _PRIOR_PAYERS
