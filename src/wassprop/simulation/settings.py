"""What can be chosen about a simulated bank."""

from dataclasses import MISSING, dataclass
from datetime import date, timedelta
from functools import partial

from wassprop.errors import WasspropError
from wassprop.options import SHARE, Options, Rule, number, option, whole
from wassprop.simulation.economy import CURRENCIES

_DAY = Rule(
    "a date such as 2022-09-01, in the years 1900 to 2100",
    lambda day: 1900 <= day.year <= 2100,
    lambda day: date.fromisoformat(str(day)),
)
_FACTOR = number("a number from 0.01 to 100", lambda factor: 0.01 <= factor <= 100)

_bank, _hidden = partial(option, "The bank"), partial(option, "What is hidden (shares of all accounts)")
_planted = partial(option, "What is planted")


@dataclass(frozen=True)
class BankSettings(Options):
    """`withheld`, `short` and `new` change what is shown of the bank, never its truth."""

    accounts: int = _bank(MISSING, whole(1, 20_000_000), "N", "How many accounts. They make about ten payments each.")
    seed: int = _bank(0, whole(0, 2**32 - 1), "N", "The same seed gives the same bank.")
    start: date = _bank(date(2022, 9, 1), _DAY, "DATE", "The first day.")
    days: int = _bank(10, whole(1, 36_500), "N", "How many days the payments are spread over.")
    currencies: int = _bank(len(CURRENCIES), whole(1, len(CURRENCIES)), "N", "How many currencies, at most 15.")
    busy: float = _bank(0.2, SHARE, "SHARE", "Accounts that make 20 payments or more.")

    withheld: float = _hidden(0.0, SHARE, "SHARE", "Accounts whose amounts are empty.")
    short: float = _hidden(0.0, SHARE, "SHARE", "Accounts that show only their first 1 to 10 payments.")
    new: float = _hidden(0.0, SHARE, "SHARE", "Accounts that are only in the accounts file.")

    unusual: float = _planted(0.0, SHARE, "SHARE", "Payments made unusually large, and marked in Is Laundering.")
    unusual_from: date | None = _planted(None, _DAY, "DATE", "Their first day. The default is the bank's first.")
    changed: float = _planted(0.0, SHARE, "SHARE", "Accounts whose amounts change from one day on.")
    changed_from: date | None = _planted(None, _DAY, "DATE", "That day. The default is the middle of the period.")
    change_factor: float = _planted(3.0, _FACTOR, "FACTOR", "What their amounts are multiplied by.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if round(self.withheld + self.short + self.new, 9) > 1:
            raise WasspropError("--withheld, --short and --new add up to more than 1.")
        last = self.start + timedelta(self.days - 1)
        for flag, day in (("--unusual-from", self.unusual_from), ("--changed-from", self.changed_from)):
            if day and not self.start <= day <= last:
                raise WasspropError(f"{flag} must be one of the bank's days, {self.start} to {last}, not {day}.")

    @property
    def unusual_day(self) -> int:
        """The first day with unusual payments, counted from 0."""
        return (self.unusual_from - self.start).days if self.unusual_from else 0

    @property
    def change_day(self) -> int:
        """The first day with changed amounts, counted from 0."""
        return (self.changed_from - self.start).days if self.changed_from else self.days // 2
