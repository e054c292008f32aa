"""The state: what a model knows of past payments, apart from anything learned.

It has each account's kept payments and attributes, exact sums of the payments that were dropped, and the market. Rows
can be added to it without learning, and in any number of steps give the same state as at once.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.columns import as_numbers, columns_of, table_of
from wassprop.engines.blocks import Block
from wassprop.engines.engine import Engine, Frame, collect_block
from wassprop.engines.ledger import Ledger
from wassprop.history import market_sample, sums
from wassprop.history.by_account import ByAccount, InMemory
from wassprop.history.codes import Index
from wassprop.history.layout import Layout
from wassprop.history.market import Market
from wassprop.history.payments import Payments, account_codes
from wassprop.history.retention import kept
from wassprop.lazy import lazy


@dataclass(frozen=True)
class History:
    """What a state has of some accounts, in order of account."""

    kept: pa.Table  # payments, hidden ones included
    dropped: pa.Table  # the `SUMS` of all others
    attributes: pa.Table

    @staticmethod
    def schemas(layout: Layout) -> dict[str, pa.Schema]:
        return {"history": layout.history_schema, "dropped": sums.SUMS, "attributes": layout.attribute_schema}

    @classmethod
    def of(cls, block: Block, payments: Payments, layout: Layout) -> "History":
        """From a block and its `payments`."""
        rows, dropped, stay = block.rows, sums.SUMS.empty_table(), kept(payments)
        if not stay.all():
            rows, dropped = rows.filter(stay), sums.sums_of(rows.filter(~stay))
        listed = layout.attribute_schema.empty_table() if block.attributes is None else block.attributes
        history = table_of(columns_of(rows), layout.history_schema)
        return cls(history, dropped, table_of(columns_of(listed), layout.attribute_schema))

    @classmethod
    def among(cls, tables: Mapping[str, pa.Table]) -> "History":
        return cls(tables["history"], tables["dropped"], tables["attributes"])

    @property
    def tables(self) -> dict[str, pa.Table]:
        return {"history": self.kept, "dropped": self.dropped, "attributes": self.attributes}

    def for_explanations(self) -> "History":
        """Without the ids and the numeric attributes, which no explanation reads."""
        texts = [field.name for field in self.attributes.schema if field.type == pa.string()]
        kept = self.kept.select([name for name in self.kept.column_names if name != "id"])
        attributes = table_of(columns_of(self.attributes.select(texts)), self.attributes.schema)
        return History(table_of(columns_of(kept), self.kept.schema), self.dropped, attributes)

    @lazy
    def payments(self) -> Payments:
        return Payments.of(self.kept)

    def earlier_amounts(self, accounts: Payments) -> Payments:
        """The kept payments with an amount, of the accounts that some other payments have."""
        own = self.payments.aligned(accounts.account, accounts.currency)
        return own.where(own.visible)

    def largest(self, visible: Payments) -> FloatArray:
        """Each account's largest amount, kept or dropped, given its `visible` payments. It is 0 without any."""
        largest, at = np.zeros(visible.n_accounts), Index(visible.account).find(account_codes(self.dropped)[0])
        np.maximum.at(largest, visible.owner, visible.amount)
        np.fmax.at(largest, at[at >= 0], as_numbers(self.dropped["greatest"])[at >= 0])
        return largest

    def exact(self, key: str) -> pa.Table:
        """The `SUMS` of all payments that there have been, for each "counterparty" or each "day"."""
        return sums.by(sums.merged([sums.sums_of(self.kept), self.dropped]), key)


@dataclass(frozen=True)
class State:
    layout: Layout
    market: Market
    tables: Mapping[str, ByAccount | InMemory]  # as a `History` names them

    @classmethod
    def empty(cls, layout: Layout) -> "State":
        tables = {name: InMemory(schema.empty_table()) for name, schema in History.schemas(layout).items()}
        return cls(layout, Market(Block.of(market_schema(layout).empty_table(), None).rows), tables)

    def of(self, accounts: pa.Array) -> History:
        return History.among({name: table.of(accounts) for name, table in self.tables.items()})

    def whole(self) -> History:
        return History.among({name: table.read(table.schema.names) for name, table in self.tables.items()})

    def added(self, ledger: Ledger) -> "State":
        """With the rows of a ledger in the same layout. An account that it lists gets the attributes given there."""
        engine, layout, before = ledger.engine, self.layout, self.whole()
        rows, attributes = self.frames(engine, before)
        rows = nw.concat([rows, _like(rows, ledger.rows)])
        if ledger.attributes is not None:
            known = _frame(engine, before.attributes)
            attributes = nw.concat(
                [known.join(ledger.attributes, on="account", how="anti"), _like(known, ledger.attributes)]
            )
        outputs = engine.blocks(rows, attributes, pa.table).map(
            lambda block: History.of(block, Payments.of(block.rows), layout).tables, History.schemas(layout)
        )
        tables = {name: output.local().rows for name, output in outputs.items()}
        tables["dropped"] = sums.merged([before.dropped, tables["dropped"]])

        sample = _frame(engine, self.market.sample.cast(market_schema(layout)))
        counts = nw.concat([_counts(rows), _frame(engine, sums.by(before.dropped, "counterparty")).select(_COUNTS)])
        market = _drawn(engine, nw.concat([sample, ledger.rows.select(sample.columns)]), counts, layout)
        return State(layout, market, {name: InMemory(table) for name, table in tables.items()})

    @staticmethod
    def frames(engine: Engine, history: History) -> tuple[Frame, Frame | None]:
        """The kept payments and any attributes, as a ledger has them."""
        return _frame(engine, history.kept), _frame(engine, history.attributes) if len(history.attributes) else None


_COUNTS = ["key_hash", "currency", "counterparty", "amounts"]


def market_schema(layout: Layout) -> pa.Schema:
    return pa.schema(field for field in layout.history_schema if field.name != "id")


def market_of(ledger: Ledger, layout: Layout) -> Market:
    """That of a state which has only this ledger's rows."""
    return _drawn(ledger.engine, ledger.rows, _counts(ledger.rows), layout)


def _drawn(engine: Engine, rows: Frame, counts: Frame, layout: Layout) -> Market:
    with engine.releasing():
        sample = market_sample.draw_market(engine, rows, counts, market_sample.MARKET_ROWS)
        return Market(collect_block(engine, sample.select(market_schema(layout).names), None).rows)


def _like(model: Frame, frame: Frame) -> Frame:
    """The frame with the columns of another. Any that it lacks is empty."""
    present = frame.collect_schema().names()
    return frame.select(
        nw.col(name) if name in present else nw.lit(None, kind).alias(name)
        for name, kind in model.collect_schema().items()
    )


def _counts(rows: Frame) -> Frame:
    return rows.with_columns(amounts=(~nw.col("amount").is_null()).cast(nw.Int64)).select(_COUNTS)


def _frame(engine: Engine, table: pa.Table) -> Frame:
    return engine.with_key_hash(engine.lazy(table))
