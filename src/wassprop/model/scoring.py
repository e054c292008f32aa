"""From a fitted model and a later ledger to their tables of answers. `predict` and the studies share this."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from wassprop.engines.ledger import Ledger
from wassprop.engines.output import LocalOutput, Output
from wassprop.history.by_account import ByAccount, InMemory
from wassprop.history.periods import hour_of
from wassprop.history.span import Span
from wassprop.history.state import State
from wassprop.lazy import lazy
from wassprop.model.model import Model
from wassprop.model.predicting import Predicting
from wassprop.payments.table import PaymentTable
from wassprop.review.ranking import CHANGE, DEVIATION, Ranking


@dataclass(frozen=True)
class Fitted:
    """A model's weights, its state, and the answers that it gave for the accounts of that state."""

    model: Model
    state: State
    answers: Mapping[str, ByAccount | InMemory]  # the `profiles` with their details, and any `profiles_by`

    @lazy
    def last_seen(self) -> datetime | None:
        profiles = self.answers["profiles"]
        return pc.max(profiles.read(["last_seen"])[0]).as_py() if "last_seen" in profiles.schema.names else None

    def score(self, ledger: Ledger, alert_rate: float, end: datetime | None = None) -> dict[str, Output]:
        """A ledger in the model's layout. `end` is the last moment that it covers, if that is known."""
        model, any_hidden = self.model, ledger.reconciliation.hidden > 0
        payments = PaymentTable.of(model.settings, model.layout, ledger)
        answering = Predicting(model, self.state.market, payments, any_hidden, alert_rate, self._covered(ledger, end))
        tables = ledger.blocks().map_joined(answering.answer, {**self.state.tables, **self.answers}, answering.schemas)
        if model.scale.money:
            tables["profiles"] = tables["profiles"].map(self._deviations.fill)
        if model.forecaster:
            tables["profiles"] = tables["profiles"].map(Ranking.among(tables["profiles"], *CHANGE).fill)
        return tables

    @lazy
    def _deviations(self) -> Ranking:
        return Ranking.among(
            LocalOutput(self.answers["profiles"].read(["deviation", "_key_hash"]), pa.table), *DEVIATION
        )

    def _covered(self, ledger: Ledger, end: datetime | None) -> range:
        """The periods that the input covers in full."""
        totals = self.model.forecaster and self.model.forecaster.totals
        if not (totals and (span := Span.of(ledger.days, end))):
            return range(0)
        return totals.activity.calendar.whole(hour_of(span.first), hour_of(span.last))
