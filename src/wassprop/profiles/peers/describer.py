"""The one way from accounts to a model's inputs. Fitting, validation and every answer take it."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.accounts import Accounts
from wassprop.lazy import lazy
from wassprop.learning.cross_fitting import NO_FOLD
from wassprop.learning.masks import Mask
from wassprop.profiles.features.encoder import Encoder
from wassprop.profiles.features.histories import Histories
from wassprop.profiles.features.traits import COMPARED_COUNTERPARTIES
from wassprop.profiles.peers.inputs import Cohort, Inputs
from wassprop.profiles.peers.learners import PaymentLearner, ProfileLearner
from wassprop.transport.amounts import Amounts


@dataclass(frozen=True)
class Describer:
    encoder: Encoder
    min_amounts: int
    peer_amounts: int
    with_traits: bool  # whether peers are also chosen by what they share with an account
    payments: PaymentLearner | None = None
    profiles: dict[Cohort, ProfileLearner] = field(default_factory=dict)
    teaching_amounts: int = 6  # a short history of so many helps to teach the profile learners, though it is no peer

    def cohorts(self, accounts: Accounts) -> NDArray[np.str_]:
        """An observed account goes with the short ones, since it too has amounts of its own."""
        blank = (accounts.amounts.counts == 0) & (accounts.n_rows >= self.peer_amounts)
        return np.where(accounts.n_rows == 0, Cohort.NEW, np.where(blank, Cohort.BLANK, Cohort.SHORT))

    def teaches(self, accounts: Accounts) -> BoolArray:
        return accounts.has_profile(min(self.teaching_amounts, self.peer_amounts))

    def describe(self, accounts: Accounts, fold: IntArray) -> "Description":
        """Each account, without the amounts of any other account in its `fold`."""
        active = np.flatnonzero(accounts.n_rows)
        if not len(active):
            return Description(self, accounts, fold, None)
        paying = accounts if len(active) == len(accounts) else accounts[active]
        return Description(self, accounts, fold, self.encoder.histories(paying, fold[active]))

    def predicting(self, cohort: Cohort, inputs: Inputs) -> Inputs:
        """Short and new accounts with the CDF that their own learner predicts, once there is one."""
        return replace(inputs, predicted=self.profiles[cohort].predict(inputs)) if cohort in self.profiles else inputs


@dataclass(frozen=True)
class Description:
    """Some accounts, and what is visible of those that have rows."""

    describer: Describer
    accounts: Accounts
    fold: IntArray
    histories: Histories | None
    masked: bool = False

    @lazy
    def active(self) -> IntArray:
        """The accounts that have rows."""
        return np.flatnonzero(self.accounts.n_rows)

    def under(self, mask: Mask) -> "Description":
        """Every account that has rows must keep one."""
        assert self.histories is not None
        return replace(self, histories=self.histories.under(mask), masked=True)

    def inputs(self, cohort: Cohort, chosen: IntArray) -> Inputs:
        """Some accounts as if they were of this cohort: a new one shows no row, and a blank one no amount."""
        accounts, histories, n = self.accounts, self.histories, len(chosen)
        n_rows: IntArray = np.zeros(n, dtype=np.intp)
        own, predicted = Amounts.none(n), _unpredicted(n)
        if cohort is Cohort.NEW:
            features = self.describer.encoder.listing(accounts[chosen], self.fold[chosen])
        else:
            assert histories is not None
            at = np.searchsorted(self.active, chosen)
            n_rows, features, predicted = histories.n_rows[at], histories.account_features[at], self._predicted[at]
            if cohort is Cohort.SHORT:
                own = histories.amounts[at] if self.masked else accounts.amounts[chosen]
                features += histories.own_features[at]
        fold = np.where(self.describer.teaches(accounts), self.fold, NO_FOLD)
        keys = accounts.payments.account[chosen], accounts.key_hash[chosen], accounts.currency[chosen]
        inputs = Inputs(*keys, fold[chosen], n_rows, own, features, predicted, self._traits(cohort, chosen))
        return self.describer.predicting(cohort, inputs)

    def _traits(self, cohort: Cohort, chosen: IntArray) -> IntArray:
        if not self.describer.with_traits:
            return np.empty((len(chosen), 0), dtype=np.int32)
        paid: IntArray = np.full((len(chosen), COMPARED_COUNTERPARTIES), -1, dtype=np.int32)
        if cohort is not Cohort.NEW and self.histories is not None:
            paid = self.histories.traits[np.searchsorted(self.active, chosen)]
        return np.hstack([paid, self.describer.encoder.listed_traits(self.accounts)[chosen]])

    @lazy
    def _predicted(self) -> FloatArray:
        """The CDF that each history's rows lead one to expect, without any of its amounts."""
        if self.describer.payments is None or self.histories is None:
            return _unpredicted(len(self.active))
        return self.describer.payments.predict(self.histories, self.fold[self.active])


def _unpredicted(n: int) -> FloatArray:
    return np.empty((n, 0), dtype=np.float32)
