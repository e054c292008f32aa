"""Cautions where excluded rows take whole accounts, or much of the money, with them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

import narwhals.stable.v2 as nw

from wassprop.engines.engine import Frame
from wassprop.errors import WasspropError
from wassprop.reading.headers import quoted
from wassprop.reading.staging import LARGEST, OTHER_SIDE
from wassprop.reading.tally import RowGroup
from wassprop.reading.workspace import Workspace

_MUCH = 0.1
_BY_SIGN = "Amounts of that sign are taken for refunds or deposits, which are not spending."
# The reasons for which a real payment may be lost.
_REMEDIES = {
    "no account": "If they are payments, and not sums of other rows, name the column of their account with --account.",
    "no time": "If they are payments, and not sums of other rows, name the column of their time with --time.",
    "zero amount": "If 0 stands for a withheld amount, give --missing 0.",
    "negative amount": _BY_SIGN,
    "positive amount": _BY_SIGN,
    "unreadable amount": "Correct the amounts, or name a placeholder with --missing.",
    "impossible amount": "Correct the amounts, or name a placeholder with --missing.",
}
# These leave out what the user did not want, but can still leave an account without a profile.
_BY_OPTION = ("self-transfer", "not selected by --where", "after --as-of")
_INTENDED = (OTHER_SIDE, *_BY_OPTION)


def remedies(reasons: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(_REMEDIES[reason] for reason in reasons if reason in _REMEDIES))


def check_sizes(column: str, groups: Sequence[RowGroup]) -> None:
    """Refuse amounts past the limit that are no outliers, but the large end of a column in a tiny unit."""
    beyond = [k for k in groups if k.reason == "impossible amount" and LARGEST < (k.largest or 0) < LARGEST**2]
    kept, count = [group for group in groups if not group.reason], sum(group.count for group in beyond)
    if beyond and (count > sum(k.count for k in kept) or any((k.largest or 0) > LARGEST / 1000 for k in kept)):
        raise WasspropError(
            f'"{column}" has {count:,} amounts above the limit of {LARGEST:g}.',
            "Give the amounts in a larger unit, such as ether for wei, or name a placeholder with --missing.",
        )


def excluded_money(groups: Sequence[RowGroup], spellings: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """The money in the rows that no option excluded, by reason and currency."""
    money: dict[str, dict[str, float]] = defaultdict(dict)
    for currency, sums in _money(groups, lambda name: spellings.get(name, name)).items():
        for reason, amount in sums.items():
            if reason and reason not in _BY_OPTION:
                # The last digits depend on the order in which an engine adds.
                money[reason][currency] = float(f"{amount:.11g}")
    return dict(sorted(money.items()))


def _money(groups: Sequence[RowGroup], spelled: Callable[[str], str]) -> dict[str, dict[str | None, float]]:
    """By currency, the commonest first, and by reason."""
    kept = Counter[str]()
    for group in groups:
        kept[spelled(group.currency)] += 0 if group.reason else group.count
    money: dict[str, dict[str | None, float]] = {
        currency: defaultdict(float) for currency in sorted(kept, key=lambda currency: (-kept[currency], currency))
    }
    for group in groups:
        if group.money and group.reason != "impossible amount":
            # Rows without an account often lack a currency too.
            currency = min(+kept) if len(+kept) == 1 and not group.currency else spelled(group.currency)
            money[currency][group.reason] += group.money
    return money


def caution_of_money(space: Workspace, groups: Sequence[RowGroup]) -> None:
    """Caution where rows that may be payments, and are excluded, hold much of a currency's money."""
    currencies = {group.currency.upper() for group in groups if not group.reason}
    losses: dict[str, dict[str, float]] = {}
    for currency, sums in _money([group for group in groups if group.reason in (None, *_REMEDIES)], str.upper).items():
        lost = {reason: amount / sum(sums.values()) for reason, amount in sums.items() if reason}
        if sum(lost.values()) > _MUCH and (currency or len(currencies) == 1):
            losses[currency] = lost
    if losses:
        # Currencies cannot be added up, so each counts by its rows.
        rows = {name: sum(k.count for k in groups if k.currency.upper() == name) for name in losses}
        listed = ", ".join(_lost(name, losses[name]) for name in sorted(losses, key=lambda name: -rows[name]))
        share = sum(rows[name] * sum(lost.values()) for name, lost in losses.items()) / sum(k.count for k in groups)
        reasons = sorted({reason for lost in losses.values() for reason in lost})
        space.caution(f"Excluded rows hold {listed}. {remedies(reasons)}", share)


def _lost(currency: str, shares: dict[str, float]) -> str:
    reasons = "; ".join(f"{reason}: {share:.0%}" for reason, share in sorted(shares.items()))
    return f"{sum(shares.values()):.0%} of the money{f' in {currency}' if currency else ''} ({reasons})"


def caution_of_accounts(space: Workspace, frame: Frame, reasons: Iterable[str], listed: Frame | None) -> None:
    """Caution where accounts have no row left. `frame` has all rows, and `reasons` are those that occur.

    An account that is `listed` keeps its profile, so it counts only for rows that were not meant to go.
    """
    if not (losses := [reason for reason in reasons if reason in (*_REMEDIES, *_INTENDED) and reason != "no account"]):
        return
    reason, account = nw.col("reason"), nw.col("account")
    lost = frame.filter(reason.is_in(losses)).select("account", "reason").unique()
    lost = lost.join(frame.filter(reason.is_null()).select("account"), on="account", how="anti")
    if listed is not None:
        unlisted = lost.join(listed.select("account"), on="account", how="anti")
        lost = nw.concat([unlisted, lost.filter(reason.is_in(list(_REMEDIES)))])
    main = lost.group_by("account").agg(reason.max())
    found = space.engine.collect(main.group_by("reason").agg(account.min(), count=nw.len()).sort("reason")).to_pylist()
    if found:
        count = sum(each["count"] for each in found)
        causes = "; ".join(f"{each['reason']}: {each['count']:,}" for each in found)
        advice = remedies(each["reason"] for each in found) or "To give them a profile, list them in --accounts."
        space.caution(
            f"{count:,} {'account has' if count == 1 else 'accounts have'} no row left ({causes}), "
            f"such as {quoted([found[0]['account']])}. {advice}",
            count / space.engine.collect(frame.select(account.n_unique()))[0][0].as_py(),
        )
