"""The ledger: every input as clean rows and attributes in one engine, with an account of how they were read."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.access import Access
from wassprop.arrays import FloatArray
from wassprop.engines.blocks import Block, Blocks
from wassprop.engines.engine import Engine, Frame, collect_block, moment
from wassprop.engines.kinds import FrameKind
from wassprop.engines.output import LocalOutput, Output
from wassprop.engines.quantiles import amount_quantiles
from wassprop.engines.reconciliation import Reconciliation
from wassprop.errors import WasspropError

_NO_SEGMENT = "(none)"
_EXCLUDED = pa.schema({"file": pa.string(), "row": pa.int64(), "reason": pa.string()})


Roles = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class CaseLabels:
    """`frame` says which are `bad`, of payments by `file` and `row` or of each `account`. The others are unknown."""

    column: str
    frame: Frame

    @property
    def of_accounts(self) -> bool:
        return "account" in self.frame.columns


@dataclass(frozen=True)
class Contents:
    """The part of a ledger that comes from the data."""

    rows: Frame
    attributes: Frame | None
    roles: Roles
    attribute_names: tuple[str, ...]
    has_currency: bool
    reconciliation: Reconciliation
    excluded_rows: Frame | None
    segment_votes: Frame | None
    labels: CaseLabels | None
    unused: dict[str, dict[str, int]]  # the columns without a role that have few values, and the rows with each


@dataclass(frozen=True)
class Ledger(Contents):
    """Clean input. `dataclasses.replace` may swap `rows` or `attributes` for any frame derived from them.

    `rows` has `account`, `currency` ("" where the data has none), `key_hash` (of the account, below `KEY_HASHES`),
    `amount` (positive, or null if hidden), `counterparty`, `channel`, `time`, `context_0`..., and the row's place:
    its `file`, as an index into `inputs`, and its `row` there. With the role `id`, it has that too, as text.
    `attributes` has `account`, `key_hash`, `currency` and `attribute_0`..., one row for each account.
    `native` turns an Arrow table into the kind of frame that went in, and outlives the ledger.
    """

    engine: Engine
    notes: tuple[str, ...]
    cautions: dict[str, float]  # each with the share of the accounts or the money that it touches
    found: dict[str, str]  # the sign, decimal mark and date order that the data showed, as reading options
    inputs: tuple[dict[str, Any], ...]
    access: Access
    native: FrameKind

    @classmethod
    def of_frames(
        cls,
        engine: Engine,
        rows: Frame,
        attributes: Frame | None,
        roles: Roles,
        names: tuple[str, ...],
        has_currency: bool,
    ) -> "Ledger":
        """Rows that are clean already, and come from no file. `names` are those of the attributes."""
        contents = Contents(rows, attributes, roles, names, has_currency, Reconciliation(), None, None, None, {})
        return cls(
            **vars(contents),
            engine=engine,
            notes=(),
            cautions={},
            found={},
            inputs=(),
            access=Access(),
            native=pa.table,
        )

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
            "unused": self.unused,
            "notes": list(self.notes),
            "cautions": list(self.cautions),
            "caution_shares": list(self.cautions.values()),
            "inputs": list(self.inputs),
        }

    def excluded(self) -> Output:
        """The `file`, `row`, any `id`, and `reason` of every row left out. Row 1 is the first under the header."""
        schema = _EXCLUDED.insert(2, pa.field("id", pa.string())) if "id" in self.roles else _EXCLUDED
        if self.excluded_rows is None:
            return LocalOutput(schema.empty_table(), self.native)
        names = self.lazy(pa.table({"file": range(len(self.inputs)), "name": [item["name"] for item in self.inputs]}))
        rows = self.excluded_rows.join(names, on="file").with_columns(file="name").select(schema.names)
        return self.engine.keep(rows, schema, ["file", "row"], self.native)

    @cached_property
    def daily(self) -> pa.Table:
        """For each `currency` and `day`: the `first` and `last` time, and the `rows`, `amounts` and `money`."""
        time, amount = nw.col("time"), nw.col("amount")
        groups = self.rows.select("currency", time, amount, day=time.dt.date()).group_by("currency", "day")
        return self.collect(
            groups.agg(first=time.min(), last=time.max(), rows=nw.len(), amounts=amount.count(), money=amount.sum())
        )

    @cached_property
    def days(self) -> pa.Table:
        """The same for each day, in order and without money. Rows without a time are a day of their own, the last."""
        groups = nw.from_native(self.daily, eager_only=True).group_by("day")
        days = groups.agg(nw.col("first").min(), nw.col("last").max(), nw.col("rows", "amounts").sum())
        return days.to_native().sort_by("first")

    def segments(self) -> Frame:
        """Each `account` that has a `segment`: the accounts file's, or else the commonest in its rows."""
        if self.segment_votes is None:
            raise WasspropError("The accounts have no segment.", "Name its column with --segment.")
        votes = self.segment_votes.drop_nulls("segment").group_by("account", "segment").agg(nw.col("votes").sum())
        winners = votes.filter(nw.col("votes") == nw.col("votes").max().over("account"))
        return winners.group_by("account").agg(nw.col("segment").min())

    def segments_of(self, accounts: pa.ChunkedArray) -> np.ndarray:
        """The segment of each of these accounts, or "(none)"."""
        wanted = self.lazy(pa.table({"account": accounts.unique()}))
        found = self.collect(self.segments().join(wanted, on="account", how="semi"))
        labels = found["segment"].take(pc.index_in(accounts, found["account"].combine_chunks()))
        return np.array(labels.fill_null(_NO_SEGMENT).to_pylist())

    def with_segments(self) -> "Ledger":
        """The same ledger, whose rows also have their account's `segment` and whether all its amounts are `unseen`."""
        rows = self.rows.join(self.segments(), on="account", how="left")
        rows = rows.with_columns(nw.col("segment").fill_null(_NO_SEGMENT))
        unseen = (
            rows.group_by("segment").agg(shown=nw.col("amount").count()).select("segment", unseen=nw.col("shown") == 0)
        )
        return replace(self, rows=self.cache(rows.join(unseen, on="segment")))

    def hide(self, accounts: Iterable[str]) -> "Ledger":
        """The same ledger without these accounts' amounts."""
        keys = pa.array(accounts if isinstance(accounts, pa.Array | pa.ChunkedArray) else list(accounts), pa.string())
        hidden = self.cache(self.lazy(pa.table({"account": keys.unique()})).with_columns(hide=nw.lit(True)))
        rows = self.rows.join(hidden, on="account", how="left")
        return replace(
            self, rows=rows.with_columns(amount=nw.when(nw.col("hide").is_null()).then("amount")).drop("hide")
        )

    def until(self, time: datetime) -> "Ledger":
        """The same ledger with only the rows up to and including a moment."""
        return replace(self, rows=self.rows.filter(nw.col("time") <= moment(time)))

    def after(self, time: datetime) -> "Ledger":
        """The same ledger with only the rows that `until` leaves out for being later."""
        return replace(self, rows=self.rows.filter(nw.col("time") > moment(time)))

    def collect(self, frame: Frame) -> pa.Table:
        return self.engine.collect(frame)

    def lazy(self, table: pa.Table) -> Frame:
        return self.engine.lazy(table)

    def cache(self, frame: Frame) -> Frame:
        return self.engine.cache(frame)

    def amount_quantiles(self, levels: Sequence[float] | FloatArray) -> dict[str, tuple[int, FloatArray]]:
        """For each currency with visible amounts, their number and their exact inverse-ECDF quantiles."""
        return amount_quantiles(self.engine, self.rows, levels)

    def block(self, rows: Frame, attributes: Frame | None = None) -> Block:
        """Collect rows sorted by account, currency, time and then content, and attributes sorted by account."""
        return collect_block(self.engine, rows, attributes)

    def blocks(self) -> Blocks:
        """Every account once, in blocks of whole accounts."""
        return self.engine.blocks(self.rows, self.attributes, self.native)
