"""The simulated accounts: who they are, how active, and what the accounts file says about them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.simulation.economy import CURRENCIES, FIRST_BUSINESS, SEGMENTS
from wassprop.simulation.settings import BankSettings

KINDS = ("withheld", "short", "new", "complete")
WITHHELD, SHORT, NEW = range(3)

_BUSY_ROWS = 20
_ACCOUNTS_PER_HUB = 33_000
_LARGEST_HUB = 170_000
_REGIONS = ("North", "South", "East", "West", "Capital")


@dataclass(frozen=True)
class BankPopulation:
    """One entry per account, except where noted."""

    bank: pa.Array
    number: pa.Array
    segment: IntArray
    currency: IntArray
    log_size: FloatArray  # how much it pays, relative to a household
    log_price: FloatArray  # how much it is paid, relative to others of its trade
    n_rows: IntArray
    hub: BoolArray
    kind: IntArray  # a position in KINDS
    changed: BoolArray  # whether its amounts change during the period
    directory: IntArray  # all accounts by currency, businesses first
    bounds: IntArray  # where each currency starts in the directory, and where the last one ends


def draw_population(settings: BankSettings) -> BankPopulation:
    rng, n = np.random.default_rng([settings.seed, 0]), settings.accounts
    segment = _choose(rng, [segment.share for segment in SEGMENTS], n)
    currency = _choose(rng, [currency.share for currency in CURRENCIES[: settings.currencies]], n)
    quiet_rows = 1 + _choose(rng, np.arange(1, _BUSY_ROWS) ** -1.9, n)
    n_rows = np.where(rng.random(n) < settings.busy, _BUSY_ROWS - 1 + rng.geometric(1 / 18, n), quiet_rows)

    # A few corporations send a twentieth of all payments.
    hubs = rng.choice(n, -(-n // _ACCOUNTS_PER_HUB), replace=False)
    weights = 1 / np.arange(1, len(hubs) + 1)
    n_rows[hubs] += np.minimum(0.6 * n * weights / weights.sum(), _LARGEST_HUB).astype(int)
    segment[hubs] = len(SEGMENTS) - 1
    hub = np.zeros(n, dtype=bool)
    hub[hubs] = True

    limits = np.round(n * np.cumsum([settings.withheld, settings.short, settings.new]))
    return BankPopulation(
        bank=_banks(rng, n),
        number=_numbers(n),
        segment=segment,
        currency=currency,
        log_size=np.log([segment.size for segment in SEGMENTS])[segment] + rng.normal(0, 0.55, n),
        log_price=rng.normal(0, 0.9, n),
        n_rows=n_rows,
        hub=hub,
        kind=np.searchsorted(limits, rng.permutation(n), side="right").astype(np.int8),
        changed=rng.permutation(n) < round(n * settings.changed),
        directory=np.lexsort((segment < FIRST_BUSINESS, currency)),
        bounds=np.append(0, np.cumsum(np.bincount(currency))),
    )


def attributes(population: BankPopulation, settings: BankSettings) -> pa.Table:
    """What a bank knows of an account before its first payment: informative columns, noise, and gaps."""
    rng, n = np.random.default_rng([settings.seed, 1]), settings.accounts
    income = 45_000 * np.exp(population.log_size + rng.normal(0, 0.4, n))
    employees = np.ceil(np.exp(population.log_size + rng.normal(-1, 0.7, n))).astype(np.int64)
    opened = np.datetime64(settings.start) - np.minimum(rng.geometric(1 / 2_000, n), 15_000).astype("m8[D]")

    def gaps(share: float) -> BoolArray:
        return rng.random(n) < share

    return pa.table(
        {
            "From Bank": population.bank,
            "Account": population.number,
            "Payment Currency": spell([currency.name for currency in CURRENCIES], population.currency),
            "Customer Type": spell([segment.customer_type for segment in SEGMENTS], population.segment, gaps(0.03)),
            "Region": spell(_REGIONS, rng.integers(len(_REGIONS), size=n), gaps(0.05)),
            "Declared Income USD": pa.array(100 * np.ceil(income / 100).astype(np.int64), mask=gaps(0.15)),
            "Employees": pa.array(employees, mask=gaps(0.1) | (population.segment < FIRST_BUSINESS)),
            "Opened": pa.array(opened, mask=gaps(0.02)),
        }
    )


def spell(names: Sequence[str], codes: IntArray, gaps: BoolArray | None = None) -> pa.Array:
    """The name that each code stands for."""
    return pa.array(names, pa.string()).take(pa.array(codes, mask=gaps))


def zipf(rng: np.random.Generator, sizes: IntArray) -> IntArray:
    """A rank below each size, with a chance that falls about as 1 / (rank + 1)."""
    return np.minimum(((sizes + 1) ** rng.random(len(sizes))).astype(np.int64), sizes) - 1


def _choose(rng: np.random.Generator, weights: ArrayLike, n: int) -> IntArray:
    chances = np.asarray(weights) / np.sum(weights)
    return rng.choice(len(chances), n, p=chances).astype(np.int8)


def _banks(rng: np.random.Generator, n: int) -> pa.Array:
    """Bank ids in pairs such as 010 and 0010, which only their leading zeros tell apart."""
    n_banks = min(2 + n // 20, 30_000)
    return spell([f"{'0' * (1 + bank % 2)}{10 + bank // 2}" for bank in range(n_banks)], zipf(rng, np.full(n, n_banks)))


def _numbers(n: int) -> pa.Array:
    """Distinct account numbers of nine hexadecimal digits, such as 8000ECA90."""
    # Multiplying by an odd number permutes the remainders of a power of two.
    serial = np.arange(1, n + 1, dtype=np.uint32) * np.uint32(0x9E3779B) % 2**28
    digits = np.full((n, 9), ord("0"), dtype=np.uint8)
    digits[:, 0] = ord("8")
    for place in range(7):
        digits[:, 7 - place] = np.frombuffer(b"0123456789ABCDEF", np.uint8)[serial >> 4 * place & 15]
    return pa.Array.from_buffers(pa.binary(9), n, [None, pa.py_buffer(digits)]).cast(pa.string())
