"""Fit a model to its training data: learn, choose, measure on held-out accounts, and calibrate."""

import logging
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from wassprop.learning.cross_fitting import HELD_OUT, fold_of
from wassprop.profiles.fitting.masked_examples import learn_from_masks
from wassprop.profiles.fitting.missing_at_random import find_hiding
from wassprop.profiles.fitting.selection import Selection, is_large
from wassprop.profiles.fitting.signal import signal
from wassprop.profiles.fitting.training_data import TrainingData
from wassprop.profiles.fitting.tuning import PeerTruth, tune
from wassprop.profiles.fitting.validation import Validation
from wassprop.profiles.model import ProfileModel
from wassprop.profiles.peers.describer import Describer
from wassprop.profiles.peers.inputs import Cohort
from wassprop.profiles.peers.peer_list import PeerList, enough_peers
from wassprop.settings import Settings
from wassprop.threads import in_parallel
from wassprop.transport.scale import N_MIDDLE, Scale

_logger = logging.getLogger(__name__)


def fit_profiles(data: TrainingData, cohorts: Collection[Cohort] = tuple(Cohort)) -> tuple[ProfileModel, Validation]:
    """A model of the visible amounts, and how well it did on accounts that were hidden from it.

    It answers only for these `cohorts`, among which are the blank ones.
    """
    settings, layout, drawn, peers = data.settings, data.layout, data.sample, data.peers
    sample, scale = drawn.accounts, drawn.accounts.scale
    fold = fold_of(sample.key_hash, settings.seed)
    enough = enough_peers(sample.key_hash[peers], settings.seed)
    large = is_large(settings, drawn.population, int(peers.sum()))
    describer, examples, hidden = learn_from_masks(
        sample,
        fold,
        Describer(data.fitting, settings.min_amounts, drawn.peer_amounts, with_traits=not large),
        np.random.default_rng(settings.seed),
        cohorts,
        learn=enough and settings.graph in ("auto", "learned"),
    )

    _logger.info("Choosing the graph and measuring its error")
    lenders = sample[np.flatnonzero(peers)]
    peer_list = PeerList.of(lenders, layout.labels)
    held_out = fold[peers] == HELD_OUT if enough else np.zeros(len(peer_list), dtype=bool)
    truth = PeerTruth(scale.own_profile(lenders.amounts, scale.shares(lenders.cdf)), held_out, data.segments)
    peer = np.cumsum(peers) - 1
    selections = [
        Selection(cohort, peer_list, masked, peer[masked.account], hidden[cohort], settings, drawn.population)
        for cohort, masked in examples.items()
    ]
    tuned = dict(zip(examples, in_parallel(lambda selection: tune(selection, truth), selections), strict=True))

    describer = replace(describer, encoder=data.answering)
    plans = {cohort: plan for cohort, (plan, _) in tuned.items()}
    scores = {str(cohort): score for cohort in Cohort if cohort in tuned and (score := tuned[cohort][1])}
    groups = {}
    main = Cohort.BLANK if Cohort.BLANK in tuned else Cohort.NEW
    if enough and scores[main].found:
        groups = signal(examples[main].inputs.features, peer_list.cdf[:, scale.anchors[:N_MIDDLE]], held_out)
    hiding, notes = find_hiding(sample, fold, data.answering, peers, layout.labels)
    notes += _notes(scale, settings, len(peer_list), drawn.peer_amounts, enough=enough)
    model = ProfileModel(scale, peer_list, describer, plans, hiding)
    return model, Validation(len(peer_list), drawn.peer_amounts, scores, groups, notes)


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
    return notes
