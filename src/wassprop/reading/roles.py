"""Which column plays which role: as the user says, or as the header shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from wassprop.engines.ledger import Roles
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading.currencies import owner
from wassprop.reading.headers import find_column, folded, quoted
from wassprop.reading.options import ALTERNATIVE, NONE, Reading
from wassprop.reading.problems import Problems
from wassprop.reading.renames import Header, columns_of, likely_names, listed
from wassprop.reading.role_names import IBM, REQUIRED, SYNONYMS, candidates
from wassprop.reading.sources import garbling_hint

_ROLES = (*SYNONYMS, "id", "context")


@dataclass(frozen=True, kw_only=True)
class Rereading(Reading):
    """How to read a later file for a model. Its columns settle what the header leaves open."""

    earlier: Roles
    inherited: frozenset[str]  # the options that come from the model, not from this run
    currencies: tuple[str, ...] = ()  # as the model spells them


def known_currencies(reading: Reading) -> tuple[str, ...]:
    return reading.currencies if isinstance(reading, Rereading) else ()


def named_roles(reading: Reading) -> Roles:
    """The roles that the user gave."""
    given = {role: getattr(reading, role) for role in _ROLES}
    return {role: (names,) if isinstance(names, str) else tuple(names) for role, names in given.items() if names}


def column_for(header: Sequence[str], name: str) -> str | None:
    """The column that a name means in one file. Of the alternatives in `A|B`, it is the first that the file has."""
    names = [name] if name in header else name.split(ALTERNATIVE)
    return next(filter(None, (find_column(header, each) for each in names)), None)


def is_guessed(role: str, roles: Roles, reading: Reading) -> bool:
    """Whether a role's column was chosen by its name alone."""
    settled = reading.earlier.get(role) if isinstance(reading, Rereading) else None
    return role not in named_roles(reading) and roles.get(role) not in (None, settled)


def expected_names(reading: Reading, role: str) -> frozenset[str]:
    """The folded names by which the columns of a role may go."""
    named = named_roles(reading).get(role, ())
    return SYNONYMS[role] | {folded(each) for name in named for each in (name, *name.split(ALTERNATIVE))}


def recognize(sources: Sequence[Source], reading: Reading) -> Roles:
    """The columns of each role, spelled as in the first file that has them."""
    headers = list(dict.fromkeys(source.header for source in sources))
    header: list[str] = []
    for each in headers:
        known = set(map(folded, header))
        header += [name for name in each if folded(name) not in known]
    problems, roles = Problems(), named_roles(reading)
    for role, names in roles.items():
        off = role not in REQUIRED and names == (NONE,) and NONE not in header
        roles[role] = () if off else tuple(_spelled(header, name) for name in names)
    taken = {column_for(each, name) for names in roles.values() for name in names for each in [header, *headers]}
    free = [name for name in header if name not in taken]
    if all(find_column(header, name) for names in IBM.values() for name in names):
        layout = {role: tuple(find_column(header, name) or name for name in names) for role, names in IBM.items()}
        if "amount" in roles and folded(roles["amount"][0]) == "amountreceived":
            layout["currency"] = (find_column(header, "Receiving Currency") or layout["currency"][0],)
        roles = {role: names for role, names in layout.items() if taken.isdisjoint(names)} | roles
    earlier = reading.earlier if isinstance(reading, Rereading) else {}
    for role in [role for role in SYNONYMS if role not in roles]:
        with problems.gathered():
            if role == "currency":
                found = _currency(headers, free, roles["amount"][0], earlier) if "amount" in roles else None
            else:
                found = only_candidate(free, role, earlier.get(role, ()), headers)
            if not found and role in REQUIRED:
                raise _unrecognized(sources[0], header, role)
            roles[role] = (found,) if found else ()
    roles["context"] = tuple(sorted(set(roles.get("context", ()))))
    for role in roles:
        with problems.gathered():
            _check_files(sources, role, roles, reading)
    problems.stop()
    return {role: roles[role] for role in _ROLES if roles.get(role)}


def only_candidate(
    header: Sequence[str], role: str, usual: Sequence[str] = (), files: Sequence[Header] = ()
) -> str | None:
    """The column whose name suits a role. Two are an error, unless one is `usual`: an exact name is no surer."""
    fitting = candidates(header, role)
    if len(usual) == 1 and (same := column_for(fitting, usual[0])):
        return same
    if len(fitting) > 1:
        hint = f"Choose with --{role}."
        if not any(all(find_column(each, name) for each in files) for name in fitting):
            hint = f'List them in order of preference, as in --{role} "{ALTERNATIVE.join(fitting)}".'
        if files and all(sum(bool(find_column(each, name)) for name in fitting) < 2 for each in files):
            hint = f'If they are one column that was renamed, give --{role} "{ALTERNATIVE.join(fitting)}".'
        raise WasspropError(f"The {role} could be any of the columns {quoted(fitting)}.", hint)
    return fitting[0] if fitting else None


def _currency(headers: Sequence[Header], free: Sequence[str], amount: str, earlier: Roles) -> str | None:
    """The currency column that belongs to the amount, under the name that it has in each file."""
    chosen: dict[Header, str | None] = {}
    for header in headers:
        if column := column_for(header, amount):
            named = [name for name in candidates(header, "currency") if find_column(free, name)]
            usual = [found for name in earlier.get("currency", ()) if (found := column_for(named, name))]
            fitting = [name for name in named if owner(header, name, column) == "amount"]
            same_amount = any(column_for([column], name) for name in earlier.get("amount", ()))
            chosen[header] = usual[0] if usual and same_amount else only_candidate(fitting, "currency")
    names = [find_column(free, name) or name for name in chosen.values() if name]
    listed = ALTERNATIVE.join(dict.fromkeys(names))
    if listed and any(column_for(header, listed) != name for header, name in chosen.items()):
        raise WasspropError(f'"{listed}" is the currency of "{amount}" in only some files.', "Choose with --currency.")
    return listed or None


def _unrecognized(source: Source, header: Sequence[str], role: str) -> WasspropError:
    hint = f"Name one with --{role}. The columns are {quoted(header)}.{garbling_hint(source)}"
    if role == "account":
        hint += (
            "\nIf this is one account's statement, it has no account column to name: add one, and give the statements "
            "of many accounts, since each is compared with the others."
        )
    return WasspropError(f"No column of {source.name} is recognizable as the {role}.", hint)


def _spelled(header: Sequence[str], name: str) -> str:
    return name if ALTERNATIVE in name else column_for(header, name) or name


def _may_lack(role: str, name: str) -> bool:
    return role not in REQUIRED and name.endswith(ALTERNATIVE + NONE)


def renamed(sources: Sequence[Source], name: str, role: str, roles: Roles) -> dict[Header, str | None]:
    """Each header that lacks a column, with the one that it may have in its place."""
    headers = list(dict.fromkeys(source.header for source in sources))
    lacking = [header for header in headers if not column_for(header, name)]
    used = [each for names in roles.values() for each in names]

    def is_free(column: str) -> bool:
        return not any(column_for([column], each) for each in used)

    return likely_names(name, role, set(headers) - set(lacking), lacking, is_free)


def _check_files(sources: Sequence[Source], role: str, roles: Roles, reading: Reading) -> None:
    """Refuse a role whose columns are not in every file, with the whole option that would settle it."""
    likely = {name: {} if _may_lack(role, name) else renamed(sources, name, role, roles) for name in roles[role]}
    if not (absent := [name for name in likely if likely[name]]):
        return
    lacking = [source for source in sources if any(source.header in likely[name] for name in absent)]
    everywhere = len(lacking) == len(sources)
    if role == "currency" and reading.default_currency and not everywhere:
        return
    first, names = lacking[0], " or ".join(f'"{name}"' for name in absent)
    cause = f"The {role} column {names} is missing from {quoted([source.name for source in lacking], 5)}."
    if everywhere and isinstance(reading, Rereading) and role in reading.inherited:
        cause = f"The model was fitted with --{role} {names}, and {first.name} has no such column."
    elif len(sources) == 1:
        cause = f"{first.name} has no column {names} for --{role}."
    # Where no file has the name, it may be a slip, and the user needs to see the columns.
    unsettled = [header for each in likely.values() for header, found in each.items() if everywhere or not found]
    if any(found for each in likely.values() for found in each.values()) or not (everywhere or role == "currency"):
        hint = _whole_option(role, likely)
    elif everywhere:
        hint = f"Name the right one with --{role}."
    else:
        hint = "Give the currency of those files with --default-currency."
    raise WasspropError(cause, hint + columns_of(sources, unsettled) + garbling_hint(first))


def _whole_option(role: str, likely: dict[str, dict[Header, str | None]]) -> str:
    rest = "OTHER NAME" if role in REQUIRED else NONE
    option = " ".join(f'--{role} "{listed(name, found, rest)}"' for name, found in likely.items())
    if all(all(found.values()) for found in likely.values()):
        return f"If these are its names, give {option}."
    if role in REQUIRED:
        return f"List its names in all files, as in {option}."
    return f"To let files lack it, give {option}. Any other name that it has goes before {NONE}."
