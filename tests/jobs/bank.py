"""A small bank whose every amount is known, the results that several tests share, and plain oracles."""

import re
from dataclasses import dataclass, fields
from functools import cache
from unittest.mock import patch

import numpy as np
import pandas as pd

import wassprop
from wassprop.jobs.result import Result

PERCENTILES = ("p50", "p85", "p95", "p99")
SHARES = ["share_1", "share_2", "share_3", "share_4"]
YEN = 150.0


@dataclass(frozen=True)
class Bank:
    transactions: pd.DataFrame
    accounts: pd.DataFrame
    truth: pd.DataFrame  # every payment, with nothing withheld or cut
    kind: pd.Series  # by account: complete, blank, short or new

    def of_kind(self, kind):
        return list(self.kind.index[self.kind == kind])


def make_bank(n=200, *, seed=0, signal=1.0, yen=0.0, kinds=(0.55, 0.15, 0.2, 0.1), prefix="a"):
    """Four trades, each with its own counterparties and payment sizes. One payment in eight goes to an account."""
    rng = np.random.default_rng(seed)
    names = np.array([f"{prefix}{number:04}" for number in range(n)])
    trade, level = rng.integers(4, size=n), rng.normal(0, 0.4, n)
    kind = rng.choice(["complete", "blank", "short", "new"], n, p=kinds)
    currency = np.where(rng.random(n) < yen, "JPY", "EUR")
    counts = rng.integers(20, 45, n)
    owner = np.repeat(np.arange(n), counts)
    size, chance = len(owner), rng.random(len(owner))
    shop = np.char.add("shop ", (trade[owner] * 5 + rng.integers(7, size=size)).astype(str))
    amount = np.exp(3 + signal * trade[owner] + level[owner] + rng.normal(0, 0.7, size)).round(2)
    truth = pd.DataFrame(
        {
            "account": names[owner],
            "amount": amount * np.where(currency[owner] == "JPY", YEN, 1),
            "counterparty": np.select([chance < 0.04, chance < 0.125], [names[owner], rng.choice(names, size)], shop),
            "channel": np.array(["card", "cash", "wire"])[rng.integers(0, 2 + trade[owner] % 2)],
            "time": np.datetime64("2024-01-01", "us") + rng.integers(90, size=size).astype("timedelta64[D]"),
            "terminal": rng.choice(["north", "south"], size),
        }
    )
    accounts = pd.DataFrame(
        {
            "account": names,
            "trade": np.array(["baker", "cooper", "draper", "mason"])[trade],
            "staff": np.where(rng.random(n) < 0.1, np.nan, rng.integers(1, 30, n)),
        }
    )
    if yen:
        truth["currency"], accounts["currency"] = currency[owner], currency
    shown = np.select([kind == "new", kind == "short"], [0, rng.integers(1, 20, n)], counts)
    transactions = truth.assign(amount=truth.amount.mask(kind[owner] == "blank"))
    transactions = transactions[truth.groupby("account").time.rank(method="first") <= shown[owner]]
    return Bank(transactions.reset_index(drop=True), accounts, truth, pd.Series(kind, names))


BANK = make_bank()
MIXED = make_bank(240, seed=1, yen=0.35)
LARGE = make_bank(1500, seed=2, kinds=(0.46, 0.18, 0.18, 0.18))


@cache
def fitted(name="BANK", **options):
    bank = {"BANK": BANK, "MIXED": MIXED, "LARGE": LARGE}[name]
    return wassprop.reconstruct(bank.transactions, accounts=bank.accounts, context="terminal", **options)


def reloaded(result, folder, *, known=True):
    """Saved as a plain `Result`, which spares drawing a report."""
    with patch("wassprop.model.file.stored.MOST_KNOWN", 10**9 if known else 0):
        Result(**{field.name: getattr(result, field.name) for field in fields(Result)}).save(folder)
    return wassprop.load(folder / "model.wassprop")


def assert_same_profiles(found, expected):
    """Equal but for the last digit of forecasts, whose rounding follows how accounts fall into batches."""
    money = [name for name in expected.column_names if re.match(r"hidden_total|p\d", name)]
    assert found.select(expected.column_names).drop_columns(money).equals(expected.drop_columns(money))
    np.testing.assert_allclose(found.select(money).to_pandas(), expected.select(money).to_pandas(), rtol=2e-5)


def by_account(result):
    return result.table.to_pandas().set_index("account")


def visible(transactions):
    """Each account's visible amounts."""
    return {name: rows.to_numpy() for name, rows in transactions.dropna(subset="amount").groupby("account").amount}


def plain_cuts(amounts, classes=4):
    ordered = np.sort(amounts[~np.isnan(amounts)])
    return sorted({ordered[-(-k * len(ordered) // classes) - 1] for k in range(1, classes)})


def plain_classes(amounts, cuts):
    return 1 + (np.asarray(amounts)[:, None] > np.asarray(cuts)).sum(axis=1)


def plain_profile(values):
    """The smallest value that at least (2i + 1) / 256 of all do not exceed, for each of the 128 points."""
    return np.sort(values)[-(-(2 * np.arange(128) + 1) * len(values) // 256) - 1]


def plain_w2(a, b):
    return np.sqrt(np.mean((np.asarray(a) - b) ** 2))


def assert_sound(result):
    """What holds of every table of answers, whatever went in."""
    table, scale = result.table.to_pandas(), result.model.scale
    profiles = np.stack(table.profile)
    assert profiles.shape == (len(table), 128)
    assert np.isfinite(profiles).all()
    assert (np.diff(profiles) >= 0).all()
    low, high = np.log([scale.edges.min(), scale.edges.max()]) if scale.log else (1, scale.n_classes)
    assert low - 1e-9 <= profiles.min() <= profiles.max() <= high + 1e-9
    shares = table.filter(regex=r"^share_\d+$").to_numpy()
    assert (shares >= 0).all()
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-9)
    assert not table.duplicated([name for name in ("account", "currency") if name in table]).any()
    assert (table.reliable == table.reason.isna()).all()
    assert (table.error_bound.dropna().between(0, np.inf, inclusive="left")).all()
    assert not table.reliable[(table.source != "observed") & table.error_bound.isna()].any()
    assert not table.reliable[table.source == "fallback"].any()
    if scale.money:
        priced = table[table.currency.isin(scale.currencies)] if "currency" in table else table
        names = result.model.settings.percentile_names
        percentiles = priced[names].to_numpy()
        assert (np.isfinite(percentiles) & (percentiles > 0)).all()
        assert (np.diff(percentiles) >= 0).all()
        for name in names:
            bounded = priced.dropna(subset="error_bound")
            assert bounded[name].between(bounded[f"{name}_low"], bounded[f"{name}_high"]).all()
            assert (np.isfinite(bounded[f"{name}_high"]) & (bounded[f"{name}_low"] > 0)).all()
