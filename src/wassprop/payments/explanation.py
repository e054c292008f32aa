"""The comparable payments behind one forecast, in enough detail to rebuild it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray
from wassprop.columns import table_of
from wassprop.errors import WasspropError
from wassprop.history.layout import Layout
from wassprop.history.market import Market
from wassprop.history.payments import Payments
from wassprop.history.pools import SLOTS
from wassprop.history.state import History
from wassprop.payments.inputs import MARKET, OWN, POOLS, Nearest
from wassprop.payments.network import PaymentNetwork
from wassprop.payments.search import PaymentSearch
from wassprop.reading.headers import quoted
from wassprop.settings import Settings

_SHOWN = ("account", "counterparty", "channel", "time", "amount")


@dataclass(frozen=True)
class PaymentDerivation:
    """With sums over the rows of `comparables`, the chance of an amount of at least x is

        above(x) = sum(weight / (1 + (y / center) ** (1 / width))) + sum(repeat * (amount >= x))

    where y = x * max(x / ceiling, 1) ** 4, or above(x / 1.25) / 100 if that is more.
    Rows without an amount are free components, which stand for payments unlike any that came before.
    """

    answer: dict[str, Any]  # the payment's row of the payments
    comparables: pa.Table  # pool, account, counterparty, channel, time, amount, weight, repeat, center, width
    levels: dict[str, float]
    ceiling: float
    exact: bool  # an earlier version may have drawn other comparables among equally near ones


def derive_payment(
    network: PaymentNetwork,
    market: Market,
    layout: Layout,
    settings: Settings,
    payments: pa.Table,
    history: History,
    attributes: FloatArray,
    *,
    row: int,
    file: str | None,
) -> PaymentDerivation:
    """Work a forecast out again, from an account's table of payments, history and attributes, for a row of a file."""
    at = _find(payments, row, file)
    answer = payments.slice(at, 1).to_pylist()[0]
    if answer["expected"] is None:
        raise WasspropError(f"row {row:,} has no forecast: the model has no amount in {answer['currency']}.")
    # The account's other rows take part without their amounts, as they did when they were scored.
    columns = {column: payments[name] for name, column in layout.role_columns.items()}
    asked = Payments.of(table_of(columns, layout.history_schema))
    earlier = history.earlier_amounts(asked)
    search = PaymentSearch.of(asked, earlier, market.whole, np.repeat(attributes[:1], asked.n_accounts, axis=0))
    forecast, nearest = network.forecast(search, np.array([at]))

    parts, table = forecast.components, _comparables(search, nearest, earlier, market.payments, layout)
    free, present = len(parts.weight) - len(table), table["amount"].is_valid().to_numpy()
    table = pa.concat_tables([table, pa.Table.from_pylist([{"pool": "free"}] * free, table.schema)])
    weight, repeat = parts.weight[:, 0].astype(float), np.r_[parts.repeat[:, 0], np.zeros(free)]
    figures = {"weight": weight, "repeat": repeat, "center": np.exp(parts.location[:, 0] + forecast.unit)}
    for name, values in (figures | {"width": parts.width[:, 0].astype(float)}).items():
        table = table.append_column(name, pa.array(values))
    shown = np.flatnonzero(np.r_[present, np.ones(free, dtype=bool)])
    heaviest = shown[np.argsort(-(weight + repeat)[shown], kind="stable")]
    levels = dict(zip(settings.percentile_names, settings.levels, strict=True))
    ceiling = float(np.exp(forecast.ceiling + forecast.unit)[0])
    exact = bool(np.isclose(forecast.moments()[0][0], answer["expected"], rtol=2e-3, atol=0.005))
    return PaymentDerivation(answer, table.take(heaviest), levels, ceiling, exact)


def _comparables(
    search: PaymentSearch, nearest: Nearest, history: Payments, market: Payments, layout: Layout
) -> pa.Table:
    """One row for each slot of each pool, which is empty where the slot is."""
    shown, tables = pa.schema([layout.history_schema.field(name) for name in _SHOWN]), []
    for side, payments, part in ((search.own, history, OWN), (search.market, market, MARKET)):
        rows = np.append(payments.row, -1).take(side.comparables.timeline.source.take(nearest.found[part].ravel()))
        tables.append(payments.table.select(_SHOWN).take(pa.array(rows, mask=rows < 0)).cast(shown))
    table = pa.concat_tables(tables)
    return table.add_column(0, "pool", pa.array(np.repeat(POOLS, SLOTS)[-len(table) :].tolist()))


def _find(payments: pa.Table, row: int, file: str | None) -> int:
    found = pc.equal(payments["row"], row)
    places = np.flatnonzero(found if file is None else pc.and_(found, pc.equal(payments["file"], file)))
    if len(places) > 1:
        files = payments["file"].take(places).to_pylist()
        raise WasspropError(f"this account has a row {row:,} in each of {quoted(files)}.", "Choose one with --file.")
    if not len(places):
        rows = [f"{each['row']:,} of {each['file']}" for each in payments.select(["file", "row"])[:3].to_pylist()]
        raise WasspropError(
            f"no payment of this account was forecast in row {row:,}{f' of {file}' if file else ''}.",
            f"Its rows include {'; '.join(rows)}."
            if rows
            else "reconstruct forecasts hidden amounts, and predict all.",
        )
    return int(places[0])
