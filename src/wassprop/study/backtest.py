"""Fit up to each of several dates, and score every forecast on the period that follows."""

import logging
from dataclasses import dataclass, field, replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from wassprop.engines.ledger import Ledger
from wassprop.study.backtest_forecasts import payment_rows, total_rows
from wassprop.study.backtest_periods import BacktestDate, PeriodPayments, rolling_dates
from wassprop.study.backtest_profiles import DatedProfiles, drift_row, limit_rows
from wassprop.study.population import choose_cuts
from wassprop.study.protocol import Protocol
from wassprop.study.refitting import fit_and_predict, settings_for
from wassprop.study.summaries import Row

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Backtest:
    """Scores by date, kind of account and method; and the drift of all payments by date."""

    limits: list[Row] = field(default_factory=list)
    payments: list[Row] = field(default_factory=list)
    totals: list[Row] = field(default_factory=list)
    drift: list[Row] = field(default_factory=list)


def run_backtest(ledger: Ledger, protocol: Protocol) -> Backtest:
    dates = rolling_dates(ledger, protocol.backtest_dates, protocol.model.period)
    # Every date uses the first date's cuts, so that no later amount leaks in and the errors are comparable.
    cuts = choose_cuts(ledger.until(dates[0]), protocol)
    settings = replace(settings_for(protocol.model_graph, cuts, protocol), period=protocol.model.period)
    rows = ledger.collect(ledger.rows.drop_nulls("time").select("account", "amount", "time"))
    accounts, time = rows["account"].unique().sort().cast(pa.string()), pc.field("time")
    start = PeriodPayments.of(rows.filter(time <= dates[0]), accounts, cuts)
    ledger, found, before = _with_everyone_listed(ledger), Backtest(), None
    for date, end in pairwise(dates):
        _logger.info("Backtest: fitting up to %s", f"{date:%Y-%m-%d %H:%M}")
        spans = time <= date, (time > date) & (time <= end)
        past, future = (PeriodPayments.of(rows.filter(span), accounts, cuts) for span in spans)
        at = BacktestDate(date, end, accounts, past, future, protocol)
        fitted, scored = fit_and_predict(ledger.until(date), ledger.after(date).until(end), settings, date)
        profiles = DatedProfiles.of(at, fitted["profiles"])
        found.limits.extend(limit_rows(profiles, before))
        found.payments.extend(payment_rows(at, scored["payments"]))
        if settings.period:
            found.totals.extend(total_rows(at, rows, fitted["totals"], scored["totals"]))
        found.drift.append(drift_row(at, start))
        before = profiles
    return found


def _with_everyone_listed(ledger: Ledger) -> Ledger:
    """Accounts that have yet to pay are listed as an accounts file would list them, by key and attributes alone."""
    listed = ledger.rows.select("account", "key_hash", "currency").unique()
    if ledger.attributes is not None:
        listed = listed.join(ledger.attributes.drop("key_hash", "currency"), on="account", how="left")
    return replace(ledger, attributes=ledger.cache(listed))
