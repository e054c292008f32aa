"""What is known of each payment by itself: the evidence about its counterparty and categories, and its date."""

from dataclasses import dataclass, fields

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import FloatArray, IntArray
from wassprop.features import evidence as sums
from wassprop.features.accounts import Accounts
from wassprop.features.attributes import as_text
from wassprop.features.columns import Columns, Group, Part
from wassprop.features.evidence import Categories, Evidence, keyed
from wassprop.features.folds import FOLDS, NO_FOLD
from wassprop.features.lookup import positions_in
from wassprop.transport.scale import N_ANCHORS

DAY = 86_400
# The weight of the broader estimate, in lenders, when evidence is shrunk from kind to counterparty to both.
_PRIOR = 1.5


def logit(cdf: FloatArray) -> FloatArray:
    shrunk = np.clip(cdf, 0, 1) * 0.99 + 0.005
    return np.log(shrunk / (1 - shrunk))


@dataclass(frozen=True)
class Payments:
    """One entry for each row. Codes are local to the block, and -1 stands for none."""

    counterparty: IntArray
    channel: IntArray
    kind: IntArray
    common: IntArray  # (rows, categories): which of the commonest values it has
    seconds: FloatArray
    features: Columns
    expected: FloatArray  # (rows, anchors + 1): the evidence's CDF as logits, and its mean score
    # These read the row's amount, and are NaN where it is hidden.
    amount: FloatArray
    outcome: FloatArray  # (rows, anchors + 1): whether it is within each anchor, and its score
    alike: FloatArray  # what kind of account pays this counterparty an amount of this size

    def __getitem__(self, rows: IntArray) -> "Payments":
        return Payments(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True)
class PaymentEncoder:
    """Without `evidence` it encodes no feature, and serves the `core` features."""

    categories: Categories
    common: tuple[pa.Array, ...]
    period: tuple[float, float] | None
    prior: FloatArray  # the mean of each sum over all payments
    evidence: Evidence | None

    def encode(self, accounts: Accounts, fold: IntArray) -> Payments:
        rows, n = accounts.rows, len(accounts.rows)
        kind = np.zeros(n, dtype=np.int64)
        for name in self.categories.coarse:
            kind = combine(kind, _codes(rows[name]))
        counterparty, outcome = _codes(rows["counterparty"]), outcomes(accounts)
        parts, means, alike = self._borrow(accounts, fold[accounts.owner], counterparty, kind, outcome)
        seconds = seconds_of(rows["time"])
        if self.evidence and self.period:
            parts.append((Group.TIMING, _calendar(seconds, self.period)))
        common = [positions_in(as_text(rows[n]), v) for n, v in zip(self.categories.columns, self.common, strict=True)]
        return Payments(
            counterparty,
            _codes(rows["channel"]),
            kind,
            np.column_stack([np.empty((n, 0), dtype=np.intp), *common]),
            seconds,
            Columns.of(n, parts),
            means,
            accounts.amount,
            outcome,
            alike,
        )

    def incoming(self, accounts: Accounts, fold: IntArray) -> list[Part]:
        """What accounts of other folds pay each of these."""
        if not (self.evidence and self.categories.counterparty):
            return []
        table = self.evidence.tables["counterparty"]
        key = table.find(as_text(accounts.table["account"]))
        received = table(key, fold)
        summary = _summary(_shrunk(received, self.prior), received, _lending(self.evidence, fold))
        return [(Group.INCOMING, summary), (Group.INCOMING, np.log1p(self.evidence.payers[key]))]

    def _borrow(
        self, accounts: Accounts, fold: IntArray, counterparty: IntArray, kind: IntArray, outcome: FloatArray
    ) -> tuple[list[Part], FloatArray, FloatArray]:
        """Each row's features from the evidence, what the evidence expects of it, and `Payments.alike`."""
        n = len(fold)
        if (evidence := self.evidence) is None:
            return [], np.tile(_expected(self.prior[None]), (n, 1)), np.empty((n, 0), dtype=np.float32)
        # Rows that read the same evidence are worked out once.
        cell = combine(combine(counterparty, kind), fold)
        for name in set(self.categories.columns) - set(self.categories.coarse):
            cell = combine(cell, _codes(accounts.rows[name]))
        first = _representatives(cell)
        rows = accounts.rows.take(first)

        def find(name: str, rows: pa.Table = rows) -> IntArray:
            frame = keyed(nw.from_native(rows, eager_only=True), self.categories.keys[name])
            return evidence.tables[name].find(as_text(frame.to_native()["key"]))

        parts: list[Part] = []
        lending = _lending(evidence, fold[first])
        means = self.prior
        for name in (*self.categories.columns, "kind"):
            found = evidence.tables[name](find(name), fold[first])
            shrunk = _shrunk(found, means if name == "kind" else self.prior)
            means = shrunk if name in ("channel", "kind") else means
            parts.append((Group.CATEGORIES, _summary(shrunk, found, lending)))
        parts.append((Group.CATEGORIES, _detail(means)))
        if self.categories.counterparty:
            payee = find("counterparty")
            for name, key in (("counterparty", payee), ("pair", find("pair"))):
                found = evidence.tables[name](key, fold[first])
                means = _shrunk(found, means)
                parts += [(Group.COUNTERPARTIES, part) for part in (_summary(means, found, lending), _detail(means))]
            parts += [(Group.COUNTERPARTIES, np.log1p(evidence.payers[payee]))]
        borrowed = Columns.of(len(first), parts)[cell]
        parts = [(group, borrowed.values[:, borrowed.among(group)]) for group in dict.fromkeys(borrowed.groups)]
        if self.categories.counterparty:
            pays_itself = pc.equal(*(as_text(accounts.rows[name]) for name in ("account", "counterparty")))
            parts += [(Group.ACTIVITY, counterparty < 0), (Group.ACTIVITY, pays_itself.to_numpy())]

        grade = np.nan_to_num(N_ANCHORS - outcome[:, :N_ANCHORS].sum(axis=1)).astype(np.int64)
        graded = combine(cell, grade)
        first = _representatives(graded)
        key = find("graded", accounts.rows.take(first).append_column("grade", pa.array(grade[first])))
        alike = _shrunk(evidence.tables["graded"](key, fold[first]), means[cell[first], : sums.SCORE])[:, 1:]
        return parts, _expected(means)[cell], alike[graded]


def overall_means(evidence: Evidence) -> FloatArray:
    """The mean of each sum over all payments."""
    table = evidence.tables["kind"]
    totals = table.sums[table.slots[:, NO_FOLD]].sum(axis=0, dtype=float)
    return (totals / (totals[sums.WEIGHT] or 1)).astype(np.float32)


def outcomes(accounts: Accounts) -> FloatArray:
    """For each row, whether its amount is within each anchor, and its score."""
    scale, amount, currency = accounts.scale, accounts.amount, accounts.currency[accounts.owner]
    outcome = np.empty((len(amount), N_ANCHORS + 1), dtype=np.float32)
    if scale.money:
        center, spread = scale.standard
        outcome[:, :-1] = amount[:, None] <= scale.edges[:, scale.anchors + 1][currency]
        score = (np.log(amount) - center[currency]) / spread[currency]
        outcome[:, -1] = np.clip(score, -sums.SCORE_LIMIT, sums.SCORE_LIMIT)
        outcome[np.isnan(amount)] = np.nan
    return outcome


def seconds_of(times: pa.ChunkedArray) -> FloatArray:
    """Seconds since 1970, NaN where there is no time."""
    return pc.cast(times.cast(pa.int64()), pa.float64(), safe=False).to_numpy() / 1e6


def combine(a: IntArray, b: IntArray) -> IntArray:
    """Codes from 0 for the pairs of two codes that start at -1 or above."""
    pairs = (a.astype(np.int64) + 1) * (int(b.max(initial=0)) + 2) + b
    return pa.array(pairs).dictionary_encode().indices.to_numpy()


def _codes(values: pa.ChunkedArray) -> IntArray:
    return values.combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()


def _representatives(codes: IntArray) -> IntArray:
    rows = np.zeros(codes.max(initial=-1) + 1, dtype=np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def _shrunk(found: FloatArray, prior: FloatArray) -> FloatArray:
    return (found + _PRIOR * prior) / (found[:, :1] + _PRIOR)


def _lending(evidence: Evidence, fold: IntArray) -> FloatArray:
    """The share of all folds whose evidence each account reads, so that a weight means the same to every reader."""
    return (evidence.folds - (fold < evidence.folds)).astype(np.float32) / FOLDS


def _summary(means: FloatArray, found: FloatArray, lending: FloatArray) -> FloatArray:
    score, weight = means[:, sums.SCORE], found[:, sums.WEIGHT] / lending
    spread = np.sqrt(np.maximum(means[:, sums.SQUARE] - score**2, 0))
    return np.column_stack([score, spread, means[:, sums.LENDER_SCORE], np.log1p(weight), 1 / (1 + weight)])


def _detail(means: FloatArray) -> FloatArray:
    return np.hstack([logit(means[:, sums.CDF]), means[:, sums.LENDER_CDF]])


def _expected(means: FloatArray) -> FloatArray:
    return np.column_stack([logit(means[:, sums.CDF]), means[:, sums.SCORE]])


def _calendar(seconds: FloatArray, period: tuple[float, float]) -> FloatArray:
    """The place in the period, and in the day, week, month and year as points on a circle."""
    start, end = period
    days = np.nan_to_num(seconds, nan=start) / DAY
    dates = days.astype("datetime64[D]")
    month_day = (dates - dates.astype("datetime64[M]")).astype(np.int64)
    turns = [days % 1, days / 7 % 1, month_day / 31, days / 365.2425 % 1]
    angles = np.float32(2 * np.pi) * np.array(turns, dtype=np.float32)
    return np.vstack([np.sin(angles), np.cos(angles), (days * DAY - start) / (end - start or 1)], dtype=np.float32).T
