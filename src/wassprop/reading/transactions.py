"""Staged files to one table of payments, with a reason for every row that is left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import narwhals as nw

from wassprop.engines.engine import Frame
from wassprop.engines.ledger import Roles
from wassprop.engines.reconciliation import Reconciliation
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading.directions import check_marker, marker_columns, payment_sign
from wassprop.reading.overlaps import repeated_files
from wassprop.reading.staging import PLACE, ROWS, context_columns, stage
from wassprop.reading.workspace import Workspace


@dataclass(frozen=True)
class Transactions:
    """The rows that count, the others (`file`, `row`, `reason`), and how many rows each currency has."""

    rows: Frame
    excluded: Frame | None
    reconciliation: Reconciliation
    currencies: Counter[str]
    segments: Frame | None


def read_transactions(space: Workspace, sources: Sequence[Source], roles: Roles, held_in: Frame | None) -> Transactions:
    """Read and clean all files. `held_in` gives each `account` a `currency`, for files that have no such column."""
    reading, engine = space.reading, space.engine
    if reading.as_of is not None and "time" not in roles:
        raise WasspropError("--as-of needs the time of each row.", "Name its column with --time.")
    if reading.exclude_self_transfers and "counterparty" not in roles:
        raise WasspropError("Self-transfers cannot be told without a counterparty.", "Name it with --counterparty.")
    markers = marker_columns(sources, roles, reading)
    columns = [*ROWS.names, *context_columns(roles)]
    files = [stage(space, source, roles, markers) for source in sources]
    if held_in is not None:
        files = [engine.cache(frame.drop("currency").join(held_in, on="account", how="left")) for frame in files]
    amount = nw.col("amount")
    derived = {
        "currency": nw.coalesce("currency", nw.lit((reading.default_currency or "").strip())),
        "sign": (amount > 0).cast(nw.Int32) - (amount < 0).cast(nw.Int32),
        "own": nw.col("account") == nw.col("counterparty"),
    }
    files = [frame.with_columns(**derived, file=nw.lit(index, nw.Int32)) for index, frame in enumerate(files)]
    for index in repeated_files(space, sources, files, columns):
        files[index] = files[index].with_columns(reason=nw.coalesce("reason", nw.lit("repeats another file")))
    frame = nw.concat(files) if len(files) > 1 else files[0]

    sides = [f"side_{index}" for index in range(len(markers))]
    kinds = frame.group_by("file", "reason", "sign", "own", "currency", *sides).agg(count=nw.len())
    tally = engine.collect(kinds).to_pylist()
    sign = reading.sign or _sign(sources, roles["amount"][0], tally)
    rules = _rules(sign, reading.exclude_self_transfers)
    self_transfers = sum(kind["count"] for kind in tally if kind["own"] and not kind["reason"])
    for kind in tally:
        kind["reason"] = kind["reason"] or next((why for column, value, why in rules if kind[column] == value), None)
    kept = [kind for kind in tally if kind["reason"] is None]
    for marker, column in zip(markers, sides, strict=True):
        check_marker(marker, {kind[column] for kind in kept if kind[column]})
    currencies = _count(kept, "currency")
    _check_currencies(sources, kept, currencies)
    for variant, usual in _respellings(currencies).items():
        currency = nw.col("currency")
        frame = frame.with_columns(currency=nw.when(currency == variant).then(nw.lit(usual)).otherwise(currency))
        currencies[usual] += currencies.pop(variant)
    if sign == "negative" and not reading.sign:
        space.notes.append(f'The amounts in "{roles["amount"][0]}" are negative, and were read as payments.')

    hidden = _count(kept, "sign")[None]
    excluded = dict(sorted(_count([kind for kind in tally if kind["reason"]], "reason").items()))
    used = currencies.total() - hidden
    reconciliation = Reconciliation(_count(tally, "file").total(), used, hidden, excluded, self_transfers)
    left_out = None
    if excluded:
        reasons = [nw.when(nw.col(column) == value).then(nw.lit(why)) for column, value, why in rules]
        frame = frame.with_columns(reason=nw.coalesce("reason", *reasons))
        left_out = frame.filter(~nw.col("reason").is_null()).select("file", "row", "reason")
        frame = frame.filter(nw.col("reason").is_null())
    rows = frame.select(amount.abs() if name == "amount" else name for name in (*columns, *PLACE.names))
    segments = frame.select("account", "segment") if reading.segment else None
    return Transactions(rows, left_out, reconciliation, currencies, segments)


def _rules(sign: str, exclude_self_transfers: bool) -> list[tuple[str, Any, str]]:
    """The column, the value and the reason of each exclusion that depends on all files; the first that fits holds."""
    rules: list[tuple[str, Any, str]] = [("own", True, "self-transfer")] if exclude_self_transfers else []
    refunds = {"positive": [("sign", -1, "negative amount")], "negative": [("sign", 1, "positive amount")]}
    return [*rules, ("sign", 0, "zero amount"), *refunds.get(sign, [])]


def _count(tally: list[dict[str, Any]], column: str) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for kind in tally:
        counts[kind[column]] += kind["count"]
    return counts


def _sign(sources: Sequence[Source], column: str, tally: list[dict[str, Any]]) -> str:
    live = [kind for kind in tally if kind["reason"] is None]
    signs = _count(live, "sign")
    sign = payment_sign(column, signs[-1], signs[1])
    for index, source in enumerate(sources):
        own = _count([kind for kind in live if kind["file"] == index], "sign")
        if own[-1] != own[1] and (own[-1] > own[1]) != (sign == "negative"):
            raise WasspropError(
                f'The amounts in "{column}" are mostly {sign}, but not in {source.name}.',
                f"Choose with --sign absolute if all are payments, or with --sign {sign}.",
            )
    return sign


def _respellings(currencies: Counter[str]) -> dict[str, str]:
    """Currencies that are another in a different case, as usd is USD."""
    usual = {currency.upper(): currency for currency in sorted(currencies, reverse=True)}
    return {currency: usual[currency.upper()] for currency in currencies if usual[currency.upper()] != currency}


def _check_currencies(sources: Sequence[Source], kept: list[dict[str, Any]], currencies: Counter[str]) -> None:
    if "" in currencies and len(currencies) > 1:
        file = min(kind["file"] for kind in kept if not kind["currency"])
        raise WasspropError(
            f"{currencies['']:,} rows have no currency, the first of them in {sources[file].name}.",
            "Give their currency with --default-currency.",
        )
