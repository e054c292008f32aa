"""Columns without a role. Their first values show which to watch, and all their values whether that is safe."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Frame, stacked, totals
from wassprop.engines.ledger import Roles
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading.headers import folded
from wassprop.reading.roles import column_for
from wassprop.reading.sources import reading_file
from wassprop.reading.words import is_currency, mentions, says
from wassprop.reading.workspace import NULLS, Workspace

Sample = dict[str, list[str]]
"""The first values of each plain column of a header, as text."""

_FILES_SAMPLED = 4
_MOST_WATCHED = 40
_MOST_COUNTED = 200
_FEW = 8
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][^\W\d]{3,9}[- ]\d{2,4}|(19|20)\d\d-?[01]\d")


def sample(sources: Sequence[Source], columns: Sequence[str]) -> Sample:
    """The first values of some columns, from a few files that have one header."""
    values: dict[str, list[object]] = defaultdict(list)
    for source in sources[:: max(1, len(sources) // _FILES_SAMPLED)] if columns else ():
        with reading_file(source.name):
            for name, first in source.first_values(columns).items():
                values[name] += first
    return {
        name: ["" if (text := str(value).strip()) in NULLS else text for value in first]
        for name, first in values.items()
        if not any(isinstance(value, list | dict | tuple | bytes | bytearray) for value in first)
    }


def identifies_rows(name: str, values: Sequence[str]) -> bool:
    """Whether a column holds dates or ids, by which two equal rows are one payment rather than one that recurs."""
    return any(values) and (says(name, "id") or all(_DATE.match(value) for value in values if value))


@dataclass(frozen=True)
class Watch:
    """The unused columns whose values are counted. Staged rows have them as `watched_0`..."""

    names: tuple[str, ...]
    holder: str | None  # one of them, within which the account may be only a number

    @classmethod
    def of(cls, samples: Sequence[Sample], *, ordinal_accounts: bool, currencies: bool) -> "Watch":
        """The columns with few values at first, and those that may hold statuses, marks or, if asked, currencies."""
        ranks: dict[str, tuple[bool, str]] = {}
        for name, values in (item for each in samples for item in each.items()):
            distinct = set(values) - {""}
            telling = mentions(name, "status") or mentions(name, "kind")
            telling |= any(says(value, "failed", "incoming") for value in distinct)
            telling |= currencies and (
                mentions(name, "currency") or 2 * sum(map(is_currency, distinct)) > len(distinct)
            )
            if telling or len(distinct) <= _FEW:
                ranks.setdefault(folded(name), (not telling, name))
        names = [name for _, name in sorted(ranks.values())[:_MOST_WATCHED]]
        holders = sorted(name for each in samples for name in each if ordinal_accounts and mentions(name, "holder"))
        return cls(tuple(dict.fromkeys([*names, *holders[:1]])), next(iter(holders), None))

    @property
    def columns(self) -> dict[str, str]:
        return {f"watched_{index}": name for index, name in enumerate(self.names)}


def count_values(space: Workspace, rows: Frame, columns: dict[str, str]) -> dict[str, Counter[str]]:
    """How many rows have each value, "" for none, in those columns that do not have very many."""
    if not columns:
        return {}
    each = [
        rows.select(value=column)
        .group_by("value")
        .agg(count=nw.len())
        .head(_MOST_COUNTED)
        .with_columns(column=nw.lit(column))
        for column in columns
    ]
    counts: dict[str, Counter[str]] = {name: Counter() for name in columns.values()}
    for row in space.engine.collect(stacked(space.engine, each)).to_pylist():
        counts[columns[row["column"]]][row["value"] or ""] += row["count"]
    return {name: values for name, values in counts.items() if len(values) < _MOST_COUNTED}


def with_few_values(counts: dict[str, Counter[str]]) -> dict[str, dict[str, int]]:
    """The columns to name in the summary, with their commonest values first."""
    return {
        name: dict(sorted(values.items(), key=lambda item: (-item[1], item[0])))
        for name, values in sorted(counts.items())
        if any(values) and len(values) <= _FEW and len(values) < values.total()
    }


def are_ordinals(values: Sequence[str]) -> bool:
    return all(re.fullmatch(r"\d{0,2}(\.0)?", value) for value in values)


def check_holder(space: Workspace, rows: Frame, watch: Watch, account: str) -> None:
    """Refuse an account that only numbers the cards or accounts of each holder."""
    if watch.holder is None:
        return
    column = f"watched_{watch.names.index(watch.holder)}"
    pairs = rows.select("account", holder=column).drop_nulls().unique()
    sizes = pairs.select(nw.col("account", "holder").n_unique(), pairs=nw.len())
    size = space.engine.collect(sizes).to_pylist()[0]
    shared = size["pairs"] >= max(1.5 * size["account"], 2) and 2 * size["holder"] >= size["account"]
    if shared and not totals(space.engine, pairs, long=nw.col("account").str.len_chars() > 2)["long"]:
        raise WasspropError(
            f'"{account}" looks like a number within "{watch.holder}": it has {size["account"]:,} values, '
            f"and the two together have {size['pairs']:,}.",
            f'Give --account "{watch.holder}" --account "{account}", or to confirm it alone, --account "{account}".',
        )


def caution_of_pair(space: Workspace, first: Sample, spare: Sample, amount: str) -> None:
    """Caution where a column that no word gives away is filled like the credits beside a column of debits."""
    gaps = [not value for value in first.get(amount, ())]
    for name, values in spare.items():
        numbers = [bool(re.fullmatch(r"[-+\d.,' ]*\d", value)) for value in values]
        if any(gaps) and not all(gaps) and numbers == gaps:
            space.caution(
                f'In the first rows, "{name}" has a number wherever "{amount}" is empty, and those rows count as '
                f'payments with a hidden amount. If they are deposits, leave them out with --where "{name}=".'
            )


def check_payee_number(source: Source, first: Sample, roles: Roles) -> None:
    """Refuse an account number that goes with the payee's name, as it does in one account's statement."""
    account = column_for(source.header, roles["account"][0])
    if account not in first or not says(account, "bank_number"):
        return
    for payee in (name for name in first if name != account and mentions(name, "payee")):
        rows = [pair for pair in zip(first[account], first[payee], strict=False) if all(pair)]
        pairs, numbers, names = set(rows), {row[0] for row in rows}, {row[1] for row in rows}
        # In a few rows, any two columns may go together. Then it takes a number that follows the name.
        follows = 0 < source.header.index(account) - source.header.index(payee) <= 2
        if 1 < len(pairs) <= 1.2 * min(len(numbers), len(names)) and (follows or len(rows) >= len(pairs) + 10):
            raise WasspropError(
                f'In {source.name}, "{account}" changes with "{payee}", so it may be the number of the payee.',
                f'Name the column of who pays with --account, or confirm this one with --account "{account}".',
            )
