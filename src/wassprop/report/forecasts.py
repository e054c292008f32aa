"""A reconstruction's forecasts of single payments and totals: the alerts that they will raise, and their errors."""

from dataclasses import dataclass

from wassprop.history.periods import Period
from wassprop.report.page import Table
from wassprop.report.summary import Summary
from wassprop.settings import AlertOptions
from wassprop.spelling import counted, number, percent, roughly

DEFAULT_RATE = AlertOptions().alert_rate

_RATES = sorted({0.0005, 0.001, 0.002, DEFAULT_RATE, 0.01, 0.02})
_FEWEST_TRIED = 300
_PAYMENTS = {"later": "later ones", "hidden": "hidden among the others"}


@dataclass(frozen=True)
class ForecastFindings(Summary):
    @property
    def monthly(self) -> bool:
        """Whether the input's dates give a pace. Otherwise alerts are counted for an input of its size."""
        return bool(self.volume["monthly"])

    @property
    def exposed(self) -> dict[str, float]:
        """How many payments and totals can raise an alert."""
        found = {"payments": self.volume["monthly"] or self.record["reconciliation"]["used"]}
        if (totals := self.record["limits"]["totals"]) and self.monthly:
            found["totals"] = totals["exposed"] * Period.MONTH.days / Period(self.settings["period"]).days
        return found

    @property
    def expected(self) -> str:
        """The alerts at the default rate."""
        return roughly(DEFAULT_RATE * sum(self.exposed.values()))

    @property
    def alerts(self) -> Table:
        exposed, within = self.exposed, "Alerts in a month" if self.monthly else "Alerts in such an input"
        labels = {"payments": "For payments", "totals": f"For totals by {self.settings['period']}"}
        rows = {labels[name]: count for name, count in exposed.items()} if len(exposed) > 1 else {}
        rows[within] = sum(exposed.values())
        return Table(
            ["--alert-rate", *(f"{rate:g}{' (default)' * (rate == DEFAULT_RATE)}" for rate in _RATES)],
            [[label, *(roughly(rate * count) for rate in _RATES)] for label, count in rows.items()],
            highlight=(len(rows) - 1,),
        )

    @property
    def pace(self) -> str:
        """What the number of alerts rests on, and how to get any other."""
        exposed = self.exposed
        if self.monthly:
            days = counted(self.volume["recent_days"], "day")
            basis = f"At the pace of the last {days}, a month has {roughly(exposed['payments'])} visible amounts"
        else:
            basis = f"The dates give no monthly pace, so this is for {number(exposed['payments'])} visible amounts"
        basis += f" and {roughly(exposed['totals'])} totals." if "totals" in exposed else "."
        basis += " Hidden amounts raise no alert." if self.record["reconciliation"]["hidden"] else ""
        return f"{basis} For another number of alerts, divide it by {roughly(sum(exposed.values()))} to get the rate."

    @property
    def tried(self) -> str:
        """Whether held-out payments bore a rate out."""
        scores = self.record["forecasts"]
        if not (score := scores["later"] or scores["hidden"]) or score["payments"] < _FEWEST_TRIED:
            return "There were too few payments to test a rate."
        raised = round(score["chance_under_1_in_100"] * score["payments"])
        return (
            f"On {counted(score['payments'], 'held-out payment')}, a rate of 0.01 raised {counted(raised, 'alert')}, "
            f"where it allows for {roughly(score['payments'] / 100)}."
        )

    @property
    def errors(self) -> Table:
        """How the forecasts of held-out payments and totals did, beside each account's own percentiles."""
        scores = self.record["forecasts"]
        rows = [{"label": f"Payments, {label}", **scores[kind]} for kind, label in _PAYMENTS.items() if scores[kind]]
        if totals := scores["totals"]:
            label = f"Totals of the last {counted(totals['periods'], self.settings['period'])}"
            rows.append({"label": label, "payments": totals["totals"], "own_history_loss": totals["own_loss"]} | totals)
        columns = {
            "Forecasts of": lambda row: row["label"],
            "Tried": lambda row: number(row["payments"]),
            "Loss": lambda row: number(row["loss"], 3),
            "Own history": lambda row: number(row["own_history_loss"], 3),
            "Above p95": lambda row: percent(row["above_p95"], 1),
            "Above p99": lambda row: percent(row["above_p99"], 1),
        }
        return Table.of(rows, columns)

    @property
    def totals(self) -> str:
        """How the limits of totals held. Empty if none were asked for."""
        period, score = self.settings["period"], self.record["forecasts"]["totals"]
        if not score:
            return f"The limits of totals by {period} could not be tested." if period else ""
        return (
            f"Of {counted(score['totals'], 'total')} by {period} that were held out, {percent(score['above_p95'], 1)} "
            f"were above their p95 (own history: {percent(score['own_above_p95'], 1)})."
        )
