"""The answers of `reconstruct` or `predict`, and the files that hold them."""

import logging
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray
from wassprop.jobs.explain import Explanation
from wassprop.jobs.folder import publish
from wassprop.jobs.record import versions, write_json
from wassprop.jobs.spreadsheet import write_csv
from wassprop.models.answers import SOURCES, WORKINGS, numbers
from wassprop.models.explanation import derive
from wassprop.models.model import Model
from wassprop.models.storage import parquet_bytes, write_model

# Answers beyond this size wait on disk, where the system can page them in and out.
_BYTES_IN_MEMORY = 2**30


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Frames come back as the kind that went in, and as Arrow tables for files."""

    model: Model
    work: pa.Table  # the answers and their workings
    reading: dict[str, Any]
    data: dict[str, Any]  # the ledger's record: inputs, roles, reconciliation and notes
    excluded_rows: pa.Table
    native: Callable[[pa.Table], Any]

    model_file = "model.wassprop"

    @cached_property
    def table(self) -> pa.Table:
        """The profiles in Arrow."""
        return self.work.drop_columns(WORKINGS.names)

    @cached_property
    def profiles(self) -> Any:
        """One row for each account, or for each account and currency."""
        return self.native(self.table)

    @property
    def excluded(self) -> Any:
        """The file, row and reason of each transaction that was left out."""
        return self.native(self.excluded_rows)

    @cached_property
    def sources(self) -> dict[str, int]:
        """How many profiles have each `source`."""
        return dict.fromkeys(SOURCES, 0) | _tally(self.table["source"])

    @cached_property
    def reasons(self) -> dict[str, int]:
        """How many profiles are not `reliable`, by `reason`."""
        return _tally(self.table["reason"])

    def explain(self, account: str, currency: str | None = None) -> Explanation:
        """The peers and weights behind one profile."""
        return Explanation(derive(self.model, self.work, str(account), currency), self.native)

    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        scale = self.model.scale
        cuts = dict(zip(scale.currencies, scale.edges[:, scale.cuts + 1].tolist(), strict=True)) if scale.money else {}
        return {
            "versions": versions(),
            "settings": asdict(self.model.settings),
            "reading": self.reading,
            **self.data,
            "cuts": cuts,
            "graphs": {str(kind): plan.method.peers.label for kind, plan in self.model.plans.items()},
            "profiles": self.sources,
            "not_reliable": self.reasons,
        }

    def save(self, directory: str | PathLike[str]) -> None:
        """Write every file into a folder, whole or not at all."""
        logging.getLogger(__name__).info("Writing the results")
        with publish(directory) as staging, ThreadPoolExecutor(pa.cpu_count()) as pool:
            answers = pool.submit(parquet_bytes, self.table)
            workings = pool.submit(parquet_bytes, self.work.select(WORKINGS.names))
            text = pool.submit(write_csv, self.table.drop_columns("profile"), staging / "profiles.csv")
            self._write_descriptions(staging)
            (staging / "profiles.parquet").write_bytes(answers.result())
            write_model(staging / self.model_file, self.model, self.reading, answers.result(), workings.result())
            text.result()

    def _write_descriptions(self, folder: Path) -> None:
        write_json(self.record(), folder / "run.json")
        if len(self.excluded_rows):
            write_csv(self.excluded_rows, folder / "excluded.csv")

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {source}" for source, count in self.sources.items() if count)
        return f"<{type(self).__name__}: {counts}>"


def gathered(tables: Iterable[pa.Table], schema: pa.Schema) -> pa.Table:
    """The blocks as one table."""
    kept, blocks = [], iter(tables)
    for table in blocks:
        kept.append(table)
        if sum(part.nbytes for part in kept) > _BYTES_IN_MEMORY:
            with tempfile.TemporaryFile() as file:
                with pa.ipc.new_stream(file, schema) as writer:
                    for rest in blocks:
                        writer.write_table(rest)
                file.flush()
                kept.append(pa.ipc.open_stream(pa.py_buffer(np.memmap(file, mode="r"))).read_all())
    return pa.concat_tables(kept)


def ranked(work: pa.Table, among: pa.Table) -> pa.Table:
    """Fill `deviation_rank` with the percentage of the accounts `among` whose deviation is no larger."""
    if "deviation" not in work.column_names:
        return work
    reference: FloatArray = np.sort(among["deviation"].drop_null().to_numpy())
    deviations = work["deviation"].to_numpy()
    ranks = 100 * np.searchsorted(reference, deviations, side="right") / (len(reference) or np.nan)
    column = numbers(np.where(np.isnan(deviations), np.nan, ranks))
    return work.set_column(work.column_names.index("deviation_rank"), "deviation_rank", column)


def _tally(column: pa.ChunkedArray) -> dict[str, int]:
    counts = pc.value_counts(column.drop_null()).to_pylist()
    return {row["values"]: row["counts"] for row in sorted(counts, key=lambda row: (-row["counts"], row["values"]))}
