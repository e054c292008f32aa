"""Rehearsals: observed accounts made to look blank, short or new, so that estimates can be held against the truth."""

import logging
from dataclasses import dataclass, fields, replace

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, IntArray
from wassprop.engines.blocks import coded
from wassprop.features.accounts import Accounts
from wassprop.features.histories import Histories
from wassprop.features.shortening import shortenings
from wassprop.models.cases import Cases, Kind
from wassprop.models.describer import TEACHING_AMOUNTS, Describer
from wassprop.models.learner import PaymentLearner, ProfileLearner
from wassprop.threads import in_parallel
from wassprop.transport.amounts import Amounts

_STRANGERS = 11  # one account in so many


@dataclass(frozen=True)
class Rehearsal:
    """`account` is each case's row of the sample, and `later` holds the amounts that the case does not show."""

    cases: Cases
    account: IntArray
    later: Amounts
    first: BoolArray  # one case of each account, cut like the real ones of its kind

    def __getitem__(self, chosen: IntArray | BoolArray) -> "Rehearsal":
        return Rehearsal(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.account)


@dataclass(frozen=True)
class Stage:
    """The fitted describer, the peers' rehearsals, and the sample's real hidden accounts, by kind."""

    describer: Describer
    rehearsals: dict[Kind, Rehearsal]
    hidden: dict[Kind, Cases]


def rehearse(sample: Accounts, fold: IntArray, describer: Describer, rng: np.random.Generator, *, learn: bool) -> Stage:
    """Describe the sample, fitting the learners on the way. No amount of the held-out fold teaches them."""
    peers = sample.has_profile(describer.peer_amounts)
    teaches = peers | (sample.amounts.counts >= TEACHING_AMOUNTS)
    kinds = np.where(sample.has_profile(describer.min_amounts), "observed", describer.kinds(sample))
    everyone, active = np.arange(len(sample)), np.flatnonzero(sample.n_rows)

    # `real` has every account as it is, for each kind that it could be; `lessons` has what teaches and tests.
    real = {Kind.NEW: _whole(describer.new(sample, fold), everyone, sample.amounts)}
    lessons = {Kind.NEW: real[Kind.NEW][teaches]}
    if len(active):
        accounts, folds = sample if len(active) == len(sample) else sample[active], fold[active]
        histories = describer.encoder.histories(accounts, folds)
        if learn:
            logging.getLogger(__name__).info("Learning from %s accounts", f"{teaches.sum():,}")
            learner = PaymentLearner.fit([(histories, folds), *_strangers(describer, accounts, folds)], rng)
            describer = replace(describer, payments=learner)
        blank = describer.blank(accounts, histories, folds)
        real[Kind.BLANK] = lessons[Kind.BLANK] = _whole(blank, active, accounts.amounts)
        real[Kind.SHORT] = _whole(describer.short(histories, blank, accounts.amounts), active, accounts.amounts)
        short = real[Kind.SHORT].cases[kinds[active] == Kind.SHORT]
        cuts = shortenings(histories, (short.n_rows, short.own.counts), describer.min_amounts, rng)
        parts = in_parallel(lambda cut: _shortened(describer, accounts, histories, folds, *cut), list(cuts))
        account = np.tile(active, len(parts))
        cases, later = Cases.joined([part[0] for part in parts]), Amounts.joined([part[1] for part in parts])
        lessons[Kind.SHORT] = Rehearsal(cases, account, later, np.arange(len(account)) < len(active))[teaches[account]]

    if learn:
        cdf = sample.cdf[:, sample.scale.anchors]
        weight = np.where(peers, 1, sample.amounts.counts / describer.peer_amounts)
        learners: dict[Kind, ProfileLearner] = {
            kind: ProfileLearner.fit(
                lesson.cases, cdf[lesson.account], fold[lesson.account], weight[lesson.account], rng
            )
            for kind, lesson in lessons.items()
            if kind is not Kind.BLANK and lesson.cases.features.groups
        }
        describer = replace(describer, profiles=learners)
    rehearsals = {}
    for kind, lesson in lessons.items():
        rehearsal = lesson[peers[lesson.account]]
        rehearsals[kind] = replace(rehearsal, cases=describer.placed(kind, rehearsal.cases, fold[rehearsal.account]))
    hidden = {kind: found.cases[kinds[found.account] == kind] for kind, found in real.items()}
    return Stage(describer, rehearsals, hidden)


def _whole(cases: Cases, account: IntArray, amounts: Amounts) -> Rehearsal:
    return Rehearsal(cases, account, amounts, np.ones(len(account), dtype=bool))


def _strangers(describer: Describer, accounts: Accounts, fold: IntArray) -> list[tuple[Histories, IntArray]]:
    """Some accounts again, in contexts that nobody else has: what a learner meets when a whole bank is withheld."""
    chosen = np.flatnonzero(accounts.draw % _STRANGERS == 0)
    contexts = [name for name in describer.encoder.payments.categories.columns if name.startswith("context_")]
    if not (contexts and len(chosen)):
        return []
    some = accounts[chosen]
    rows = some.rows.drop_columns(contexts)
    for name in contexts:
        rows = rows.append_column(name, coded(pa.repeat("\0", len(rows))))
    return [(describer.encoder.histories(replace(some, rows=rows), fold[chosen]), fold[chosen])]


def _shortened(
    describer: Describer, accounts: Accounts, histories: Histories, fold: IntArray, rows: BoolArray, amounts: BoolArray
) -> tuple[Cases, Amounts]:
    cut = histories.keeping(rows, amounts)
    later = Amounts.of(histories.owner, np.where(amounts, np.nan, histories.payments.amount), len(accounts))
    return describer.short(cut, describer.blank(accounts, cut, fold), cut.amounts), later
