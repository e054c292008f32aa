"""What not to trust, in order of how much of the input it touches."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from wassprop.profiles.table import DOUBTFUL_AMOUNTS, THIN
from wassprop.report.summary import Record, Summary
from wassprop.spelling import counted, percent

_MINOR = 0.01
_NAMED = 3


@dataclass(frozen=True)
class Caution:
    text: str
    share: float  # of the accounts, payments or money that it touches, whichever is the most

    @property
    def minor(self) -> bool:
        return self.share < _MINOR


def in_order(summary: Summary, more: Iterable[Caution]) -> list[Caution]:
    """Those that any run can have, and `more`."""
    record = summary.record
    read = map(Caution, record["cautions"], record["caution_shares"])
    found = [*read, *_doubts(summary), *more, *_unseen_segments(summary), *_unlisted(summary)]
    return sorted(found, key=lambda caution: -caution.share)


def _doubts(summary: Summary) -> Iterator[Caution]:
    """One for each reason, whatever the number of currencies. The reasons that put hidden totals in doubt share one."""
    groups: dict[str, list[Record]] = {}
    for row in summary.record["doubts"]:
        groups.setdefault(DOUBTFUL_AMOUNTS[0] if row["reason"] in DOUBTFUL_AMOUNTS else row["reason"], []).append(row)
    for reason, rows in groups.items():
        accounts, payments = (sum(row.get(name) or 0 for row in rows) for name in ("accounts", "n_transactions"))
        reasons = Counter[str]()
        for row in rows:
            reasons[row["reason"]] += row["accounts"]
        cause = "; ".join(f"{name} ({count:,})" if len(reasons) > 1 else name for name, count in reasons.most_common())
        if reason == THIN and (currencies := [row["currency"] for row in rows if row.get("currency")]):
            cause = f"too few visible amounts in {_listed(currencies)}"
        held = f", with {counted(payments, 'payment')}," if payments else ""
        text = f"{counted(accounts, 'account')}{held} {'needs' if accounts == 1 else 'need'} a second look: {cause}."
        hidden = _hidden_share(summary, ((row.get("currency", ""), row.get("hidden_total")) for row in rows))
        if hidden and reason in DOUBTFUL_AMOUNTS:
            text += " The hidden total includes their amounts, and could be off even beyond the interval."
        yield Caution(text, max(accounts / summary.total, payments / max(summary.payments, 1), hidden))


def _unseen_segments(summary: Summary) -> Iterator[Caution]:
    if rows := [row for row in summary.record["hidden_totals"] if row["segment"] and row["unseen"]]:
        names = list(dict.fromkeys(f'"{row["segment"]}"' for row in rows))
        money = _hidden_share(summary, ((row["currency"], row["total"]) for row in rows))
        yield Caution(
            f"No amount is visible in {'segment' if len(names) == 1 else 'the segments'} {_listed(names)}. Such a "
            "total is borrowed from other segments, and can be far off, even beyond its wider interval.",
            max(sum(row["accounts"] for row in rows) / summary.total, money),
        )


def _unlisted(summary: Summary) -> Iterator[Caution]:
    # `predict` needs no attributes of the accounts that the model knows.
    if "validation" in summary.record and (count := summary.record["reconciliation"]["accounts_without_attributes"]):
        share = min(count / summary.total, 1)
        yield Caution(
            f"The accounts file lacks {counted(count, 'account')} with payments ({percent(share)}), so those have no "
            "attributes.",
            share,
        )


def _hidden_share(summary: Summary, totals: Iterable[tuple[str, float | None]]) -> float:
    """The share of all money that some hidden totals hold. Each currency counts by its number of payments."""
    hidden = {row["currency"]: row["total"] or 0 for row in summary.record["hidden_totals"] if row["segment"] is None}
    weights = {
        part["currency"]: part["payments"] / summary.payments / whole
        for part in summary.volume["currencies"]
        if (whole := part["money"] + hidden.get(part["currency"], 0))
    }
    return sum((total or 0) * weights.get(currency, 0) for currency, total in totals)


def _listed(names: list[str]) -> str:
    names = names if len(names) <= _NAMED + 1 else [*names[:_NAMED], f"{len(names) - _NAMED:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
