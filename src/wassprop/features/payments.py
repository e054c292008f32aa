"""What is known of each payment by itself: the evidence about its counterparty and categories, and its date."""

from dataclasses import dataclass, fields

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.features import sums
from wassprop.features.accounts import Accounts
from wassprop.features.codes import as_numbers, as_text, codes_of, combine, positions_in
from wassprop.features.columns import Columns, Group, Part
from wassprop.features.evidence import N_GRADES, SCORE_LIMIT, Categories, Evidence, keyed
from wassprop.features.folds import FOLDS, NO_FOLD
from wassprop.transport.links import logit
from wassprop.transport.scale import N_ANCHORS

# The weight, in lenders, of the broader estimate toward which evidence is shrunk.
_PRIOR = 1.5


@dataclass(frozen=True)
class Payments:
    """One entry for each row. Codes are local to the block, and -1 stands for none."""

    counterparty: IntArray
    channel: IntArray
    combination: IntArray
    common: IntArray  # (rows, categories): which of the commonest values it has
    seconds: FloatArray
    to_itself: BoolArray
    cell: IntArray  # rows of one cell read the same evidence
    expected: FloatArray  # (rows, anchors + 1): the evidence's CDF as logits, and its mean score
    # These read the row's amount, and are NaN where it is hidden.
    amount: FloatArray
    outcome: FloatArray  # (rows, anchors + 1): whether it is within each anchor, and its score
    alike: FloatArray  # what kind of account pays this counterparty an amount of this size

    def __getitem__(self, rows: IntArray) -> "Payments":
        return Payments(*(getattr(self, field.name).take(rows, axis=0) for field in fields(self)))


@dataclass(frozen=True)
class PaymentEncoder:
    """Without `evidence` it encodes no feature, and serves the `core` features."""

    categories: Categories
    common: tuple[pa.Array, ...]
    period: tuple[float, float] | None
    prior: FloatArray  # the mean of each sum over all payments
    evidence: Evidence | None

    def encode(self, accounts: Accounts, fold: IntArray) -> tuple[Payments, Columns]:
        """The payments, and the evidence about each of their cells."""
        rows, columns = accounts.rows, self.categories.columns
        codes = {name: codes_of(rows[name]) for name in {"counterparty", "channel", *columns}}
        combination = combine(np.zeros(len(rows), dtype=np.intp), *(codes[name] for name in self.categories.coarse))
        fine = (codes[name] for name in columns if name not in self.categories.coarse)
        cell = combine(combination * (FOLDS + 1) + fold[accounts.owner], codes["counterparty"], *fine)
        first, outcome = _representatives(cell), outcomes(accounts)
        cells, folds = rows.take(first), fold[accounts.owner[first]]
        borrowed, means, pair = self._borrow(cells, folds)
        common = [positions_in(as_text(cells[name]), values) for name, values in zip(columns, self.common, strict=True)]
        payments = Payments(
            counterparty=codes["counterparty"],
            channel=codes["channel"],
            combination=combination,
            common=np.column_stack([np.empty((len(first), 0), dtype=np.intp), *common]).take(cell, axis=0),
            seconds=seconds_of(rows["time"]),
            to_itself=pc.equal(as_text(rows["account"]), as_text(rows["counterparty"])).to_numpy(),
            cell=cell,
            expected=np.column_stack([logit(means[:, sums.CDF]), means[:, sums.SCORE]]).take(cell, axis=0),
            amount=accounts.amount,
            outcome=outcome,
            alike=self._alike(pair[cell], folds[cell], means[:, : sums.N_LENDER_SUMS].take(cell, axis=0), outcome),
        )
        return payments, borrowed

    def incoming(self, accounts: Accounts, fold: IntArray) -> list[Part]:
        """What accounts of other folds pay each of these."""
        if not (self.evidence and self.categories.counterparty):
            return []
        table = self.evidence.tables["counterparty"]
        key = table.find(as_text(accounts.table["account"]))
        received = table(key, fold)
        summary = _summary(_shrunk(received, self.prior), received, _lending(self.evidence, fold))
        return [(Group.INCOMING, summary), (Group.INCOMING, np.log1p(self.evidence.payers[key]))]

    def _borrow(self, cells: pa.Table, fold: IntArray) -> tuple[Columns, FloatArray, IntArray]:
        """Each cell's features, its means shrunk from the broadest evidence to the narrowest, and its pair's key."""
        means = np.tile(self.prior, (len(cells), 1))
        if (evidence := self.evidence) is None:
            return Columns.of(len(cells), []), means, np.zeros(len(cells), dtype=np.intp)
        parts: list[Part] = []
        lending, group, pair = _lending(evidence, fold), Group.CATEGORIES, self._find(evidence, "pair", cells)
        for name in (*self.categories.columns, "combination"):
            found = evidence.tables[name](self._find(evidence, name, cells), fold)
            shrunk = _shrunk(found, means if name == "combination" else self.prior)
            means = shrunk if name in ("channel", "combination") else means
            parts.append((group, _summary(shrunk, found, lending)))
        if self.categories.counterparty:
            parts.append((group, means[:, sums.LENDER_CDF]))
            payee, group = self._find(evidence, "counterparty", cells), Group.COUNTERPARTIES
            for name, key in (("counterparty", payee), ("pair", pair)):
                found = evidence.tables[name](key, fold)
                means = _shrunk(found, means)
                parts.append((group, _summary(means, found, lending)))
            parts.append((group, np.log1p(evidence.payers[payee])))
        parts += [(group, logit(means[:, sums.CDF])), (group, means[:, sums.LENDER_CDF])]
        return Columns.of(len(cells), parts), means, pair

    def _alike(self, pair: IntArray, fold: IntArray, means: FloatArray, outcome: FloatArray) -> FloatArray:
        if self.evidence is None:
            return np.empty((len(fold), 0), dtype=np.float32)
        grade = np.nan_to_num(N_ANCHORS - np.einsum("ra->r", outcome[:, :N_ANCHORS])).astype(np.intp)
        return _shrunk(self.evidence.graded(pair * N_GRADES + grade, fold), means)[:, 1:]

    def _find(self, evidence: Evidence, table: str, cells: pa.Table) -> IntArray:
        frame = keyed(nw.from_native(cells, eager_only=True), self.categories.keys[table])
        return evidence.tables[table].find(as_text(frame.to_native()["key"]))


def overall_means(evidence: Evidence) -> FloatArray:
    """The mean of each sum over all payments."""
    table = evidence.tables["combination"]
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
        outcome[:, -1] = np.clip(score, -SCORE_LIMIT, SCORE_LIMIT)
        outcome[np.isnan(amount)] = np.nan
    return outcome


def seconds_of(times: pa.ChunkedArray) -> FloatArray:
    """Seconds since 1970, NaN where there is no time."""
    return as_numbers(times) / 1e6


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
