"""Whether a model is due to be fitted again, by a few checks of a later input."""

from dataclasses import dataclass
from datetime import datetime
from math import exp, log, sqrt

import narwhals.stable.v2 as nw

from wassprop.engines.output import Output, query_name
from wassprop.jobs.mismatch import comparable
from wassprop.jobs.record import Record
from wassprop.jobs.reported import figures
from wassprop.review.change import CLEAR

_TOO_OFTEN, _SHIFT, _UNKNOWN, _DAYS = 1.5, 1.2, 0.1, 45
# An account that pays a hundred times as much counts like one that pays three times as much.
_LARGEST_CHANGE = log(3)
_FEWEST_UNKNOWN = 10


@dataclass(frozen=True)
class RefitCheck:
    """`beyond` says whether the value is past its threshold, and `due` whether enough accounts bear that out."""

    value: float
    threshold: float
    beyond: bool
    due: bool


def refit_checks(profiles: Output, limit: str, data: Record) -> dict[str, RefitCheck]:
    """Those that the input allows. `data` is the record of its reading. A model without forecasts is always due."""
    forecasts = "change" in profiles.schema.names
    checks = {
        "forecasts": None if forecasts else RefitCheck(0, 1, beyond=True, due=True),
        "limits": _limits(profiles, limit),
        "level": _level(profiles) if forecasts and comparable(data) else None,
        "unknown": _unknown(profiles),
        "age": _age(data["learned_until"], data["volume"]["last"]),
    }
    return {name: check for name, check in checks.items() if check}


def _limits(profiles: Output, limit: str) -> RefitCheck | None:
    """How many times as often as expected the limit is exceeded."""
    above, expected = (nw.col(query_name(kind + limit)) for kind in ("above_", "expected_above_"))
    sums = figures(profiles, {"above": above.sum(), "expected": expected.sum(), "square": _square(above - expected)})
    if not sums["expected"]:
        return None
    ratio = sums["above"] / sums["expected"]
    beyond = ratio > _TOO_OFTEN
    return RefitCheck(ratio, _TOO_OFTEN, beyond, beyond and _clear(sums["above"] - sums["expected"], sums["square"]))


def _level(profiles: Output) -> RefitCheck | None:
    """What the known accounts pay as a multiple of their forecasts, on geometric average."""
    change = nw.when(nw.col("known")).then(nw.col("change").clip(-_LARGEST_CHANGE, _LARGEST_CHANGE))
    sums = figures(profiles, {"accounts": change.count(), "change": change.sum(), "square": _square(change)})
    if not sums["accounts"]:
        return None
    mean = sums["change"] / sums["accounts"]
    beyond = abs(mean) > log(_SHIFT)
    return RefitCheck(exp(mean), _SHIFT, beyond, beyond and _clear(sums["change"], sums["square"]))


def _unknown(profiles: Output) -> RefitCheck | None:
    """The share of the payments that come from accounts that the model does not know."""
    rows = nw.col("n_transactions")
    theirs = nw.when(~nw.col("known") & (rows > 0)).then(rows)
    sums = figures(profiles, {"rows": rows.sum(), "theirs": theirs.sum(), "accounts": theirs.count()})
    if not sums["rows"]:
        return None
    share = (sums["theirs"] or 0) / sums["rows"]
    return RefitCheck(share, _UNKNOWN, share > _UNKNOWN, share > _UNKNOWN and sums["accounts"] >= _FEWEST_UNKNOWN)


def _age(learned_until: str | None, last: str | None) -> RefitCheck | None:
    """The days from the model's last payment to the input's."""
    if not (learned_until and last):
        return None
    days = max((datetime.fromisoformat(last).date() - datetime.fromisoformat(learned_until).date()).days, 0)
    return RefitCheck(days, _DAYS, days > _DAYS, days > _DAYS)


def _square(values: nw.Expr) -> nw.Expr:
    return (values * values).sum()


def _clear(total: float, square: float) -> bool:
    """Whether a sum over accounts is clearly not zero, by the cluster-robust standard error.

    An account's payments are not independent. By this error, fewer than ten accounts can never make a sum clear.
    """
    return abs(total) > CLEAR * sqrt(square) * (1 + 1e-9)
