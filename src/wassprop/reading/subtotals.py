"""Subtotals: rows that lack an account or a date, and whose amount is the sum of the rows above them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.engines.engine import Engine, Frame
from wassprop.reading.balances import BALANCE
from wassprop.reading.staging import FOOTER, OTHER_SIDE, PLACE
from wassprop.reading.tally import RowGroup

SUBTOTAL = "subtotal"
_CELLS = ("account", "time", "counterparty", "channel")
_LEVELS = 8  # as in a spreadsheet's outline
_BLOCK_ROWS = 1024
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


def find_subtotals(engine: Engine, frame: Frame, groups: Sequence[RowGroup]) -> Frame | None:
    """The `file` and `row` of the subtotals, at any depth."""
    if not (files := _likely_files(groups)):
        return None
    frame = frame.filter(nw.col("file").is_in(files), nw.col("reason").fill_null("") != BALANCE)
    currencies = {group.currency for group in groups if group.currency}
    found: set[tuple[int, int]] = set()
    for keys in (["file"], ["file", "currency"])[: 1 + (len(currencies) > 1)]:
        rows = nw.from_native(engine.collect(_stretches(frame, keys)), eager_only=True)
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
    return [file for (file, bare), mean in means.items() if bare and mean >= 1.5 * means.get((file, False), np.inf)]


def _stretches(frame: Frame, keys: Sequence[str]) -> Frame:
    """The bare rows one by one, and the sums of the others. Blocks without a bare row are added up by the engine."""
    amount, bare, reason = nw.col("amount"), nw.col("bare"), nw.col("reason").fill_null("")
    frame = frame.drop_nulls("amount").with_columns(block=nw.col("row") - nw.col("row") % _BLOCK_ROWS)
    searched = frame.filter(bare).select("file", "block", searched=nw.lit(True)).unique()
    credit = reason == OTHER_SIDE
    parts = {"positive": ~credit & (amount > 0), "negative": ~credit & (amount < 0), "credit": credit}
    empty = sum(nw.col(name).is_null().cast(nw.Int32) * 2**place for place, name in enumerate(_CELLS))
    rows = frame.join(searched, on=["file", "block"], how="left").select(
        *keys,
        row=nw.when(nw.col("searched")).then("row").otherwise("block"),
        shape=nw.when(bare).then(nw.when(reason == FOOTER).then(-1).otherwise(empty)),
        stated=nw.when(bare).then(amount),
        count=(~bare).cast(nw.Float64),
        **{name: nw.when(~bare & part).then(amount).fill_null(0) for name, part in parts.items()},
    )
    return rows.group_by(*keys, "row").agg(nw.col("shape", "stated").max(), nw.col("count", *parts).sum())


def _subtotals(rows: nw.DataFrame[pa.Table]) -> list[int]:
    """Any row may equal a sum by chance, so it counts only if most rows with the same cells filled do."""
    is_bare = ~rows["stated"].is_null().to_numpy()
    at = [*np.flatnonzero(is_bare), -1]
    sums = rows.select("positive", "negative", "credit").to_numpy().cumsum(axis=0)[at] @ _WAYS_TO_ADD.T
    bare = rows.filter(is_bare.tolist())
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
