"""The backtest's scoring, with a forecast of known quality in place of the fitted model."""

import math
from collections import defaultdict
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import wassprop
from tests.study import reference
from tests.study.payments import QUICK
from wassprop.errors import WasspropError
from wassprop.report.study import backtest as shown
from wassprop.study import backtest

SIZES = {50: 80.0, 85: 300.0, 95: 700.0, 99: 2000.0}
GROWTH = 1.5  # of the sizes, from one date to the next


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

    def constant_forecasts(past, later, settings, end):
        seen.append((past.collect(past.rows)["time"].to_numpy().max(), settings.cuts))
        sizes = {f"p{percentile}": pl.lit(size * GROWTH ** (len(seen) - 1)) for percentile, size in SIZES.items()}
        profiles = pl.from_arrow(past.collect(past.attributes)).with_columns(profile=[2.5] * 128, **sizes)
        payments = pl.from_arrow(later.collect(later.rows)).with_columns(chance=10 / pl.col("amount"), **sizes)
        return {"profiles": profiles.to_arrow()}, {"payments": payments.to_arrow()}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backtest, "fit_and_predict", constant_forecasts)
        return wassprop.evaluate(staggered, **QUICK, backtest=True, backtest_dates=2, min_amounts=15).study, seen


def histories(frame, row):
    """The earlier and later amounts of each account of a row's kind. A new one has everyone's earlier ones."""
    past, future = defaultdict(list), defaultdict(list)
    for account, amount, time in frame.select("account", "amount", "time").iter_rows():
        if time <= row["end"]:
            (past if time <= row["date"] else future)[account].append(amount)
    everyone = [amount for own in past.values() for amount in own]
    for account, paid in future.items():
        if row["accounts_were"] == ("observed" if len(own := past[account]) >= 15 else "short" if own else "new"):
            yield own or everyone, paid


def quantile(amounts, level):
    return sorted(amounts)[math.ceil(level * len(amounts) - 1e-9) - 1]


def pinball(amount, size):
    return 0.85 * math.log(amount / size) if amount > size else 0.15 * math.log(size / amount)


def our_size(study, row):
    return SIZES[85] * (1 if row["date"] == study.backtest.drift[0]["date"] else GROWTH)


def test_each_fit_sees_no_later_row_and_the_cuts_are_the_first_dates(staggered, scored):
    study, seen = scored
    dates = [row["date"] for row in study.backtest.drift]
    assert all(latest <= np.datetime64(date) for (latest, _), date in zip(seen, dates, strict=True))
    first = reference.quartiles(staggered.filter(pl.col("time") <= dates[0])["amount"])
    assert all(list(cuts) == first for _, cuts in seen)


def test_scores_agree_with_a_plain_loop(staggered, scored):
    study, ((_, cuts), *_) = scored

    def profile(amounts):
        classes = [sum(amount > cut for cut in cuts) for amount in amounts]
        return reference.quantile_function([classes.count(k) / len(amounts) for k in range(4)])

    assert {row["accounts_were"] for row in study.backtest.limits} == {"observed", "short", "new"}
    for row in study.backtest.limits:
        scores, carried = [], row["method"] != "wassprop"
        for own, paid in histories(staggered, row):
            if len(paid) < 5:
                continue
            size = quantile(own, 0.85) if carried else our_size(study, row)
            losses = [pinball(amount, size) for amount in paid]
            gap = (profile(own) if carried else 2.5) - profile(paid)
            scores.append([math.sqrt(np.mean(gap**2)), np.mean(losses), np.mean([a > size for a in paid])])
        assert row["accounts"] == len(scores)
        assert [row["w2"], row["pinball_p85"], row["above_p85"]] == pytest.approx(np.mean(scores, axis=0))


def test_payments_and_their_alerts_agree_with_a_plain_loop(staggered, scored):
    study, _ = scored
    assert len(study.backtest.payments) >= 10
    for row in study.backtest.payments:
        losses, alerts, carried = [], 0, row["method"] != "wassprop"
        for own, paid in histories(staggered, row):
            losses += [pinball(amount, quantile(own, 0.85) if carried else our_size(study, row)) for amount in paid]
            alerts += sum(amount > (quantile(own, 0.995) if carried else 2000) for amount in paid)
        assert (row["payments"], row["alerts"]) == (len(losses), alerts)
        assert [row["pinball_p85"], row["expected_alerts"]] == pytest.approx([np.mean(losses), len(losses) / 200])


def test_limits_move_only_where_there_was_one_before(staggered, scored):
    study, _ = scored
    first, second = (row["date"] for row in study.backtest.drift)
    rows = {(row["date"], row["accounts_were"], row["method"]): row for row in study.backtest.limits}
    assert rows[first, "observed", "wassprop"]["moved_p95"] is None
    ours, own = (rows[second, "observed", method] for method in ("wassprop", "own-history"))
    assert [ours["moved_p95"], ours["jumped_p95"]] == pytest.approx([math.log(GROWTH), 1])
    moves = []
    for _, paid in staggered.filter(pl.col("time") <= own["end"]).group_by("account"):
        before, now = (paid.filter(pl.col("time") <= date)["amount"] for date in (first, second))
        if len(before) and len(now) >= 15 and len(paid) - len(now) >= 5:
            moves.append(abs(math.log(quantile(now, 0.5) / quantile(before, 0.5))))
    assert [own["had_limits"], own["moved_p50"]] == pytest.approx([len(moves), np.mean(moves)])


def test_drift_shows_when_amounts_change(scored):
    study, _ = scored
    calm, changed = (row["w1_from_start"] for row in study.backtest.drift)
    assert changed > 0.5 > 2 * calm
    assert shown.period_table(study.backtest).rows[1][-1] == f"{changed:.3f}"
    assert list(shown.profiles(study.backtest, study.protocol).axes[3].lines[0].get_ydata()) == [calm, changed]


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


def test_totals_agree_with_reconstruct_and_a_plain_loop(staggered):
    options = {"period": "month", "backtest": True, "backtest_dates": 1, "min_amounts": 12, "graph": "knn"}
    frame = staggered.filter(~pl.col("account").str.ends_with("1") | (pl.col("time") >= pl.datetime(2024, 4, 1)))
    result = wassprop.evaluate(frame, **QUICK, **options)
    rows = result.table("backtest_totals")
    assert rows["date"].unique().to_list() == [datetime(2024, 3, 31, 23, 59, 59, 999999)]
    assert rows["accounts_were"].unique(maintain_order=True).to_list() == ["observed", "short", "new"]

    past = frame.filter(pl.col("time").dt.month() < 4)
    fitted = wassprop.reconstruct(past, period="month", min_amounts=12, seed=123, as_of="2024-03-31")
    ours, usual, losses = (
        dict(fitted.totals.select("account", "total_p85").rows()),
        past["amount"].median(),
        defaultdict(list),
    )
    for (account,), paid in frame.filter(pl.col("account").is_in(list(ours))).group_by("account"):
        months = paid["time"].dt.month()
        *own, total = (paid.filter(months == month)["amount"].sum() for month in range(months.min(), 5))
        kind = "observed" if (months < 4).sum() >= 12 else "short"
        for method, size in (("wassprop", ours[account]), ("own-history", quantile(own, 0.85))):
            losses[kind, method].append(pinball(usual + total, usual + size))
    for (kind, method), found in losses.items():
        row = rows.filter(accounts_were=kind, method=method).row(0, named=True)
        assert (row["totals"], row["pinball_p85"]) == pytest.approx((len(found), np.mean(found)), rel=1e-4)
    assert shown.forecast_table(result.study.backtest.totals, "totals", result.study.protocol).rows


def test_a_period_needs_a_backtest_with_a_whole_one_to_score(payments):
    with pytest.raises(WasspropError, match="--backtest"):
        wassprop.evaluate(payments, **QUICK, period="month")
    with pytest.raises(WasspropError, match="whole month"):
        wassprop.evaluate(payments, **QUICK, period="month", backtest=True, as_of="2024-02-20", min_amounts=5)
