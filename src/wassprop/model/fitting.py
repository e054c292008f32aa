"""Fit the forecasts of money, and measure them on payments that were held out."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray, IntArray
from wassprop.engines.ledger import Ledger
from wassprop.history.codes import text_codes
from wassprop.history.market import Market
from wassprop.history.periods import Period
from wassprop.history.retention import kept_amounts
from wassprop.history.span import Span
from wassprop.limits.fitting.examples import LimitSample
from wassprop.limits.fitting.fit import fit_limits
from wassprop.limits.fitting.scores import LimitScore
from wassprop.model.model import Forecaster, Model
from wassprop.payments.fitting.fit import fit_payments
from wassprop.payments.fitting.masks import PaymentSample
from wassprop.payments.fitting.scores import PaymentScore
from wassprop.payments.network import PaymentNetwork
from wassprop.payments.search import PaymentSearch
from wassprop.profiles.attribute_quantiles import AttributeQuantiles
from wassprop.profiles.fitting.fit import fit_profiles
from wassprop.profiles.fitting.training_data import TrainingData
from wassprop.profiles.fitting.validation import Validation
from wassprop.threads import together
from wassprop.totals.fitting.fit import covered_hours, fit_totals
from wassprop.totals.fitting.scores import TotalScore
from wassprop.totals.model import TotalModel
from wassprop.totals.sums import dropped_days


@dataclass(frozen=True)
class ForecastData:
    """What forecasts are learned from, beside the sample of accounts."""

    market: Market
    segments: IntArray | None  # a code for each account of the sample
    span: tuple[datetime, datetime] | None  # of all rows, where totals are asked for
    dropped: pa.Table | None = None  # the sums of the rows that the sample lacks, if it is from a state

    @classmethod
    def of(cls, ledger: Ledger, training: TrainingData, market: Market, end: datetime | None = None) -> "ForecastData":
        """`end` is the last moment that the data covers, if that is known."""
        accounts, segments, span = training.sample.accounts, None, None
        if period := training.settings.period:
            span = (found.first, found.last) if (found := Span.of(ledger.days, end)) else None
            covered_hours(accounts.payments, Period(period), span)
        if ledger.segment_votes is not None:
            segments = np.unique(ledger.segments_of(accounts.table["account"]), return_inverse=True)[1]
        return cls(market, segments, span)


@dataclass(frozen=True)
class ForecastScores:
    """Single payments: those that came later, and those that were hidden among the others. None if there were none."""

    later: PaymentScore | None
    hidden: PaymentScore | None
    limits: Mapping[str, LimitScore]  # by cohort
    totals: TotalScore | None = None


def fit_model(training: TrainingData, data: ForecastData | None) -> tuple[Model, Validation, ForecastScores | None]:
    """A whole model. The parts that learn nothing from each other are fitted side by side, the longest first."""
    settings, accounts = training.settings, training.sample.accounts
    if data is None:
        profiles, validation = fit_profiles(training)
        return Model(settings, training.layout, profiles), validation, None
    logging.getLogger(__name__).info("Learning to forecast payments")
    attributes = AttributeQuantiles.fit(accounts, settings.seed) if settings.features == "all" else None
    said = attributes.predict(accounts) if attributes else np.empty((len(accounts), 0), dtype=np.float32)
    sample = PaymentSample(accounts.payments, data.market, said)

    payments, (profiles, validation), limit_sample = together(
        lambda: fit_payments(sample, settings.seed),
        lambda: fit_profiles(training),
        lambda: LimitSample.of(sample, settings.levels, settings.seed),
    )
    currency = int(data.market.currencies.find(text_codes(pa.array(accounts.scale.currencies[:1])))[0])
    network = replace(payments.network, drift=float(np.sqrt(2) * data.market.prices.index.values[currency, 1:].std()))
    limits, (totals, total_score), (payment_model, later, hidden) = together(
        lambda: fit_limits(limit_sample, network, settings.confidence, currency),
        lambda: _fit_totals(training, data, sample, network) if settings.period else (None, None),
        lambda: replace(payments, network=network).measured(data.segments),
    )

    by_cohort = {
        cohort: replace(score, percentiles=limits.scores[cohort].percentiles) if cohort in limits.scores else score
        for cohort, score in validation.kinds.items()
    }
    model = Model(settings, training.layout, profiles, Forecaster(attributes, payment_model, limits.model, totals))
    return model, replace(validation, kinds=by_cohort), ForecastScores(later, hidden, limits.scores, total_score)


def _fit_totals(
    training: TrainingData, data: ForecastData, sample: PaymentSample, network: PaymentNetwork
) -> tuple[TotalModel, TotalScore | None]:
    settings, scale, payments = training.settings, training.sample.accounts.scale, sample.payments
    return fit_totals(
        payments,
        Period(str(settings.period)),
        dict(zip(scale.currencies, scale.edges[:, scale.anchors[1] + 1], strict=True)),
        sample.attributes,
        np.random.default_rng(settings.seed),
        expected=_expected(sample, network),
        span=data.span,
        dropped=None if data.dropped is None else dropped_days(data.dropped, payments),
    )


def _expected(sample: PaymentSample, network: PaymentNetwork) -> FloatArray:
    """The mean of each hidden row's forecast, and NaN for the others."""
    payments, expected = sample.payments, np.full(len(sample.payments), np.nan)
    if len(hidden := payments.where(~payments.visible)):
        search = PaymentSearch.of(hidden, kept_amounts(payments), sample.market.whole, sample.attributes)
        expected[~payments.visible] = network.read(
            search, np.arange(len(hidden)), lambda each, _: np.array(each.moments())
        )[0]
    return expected
