"""Refit `reconstruct`'s model inside a study, on the amounts that a mask or a date leaves visible."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, FloatArray
from wassprop.engines.ledger import Ledger
from wassprop.engines.output import Output
from wassprop.settings import AlertOptions, Settings
from wassprop.study.protocol import Protocol
from wassprop.study.records import TrialPrediction
from wassprop.study.sampling import ENGINE_LOCK, StudySample, in_order, restricted

Tables = dict[str, pa.Table]


def settings_for(graph: str, cuts: FloatArray, protocol: Protocol) -> Settings:
    """Without totals and groups, which only one part of a study needs each."""
    return replace(protocol.model, graph=graph, classes=None, cuts=cuts.tolist(), period=None, by=())


def _hidden_profiles(ledger: Ledger, hidden: pa.Array, settings: Settings) -> pa.Table:
    """The answers for some accounts, from a model that is fitted without their amounts."""
    # The papers' protocols need no learner, and it is slow to load.
    from wassprop.history.state import State
    from wassprop.model.answering import Reconstructing
    from wassprop.model.model import Model
    from wassprop.payments.table import PaymentTable
    from wassprop.profiles.fitting.fit import fit_profiles
    from wassprop.profiles.fitting.training_data import TrainingData
    from wassprop.profiles.peers.inputs import Cohort

    with ENGINE_LOCK, ledger.engine.releasing():
        data = TrainingData.of(replace(ledger.hide(hidden), segment_votes=None), settings)
    # Every account of a sample has the rows of an observed one, so a hidden one is blank.
    model = Model(settings, data.layout, fit_profiles(data, [Cohort.BLANK])[0])
    with ENGINE_LOCK, ledger.engine.releasing():
        asked = restricted(ledger.hide(hidden), pa.table({"account": hidden}))
        answering = Reconstructing(
            model, State.empty(data.layout).market, PaymentTable.of(settings, data.layout, asked), any_hidden=False
        )
        return in_order(_fetched(asked.blocks().map(answering.answer, answering.schemas))["profiles"], hidden)


def fitted_tables(ledger: Ledger, settings: Settings) -> Tables:
    """The tables of `reconstruct`."""
    from wassprop.model.reconstruction import fit_ledger

    return _fetched(fit_ledger(replace(ledger, segment_votes=None), settings).tables)


def fit_and_predict(past: Ledger, later: Ledger, settings: Settings, end: datetime) -> tuple[Tables, Tables]:
    """The tables of `reconstruct` for the `past` rows, which run to `end`, and of `predict` for the `later` ones."""
    from wassprop.history.by_account import InMemory
    from wassprop.history.state import History, State
    from wassprop.model.reconstruction import fit_ledger
    from wassprop.model.scoring import Fitted

    fitted = fit_ledger(replace(past, segment_votes=None), settings, end)
    tables = _fetched(fitted.tables)

    model, stored = fitted.model, {name: InMemory(table) for name, table in tables.items()}
    state = State(model.layout, fitted.market, {name: stored[name] for name in History.schemas(model.layout)})
    answers = {"profiles": InMemory(tables["profiles"].select(model.detailed_schema.names))}
    # Two files may have one name, so each goes by its number.
    later = replace(later, inputs=tuple({"name": str(number)} for number in range(len(later.inputs))))
    return tables, _fetched(Fitted(model, state, answers).score(later, AlertOptions.alert_rate))


def _fetched(outputs: dict[str, Output]) -> Tables:
    return {name: output.local().rows for name, output in outputs.items()}


def profile_matrix(profiles: pa.Table) -> FloatArray:
    """The `profile` column as (accounts, 128)."""
    return pc.list_flatten(profiles["profile"]).to_numpy().astype(np.float64).reshape(len(profiles), -1)


def learned_prediction(sample: StudySample, hidden: BoolArray, graph: str, protocol: Protocol) -> TrialPrediction:
    """Hide first; features, the choice of graph and the error bound are then all learned from the rest."""
    settings = settings_for(graph, sample.cuts, protocol)
    profiles = _hidden_profiles(sample.ledger, sample.accounts.filter(hidden), settings)
    bound = profiles["error_bound"].to_numpy()
    return TrialPrediction(
        profile_matrix(profiles),
        fallbacks=len(profiles.filter(pc.field("source") == "fallback")),
        bound=None if np.isnan(bound).all() else bound,
        reliable=profiles["reliable"].to_numpy(),
    )
