"""Does wassprop help to find known cases? Fit on earlier payments, and rank later ones or their accounts."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.columns import as_numbers, positions_in
from wassprop.engines.engine import KEY_HASHES
from wassprop.errors import WasspropError
from wassprop.study import detection_features as features
from wassprop.study.detection_features import Evidence, PlainRows
from wassprop.study.detection_rankings import FEWEST_EXAMPLES, Scores, can_learn, cross_validated, trained
from wassprop.study.detection_scores import CaseRanking, line_rows, ranking_rows
from wassprop.study.masks import draw_masks
from wassprop.study.population import StudyPopulation, tabulate
from wassprop.study.protocol import Protocol
from wassprop.study.refitting import fit_and_predict
from wassprop.study.sampling import StudySample, in_order, restricted
from wassprop.study.summaries import Row

VISIBLE, HISTORY_HIDDEN, ALL_HIDDEN = "visible", "history hidden", "all hidden"

_MOST_ROWS = 1_000_000
# This share of the payments serves only as history.
_HISTORY = 0.4
_PROFILE_COLUMNS = ("change", "deviation")
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Detection:
    label: str
    unit: str  # "payment" or "account"
    since: datetime  # the payments after this moment are ranked
    rankings: dict[str, CaseRanking]
    rows: list[Row]  # one for each ranking, with all amounts
    masked: list[Row]  # on the accounts of the mask, by which of their `amounts` were hidden
    lines: list[Row]  # one for each alert rate
    notes: list[str]


@dataclass(frozen=True)
class _Payments:
    """The rows of a study, in an order that depends on their content alone."""

    everyone: StudySample
    rows: pa.Table
    plain: PlainRows
    attributes: features.Columns
    protocol: Protocol

    def evidence(self, start: datetime, later: BoolArray, hidden: BoolArray, of_accounts: bool) -> dict[str, Evidence]:
        """From a fit up to `start` without the amounts of the `hidden` accounts, by which `amounts` are hidden."""
        _logger.info("Detection: fitting up to %s", f"{start:%Y-%m-%d %H:%M}")
        ledger, accounts, times = self.everyone.ledger, self.everyone.accounts, self.rows["time"].to_numpy()
        past, masked = times <= np.datetime64(start), hidden[self.plain.account]
        if masked[past].all():
            raise WasspropError("the mask hides every earlier amount.", "Choose another --mask, or a lower --rate.")
        period = ledger.after(start).until(times[later].max().item())
        _, tables = fit_and_predict(
            ledger.until(start).hide(accounts.filter(hidden)),
            period,
            replace(self.protocol.model, period=None, by=()),
            start,
        )
        forecasts = tables["payments"].take(positions_in(_places(self.rows.filter(later)), _places(tables["payments"])))
        profiles, found = in_order(tables["profiles"], accounts), {}
        for name, unseen in {HISTORY_HIDDEN: masked & past, ALL_HIDDEN: masked}.items():
            amounts = np.where(unseen, np.nan, self.rows["amount"].to_numpy())
            names = self.protocol.model.percentile_names
            each = features.payment_evidence(self.plain, amounts, past, later, forecasts, names)
            if of_accounts:
                # These columns compare an account's later amounts with their forecasts.
                shown = np.where(hidden & (name == ALL_HIDDEN), np.nan, 1)
                columns = {column: shown * as_numbers(profiles[column]) for column in _PROFILE_COLUMNS}
                each = features.account_evidence(each, np.bincount(self.plain.account, past, len(accounts)), columns)
            found[name] = each.with_attributes(self.attributes)
        return found if hidden.any() else {VISIBLE: found[ALL_HIDDEN]}


Ranker = Callable[[BoolArray], dict[str, Scores]]
"""From the accounts to hide, the scores of the labeled entries by which `amounts` were hidden."""


def run_detection(population: StudyPopulation, protocol: Protocol) -> Detection:
    labels = population.ledger.labels
    assert labels is not None
    if "time" not in population.ledger.roles:
        raise WasspropError("--label ranks later payments, so it needs their time.", "Name its column with --time.")
    everyone, notes = _everyone(population, protocol)
    ledger, accounts = everyone.ledger, everyone.accounts
    marked = ledger.rows if labels.of_accounts else ledger.rows.join(labels.frame, on=["file", "row"], how="left")
    block = ledger.block(marked, ledger.attributes)
    attributes = {} if block.attributes is None else features.attribute_columns(in_order(block.attributes, accounts))
    payments = _Payments(everyone, block.rows, PlainRows.of(block.rows, accounts), attributes, protocol)

    split = _by_account if labels.of_accounts else _by_time
    marks = in_order(ledger.collect(labels.frame), accounts) if labels.of_accounts else block.rows
    since, rank, owner, bad = split(payments, as_numbers(marks["bad"]), notes)
    unit, alpha, seed = "account" if labels.of_accounts else "payment", protocol.alpha, protocol.model.seed
    if bad.all():
        raise WasspropError(
            f'no {unit} to rank has "{labels.column}" as 0, and one without a label is unknown, not clean.',
            "Write 0 for those that are known to be clean.",
        )
    (mask,), _ = draw_masks([everyone], replace(protocol, rates=(protocol.focus,), replications=1))
    scores, among, masked = rank(np.zeros_like(mask.hidden))[VISIBLE], mask.hidden[owner], []
    if bad[among].any():
        for amounts, found in ({VISIBLE: scores} | rank(mask.hidden)).items():
            theirs = {method: values[among] for method, values in found.items()}
            masked += [
                {"amounts": amounts} | row for row in ranking_rows(theirs, bad[among], owner[among], alpha, seed)
            ]
    else:
        notes.append("The mask hides no account with a case to rank, so detection is not measured under it.")
    rankings = {method: CaseRanking.of(values, bad) for method, values in scores.items()}
    lines = [] if labels.of_accounts else line_rows(np.exp(-scores["chance"]), bad)
    rows = ranking_rows(scores, bad, owner, alpha, seed)
    return Detection(labels.column, unit, since, rankings, rows, masked, lines, notes)


def _by_time(payments: _Payments, marks: FloatArray, notes: list[str]) -> tuple[datetime, Ranker, IntArray, BoolArray]:
    """The models learn from the earlier half of the cases that follow the history, and rank the later half."""
    times, labeled, start = payments.rows["time"].to_numpy(), ~np.isnan(marks), _end_of_history(payments)
    cases = np.sort(times[(times > np.datetime64(start)) & (marks == 1)])
    if not len(cases):
        raise WasspropError(
            f"no payment after {start:%Y-%m-%d} is labeled as a case, and the earlier ones serve as history.",
            "Check --label, or end the data sooner with --as-of.",
        )
    ranked = times >= cases[len(cases) // 2]
    taught, since = (times > np.datetime64(start)) & ~ranked, times[~ranked].max().item()
    known = marks[taught & labeled] == 1
    notes += [] if can_learn(known) else [_untrained(known)]

    def rank(hidden: BoolArray) -> dict[str, Scores]:
        asked = payments.evidence(since, ranked, hidden, of_accounts=False)
        examples = payments.evidence(start, taught, hidden, of_accounts=False) if can_learn(known) else None
        seed, scores = payments.protocol.model.seed, {}
        for name, evidence in asked.items():
            learned = examples[name][labeled[taught]] if examples else evidence
            scores[name] = trained(learned, known, seed)(evidence[labeled[ranked]])
        return scores

    return since, rank, payments.plain.account[ranked & labeled], marks[ranked & labeled] == 1


def _by_account(
    payments: _Payments, marks: FloatArray, notes: list[str]
) -> tuple[datetime, Ranker, IntArray, BoolArray]:
    """Accounts are ranked by what they paid after the history, each by models that did not learn from its label."""
    labeled, since = ~np.isnan(marks), _end_of_history(payments)
    later, bad = payments.rows["time"].to_numpy() > np.datetime64(since), marks[labeled] == 1
    if not bad.any():
        raise WasspropError("no account with payments is labeled as a case.", "Check --label.")
    notes += [] if can_learn(bad) else [_untrained(bad)]

    def rank(hidden: BoolArray) -> dict[str, Scores]:
        found, seed = payments.evidence(since, later, hidden, of_accounts=True), payments.protocol.model.seed
        return {name: cross_validated(evidence[labeled], bad, seed) for name, evidence in found.items()}

    return since, rank, np.flatnonzero(labeled), bad


def _untrained(bad: BoolArray) -> str:
    return (
        f"The boosted models rank everything alike: they need {FEWEST_EXAMPLES} bad and {FEWEST_EXAMPLES} clean "
        f"examples, and have {bad.sum():,} and {(~bad).sum():,}."
    )


def _end_of_history(payments: _Payments) -> datetime:
    times = np.sort(payments.rows["time"].to_numpy())
    if (end := times[int(_HISTORY * len(times))]) == times[-1]:
        raise WasspropError("--label needs a later period to rank, but most payments share the last moment.")
    return end.item()


def _everyone(population: StudyPopulation, protocol: Protocol) -> tuple[StudySample, list[str]]:
    """Every account with a dated payment, since cases are rare and often in quiet accounts. Of very many, a draw."""
    ledger, notes = replace(population.ledger, rows=population.ledger.rows.drop_nulls("time")), []
    if (count := ledger.collect(ledger.rows.select(nw.len()))[0][0].as_py()) > _MOST_ROWS:
        ledger = replace(ledger, rows=ledger.rows.filter(nw.col("key_hash") < KEY_HASHES * _MOST_ROWS // count))
        notes.append(f"Detection is studied on a random {_MOST_ROWS / count:.1%} of the accounts.")
    table = tabulate(ledger, population.cuts, protocol).sort_by("account")
    if len(table) < 2:
        raise WasspropError("--label needs dated payments of several accounts.", "Check --time.")
    return StudySample(1, table, population.cuts, restricted(ledger, table.select(["account"])), protocol.log), notes


def _places(rows: pa.Table) -> pa.Array:
    """File and row as one number."""
    return pa.array((rows["file"].cast(pa.int64()).to_numpy() << 40) + rows["row"].to_numpy())
