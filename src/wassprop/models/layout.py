"""The columns that a model was fitted on, and how to line up a later ledger with them."""

from dataclasses import dataclass, replace

import narwhals as nw

from wassprop.errors import WasspropError
from wassprop.tables.headers import find_column, quoted
from wassprop.tables.ledger import Ledger

_TYPES = {"text": nw.String(), "number": nw.Float64(), "date": nw.Datetime("us")}


@dataclass(frozen=True)
class Layout:
    roles: dict[str, tuple[str, ...]]
    attributes: dict[str, str]  # the user's name and the type of each
    shares: tuple[str, ...]  # the ledger's names for the columns of a histogram
    has_currency: bool

    @classmethod
    def of(cls, ledger: Ledger, shares: tuple[str, ...]) -> "Layout":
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
    def labels(self) -> dict[str, str]:
        """The user's name for each of the ledger's descriptive columns."""
        labels = {role: " + ".join(self.roles[role]) for role in ("channel", "counterparty") if role in self.roles}
        labels |= {f"context_{index}": name for index, name in enumerate(self.roles.get("context", ()))}
        return labels | {f"attribute_{index}": name for index, name in enumerate(self.attributes)}

    def align(self, ledger: Ledger) -> Ledger:
        """The ledger with the model's contexts and attributes, in the model's order. Missing attributes are gaps."""
        if ledger.has_currency and not self.has_currency and "currency" in ledger.roles:
            raise WasspropError(
                f"these transactions name their currency in {quoted(ledger.roles['currency'])}, and the model's had none.",
                "Fit the model again with --default-currency.",
            )
        contexts = {}
        for index, name in enumerate(self.roles.get("context", ())):
            found = find_column(ledger.context_names, name)
            absent = nw.lit(None, nw.String())
            contexts[f"context_{index}"] = nw.col(f"context_{ledger.context_names.index(found)}") if found else absent
        rows = ledger.rows.select(*(c for c in ledger.rows.columns if not c.startswith("context_")), **contexts)
        if ledger.attributes is None:
            return replace(ledger, rows=rows)
        theirs, columns = _typed(ledger), {}
        for index, (name, kind) in enumerate(self.attributes.items()):
            found = find_column(ledger.attribute_names, name)
            if found is None:
                continue
            column = nw.col(f"attribute_{ledger.attribute_names.index(found)}")
            if theirs[found] == kind:
                columns[f"attribute_{index}"] = column
            elif len(ledger.collect(ledger.attributes.filter(~column.is_null()).head(1))):
                raise WasspropError(f'attribute "{found}" is a {theirs[found]} here, and a {kind} in the model.')
        return replace(ledger, rows=rows, attributes=ledger.attributes.select("account", "draw", "currency", **columns))


def _typed(ledger: Ledger) -> dict[str, str]:
    schema = ledger.attributes.collect_schema() if ledger.attributes is not None else {}
    return {
        name: next(kind for kind, dtype in _TYPES.items() if schema[f"attribute_{index}"] == type(dtype))
        for index, name in enumerate(ledger.attribute_names)
    }
