"""The backtest's scoring, with a forecast of known quality in place of the fitted model."""

import math
from collections import defaultdict

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

import wassprop
from tests.study import reference
from tests.study.payments import QUICK
from wassprop.errors import WasspropError
from wassprop.report.study import error_figures, tables
from wassprop.study import backtest

SIZES = {50: 80.0, 85: 300.0, 95: 700.0, 99: 2000.0}


@pytest.fixture(scope="module")
def staggered(payments):
    """Every fifth account opens late, and amounts triple in June."""
    frame = pl.from_arrow(payments)
    late = pl.col("account").str.slice(1).cast(pl.Int64) % 5 == 0
    frame = frame.filter(~late | (pl.col("time") > pl.datetime(2024, 5, 1)))
    return frame.with_columns(pl.col("amount") * pl.when(pl.col("time").dt.month() >= 6).then(3).otherwise(1))


@pytest.fixture(scope="module")
def scored(staggered):
    seen = []

    def constant_profiles(ledger, graph, cuts, protocol):
        seen.append((ledger.collect(ledger.rows)["time"].to_numpy().max(), cuts))
        accounts = ledger.collect(ledger.attributes)["account"]
        sizes = {f"p{percentile}": [size] * len(accounts) for percentile, size in SIZES.items()}
        return pa.table({"account": accounts, "profile": [[2.5] * 128] * len(accounts), **sizes})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backtest, "fitted_profiles", constant_profiles)
        return wassprop.evaluate(staggered, **QUICK, backtest=True, backtest_dates=2, min_amounts=15).study, seen


def test_each_fit_sees_no_later_row_and_the_cuts_are_the_first_dates(staggered, scored):
    study, seen = scored
    dates = [row["date"] for row in study.drift]
    assert all(latest <= np.datetime64(date) for (latest, _), date in zip(seen, dates, strict=True))
    first = reference.quartiles(staggered.filter(pl.col("time") <= dates[0])["amount"])
    assert all(cuts.tolist() == first for _, cuts in seen)


def test_scores_agree_with_a_plain_loop(staggered, scored):
    study, ((_, cuts), *_) = scored

    def profile(amounts):
        classes = [sum(amount > cut for cut in cuts) for amount in amounts]
        return reference.quantile_function([classes.count(k) / len(amounts) for k in range(4)])

    assert {row["accounts_were"] for row in study.backtest} == {"observed", "short", "new"}
    for row in study.backtest:
        past, future, scores = defaultdict(list), defaultdict(list), []
        for account, amount, time in staggered.select("account", "amount", "time").iter_rows():
            if time <= row["end"]:
                (past if time <= row["date"] else future)[account].append(amount)
        for account, paid in future.items():
            own = sorted(past[account])
            if len(paid) < 5 or row["accounts_were"] != ("observed" if len(own) >= 15 else "short" if own else "new"):
                continue
            carried = row["method"] == "own-history"
            size = own[math.ceil(0.85 * len(own)) - 1] if carried else SIZES[85]
            losses = [0.85 * math.log(a / size) if a > size else 0.15 * math.log(size / a) for a in paid]
            gap = (profile(own) if carried else 2.5) - profile(paid)
            scores.append([math.sqrt(np.mean(gap**2)), np.mean(losses), np.mean([a > size for a in paid])])
        assert row["accounts"] == len(scores)
        assert [row["w2"], row["pinball_p85"], row["above_p85"]] == pytest.approx(np.mean(scores, axis=0))


def test_drift_shows_when_amounts_change(scored):
    study, _ = scored
    calm, changed = (row["w1_from_start"] for row in study.drift)
    assert changed > 0.5 > 2 * calm
    assert tables.drift_table(study).rows[1][-1] == f"{changed:.3f}"
    assert list(error_figures.backtest(study).axes[2].lines[0].get_ydata()) == [calm, changed]


def test_a_backtest_without_times_is_refused(payments):
    with pytest.raises(WasspropError, match="--time"):
        wassprop.evaluate(payments.drop_columns("time"), **QUICK, backtest=True)


def test_rows_after_as_of_change_no_result(staggered):
    later = pl.col("time") > pl.datetime(2024, 6, 15)
    changed = staggered.with_columns(amount=pl.when(later).then(1e6).otherwise("amount"))
    first, second = (
        wassprop.evaluate(frame, **QUICK, as_of="2024-06-15") for frame in (changed, staggered.filter(~later))
    )
    assert first.sample.equals(second.sample)
    assert first.errors.equals(second.errors)
