"""What is read from each file. Files with one header are read alike."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from wassprop.engines.ledger import Roles
from wassprop.engines.letters import unaccented
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading import unused
from wassprop.reading.cells import is_written
from wassprop.reading.directions import opposite_columns, side
from wassprop.reading.headers import find_column, folded, quoted
from wassprop.reading.options import Condition
from wassprop.reading.renames import Header, columns_of, listed
from wassprop.reading.roles import column_for, is_guessed, renamed
from wassprop.reading.sources import garbling_hint
from wassprop.reading.unused import Sample, Watch
from wassprop.reading.words import label_pattern, mentions
from wassprop.reading.workspace import NULLS, Workspace


@dataclass(frozen=True)
class FileColumns:
    """The columns of one header, by what is done with them."""

    roles: dict[str, list[str]]
    copied: dict[str, str | None]  # kept as text under a new name: contexts, watched columns, id, segment, label
    conditions: list[Condition]
    opposite: list[str]
    descriptions: list[str]  # text that may say that a row is a balance
    rest: list[str]  # all that the cleaned row does not show
    instants: bool  # whether times in different zones are converted or compared

    def needed(self, *, whole: bool, without: Collection[str] = ()) -> list[str]:
        """The columns to read, but for those that serve only the roles `without`."""
        names = [
            *(name for role, names in self.roles.items() if role not in without for name in names),
            *filter(None, self.copied.values()),
            *(condition.column for condition in self.conditions),
            *self.opposite,
            *self.descriptions,
            *(self.rest if whole else ()),
        ]
        return list(dict.fromkeys(names))


@dataclass(frozen=True)
class InputColumns:
    """The columns of every header, and what their first values show."""

    columns: dict[Header, FileColumns]
    watch: Watch
    identified: bool  # whether dates or ids are among the columns without a role
    marked: bool  # whether the channel may be a column of debit and credit marks


def select_columns(space: Workspace, sources: Sequence[Source], roles: Roles) -> InputColumns:
    alike = defaultdict(list)
    for source in sources:
        alike[source.header].append(source)
    guessed = is_guessed("account", roles, space.reading) and len(roles["account"]) == 1
    for condition in space.reading.conditions():
        with space.problems.gathered():
            _check_condition(sources, condition)
    space.problems.stop()
    conditions = {header: _conditions(space, header) for header in alike}

    samples, spare, opposite, ordinals = {}, {}, {}, guessed
    for header, files in alike.items():
        used = {column_for(header, name) for names in roles.values() for name in names}
        used |= {condition.column for condition in conditions[header] if not condition.negated}
        used |= {find_column(header, space.label)} if space.label else set()
        amount = column_for(header, roles["amount"][0]) or ""
        keys = [column_for(header, roles[role][0]) for role in ("account", "counterparty", "channel") if role in roles]
        sampled = [name for name in header if name in (*keys, amount) or name not in used]
        first = samples[header] = unused.sample(files, sampled)
        opposite[header] = [name for name in opposite_columns(header, amount) if _paired(header, first, amount, name)]
        used |= set(opposite[header])
        spare[header] = {name: values for name, values in first.items() if name not in used}
        ordinals = ordinals and unused.are_ordinals(first.get(keys[0] or "", ["no"]))
        unused.caution_of_pair(space, first, spare[header], amount)
        if guessed:
            with space.problems.gathered():
                unused.check_payee_number(files[0], first, roles)
    watch = Watch.of(list(spare.values()), ordinal_accounts=ordinals, currencies="currency" not in roles)
    unshared = _unshared(list(alike)) if "time" in roles else set()
    instants = bool(space.reading.time_zone or space.reading.cutoff_in_utc()) or len(sources) > 1
    columns = {
        header: _columns(
            space, files[0], roles, watch, conditions[header], samples[header], opposite[header], unshared, instants
        )
        for header, files in alike.items()
    }
    identified = all(any(unused.identifies_rows(*item) for item in each.items()) for each in spare.values())
    channels = [
        samples[header].get(name, ())
        for header, each in columns.items()
        for name in each.roles.get("channel", ())
        if all(condition.column != name for condition in each.conditions) and name not in each.copied.values()
    ]
    return InputColumns(columns, watch, identified, any(side(value) for values in channels for value in set(values)))


def _paired(header: Header, first: Sample, amount: str, other: str) -> bool:
    """Whether rows fill one of two columns or the other. A customer's Income beside a Payment is no such pair."""
    ours, theirs = ([bool(re.search("[1-9]", value)) for value in first.get(name, ())] for name in (amount, other))
    both = sum(one and two for one, two in zip(ours, theirs, strict=False))
    return both <= sum(ours) / 2 if any(ours) else abs(header.index(amount) - header.index(other)) <= 2


def _unshared(headers: Sequence[Header]) -> set[str]:
    """The folded names of columns that differ between two exports of one payment: row numbers, and those some lack."""
    names = [set(map(folded, header)) for header in headers]
    return (set.union(*names) - set.intersection(*names)) | {folded("Unnamed: 0")}


def _check_condition(sources: Sequence[Source], condition: Condition) -> None:
    if not (likely := renamed(sources, condition.column, "where", {})):
        return
    lacking = [source for source in sources if source.header in likely]
    names = listed(condition.column, likely, "OTHER NAME") + "!" * condition.negated
    option = " ".join(f'--where "{names}={value}"' for value in condition.values)
    raise WasspropError(
        f'There is no column "{condition.column}" for --where in {quoted([source.name for source in lacking], 5)}.',
        f"List its names in all files, as in {option}.{columns_of(sources, list(likely))}{garbling_hint(lacking[0])}",
    )


def _conditions(space: Workspace, header: Header) -> list[Condition]:
    """The conditions with this header's names. A value that stands for an empty cell asks for the empty cells."""
    empty = {*NULLS, *space.reading.missing}
    return [
        Condition(column, tuple("" if value in empty else value for value in each.values), each.negated)
        for each in space.reading.conditions()
        if (column := column_for(header, each.column))
    ]


def _columns(
    space: Workspace,
    source: Source,
    roles: Roles,
    watch: Watch,
    conditions: list[Condition],
    first: Sample,
    opposite: list[str],
    unshared: set[str],
    instants: bool,
) -> FileColumns:
    header, segment = source.header, space.reading.segment
    found = {role: [column_for(header, name) for name in names] for role, names in roles.items()}
    copied = {f"context_{index}": name for index, name in enumerate(found.pop("context", ()))}
    settled = {
        *copied.values(),
        *found["account"],
        *(condition.column for condition in conditions if not condition.negated),
    }
    copied |= {"id": found.pop("id")[0]} if "id" in found else {}
    shown = {*copied.values(), *(name for names in found.values() for name in names)}
    copied |= {column: find_column(header, name) for column, name in watch.columns.items()}
    copied["segment"] = find_column(header, segment) if segment else None
    copied |= {"mark": find_column(header, space.label)} if space.label else {}
    return FileColumns(
        roles={role: [name for name in names if name] for role, names in found.items() if all(names)},
        copied=copied,
        conditions=conditions,
        opposite=opposite,
        descriptions=[
            name
            for name, values in first.items()
            if name not in settled
            and _describes(name, values, is_payee=[name] == found.get("counterparty"), is_written=is_written(source))
        ],
        rest=sorted((name for name in header if name not in shown and folded(name) not in unshared), key=folded),
        instants=instants,
    )


def _describes(name: str, values: Sequence[str], *, is_payee: bool, is_written: bool) -> bool:
    worded = [unaccented(value) for value in set(values) if re.search(r"[^\W\d_]{2}", value)]
    # A statement may put the words "Closing balance" where it otherwise names the payee.
    names_payees = is_payee and is_written and any(" " in value or value.isalpha() for value in worded)
    if mentions(name, "text") or names_payees:
        return bool(worded) or not any(values)
    # A payee called Total is a shop.
    pattern = label_pattern("balance") if is_payee else label_pattern("balance", "sum")
    return any(re.match(pattern, value) for value in worded)
