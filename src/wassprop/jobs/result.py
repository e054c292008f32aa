"""The answers of `reconstruct` or `predict`, and the files that hold them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals as nw
import pyarrow as pa

from wassprop.access import Access
from wassprop.engines.output import Output
from wassprop.jobs.explain import Explanation
from wassprop.jobs.folder import publish
from wassprop.jobs.record import versions, write_json
from wassprop.jobs.spreadsheet import write_csv
from wassprop.model.answers import SOURCES, WORKINGS
from wassprop.model.explanation import derive
from wassprop.model.model import Model
from wassprop.modelfile import stored
from wassprop.modelfile.archive import write_parquet
from wassprop.threads import together


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Frames come back as the kind that went in, and as Arrow tables for files."""

    model: Model
    answers: Output  # with their workings
    reading: dict[str, Any]
    data: dict[str, Any]  # the ledger's record: inputs, roles, reconciliation and notes
    excluded_rows: Output
    native: Callable[[pa.Table], Any]
    access: Access

    model_file = "model.wassprop"

    @property
    def work(self) -> pa.Table:
        """The answers and their workings in Arrow. From Spark, this fetches them all."""
        return self.answers.local().rows

    @cached_property
    def table(self) -> pa.Table:
        """The profiles in Arrow. From Spark, this fetches them all."""
        return self.work.drop_columns(WORKINGS.names)

    @cached_property
    def profiles(self) -> Any:
        """One row for each account, or for each account and currency."""
        return self.answers.native(self._columns)

    @property
    def excluded(self) -> Any:
        """The file, row and reason of each transaction that was left out."""
        return self.excluded_rows.native(self.excluded_rows.schema.names)

    @property
    def sources(self) -> dict[str, int]:
        """How many profiles have each `source`."""
        return dict.fromkeys(SOURCES, 0) | _tally(self._census, "source")

    @property
    def reasons(self) -> dict[str, int]:
        """How many profiles are not `reliable`, by `reason`."""
        return _tally(self._census, "reason")

    @cached_property
    def _census(self) -> list[dict[str, Any]]:
        keys = ["source", "reason", "_kind"]
        return self.answers.query(lambda frame: frame.select(keys).group_by(keys).agg(nw.len())).to_pylist()

    def explain(self, account: str, currency: str | None = None) -> Explanation:
        """The peers and weights behind one profile."""
        rows = self.answers.query(lambda frame: frame.filter(nw.col("account") == str(account)))
        # Without the account, a few others show how keys are spelled.
        rows = rows if len(rows) else self.answers.query(lambda frame: frame.head(3))
        return Explanation(derive(self.model, rows, str(account), currency), self.native, self.access)

    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        scale = self.model.scale
        cuts = dict(zip(scale.currencies, scale.edges[:, scale.cuts + 1].tolist(), strict=True)) if scale.money else {}
        too_many = (
            f"There are more than {stored.MOST_KNOWN:,} profiles, so {self.model_file} holds none of them: predict "
            "works out every account anew, and accounts can be explained only from the result in Python."
        )
        return {
            "versions": versions(),
            "settings": asdict(self.model.settings),
            "reading": self.reading,
            **self.data,
            "notes": [*self.data["notes"], *([] if self._storable else [too_many])],
            "cuts": cuts,
            "graphs": {str(kind): str(plan.blend.peers.graph) for kind, plan in self.model.plans.items()},
            "profiles": self.sources,
            "estimated": _tally((row for row in self._census if row["source"] != "observed"), "_kind"),
            "not_reliable": self.reasons,
        }

    def save(self, directory: str | PathLike[str]) -> None:
        """Write every file into a folder, whole or not at all."""
        logging.getLogger(__name__).info("Writing the results")
        work = self.answers.local()
        with publish(directory, self.access, kept=[Result.model_file]) as staging:
            answers, workings = staging / "profiles.parquet", staging / "workings.parquet"
            halves = {answers: self._columns} | ({workings: WORKINGS.names} if self._storable else {})
            parquet = [partial(write_parquet, work.pieces(names), path) for path, names in halves.items()]
            together(partial(self._write_descriptions, staging), *parquet)
            known = {"answers": answers, "workings": workings} if self._storable else None
            flat = [name for name in self._columns if name != "profile"]
            together(
                partial(write_csv, work.pieces(flat), staging / "profiles.csv"),
                partial(stored.write_model, staging / self.model_file, self.model, self.reading, known),
            )
            workings.unlink(missing_ok=True)

    @property
    def _columns(self) -> list[str]:
        return [name for name in self.answers.schema.names if name not in WORKINGS.names]

    @property
    def _storable(self) -> bool:
        return len(self.answers) <= stored.MOST_KNOWN

    def _write_descriptions(self, folder: Path) -> None:
        write_json(self.record(), folder / "run.json")
        if len(self.excluded_rows):
            write_csv(self.excluded_rows.local().rows, folder / "excluded.csv")

    def __repr__(self) -> str:
        counts = ", ".join(f"{count:,} {source}" for source, count in self.sources.items() if count)
        return f"<{type(self).__name__}: {counts}>"


def _tally(census: Iterable[dict[str, Any]], column: str) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for row in census:
        if row[column] is not None:
            counts[row[column]] += row["len"]
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
