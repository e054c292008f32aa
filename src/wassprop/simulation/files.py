"""Simulated payments as files in the layout of IBM's anti-money-laundering data sets."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from wassprop.arrays import BoolArray
from wassprop.simulation.population import spell

_AMOUNTS = {"Amount Received": "Receiving Currency", "Amount Paid": "Payment Currency"}
_CLOCK = [f"{hour:02}:{minute:02}" for hour in range(24) for minute in range(60)]


def write_payments(tables: Iterator[pa.Table], path: Path) -> int:
    """Stream the tables to a CSV or Parquet file, by its suffix, and count the rows."""
    first, n_rows = next(tables), 0
    if path.suffix.lower() == ".parquet":
        with parquet.ParquetWriter(path, first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
                n_rows += table.num_rows
        return n_rows
    with path.open("wb") as file:
        # IBM's header has Account twice, which Parquet's readers would not accept.
        file.write(",".join(first.column_names).replace("Account.1", "Account").encode() + b"\n")
        for table in chain([first], tables):
            # Arrow writes stray bytes for a table whose first chunk is empty.
            text = _as_text(table).combine_chunks()
            csv.write_csv(text, file, csv.WriteOptions(include_header=False, quoting_style="none"))
            n_rows += table.num_rows
    return n_rows


def _as_text(table: pa.Table) -> pa.Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    columns["Timestamp"] = _times(table["Timestamp"])
    for amount, currency in _AMOUNTS.items():
        columns[amount] = _amounts(table[amount], pc.equal(table[currency], "Bitcoin").to_numpy())
    return pa.table(columns)


def _times(times: pa.ChunkedArray) -> pa.Array:
    """Times such as 2022/09/01 00:20. Formatting each day once is many times faster than strftime on every row."""
    day, minute = np.divmod(times.to_numpy().astype("M8[m]").astype(np.int64), len(_CLOCK))
    days = pa.array(day.astype("M8[D]")).dictionary_encode()
    dates = pc.strftime(days.dictionary, "%Y/%m/%d").take(days.indices)
    return pc.binary_join_element_wise(dates, spell(_CLOCK, minute), " ")


def _amounts(amounts: pa.ChunkedArray, bitcoin: BoolArray) -> pa.Array:
    """Amounts with two decimals, or six in bitcoin."""
    values = amounts.to_numpy()
    units = np.where(bitcoin, 10**6, 100)
    whole, fraction = np.divmod(np.round(np.nan_to_num(values) * units).astype(np.int64), units)
    # To keep leading zeros, 5 cents is written as 105, and its first digit is then replaced by the point.
    decimals = pc.binary_replace_slice(pa.array(fraction + units).cast(pa.string()), 0, 1, ".")
    return pc.binary_join_element_wise(pa.array(whole, mask=np.isnan(values)).cast(pa.string()), decimals, "")
