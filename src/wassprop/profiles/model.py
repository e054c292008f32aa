"""What was learned about profiles, and the columns that it gives for some accounts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray, IntArray
from wassprop.columns import columns_of, taken
from wassprop.history.accounts import Accounts
from wassprop.learning.cross_fitting import NO_FOLD, fold_of
from wassprop.profiles.blend import Blend
from wassprop.profiles.hiding import Hiding
from wassprop.profiles.peers.describer import Describer
from wassprop.profiles.peers.inputs import Cohort
from wassprop.profiles.peers.peer_list import PeerList
from wassprop.profiles.plan import Plan
from wassprop.profiles.table import activity, deviation_columns, estimated_columns
from wassprop.runs import inverse
from wassprop.settings import Settings
from wassprop.threads import in_parallel
from wassprop.transport.scale import Scale

_ROWS_PER_TASK = 170_000


@dataclass(frozen=True)
class ProfileModel:
    scale: Scale
    peer_list: PeerList
    describer: Describer
    plans: dict[Cohort, Plan]
    hiding: Hiding

    def columns(self, accounts: Accounts, settings: Settings) -> dict[str, Any]:
        """Of at least one account. `_peer_logs` has the log percentiles of its peers, which enter its limits."""
        parts = in_parallel(lambda part: self._table(accounts[part], settings), accounts.parts(_ROWS_PER_TASK))
        keys = {name: accounts.table[name] for name in ("account", "currency")}
        return keys | columns_of(pa.concat_tables(parts)) | activity(accounts.payments)

    def blind(self, accounts: Accounts) -> Iterator[tuple[IntArray, Blend, FloatArray]]:
        """For accounts whose amounts are all hidden, by cohort: which they are, their blend, and their peers' CDFs."""
        description = self.describer.describe(accounts, np.full(len(accounts), NO_FOLD))
        for cohort, at in self._by_cohort(accounts).items():
            blend = self.plans[cohort].blend
            yield at, blend, blend.borrow(description.inputs(cohort, at)).cdf

    def _table(self, accounts: Accounts, settings: Settings) -> pa.Table:
        # An account without amounts has taught nothing, so no fold has to be kept from it.
        fold = np.where(accounts.has_profile(1), fold_of(accounts.key_hash, settings.seed), NO_FOLD)
        description, members, parts = self.describer.describe(accounts, fold), self._by_cohort(accounts), []
        for cohort, at in members.items():
            inputs, plan, peer_amounts = description.inputs(cohort, at), self.plans[cohort], self.describer.peer_amounts
            columns = estimated_columns(accounts, at, inputs, plan, settings, peer_amounts, self.hiding)
            parts.append(pa.table(columns | {"_cohort": pa.repeat(str(cohort), len(at))}))
        estimated = taken(pa.concat_tables(parts), inverse(np.concatenate(list(members.values()))))

        observed, borrowed = np.flatnonzero(accounts.has_profile(settings.min_amounts) & (accounts.n_rows > 0)), None
        if len(observed):
            borrowed = self.plans[Cohort.BLANK].blend.borrow(description.inputs(Cohort.BLANK, observed))
        return pa.table(columns_of(estimated) | deviation_columns(accounts, observed, borrowed))

    def _by_cohort(self, accounts: Accounts) -> dict[Cohort, IntArray]:
        cohorts = self.describer.cohorts(accounts)
        return {cohort: at for cohort in Cohort if len(at := np.flatnonzero(cohorts == cohort))}
