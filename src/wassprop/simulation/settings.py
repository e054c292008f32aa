"""What can be chosen about a simulated bank."""

from dataclasses import dataclass
from datetime import date
from numbers import Integral

from wassprop.errors import WasspropError
from wassprop.simulation.economy import CURRENCIES

_WHOLE_NUMBERS = {
    "accounts": (1, 20_000_000),
    "days": (1, 36_500),
    "currencies": (1, len(CURRENCIES)),
    "seed": (0, 2**32 - 1),
}
_SHARES = ("busy", "withheld", "short", "new")


@dataclass(frozen=True)
class Settings:
    """A bank of `accounts` accounts. The last three settings change what is shown of it, never the truth."""

    accounts: int
    seed: int = 0
    start: str | date = "2022-09-01"
    days: int = 10
    currencies: int = len(CURRENCIES)
    busy: float = 0.2  # the share of accounts that make 20 payments or more
    withheld: float = 0.0  # the share whose amounts are empty
    short: float = 0.0  # the share of which only the first 1 to 10 payments are shown
    new: float = 0.0  # the share that is only in the accounts file

    def __post_init__(self) -> None:
        for name, (low, high) in _WHOLE_NUMBERS.items():
            if not isinstance(value := getattr(self, name), Integral) or not low <= int(value) <= high:
                raise WasspropError(f"--{name} must be a whole number from {low:,} to {high:,}, not {value}.")
        for name in _SHARES:
            if not 0 <= (share := getattr(self, name)) <= 1:
                raise WasspropError(f"--{name} must be a share from 0 to 1, not {share}.")
        if round(self.withheld + self.short + self.new, 9) > 1:
            raise WasspropError("--withheld, --short and --new add up to more than 1.")
        if not 1900 <= self.first_day.year <= 2100:
            raise WasspropError(f"--start must be in the years 1900 to 2100, not {self.start}.")

    @property
    def first_day(self) -> date:
        try:
            return date.fromisoformat(str(self.start))
        except ValueError:
            raise WasspropError(f'--start "{self.start}" is not a date.', "Write it as 2022-09-01.") from None
