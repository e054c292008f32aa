"""What became of every row, and of every account."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reconciliation:
    """Rows `read` = `used` + `hidden` + all that are `excluded`, by reason.

    `excluded_money` is by reason and currency, without signs. It leaves out the rows that an option excluded.
    `self_transfers` counts them whether they stayed or not. The counts of accounts are None without both tables.
    """

    read: int = 0
    used: int = 0
    hidden: int = 0
    excluded: dict[str, int] = field(default_factory=dict)
    excluded_money: dict[str, dict[str, float]] = field(default_factory=dict)
    self_transfers: int = 0
    accounts_in_both: int | None = None
    accounts_without_attributes: int | None = None
    accounts_without_transactions: int | None = None
