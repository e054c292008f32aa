"""One payment from plain values, as the row that a file with it alone would give."""

from collections.abc import Collection, Mapping
from datetime import date, datetime
from typing import Any

import pyarrow as pa

from wassprop.columns import matrix
from wassprop.engines.engine import key_hash_of
from wassprop.errors import WasspropError
from wassprop.history.accounts import Accounts
from wassprop.history.payments import Payments
from wassprop.model.model import Model
from wassprop.model.scoring import Fitted
from wassprop.options import POSITIVE
from wassprop.payments.table import forecast_columns
from wassprop.reading.clocks import local_clock
from wassprop.reading.headers import find_column, quoted
from wassprop.reading.workspace import NULLS


def forecast_one(fitted: Fitted, roles: Mapping[str, Any], context: Mapping[str, Any]) -> dict[str, Any]:
    model, state = fitted.model, fitted.state
    forecaster, row = model.require_forecaster(), _row(model, roles, context)
    asked, key = Payments.of(pa.Table.from_pylist([row], model.layout.history_schema)), pa.array([row["account"]])
    account = Accounts(model.scale, pa.table({"key_hash": [key_hash_of(row["account"])]}), asked)
    stored = fitted.answers["profiles"].of(key, [*model.layout.keys, "reason", "_attributes"])
    reasons = [found["reason"] for found in stored.to_pylist() if found.get("currency", "") == row["currency"]]
    attributes = matrix(stored["_attributes"])[:1] if len(stored) else model.attributes(account)

    history = Payments.of(state.tables["history"].of(key)).aligned(asked.account, asked.currency)
    history, levels = history.where(history.visible), model.settings.levels
    forecasts = forecaster.payments.forecasts(asked, history, state.market, attributes, levels)
    trusted = model.trusted(account, pa.array(reasons or [None], pa.string()))
    figures = pa.table(forecast_columns(forecasts, trusted, model.settings)).to_pylist()[0]
    return {name: row[column] for name, column in model.layout.role_columns.items()} | figures


def _row(model: Model, roles: Mapping[str, Any], context: Mapping[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {name: _text(roles[name]) for name in ("account", "counterparty", "channel")}
    if row["account"] is None:
        raise WasspropError("a payment needs an account.")
    names = model.layout.roles.get("context", ())
    if not isinstance(context, Mapping):
        raise WasspropError("context must map columns to values.", 'Give it as context={"COLUMN": value}.')
    for name, value in context.items():
        if (found := find_column(names, name)) is None:
            raise WasspropError(f'the model has no context "{name}".', f"It has {quoted(names) or 'none'}.")
        row[f"context_{names.index(found)}"] = _text(value)
    row |= {
        "currency": _currency(model, _text(roles["currency"])),
        "time": _time(roles["time"], roles["time_zone"]),
        "amount": None if _empty(roles["amount"]) else POSITIVE.check("amount", roles["amount"]),
    }
    # A role that the model was fitted without plays no part, as in `predict`.
    used = {"currency", *model.layout.role_columns.values()}
    return {name: row.get(name) if name in used else None for name in model.layout.history_schema.names}


def _empty(value: Any) -> bool:
    """None, NaN and NaT, or pandas' NA, which cannot say whether it equals itself."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def _text(value: Any) -> str | None:
    """As a cell is read: NaN is empty, and 4711.0 is 4711."""
    if isinstance(value, Collection) and not isinstance(value, str):
        raise WasspropError(
            f"forecast takes single values, not a {type(value).__name__}.",
            "Spell a compound key as it is in the results. For many payments, use predict.",
        )
    if _empty(value) or str(value).strip() in NULLS:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip() or None


def _currency(model: Model, given: str | None) -> str:
    currencies = model.scale.currencies
    if given is None and len(currencies) > 1:
        raise WasspropError(f"the model has the currencies {quoted(currencies)}.", "Name one with currency=.")
    if given is None or not model.layout.has_currency:
        return currencies[0]
    return next((known for known in currencies if known.upper() == given.upper()), given)


def _time(value: Any, zone: str | None) -> datetime | None:
    if _empty(value):
        return None
    try:
        time = datetime.fromisoformat(value.isoformat() if isinstance(value, date) else str(value))
        if time.year < 1000:  # a placeholder, which is not read from a file either
            raise ValueError(value)
        return local_clock(time, zone)
    except (ValueError, OverflowError):
        raise WasspropError(f"time must be a date, a datetime or ISO 8601 text, not {value!r}.") from None
