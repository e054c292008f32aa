"""A run's forecasts of money in plain words, from the content of run.json."""

from dataclasses import dataclass
from typing import Any

from wassprop.report.page import Table
from wassprop.spelling import counted, money, number, percent

Record = dict[str, Any]

_PAYMENTS = {"later": "later ones", "hidden": "hidden among the others"}
_ACCOUNTS = {
    "established": "a long history",
    "short": "a short history",
    "blank": "withheld amounts",
    "new": "no transactions",
}
_MOST_SEGMENTS = 20


@dataclass(frozen=True)
class MoneyFindings:
    record: Record

    @property
    def payments(self) -> Table:
        """How the forecasts of held-out payments did, beside each account's own percentiles."""
        scores = self.record["forecasts"] or {}
        rows = [{"label": label, **scores[kind]} for kind, label in _PAYMENTS.items() if scores.get(kind)]
        columns = {
            "Payments": lambda row: row["label"],
            "Tried": lambda row: number(row["payments"]),
            "Loss": lambda row: number(row["loss"], 3),
            "Own history": lambda row: number(row["own_history_loss"], 3),
            "Above p95": lambda row: percent(row["above_p95"], 1),
            "Above p99": lambda row: percent(row["above_p99"], 1),
        }
        return Table.of(
            rows, columns, "Forecasts of held-out payments. The loss is pinball loss on log amounts; lower is better."
        )

    @property
    def limits(self) -> Table:
        """How the percentiles of held-out accounts did."""
        scores = (self.record["forecasts"] or {}).get("limits", {})
        rows = [{"label": label, **scores[kind]} for kind, label in _ACCOUNTS.items() if kind in scores]
        names = [score["name"] for score in rows[0]["percentiles"]] if rows else []
        columns = {
            "Limits, with": lambda row: row["label"],
            "Tried": lambda row: number(row["accounts"]),
            "Loss": lambda row: number(row["loss"], 3),
            "Own history": lambda row: number(row["own_history_loss"], 3),
            **{
                f"Above {name}": lambda row, at=at: percent(row["percentiles"][at]["above"], 1)
                for at, name in list(enumerate(names))[-2:]
            },
        }
        caption = "The percentiles of held-out accounts against their other payments, by the same loss."
        return Table.of(rows, columns, caption)

    @property
    def totals(self) -> str:
        """How the forecasts of totals did. Empty if none were asked for."""
        period, score = self.record["settings"]["period"], (self.record["forecasts"] or {}).get("totals")
        if not score:
            return f"The error of the totals by {period} could not be measured." if period else ""
        tried = f"{counted(score['totals'], 'total')} of the last {counted(score['periods'], period)}"
        return (
            f"On {tried}, the forecasts' loss was {number(score['loss'], 3)}, against {number(score['own_loss'], 3)} "
            f"for each account's own past totals. {percent(score['above_p95'], 1)} were above their p95, and "
            f"{percent(score['above_p99'], 1)} above their p99."
        )

    def hidden(self, *, segments: bool) -> Table:
        totals = [row for row in self.record["hidden_totals"] if segments or row["segment"] is None]
        several = any(row["segment"] is not None for row in totals)
        columns = {
            "Currency": lambda row: row["currency"],
            "Segment": lambda row: row["segment"] or ("all" if several else ""),
            "Payments": lambda row: number(row["payments"]),
            "Total": lambda row: money(row["total"]),
            "Low": lambda row: money(row["low"]),
            "High": lambda row: money(row["high"]),
        }
        confidence = percent(self.record["settings"]["confidence"])
        caption = f"What the hidden amounts add up to. Low and high hold the truth at {confidence} confidence."
        return Table.of(totals[: None if segments else _MOST_SEGMENTS], columns, caption)

    @property
    def cautions(self) -> list[str]:
        """Where a total of hidden amounts rests on accounts that may be of another kind."""
        totals, cautions = self.record["hidden_totals"], []
        if unseen := list(dict.fromkeys(f'"{row["segment"]}"' for row in totals if row["segment"] and row["unseen"])):
            named = ", ".join(unseen[:3]) + (f" and {len(unseen) - 3:,} more" if len(unseen) > 3 else "")
            cautions.append(
                f"No amount is visible in {'segment' if len(unseen) == 1 else 'the segments'} {named}. Such a total is "
                "borrowed from other segments, and can be far off, even beyond its wider interval."
            )
        if unlike := sum(row["unlike"] for row in totals if row["segment"] is None):
            cautions.append(
                f"The hidden total includes {counted(unlike, 'account')} whose hidden amounts may be unlike any "
                "visible ones. The truth could be of quite another size, even beyond the interval."
            )
        return cautions
