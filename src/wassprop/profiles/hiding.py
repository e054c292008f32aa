"""Which accounts' visible amounts are no fair sample of their payments."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray
from wassprop.history.accounts import Accounts
from wassprop.history.codes import text_codes
from wassprop.history.payments import Payments

# Standard deviations by which an account's hidden rows must exceed those that chance explains.
_BEYOND_CHANCE = 2


@dataclass(frozen=True)
class Hiding:
    """What a fit found of the way in which amounts are hidden. By default they are missing at random."""

    unshown: dict[str, pa.Array] = field(default_factory=dict)  # by column, the values whose amounts nobody shows
    by_chance: float | None = None  # only where hiding follows the amount: the hidden share where it is least
    tainted: tuple[float, ...] = ()  # then also the lowest and highest `level` at which most peers are affected

    def unshown_rows(self, payments: Payments) -> BoolArray:
        found = np.zeros(len(payments), dtype=bool)
        for column, values in self.unshown.items():
            found |= np.isin(payments.codes(column), text_codes(values))
        return found

    def affects(self, accounts: Accounts) -> BoolArray:
        """The accounts with hidden rows that are not missing at random."""
        n = len(accounts)
        if not self.unshown and self.by_chance is None:
            return np.zeros(n, dtype=bool)
        hidden = np.isnan(accounts.amount)
        affected = np.bincount(accounts.owner[hidden & self.unshown_rows(accounts.payments)], minlength=n) > 0
        if self.by_chance is None:
            return affected
        expected = self.by_chance * accounts.n_rows
        usual = expected + _BEYOND_CHANCE * np.sqrt(expected * (1 - self.by_chance))
        return affected | (np.bincount(accounts.owner[hidden], minlength=n) > usual)

    def taints(self, shares: FloatArray) -> BoolArray:
        """The estimates, given by their class shares, that are borrowed mostly from affected peers."""
        low, high = self.tainted or (np.inf, -np.inf)
        return (low <= level(shares)) & (level(shares) <= high)


def level(shares: FloatArray) -> FloatArray:
    """Each account's mean class, from 0."""
    return shares @ np.arange(shares.shape[1])
