"""Masks: visible payments are hidden or left out as real ones are, so that a forecast meets a known truth."""

from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.payments import Payments
from wassprop.runs import inverse, runs_of


@dataclass(frozen=True)
class Mask:
    """For each of some payments: whether it is there, whether its amount is shown, and whether it is asked for."""

    present: BoolArray
    shown: BoolArray
    asked: BoolArray

    @classmethod
    def hiding(cls, rows: BoolArray) -> "Mask":
        """These rows are asked for, and only their amounts are missing."""
        return cls(np.ones(len(rows), dtype=bool), ~rows, rows)

    @classmethod
    def removing(cls, rows: BoolArray) -> "Mask":
        """These rows are asked for, and have not been seen at all."""
        return cls(~rows, ~rows, rows)

    def also_hiding(self, rows: BoolArray) -> "Mask":
        return replace(self, shown=self.shown & ~rows)

    def asking(self, rows: BoolArray) -> "Mask":
        """Of the rows that are asked for, only these."""
        return replace(self, asked=self.asked & rows)

    def seen(self, payments: Payments, accounts: IntArray) -> Payments:
        """What is left of some accounts."""
        rows = payments.entries_of(accounts)
        rows, counts = rows[self.present.take(rows)], payments.total(self.present).astype(np.intp).take(accounts)
        return payments.regrouped(rows, accounts, counts).hiding(~self.shown.take(rows))


def some_accounts(payments: Payments, share: float, rng: np.random.Generator) -> BoolArray:
    """The rows of a share of the accounts."""
    return (rng.random(payments.n_accounts) < share).take(payments.owner)


def scattered(payments: Payments, accounts: float, rows: float, rng: np.random.Generator) -> Mask:
    """The amounts of a share of the accounts, and of a share of all rows."""
    return Mask.hiding(some_accounts(payments, accounts, rng) | (rng.random(len(payments)) < rows))


def earliest(payments: Payments, counts: IntArray, draws: FloatArray) -> BoolArray:
    """So many of each account's first rows.

    Rows of one time are in the order of their amounts, so a number from 0 to 1 for each decides among those.
    """
    order = np.argsort(runs_of(payments.owner, payments.time) + draws)
    return (payments.place < counts.take(payments.owner)).take(inverse(order))
