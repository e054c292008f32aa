"""Telling payments from deposits and refunds: by sign, by a marker column, or by a debit and a credit column."""

from collections.abc import Sequence

import narwhals as nw

from wassprop.engines.ledger import Roles
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading.headers import find_column, folded
from wassprop.reading.options import Reading
from wassprop.reading.roles import CREDIT_COLUMNS, DEBIT_COLUMNS, named_roles

_DEBITS = ("debit", "dr", "db", "dbit", "d", "out", "outgoing", "outflow", "withdrawal", "soll", "s", "af", "-")
_CREDITS = ("credit", "cr", "crdt", "c", "in", "incoming", "inflow", "deposit", "haben", "h", "bij", "+")
# Amounts of the rarer sign are refunds up to this share, and a real mix beyond it.
REFUNDS = 0.1


def opposite_column(header: Sequence[str], amount: str) -> list[str]:
    """The credit column beside a debit column that is the amount, or the reverse; empty if there is none."""
    for ours, theirs in ((DEBIT_COLUMNS, CREDIT_COLUMNS), (CREDIT_COLUMNS, DEBIT_COLUMNS)):
        if _stem(amount) in ours:
            return [name for name in header if _stem(name) in theirs][:1]
    return []


def _stem(name: str) -> str:
    return folded(name.partition("(")[0])


def marker_columns(sources: Sequence[Source], roles: Roles, reading: Reading) -> list[str]:
    """The columns that the user has not accounted for, and whose first values say debit or credit."""
    named = [
        name for role, names in roles.items() if role != "channel" or role in named_roles(reading) for name in names
    ]
    markers: dict[str, str] = {}
    for source in sources:
        settled = {find_column(source.header, name) for name in (*named, *reading.conditions())}
        if not (unused := [name for name in source.header if name not in settled]):
            continue
        for name, values in source.first_values(unused).items():
            words = [value.strip().lower() for value in values if isinstance(value, str) and value.strip()]
            if words and sum(word in _DEBITS + _CREDITS for word in words) >= 0.9 * len(words):
                markers.setdefault(folded(name), name)
    return sorted(markers.values())


def side(value: nw.Expr) -> nw.Expr:
    """A marker's text where it says debit or credit."""
    return nw.when(value.str.to_lowercase().is_in(_DEBITS + _CREDITS)).then(value)


def check_marker(column: str, values: set[str]) -> None:
    """Refuse a column that shows both debits and credits among the rows that would count as payments."""
    debits = sorted(value for value in values if value.lower() in _DEBITS)
    credits = sorted(value for value in values if value.lower() in _CREDITS)
    if debits and credits:
        raise WasspropError(
            f'Column "{column}" marks rows as "{debits[0]}" or "{credits[0]}", so deposits would pass for payments.',
            f'Keep one side with --where "{column}={debits[0]}", or both with --context "{column}".',
        )


def payment_sign(column: str, negative: int, positive: int) -> str:
    """The sign that payments have, from how many amounts have each."""
    rarer, both = min(negative, positive), negative + positive
    if rarer <= REFUNDS * both or (rarer == 1 and both > 3):
        return "negative" if negative > positive else "positive"
    raise WasspropError(
        f'Column "{column}" mixes {negative / both:.0%} negative and {positive / both:.0%} positive amounts, '
        "so it is unclear which are payments.",
        "Choose with --sign negative, --sign positive or --sign absolute.",
    )
