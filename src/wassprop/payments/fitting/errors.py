"""How the errors of payment forecasts go together, measured on masked examples."""

from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.learning.masks import Mask, scattered
from wassprop.payments.fitting.masks import PaymentSample
from wassprop.payments.network import PaymentNetwork
from wassprop.payments.sums import SumErrors
from wassprop.runs import ranks_within

_COVERAGE = 0.9
_ROWS, _ROWS_PER_ACCOUNT = 36_000, 300
_FEWEST_ACCOUNTS, _FEWEST_SEGMENTS = 30, 4
_PRIOR_ACCOUNTS = 10
_STRETCHES = np.geomspace(0.4, 5, 60)


def shared_variance(account: IntArray, scores: FloatArray, prior: float) -> float:
    """The covariance of two normal scores of one account, drawn toward a prior where accounts are few."""
    count, total, squares = (np.bincount(account, values) for values in (None, scores, scores**2))
    several = count > 1
    count, products = count[several], (total**2 - squares)[several]
    # More payments measure an account's covariance better, but it is still one account.
    weight = count / (count + 10)
    covariance = (weight * products / (count * (count - 1))).sum() + _PRIOR_ACCOUNTS * prior
    return float(np.clip(covariance / (weight.sum() + _PRIOR_ACCOUNTS), 0.005, 0.95))


@dataclass(frozen=True)
class _Totals:
    """Masked payments with their forecasts, and what is known of their accounts."""

    account: IntArray
    mean: FloatArray
    deviation: FloatArray
    scores: FloatArray
    truth: FloatArray  # these have one entry for each account
    n_earlier: IntArray
    segment: IntArray


def fit_sum_errors(
    sample: PaymentSample, network: PaymentNetwork, segments: IntArray | None, rng: np.random.Generator
) -> SumErrors:
    """Calibrate the intervals of totals. What too few accounts or segments cannot measure keeps its default."""
    errors, payments = SumErrors(), sample.payments
    if np.count_nonzero(payments.total(payments.visible)) < _FEWEST_ACCOUNTS:
        return errors
    groups = np.zeros(payments.n_accounts, dtype=np.intp) if segments is None else segments
    if found := _totals(sample, network, scattered(payments, 0.2, 0.05, rng), groups, rng):
        kinds = found.n_earlier == 0, found.n_earlier > 0
        blank, long = (
            shared_variance(found.account[kind[found.account]], found.scores[kind[found.account]], prior)
            for kind, prior in zip(kinds, errors.correlation, strict=True)
        )
        errors = replace(errors, correlation=(blank, long))
        # The defaults suit payments that vary about as much as their mean, and would swamp tighter forecasts.
        floors = min(float(np.mean(found.deviation / found.mean)), 1) * np.array(errors.shared)
        blank, long = (
            max(_shared(found, errors, kind, least), least) for kind, least in zip(kinds, floors.tolist(), strict=True)
        )
        errors = replace(errors, shared=(blank, long))
        errors = replace(errors, stretch=(_stretch(found, errors, kinds[0]), _stretch(found, errors, kinds[1])))
    if len(present := np.unique(groups)) >= _FEWEST_SEGMENTS:
        hidden = Mask.hiding(np.isin(groups, rng.permutation(present)[: len(present) // 2]).take(payments.owner))
        if found := _totals(sample, network, hidden, groups, rng):
            measured = _shared(found, errors, found.n_earlier == 0, errors.shared_if_unseen)
            errors = replace(errors, shared_if_unseen=max(measured, errors.shared[0]))
    return errors


def _totals(
    sample: PaymentSample, network: PaymentNetwork, mask: Mask, groups: IntArray, rng: np.random.Generator
) -> _Totals | None:
    owner, asked = sample.payments.owner, mask.asked & sample.ordinary
    asked[asked] = ranks_within(owner[asked]) < _ROWS_PER_ACCOUNT
    drawn, _ = sample.drawn_accounts(mask := mask.asking(asked), _ROWS, rng)
    examples = sample.searched(mask, np.flatnonzero(asked & drawn.take(owner)))
    if not len(rows := examples.rows):
        return None
    amounts = examples.asked.amount[rows]
    mean, deviation, scores = network.read(
        examples.search, rows, lambda each, at: np.stack([*each.moments(), each.normal_scores(amounts[at])])
    )
    accounts, account = np.unique(examples.accounts[examples.asked.owner[rows]], return_inverse=True)
    history = sample.payments.total(sample.payments.visible & mask.shown).astype(np.int64)[accounts]
    # In units of its currency's median, a segment's total may span currencies.
    unit = np.exp(examples.search.median[rows])
    truth = np.bincount(account, amounts / unit).astype(float)
    return _Totals(account, mean / unit, deviation / unit, scores, truth, history, groups[accounts])


def _stretch(found: _Totals, errors: SumErrors, among: BoolArray) -> float:
    """The least stretch at which the intervals of these accounts hold as often as they should."""
    if among.sum() < _FEWEST_ACCOUNTS:
        return errors.stretch[0]
    moments = replace(errors, stretch=(1, 1)).moments(found.account, found.mean, found.deviation, found.n_earlier)
    low, high = replace(moments, variance=moments.variance * _STRETCHES[:, None] ** 2).interval(_COVERAGE)
    held = ((low <= found.truth) & (found.truth <= high))[:, among].sum(axis=1)
    return float(_STRETCHES[np.argmax(held >= min(_COVERAGE * (among.sum() + 1), held.max()))])


def _shared(found: _Totals, errors: SumErrors, among: BoolArray, prior: float) -> float:
    """The relative error of segments' totals beyond what their accounts' own errors explain."""
    if not among.any():
        return prior
    moments = errors.moments(found.account, found.mean, found.deviation, found.n_earlier)
    # What one large account or one freak payment does is not shared.
    size = np.minimum(np.quantile(moments.expected[among], 0.9) / moments.expected, 1)
    terms = size * found.truth.clip(*moments.interval(0.998)), size * moments.expected, size**2 * moments.variance
    segment = np.unique(found.segment[among], return_inverse=True)[1]
    truth, expected, variance = (np.bincount(segment, values[among]) for values in terms)
    own = np.log1p(variance / expected**2)
    weight = (0.05 / (own + 0.05)) ** 2
    excess = ((weight * (np.log(truth / expected) ** 2 - own)).sum() + 2 * prior**2) / (weight.sum() + 2)
    return float(np.sqrt(np.clip(excess, 0, 1)))
