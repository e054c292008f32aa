"""Evidence: what visible accounts pay each counterparty and in each category, summed on the engine by fold.

An account reads the evidence of the other folds. Leaving out the account alone would not do, since a learner reads
its amounts back from the gap. All sums are of whole numbers, so every engine gives the same in any order of rows.
"""

from dataclasses import dataclass
from typing import TypeVar

import narwhals as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.features.folds import FOLDS, HELD_OUT, NO_FOLD, fold_of
from wassprop.features.lookup import Entries, Lookup, sorted_codes
from wassprop.tables.engine import Frame
from wassprop.tables.ledger import Ledger
from wassprop.transport.scale import N_ANCHORS, Scale

# The columns of a lookup: the weight of the evidence, then weighted sums over the lenders and over their payments.
WEIGHT = 0
LENDER_CDF = slice(1, 4)
LENDER_SCORE = 4
SCORE = 5
SQUARE = 6
CDF = slice(7, 7 + N_ANCHORS)
N_SUMS = CDF.stop

SCORE_LIMIT = 4.0
UNIT = 4096
_MOST_KEYS = 100_000
# A lender counts by the square root of its rows, and less again once it has more rows than this in all.
_HUB_ROWS = 1000
_SEPARATOR = "\x1f"

Rows = TypeVar("Rows", nw.DataFrame[pa.Table], Frame)


@dataclass(frozen=True)
class Categories:
    """The categorical columns that repeat enough to learn from; the `coarse` ones together make a payment's kind."""

    columns: tuple[str, ...]
    coarse: tuple[str, ...]
    counterparty: bool

    @classmethod
    def of(cls, rows: pa.Table) -> "Categories":
        names = [name for name in rows.column_names if name in ("channel", "currency") or name.startswith("context_")]
        distinct = {name: len(rows[name].unique()) for name in names}
        columns = tuple(name for name in names if 1 < distinct[name] <= max(len(rows) / 2, 2))
        coarse = tuple(name for name in columns if distinct[name] <= min(len(rows) / 20, 1000))
        return cls(columns, coarse, rows["counterparty"].null_count < len(rows))

    @property
    def keys(self) -> dict[str, tuple[str, ...]]:
        """The name of each table of evidence, and the columns that make its key."""
        payee = ("counterparty",) if self.counterparty else ()
        keys = {name: (name,) for name in (*self.columns, *payee)}
        return keys | {"kind": self.coarse, "pair": (*payee, *self.coarse), "graded": (*payee, *self.coarse, "grade")}


def keyed(rows: Rows, columns: tuple[str, ...]) -> Rows:
    """Add `key`, the columns as one text: the same on the engine, which sums by it, and on a block that looks it up."""
    parts = [nw.col(name).cast(nw.String).fill_null("") for name in columns or ("currency",)]
    return rows.with_columns(key=nw.concat_str(parts, separator=_SEPARATOR) if len(parts) > 1 else parts[0])


@dataclass(frozen=True)
class Evidence:
    tables: dict[str, Lookup]
    payers: FloatArray  # for each key of the counterparty table, hidden accounts included
    folds: int  # how many lend


@dataclass(frozen=True)
class Gathered:
    """Evidence as it comes from the engine, from which any fold can still be left out."""

    entries: dict[str, Entries]
    payers: FloatArray

    def evidence(self, *, held_out: bool) -> Evidence:
        hidden_fold = HELD_OUT if held_out else NO_FOLD
        tables = {name: part.lookup(UNIT, hidden_fold) for name, part in self.entries.items()}
        return Evidence(tables, self.payers, FOLDS - held_out)


def gather(ledger: Ledger, scale: Scale, categories: Categories, seed: int) -> Gathered:
    """Sum the evidence of all rows."""
    cells = ledger.cache(_weighted(ledger.cache(_cells(ledger, scale, categories)), scale, categories, seed))
    entries: dict[tuple[str, ...], Entries] = {}
    payers = np.zeros(1)
    for columns in dict.fromkeys(categories.keys.values()):
        sums = [f"sum_{index}" for index in range(SCORE if "grade" in columns else N_SUMS)]
        totals = cells.group_by(*(columns or ["currency"]), "fold").agg(nw.col("payers", *sums).sum().cast(nw.Int64))
        table = _commonest(ledger, keyed(totals, columns).select("key", "fold", "payers", *sums))
        keys, key = sorted_codes(table["key"])
        order = np.lexsort((table["fold"].to_numpy(), key))
        matrix = np.column_stack([table[name].to_numpy() for name in sums])
        entries[columns] = Entries(keys, key[order], table["fold"].to_numpy()[order], matrix[order])
        if columns == ("counterparty",):
            payers = np.bincount(key, table["payers"].to_numpy(), len(keys) + 1) / UNIT
    return Gathered({name: entries[columns] for name, columns in categories.keys.items()}, payers.astype(np.float32))


def _cells(ledger: Ledger, scale: Scale, categories: Categories) -> Frame:
    """One row for each account, counterparty, set of categories and grade: the number of anchors below the amount."""
    limits = np.sort(scale.edges[:, scale.anchors + 1], axis=1)
    center, spread = scale.standard
    anchors = {f"anchor_{index}": column for index, column in enumerate(limits.T)}
    money = pa.table({"currency": scale.currencies, "center": center, "spread": spread, **anchors})
    amount = nw.col("amount")
    score = ((amount.log() - nw.col("center")) / nw.col("spread")).clip(-SCORE_LIMIT, SCORE_LIMIT)
    rows = ledger.rows.join(ledger.lazy(money), on="currency", how="left").with_columns(
        grade=sum((amount > nw.col(name)).cast(nw.Int32) for name in anchors),
        score=nw.when(~amount.is_null()).then(_whole(score * 64)).otherwise(0),
    )
    key = dict.fromkeys(["account", "currency", "draw", "counterparty", *categories.columns, "grade"])
    return rows.group_by(*key).agg(
        rows=nw.len(),
        amounts=amount.count(),
        score=nw.col("score").sum().cast(nw.Int64),
        square=(nw.col("score") * nw.col("score")).sum().cast(nw.Int64),
    )


def _weighted(cells: Frame, scale: Scale, categories: Categories, seed: int) -> Frame:
    """Each cell's terms of the sums."""
    amounts, account = nw.col("amounts").cast(nw.Float64), ["account", "currency"]
    below = [nw.col("grade").fill_null(0) <= int(rank) for rank in np.argsort(np.argsort(scale.anchors))]
    lenders = cells.group_by(account).agg(
        lender_amounts=amounts.sum(),
        lender_score=nw.col("score").sum().cast(nw.Float64) / 64,
        **{f"lender_{index}": (amounts * test.cast(nw.Int32)).sum() for index, test in enumerate(below[:3])},
    )
    pair = list(dict.fromkeys([*account, "counterparty", *categories.coarse]))
    cells = cells.with_columns(pair_amounts=amounts.sum().over(pair), pair_rows=nw.col("rows").sum().over(pair))
    lent = nw.col("lender_amounts").clip(lower_bound=1)
    each = UNIT / (nw.col("pair_amounts").clip(lower_bound=1) * (lent / _HUB_ROWS).clip(lower_bound=1)).sqrt()
    weight = nw.col("each") * amounts
    terms = [
        weight,
        *(weight * nw.col(f"lender_{name}") / lent for name in (0, 1, 2, "score")),
        nw.col("each") * nw.col("score") / 64,
        nw.col("each") * nw.col("square") / 64**2,
        *(weight * test.cast(nw.Int32) for test in below),
    ]
    return (
        cells.join(lenders, on=account)
        .with_columns(each=each)
        .select(
            *dict.fromkeys(["currency", "counterparty", *categories.columns, "grade"]),
            fold=fold_of(nw.col("draw"), seed).cast(nw.Int32),
            payers=_whole(UNIT * nw.col("rows").cast(nw.Float64) / nw.col("pair_rows")),
            **{f"sum_{index}": _whole(term) for index, term in enumerate(terms)},
        )
    )


def _commonest(ledger: Ledger, entries: Frame) -> pa.Table:
    """Collect the entries of the keys with the most payers, so that the driver and the model stay small."""
    entries = ledger.cache(entries)
    if ledger.collect(entries.select(count=nw.len()))["count"][0].as_py() > _MOST_KEYS:
        totals = ledger.cache(entries.group_by("key").agg(total=nw.col("payers").sum().cast(nw.Int64)))
        ranked = ledger.collect(totals.select("total").sort("total", descending=True).head(_MOST_KEYS + 1))["total"]
        if len(ranked) > _MOST_KEYS:
            entries = entries.join(totals.filter(nw.col("total") > ranked[-1].as_py()), on="key", how="semi")
    return ledger.collect(entries)


def _whole(value: nw.Expr) -> nw.Expr:
    return value.round().cast(nw.Int64)
