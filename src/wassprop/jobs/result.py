"""The answers of `reconstruct` or `predict`, and the files that hold them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa

from wassprop.access import Access
from wassprop.engines.output import LocalOutput, Output
from wassprop.errors import WasspropError
from wassprop.history.market import Market
from wassprop.history.state import History
from wassprop.jobs.explain import Explanation, PaymentExplanation
from wassprop.jobs.folder import publish
from wassprop.jobs.record import versions, write_json
from wassprop.jobs.spreadsheet import write_csv
from wassprop.model.explanation import derive, derive_row
from wassprop.model.file import stored
from wassprop.model.file.archive import write_parquet
from wassprop.model.model import DETAILS, Model
from wassprop.payments.hidden_totals import hidden_totals
from wassprop.profiles.table import SOURCES
from wassprop.threads import together

_VIEWS = {"totals": "--period", "profiles_by": "--by"}
_FORMATS = {"profiles": ("parquet", "csv"), "payments": ("parquet",)} | dict.fromkeys(_VIEWS, ("parquet", "csv"))
TABLE_FILES = tuple(f"{name}.{ending}" for name, endings in _FORMATS.items() for ending in endings)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Frames come back as the kind that went in, and as Arrow tables for files."""

    model: Model
    market: Market
    tables: dict[str, Output]  # as `Answering` names them
    reading: dict[str, Any]
    data: dict[str, Any]  # the ledger's record: inputs, roles, reconciliation and notes
    excluded_rows: Output
    native: Callable[[pa.Table], Any]
    access: Access

    model_file = "model.wassprop"

    @property
    def answers(self) -> Output:
        """The profiles with their details."""
        return self.tables["profiles"]

    @property
    def detailed(self) -> pa.Table:
        """The answers and their details in Arrow. From Spark, this fetches them all."""
        return self.answers.local().rows

    @cached_property
    def table(self) -> pa.Table:
        """The profiles in Arrow. From Spark, this fetches them all."""
        return self.detailed.select(self._columns)

    @cached_property
    def profiles(self) -> Any:
        """One row for each account, or for each account and currency."""
        return self.answers.native(self._columns)

    @cached_property
    def payments(self) -> Any:
        """One row for each payment that was forecast."""
        self.model.require_forecaster()
        return self.tables["payments"].native(self.tables["payments"].schema.names)

    @cached_property
    def totals(self) -> Any:
        """One row for each account and period."""
        return self._view("totals")

    @cached_property
    def profiles_by(self) -> Any:
        """One row for each account and group of its payments."""
        return self._view("profiles_by")

    def _view(self, name: str) -> Any:
        if name not in self.tables:
            raise WasspropError(f"this result has no {name}.", f"Run reconstruct with {_VIEWS[name]}.")
        return self.tables[name].native(self.tables[name].schema.names)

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
        keys = ["source", "reason", "_cohort"]
        return self.answers.query(lambda frame: frame.select(keys).group_by(keys).agg(nw.len())).to_pylist()

    def explain(
        self, account: str, currency: str | None = None, *, row: int | None = None, file: str | None = None
    ) -> Any:
        """The peers and weights behind one profile, or the comparable payments behind the forecast of one `row`."""
        profiles = self._of(account, "profiles")
        history = History.among({name: self._of(account, name) for name in History.schemas(self.model.layout)})
        if row is not None:
            self.model.require_forecaster()
            found = derive_row(self.model, self.market, self._of(account, "payments"), profiles, history, row, file)
            return PaymentExplanation(found, self.native, self.access)
        # Without the account, a few others show how keys are spelled.
        profiles = profiles if len(profiles) else self.answers.query(lambda frame: frame.head(3))
        derivation = derive(self.model, self.market, profiles, history, str(account), currency)
        return Explanation(derivation, self.native, self.access)

    def _of(self, account: str, table: str) -> pa.Table:
        return self.tables[table].query(lambda frame: frame.filter(nw.col("account") == str(account)))

    def record(self) -> dict[str, Any]:
        """The content of run.json."""
        scale = self.model.scale
        cuts = dict(zip(scale.currencies, scale.edges[:, scale.cuts + 1].tolist(), strict=True)) if scale.money else {}
        too_many = (
            f"There are more than {stored.MOST_KNOWN:,} profiles, so {self.model_file} holds none of them: predict "
            "treats every account as unknown, and accounts can be explained only from the result in Python."
        )
        return {
            "versions": versions(),
            "settings": asdict(self.model.settings),
            "reading": self.reading,
            **self.data,
            "notes": [*self.data["notes"], *([] if self._storable else [too_many])],
            "cuts": cuts,
            "graphs": {str(name): str(plan.blend.peers.graph) for name, plan in self.model.profiles.plans.items()},
            "profiles": self.sources,
            "estimated": _tally((row for row in self._census if row["source"] != "observed"), "_cohort"),
            "not_reliable": self.reasons,
            "hidden_totals": self._hidden_totals,
        }

    @cached_property
    def _hidden_totals(self) -> list[dict[str, Any]]:
        if not len(self.tables.get("hidden", ())):
            return []
        return [asdict(total) for total in hidden_totals(self.tables["hidden"], self.model.settings.confidence)]

    def save(self, directory: str | PathLike[str]) -> None:
        """Write every file into a folder, whole or not at all."""
        logging.getLogger(__name__).info("Writing the results")
        shown = {name: self.tables[name].local() for name in _FORMATS if name in self.tables}
        columns = {name: table.schema.names for name, table in shown.items()} | {"profiles": self._columns}
        parquet = {name: table.pieces(columns[name]) for name, table in shown.items()} | self._only_for_the_model(shown)
        flat = [name for name in shown if "csv" in _FORMATS[name]]
        csv = {name: shown[name].pieces([column for column in columns[name] if column != "profile"]) for name in flat}

        with publish(directory, self.access, kept=[Result.model_file]) as staging:
            files = {name: staging / f"{name}.parquet" for name in parquet}
            writes = (partial(write_parquet, parquet[name], files[name], stored.group_rows(name)) for name in parquet)
            together(partial(self._write_descriptions, staging), *writes)
            writes = (partial(write_csv, pieces, staging / f"{name}.csv") for name, pieces in csv.items())
            together(partial(self._write_model, staging / self.model_file, files), *writes)
            for name in parquet.keys() - shown.keys():
                files[name].unlink()

    def _only_for_the_model(self, shown: dict[str, LocalOutput]) -> dict[str, Iterator[pa.Table]]:
        if not self._storable:
            return {}
        state = {name: self.tables[name].local() for name in History.schemas(self.model.layout)}
        pieces = {name: table.pieces(table.schema.names) for name, table in state.items() if len(table)}
        return pieces | {"details": shown["profiles"].pieces(DETAILS.names)}

    def _write_model(self, path: Path, files: dict[str, Path]) -> None:
        names = ["profiles_by", *History.schemas(self.model.layout)]
        accounts = {name: [files[name]] for name in names if name in files}
        accounts = accounts | {"profiles": [files["profiles"], files["details"]]} if self._storable else {}
        stored.write_model(path, self.model, self.market, self.reading, accounts)

    @property
    def files(self) -> list[str]:
        """The names of the files that `save` writes."""
        tables = [file for file in TABLE_FILES if Path(file).stem in self.tables]
        return [*tables, *(["excluded.csv"] if len(self.excluded_rows) else []), "run.json", self.model_file]

    @property
    def _columns(self) -> list[str]:
        return [name for name in self.answers.schema.names if not name.startswith("_")]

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
