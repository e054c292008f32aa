"""The table of answers: its columns, and the rules that fill them from estimates."""

from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features.accounts import Accounts
from wassprop.features.sample import enough_peers
from wassprop.model.settings import Settings
from wassprop.models.cases import Cases, Kind
from wassprop.models.layout import Layout
from wassprop.models.method import Estimate
from wassprop.models.peers import Loan, Roster
from wassprop.models.plan import Plan
from wassprop.transport.distances import w2
from wassprop.transport.mixture import six_digits
from wassprop.transport.quantiles import GRID
from wassprop.transport.scale import Scale

WORKINGS = pa.schema(
    {
        "_kind": pa.string(),
        "_draw": pa.int64(),
        "_point": pa.list_(pa.float32()),
        "_amounts": pa.list_(pa.float64()),
        "_traits": pa.list_(pa.string()),
    }
)
# Both in order of precedence.
SOURCES = ("observed", "blended", "reconstructed", "fallback")
REASONS = (
    "too few visible amounts in this currency",
    "no peer in reach",
    "unlike any observed account",
    "too few observed accounts to calibrate a bound",
    "too few observed accounts to learn from",
    "error bound too wide to use",
)


def answer_schema(settings: Settings, scale: Scale, layout: Layout) -> pa.Schema:
    number = pa.float64()
    columns = {"account": pa.string()} | ({"currency": pa.string()} if layout.has_currency else {})
    columns["source"] = pa.string()
    if scale.money:
        columns |= {"n_transactions": pa.int64(), "n_amounts": pa.int64()}
    if "time" in layout.roles:
        columns |= {"first_seen": pa.timestamp("us"), "last_seen": pa.timestamp("us")}
    columns["profile"] = pa.list_(pa.from_numpy_dtype(_precision(scale)))
    columns |= {f"share_{index + 1}": number for index in range(scale.n_classes)}
    if scale.money:
        columns |= {name + end: number for name in settings.percentile_names for end in ("", "_low", "_high")}
    columns |= {"error_bound": number, "reliable": pa.bool_(), "reason": pa.string()}
    if scale.money:
        columns |= {"deviation": number, "deviation_direction": pa.string(), "deviation_rank": number}
    return pa.schema(columns)


class Sheet:
    """The answers for some accounts, entered kind by kind."""

    def __init__(self, accounts: Accounts, settings: Settings, roster: Roster, peer_amounts: int) -> None:
        n, n_levels = len(accounts), len(settings.percentiles)
        self._accounts, self._settings, self._scale = accounts, settings, roster.scale
        # A bound is of no use once it exceeds the distance between two peers drawn at random.
        self._widest = np.sqrt(2) * roster.dispersion + 1e-9
        self.observed = accounts.has_profile(settings.min_amounts)
        self._too_few = peer_amounts < settings.min_amounts or not enough_peers(roster.draw, settings.seed)
        self._lends = accounts.has_profile(peer_amounts)
        self._profile = np.empty((n, GRID.size), dtype=_precision(roster.scale))
        self._shares = np.empty((n, roster.scale.n_classes))
        self._percentiles, self._bounds = np.empty((n, n_levels)), np.full((2, n, 1 + n_levels), np.nan)
        self._reached, self._unlike = np.zeros((2, n), dtype=bool)
        self._deviation, self._gap = np.full((2, n), np.nan)
        self._kind = np.zeros(n, dtype=np.intp)
        self._points: list[tuple[IntArray, FloatArray]] = []

    def enter(self, at: IntArray, kind: Kind, plan: Plan, cases: Cases, estimate: Estimate) -> None:
        self._profile[at], self._shares[at] = estimate.profile, estimate.shares
        self._percentiles[at], self._reached[at] = estimate.percentiles, estimate.loan.reached
        observed = self.observed[at]
        borrows = ~self._lends[at]
        self._unlike[at[borrows]] = plan.resemblance.unlike(cases[borrows])
        typical, edges = cases.own.quantiles(np.array([0.5]))[:, 0], self._scale.edges[:, [0, -1]][cases.currency]
        self._unlike[at] |= (typical < edges[:, 0]) | (typical > edges[:, -1])
        for among, bounds in ((~observed, plan.bounds), (observed & self._scale.money, plan.long_bounds)):
            if bounds is not None:
                self._bounds[:, at[among]] = bounds(estimate.difficulty[among])
        if not self._scale.money:
            own = self._accounts.cdf[at[observed]]
            self._profile[at[observed]], self._shares[at[observed]] = self._scale.profile(own), self._scale.shares(own)
        self._kind[at] = list(Kind).index(kind)
        self._points.append((at, estimate.loan.points))

    def compare(self, at: IntArray, loan: Loan) -> None:
        """Set observed accounts against what their peers lend them when their amounts are hidden."""
        own = np.log(self._accounts.amounts[at].quantiles(GRID))
        expected = self._scale.log_profile(loan.cdf, self._accounts.currency[at])
        self._deviation[at] = np.where(loan.reached, w2(own, expected), np.nan)
        self._gap[at] = (own - expected).mean(axis=1)

    def columns(self) -> dict[str, Any]:
        """Every column but `deviation_rank`, which takes all accounts."""
        accounts, bound = self._accounts, self._bounds[1, :, 0]
        estimated, visible = ~self.observed, accounts.amounts.counts > 0
        source = _first([self.observed, visible, self._reached & (accounts.currency >= 0), np.ones_like(visible)])
        doubts = [~self._reached, self._unlike, np.isnan(bound), self._too_few, bound > self._widest]
        reason = _first([self._scale.thin[accounts.currency], *(estimated & doubt for doubt in doubts)])
        columns = {
            "account": accounts.table["account"],
            "currency": accounts.table["currency"],
            "source": _words(SOURCES, source),
            "profile": _lists(self._profile.ravel(), np.full(len(accounts), GRID.size)),
            "error_bound": numbers(bound),
            "reliable": reason < 0,
            "reason": _words(REASONS, reason),
            "deviation": numbers(self._deviation),
            "deviation_direction": _words(("lower", "higher"), np.where(np.isnan(self._deviation), -1, self._gap > 0)),
            "deviation_rank": pa.nulls(len(accounts)),
        }
        columns |= activity(accounts)
        columns |= {f"share_{index + 1}": shares for index, shares in enumerate(self._shares.T)}
        low, high = six_digits(self._percentiles * np.exp(self._bounds[:, :, 1:].clip(-50, 50)))
        # A percentile lies above every bound on a lower one, and below every bound on a higher one.
        low = np.minimum(np.maximum.accumulate(low, axis=1), self._percentiles)
        high = np.maximum(np.minimum.accumulate(high[:, ::-1], axis=1)[:, ::-1], self._percentiles)
        for end, values in (("", self._percentiles), ("_low", low), ("_high", high)):
            names = self._settings.percentile_names
            columns |= {name + end: numbers(column) for name, column in zip(names, values.T, strict=True)}
        return columns

    def workings(self) -> dict[str, Any]:
        points = pa.concat_arrays([_lists(p.ravel(), np.full(len(p), p.shape[1])) for _, p in self._points])
        return {
            "_kind": _words(tuple(Kind), self._kind),
            "_draw": self._accounts.draw,
            "_point": points.take(np.argsort(np.concatenate([at for at, _ in self._points]))),
            "_amounts": _lists(self._accounts.amounts.values, self._accounts.amounts.counts),
        }


def activity(accounts: Accounts) -> dict[str, Any]:
    """The columns that only count and date an account's rows."""
    rows, starts = accounts.rows, accounts.starts
    amounts, dated = (
        np.bincount(accounts.owner[rows[name].is_valid().to_numpy()], minlength=len(accounts))
        for name in ("amount", "time")
    )
    return {
        "n_transactions": accounts.n_rows,
        "n_amounts": amounts,
        "first_seen": rows["time"].take(pa.array(starts, mask=dated == 0)),
        "last_seen": rows["time"].take(pa.array(starts + dated - 1, mask=dated == 0)),
    }


def numbers(values: FloatArray) -> pa.Array:
    """A column in which NaN is empty."""
    return pa.array(values, mask=np.isnan(values))


def _precision(scale: Scale) -> type[np.floating[Any]]:
    """Single precision holds classes exactly, but not log amounts."""
    return np.float64 if scale.log else np.float32


def _first(conditions: list[BoolArray]) -> IntArray:
    """For each account, the position of the first condition that holds, or -1."""
    return np.select(conditions, range(len(conditions)), -1)


def _words(words: tuple[str, ...], codes: IntArray) -> pa.Array:
    return pa.array(map(str, words)).take(pa.array(codes, mask=codes < 0))


def _lists(values: FloatArray, lengths: IntArray) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.r_[0, np.cumsum(lengths)].astype(np.int32), values)
