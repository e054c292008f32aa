"""Subtotals: rows that lack an account or a date, and whose amount is the sum of the rows above them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.engines.engine import Engine, Frame
from wassprop.engines.ledger import Roles
from wassprop.reading.balances import BALANCE
from wassprop.reading.staging import FOOTER, OTHER_SIDE, PLACE
from wassprop.reading.tally import RowGroup

SUBTOTAL = "subtotal"
_CELLS = ("account", "time", "counterparty", "channel")
_LEVELS = 8  # as in a spreadsheet's outline
_BLOCK_ROWS = 1024
# Bare rows are tried one by one, and a file with more than this is no report with subtotals.
_MOST_BARE = 100_000
# No payment equals the sum of so many rows by chance.
_MANY_ROWS = 10
# Of positive amounts, negative ones and those marked as credits, a total may be the sum, the net, or one sign alone.
_WAYS_TO_ADD = np.array([[1, 1, 1], [1, 1, -1], [1, 0, 0], [0, 1, 0]])


@dataclass(frozen=True)
class _Suspects:
    """One file's rows that may be subtotals. `sums` and `counts` run over the other rows, and end with the file's."""

    amounts: FloatArray
    sums: FloatArray  # by row and way to add
    counts: FloatArray

    def upside_down(self) -> "_Suspects":
        def turned(running: FloatArray) -> FloatArray:
            return running[-1] - np.concatenate([running[-2::-1], 0 * running[:1]])

        return _Suspects(self.amounts[::-1], turned(self.sums), turned(self.counts))


def is_bare(roles: Roles) -> nw.Expr:
    """Whether a row lacks what a payment has, or has a label in place of its account."""
    account, no_payee = nw.col("account"), nw.col("counterparty").is_null()
    labeled = account.str.contains(r"(?i)total|summe|gesamt")
    if "time" not in roles:
        return account.is_null() | (no_payee if "counterparty" in roles else labeled)
    lacking = account.is_null() | nw.col("time").is_null()
    # Within `when`, the search for a label runs on few rows.
    return nw.when(no_payee).then(lacking | labeled).otherwise(lacking) if "counterparty" in roles else lacking


def find_subtotals(engine: Engine, frame: Frame, groups: Sequence[RowGroup]) -> Frame | None:
    """The `file` and `row` of the subtotals, at any depth."""
    if not (files := _likely_files(groups)):
        return None
    frame = frame.filter(nw.col("file").is_in(files), nw.col("reason").fill_null("") != BALANCE)
    currencies = {group.currency for group in groups if group.currency}
    found: set[tuple[int, int]] = set()
    for keys in (["file"], ["file", "currency"])[: 1 + (len(currencies) > 1)]:
        rows = nw.from_native(_stretches(engine, frame, keys), eager_only=True)
        for (file, *_), own in rows.group_by(keys):
            found.update((file, row) for row in _subtotals(own.sort("row")))
    return engine.lazy(pa.table([*zip(*sorted(found), strict=True)], schema=PLACE)) if found else None


def _likely_files(groups: Sequence[RowGroup]) -> list[int]:
    """Sums are larger than payments, which spares the search in files that merely have gaps."""
    money, counts = defaultdict[tuple[int, bool], float](float), defaultdict[tuple[int, bool], int](int)
    for group in groups:
        if group.money and group.reason not in (FOOTER, BALANCE, "impossible amount"):
            money[group.file, group.bare] += group.money
            counts[group.file, group.bare] += group.count
    means = {key: money[key] / counts[key] for key in money}
    few = [file for (file, bare), count in counts.items() if bare and count <= _MOST_BARE]
    return [file for file in few if means[file, True] >= 1.5 * means.get((file, False), np.inf)]


def _stretches(engine: Engine, frame: Frame, keys: Sequence[str]) -> pa.Table:
    """Each bare row, and the sums of the rows between them. Only blocks that have a bare row need sorting."""
    amount, bare, reason = nw.col("amount"), nw.col("bare"), nw.col("reason").fill_null("")
    credit, block = reason == OTHER_SIDE, [*keys, "block"]
    parts = {"positive": ~credit & (amount > 0), "negative": ~credit & (amount < 0), "credit": credit}
    empty = sum(nw.col(name).is_null().cast(nw.Int32) * 2**place for place, name in enumerate(_CELLS))
    rows = frame.drop_nulls("amount").select(
        *keys,
        "row",
        block=nw.col("row") - nw.col("row") % _BLOCK_ROWS,
        bare=bare.cast(nw.Int64),
        shape=nw.when(bare).then(nw.when(reason == FOOTER).then(-1).otherwise(empty)),
        stated=nw.when(bare).then(amount),
        count=(~bare).cast(nw.Float64),
        **{name: nw.when(~bare & part).then(amount).fill_null(0) for name, part in parts.items()},
    )
    sums = [nw.col("row", "shape", "stated").max(), nw.col("count", *parts).sum()]
    blocks = engine.cache(rows.group_by(block).agg(bare.max(), *sums))
    searched = rows.join(blocks.filter(bare == 1), on=block, how="semi")
    searched = searched.with_columns(passed=bare.cum_sum().over(*block, order_by="row"))
    stretches = searched.group_by(*block, "passed", "bare").agg(*sums).drop("passed")
    return engine.collect(nw.concat([blocks.filter(bare == 0), stretches]))


def _subtotals(rows: nw.DataFrame[pa.Table]) -> list[int]:
    """Any row may equal a sum by chance, so it counts only if most rows with the same cells filled do."""
    at = [*np.flatnonzero(rows["bare"].to_numpy()), -1]
    if len(at) == 1:
        return []
    sums = rows.select("positive", "negative", "credit").to_numpy().cumsum(axis=0)[at] @ _WAYS_TO_ADD.T
    bare = rows.filter(nw.col("bare") == 1)
    suspects = _Suspects(bare["stated"].to_numpy(), sums, rows["count"].to_numpy().cumsum()[at])
    # Some reports put each sum above its rows.
    spans = max(_spans(suspects), _spans(suspects.upside_down())[::-1], key=np.count_nonzero)
    shapes = bare["shape"].to_numpy()
    found = (spans >= _MANY_ROWS) & (shapes % 2 == 1)
    for shape in np.unique(shapes):
        alike = spans[shapes == shape]
        if 2 * np.count_nonzero(alike) >= len(alike) and alike.max() > 1:
            found |= (shapes == shape) & (spans > 0)
    return bare["row"].to_numpy()[found & (shapes >= 0)].tolist()


def _spans(suspects: _Suspects) -> FloatArray:
    """How many rows each one is the sum of, or 0. A sum starts after the last one of its own level or a higher one."""
    strays = np.zeros(len(_WAYS_TO_ADD))  # the running sums of the bare rows that are no subtotals

    def position(index: int) -> FloatArray:
        return np.concatenate([suspects.sums[index], suspects.sums[index] + strays, [suspects.counts[index]]])

    starts, spans = np.zeros((_LEVELS + 1, len(position(0)))), np.zeros(len(suspects.amounts))
    for index, amount in enumerate(suspects.amounts):
        since, size = position(index) - starts, abs(amount)
        # A sum of rounded amounts may be a cent off.
        is_equal = np.abs(np.abs(since[:, :-1]) - size) <= max(1e-4 * size, min(0.011, 0.002 * size))
        levels = np.flatnonzero(is_equal.any(axis=1) & (since[:, -1] > 0))
        if len(levels):
            spans[index] = since[levels[0], -1]
            starts[: np.clip(levels[0] + 1, 2, _LEVELS)] = position(index)
        else:
            # It is a payment, or a sum that does not add up. The next sum may start after it, or include it.
            strays += amount * _WAYS_TO_ADD[:, int(amount < 0)]
            starts[0] = position(index)
    return spans
