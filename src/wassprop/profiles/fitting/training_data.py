"""All that a fit asks of the engine: the scale, a sample, and the target encoding of every row."""

import logging
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray
from wassprop.engines.ledger import Ledger
from wassprop.engines.quantiles import amount_quantiles
from wassprop.errors import WasspropError
from wassprop.history.layout import Layout
from wassprop.profiles.features.encoder import Encoder, fit_encoders
from wassprop.profiles.fitting.census import Census
from wassprop.profiles.fitting.sample import Sample, draw_sample
from wassprop.settings import Settings
from wassprop.transport.scale import Scale, grid_levels


@dataclass(frozen=True)
class TrainingData:
    settings: Settings
    layout: Layout
    sample: Sample
    peers: BoolArray  # which accounts of the sample lend
    segments: np.ndarray | None  # of each peer
    fitting: Encoder  # it knows no amount of the held-out fold
    answering: Encoder

    @classmethod
    def of(cls, ledger: Ledger, settings: Settings) -> "TrainingData":
        layout = Layout.of(ledger, settings.shares)
        with ledger.engine.releasing():
            census = Census.of(ledger, settings.min_amounts, layout.shares)
            scale = _scale(ledger, census, settings)
            logging.getLogger(__name__).info("Summing what each counterparty is paid")
            sample = draw_sample(ledger, census, scale, settings.min_amounts, layout.shares)
        accounts = sample.accounts
        if not (peers := accounts.has_profile(sample.peer_amounts)).any():
            raise WasspropError("no account has a histogram, so there is nothing to propagate.")
        segments = None if ledger.segment_votes is None else ledger.segments_of(accounts.table["account"].filter(peers))
        rich = settings.features == "all" and settings.graph != "none"
        encoders = fit_encoders(ledger, accounts, peers, settings.seed, rich=rich)
        return cls(settings, layout, sample, peers, segments, *encoders)


def _scale(ledger: Ledger, census: Census, settings: Settings) -> Scale:
    if settings.shares:
        return Scale.of_classes(settings.n_classes)
    quantiles = amount_quantiles(ledger.engine, ledger.rows, grid_levels(settings.n_classes), census.giants(ledger))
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
