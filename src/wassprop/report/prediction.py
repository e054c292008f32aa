"""What `predict` found, from the content of its run.json."""

from dataclasses import dataclass

from wassprop.report.page import Table, counted, number, percent, render
from wassprop.report.summary import Record, Summary


@dataclass(frozen=True)
class Scoring(Summary):
    @property
    def known(self) -> str:
        known = self.record["known"]
        return (
            f"The model knew {known:,} of {counted(self.total, 'profile')}, which keep their stored answers, and "
            f"worked out the other {self.total - known:,} from this input."
        )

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


def prediction_page(record: Record) -> str:
    return render("prediction.html", summary=Scoring(record))
