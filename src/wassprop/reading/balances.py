"""Rows that state a balance or a sum. A word only raises the question, since "Balance" is also a kind of payment."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import or_

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Engine, Frame
from wassprop.reading.tally import RowGroup, rows_by
from wassprop.reading.words import label_pattern
from wassprop.reading.workspace import Workspace
from wassprop.spelling import counted

BALANCE = "balance or turnover"
SURE, DOUBTFUL = "sure", "doubtful"
"""A row's `label`: whether its words are those of a balance alone, or also those of some payments."""
SURE_WITH_PAYEE, DOUBTFUL_WITH_PAYEE = "sure, but with a payee", "doubtful, and with a payee"

_FILLED_IN_PAYMENTS = ("amount", "time", "counterparty", "channel", "id")
_MOSTLY = 0.9
_UNLIKELY = 0.01
_CHANCE_OF_A_SUM = 0.001
_ACCOUNT = ("file", "account")
_ALIKE = ["file", "label", "wording"]


def labels(texts: Sequence[str], payee: nw.Expr | None, payee_text: str | None) -> dict[str, nw.Expr]:
    """A row's `label` and doubtful `wording`, from `unaccented` columns. `payee_text` is the payee among them."""

    def says(name: str, *kinds: str) -> nw.Expr:
        return nw.col(name).str.contains(label_pattern(*kinds))

    named = nw.lit(False) if payee is None else ~payee.is_null()
    if payee_text:
        named &= ~says(payee_text, "balance", "sum")

    def with_any(kind: str, alone: str, with_payee: str) -> nw.Expr:
        found = reduce(or_, (says(name, kind) for name in texts))
        return nw.when(found).then(nw.when(named).then(nw.lit(with_payee)).otherwise(nw.lit(alone)))

    label = nw.coalesce(with_any("balance", SURE, SURE_WITH_PAYEE), with_any("sum", DOUBTFUL, DOUBTFUL_WITH_PAYEE))
    words = (nw.when(says(name, "sum")).then(nw.col(name).str.replace_all("[ -@]| for .*", "")) for name in texts)
    return {"label": label, "wording": nw.coalesce(*words, nw.lit(""))}


def remark_on_kept(space: Workspace, kept: Sequence[RowGroup]) -> None:
    """Say where such words did not exclude a row."""
    counts, advice = rows_by(kept, "label"), "If they are sums or balances, leave them out with --where COLUMN!=VALUE."
    if unsure := counts[DOUBTFUL] + counts[SURE_WITH_PAYEE]:
        rows = counted(unsure, "row")
        space.caution(f'Counted as payments: {rows} with only words such as "Total" or "Balance" for a text. {advice}')
    if paid := counts[DOUBTFUL_WITH_PAYEE]:
        space.notes.append(f'Counted as payments: {counted(paid, "row")} with a word such as "Balance", and a payee.')


def find_balances(engine: Engine, frame: Frame, groups: Sequence[RowGroup]) -> Frame | None:
    """The `file` and `row` of the balances whose words leave a doubt.

    A file's rows with one wording go together, if nearly all agree and chance cannot explain it. A row agrees if
    it lacks what payments have, stands before or after all of its account's, or is their sum.
    """
    if not any(group.label and not group.reason for group in groups):
        return None
    rows = engine.cache(_with_chances(engine, frame.drop_nulls("account")))
    chance, live = nw.col("chance"), rows.filter(nw.col("reason").is_null())
    evidence = live.with_columns(agrees=(chance <= 0.5).cast(nw.Int32), surprise=chance.log() * -1)
    sums = evidence.group_by(_ALIKE).agg(nw.col("agrees", "outside").mean(), nw.col("surprise").sum())
    verdict = (nw.col("agrees") >= _MOSTLY) & (nw.col("surprise") > -math.log(_UNLIKELY))
    if any(group.label == SURE for group in groups):
        # In a statement that is known to have balances, the place is enough.
        verdict |= (nw.col("outside") >= _MOSTLY) & (nw.col("label") == DOUBTFUL)
    found = engine.cache(live.join(sums.filter(verdict), on=_ALIKE, how="semi").select("file", "row"))
    return found if len(engine.collect(found.head(1))) else None


def _with_chances(engine: Engine, frame: Frame) -> Frame:
    """The labeled rows, each with the `chance` that a payment would look as much like a balance."""
    is_payment, amount = nw.col("label").is_null(), nw.col("amount")
    cells = [name for name in _FILLED_IN_PAYMENTS if name in frame.columns]
    gaps = frame.filter(is_payment).select("file", *(nw.col(name).is_null().cast(nw.Int32) for name in cells))
    gaps = gaps.group_by("file").agg(nw.col(cells).mean().name.suffix("_gaps"))

    frame = frame.with_columns(paid=nw.when(is_payment).then(amount).fill_null(0), one=is_payment.cast(nw.Int64))
    frame = frame.with_columns(
        money=nw.col("paid").cum_sum().over(*_ACCOUNT, order_by="row"),
        before=nw.col("one").cum_sum().over(*_ACCOUNT, order_by="row"),
        payments=nw.col("one").sum().over(*_ACCOUNT),
        to_payee=nw.col("one").sum().over("file", "counterparty"),
    )
    last = nw.col("money", "before", "amount").shift(1).over(*_ACCOUNT, order_by="row").name.prefix("last_")
    frame = frame.filter(~is_payment).with_columns(last).join(gaps, on="file", how="left")

    # Rows without a payee are judged apart, and among many payments with one wording, some lack a payee by chance.
    frame = frame.with_columns(picked_from=nw.len().over("file", "wording") / nw.len().over(_ALIKE))

    moved = (nw.col("money") - nw.col("last_money").fill_null(0)).abs()
    stated = [amount.abs(), (amount - nw.col("last_amount")).abs()]
    # Half down and half later is a payment that equals the one above it.
    several = nw.col("before") - nw.col("last_before").fill_null(0) > 1
    is_sum = several & reduce(or_, ((each - moved).abs() < 0.005 for each in stated))
    outside = (nw.col("payments") > 0) & ((nw.col("before") == 0) | (nw.col("before") == nw.col("payments")))
    # The final balance that is paid to a supplier comes last by its nature.
    outside &= (nw.col("label") != DOUBTFUL_WITH_PAYEE) | (nw.col("to_payee") == 0)
    chances = [
        nw.when(is_sum).then(_CHANCE_OF_A_SUM),
        nw.when(outside).then(2 / (nw.col("payments") + 1)),
        *(nw.when(nw.col(name).is_null()).then(nw.col(f"{name}_gaps") * nw.col("picked_from")) for name in cells),
    ]
    chance = nw.min_horizontal(*chances).fill_null(1).clip(_CHANCE_OF_A_SUM, 1)
    return frame.select(*_ALIKE, "row", "reason", chance=chance, outside=outside.cast(nw.Int32))
