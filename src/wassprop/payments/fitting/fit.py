"""Fit the forecast of single payments, and measure it on payments that were held out."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from wassprop.arrays import IntArray
from wassprop.learning.masks import Mask, scattered, some_accounts
from wassprop.payments.fitting.errors import fit_sum_errors
from wassprop.payments.fitting.masks import PaymentSample
from wassprop.payments.fitting.scores import USUAL_SHARED_VARIANCE, PaymentScore, score_payments
from wassprop.payments.fitting.training import train_payments
from wassprop.payments.model import PaymentModel
from wassprop.payments.network import PaymentNetwork
from wassprop.threads import together

_SCORED = 8000
_MANY_ACCOUNTS = 30


@dataclass(frozen=True)
class PaymentFit:
    """The held-out payments were neither examples nor comparables in training.

    They are the last tenth in time of a quarter of the accounts, and a few blank accounts and scattered rows.
    """

    network: PaymentNetwork
    sample: PaymentSample
    held_out: tuple[Mask, Mask]
    seed: int

    def measured(
        self, segments: IntArray | None = None
    ) -> tuple[PaymentModel, PaymentScore | None, PaymentScore | None]:
        """The model, and its scores on later and on hidden payments. `segments` has a code for each account."""
        summing, *scoring = np.random.default_rng([self.seed, 1]).spawn(3)
        scores = (partial(self._score, *task) for task in zip(self.held_out, scoring, strict=True))
        sums, later, hidden = together(partial(fit_sum_errors, self.sample, self.network, segments, summing), *scores)
        score = later or hidden
        shared, tested = score.shared_variance if score else USUAL_SHARED_VARIANCE, score and self.network.scaler.names
        return PaymentModel(self.network, sums, shared, measured=bool(tested)), later, hidden

    def _score(self, mask: Mask, rng: np.random.Generator) -> PaymentScore | None:
        return score_payments(self.network, self.sample.examples(mask, _SCORED, rng))


def fit_payments(sample: PaymentSample, seed: int) -> PaymentFit:
    payments, (holding, training) = sample.payments, np.random.default_rng(seed).spawn(2)
    if np.count_nonzero(payments.counts) > _MANY_ACCOUNTS:
        hidden, some = scattered(payments, 0.03, 0.03, holding), some_accounts(payments, 0.25, holding)
    else:
        hidden, some = scattered(payments, 0, 0.06, holding), holding.random(len(payments)) < 0.5
    later = sample.later(0.9, 1).asking(some)
    network = train_payments(sample, later.asked | hidden.asked, training)
    return PaymentFit(network, sample, (later, hidden), seed)
