"""Staged files to one table of payments, with a reason for every row that is left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Engine, Frame
from wassprop.engines.ledger import Roles
from wassprop.engines.reconciliation import Reconciliation
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading import losses
from wassprop.reading.attributes import Attributes
from wassprop.reading.balances import BALANCE, find_balances
from wassprop.reading.batches import stage_all
from wassprop.reading.checks import check_rows, common_sign
from wassprop.reading.columns import select_columns
from wassprop.reading.currencies import respelled, respellings
from wassprop.reading.duplicates import mark_duplicates
from wassprop.reading.roles import known_currencies
from wassprop.reading.staging import BLANK, PLACE, ROWS
from wassprop.reading.subtotals import SUBTOTAL, find_subtotals, is_bare
from wassprop.reading.tally import RowGroup, rows_by, tally
from wassprop.reading.workspace import Workspace

Rule = tuple[str, Any, str]
"""A field of `RowGroup` and column of the rows, a value, and the reason to exclude the rows that have it."""


@dataclass(frozen=True)
class Transactions:
    """The rows that count, the others (`file`, `row`, `reason`), and how many rows each currency has."""

    rows: Frame
    excluded: Frame | None
    reconciliation: Reconciliation
    currencies: Counter[str]
    segments: Frame | None
    unused: dict[str, dict[str, int]]
    marks: Frame | None = None  # the text of the label, by `file` and `row`


def read_transactions(
    space: Workspace, sources: Sequence[Source], roles: Roles, listed: Attributes | None
) -> Transactions:
    """Read and clean all files."""
    reading, engine = space.reading, space.engine
    # Accounts held in different currencies are not pooled just because their rows do not say so.
    borrowed = listed and listed.has_currency and "currency" not in roles
    held_in = listed.frame.select("account", "currency") if listed and borrowed else None
    if reading.as_of is not None and "time" not in roles:
        raise WasspropError("--as-of needs the time of each row.", "Name its column with --time.")
    if reading.exclude_self_transfers and "counterparty" not in roles:
        raise WasspropError("Self-transfers cannot be told without a counterparty.", "Name it with --counterparty.")
    selection = select_columns(space, sources, roles)
    frame = _comparable(space, stage_all(space, sources, selection), roles, held_in)
    groups, sums = tally(engine, frame), {}
    for reason, find in ((BALANCE, find_balances), (SUBTOTAL, find_subtotals)):
        if (places := find(engine, frame, groups)) is not None:
            frame = _marking(engine, frame, {reason: places})
            groups, sums[reason] = tally(engine, frame), places
    self_transfers = sum(group.count for group in groups if group.own and not group.reason)
    rules = [rule for rule in _rules(space, sources, roles, groups) if rule[1] in rows_by(groups, rule[0])]
    frame, groups = _excluding(frame, rules), [_judged(group, rules) for group in groups]
    unused, only_currency = check_rows(space, sources, roles, selection, frame, groups, held_in is not None)

    def restaged() -> Frame:
        whole = _comparable(space, stage_all(space, sources, selection, whole=True), roles, held_in)
        return _excluding(_marking(engine, whole, sums), rules)

    ids = ["id"] if "id" in roles else []
    columns = [*ROWS.names, *(f"context_{index}" for index in range(len(roles.get("context", ())))), *ids]
    marked = mark_duplicates(space, sources, roles, selection, frame, groups, columns, restaged)
    if marked is not frame:
        frame, groups = marked, tally(engine, marked)
        self_transfers = sum(group.count for group in groups if group.own and group.reason in (None, "self-transfer"))
    all_count = not any(group.reason for group in groups)
    groups = [group for group in groups if group.reason != BLANK]
    kept = [group for group in groups if not group.reason]
    currencies = rows_by(kept, "currency")
    spellings = {"": only_currency} if only_currency else respellings(currencies, known_currencies(reading))
    frame = respelled(frame, spellings)
    for variant, usual in spellings.items():
        currencies[usual] += currencies.pop(variant)

    hidden = rows_by(kept, "sign")[None]
    excluded = dict(sorted(rows_by((group for group in groups if group.reason), "reason").items()))
    counts = Reconciliation(
        read=rows_by(groups, "file").total(),
        used=currencies.total() - hidden,
        hidden=hidden,
        excluded=excluded,
        excluded_money=losses.excluded_money(groups, spellings),
        self_transfers=self_transfers,
    )
    losses.caution_of_accounts(space, frame, excluded, listed.frame if listed else None)
    losses.caution_of_money(space, groups)
    left_out = frame.filter(nw.col("reason") != BLANK).select(*PLACE.names, *ids, "reason") if excluded else None
    frame = frame if all_count else frame.filter(nw.col("reason").is_null())
    rows = frame.select(nw.col(name).abs() if name == "amount" else name for name in (*columns, *PLACE.names))
    segments = frame.select("account", "segment") if reading.segment else None
    marks = frame.select(*PLACE.names, "mark") if space.label else None
    return Transactions(rows, left_out, counts, currencies, segments, unused, marks)


def _comparable(space: Workspace, frame: Frame, roles: Roles, held_in: Frame | None) -> Frame:
    """Staged rows with their currency settled, and the columns by which they are tallied."""
    if held_in is not None:
        frame = space.engine.cache(frame.drop("currency").join(held_in, on="account", how="left"))
    amount, account = nw.col("amount"), nw.col("account")
    return frame.with_columns(
        currency=nw.coalesce("currency", nw.lit((space.reading.default_currency or "").strip())),
        sign=(amount > 0).cast(nw.Int32) - (amount < 0).cast(nw.Int32),
        own=account == nw.col("counterparty"),
        bare=is_bare(roles),
    )


def _marking(engine: Engine, frame: Frame, found: dict[str, Frame]) -> Frame:
    """The frame with each reason given to the rows at its places."""
    if not found:
        return frame
    reasons = nw.concat([places.with_columns(found=nw.lit(reason)) for reason, places in found.items()])
    # Only these few rows can be sums, so the others are not copied.
    suspect = nw.col("bare") | ~nw.col("label").is_null()
    marked = frame.filter(suspect).join(reasons, on=PLACE.names, how="left")
    marked = engine.cache(marked.with_columns(reason=nw.coalesce("found", "reason")).select(frame.columns))
    return nw.concat([frame.filter(~suspect), marked])


def _rules(space: Workspace, sources: Sequence[Source], roles: Roles, groups: list[RowGroup]) -> list[Rule]:
    """The exclusions that depend on all files. The first that fits a row holds."""
    sign = space.reading.sign
    if not sign:
        with space.problems.gathered():
            sign = common_sign(space, sources, roles["amount"][0], groups)
    rules: list[Rule] = [("own", True, "self-transfer")] if space.reading.exclude_self_transfers else []
    refunds: dict[str | None, list[Rule]] = {
        "positive": [("sign", -1, "negative amount")],
        "negative": [("sign", 1, "positive amount")],
    }
    return [*rules, ("sign", 0, "zero amount"), *refunds.get(sign, [])]


def _judged(group: RowGroup, rules: Sequence[Rule]) -> RowGroup:
    fitting = (reason for field, value, reason in rules if getattr(group, field) == value)
    return replace(group, reason=group.reason or next(fitting, None))


def _excluding(frame: Frame, rules: Sequence[Rule]) -> Frame:
    reasons = [nw.when(nw.col(column) == value).then(nw.lit(reason)) for column, value, reason in rules]
    return frame.with_columns(reason=nw.coalesce("reason", *reasons)) if rules else frame
