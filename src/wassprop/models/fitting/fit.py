"""Fit a model: cut the scale, sample, learn, choose, measure on held-out accounts, and calibrate."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from wassprop.errors import WasspropError
from wassprop.features.accounts import Accounts
from wassprop.features.codes import positions_in
from wassprop.features.encoder import fit_encoders
from wassprop.features.folds import HELD_OUT, fold_of
from wassprop.features.sample import ENOUGH_PEERS, draw_sample
from wassprop.features.traits import traits_of
from wassprop.models.cases import Kind
from wassprop.models.describer import Describer
from wassprop.models.fitting.rehearsal import rehearse
from wassprop.models.fitting.selection import Offer
from wassprop.models.fitting.signal import signal
from wassprop.models.fitting.tuning import Judge, tune
from wassprop.models.fitting.validation import Validation
from wassprop.models.layout import Layout
from wassprop.models.model import Model
from wassprop.models.peers import Roster
from wassprop.models.settings import Settings
from wassprop.tables.ledger import Ledger
from wassprop.threads import in_parallel
from wassprop.transport.scale import N_MIDDLE, Scale, grid_levels

_logger = logging.getLogger(__name__)


def fit(ledger: Ledger, settings: Settings) -> tuple[Model, Validation]:
    """A model of this ledger's visible amounts, and how well it did on accounts that were hidden from it."""
    layout = Layout.of(ledger, settings.shares)
    scale = _scale(ledger, settings)
    _logger.info("Gathering evidence")
    with ledger.engine.releasing():
        drawn = draw_sample(ledger, scale, settings.min_amounts, layout.shares)
    sample = drawn.accounts
    peers = sample.has_profile(drawn.peer_amounts)
    if not peers.any():
        raise WasspropError("no account has a histogram, so there is nothing to propagate.")
    fold = fold_of(sample.draw, settings.seed)
    # With so few peers nothing is learned or chosen, and each can be tried against all the others.
    enough = peers.sum() >= ENOUGH_PEERS and len(np.unique(fold[peers])) > HELD_OUT
    rich = settings.features == "all" and settings.graph != "none"
    fitting, answering = fit_encoders(ledger, sample, peers, settings.seed, rich=rich)
    stage = rehearse(
        sample,
        fold,
        Describer(fitting, settings.min_amounts, drawn.peer_amounts),
        np.random.default_rng(settings.seed),
        learn=enough and settings.graph in ("auto", "learned"),
    )

    _logger.info("Choosing the graph and measuring its error")
    lenders = sample[np.flatnonzero(peers)]
    table = lenders.table.select(["account", "currency"]).append_column("n_amounts", pa.array(lenders.amounts.counts))
    roster = Roster(scale, table.append_column("traits", traits_of(lenders, layout.labels)), lenders.draw, lenders.cdf)
    held_out = fold[peers] == HELD_OUT if enough else np.zeros(len(roster), dtype=bool)
    judge = Judge(scale.own_profile(lenders.amounts, scale.shares(lenders.cdf)), held_out, _segments(ledger, lenders))
    peer = np.cumsum(peers) - 1
    offers = [
        Offer(kind, roster, rehearsal, peer[rehearsal.account], stage.hidden[kind], settings, drawn.population)
        for kind, rehearsal in stage.rehearsals.items()
    ]
    tuned = dict(zip(stage.rehearsals, in_parallel(lambda offer: tune(offer, judge), offers), strict=True))

    describer = replace(stage.describer, encoder=answering)
    plans = {kind: plan for kind, (plan, _) in tuned.items()}
    scores = {str(kind): score for kind in Kind if kind in tuned and (score := tuned[kind][1])}
    groups = {}
    main = Kind.BLANK if Kind.BLANK in tuned else Kind.NEW
    if enough and scores[main].found:
        groups = signal(stage.rehearsals[main].cases.features, roster.cdf[:, scale.anchors[:N_MIDDLE]], held_out)
    notes = _notes(scale, settings, len(roster), drawn.peer_amounts, enough=enough)
    model = Model(settings, layout, roster, describer, plans)
    return model, Validation(len(roster), drawn.peer_amounts, scores, groups, notes)


def _scale(ledger: Ledger, settings: Settings) -> Scale:
    if settings.shares:
        return Scale.of_classes(settings.n_classes)
    quantiles = ledger.amount_quantiles(grid_levels(settings.n_classes))
    if not quantiles:
        counts = ledger.reconciliation
        reasons = {"hidden amount": counts.hidden} | counts.excluded
        found = "; ".join(f"{reason}: {count:,}" for reason, count in reasons.items() if count)
        raise WasspropError(
            "no row has a usable amount, so there is nothing to learn from" + (f" ({found})." if found else "."),
            "Check --amount.",
        )
    if settings.cuts is not None and len(quantiles) > 1:
        raise WasspropError(
            f"--cuts are amounts in one currency, but the data has {len(quantiles)}: {', '.join(quantiles)}.",
            "Convert them with --rates, keep one with --where, or use --classes.",
        )
    return Scale.cut(quantiles, settings.n_classes, settings.cuts, log=settings.scale == "log")


def _segments(ledger: Ledger, accounts: Accounts) -> np.ndarray | None:
    if ledger.segment_votes is None:
        return None
    keys = accounts.table["account"].cast(pa.string())
    wanted = ledger.lazy(pa.table({"account": keys.unique()}))
    found = ledger.collect(ledger.segments().join(wanted, on="account", how="semi"))
    labels = np.array([*found["segment"].to_pylist(), "(none)"])
    return labels[positions_in(keys, found["account"].cast(pa.string()).combine_chunks())]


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
