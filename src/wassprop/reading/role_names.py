"""The names by which the columns of each role usually go."""

import re
from collections.abc import Sequence

from wassprop.engines.ledger import Roles
from wassprop.reading.directions import column_side
from wassprop.reading.headers import folded
from wassprop.reading.words import CODES, SIGNS, entries, plain, says

_BRACKETS = re.compile(r"[(\[{\uff08].*?[)\]}\uff09]")
_ID = ("", "id", "no", "nr", "num", "number", "key")


def _names(words: str, endings: Sequence[str] = ("",)) -> frozenset[str]:
    return frozenset(word + ending for word in words.split() for ending in endings)


_DEBITS = _names("debit debits withdrawal withdrawals paidout moneyout outflow soll", ("", "amount", "amt"))
_CREDITS = _names("credit credits deposit deposits paidin moneyin inflow haben", ("", "amount", "amt"))
SYNONYMS = {
    "account": _names("account acct card customer client sender payer fromaccount senderaccount sourceaccount", _ID)
    | _names("iban konto kontonummer nameorig originator"),
    "amount": _names(
        "amount amt value gross betrag montant importe bedrag amountpaid paymentamount transactionamount txnamount "
        "transamount grossamount grossamt originalamount originalgrossamt billingamount billinggrossamt"
    )
    | _DEBITS
    | _CREDITS,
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
# These also stand beside a usual name, and then mean something else.
_FURTHER = {
    "amount": _names("net netamount netamt netvalue amountnet totalamount invoiceamount paidamount transactionamt"),
    "time": _names("datepaid paiddate paidon paidat dateofpayment dateoftransaction dateposted purchasedate"),
}
_RATE_NAMES = _names("rate exchangerate fxrate fx kurs")
IBM: Roles = {
    "account": ("From Bank", "Account"),
    "amount": ("Amount Paid",),
    "counterparty": ("To Bank", "Account.1"),
    "channel": ("Payment Format",),
    "time": ("Timestamp",),
    "currency": ("Payment Currency",),
}
REQUIRED = ("account", "amount")


def candidates(header: Sequence[str], role: str) -> list[str]:
    """The columns whose names suit a role. Rarer names, and other languages, count only where no usual one is found."""
    stems = {name: re.sub(r"\.\d+$|\s*\(.*\)$", "", name) for name in header}
    names = _RATE_NAMES if role == "rate" else SYNONYMS.get(role, frozenset())
    usual = [name for name in header if folded(stems[name]) in names]
    if role == "account" and (own := [name for name in header if says(stems[name], "own_account")]):
        # Beside a column that calls itself the payer's account, a bare account number is the payee's.
        return [name for name in usual if not says(stems[name], "bank_number")] or own
    if usual:
        return usual
    stems = {name: _without_unit(stem) if role == "amount" else _BRACKETS.sub("", stem) for name, stem in stems.items()}
    if role in REQUIRED:
        paired = [name for name in header if role == "amount" and column_side(name)]
        sides = paired if len(set(map(column_side, paired))) > 1 else []
        usual = [name for name in header if plain(stems[name]) in entries(role) or name in sides]
    return usual or [name for name in header if folded(stems[name]) in names | _FURTHER.get(role, frozenset())]


def _without_unit(name: str) -> str:
    """The name of an amount without its currency, as in Amount [EUR], Amount in EUR, amount_eur and Amount £."""
    words = re.findall(r"[^\W_]+", _BRACKETS.sub("", name))
    return " ".join(word for word in words if word.upper() not in CODES and word not in (*SIGNS, "in"))
