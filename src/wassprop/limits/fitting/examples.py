"""Masked examples for the limits: an account as it would have been seen, and the payments that it went on to make."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.codes import scramble
from wassprop.history.payments import Payments
from wassprop.learning.scores import pinball
from wassprop.limits.fitting.masks import LimitMask, hidden_masks, later_masks, taught, young_masks
from wassprop.limits.histories import LimitRules
from wassprop.limits.inputs import LimitInputs, limit_inputs
from wassprop.limits.quantiles import SortedLogs
from wassprop.payments.fitting.masks import PaymentSample
from wassprop.payments.network import PaymentNetwork
from wassprop.runs import runs_of
from wassprop.threads import in_parallel


@dataclass(frozen=True)
class LimitExamples:
    inputs: LimitInputs
    truth: SortedLogs  # the payments to forecast, by example
    key: IntArray  # a hash of the account and the seed
    weight: FloatArray

    @property
    def sizes(self) -> IntArray:
        return np.diff(self.truth.starts)

    @classmethod
    def joined(cls, parts: Sequence["LimitExamples"]) -> "LimitExamples":
        truth, key, weight = (
            SortedLogs.joined([part.truth for part in parts]),
            *(np.concatenate([getattr(part, name) for part in parts]) for name in ("key", "weight")),
        )
        return cls(LimitInputs.joined([part.inputs for part in parts]), truth, key, weight)

    def scores(self, logs: FloatArray, levels: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The mean loss of each example's payments against limits, and the share above them: (levels, examples)."""
        gap, first = self.truth.logs - np.repeat(logs, self.sizes, axis=1), self.truth.starts[:-1]
        loss, above = (np.add.reduceat(x, first, axis=1, dtype=float) for x in (pinball(gap, levels), gap > 1e-9))
        return loss / self.sizes, above / self.sizes


@dataclass(frozen=True)
class LimitSample:
    """The `rows` of the sample that teach the limits, which are its `payments`."""

    sample: PaymentSample
    rows: BoolArray
    payments: Payments
    rules: LimitRules
    seed: int
    unhidden: Sequence[LimitExamples] = ()  # the examples that hide no payment, and so need no payment network

    @classmethod
    def of(cls, sample: PaymentSample, levels: Sequence[float], seed: int) -> "LimitSample":
        payments = sample.payments.where(rows := taught(sample.payments))
        found = cls(sample, rows, payments, LimitRules(tuple(levels)), seed)
        masks = chain(later_masks(payments), young_masks(payments)) if len(payments) else ()
        return replace(found, unhidden=in_parallel(found._examples, masks))

    def examples(self, network: PaymentNetwork | None) -> LimitExamples:
        """The `network` forecasts the rows that examples hide. Without one, none does."""
        masks = hidden_masks(self.sample, self.rows, network) if network else []
        return LimitExamples.joined([*self.unhidden, *in_parallel(self._examples, masks)])

    def _examples(self, masked: LimitMask) -> LimitExamples:
        payments, mask = self.payments, masked.mask
        accounts = np.flatnonzero(payments.total(mask.asked))
        seen, attributes = mask.seen(payments, accounts), self.sample.attributes[accounts]
        inputs = limit_inputs(seen, self.rules, self.sample.market, attributes, masked.outlines, masked.now[accounts])
        truth = SortedLogs.of(runs_of(payments.owner[mask.asked]), payments.logs[mask.asked])
        return LimitExamples(inputs, truth, scramble(seen.account, self.seed), masked.weight[accounts])
