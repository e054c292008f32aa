"""Cross-fitted target encoding: what visible accounts pay each counterparty and in each category, summed by fold.

An account reads the sums of the other folds. Leaving out the account alone would not do, since a learner reads its
amounts back from the gap. All sums are of whole numbers, so every engine gives the same in any order of rows. They are
held as floats, which engines add faster, and exactly up to a hundred million rows for one key and fold.
"""

from dataclasses import dataclass, replace

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray, IntArray
from wassprop.engines.engine import Frame
from wassprop.engines.ledger import Ledger
from wassprop.history.codes import GAP, Index, joint, numbered, text_codes
from wassprop.history.payments import Payments, category_names
from wassprop.learning.cross_fitting import FOLDS, HELD_OUT, NO_FOLD, fold_of
from wassprop.profiles.features.lookup import Entries, FoldSums
from wassprop.profiles.features.sums import CDF, N_LENDER_SUMS, N_SUMS, WEIGHT
from wassprop.runs import changes, runs_of
from wassprop.threads import in_parallel
from wassprop.transport.scale import N_ANCHORS, N_MIDDLE, Scale

SCORE_LIMIT = 4.0
N_GRADES = N_ANCHORS + 1
# Terms are whole multiples of 1 / _FINE, and weighted terms of 1 / UNIT.
_FINE = 2**10
UNIT = 2**22
_MOST_KEYS = 100_000
# A lender counts by the square root of its rows, and less again once it has more rows than this in all.
_BUSY_ROWS = 1000


@dataclass(frozen=True)
class Categories:
    """The categorical columns that repeat enough to learn from; the `coarse` ones make a payment's combination."""

    columns: tuple[str, ...]
    coarse: tuple[str, ...]
    counterparty: bool

    @classmethod
    def of(cls, payments: Payments) -> "Categories":
        names, rows = ["currency", *category_names(payments.table.schema)], len(payments)
        distinct = {name: numbered(payments.codes(name)).max() + 1 for name in names}
        columns = tuple(name for name in names if 1 < distinct[name] <= max(rows / 2, 2))
        coarse = tuple(name for name in columns if distinct[name] <= min(rows / 20, 1000))
        return cls(columns, coarse, bool((payments.counterparty != GAP).any()))

    @property
    def keys(self) -> dict[str, tuple[str, ...]]:
        """The name of each table of sums, and the columns that make its key."""
        payee = ("counterparty",) if self.counterparty else ()
        keys = {name: (name,) for name in (*self.columns, *payee)}
        return keys | {"combination": self.coarse or ("currency",), "pair": (*payee, *self.coarse) or ("currency",)}


@dataclass(frozen=True)
class TargetEncoding:
    tables: dict[str, FoldSums]
    graded: FoldSums  # the lenders' sums, by `N_GRADES * pair + grade`: the number of anchors below an amount
    payers: FloatArray  # (counterparties, folds): the accounts outside each fold that pay it, hidden ones included
    folds: int  # how many lend
    seed: int  # of the folds


@dataclass(frozen=True)
class TargetSums:
    """The sums as they come from the engine, from which the held-out fold can still be left out."""

    entries: dict[str, Entries]
    graded: Entries
    payers: FloatArray
    seed: int

    def encoding(self, *, held_out: bool) -> TargetEncoding:
        hidden = HELD_OUT if held_out else NO_FOLD
        tables = {name: part.lookup(UNIT, hidden) for name, part in self.entries.items()}
        return TargetEncoding(
            tables, self.graded.lookup(UNIT, hidden, N_GRADES), self.payers, FOLDS - held_out, self.seed
        )


def gather(ledger: Ledger, scale: Scale, categories: Categories, seed: int) -> TargetSums:
    """Sum all rows."""
    pair, weight = categories.keys["pair"], nw.col("weight")
    lenders = [nw.lit(_FINE), *(nw.col(f"lender_{index}") for index in range(N_MIDDLE + 1))]
    below = [nw.col(f"below_{index}") for index in range(N_ANCHORS)]
    terms = [*(nw.col("amounts") * term for term in lenders), nw.col("score"), nw.col("square")]
    terms += [count * _FINE for count in below]
    by_grade = [below[anchor] * term for anchor in np.argsort(scale.anchors) for term in lenders[1:]]

    entries: dict[tuple[str, ...], Entries] = {}
    payers = np.zeros((1, FOLDS))
    with ledger.engine.releasing():
        cells = ledger.cache(_weighted(ledger.cache(_cells(ledger, scale, categories)), seed))
        crowded = ledger.collect(cells.select(count=nw.len()))["count"][0].as_py() > _MOST_KEYS
        for columns in dict.fromkeys(categories.keys.values()):
            wanted = terms + by_grade * (columns == pair)
            sums = {f"sum_{index}": (weight * term).sum() for index, term in enumerate(wanted)}
            kept = _commonest(ledger, cells, list(columns)) if crowded else cells
            counts = {"payers": nw.col("key_hash").n_unique()} if columns == ("counterparty",) else {}
            table = ledger.collect(kept.group_by(*columns, "fold").agg(**counts, **sums))
            # Keys stand in the order of their text, which then decides among equally usual counterparties.
            order = pc.sort_indices(table, [(name, "ascending") for name in (*columns, "fold")]).to_numpy()
            codes = joint(*(text_codes(table[name]) for name in columns))[order]
            keys, key, fold = Index(codes[changes(codes)]), runs_of(codes), table["fold"].to_numpy()[order]
            entries[columns] = Entries(keys, key, fold, _matrix(table.select(list(sums)), order))
            if counts:
                payers = np.zeros((len(keys) + 1, FOLDS))
                payers[key, fold] = table["payers"].to_numpy()[order]
    graded = _graded(entries[pair], scale)
    entries[pair] = replace(entries[pair], sums=entries[pair].sums[:, :N_SUMS])
    tables = {name: entries[columns] for name, columns in categories.keys.items()}
    others = payers.sum(axis=1, keepdims=True) - payers
    return TargetSums(tables, graded, others.astype(np.float32), seed)


def _matrix(table: pa.Table, order: IntArray) -> FloatArray:
    matrix = np.empty(table.shape, order="F")
    in_parallel(lambda at: table[at].to_numpy().take(order, out=matrix[:, at], mode="clip"), range(table.num_columns))
    return matrix


def _cells(ledger: Ledger, scale: Scale, categories: Categories) -> Frame:
    """One row for each lender, counterparty and set of categories.

    A lender goes by its `key_hash`, which is quicker than its key. Two accounts that share one also share a fold.
    """
    center, spread = scale.standard
    anchors = {f"anchor_{index}": column for index, column in enumerate(scale.edges[:, scale.anchors + 1].T)}
    money = pa.table({"currency": scale.currencies, "center": center, "spread": spread, **anchors})
    amount = nw.col("amount")
    score = ((amount.log() - nw.col("center")) / nw.col("spread")).clip(-SCORE_LIMIT, SCORE_LIMIT)
    rows = ledger.rows.join(ledger.lazy(money), on="currency", how="left").with_columns(
        score=nw.when(~amount.is_null()).then(score).otherwise(0.0)
    )
    counts = {f"below_{index}": nw.when(amount <= nw.col(name)).then(1) for index, name in enumerate(anchors)}
    sums = {"score": (nw.col("score") * _FINE).round(), "square": (nw.col("score") * nw.col("score") * _FINE).round()}
    texts = list(dict.fromkeys(["currency", "counterparty", *categories.columns]))
    return (
        rows.with_columns(**counts, **sums)
        .group_by("key_hash", *texts)
        .agg(nw.col(*counts).count(), nw.col(*sums).sum(), amounts=amount.count())
        .with_columns(nw.col("amounts", *counts).cast(nw.Float64), nw.col(texts).fill_null(""))
    )


def _weighted(cells: Frame, seed: int) -> Frame:
    """Add the weight of each of a cell's amounts, and its lender's CDF and mean score."""
    parts = [nw.col(f"below_{index}") * _FINE for index in range(N_MIDDLE)] + [nw.col("score")]
    names = [f"lender_{index}" for index in range(len(parts))]
    in_all = nw.col("in_all").clip(lower_bound=1)
    lenders = (
        cells.group_by("key_hash", "currency")
        .agg(in_all=nw.col("amounts").sum(), **{name: part.sum() for name, part in zip(names, parts, strict=True)})
        .with_columns(in_all=in_all, **{name: (nw.col(name) / in_all).round() for name in names})
    )
    crowding = nw.col("amounts").clip(lower_bound=1) * (nw.col("in_all") / _BUSY_ROWS).clip(lower_bound=1)
    weight, fold = (UNIT / _FINE / crowding.sqrt()).round(), fold_of(nw.col("key_hash"), seed).cast(nw.Int32)
    return cells.join(lenders, on=["key_hash", "currency"]).with_columns(weight=weight, fold=fold).drop("in_all")


def _graded(pairs: Entries, scale: Scale) -> Entries:
    """From the sums up to each anchor, and over all amounts, to the sums between two anchors."""
    weights = CDF.start + np.argsort(scale.anchors)
    others = N_SUMS + np.arange(N_ANCHORS * (N_LENDER_SUMS - 1)).reshape(N_ANCHORS, -1)
    running = np.vstack([np.column_stack([weights, others]), np.arange(N_LENDER_SUMS)])
    entry, grade = np.nonzero(np.diff(pairs.sums[:, running[:, WEIGHT]], prepend=0))
    flat, rows = pairs.sums.ravel("F"), len(pairs.sums)

    def between(columns: IntArray) -> FloatArray:
        starts = columns * rows
        return flat.take(starts[grade] + entry) - flat.take(starts[grade - 1] + entry) * (grade > 0)

    sums = np.array(in_parallel(between, list(running.T))).T
    return Entries(pairs.keys, pairs.key[entry] * N_GRADES + grade, pairs.fold[entry], sums)


def _commonest(ledger: Ledger, cells: Frame, columns: list[str]) -> Frame:
    """The cells of the keys with the most payers, so that the driver and the model stay small.

    Keys that tie at the limit all go, since any choice among them would have to be the same on every engine.
    """
    payers = cells.group_by(columns).agg(payers=nw.len())
    sizes = payers.group_by("payers").agg(keys=nw.len()).sort("payers", descending=True)
    census = ledger.collect(sizes)
    beyond = census["payers"].to_numpy()[np.cumsum(census["keys"].to_numpy()) > _MOST_KEYS]
    if not len(beyond):
        return cells
    return cells.join(payers.filter(nw.col("payers") > int(beyond[0])), on=columns, how="semi")
