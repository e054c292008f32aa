"""What is known of each payment by itself: the target encoding of its counterparty and categories, and its date."""

from dataclasses import dataclass, fields

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.accounts import Accounts
from wassprop.history.codes import GAP, Index, joint, numbered, text_codes
from wassprop.learning.cross_fitting import FOLDS, NO_FOLD, fold_of
from wassprop.profiles.features import sums
from wassprop.profiles.features.columns import Columns, Group, Part
from wassprop.profiles.features.target_encoding import N_GRADES, SCORE_LIMIT, Categories, TargetEncoding
from wassprop.runs import representatives
from wassprop.transport.links import logit
from wassprop.transport.scale import N_ANCHORS

Codes = dict[str, IntArray]


@dataclass(frozen=True)
class EncodedCells:
    """The cells of some payments, whose rows share one encoding."""

    owner: IntArray
    counterparty: IntArray  # these three are codes
    channel: IntArray
    combination: IntArray
    common: IntArray  # (cells, categories): which of the commonest values it has, or -1
    keys: IntArray  # (cells, 1 + categories): its counterparty and categories in the encoding's tables, or -1
    to_itself: BoolArray
    borrowed: Columns
    expected: FloatArray  # (cells, anchors + 1): the encoded CDF as logits, and its mean score

    def __getitem__(self, chosen: IntArray) -> "EncodedCells":
        return EncodedCells(*(getattr(self, field.name)[chosen] for field in fields(self)))


@dataclass(frozen=True)
class EncodedRows:
    cell: IntArray
    time: IntArray
    # These read the row's amount, and are NaN where it is hidden.
    amount: FloatArray
    outcome: FloatArray  # (rows, anchors + 1): whether it is within each anchor, and its score
    alike: FloatArray  # what sort of account pays this counterparty an amount of this size

    def __getitem__(self, rows: IntArray) -> "EncodedRows":
        return EncodedRows(*(getattr(self, field.name).take(rows, axis=0) for field in fields(self)))


@dataclass(frozen=True)
class PaymentEncoder:
    """Without `encoding` it encodes no feature, and serves the `core` features."""

    categories: Categories
    common: tuple[Index, ...]
    period: tuple[float, float] | None  # in seconds since 1970
    prior: FloatArray  # the mean of each sum over all payments
    encoding: TargetEncoding | None
    accounts_are_paid: bool = False  # whether a counterparty that is spelled like an account is that account
    prior_weight: float = 1.5  # of the broader estimate toward which a key's means are shrunk, in lenders

    def encode(self, accounts: Accounts, fold: IntArray) -> tuple[EncodedRows, EncodedCells]:
        payments, columns = accounts.payments, self.categories.columns
        cell, owner = payments.cells.of_row, payments.owner.take(payments.cells.row)
        names = dict.fromkeys(["currency", "counterparty", "channel", *columns])
        codes, fold = {name: payments.codes(name).take(payments.cells.row) for name in names}, fold[owner]
        # Cells with the same categories and fold read the same sums, so each such sort is looked up once.
        sort = numbered(fold, codes["currency"], *(codes[name] for name in columns))
        sorts = {name: values.take(representatives(sort)) for name, values in codes.items()}
        broad, means = self._by_categories(sorts, fold[representatives(sort)])
        payee, pair = self._find("counterparty", codes), self._find("pair", codes)
        own_fold = fold_of(accounts.key_hash, self.encoding.seed if self.encoding else 0)[owner]
        narrow, means = self._by_counterparty(payee, pair, fold, own_fold, means.take(sort, axis=0))

        common = [values.find(sorts[name]).take(sort) for name, values in zip(columns, self.common, strict=True)]
        keys = [np.where(sorts[name] == GAP, -1, self._find(name, sorts)).take(sort) for name in columns]
        cells = EncodedCells(
            owner=owner,
            counterparty=codes["counterparty"],
            channel=codes["channel"],
            combination=joint(np.zeros_like(owner), *(codes[name] for name in self.categories.coarse)),
            common=np.column_stack([np.empty((len(owner), 0), dtype=np.intp), *common]),
            keys=np.column_stack([np.where(codes["counterparty"] == GAP, -1, payee), *keys]).astype(np.int32),
            to_itself=(text_codes(accounts.table["account"])[owner] == codes["counterparty"]) & self.accounts_are_paid,
            borrowed=broad[sort] + narrow,
            expected=np.column_stack([logit(means[:, sums.CDF]), means[:, sums.SCORE]]),
        )
        outcome = outcomes(accounts)
        alike = self._alike(pair[cell], fold[cell], means[:, : sums.N_LENDER_SUMS].take(cell, axis=0), outcome)
        return EncodedRows(cell, payments.time, accounts.amount, outcome, alike), cells

    def incoming(self, accounts: Accounts, fold: IntArray) -> list[Part]:
        """What accounts of other folds pay each of these."""
        if not (self.encoding and self.accounts_are_paid):
            return []
        key = self._find("counterparty", {"counterparty": text_codes(accounts.table["account"])})
        received = self.encoding.tables["counterparty"](key, fold)
        summary = _summary(self._shrunk(received, self.prior), received, _lending(self.encoding, fold))
        payers = self.encoding.payers[key, fold_of(accounts.key_hash, self.encoding.seed)]
        return [
            (Group.INCOMING, _summary_names("incoming"), summary),
            (Group.INCOMING, "incoming_payers", np.log1p(payers)),
        ]

    def _find(self, table: str, codes: Codes) -> IntArray:
        """Where some payments' keys stand in one of the encoding's tables, or -1."""
        if self.encoding is None or table not in self.encoding.tables:
            return np.full(len(codes["counterparty"]), -1)
        return self.encoding.tables[table].keys.find(joint(*(codes[name] for name in self.categories.keys[table])))

    def _by_categories(self, sorts: Codes, fold: IntArray) -> tuple[Columns, FloatArray]:
        """Each sort's features, and its means: shrunk from the broadest key to that of its combination."""
        means = np.tile(self.prior, (len(fold), 1))
        if (encoding := self.encoding) is None:
            return Columns.of(len(fold), []), means
        parts: list[Part] = []
        for name in (*self.categories.columns, "combination"):
            found = encoding.tables[name](self._find(name, sorts), fold)
            shrunk = self._shrunk(found, means if name == "combination" else self.prior)
            means = shrunk if name in ("channel", "combination") else means
            parts.append((Group.CATEGORIES, _summary_names(name), _summary(shrunk, found, _lending(encoding, fold))))
        if self.categories.counterparty:
            parts.append((Group.CATEGORIES, "combination_lender_cdf", means[:, sums.LENDER_CDF]))
        return Columns.of(len(fold), parts), means

    def _by_counterparty(
        self, payee: IntArray, pair: IntArray, fold: IntArray, own_fold: IntArray, means: FloatArray
    ) -> tuple[Columns, FloatArray]:
        """Each cell's features, and its means shrunk further to the narrowest key."""
        if (encoding := self.encoding) is None:
            return Columns.of(len(fold), []), means
        parts: list[Part] = []
        lending, group = _lending(encoding, fold), Group.CATEGORIES
        if self.categories.counterparty:
            group = Group.COUNTERPARTIES
            for name, key in (("counterparty", payee), ("pair", pair)):
                found = encoding.tables[name](key, fold)
                means = self._shrunk(found, means)
                parts.append((group, _summary_names(name), _summary(means, found, lending)))
            parts.append((group, "payers", np.log1p(encoding.payers[payee, own_fold])))
        parts += [(group, "cdf", logit(means[:, sums.CDF])), (group, "lender_cdf", means[:, sums.LENDER_CDF])]
        return Columns.of(len(fold), parts), means

    def _alike(self, pair: IntArray, fold: IntArray, means: FloatArray, outcome: FloatArray) -> FloatArray:
        if self.encoding is None:
            return np.empty((len(fold), 0), dtype=np.float32)
        grade = np.nan_to_num(N_ANCHORS - np.einsum("ra->r", outcome[:, :N_ANCHORS])).astype(np.intp)
        return self._shrunk(self.encoding.graded(pair * N_GRADES + grade, fold), means)[:, 1:]

    def _shrunk(self, found: FloatArray, prior: FloatArray) -> FloatArray:
        return (found + self.prior_weight * prior) / (found[:, :1] + self.prior_weight)


def overall_means(encoding: TargetEncoding) -> FloatArray:
    """The mean of each sum over all payments."""
    table = encoding.tables["combination"]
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


def _lending(encoding: TargetEncoding, fold: IntArray) -> FloatArray:
    """The share of all folds whose sums each account reads, so that a weight means the same to every reader."""
    return (encoding.folds - (fold < encoding.folds)).astype(np.float32) / FOLDS


def _summary(means: FloatArray, found: FloatArray, lending: FloatArray) -> FloatArray:
    score, weight = means[:, sums.SCORE], found[:, sums.WEIGHT] / lending
    spread = np.sqrt(np.maximum(means[:, sums.SQUARE] - score**2, 0))
    return np.column_stack([score, spread, means[:, sums.LENDER_SCORE], np.log1p(weight), 1 / (1 + weight)])


def _summary_names(key: str) -> list[str]:
    return [f"{key}_{name}" for name in ("score", "spread", "lender_score", "weight", "rarity")]
