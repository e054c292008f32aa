"""`reconstruct`: transactions in, a profile for every account out."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from wassprop.history.span import Span, span_notes
from wassprop.jobs.limit_record import limit_record
from wassprop.jobs.record import READING, Record, repeatable
from wassprop.jobs.reported import Reported, leading
from wassprop.jobs.result import TABLE_FILES
from wassprop.jobs.volume import volume
from wassprop.model.fitting import ForecastScores
from wassprop.model.reconstruction import fit_ledger
from wassprop.options import split
from wassprop.profiles.fitting.validation import Validation
from wassprop.reading.opening import open_ledger
from wassprop.reading.options import Reading
from wassprop.report.reconstruction import reconstruction_page
from wassprop.settings import Settings

FILES = (*TABLE_FILES, "report.html", "model.wassprop", "run.json")
_DEVIATIONS = 15


@dataclass(frozen=True, eq=False, repr=False)
class Reconstruction(Reported):
    """Every account's answers, the model behind them, and its error on held-out accounts."""

    validation: Validation
    forecast_scores: ForecastScores | None

    @cached_property
    def _findings(self) -> Record:
        settings, scale = self.model.settings, self.model.scale
        shown = ["n_amounts", "deviation", "deviation_direction", "deviation_rank", *settings.percentile_names]
        return {
            "limits": limit_record(self.tables, settings, scale.currencies) if scale.money else None,
            "validation": asdict(self.validation),
            "forecasts": self.forecast_scores and asdict(self.forecast_scores),
            "deviations": leading(self.answers, shown, "deviation", _DEVIATIONS) if scale.money else [],
        }

    def _page(self) -> str:
        return reconstruction_page(self.record())


def reconstruct(transactions: Any = None, *, accounts: Any = None, **options: Any) -> Reconstruction:
    """Give every account its distribution of payment sizes.

    `transactions` and `accounts` are paths or pandas, Polars, Arrow or Spark frames. `options` are those of the
    command line, as keywords: `reconstruct(frame, account="card", amount="gross", min_amounts=30)`.
    """
    chosen, given = split(options, Settings.options(), READING)
    settings, reading = Settings(**chosen), Reading(**given)
    with open_ledger(transactions, accounts, reading) as ledger:
        fitted = fit_ledger(ledger, settings, reading.cutoff())
        used = ledger.found | repeatable({key: getattr(reading, key) for key in given})
        data = ledger.record()
        data["volume"] = volume(ledger)
        data["notes"] += span_notes(ledger.days, Span.of(ledger.days, reading.cutoff())) if settings.period else []
        return Reconstruction(
            fitted.model,
            fitted.market,
            fitted.tables,
            used,
            data,
            ledger.excluded(),
            ledger.native,
            ledger.access,
            fitted.validation,
            fitted.scores,
        )
