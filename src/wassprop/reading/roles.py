"""Which column plays which role: as the user says, or as the header shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from wassprop.engines.ledger import Roles
from wassprop.engines.source import Source
from wassprop.errors import WasspropError
from wassprop.reading.headers import find_column, folded, quoted
from wassprop.reading.options import Reading
from wassprop.reading.sources import named_column

_ID = ("", "id", "no", "nr", "num", "number", "key")


def _names(words: str, endings: Sequence[str] = ("",)) -> frozenset[str]:
    return frozenset(word + ending for word in words.split() for ending in endings)


DEBIT_COLUMNS = _names("debit debits withdrawal withdrawals paidout moneyout outflow soll", ("", "amount", "amt"))
CREDIT_COLUMNS = _names("credit credits deposit deposits paidin moneyin inflow haben", ("", "amount", "amt"))
SYNONYMS = {
    "account": _names("account acct card customer client sender payer fromaccount senderaccount sourceaccount", _ID)
    | _names("iban konto kontonummer nameorig originator"),
    "amount": _names(
        "amount amt value gross betrag montant importe bedrag amountpaid paymentamount transactionamount txnamount "
        "transamount grossamount grossamt originalamount originalgrossamt billingamount billinggrossamt"
    )
    | DEBIT_COLUMNS
    | CREDIT_COLUMNS,
    "counterparty": _names(
        "counterparty merchant payee receiver recipient beneficiary vendor supplier toaccount receiveraccount "
        "counterpartyaccount destinationaccount",
        (*_ID, "name"),
    )
    | _names("namedest empfänger"),
    "channel": _names("channel paymentchannel paymentformat paymentmethod paymenttype method"),
    "time": _names("time date datetime timestamp datum buchungstag")
    | _names(
        "transaction trans txn tx payment booking posting posted value", ("date", "time", "datetime", "timestamp")
    ),
    "currency": _names(
        "currency ccy cur curr währung waehrung devise paymentcurrency transactioncurrency originalcurrency "
        "originalcur billingcurrency billingcur",
        ("", "code"),
    ),
}
_RATE_NAMES = _names("rate exchangerate fxrate fx kurs")
_IBM: Roles = {
    "account": ("From Bank", "Account"),
    "amount": ("Amount Paid",),
    "counterparty": ("To Bank", "Account.1"),
    "channel": ("Payment Format",),
    "time": ("Timestamp",),
    "currency": ("Payment Currency",),
}
_REQUIRED = ("account", "amount")


@dataclass(frozen=True, kw_only=True)
class Rereading(Reading):
    """How to read a later file for a model. Its columns settle what the header leaves open."""

    earlier: Roles
    inherited: frozenset[str]  # the options that come from the model, not from this run


def named_roles(reading: Reading) -> Roles:
    """The roles that the user gave."""
    given = {role: getattr(reading, role) for role in (*SYNONYMS, "context")}
    return {role: (names,) if isinstance(names, str) else tuple(names) for role, names in given.items() if names}


def expected_names(reading: Reading, *roles: str) -> frozenset[str]:
    """The folded names by which the columns of these roles may go."""
    named = named_roles(reading)
    return frozenset(name for role in roles for name in (*SYNONYMS[role], *map(folded, named.get(role, ()))))


def recognize(sources: Sequence[Source], reading: Reading) -> Roles:
    """The columns of each role, spelled as in the first file that has them."""
    header: list[str] = []
    for source in sources:
        known = set(map(folded, header))
        header += [name for name in source.header if folded(name) not in known]
    roles = {
        role: tuple(find_column(header, name) or _named(sources[0], name, role, reading) for name in names)
        for role, names in named_roles(reading).items()
    }
    taken = {name for names in roles.values() for name in names}
    free = [name for name in header if name not in taken]
    if all(find_column(header, name) for names in _IBM.values() for name in names):
        layout = {role: tuple(find_column(header, name) or name for name in names) for role, names in _IBM.items()}
        if "amount" in roles and folded(roles["amount"][0]) == "amountreceived":
            layout["currency"] = (find_column(header, "Receiving Currency") or layout["currency"][0],)
        roles = {role: names for role, names in layout.items() if taken.isdisjoint(names)} | roles
    earlier = reading.earlier if isinstance(reading, Rereading) else {}
    for role in SYNONYMS:
        amount, usual = roles.get("amount", ("",))[0], earlier.get(role, ())
        if role not in roles and (found := only_candidate(free, role, amount, usual)):
            roles[role] = (found,)
        if role not in roles and role in _REQUIRED:
            raise WasspropError(
                f"No column of {sources[0].name} is recognizable as the {role}.",
                f"Name one with --{role}. The columns are {quoted(header)}.",
            )
    if "context" in roles:
        roles["context"] = tuple(sorted(set(roles["context"])))
    _check_files(sources, roles, reading)
    return {role: roles[role] for role in (*SYNONYMS, "context") if role in roles}


def only_candidate(header: Sequence[str], role: str, amount: str = "", usual: Sequence[str] = ()) -> str | None:
    """The column whose name suits a role. Two are an error, unless one is `usual`: an exact name is no surer."""
    names = _RATE_NAMES if role == "rate" else SYNONYMS[role]
    candidates = [name for name in header if folded(re.sub(r"\.\d+$|\s*\(.*\)$", "", name)) in names]
    if role == "currency" and len(candidates) > 1:
        # Of ORIGINAL CUR and BILLING CUR, the currency of ORIGINAL AMT is the first.
        candidates = [name for name in candidates if _first_word(name) == _first_word(amount)] or candidates
    if len(usual) == 1 and (same := find_column(candidates, usual[0])):
        return same
    if len(candidates) > 1:
        raise WasspropError(f"The {role} could be any of the columns {quoted(candidates)}.", f"Choose with --{role}.")
    return candidates[0] if candidates else None


def _named(source: Source, name: str, role: str, reading: Reading) -> str:
    if isinstance(reading, Rereading) and role in reading.inherited:
        raise WasspropError(
            f'The model was fitted with --{role} "{name}", and {source.name} has no such column.',
            f"Name this file's with --{role}. Its columns are {quoted(source.header)}.",
        )
    return named_column(source, name, f"--{role}")


def _first_word(name: str) -> str:
    return re.split(r"[\W_]+", name.casefold())[0]


def _check_files(sources: Sequence[Source], roles: Roles, reading: Reading) -> None:
    for role, names in roles.items():
        for name in names:
            lacking = [source.name for source in sources if find_column(source.header, name) is None]
            if not lacking or (role == "currency" and reading.default_currency):
                continue
            raise WasspropError(
                f'The {role} column "{name}" is missing from {quoted(lacking)}.',
                "Give the currency of those files with --default-currency."
                if role == "currency"
                else f"Give the column one name in every file, or choose one that all have with --{role}.",
            )
