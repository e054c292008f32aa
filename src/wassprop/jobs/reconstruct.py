"""`reconstruct`: transactions in, a profile for every account out."""

import logging
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from wassprop.errors import WasspropError
from wassprop.jobs.record import READING, repeatable
from wassprop.jobs.result import Result, gathered, ranked
from wassprop.models.fitting import fit
from wassprop.models.settings import Settings
from wassprop.models.validation import Validation
from wassprop.report.page import framed
from wassprop.tables.ledger import open_ledger
from wassprop.tables.reading import Reading

FILES = ("profiles.parquet", "profiles.csv", "report.html", "model.wassprop", "run.json")
_DEVIATIONS = 15
_SETTINGS = {field.name for field in fields(Settings)}


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(Result):
    """Every account's answers, the model behind them, and its error on held-out accounts."""

    validation: Validation

    def record(self) -> dict[str, Any]:
        return super().record() | {"validation": asdict(self.validation), "deviations": self._largest_deviations()}

    def _write_descriptions(self, folder: Path) -> None:
        super()._write_descriptions(folder)
        (folder / "report.html").write_text(self._page(), encoding="utf-8")

    def _repr_html_(self) -> str:
        return framed(self._page())

    def _page(self) -> str:
        # Matplotlib is loaded only for a result that is saved or shown.
        from wassprop.report.reconstruction import reconstruction_page

        return reconstruction_page(self.record())

    def _largest_deviations(self) -> list[dict[str, Any]]:
        if "deviation" not in self.table.column_names:
            return []
        wanted = ("account", "currency", "n_amounts", "deviation", "deviation_direction", "deviation_rank")
        names = [name for name in self.table.column_names if name in (*wanted, *self.model.settings.percentile_names)]
        observed = self.table.select(names).filter(self.table["deviation"].is_valid())
        return observed.sort_by([("deviation", "descending"), ("account", "ascending")])[:_DEVIATIONS].to_pylist()


def reconstruct(transactions: Any = None, *, accounts: Any = None, **options: Any) -> Reconstruction:
    """Give every account its distribution of payment sizes.

    `transactions` and `accounts` are paths or pandas, Polars, Arrow or Spark frames. `options` are those of the
    command line, as keywords: `reconstruct(frame, account="card", amount="gross", min_amounts=30)`.
    """
    if unknown := set(options) - _SETTINGS - READING:
        known = ", ".join(sorted(_SETTINGS | READING))
        raise WasspropError(f'there is no option "{min(unknown)}".', f"The options are: {known}.")
    settings = Settings(**{key: value for key, value in options.items() if key in _SETTINGS and value is not None})
    given = {key: value for key, value in options.items() if key in READING}
    reading = Reading(**given)
    with threadpool_limits(reading.threads), open_ledger(transactions, accounts, reading) as ledger:
        model, validation = fit(ledger, settings)
        logging.getLogger(__name__).info("Reconstructing every account")
        work = gathered(ledger.map_blocks(model.work, model.work_schema), model.work_schema)
        return Reconstruction(
            model, ranked(work, work), repeatable(given), ledger.record(), ledger.excluded(), ledger.native, validation
        )
