"""What any run read and made, in plain words, from the content of run.json. The terminal and the reports share them."""

from dataclasses import dataclass
from typing import Any

from wassprop.report.page import Table
from wassprop.settings import limit_name
from wassprop.spelling import counted, money

Record = dict[str, Any]

_EMPTY = "empty"
_NAMED_ATTRIBUTES = 12


@dataclass(frozen=True)
class Summary:
    record: Record

    @property
    def settings(self) -> Record:
        return self.record["settings"]

    @property
    def limit(self) -> str:
        """The name of the percentile that stands for an account's limit."""
        return limit_name(self.settings["percentiles"])

    @property
    def confidence(self) -> str:
        return f"{100 * self.settings['confidence']:g}% confidence"

    @property
    def total(self) -> int:
        return sum(self.record["profiles"].values())

    @property
    def doubted(self) -> int:
        return sum(self.record["not_reliable"].values())

    @property
    def volume(self) -> Record:
        return self.record["volume"]

    @property
    def payments(self) -> int:
        return sum(part["payments"] for part in self.volume["currencies"])

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each role and the columns that were read for it."""
        roles = self.record["roles"].items()
        pairs = [(role, (", " if role == "context" else " + ").join(names)) for role, names in roles]
        lists = {"shares": self.settings["shares"], "attributes": self.record["attributes"]}
        lists["attributes"] = [name for name in lists["attributes"] if name not in lists["shares"]]
        if (more := len(lists["attributes"]) - _NAMED_ATTRIBUTES) > 1:
            lists["attributes"][_NAMED_ATTRIBUTES:] = [f"and {more:,} more"]
        return pairs + [(label, ", ".join(names)) for label, names in lists.items() if names]

    @property
    def contents(self) -> str:
        """The payments, their dates and their money."""
        if not (currencies := self.volume["currencies"]):
            accounts = f"{counted(self.total, 'account')} and " if self.total else ""
            return f"The input has {accounts}no payments."
        first, last, main = self.volume["first"], self.volume["last"], currencies[0]
        dates = "" if first is None else f" on {first}" if first == last else f" from {first} to {last}"
        held = f"The input has {counted(self.payments, 'payment')}{dates}"
        if not main["money"]:
            return f"{held}."
        which = "those with a visible amount" if self.record["reconciliation"]["hidden"] else ""
        others = f", and more in {len(currencies) - 1:,} other {'currency' if len(currencies) == 2 else 'currencies'}"
        worth = in_currency(main["money"], main["currency"]) + (others if len(currencies) > 1 else "")
        return f"{held}. {which.capitalize()} come to {worth}." if which else f"{held}, for {worth}."

    @property
    def rows(self) -> str:
        counts = self.record["reconciliation"]
        if not counts["read"]:
            return f"Read {counted(self.total, 'account')} and no transactions."
        excluded = counts["excluded"]
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in excluded.items())
        return (
            f"Read {counted(counts['read'], 'row')} = {counts['used']:,} used + {counts['hidden']:,} with a hidden "
            f"amount + {sum(excluded.values()):,} excluded{f' ({reasons})' if reasons else ''}.{self._excluded_money}"
        )

    @property
    def _excluded_money(self) -> str:
        """What the rows that no option excluded are worth, so that a wrong guess shows."""
        parts = []
        for reason, sums in self.record["reconciliation"]["excluded_money"].items():
            currency, amount = next(iter(sums.items()))
            parts.append(
                f"{in_currency(amount, currency)}{' and other currencies' if len(sums) > 1 else ''} ({reason})"
            )
        return f" Excluded money: {'; '.join(parts)}." if parts else ""

    @property
    def notes(self) -> list[str]:
        """What was assumed, and the columns that play no part but whose few values may mark rows to leave out."""
        columns = [
            f"{name} ({', '.join(f'{value or _EMPTY}: {count:,}' for value, count in values.items())})"
            for name, values in self.record["unused"].items()
        ]
        advice = "If a value marks rows that are not payments, leave them out with --where COLUMN!=VALUE."
        unused = [f"Unused columns with few values: {'; '.join(columns)}. {advice}"] if columns else []
        return [*self.record["notes"], *unused]

    @property
    def profiles(self) -> str:
        least = counted(self.settings["min_amounts"], "amount")
        meanings = {
            "observed": "with their own histogram" if self.settings["shares"] else f"from at least {least}",
            "blended": "from fewer amounts and their peers",
            "reconstructed": "from peers alone",
            "fallback": "with no peer in reach",
        }
        sources = [f"{n:,} {source} {meanings[source]}" for source, n in self.record["profiles"].items() if n]
        each = ", one for each account and currency" if len(self.record["cuts"]) > 1 else ""
        return f"Made {counted(self.total, 'profile')}{each}: {', '.join(sources)}."

    def hidden(self, *, segments: bool) -> Table:
        """What the hidden amounts add up to, the currency with the most of them first."""
        totals = [row for row in self.record["hidden_totals"] if segments or row["segment"] is None]
        counts = {row["currency"]: row["payments"] for row in totals if row["segment"] is None}
        several = any(row["segment"] is not None for row in totals)
        columns = {
            "Currency": lambda row: row["currency"],
            "Segment": lambda row: row["segment"] or ("all" if several else ""),
            "Accounts": lambda row: f"{row['accounts']:,}",
            "Hidden amounts": lambda row: f"{row['payments']:,}",
            "Total": lambda row: money(row["total"]),
            "Low": lambda row: money(row["low"]),
            "High": lambda row: money(row["high"]),
        }
        caption = f"Low and high hold the true total at {self.confidence}."
        return Table.of(sorted(totals, key=lambda row: -counts[row["currency"]]), columns, caption)

    @property
    def main_hidden(self) -> Record | None:
        """The hidden total of the commonest currency that has one."""
        totals = [row for row in self.record["hidden_totals"] if row["segment"] is None and row["total"]]
        order = [part["currency"] for part in self.volume["currencies"]]
        return min(totals, key=lambda row: order.index(row["currency"]), default=None)

    @property
    def hidden_total(self) -> str:
        if not (main := self.main_hidden):
            return ""
        others = self.record["reconciliation"]["hidden"] - main["payments"]
        return (
            f"{counted(main['payments'], 'hidden amount')}: about {in_currency(main['total'], main['currency'])} "
            f"in all ({money(main['low'])} to {money(main['high'])} at {self.confidence})."
        ) + (f" The report has {others:,} more in other currencies." if others else "")


def in_currency(amount: float | None, currency: str | None) -> str:
    return f"{money(amount)} {currency or ''}".strip()
