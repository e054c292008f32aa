"""Telling payments from deposits, refunds and attempts: by sign, by a mark, by paired columns, or by a status."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from wassprop.errors import WasspropError
from wassprop.reading.headers import quoted
from wassprop.reading.words import entries, is_currency, mentions, pairs, plain, says, words_of

# Amounts of the rarer sign are refunds up to this share, and a real mix beyond it.
REFUNDS = 0.1
_MOSTLY = 0.9
_UNLIKELY = 0.01
_CODE = re.compile(r"[A-Za-z]{1,2}\.?|[-+]")
_INITIALS = ({"d", "c"}, {"d", "k"})
# As in "10.00 Dr" and "CR 5.00". The patterns mean the same in RE2 and in Java.
CREDIT_AFFIX = r"^(?i:cr)\.? ?[0-9]|[0-9 ](?:(?i:cr|credit|bij)|C|H)\.?$"
DEBIT_AFFIX = r"^(?i:dr|db)\.? ?[0-9]|[0-9 ](?:(?i:dr|db|debit|af)|D|S)\.?$"
AFFIXES = r"^(?i:cr|dr|db)\.? ?| ?(?:(?i:cr|credit|bij|dr|db|debit|af)|[CHDS])\.?$"


def side(text: str) -> str | None:
    """Whether a text says debit or credit."""
    return "debit" if says(text, "debit") else "credit" if says(text, "credit", "incoming") else None


def column_side(name: str) -> str | None:
    """The side that a column of amounts is named for, as Débit, Money In (GBP) and Sollbetrag are."""
    stem = "".join(word for word in words_of(re.split(r"[(\[]", name)[0]) if not is_currency(word))
    stems = [stem, *(cut for word in entries("amount") for cut in (stem.removesuffix(word), stem.removeprefix(word)))]
    return next((side(stem) for stem in sorted(stems) if (len(stem) > 1 or not stem.isascii()) and side(stem)), None)


def opposite_columns(header: Sequence[str], amount: str) -> list[str]:
    """The credit columns beside a debit column that is the amount, or the reverse."""
    ours = column_side(amount)
    return [name for name in header if column_side(name) not in (None, ours)] if ours else []


def marks(column: str, counts: Counter[str]) -> tuple[list[str], list[str]]:
    """The values of a column that say debit, and those that say credit, where its name and its other values agree."""
    names_a_kind = mentions(column, "kind") and not mentions(column, "standing")
    is_about_a_place = not entries("place").isdisjoint(words_of(column)) and not _names_both_sides(column)
    is_named = (names_a_kind and not is_about_a_place) or _names_both_sides(column)
    is_about_a_card = mentions(column, "sort") and mentions(column, "standing") and len(words_of(column)) <= 2
    debits, credits = (sorted(value for value in counts if side(value) == each) for each in ("debit", "credit"))
    is_whole = {*debits, *credits} == counts.keys() - {""}
    are_spelled_out = debits and credits and any(len(plain(value)) > 1 for value in debits + credits)
    # "Card type" has the values debit and credit, "Country" has CR, and "Office" has S and H.
    if (is_about_a_card and not is_named) or (is_about_a_place and not are_spelled_out):
        return [], []

    def agrees(value: str, others: list[str]) -> bool:
        if is_named or not _CODE.fullmatch(value):
            return True
        paired = any({plain(value), plain(other)} in pairs() for other in others)
        # D and C stand for debit and credit wherever they fill most of a column. S and H need all of it.
        initials = any({plain(value)[0], plain(other)[0]} in _INITIALS for other in others)
        beside_a_word = not all(map(_CODE.fullmatch, others))
        alone = not others and plain(value) in ("cr", "+")
        return beside_a_word or alone or initials or (paired and (is_whole or len(plain(value)) > 1))

    return [each for each in debits if agrees(each, credits)], [each for each in credits if agrees(each, debits)]


def _names_both_sides(column: str) -> bool:
    """As "D/C", "DrCr" and "SH" do."""
    name = plain(column)
    halves = [(name[:cut], name[cut:]) for cut in range(1, len(name))]
    return any({"debit", "credit"} <= set(map(side, words)) for words in (words_of(column), *halves))


def check_marks(column: str, counts: Counter[str], *, strict: bool) -> None:
    """Refuse a column that marks some of the rows that would count, and not all, as money coming in.

    `strict` is for input in which nothing else tells the sides apart: there, one telling word is enough.
    """
    debits, credits = marks(column, counts)
    filled, marked = counts.total() - counts[""], sum(counts[value] for value in debits + credits)
    incoming = [value for value in credits if says(value, "incoming")]
    both = debits and credits and marked >= _MOSTLY * filled
    only_credits = credits and marked == filled and (len(plain(credits[0])) > 1 or credits == ["+"])
    among_kinds = incoming and (debits or mentions(column, "kind")) and not mentions(column, "standing")
    if both or (strict and len(credits) < len(counts) and (only_credits or among_kinds)):
        kept = [f"{column}={debits[0]}"] if both and len(debits) == 1 else [f"{column}!={value}" for value in credits]
        cause = f"marks rows as {quoted(credits)}" + (f" or {quoted(debits)}" if debits else "")
    elif strict and len(counts) == 2 and {"debit", "credit"} <= set(map(side, words_of(column))):
        kept, cause = [f"{column}=VALUE"], f"marks rows as {quoted(sorted(counts))}"
    else:
        return
    raise WasspropError(
        f'Column "{column}" {cause}, so deposits would pass for payments.',
        f'Keep the payments with {_where(kept)}. If all are money going out, give --context "{column}".',
    )


def check_sign(column: str, kept: Counter[str], dropped: Counter[str], sign: str) -> None:
    """Refuse a common sign that keeps only the rows marked as credits, and drops those marked as debits."""
    debits, credits = marks(column, kept + dropped)
    if set() < kept.keys() - {""} <= set(credits) and not dropped.keys().isdisjoint(debits):
        raise WasspropError(
            f'Column "{column}" marks the {sign} amounts, which are most, as credits.',
            f"Choose with --sign {'negative' if sign == 'positive' else 'positive'}, or with --sign {sign}.",
        )


def check_statuses(column: str, counts: Counter[str]) -> None:
    """Refuse a column that marks rows that would count as payments that did not happen."""
    if mentions(column, "standing") and mentions(column, "status") and len(words_of(column)) <= 2:
        return
    if says(plain(column).removeprefix("is").removesuffix("flag"), "failed"):
        failed = [value for value in counts if says(value, "yes")]
    else:
        test = mentions if mentions(column, "status") else says
        failed = [value for value in counts if test(value, "failed")]
    if failed:
        raise WasspropError(
            f'Column "{column}" marks {sum(counts[value] for value in failed):,} rows as {quoted(sorted(failed))}, '
            "so payments that did not happen would count.",
            f"Leave them out with {_where([f'{column}!={value}' for value in sorted(failed)])}, "
            f'or count them with --context "{column}".',
        )


def _where(conditions: Sequence[str]) -> str:
    # Within double quotes, a shell leaves ! alone if = follows it.
    return " ".join(f'--where "{condition}"' for condition in conditions)


def payment_sign(column: str, negative: int, positive: int) -> str:
    """The sign that payments have, from how many amounts have each."""
    rarer, both = min(negative, positive), negative + positive
    if rarer <= REFUNDS * both or (rarer == 1 and both > 3):
        return "negative" if negative > positive else "positive"
    raise WasspropError(
        f'Column "{column}" mixes {negative / both:.0%} negative and {positive / both:.0%} positive amounts, '
        "so it is unclear which are payments.",
        "Choose with --sign negative, --sign positive or --sign absolute.",
    )


def has_other_sign(refunds: int, payments: int, rate: float, files: int) -> bool:
    """Whether a file is mostly refunds, beyond what chance does to one of so many files at the others' `rate`."""
    ways = math.lgamma(refunds + payments + 1) - math.lgamma(refunds + 1) - math.lgamma(payments + 1)
    return refunds > payments and ways + refunds * math.log(rate) < math.log(_UNLIKELY / files)
