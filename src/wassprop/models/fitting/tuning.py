"""For one kind of account: choose a method, test it on the held-out fold, then let that fold lend and calibrate."""

from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.models.cases import Kind
from wassprop.models.conformal import Residuals, needed_accounts
from wassprop.models.fitting.selection import Candidate, Offer, choose, with_tail_trust
from wassprop.models.fitting.validation import KindScore, Outcome, Scorer
from wassprop.models.method import Method
from wassprop.models.plan import Plan
from wassprop.models.resemblance import Resemblance

# Attributes say less than payments, so it takes three times as many new accounts to tell that they help.
_CHOOSING_CASES = 1000
_CALIBRATING_CASES = 3500


@dataclass(frozen=True)
class Judge:
    """What is known of each peer."""

    truth: FloatArray
    held_out: BoolArray
    segments: np.ndarray | None


def tune(offer: Offer, judge: Judge) -> tuple[Plan, KindScore | None]:
    """The plan for this kind of account, and its score unless there is nobody to test it on."""
    trials, settings, first = _Trials(offer, judge), offer.settings, offer.rehearsal.first
    cases, held_out = offer.rehearsal.cases, judge.held_out[offer.peer]
    best, methods, candidates = trials.choose()

    rng = np.random.default_rng([settings.seed, list(Kind).index(offer.kind)])
    resemblance = Resemblance.of(cases, first, offer.hidden, settings.seed, rng)
    weights = resemblance.weights(cases, settings.seed)
    tried = trials.some(first | ~held_out, _CALIBRATING_CASES)
    outcome = trials.outcome(methods[best], tried)

    def residuals(among: BoolArray, weights: FloatArray) -> Residuals | None:
        kept = among[tried]
        if len(np.unique(offer.peer[tried[kept]])) < needed_accounts(settings.confidence):
            return None
        return Residuals.of(outcome.estimate.difficulty[kept], outcome.errors[kept], weights[tried[kept]])

    long = cases.own.counts >= settings.min_amounts
    bounds, long_bounds = (
        None if found is None else found.bounds(settings.confidence)
        for found in (residuals(~long, weights), residuals(long, np.ones(len(cases))))
    )
    label = methods[best].peers.label
    everyone = next(graph for graph in offer.graphs(np.ones(len(offer.roster), dtype=bool)) if graph.label == label)
    plan = Plan(replace(methods[best], peers=offer.serving(everyone)), resemblance, bounds, long_bounds or bounds)

    tested = np.flatnonzero(first & (held_out if judge.held_out.any() else len(offer.roster) > 1))
    if not len(tested):
        return plan, None
    others = residuals(~long & ~held_out, weights) if judge.held_out.any() else None
    chosen, baseline = trials.outcome(methods[best], tested), trials.outcome(methods[0], tested)
    scorer, peer = Scorer(chosen, baseline, weights[tested], others, settings.confidence), offer.peer[tested]
    return plan, KindScore(
        graph=methods[best].peers.label,
        candidates=candidates,
        overall=scorer.slice("all", np.ones(len(tested), dtype=bool)),
        error_margin=scorer.error_margin(),
        found=any(candidate.found for candidate in candidates),
        resemblance_auc=resemblance.auc,
        weighted=resemblance.classifier is not None,
        percentiles=scorer.percentiles(settings.percentile_names, methods[best].levels),
        calibration=scorer.calibration(),
        by_activity=scorer.by_activity(),
        by_segment=[] if judge.segments is None else scorer.by_segment(judge.segments[peer]),
        examples=scorer.examples(offer.roster.table["account"].take(peer).to_pylist()),
    )


@dataclass(frozen=True)
class _Trials:
    offer: Offer
    judge: Judge

    def choose(self) -> tuple[int, list[Method], list[Candidate]]:
        """The index of the best method among all, in none of which the held-out fold lends, and how they compare."""
        offer, rehearsal, held_out = self.offer, self.offer.rehearsal, self.judge.held_out
        levels = np.array(offer.settings.percentiles) / 100
        methods = [
            Method.untuned(offer.roster.scale, peers, offer.settings.min_amounts, levels)
            for peers in offer.graphs(~held_out)
        ]
        if not held_out.any():
            return len(methods) - 1, methods, []
        free = ~held_out[offer.peer]
        trial = self.some(free & rehearsal.first, _CHOOSING_CASES * (3 if offer.kind is Kind.NEW else 1))
        truth = self.judge.truth[offer.peer[trial]]
        best, methods, candidates = choose(methods, rehearsal[trial], truth, offer.settings.graph)
        methods[best] = replace(methods[best], peers=offer.serving(methods[best].peers))
        if len(trial := self.some(free & (rehearsal.cases.own.counts > 0), _CHOOSING_CASES)):
            methods[best] = with_tail_trust(methods[best], rehearsal[trial])
        return best, methods, candidates

    def some(self, among: BoolArray, most: int) -> IntArray:
        """A sample of the rehearsal's cases, by the hash of their keys."""
        return np.flatnonzero(among)[np.argsort(self.offer.rehearsal.cases.draw[among], kind="stable")[:most]]

    def outcome(self, method: Method, chosen: IntArray) -> Outcome:
        trial = self.offer.rehearsal[chosen]
        estimate = method.estimate(trial.cases)
        return Outcome.of(method, trial, estimate, self.judge.truth[self.offer.peer[chosen]])
