"""Fit a model to a survey: learn, choose, measure on held-out accounts, and calibrate."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from wassprop.features.folds import HELD_OUT, fold_of
from wassprop.features.sample import enough_peers
from wassprop.features.traits import traits_of
from wassprop.model.settings import Settings
from wassprop.models.cases import Kind
from wassprop.models.describer import Describer
from wassprop.models.fitting.rehearsal import rehearse
from wassprop.models.fitting.selection import Offer
from wassprop.models.fitting.signal import signal
from wassprop.models.fitting.survey import Survey
from wassprop.models.fitting.tuning import Judge, tune
from wassprop.models.fitting.validation import Validation
from wassprop.models.model import Model
from wassprop.models.peers import Roster
from wassprop.threads import in_parallel
from wassprop.transport.scale import N_MIDDLE, Scale

_logger = logging.getLogger(__name__)


def fit(survey: Survey) -> tuple[Model, Validation]:
    """A model of the visible amounts, and how well it did on accounts that were hidden from it."""
    settings, layout, drawn, peers = survey.settings, survey.layout, survey.sample, survey.peers
    sample, scale = drawn.accounts, drawn.accounts.scale
    fold = fold_of(sample.draw, settings.seed)
    enough = enough_peers(sample.draw[peers], settings.seed)
    stage = rehearse(
        sample,
        fold,
        Describer(survey.fitting, settings.min_amounts, drawn.peer_amounts),
        np.random.default_rng(settings.seed),
        learn=enough and settings.graph in ("auto", "learned"),
    )

    _logger.info("Choosing the graph and measuring its error")
    lenders = sample[np.flatnonzero(peers)]
    table = lenders.table.select(["account", "currency"]).append_column("n_amounts", pa.array(lenders.amounts.counts))
    roster = Roster(scale, table.append_column("traits", traits_of(lenders, layout.labels)), lenders.draw, lenders.cdf)
    held_out = fold[peers] == HELD_OUT if enough else np.zeros(len(roster), dtype=bool)
    judge = Judge(scale.own_profile(lenders.amounts, scale.shares(lenders.cdf)), held_out, survey.segments)
    peer = np.cumsum(peers) - 1
    offers = [
        Offer(kind, roster, rehearsal, peer[rehearsal.account], stage.hidden[kind], settings, drawn.population)
        for kind, rehearsal in stage.rehearsals.items()
    ]
    tuned = dict(zip(stage.rehearsals, in_parallel(lambda offer: tune(offer, judge), offers), strict=True))

    describer = replace(stage.describer, encoder=survey.answering)
    plans = {kind: plan for kind, (plan, _) in tuned.items()}
    scores = {str(kind): score for kind in Kind if kind in tuned and (score := tuned[kind][1])}
    groups = {}
    main = Kind.BLANK if Kind.BLANK in tuned else Kind.NEW
    if enough and scores[main].found:
        groups = signal(stage.rehearsals[main].cases.features, roster.cdf[:, scale.anchors[:N_MIDDLE]], held_out)
    notes = _notes(scale, settings, len(roster), drawn.peer_amounts, enough=enough)
    model = Model(settings, layout, roster, describer, plans)
    return model, Validation(len(roster), drawn.peer_amounts, scores, groups, notes)


def _notes(scale: Scale, settings: Settings, peers: int, peer_amounts: int, *, enough: bool) -> list[str]:
    notes = []
    if peer_amounts < settings.min_amounts:
        notes.append(
            f"Few or no accounts have {settings.min_amounts} amounts, so those with {peer_amounts} or more serve as "
            "peers. Their profiles are rough, and so is the measured error."
        )
    if not enough:
        notes.append(f"There is little to go on: the peers number only {peers}, so no graph is learned or chosen.")
    if scale.n_classes < settings.n_classes:
        notes.append(f"Too few amounts differ, which leaves {scale.n_classes} classes of {settings.n_classes}.")
    for currency, size, thin in zip(scale.currencies, scale.sizes, scale.thin, strict=False):
        if thin:
            notes.append(f"{currency or 'The data'} has too few visible amounts to cut into classes: {size}.")
    return notes
