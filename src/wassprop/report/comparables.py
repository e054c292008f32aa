"""One payment's forecast in plain words, for the terminal, a notebook and its page."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from wassprop.payments.explanation import PaymentDerivation
from wassprop.report.page import Bar, Table, render
from wassprop.report.payment_pictures import forecast
from wassprop.spelling import money, one_in, percent, shortened

_ON_PAGE = 20


@dataclass(frozen=True)
class PaymentReasons:
    derivation: PaymentDerivation

    @property
    def answer(self) -> dict[str, Any]:
        return self.derivation.answer

    @property
    def title(self) -> str:
        return f"Account {shortened(self.answer['account'])}, row {self.answer['row']:,} of {self.answer['file']}"

    @property
    def sentences(self) -> list[str]:
        answer, rows = self.answer, self.derivation.comparables.to_pylist()
        facts = {"to": answer.get("counterparty"), "by": answer.get("channel"), "on": _day(answer.get("time"))}
        payment = " ".join(["The payment", *(f"{word} {shortened(value)}" for word, value in facts.items() if value)])
        expected = f"{money(answer['expected'])} {answer.get('currency', '')}".strip()
        if answer["amount"] is None:
            lead = f"{payment} has a hidden amount, and is expected to be {expected}."
        else:
            rarity = f"{one_in(answer['chance'])} would be as large"
            lead = f"{payment} is {money(answer['amount'])}, where {expected} was expected; {rarity}."
        own, free = (
            sum(row["weight"] + row["repeat"] for row in rows if row["account"] == account)
            for account in (answer["account"], None)
        )
        return [
            lead,
            f"The forecast is a mixture of comparable payments: {percent(own)} of its weight is on this account's own, "
            f"{percent(max(1 - own - free, 0))} on other accounts', "
            f"and {percent(free)} kept for an amount that resembles none of these.",
        ]

    @property
    def cautions(self) -> list[str]:
        cause = "it had little to go on, or the amounts that it learned from are in doubt"
        cautions = [] if self.answer["reliable"] else [f"Do not use this forecast alone: {cause}."]
        if not self.derivation.exact:
            cautions.append(
                "These comparable payments give a somewhat different forecast than the saved one, as happens with "
                "the result of an earlier version. Run the command again for an exact explanation."
            )
        return cautions

    @property
    def percentiles(self) -> Table:
        columns = {"Percentile": str, "Amount": lambda name: money(self.answer[name])}
        return Table.of(
            self.derivation.levels, columns, "The share of such payments that should not exceed each amount."
        )

    def comparables(self, most: int) -> Table:
        rows = self.payments[:most]
        columns = {
            "Account": lambda row: "this one" if row["account"] == self.answer["account"] else row["account"],
            "Date": lambda row: _day(row["time"]) or "",
            "Counterparty": lambda row: row["counterparty"] or "",
            "Channel": lambda row: row["channel"] or "",
            "Amount": lambda row: money(row["amount"]),
            "Counts as": lambda row: money(row["center"]),
            "Weight": lambda row: Bar(percent(row["weight"], 1), row["weight"] / rows[0]["weight"]),
        }
        weight = percent(sum(row["weight"] for row in rows))
        caption = f"The {len(rows)} heaviest of {len(self.payments)} comparable payments, with {weight} of the weight. "
        caption += "Each counts as its amount, adjusted for how this payment differs."
        if self.answer.get("counterparty"):
            caption += " Where a counterparty has few payments, names that sort next to it add theirs."
        return Table.of(rows, columns, caption)

    def summary(self) -> list[Table]:
        return [self.percentiles, self.comparables(8)]

    def page(self) -> str:
        charts = forecast(self.derivation, self.payments)
        return render("comparables.html", reasons=self, charts=charts, comparables=self.comparables(_ON_PAGE))

    @cached_property
    def payments(self) -> list[dict[str, Any]]:
        """Each comparable payment once, heaviest first, with its whole weight and its mean center."""
        merged: dict[tuple[Any, ...], dict[str, Any]] = {}
        for row in self.derivation.comparables.drop_columns("pool").to_pylist():
            if row["amount"] is not None:
                key = tuple(row[name] for name in ("account", "counterparty", "channel", "time", "amount"))
                found = merged.setdefault(key, row | {"weight": 0, "moment": 0})
                found["weight"] += row["weight"] + row["repeat"]
                found["moment"] += row["weight"] * row["center"] + row["repeat"] * row["amount"]
        rows = [row | {"center": row["moment"] / row["weight"]} for row in merged.values()]
        return sorted(rows, key=lambda row: -row["weight"])


def _day(time: Any) -> str | None:
    return time and f"{time:%Y-%m-%d}"
