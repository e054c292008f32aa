"""The result of `predict`: its alerts, and its record."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.engines.output import query_name
from wassprop.jobs.mismatch import comparable
from wassprop.jobs.record import Record
from wassprop.jobs.refit import refit_checks
from wassprop.jobs.reported import Reported, figures, leading
from wassprop.jobs.result import TABLE_FILES
from wassprop.jobs.review import review_record
from wassprop.jobs.spreadsheet import write_csv
from wassprop.report.prediction import prediction_page
from wassprop.review.alerts import ranked
from wassprop.review.breaches import expected_breaches
from wassprop.review.change import CLEAR
from wassprop.settings import AlertOptions

_SHOWN = 10
_FEWEST_CHANGED = 3  # amounts. One or two odd payments are alerts, and no change.


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Reported):
    """The profiles also say whether the model knew each account, and count its payments above each percentile."""

    model_file = "explanations.wassprop"

    alerting: AlertOptions

    @property
    def alerts(self) -> Any:
        """The payments and periods whose `chance` is under the alert rate, the least likely first."""
        self.model.require_forecaster()
        return self.native(self._alerts)

    @property
    def files(self) -> list[str]:
        report, *others = super().files
        return [report, *(["alerts.csv"] if "alerts" in self.tables else []), *others]

    def _write_descriptions(self, folder: Path) -> None:
        super()._write_descriptions(folder)
        if "alerts" in self.tables:
            write_csv(self._alerts, folder / "alerts.csv")

    def _page(self) -> str:
        return prediction_page(self.record())

    @cached_property
    def _alerts(self) -> pa.Table:
        least = self.alerting.min_excess
        return ranked(self._unlikely.filter(pc.field("excess") >= least) if least else self._unlikely)

    @cached_property
    def _unlikely(self) -> pa.Table:
        """With those that are too small to list."""
        return self.tables["alerts"].local().rows

    @cached_property
    def _findings(self) -> Record:
        settings, money = self.model.settings, self.model.scale.money
        checks = refit_checks(self.answers, settings.limit_name, self.data) if money else {}
        found = self._counts() | {
            "refit": {
                "due": any(check.due for check in checks.values()),
                "checks": {name: asdict(check) for name, check in checks.items()},
            },
            "totals_above": self._totals_above() if "totals" in self.tables else None,
        }
        if not self.model.forecaster:
            return found | {"alerts": None, "review": None, "changed": 0, "changes": []}
        review = review_record(self._alerts, self.tables, self.model)
        return found | {"alerts": self._raised(), "review": review} | self._changes()

    def _counts(self) -> Record:
        """How many profiles the model knew, and how many payments lie above each percentile."""
        settings = self.model.settings
        levels = dict(zip(settings.percentile_names, settings.percentiles, strict=True))
        levels = levels if self.model.scale.money else {}
        terms = {"known": nw.col("known").cast(nw.Int64).sum()}
        for name in levels:
            above = nw.col(query_name(f"above_{name}"))
            terms |= {name: above.sum(), f"of_{name}": nw.when(~above.is_null()).then("n_amounts").sum()}
        sums = {name: total or 0 for name, total in figures(self.answers, terms).items()}
        return {
            "known": sums["known"],
            "above": {
                name: {"payments": (n := sums[f"of_{name}"]), "above": sums[name], "expected": n * (100 - level) / 100}
                for name, level in levels.items()
            },
        }

    def _raised(self) -> Record:
        """The alerts beside the number expected."""
        scored: Record = {
            name: figures(self.tables[name], {name: nw.col("chance").count()})[name]
            for name in ("payments", "totals")
            if name in self.tables
        }
        top = self._alerts.select(["rank", "account", "file", "row", "reason"])[:_SHOWN].to_pylist()
        alerts = {"rate": self.alerting.alert_rate, **scored, "raised": len(self._unlikely), "top": top}
        alerts |= {"min_excess": self.alerting.min_excess, "listed": len(self._alerts)}
        if "totals" in scored:
            alerts["raised_by_totals"] = self._unlikely["row"].null_count
            alerts["expected_by_totals"] = expected_breaches(self.tables["totals"], self.alerting.alert_rate)
        return alerts

    def _changes(self) -> Record:
        """How many accounts clearly changed, and those that changed most. The count is None where nobody can tell."""
        if not comparable(self.data):
            return {"changed": None, "changes": []}
        limit, score = self.model.settings.limit_name, "_change_score"
        several, shown = (
            nw.col("n_amounts") >= _FEWEST_CHANGED,
            ["n_amounts", "change", "known", limit, f"above_{limit}"],
        )
        changes = leading(self.answers, shown, score, _SHOWN, among=several)
        for row in changes:
            row["standard_errors"] = row.pop(score)
        clear = figures(self.answers, {"changed": nw.when(several & (nw.col(score) > CLEAR)).then(score).count()})
        return clear | {"changes": changes}

    def _totals_above(self) -> Record:
        """The totals over their limit beside the number expected, and the least likely of them."""
        settings, totals = self.model.settings, self.tables["totals"]
        name, level = (
            f"total_{settings.limit_name}",
            settings.levels[settings.percentile_names.index(settings.limit_name)],
        )
        over = nw.col("total") > nw.col(query_name(name))
        return figures(totals, {"above": nw.when(over).then("total").count()}) | {
            "expected": expected_breaches(totals, 1 - level),
            "top": leading(totals, ["count", "total", name, "complete"], "chance", _SHOWN, among=over, lowest=True),
        }


FILES = (*TABLE_FILES, "report.html", "alerts.csv", "run.json", Prediction.model_file)
