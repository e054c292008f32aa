"""`predict`: score a later file with a saved model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wassprop.access import Access
from wassprop.engines.ledger import Ledger
from wassprop.engines.output import Output
from wassprop.errors import WasspropError
from wassprop.history.by_account import ByAccount, InMemory
from wassprop.history.span import span_notes
from wassprop.jobs.explain import Explanation, PaymentExplanation
from wassprop.jobs.mismatch import Vocabulary
from wassprop.jobs.prediction import Prediction
from wassprop.jobs.record import READING, iso, repeatable
from wassprop.jobs.volume import volume
from wassprop.limits.grouping import check_groups
from wassprop.model.explanation import derive, derive_row
from wassprop.model.file.stored import Stored, read_model
from wassprop.model.one_payment import forecast_one
from wassprop.options import split
from wassprop.reading.opening import open_ledger
from wassprop.reading.roles import Rereading
from wassprop.settings import AlertOptions

# These belong to one file or one date, and the next file is read without them unless they are given again.
_NOT_INHERITED = {"as_of", "sheet", "rates", "segment"}


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    stored: Stored
    access: Access = field(default_factory=Access)

    def predict(self, transactions: Any = None, *, accounts: Any = None, **options: Any) -> Prediction:
        """Answers for the accounts of these inputs. They are read as the model's were, unless `options` differ."""
        model, fitted_with = self.stored.model, self.stored.reading
        alert_options, options = split(options, AlertOptions.options(), READING)
        alerting = AlertOptions(**alert_options)
        given = {key: value for key, value in fitted_with.items() if key not in _NOT_INHERITED} | options
        if "rates" in fitted_with and "rates" not in given and transactions is not None:
            raise WasspropError("the model was fitted on converted amounts.", "Give the exchange rates with --rates.")
        inherited = frozenset(given.keys() - options.keys())
        reading = Rereading(**given, earlier=model.layout.roles, inherited=inherited, currencies=model.scale.currencies)
        texts = [name for name, kind in model.layout.attributes.items() if kind == "text"]
        with open_ledger(transactions, accounts, reading, text_attributes=texts) as ledger:
            ledger = model.layout.align(ledger, model.scale.currencies)
            check_groups(ledger, model.settings.by, model.layout)
            tables = self.stored.score(self._vocabulary.as_learned(ledger), alerting.alert_rate, reading.cutoff())
            used = repeatable({key: getattr(reading, key) for key in given})
            return Prediction(
                model,
                self.stored.state.market,
                tables,
                reading=used,
                data=self._record(ledger, tables["profiles"]),
                excluded_rows=ledger.excluded(),
                native=ledger.native,
                access=ledger.access & self.access,
                alerting=alerting,
            )

    def forecast(
        self,
        account: Any,
        *,
        counterparty: Any = None,
        channel: Any = None,
        time: Any = None,
        amount: float | None = None,
        currency: str | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """One payment's row of the payments, as `predict` would give it for a file of that payment alone.

        Keys are spelled as in the results. `amount` is the payment's size, and without one `chance` is None.
        """
        roles = {"account": account, "counterparty": counterparty, "channel": channel, "time": time, "amount": amount}
        roles["time_zone"] = self.stored.reading.get("time_zone")
        roles |= {"currency": currency} | dict.fromkeys(self._vocabulary.unlearned)
        return forecast_one(self.stored, roles, context or {})

    def explain(self, account: str, currency: str | None = None) -> Explanation:
        """The peers and weights behind the stored profile of an account that the model knows."""
        state, key = self.stored.state, pa.array([str(account)])
        profiles = self._profiles.of(key)
        # Without the account, the others show how keys are spelled.
        profiles = profiles if len(profiles) else self._profiles.read(["account"])
        derivation = derive(self.stored.model, state.market, profiles, state.of(key), str(account), currency)
        return Explanation(derivation, pa.table, self.access)

    def explain_payment(self, payments: Path, account: str, row: int, file: str | None = None) -> PaymentExplanation:
        """The comparable payments behind one row of the payments.parquet that was saved with this file."""
        model, state, key = self.stored.model, self.stored.state, pa.array([account])
        model.require_forecaster()
        if not payments.is_file():
            raise WasspropError(f'there is no "{payments}".', "Name the folder that reconstruct or predict wrote to.")
        with payments.open("rb") as opened:
            rows = pq.read_table(opened, filters=pc.field("account") == account)
        found = derive_row(model, state.market, rows, self._profiles.of(key), state.of(key), row, file)
        return PaymentExplanation(found, pa.table, self.access)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.stored.model, self.stored.state.market)

    @property
    def _profiles(self) -> ByAccount | InMemory:
        if not len(profiles := self.stored.answers["profiles"]):
            raise WasspropError(
                "this result holds no account: its input had none, or was too large for them to be stored.",
                "Explain the accounts of a large input in Python.",
            )
        return profiles

    def _record(self, ledger: Ledger, answers: Output) -> dict[str, Any]:
        """How the input was read, and how it differs from the model's."""
        model, record = self.stored.model, ledger.record()
        record.update(volume=volume(ledger), learned_until=iso(self.stored.last_seen))
        record |= self._vocabulary.mismatches(ledger)
        record["notes"] += span_notes(ledger.days) if model.settings.period else []
        record["notes"] += self._overlap(answers)
        record["notes"] += [model.why_no_forecasts] if model.scale.money and not model.forecaster else []
        return record

    def _overlap(self, answers: Output) -> list[str]:
        """A note where known accounts' payments go back into the model's own period, which flatters the counts."""
        if (last := self.stored.last_seen) is None:
            return []
        earliest = nw.when(nw.col("known")).then("first_seen").min()
        first = answers.query(lambda frame: frame.select(earliest))[0][0].as_py()
        if first is None or first.date() >= last.date():
            return []
        return [
            f"Payments of known accounts start on {first.date()}, and the model learned from payments up to "
            f"{last.date()}. Any that it has seen are no test of its percentiles."
        ]

    def __repr__(self) -> str:
        return f"<SavedModel: knows {len(self.stored.answers['profiles']):,} profiles>"


def load(path: str | PathLike[str]) -> SavedModel:
    """Open a model.wassprop."""
    return SavedModel(read_model(path), Access.of([Path(path)]))
