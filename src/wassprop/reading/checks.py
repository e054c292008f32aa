"""Whether the rows that would count are all payments, in known currencies, of the accounts that they seem to be."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Frame
from wassprop.engines.ledger import Roles
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading import balances, currencies, directions, losses, unused
from wassprop.reading.columns import InputColumns
from wassprop.reading.headers import find_column, quoted
from wassprop.reading.role_names import candidates
from wassprop.reading.tally import RowGroup, rows_by
from wassprop.reading.workspace import Workspace


def common_sign(space: Workspace, sources: Sequence[Source], column: str, groups: Sequence[RowGroup]) -> str:
    """The sign of payments, on which the files must agree."""
    signs = rows_by((group for group in groups if not group.reason), "sign")
    sign = directions.payment_sign(column, signs[-1], signs[1])
    paid, by_file = -1 if sign == "negative" else 1, defaultdict(list)
    for group in groups:
        by_file[group.file].append(group)
    odd = []
    for file, own in sorted(by_file.items()):
        live, every = rows_by((group for group in own if not group.reason), "sign"), rows_by(own, "sign")
        rate = (signs[-paid] - live[-paid] + 1) / (signs[1] + signs[-1] - live[1] - live[-1] + 2)
        # The few rows that an option leaves of a file may all be refunds.
        if every[-paid] > every[paid] and directions.has_other_sign(live[-paid], live[paid], rate, len(sources)):
            odd.append(sources[file].name)
    if odd:
        raise WasspropError(
            f'The amounts in "{column}" are mostly {sign}, but not in {odd[0] if len(odd) == 1 else quoted(odd, 5)}.',
            f"Choose with --sign absolute if all are payments, or with --sign {sign}.",
        )
    if sign == "negative":
        space.notes.append(f'The amounts in "{column}" are negative, and were read as payments.')
    if signs[paid]:
        space.found.add(("sign", sign))
    return sign


def check_rows(
    space: Workspace,
    sources: Sequence[Source],
    roles: Roles,
    selection: InputColumns,
    frame: Frame,
    groups: Sequence[RowGroup],
    held_in: bool,
) -> tuple[dict[str, dict[str, int]], str | None]:
    """Stop with every problem so far. Else give the unused columns with few values, and any currency that they show."""
    reading, gathered, amount = space.reading, space.problems.gathered, roles["amount"][0]
    rows, kept = frame.filter(nw.col("reason").is_null()), [group for group in groups if not group.reason]
    channel = {"channel": roles["channel"][0]} if selection.marked and not reading.channel else {}
    columns = selection.watch.columns | channel
    counts = unused.count_values(space, rows, columns)
    reasons = {group.reason for group in groups}
    # Where signs or paired columns have set the deposits aside, a row called "deposit" is money going out.
    sided = not reasons.isdisjoint(["other side of the books", "positive amount"])
    for name, values in counts.items():
        with gathered():
            directions.check_marks(name, values, strict=not sided and name not in channel.values())
        with gathered():
            directions.check_statuses(name, values)
    with gathered():
        _check_sign(space, frame, columns, counts, reasons)
    counts = {name: values for name, values in counts.items() if name not in channel.values()}
    with gathered():
        unused.check_holder(space, rows, selection.watch, roles["account"][0])
    with gathered():
        losses.check_sizes(amount, groups)
    with gathered():
        currencies.check_signs(amount, {(group.currency, group.unit) for group in kept if group.unit})
    with gathered():
        _check_unnamed(sources, kept)
    only = None
    if not ("currency" in roles or reading.currency or held_in):
        only = _check_unused_currencies(space, selection, amount, counts)
    space.problems.stop()
    balances.remark_on_kept(space, kept)
    return unused.with_few_values(counts), None if reading.default_currency else only


def _check_sign(
    space: Workspace, frame: Frame, columns: dict[str, str], counts: dict[str, Counter[str]], reasons: set[str | None]
) -> None:
    sign, other = ("negative", "positive amount") if "positive amount" in reasons else ("positive", "negative amount")
    marks = {new: name for new, name in columns.items() if "credit" in map(directions.side, counts.get(name, ()))}
    if other in reasons and not space.reading.sign:
        for name, dropped in unused.count_values(space, frame.filter(nw.col("reason") == other), marks).items():
            directions.check_sign(name, counts[name], dropped, sign)


def _check_unnamed(sources: Sequence[Source], kept: Sequence[RowGroup]) -> None:
    named = rows_by(kept, "currency")
    if "" in named and len(named) > 1:
        file = min(group.file for group in kept if not group.currency)
        raise WasspropError(
            f"{named['']:,} rows have no currency, the first of them in {sources[file].name}.",
            "Give their currency with --default-currency.",
        )


def _check_unused_currencies(
    space: Workspace, selection: InputColumns, amount: str, counts: dict[str, Counter[str]]
) -> str | None:
    """Check the currency columns that may be the amount's. If every row of them has the same, that is its currency."""
    shown: set[str] = set()
    for name, values in counts.items():
        owners = {
            currencies.owner(header, column, columns.roles["amount"][0])
            for header, columns in selection.columns.items()
            if (column := find_column(header, name))
        }
        if owners != {"other"} and (held := currencies.currencies_in(name, values)):
            with space.problems.gathered():
                currencies.check_unused(name, held, amount)
            shown |= set(values) if candidates([name], "currency") else set()
    fits = currencies.code_in(amount) in ("", *shown)
    return min(shown) if len(shown) == 1 and fits else None
