"""From accounts to cases: their kind, their features and their places. Fitting and answering share it."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from wassprop.arrays import FloatArray, IntArray
from wassprop.features.accounts import Accounts
from wassprop.features.encoder import Encoder
from wassprop.features.histories import Histories
from wassprop.models.cases import Cases, Kind
from wassprop.models.learner import PaymentLearner, ProfileLearner
from wassprop.transport.amounts import Amounts

TEACHING_AMOUNTS = 6
"""A short history of at least this many amounts helps to teach the profile learners, though it is no peer."""


@dataclass(frozen=True)
class Describer:
    encoder: Encoder
    min_amounts: int
    peer_amounts: int
    payments: PaymentLearner | None = None
    profiles: dict[Kind, ProfileLearner] = field(default_factory=dict)

    def kinds(self, accounts: Accounts) -> NDArray[np.str_]:
        """An observed account goes with the short ones, since its percentiles rest on its amounts and its peers."""
        blank = (accounts.amounts.counts == 0) & (accounts.n_rows >= self.peer_amounts)
        return np.where(accounts.n_rows == 0, Kind.NEW, np.where(blank, Kind.BLANK, Kind.SHORT))

    def new(self, accounts: Accounts, fold: IntArray) -> Cases:
        n = len(accounts)
        features = self.encoder.listing(accounts, fold)
        return Cases.of(accounts, np.zeros(n, dtype=np.intp), Amounts.none(n), features, _nowhere(n))

    def blank(self, accounts: Accounts, histories: Histories, fold: IntArray) -> Cases:
        """The histories as if they had no amounts."""
        n = len(accounts)
        places = self.payments.place(histories, fold) if self.payments else _nowhere(n)
        return Cases.of(accounts, histories.n_rows, Amounts.none(n), histories.account_features, places)

    def short(self, histories: Histories, blank: Cases, own: Amounts) -> Cases:
        """The `blank` cases with the amounts that their histories show."""
        return replace(blank, own=own, features=blank.features + histories.own_features)

    def placed(self, kind: Kind, cases: Cases, fold: IntArray) -> Cases:
        """Short and new cases at the places that their own learners give them."""
        return replace(cases, places=self.profiles[kind].place(cases, fold)) if kind in self.profiles else cases


def _nowhere(n: int) -> FloatArray:
    return np.empty((n, 0), dtype=np.float32)
