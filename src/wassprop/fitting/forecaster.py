"""Fit the forecasts of money, and measure them on payments that were held out."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np
import pyarrow as pa

from wassprop.arrays import IntArray
from wassprop.engines.ledger import Ledger
from wassprop.features.accounts import Accounts
from wassprop.fitting.fit import fit
from wassprop.fitting.limit_fit import fit_limits
from wassprop.fitting.limit_scores import LimitScore
from wassprop.fitting.payment_fit import fit_payments
from wassprop.fitting.payment_scores import PaymentScore
from wassprop.fitting.sample import Sample
from wassprop.fitting.training_data import TrainingData
from wassprop.fitting.validation import Validation
from wassprop.forecast import attribute_features
from wassprop.forecast.attribute_features import AttributeQuantiles
from wassprop.forecast.limit_prices import Prices
from wassprop.forecast.market import Market
from wassprop.forecast.retention import draw_market, market_of
from wassprop.forecast.search import AccountFeatures
from wassprop.model.forecaster import Forecaster
from wassprop.model.layout import Layout
from wassprop.model.model import Model
from wassprop.model.settings import Settings
from wassprop.threads import in_parallel


@dataclass(frozen=True)
class ForecastData:
    """All that forecasts ask of the engine."""

    accounts: Accounts
    market: Market
    segments: IntArray | None  # a code for each account

    @classmethod
    def of(cls, ledger: Ledger, sample: Sample) -> "ForecastData":
        accounts, segments = sample.accounts, None
        with ledger.engine.releasing():
            market = market_of(accounts.rows) if len(accounts) >= sample.population else draw_market(ledger)
        if ledger.segment_votes is not None:
            segments = np.unique(ledger.segments_of(accounts.table["account"]), return_inverse=True)[1]
        return cls(accounts, market, segments)


@dataclass(frozen=True)
class ForecastScores:
    """Single payments: those that came later, and those that were hidden among the others. None if there were none."""

    later: PaymentScore | None
    hidden: PaymentScore | None
    limits: Mapping[str, LimitScore]  # by kind of account


def fit_forecaster(data: ForecastData, settings: Settings, layout: Layout) -> tuple[Forecaster, ForecastScores]:
    logging.getLogger(__name__).info("Learning to forecast payments")
    accounts, features = data.accounts, None
    attributes = AttributeQuantiles.fit(accounts, settings.seed) if settings.features == "all" else None
    if attributes:
        keys = accounts.table["account"].combine_chunks().cast(pa.string())
        features = AccountFeatures(keys, attribute_features.NAMES, attributes.predict(accounts))
    segments = None if data.segments is None else data.segments[accounts.owner]
    payments = fit_payments(accounts.rows, data.market, settings.seed, features, segments)
    measured = bool(payments.network.payment.weights[-1].any() and (payments.later or payments.hidden))
    market = Market(data.market.rows.select(layout.history_schema.names))
    limits = fit_limits(
        accounts.rows,
        Prices.of(data.market),
        payments.network,
        tuple(settings.levels),
        settings.confidence,
        settings.seed,
        features,
        accounts.scale.currencies[0],
    )
    forecaster = Forecaster(
        market, attributes, payments.network, payments.sums, payments.shared_variance, measured, limits.model
    )
    return forecaster, ForecastScores(payments.later, payments.hidden, limits.scores)


def fit_model(
    training: TrainingData, forecasting: ForecastData | None
) -> tuple[Model, Validation, ForecastScores | None]:
    """A whole model. Its profiles and its forecasts learn nothing from each other, so they are fitted side by side."""
    if forecasting is None:
        return *fit(training), None
    fits: list[Callable[[], Any]] = [
        partial(fit, training),
        partial(fit_forecaster, forecasting, training.settings, training.layout),
    ]
    (model, validation), (forecaster, scores) = in_parallel(call, fits)
    kinds = {
        kind: replace(score, percentiles=scores.limits[kind].percentiles) if kind in scores.limits else score
        for kind, score in validation.kinds.items()
    }
    return replace(model, forecaster=forecaster), replace(validation, kinds=kinds), scores
