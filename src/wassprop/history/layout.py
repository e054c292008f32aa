"""The columns that a model was fitted on, and how to line up a later ledger with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import narwhals.stable.v2 as nw
import pyarrow as pa

from wassprop.engines.engine import Frame
from wassprop.engines.ledger import Ledger
from wassprop.errors import WasspropError
from wassprop.lazy import lazy
from wassprop.reading.headers import find_column, quoted

_TYPES = {"text": nw.String(), "number": nw.Float64(), "date": nw.Datetime("us")}
_ARROW_TYPES = {"text": pa.string(), "number": pa.float64(), "date": pa.timestamp("us")}


@dataclass(frozen=True)
class Layout:
    roles: dict[str, tuple[str, ...]]
    attributes: dict[str, str]  # the user's name and the type of each
    shares: tuple[str, ...]  # the ledger's names for the columns of a histogram
    has_currency: bool

    @classmethod
    def of(cls, ledger: Ledger, shares: Sequence[str]) -> "Layout":
        names, attributes = ledger.attribute_names, _typed(ledger)
        if shares and "amount" in ledger.roles:
            raise WasspropError("--shares takes the place of transactions.", "Give one or the other.")
        if not shares and "amount" not in ledger.roles:
            raise WasspropError("there are no transactions.", "Give a file of them, or name a histogram with --shares.")
        columns = []
        for share in shares:
            if (name := find_column(names, share)) is None:
                raise WasspropError(f'the accounts file has no column "{share}".', f"It has {quoted(names)}.")
            if attributes[name] != "number":
                raise WasspropError(f'column "{name}" of --shares must hold numbers.')
            columns.append(f"attribute_{names.index(name)}")
        roles = {str(role): tuple(columns) for role, columns in ledger.roles.items()}
        return cls(roles, attributes, tuple(columns), ledger.has_currency)

    @property
    def keys(self) -> list[str]:
        """The columns that name an account in the results."""
        return ["account", "currency"] if self.has_currency else ["account"]

    @property
    def labels(self) -> dict[str, str]:
        """The user's name for each of the ledger's descriptive columns."""
        labels: dict[str, str] = {
            role: " + ".join(self.roles[role]) for role in ("channel", "counterparty") if role in self.roles
        }
        labels |= {f"context_{index}": name for index, name in enumerate(self.roles.get("context", ()))}
        return labels | {f"attribute_{index}": name for index, name in enumerate(self.attributes)}

    @lazy
    def history_schema(self) -> pa.Schema:
        """The ledger's columns that a model keeps of a payment."""
        texts = ["account", "currency", "counterparty", "channel", *(f"context_{index}" for index in self._contexts)]
        ids = {"id": pa.string()} if "id" in self.roles else {}
        return pa.schema(dict.fromkeys(texts, pa.string()) | {"time": pa.timestamp("us"), "amount": pa.float64()} | ids)

    @lazy
    def attribute_schema(self) -> pa.Schema:
        """The ledger's columns of an account in the accounts table."""
        types = {f"attribute_{index}": _ARROW_TYPES[kind] for index, kind in enumerate(self.attributes.values())}
        return pa.schema({"account": pa.string(), "currency": pa.string()} | types)

    @lazy
    def role_columns(self) -> dict[str, str]:
        """The ledger's column for each role of the input, by the name that it has in a table of payments."""
        used = {*self.roles, "currency"} if self.has_currency else set(self.roles) - {"currency"}
        plain = {role: role for role in ("account", "currency", "time", "counterparty", "channel") if role in used}
        return plain | {f"context_{index + 1}": f"context_{index}" for index in self._contexts} | {"amount": "amount"}

    @property
    def _contexts(self) -> range:
        return range(len(self.roles.get("context", ())))

    def align(self, ledger: Ledger, currencies: tuple[str, ...]) -> Ledger:
        """The ledger in the model's terms. A column that it lacks is empty, and a note says so."""
        if "amount" in ledger.roles and self.shares:
            raise WasspropError("the model was fitted on histograms, and takes only --accounts.")
        notes = [
            f"The model learned from a {role}, and none was recognized here. If there is one, give --{role}."
            for role in ("counterparty", "channel", "time")
            if role in self.roles and "amount" in ledger.roles and role not in ledger.roles
        ]
        contexts = {}
        for index, name in enumerate(self.roles.get("context", ())):
            found = find_column(ledger.context_names, name)
            absent = nw.lit(None, nw.String())
            contexts[f"context_{index}"] = nw.col(f"context_{ledger.context_names.index(found)}") if found else absent
        rows = ledger.rows.select(*(c for c in ledger.rows.columns if not c.startswith("context_")), **contexts)
        attributes, lacking = self._attributes(ledger)
        if lacking and self.shares:
            raise WasspropError(f"the accounts file lacks {quoted(lacking)}, which the model was fitted with.")
        if lacking:
            notes.append(
                f"Any account that the model does not know is estimated without {quoted(lacking)}, "
                "which it reads from --accounts."
            )
        if ledger.has_currency != self.has_currency:
            currency = nw.lit(self._only_currency(ledger, currencies), nw.String())
            rows, attributes = (
                rows.with_columns(currency=currency),
                attributes and attributes.with_columns(currency=currency),
            )
            notes.append(
                f"This input names no currency, and is taken to be in the model's: {currencies[0]}."
                if self.has_currency
                else "The model names no currency, and is taken to be in the only one of this input."
            )
        return replace(ledger, rows=rows, attributes=attributes, notes=(*ledger.notes, *notes))

    def _attributes(self, ledger: Ledger) -> tuple[Frame | None, list[str]]:
        """The attributes under the model's names, and those that are missing."""
        if ledger.attributes is None:
            return None, list(self.attributes)
        theirs, columns, lacking = _typed(ledger), {}, []
        for index, (name, kind) in enumerate(self.attributes.items()):
            if (found := find_column(ledger.attribute_names, name)) is None:
                lacking.append(name)
                continue
            column = nw.col(f"attribute_{ledger.attribute_names.index(found)}")
            if theirs[found] != kind and len(ledger.collect(ledger.attributes.filter(~column.is_null()).head(1))):
                raise WasspropError(f'attribute "{found}" is a {theirs[found]} here, and a {kind} in the model.')
            columns[f"attribute_{index}"] = column if theirs[found] == kind else nw.lit(None, _TYPES[kind])
        return ledger.attributes.select("account", "key_hash", "currency", **columns), lacking

    def _only_currency(self, ledger: Ledger, currencies: tuple[str, ...]) -> str:
        """Where just one side names a currency, both must have a single one."""
        if self.has_currency and len(currencies) > 1:
            raise WasspropError(
                f"the model has {len(currencies)} currencies, and this input names none.", "Give --default-currency."
            )
        frames = [frame.select("currency") for frame in (ledger.rows, ledger.attributes) if frame is not None]
        named = ledger.collect(nw.concat(frames).unique().sort("currency"))["currency"].to_pylist()
        if len(named) > 1:
            (column,) = ledger.roles.get("currency", ("COLUMN",))
            raise WasspropError(
                f"this input is in {quoted(named)}, and the model was fitted on amounts without a currency.",
                f'Keep the currency of those with --where "{column}=...", or convert to it with --rates.',
            )
        return currencies[0]


def _typed(ledger: Ledger) -> dict[str, str]:
    schema = ledger.attributes.collect_schema() if ledger.attributes is not None else {}
    return {
        name: next(kind for kind, dtype in _TYPES.items() if isinstance(schema[f"attribute_{index}"], type(dtype)))
        for index, name in enumerate(ledger.attribute_names)
    }
