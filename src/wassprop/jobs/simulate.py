"""A simulated bank, as tables or as files."""

import logging
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from wassprop.errors import WasspropError
from wassprop.jobs.folder import StrPath, publish_file
from wassprop.jobs.spreadsheet import write_csv
from wassprop.options import split
from wassprop.simulation.economy import SEGMENTS
from wassprop.simulation.files import write_payments
from wassprop.simulation.payments import draw_chunks
from wassprop.simulation.population import KINDS, BankPopulation, attributes, draw_population, spell
from wassprop.simulation.settings import BankSettings

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Simulation:
    """A simulated bank. Its tables are Arrow tables, made when first asked for; `save` streams them to files."""

    settings: BankSettings
    _population: BankPopulation = field(repr=False, compare=False)

    @cached_property
    def transactions(self) -> pa.Table:
        """The payments that a user would have, in IBM's layout."""
        return pa.concat_tables(chunk.visible() for chunk in draw_chunks(self._population, self.settings))

    @cached_property
    def truth(self) -> pa.Table:
        """Every payment, with nothing withheld or cut."""
        return pa.concat_tables(chunk.truth for chunk in draw_chunks(self._population, self.settings))

    @cached_property
    def accounts(self) -> pa.Table:
        """The accounts file: one row per account, with its attributes."""
        return attributes(self._population, self.settings)

    @cached_property
    def labels(self) -> pa.Table:
        """Each account's true `segment` and `kind` (complete, withheld, short or new), and any planted `changed`."""
        population = self._population
        return pa.table(
            {
                "From Bank": population.bank,
                "Account": population.number,
                "segment": spell([segment.name for segment in SEGMENTS], population.segment),
                "kind": spell(KINDS, population.kind),
            }
            | ({"changed": population.changed} if self.settings.changed else {})
        )

    def save(self, path: StrPath, *, truth: bool = False) -> dict[Path, int]:
        """Write NAME.csv and NAME-accounts.csv, and on request NAME-truth.csv; or the same as .parquet.

        Where accounts are changed, the truth includes NAME-labels.csv, which says which.
        Returns the number of rows in each file.
        """
        path = Path(path)
        if path.suffix.lower() not in (".csv", ".parquet"):
            raise WasspropError(f'"{path}" ends in neither .csv nor .parquet.', "Name a file such as bank.csv with -o.")
        with publish_file(path) as staged:
            _logger.info("Simulating the payments of %s accounts", f"{self.settings.accounts:,}")
            chunks = draw_chunks(self._population, self.settings)
            n_rows = {staged: write_payments((chunk.visible() for chunk in chunks), staged)}

            tables = {"accounts": self.accounts} | ({"labels": self.labels} if truth and self.settings.changed else {})
            for name, table in tables.items():
                file = staged.with_stem(f"{path.stem}-{name}")
                (write_csv if path.suffix.lower() == ".csv" else parquet.write_table)(table, file)
                n_rows[file] = table.num_rows
            if truth:
                complete = staged.with_stem(f"{path.stem}-truth")
                chunks = draw_chunks(self._population, self.settings)
                n_rows[complete] = write_payments((chunk.truth for chunk in chunks), complete)
        return {path.with_name(file.name): count for file, count in n_rows.items()}


def simulate(accounts: int, **settings: Any) -> Simulation:
    """Simulate a bank whose every amount is known. The same arguments give the same bank.

    The accounts make about ten payments each. `settings` are the options of the command, as keywords:
    `simulate(600, days=90, withheld=0.1, unusual=0.005)`.
    """
    chosen = BankSettings(accounts, **split(settings, BankSettings.options())[0])
    return Simulation(chosen, draw_population(chosen))
