"""What is known of each payment by itself: the evidence about its counterparty and categories, and its date."""

from dataclasses import dataclass, fields, replace

import narwhals as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.engines.blocks import codes_of
from wassprop.features import sums
from wassprop.features.accounts import Accounts
from wassprop.features.codes import as_numbers, as_text, combine, positions_in, representatives
from wassprop.features.columns import Columns, Group, Part
from wassprop.features.evidence import N_GRADES, SCORE_LIMIT, Categories, Evidence, keyed
from wassprop.features.folds import FOLDS, NO_FOLD
from wassprop.transport.links import logit
from wassprop.transport.scale import N_ANCHORS

# The weight, in lenders, of the broader estimate toward which evidence is shrunk.
_PRIOR = 1.5


@dataclass(frozen=True)
class Cells:
    """A cell is one account's payments to one counterparty in the same categories, which read the same evidence.

    Cells come account by account. Their codes are local to the block, and -1 stands for none.
    """

    owner: IntArray
    counterparty: IntArray
    channel: IntArray
    combination: IntArray
    common: IntArray  # (cells, categories): which of the commonest values it has
    to_itself: BoolArray
    borrowed: Columns
    expected: FloatArray  # (cells, anchors + 1): the evidence's CDF as logits, and its mean score

    def __getitem__(self, chosen: IntArray) -> "Cells":
        return Cells(*(getattr(self, field.name)[chosen] for field in fields(self)))


@dataclass(frozen=True)
class Payments:
    """One entry for each row."""

    cell: IntArray
    seconds: FloatArray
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

    def located(self, accounts: Accounts) -> Accounts:
        """The accounts with their places in the tables of evidence. Searching costs less for many at once."""
        if self.evidence is None or "in_pair" in accounts.rows.column_names:
            return accounts
        rows, table, tables = accounts.rows, accounts.table, self.evidence.tables
        named = list(dict.fromkeys(["currency", "counterparty", *self.categories.columns]))
        alike = combine(*(codes_of(rows[name]) for name in named))
        distinct = rows.select(named).take(representatives(alike))
        for name, columns in self.categories.keys.items():
            key = combine(*(codes_of(distinct[column]) for column in columns or ["currency"]))
            keys = keyed(nw.from_native(distinct.take(representatives(key)), eager_only=True), columns).to_native()
            rows = rows.append_column(f"in_{name}", pa.array(tables[name].find(as_text(keys["key"]))[key].take(alike)))
        if self.categories.counterparty:
            table = table.append_column("as_payee", pa.array(tables["counterparty"].find(as_text(table["account"]))))
        return replace(accounts, rows=rows, table=table)

    def encode(self, accounts: Accounts, fold: IntArray) -> tuple[Payments, Cells]:
        """For `located` accounts."""
        columns = self.categories.columns
        named = list(dict.fromkeys(["counterparty", "channel", *columns]))
        cell = combine(accounts.owner, *(codes_of(accounts.rows[name]) for name in named))
        rows, owner = accounts.rows.take(of_cell := representatives(cell)), accounts.owner[of_cell]
        codes, fold = {name: codes_of(rows[name]) for name in named}, fold[owner]
        # Cells of one sort share their categories and their fold.
        sort = combine(fold, *(codes[name] for name in columns))
        sorts = rows.take(of_sort := representatives(sort))
        broad, means = self._by_categories(sorts, fold[of_sort])
        narrow, means, pair = self._by_counterparty(rows, fold, means.take(sort, axis=0))
        common = [positions_in(as_text(sorts[name]), values) for name, values in zip(columns, self.common, strict=True)]
        cells = Cells(
            owner=owner,
            counterparty=codes["counterparty"],
            channel=codes["channel"],
            combination=combine(np.zeros_like(owner), *(codes[name] for name in self.categories.coarse)),
            common=np.column_stack([np.empty((len(sorts), 0), dtype=np.intp), *common]).take(sort, axis=0),
            to_itself=pc.equal(as_text(rows["account"]), as_text(rows["counterparty"])).to_numpy(),
            borrowed=broad[sort] + narrow,
            expected=np.column_stack([logit(means[:, sums.CDF]), means[:, sums.SCORE]]),
        )
        outcome = outcomes(accounts)
        alike = self._alike(pair[cell], fold[cell], means[:, : sums.N_LENDER_SUMS].take(cell, axis=0), outcome)
        return Payments(cell, seconds_of(accounts.rows["time"]), accounts.amount, outcome, alike), cells

    def incoming(self, accounts: Accounts, fold: IntArray) -> list[Part]:
        """What accounts of other folds pay each of these."""
        if not (self.evidence and self.categories.counterparty):
            return []
        key = accounts.table["as_payee"].to_numpy()
        received = self.evidence.tables["counterparty"](key, fold)
        summary = _summary(_shrunk(received, self.prior), received, _lending(self.evidence, fold))
        return [(Group.INCOMING, summary), (Group.INCOMING, np.log1p(self.evidence.payers[key]))]

    def _by_categories(self, sorts: pa.Table, fold: IntArray) -> tuple[Columns, FloatArray]:
        """Each sort's features, and its means: shrunk from the broadest evidence to that of its combination."""
        means = np.tile(self.prior, (len(sorts), 1))
        if (evidence := self.evidence) is None:
            return Columns.of(len(sorts), []), means
        parts: list[Part] = []
        for name in (*self.categories.columns, "combination"):
            found = evidence.tables[name](sorts[f"in_{name}"].to_numpy(), fold)
            shrunk = _shrunk(found, means if name == "combination" else self.prior)
            means = shrunk if name in ("channel", "combination") else means
            parts.append((Group.CATEGORIES, _summary(shrunk, found, _lending(evidence, fold))))
        if self.categories.counterparty:
            parts.append((Group.CATEGORIES, means[:, sums.LENDER_CDF]))
        return Columns.of(len(sorts), parts), means

    def _by_counterparty(
        self, cells: pa.Table, fold: IntArray, means: FloatArray
    ) -> tuple[Columns, FloatArray, IntArray]:
        """Each cell's features, its means shrunk further to the narrowest evidence, and its pair's key."""
        if (evidence := self.evidence) is None:
            return Columns.of(len(cells), []), means, np.zeros(len(cells), dtype=np.intp)
        parts: list[Part] = []
        lending, group, pair = _lending(evidence, fold), Group.CATEGORIES, cells["in_pair"].to_numpy()
        if self.categories.counterparty:
            payee, group = cells["in_counterparty"].to_numpy(), Group.COUNTERPARTIES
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


def _shrunk(found: FloatArray, prior: FloatArray) -> FloatArray:
    return (found + _PRIOR * prior) / (found[:, :1] + _PRIOR)


def _lending(evidence: Evidence, fold: IntArray) -> FloatArray:
    """The share of all folds whose evidence each account reads, so that a weight means the same to every reader."""
    return (evidence.folds - (fold < evidence.folds)).astype(np.float32) / FOLDS


def _summary(means: FloatArray, found: FloatArray, lending: FloatArray) -> FloatArray:
    score, weight = means[:, sums.SCORE], found[:, sums.WEIGHT] / lending
    spread = np.sqrt(np.maximum(means[:, sums.SQUARE] - score**2, 0))
    return np.column_stack([score, spread, means[:, sums.LENDER_SCORE], np.log1p(weight), 1 / (1 + weight)])
