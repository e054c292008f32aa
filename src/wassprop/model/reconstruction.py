"""From an open ledger to a model and its tables of answers. `reconstruct` and the studies share this."""

import logging
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime

from wassprop.engines.duck import DuckDBEngine
from wassprop.engines.ledger import Ledger
from wassprop.engines.output import Output
from wassprop.engines.resources import Resources
from wassprop.errors import WasspropError
from wassprop.history.market import Market
from wassprop.history.state import State, market_of
from wassprop.limits.grouping import check_groups
from wassprop.model.answering import Reconstructing
from wassprop.model.fitting import ForecastData, ForecastScores, fit_model
from wassprop.model.model import Model
from wassprop.payments.table import PaymentTable
from wassprop.profiles.fitting.training_data import TrainingData
from wassprop.profiles.fitting.validation import Validation
from wassprop.review.ranking import DEVIATION, Ranking
from wassprop.settings import Settings


@dataclass(frozen=True)
class FittedLedger:
    model: Model
    market: Market
    tables: dict[str, Output]  # the answers and the rest of the state, as `Answering` names them
    validation: Validation
    scores: ForecastScores | None


def fit_ledger(ledger: Ledger, settings: Settings, end: datetime | None = None) -> FittedLedger:
    """`end` is the last moment that the data covers, if that is known."""
    if settings.period and "time" not in ledger.roles:
        raise WasspropError("--period needs the time of each payment.", "Name its column with --time.")
    check_groups(ledger, settings.by)
    training = TrainingData.of(ledger, settings)
    market = market_of(ledger, training.layout)
    forecasting = ForecastData.of(ledger, training, market, end) if not settings.shares else None
    any_hidden = ledger.reconciliation.hidden > 0
    model, validation, scores = fit_model(training, forecasting)
    del training, forecasting
    logging.getLogger(__name__).info("Reconstructing every account")
    answering = Reconstructing(model, market, PaymentTable.of(settings, model.layout, ledger), any_hidden)
    blocks = (ledger.with_segments() if any_hidden and ledger.segment_votes is not None else ledger).blocks()
    tables = blocks.map(answering.answer, answering.schemas)
    if model.scale.money:
        tables["profiles"] = tables["profiles"].map(Ranking.among(tables["profiles"], *DEVIATION).fill)
    return FittedLedger(model, market, tables, validation, scores)


def relearn(
    state: State, settings: Settings, end: datetime | None = None
) -> tuple[Model, Validation, ForecastScores | None]:
    """Learn the weights again, from a state alone."""
    history, layout = state.whole(), state.layout
    with closing(DuckDBEngine(Resources())) as engine:
        rows, attributes = State.frames(engine, history)
        names = () if attributes is None else tuple(layout.attributes)
        ledger = Ledger.of_frames(engine, rows, attributes, layout.roles, names, layout.has_currency)
        training = TrainingData.of(ledger, settings)
        data = None if settings.shares else ForecastData.of(ledger, training, state.market, end)
    return fit_model(training, data and replace(data, dropped=history.dropped))
