"""The ledger: every input as clean rows and attributes in one engine, with an account of how they were read."""

import logging
import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.errors import WasspropError
from wassprop.tables.attributes import read_attributes
from wassprop.tables.cells import Workspace
from wassprop.tables.duck import DuckDBEngine
from wassprop.tables.engine import Block, BlockFunction, Engine, Frame, collect_block
from wassprop.tables.reading import Reading
from wassprop.tables.reconciliation import Reconciliation
from wassprop.tables.roles import Roles, expected_names, recognize
from wassprop.tables.sources import fingerprint, open_sources
from wassprop.tables.transactions import read_transactions

__all__ = ["Block", "Ledger", "open_ledger"]

_ROWS = pa.schema(
    {
        "account": pa.string(),
        "currency": pa.string(),
        "draw": pa.int64(),
        "amount": pa.float64(),
        "counterparty": pa.string(),
        "channel": pa.string(),
        "time": pa.timestamp("us"),
    }
)


@dataclass(frozen=True)
class Ledger:
    """Clean input. `dataclasses.replace` may swap `rows` or `attributes` for any frame derived from them.

    `rows` has `account`, `currency` ("" where the data has none), `draw` (a hash of the account, below 2**31),
    `amount` (positive, or null if hidden), `counterparty`, `channel`, `time` and `context_0`...
    `attributes` has `account`, `draw`, `currency` and `attribute_0`..., one row for each account.
    """

    engine: Engine
    rows: Frame
    attributes: Frame | None
    roles: Roles
    attribute_names: tuple[str, ...]
    has_currency: bool
    reconciliation: Reconciliation
    notes: tuple[str, ...]
    inputs: tuple[dict[str, Any], ...]
    excluded_rows: Frame | None
    frame_kind: nw.Implementation

    @property
    def context_names(self) -> tuple[str, ...]:
        return self.roles.get("context", ())

    def record(self) -> dict[str, Any]:
        """How the input was read, ready for JSON."""
        return {
            "roles": {role: list(columns) for role, columns in self.roles.items()},
            "attributes": list(self.attribute_names),
            "has_currency": self.has_currency,
            "reconciliation": asdict(self.reconciliation),
            "notes": list(self.notes),
            "inputs": list(self.inputs),
        }

    def excluded(self) -> pa.Table:
        """The `file`, `row` and `reason` of every transaction left out. Row 1 is the first under the header."""
        if self.excluded_rows is None:
            return pa.schema({"file": pa.string(), "row": pa.int64(), "reason": pa.string()}).empty_table()
        table = self.collect(self.excluded_rows.sort("file", "row"))
        return table.set_column(0, "file", pa.array([item["name"] for item in self.inputs]).take(table["file"]))

    def hide(self, accounts: Iterable[str]) -> "Ledger":
        """The same ledger without these accounts' amounts."""
        keys = pa.array(accounts if isinstance(accounts, pa.Array | pa.ChunkedArray) else list(accounts), pa.string())
        hidden = self.cache(self.lazy(pa.table({"account": keys.unique()})).with_columns(hide=nw.lit(True)))
        rows = self.rows.join(hidden, on="account", how="left")
        return replace(
            self, rows=rows.with_columns(amount=nw.when(nw.col("hide").is_null()).then("amount")).drop("hide")
        )

    def until(self, moment: datetime) -> "Ledger":
        """The same ledger with only the rows up to and including a moment."""
        return replace(self, rows=self.rows.filter(nw.col("time") <= nw.lit(moment, nw.Datetime("us"))))

    def collect(self, frame: Frame) -> pa.Table:
        return self.engine.collect(frame)

    def lazy(self, table: pa.Table) -> Frame:
        return self.engine.lazy(table)

    def cache(self, frame: Frame) -> Frame:
        return self.engine.cache(frame)

    def amount_quantiles(self, levels: Sequence[float] | FloatArray) -> dict[str, tuple[int, FloatArray]]:
        """For each currency with visible amounts, their number and their exact inverse-ECDF quantiles."""
        amounts = self.rows.select("currency", "amount").filter(~nw.col("amount").is_null())
        table = self.collect(amounts.group_by("currency").agg(count=nw.len()).sort("currency"))
        counts = dict(zip(table["currency"].to_pylist(), table["count"].to_pylist(), strict=True))
        # Rounding in level * count must not move a quantile to the next amount.
        ranks = {c: [max(1, math.ceil(level * n * (1 - 1e-14))) for level in levels] for c, n in counts.items()}
        found = self.engine.quantiles(amounts, ranks)
        return {currency: (count, np.array(found[currency])) for currency, count in counts.items()}

    def block(self, rows: Frame, attributes: Frame | None = None) -> Block:
        """Collect rows sorted by account, currency, time and then content, and attributes sorted by account."""
        return collect_block(self.engine, rows, attributes)

    def map_blocks(self, function: BlockFunction, schema: pa.Schema) -> Any:
        """Apply a function to every account once, in blocks of whole accounts, and give tables of this schema.

        On DuckDB the result is an iterator of tables in key order; on Spark, a DataFrame computed on the executors.
        """
        return self.engine.map_blocks(self.rows, self.attributes, function, schema)

    def frame(self, mapped: Any) -> Frame:
        """The result of `map_blocks` as a frame that can be read many times. It uses an iterator up."""
        return self.engine.frame(mapped)

    def native(self, table: pa.Table) -> Any:
        """A table as the kind of frame that went in: pandas, Polars, or else Arrow."""
        if self.frame_kind.is_pandas():
            return table.to_pandas()
        return nw.from_native(table, eager_only=True).to_polars() if self.frame_kind.is_polars() else table


@contextmanager
def open_ledger(transactions: Any, accounts: Any = None, reading: Reading | None = None) -> Iterator[Ledger]:
    """Read transactions (paths or frames, or None) and an accounts table. The ledger's frames last until exit."""
    reading = reading or Reading()
    sources = open_sources(transactions, "transactions", expected_names(reading, "account", "amount"), reading.sheet)
    listings = open_sources(
        accounts, "accounts", expected_names(reading, "account"), None if sources else reading.sheet
    )
    if not sources and not listings:
        raise WasspropError("There is nothing to read.", "Give a file of transactions, or --accounts.")
    roles = recognize(sources, reading) if sources else {}
    everything = [*sources, *listings]
    logging.getLogger(__name__).info(
        "Reading %s", everything[0].name if len(everything) == 1 else f"{len(everything)} tables"
    )
    with ExitStack() as stack:
        engine = DuckDBEngine(reading.threads, reading.memory)
        stack.callback(engine.close)
        space = Workspace(
            engine, reading, Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="wassprop-"))), []
        )
        inputs = stack.enter_context(ThreadPoolExecutor(1)).map(fingerprint, everything)
        read = read_transactions(space, sources, roles) if sources else None
        listed = read_attributes(space, listings[0], roles.get("account", tuple(reading.account))) if listings else None
        currencies = sorted(read.currencies, key=lambda c: (-read.currencies[c], c)) if read else []
        default = reading.default_currency or next(iter(currencies), "")
        attributes = listed and listed.frame.with_columns(
            currency=nw.coalesce("currency", nw.lit(default)) if default or not read else nw.lit("")
        )
        data = everything[0].data
        deps = nw.dependencies
        yield Ledger(
            engine,
            read.rows if read else engine.lazy(_ROWS.empty_table()),
            attributes,
            roles or {"account": listed.key},
            listed.names if listed else (),
            bool(default or (not read and listed.has_currency)),
            read.reconciliation if read else Reconciliation(),
            tuple(space.notes),
            tuple(inputs),
            read.excluded if read else None,
            nw.Implementation.PANDAS
            if deps.is_pandas_dataframe(data)
            else nw.Implementation.POLARS
            if deps.is_polars_dataframe(data)
            else nw.Implementation.PYARROW,
        )
