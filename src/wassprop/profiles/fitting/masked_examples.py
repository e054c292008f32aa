"""Masked examples: observed accounts made to look blank, short or new, so that estimates meet a known truth."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, fields, replace

import numpy as np

from wassprop.arrays import BoolArray, IntArray
from wassprop.history.accounts import Accounts
from wassprop.profiles.features.histories import Histories
from wassprop.profiles.fitting.shortening import shortenings
from wassprop.profiles.peers.describer import Describer, Description
from wassprop.profiles.peers.inputs import Cohort, Inputs
from wassprop.profiles.peers.learners import PaymentLearner, ProfileLearner
from wassprop.threads import in_parallel

# One account in so many is also shown in contexts that nobody else has.
_IN_NEW_CONTEXTS, _NEW_CONTEXT = 11, 1


@dataclass(frozen=True)
class MaskedExamples:
    """`account` is each example's row of the sample."""

    inputs: Inputs
    account: IntArray
    first: BoolArray  # one example of each account, masked like the real accounts of its cohort

    def __getitem__(self, chosen: IntArray | BoolArray) -> "MaskedExamples":
        return MaskedExamples(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.account)


def learn_from_masks(
    sample: Accounts,
    fold: IntArray,
    describer: Describer,
    rng: np.random.Generator,
    wanted: Collection[Cohort],
    *,
    learn: bool,
) -> tuple[Describer, dict[Cohort, MaskedExamples], dict[Cohort, Inputs]]:
    """The describer with its learners, the peers' masked examples, and the sample's real hidden accounts, by cohort.

    No amount of the held-out fold teaches a learner.
    """
    peers, teaches = sample.has_profile(describer.peer_amounts), describer.teaches(sample)
    description = describer.describe(sample, fold)
    if learn and description.histories is not None:
        logging.getLogger(__name__).info("Learning from %s accounts", f"{teaches.sum():,}")
        histories = [(description.histories, fold[description.active]), *_in_new_contexts(description)]
        description = replace(description, describer=replace(describer, payments=PaymentLearner.fit(histories, rng)))

    cohorts = np.where(sample.has_profile(describer.min_amounts), "observed", describer.cohorts(sample))
    possible = [Cohort.NEW, Cohort.BLANK, Cohort.SHORT] if len(description.active) else [Cohort.NEW]
    hidden = {
        cohort: description.inputs(cohort, np.flatnonzero(cohorts == cohort)) for cohort in possible if cohort in wanted
    }
    examples = {}
    for cohort, real in hidden.items():
        chosen = np.flatnonzero(peers if cohort is Cohort.BLANK else teaches)
        short = cohort is Cohort.SHORT
        examples[cohort] = _shortened(description, chosen, real, rng) if short else _whole(description, cohort, chosen)

    describer = description.describer
    if learn:
        cdf = sample.cdf[:, sample.scale.anchors]
        weight = np.where(peers, 1, sample.amounts.counts / describer.peer_amounts)
        learners: dict[Cohort, ProfileLearner] = {
            cohort: ProfileLearner.fit(masked.inputs, cdf[masked.account], weight[masked.account], rng)
            for cohort, masked in examples.items()
            if cohort is not Cohort.BLANK and masked.inputs.features.names
        }
        describer = replace(describer, profiles=learners)
    for cohort, masked in examples.items():
        masked = masked[peers[masked.account]]
        examples[cohort] = replace(masked, inputs=describer.predicting(cohort, masked.inputs))
    return describer, examples, hidden


def _whole(description: Description, cohort: Cohort, chosen: IntArray) -> MaskedExamples:
    """Accounts with all of their amounts masked."""
    return MaskedExamples(description.inputs(cohort, chosen), chosen, np.ones(len(chosen), dtype=bool))


def _shortened(description: Description, chosen: IntArray, real: Inputs, rng: np.random.Generator) -> MaskedExamples:
    """Accounts cut short in several ways, first as the `real` short ones are."""
    payments, min_amounts = description.accounts.payments, description.describer.min_amounts
    masks = shortenings(payments, (real.n_rows, real.own.counts), min_amounts, rng)
    inputs = in_parallel(lambda mask: description.under(mask).inputs(Cohort.SHORT, chosen), list(masks))
    account = np.tile(chosen, len(inputs))
    first = np.arange(len(account)) < len(chosen)
    return MaskedExamples(Inputs.joined(inputs), account, first)


def _in_new_contexts(description: Description) -> list[tuple[Histories, IntArray]]:
    """Some accounts again, in contexts that nobody else has: what a learner meets when a whole bank is withheld."""
    accounts, encoder = description.accounts, description.describer.encoder
    chosen = np.flatnonzero((accounts.key_hash % _IN_NEW_CONTEXTS == 0) & (accounts.n_rows > 0))
    contexts = [name for name in encoder.payments.categories.columns if name.startswith("context_")]
    if not (contexts and len(chosen)):
        return []
    some, fold = accounts[chosen], description.fold[chosen]
    for name in contexts:
        some = replace(
            some, payments=some.payments.recoded(name, np.ones(len(some.payments), dtype=bool), _NEW_CONTEXT)
        )
    return [(encoder.histories(some, fold), fold)]
