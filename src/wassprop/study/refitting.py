"""Refit `reconstruct`'s model inside a study, on the amounts that a mask or a date leaves visible."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, FloatArray
from wassprop.engines.ledger import Ledger
from wassprop.study.protocol import Protocol
from wassprop.study.records import TrialPrediction
from wassprop.study.sampling import StudySample, in_order


def fitted_profiles(ledger: Ledger, graph: str, cuts: FloatArray, protocol: Protocol) -> pa.Table:
    """Every account's answers from a model fitted on this ledger alone."""
    # The papers' protocols need no learner, and it is slow to load.
    from wassprop.fitting.fit import fit
    from wassprop.fitting.training_data import TrainingData
    from wassprop.model.answering import Reconstructing
    from wassprop.model.payments import PaymentTable

    settings = replace(protocol.model, graph=graph, classes=None, cuts=cuts.tolist())
    model, _ = fit(TrainingData.of(replace(ledger, segment_votes=None), settings))
    answering = Reconstructing(PaymentTable.of(model, ledger), any_hidden=False)
    return ledger.blocks().map(answering.answer, answering.schemas)["profiles"].local().rows


def profile_matrix(profiles: pa.Table) -> FloatArray:
    """The `profile` column as (accounts, 128)."""
    return pc.list_flatten(profiles["profile"]).to_numpy().astype(np.float64).reshape(len(profiles), -1)


def learned_prediction(sample: StudySample, hidden: BoolArray, graph: str, protocol: Protocol) -> TrialPrediction:
    """Hide first; features, the choice of graph and the error bound are then all learned from the rest."""
    ledger = sample.ledger.hide(sample.accounts.filter(hidden))
    profiles = in_order(fitted_profiles(ledger, graph, sample.cuts, protocol), sample.accounts).filter(hidden)
    bound = profiles["error_bound"].to_numpy()
    return TrialPrediction(
        profile_matrix(profiles),
        fallbacks=len(profiles.filter(pc.field("source") == "fallback")),
        bound=None if np.isnan(bound).all() else bound,
        reliable=profiles["reliable"].to_numpy(),
    )
