"""Which currency column belongs to an amount, and the checks that keep currencies from being pooled."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Frame
from wassprop.errors import WasspropError
from wassprop.reading.headers import quoted
from wassprop.reading.words import CODES, SIGNS, is_currency, mentions, words_of

NO_CURRENCY = ("N/A", "n/a", "NA", "#N/A", "-")
_MOSTLY = 0.9


def owner(header: Sequence[str], currency: str, amount: str) -> Literal["amount", "other", "unknown"]:
    """Whose currency a column holds, by what the names say: ORIGINAL CUR is that of ORIGINAL AMT."""
    others = {_kind(name) for name in header if name not in (amount, currency) and _is_amount(name)}
    ours, theirs = _kind(amount), _kind(currency)
    place = header.index(currency)
    beside = {_kind(name) for name in header[max(place - 1, 0) : place + 2] if name != currency and _is_amount(name)}
    if not theirs and (beside == {"original"} or (ours == "original" and amount in header[place - 1 : place])):
        return "amount" if ours == "original" else "unknown"
    if ours == theirs:
        return "amount"
    if theirs in others or theirs == "fee":
        return "other"
    if not theirs and ours not in CODES and others <= {"fee", ours}:
        return "amount"
    return "amount" if not ours and theirs == "billing" else "unknown"


def _is_amount(name: str) -> bool:
    return mentions(name, "amount")


def _kind(name: str) -> str:
    """Which of a row's sums of money a column is about; empty if its name does not say."""
    kinds = (kind for kind in ("fee", "original", "billing", "receiving") if mentions(name, kind))
    return next(kinds, "") or code_in(name)


def code_in(name: str) -> str:
    """The currency in a column's name, as in Amount (EUR), or the empty string."""
    codes = [word.upper() for word in words_of(name) if word.upper() in CODES and word.upper() in name]
    codes += [min(meant) for sign, meant in SIGNS.items() if len(sign) == len(meant) == 1 and sign in name]
    return next(iter(codes), "")


def currencies_in(column: str, counts: Counter[str]) -> list[str]:
    """The currencies that an unused column holds, or none if it is about something else."""
    values = Counter({value: count for value, count in counts.items() if value and value not in NO_CURRENCY})
    known = sum(count for value, count in values.items() if is_currency(value))
    # Numeric codes count only under a telling name. Valuta is also the day on which a payment is valued.
    coded = mentions(column, "currency") and all(len(value) == 3 and value.isdigit() for value in values)
    return sorted({value.upper() for value in values}) if coded or known >= _MOSTLY * values.total() else []


def check_unused(column: str, currencies: Sequence[str], amount: str) -> None:
    if len(currencies) > 1:
        raise WasspropError(
            f'Column "{column}" holds the currencies {quoted(currencies, 5)}, and may or may not belong to "{amount}".',
            f'If it does, give --currency "{column}". If all amounts are in one currency, give --currency none.',
        )


def check_signs(amount: str, signs: Iterable[tuple[str, str]]) -> None:
    """Refuse amounts of one currency beside which different ones are written. `signs` pairs the two."""
    written = defaultdict(set)
    for currency, sign in signs:
        written[currency.upper()].add(sign)
    for seen in written.values():
        if not frozenset.intersection(*(SIGNS.get(sign, frozenset([sign])) for sign in seen)):
            raise WasspropError(
                f'"{amount}" has amounts in {quoted(sorted(seen))}, which cannot be pooled.',
                "Put each row's currency in a column, and name it with --currency.",
            )


def respelled(frame: Frame, spellings: Mapping[str, str]) -> Frame:
    currency = nw.col("currency")
    for variant, usual in spellings.items():
        frame = frame.with_columns(currency=nw.when(currency == variant).then(nw.lit(usual)).otherwise(currency))
    return frame


def respellings(currencies: Collection[str], settled: Collection[str]) -> dict[str, str]:
    """Currencies that are another in a different case or width, or with a final period, as "usd." is USD.

    The `settled` spellings prevail.
    """
    names = [*sorted(currencies, reverse=True), *settled]
    plain = {name: unicodedata.normalize("NFKC", name).upper().rstrip(".") or name for name in names}
    usual = {plain[name]: name for name in names}
    return {name: usual[plain[name]] for name in currencies if usual[plain[name]] != name}
