"""What `predict` found, from the content of its run.json."""

from dataclasses import dataclass
from math import exp, sqrt

from wassprop.report.page import Table, render
from wassprop.report.summary import TOO_OFTEN, Record, Summary
from wassprop.spelling import counted, number, percent, times

_CLEAR_CHANGE = 3  # standard errors


@dataclass(frozen=True)
class Scoring(Summary):
    @property
    def known(self) -> str:
        known = self.record["known"]
        if known == self.total:
            return "The model knew every profile, and each keeps its stored answers."
        return (
            f"The model knew {known:,} of {counted(self.total, 'profile')}, which keep their stored answers, and "
            f"worked out the other {self.total - known:,} from this input."
        )

    @property
    def raised(self) -> str:
        alerts = self.record["alerts"]
        if not alerts or not alerts["payments"]:
            return ""
        periods, totals = alerts.get("raised_by_totals", 0), ""
        if alerts.get("totals"):
            totals = (
                f" Raised {periods:,} more in {counted(alerts['totals'], 'total')}, where chance alone would raise up "
                f"to {number(alerts['expected_by_totals'])} for their size, and at most as many again for their "
                "number of payments."
            )
        return (
            f"Raised {counted(alerts['raised'] - periods, 'alert')} in {counted(alerts['payments'], 'payment')}. At a "
            f"rate of {alerts['rate']:g}, chance alone would raise about {number(alerts['rate'] * alerts['payments'])}."
        ) + totals

    def alerts(self, most: int) -> Table:
        rows = self.record["alerts"]["top"][:most] if self.record["alerts"] else []
        columns = {
            "Account": lambda row: row["account"],
            "Row": lambda row: number(row["row"]),
            "Reason": lambda row: row["reason"],
        }
        return Table.of(rows, columns, "The least likely.")

    def changes(self, most: int) -> Table:
        rows = [row for row in self.record["changes"][:most] if row["standard_errors"] > _CLEAR_CHANGE]
        columns = {
            "Account": lambda row: row["account"],
            "Currency": lambda row: row.get("currency", ""),
            "Payments": lambda row: number(row["n_amounts"]),
            "Against its forecasts": lambda row: times(exp(row["change"])),
        }
        return Table.of(rows, columns, "The accounts that changed most clearly.")

    @property
    def above(self) -> Table:
        """Payments above each percentile, beside the number expected. It has no rows without visible amounts."""
        rows = [{"name": name, **counts} for name, counts in self.record["above"].items() if counts["payments"]]
        columns = {
            "Percentile": lambda row: row["name"],
            "Above it": lambda row: number(row["above"]),
            "Expected": lambda row: number(row["expected"]),
            "Share above": lambda row: percent(row["above"] / row["payments"], 1),
            "Share expected": lambda row: percent(row["expected"] / row["payments"], 1),
        }
        payments = counted(rows[0]["payments"] if rows else 0, "payment")
        return Table.of(rows, columns, f"{payments} against the percentiles of their own accounts.")

    @property
    def cautions(self) -> list[str]:
        counted_any = any(counts["payments"] for counts in self.record["above"].values())
        cautions = [*self.record["cautions"], *self._drift(), *self.unreliable]
        if counted_any and 2 * self.record["known"] < self.total:
            cautions.append(
                "Most accounts are new to the model, and their limits are borrowed from others. If it should know "
                "them, check that the keys are spelled as they were."
            )
        return cautions

    def _drift(self) -> list[str]:
        """One sentence for the percentiles that were exceeded too often, by a margin that matters and beyond chance."""
        low = []
        for name, counts in self.record["above"].items():
            above, expected, payments = counts["above"], counts["expected"], counts["payments"]
            # Three standard deviations of a Poisson count, and two more for the skew of a small one.
            if above > max(TOO_OFTEN * expected, expected + 3 * sqrt(expected) + 2):
                low.append(
                    f"{name} ({percent(above / payments, 1)} of payments, not {percent(expected / payments, 1)})"
                )
        advice = (
            "See in the profiles whether a few accounts cause it. If not, run reconstruct with these rows included."
        )
        return [f"Exceeded clearly more often than expected: {', '.join(low)}. {advice}"] if low else []


def prediction_page(record: Record) -> str:
    return render("prediction.html", summary=Scoring(record))
