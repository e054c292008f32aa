"""What `predict` found, in plain words, from the content of its run.json."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import exp, sqrt

from wassprop.reading.headers import quoted
from wassprop.report.cautions import Caution, in_order
from wassprop.report.limits import TOO_OFTEN
from wassprop.report.page import Table
from wassprop.report.summary import Record, Summary
from wassprop.review.change import CLEAR
from wassprop.spelling import counted, money, number, percent, roughly, shortened, times


@dataclass(frozen=True)
class Scoring(Summary):
    @property
    def scored(self) -> bool:
        """Whether any amount was set against a forecast."""
        return bool(self.record["alerts"] and self.record["alerts"]["payments"])

    @property
    def expected(self) -> float:
        """The alerts that chance alone would raise."""
        alerts = self.record["alerts"]
        return alerts["rate"] * alerts["payments"] + alerts.get("expected_by_totals", 0)

    @property
    def known(self) -> str:
        if not self.total:
            return ""
        known = self.record["known"]
        accounts = "every account" if known == self.total else f"{known:,} of {counted(self.total, 'account')}"
        return f"The model knew {accounts}."

    def counts(self, *, brief: bool = False) -> Table:
        """Alerts, and payments and totals above their limits, beside the numbers expected."""
        rows, alerts, period = [], self.record["alerts"], self.settings["period"]
        if self.scored:
            by_totals, rate = alerts.get("raised_by_totals", 0), alerts["rate"]
            rows.append(
                ("Alerts for payments", alerts["payments"], alerts["raised"] - by_totals, rate * alerts["payments"])
            )
            if totals := alerts.get("totals"):
                above = self.record["totals_above"]
                rows.append((f"Alerts for totals by {period}", totals, by_totals, alerts["expected_by_totals"]))
                rows.append((f"Totals above total_{self.limit}", totals, above["above"], above["expected"]))
        rows += [
            (f"Payments above {name}", counts["payments"], counts["above"], counts["expected"])
            for name, counts in self.record["above"].items()
            if counts["payments"] and (float(name[1:]) >= float(self.limit[1:]) or not brief)
        ]
        columns = {
            "": lambda row: row[0],
            "Checked": lambda row: number(row[1]),
            "Found": lambda row: number(row[2]),
            "Expected": lambda row: roughly(row[3]) if row[3] < 100 else number(row[3]),
            "Share found": lambda row: percent(row[2] / row[1], 1),
            "Share expected": lambda row: percent(row[3] / row[1], 1),
        }
        small = alerts["raised"] - alerts["listed"] if self.scored else 0
        unlisted = f"Not listed: {counted(small, 'alert')} under the --min-excess." if small else ""
        return Table.of(rows, columns, unlisted)

    @property
    def changed(self) -> str:
        if not self.scored or self.record["changed"] is None:
            return ""
        if not (count := self.record["changed"]):
            return "No account clearly changed."
        first, which = self.record["changes"][0], ", most of all account" if count > 1 else ":"
        account = shortened(first["account"])
        return f"{counted(count, 'account')} clearly changed{which} {account}, which pays {_against(first)}."

    @property
    def changes(self) -> Table:
        rows, limit = [row for row in self.record["changes"] if row["standard_errors"] > CLEAR], self.limit
        columns = {
            "Account": lambda row: row["account"],
            "Currency": lambda row: row.get("currency", ""),
            "Pays": _against,
            "Payments": lambda row: number(row["n_amounts"]),
            f"Above {limit}": lambda row: number(row[f"above_{limit}"]),
            limit: lambda row: money(row[limit]),
            "Known": lambda row: "" if all(each["known"] for each in rows) else "yes" if row["known"] else "no",
        }
        more = (self.record["changed"] or 0) > len(rows)
        return Table.of(rows, columns, f"The clearest {len(rows)} of {self.record['changed']:,}." if more else "")

    @property
    def totals(self) -> Table:
        """The least likely of the totals that are over their limit."""
        found, name = self.record["totals_above"] or {"top": [], "above": 0}, f"total_{self.limit}"
        columns = {
            "Account": lambda row: row["account"],
            "Currency": lambda row: row.get("currency", ""),
            "From": lambda row: row["period"],
            "Payments": lambda row: number(row["count"]),
            "Total": lambda row: money(row["total"]),
            name: lambda row: money(row[name]),
            "Over by": lambda row: money(row["total"] - row[name]),
            "Alert": lambda row: "yes" if row["chance"] < self.record["alerts"]["rate"] else "no",
        }
        shown, above = len(found["top"]), found["above"]
        caption = f"The least likely {shown} of {above:,}." if above > shown else ""
        if not all(row["complete"] for row in found["top"]):
            caption += f" The input has only part of some {self.settings['period']}s, so those totals may still grow."
        return Table.of(found["top"], columns, caption.strip())

    @property
    def cautions(self) -> list[Caution]:
        return in_order(self, [*self._unchecked(), *self._mismatches(), *self._excess(), *self._strangers()])

    def _unchecked(self) -> Iterator[Caution]:
        """An empty list of alerts must not pass for a clean bill."""
        counts = self.record["reconciliation"]
        foreign = [part for part in self.volume["currencies"] if part["currency"] not in self.record["cuts"]]
        if not self.total:
            yield Caution("The input has no payments, so nothing was checked.", 1)
        elif counts["hidden"] and not counts["used"]:
            yield Caution("Every amount is hidden, so none was checked.", 1)
        elif payments := sum(part["payments"] for part in foreign):
            yield Caution(
                f"{counted(payments, 'payment')} in {quoted([part['currency'] for part in foreign], 3)} got no "
                f"forecast and can raise no alert: the model has amounts only in {quoted(self.record['cuts'], 5)}. "
                "Spell the currency as the model does, or run reconstruct with these rows included.",
                payments / self.payments,
            )

    def _mismatches(self) -> Iterator[Caution]:
        changes = " Changes were not judged." if self.record["changed"] is None else ""
        for role, found in self.record["respelled"].items():
            yield Caution(
                f"The {role} of {counted(found['payments'], 'payment')} is new to the model only by its spelling, "
                f"such as {quoted([found['input']])} for {quoted([found['model']])}. If they are the same, spell them "
                f"as the model does, or their forecasts can be far off.{changes}",
                found["share"],
            )
        if roles := self.record["lacking"]:
            totals = " No total was checked." if "time" in roles and self.settings["period"] else ""
            yield Caution(
                f"The model learned from the {' and '.join(roles)} of each payment, which this input does not give. "
                f"Forecasts are less sharp without that, and can miss alerts or raise false ones.{totals}{changes}",
                1,
            )

    def _strangers(self) -> Iterator[Caution]:
        unknown = 1 - self.record["known"] / max(self.total, 1)
        if unknown > 0.5 and any(counts["payments"] for counts in self.record["above"].values()):
            advice = "If it should know them, check that the keys are spelled as they were."
            yield Caution(f"Most accounts are new to the model. {advice}", unknown)

    def _excess(self) -> Iterator[Caution]:
        """The percentiles that were exceeded too often and beyond chance, unless the advice to refit says so."""
        shares = {
            name: (counts["above"] / counts["payments"], expected / counts["payments"])
            for name, counts in self.record["above"].items()
            # Three standard deviations of a Poisson count, and two more for the skew of a small one.
            if counts["above"] > max(TOO_OFTEN * (expected := counts["expected"]), expected + 3 * sqrt(expected) + 2)
        }
        if shares and not self.record["refit"]["checks"].get("limits", {}).get("due"):
            listed = ", ".join(
                f"{name} ({percent(a, 1)} of payments, not {percent(b, 1)})" for name, (a, b) in shares.items()
            )
            text = f"Exceeded clearly more often than expected: {listed}. The profiles show which accounts cause it."
            yield Caution(text, max(above for above, _ in shares.values()))


def _against(row: Record) -> str:
    factor = exp(row["change"])
    if factor >= 0.995:
        return f"{times(factor)} its forecasts"
    return f"{float(f'{100 * factor:.2g}'):g}% of its forecasts" if factor >= 0.001 else "under 0.1% of its forecasts"
