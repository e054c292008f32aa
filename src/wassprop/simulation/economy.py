"""The simulated bank's kinds of customer, kinds of payment and currencies.

The numbers are invented, and set so that the mix of amounts, formats and currencies resembles IBM's HI-Small.
"""

from dataclasses import dataclass

FORMATS = ("Cheque", "Credit Card", "ACH", "Cash", "Wire", "Reinvestment", "Bitcoin")


@dataclass(frozen=True)
class Purpose:
    """What a payment is for."""

    name: str
    dollars: float  # what a household typically pays
    spread: float  # the standard deviation of log amounts between one payer and one counterparty
    elasticity: float  # how strongly amounts grow with the payer's size, from 0 to 1
    recurring: float  # the chance that a payer always sends a counterparty the same amount
    formats: tuple[float, ...]  # relative use of the first five FORMATS


PURPOSES = (
    Purpose("shops", 45, 0.7, 0.4, 0.05, (1, 7, 0, 2, 0)),
    Purpose("subscriptions", 25, 0.3, 0.5, 0.9, (1, 6, 3, 0, 0)),
    Purpose("travel", 420, 0.9, 0.5, 0.05, (2, 7, 0, 1, 0)),
    Purpose("bills", 260, 0.4, 0.8, 0.6, (6, 1, 3, 0, 0)),
    Purpose("rent", 1_500, 0.2, 0.8, 0.9, (7, 0, 2, 0.5, 0.5)),
    Purpose("suppliers", 1_900, 1.1, 1.0, 0.3, (7, 0.5, 1, 0.5, 1)),
    Purpose("people", 350, 0.9, 0.7, 0.4, (5, 0, 2, 3, 0.3)),
    Purpose("own account", 900, 1.3, 1.0, 0.2, (0, 0, 1, 0, 0)),
)
# The purposes before PEOPLE are paid to merchants, whom many accounts share.
PEOPLE, OWN_ACCOUNT = len(PURPOSES) - 2, len(PURPOSES) - 1


@dataclass(frozen=True)
class Segment:
    """A kind of customer. The accounts file shows only its coarser `customer_type`."""

    name: str
    customer_type: str
    share: float
    size: float  # relative to a household
    hour: float  # the busiest time of day
    purposes: tuple[float, ...]  # relative weight of each of PURPOSES among its counterparties


SEGMENTS = (
    Segment("student", "Personal", 0.13, 0.3, 19, (9, 4, 1, 1, 1, 0, 3, 2)),
    Segment("household", "Personal", 0.30, 1, 17, (6, 2, 2, 4, 2, 0.5, 2, 2.5)),
    Segment("affluent", "Premier", 0.12, 5, 15, (3, 1, 5, 3, 2, 1, 2, 3.5)),
    Segment("sole trader", "Business", 0.18, 3, 13, (2, 1, 2, 3, 2, 6, 2, 2)),
    Segment("company", "Business", 0.19, 15, 11, (1, 1, 2, 2, 2, 8, 4, 2)),
    Segment("corporation", "Corporate", 0.08, 150, 10, (0, 0.5, 1, 2, 2, 9, 4, 3)),
)
FIRST_BUSINESS = 3


@dataclass(frozen=True)
class Currency:
    name: str
    share: float  # of accounts
    per_dollar: float


CURRENCIES = (
    Currency("US Dollar", 0.37, 1),
    Currency("Euro", 0.23, 0.85),
    Currency("UK Pound", 0.04, 0.77),
    Currency("Swiss Franc", 0.045, 0.92),
    Currency("Yuan", 0.04, 6.7),
    Currency("Shekel", 0.035, 3.4),
    Currency("Rupee", 0.035, 73),
    Currency("Yen", 0.03, 105),
    Currency("Ruble", 0.03, 78),
    Currency("Canadian Dollar", 0.03, 1.3),
    Currency("Australian Dollar", 0.03, 1.4),
    Currency("Mexican Peso", 0.02, 21),
    Currency("Saudi Riyal", 0.02, 3.75),
    Currency("Brazil Real", 0.015, 5.6),
    Currency("Bitcoin", 0.03, 0.000084),
)
BITCOIN = len(CURRENCIES) - 1
