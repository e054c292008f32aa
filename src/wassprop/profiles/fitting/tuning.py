"""For one cohort: choose a graph, test it on the held-out fold, then let that fold lend and calibrate."""

from dataclasses import dataclass, replace

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.profiles.blend import Blend
from wassprop.profiles.fitting.conformal import Residuals, needed_accounts
from wassprop.profiles.fitting.covariate_shift import CovariateShift
from wassprop.profiles.fitting.selection import Candidate, Selection, choose
from wassprop.profiles.fitting.validation import CohortScore, Outcome, Scorer
from wassprop.profiles.peers.inputs import Cohort
from wassprop.profiles.plan import Plan

# Attributes say less than payments, so it takes three times as many new accounts to tell that they help.
_CHOOSING_EXAMPLES = 1000
_CALIBRATING_EXAMPLES = 3500
_VALIDATING_EXAMPLES = 1000


@dataclass(frozen=True)
class PeerTruth:
    """What is known of each peer."""

    profiles: FloatArray
    held_out: BoolArray
    segments: np.ndarray | None


def tune(selection: Selection, peers: PeerTruth) -> tuple[Plan, CohortScore | None]:
    """The plan for this cohort, and its score unless there is nobody to test it on."""
    trials, settings, first = _Trials(selection, peers), selection.settings, selection.examples.first
    inputs, held_out = selection.examples.inputs, peers.held_out[selection.peer]
    best, blends, candidates = trials.choose()

    rng = np.random.default_rng([settings.seed, list(Cohort).index(selection.cohort)])
    level = peers.profiles.mean(axis=1)[selection.peer]
    shift = CovariateShift.of(inputs, first, level, selection.hidden, settings.seed, rng)
    weights, widest, graph = shift.weights, selection.peer_list.widest_bound, blends[best].peers.graph
    everyone = next(
        found for found in selection.methods(np.ones(len(selection.peer_list), dtype=bool)) if found.graph == graph
    )
    served = replace(blends[best], peers=selection.serving(everyone))

    # Bounds are calibrated on the very blend that answers: where many errors tie, the least change would break them.
    tried, long = trials.some(first | ~held_out, _CALIBRATING_EXAMPLES), inputs.own.counts >= settings.min_amounts
    usual = trials.residuals(served, tried[~long[tried]], weights)
    longer = trials.residuals(served, tried[long[tried]], np.ones(len(inputs)))
    bounds = usual.bounds(settings.confidence, widest) if usual else None
    plan = Plan(served, shift.novelty, bounds, longer.bounds(settings.confidence) if longer else bounds)

    tested = np.flatnonzero(first & (held_out if peers.held_out.any() else len(selection.peer_list) > 1))
    if not len(tested):
        return plan, None
    free = trials.some(~long & ~held_out, _VALIDATING_EXAMPLES)
    others = trials.residuals(blends[best], free, weights) if peers.held_out.any() else None
    chosen, baseline = trials.outcome(blends[best], tested), trials.outcome(blends[0], tested)
    scorer = Scorer(chosen, baseline, weights[tested], others, settings.confidence, widest)
    widened, peer = scorer.widening(), selection.peer[tested]
    if bounds and others and widened > 1:
        # The served bound has seen the held-out errors, and may be wide enough already.
        failed, final = (b(chosen.estimate.difficulty) for b in (others.bounds(settings.confidence, widest), bounds))
        plan = replace(plan, bounds=bounds.widened(max(widened * failed.mean() / final.mean(), 1)))
    return plan, CohortScore(
        graph=str(graph),
        graph_name=graph.name,
        candidates=candidates,
        overall=scorer.slice("all", np.ones(len(tested), dtype=bool)),
        widened=widened,
        error_margin=scorer.error_margin(),
        found=any(candidate.found for candidate in candidates),
        resemblance_auc=shift.auc,
        weighted=shift.novelty.classifier is not None,
        calibration=scorer.calibration(),
        by_activity=scorer.by_activity(),
        by_segment=[] if peers.segments is None else scorer.by_segment(peers.segments[peer]),
        examples=scorer.examples(selection.peer_list.table["account"].take(peer).to_pylist()),
    )


@dataclass(frozen=True)
class _Trials:
    selection: Selection
    peers: PeerTruth

    def choose(self) -> tuple[int, list[Blend], list[Candidate]]:
        """The index of the best blend among all, in none of which the held-out fold lends, and how they compare."""
        selection, examples, held_out = self.selection, self.selection.examples, self.peers.held_out
        blends = [Blend(peers, selection.settings.min_amounts) for peers in selection.methods(~held_out)]
        if not held_out.any():
            return len(blends) - 1, blends, []
        free = ~held_out[selection.peer]
        trial = self.some(free & examples.first, _CHOOSING_EXAMPLES * (3 if selection.cohort is Cohort.NEW else 1))
        truth = self.peers.profiles[selection.peer[trial]]
        best, blends, candidates = choose(blends, examples[trial], truth, selection.settings.graph)
        blends[best] = replace(blends[best], peers=selection.serving(blends[best].peers))
        return best, blends, candidates

    def some(self, among: BoolArray, most: int) -> IntArray:
        """A sample of the masked examples, by the hash of their keys."""
        return np.flatnonzero(among)[np.argsort(self.selection.examples.inputs.key_hash[among], kind="stable")[:most]]

    def residuals(self, blend: Blend, chosen: IntArray, weights: FloatArray) -> Residuals | None:
        """None if these examples are of too few accounts to calibrate a bound."""
        if len(np.unique(self.selection.peer[chosen])) < needed_accounts(self.selection.settings.confidence):
            return None
        outcome = self.outcome(blend, chosen)
        return Residuals.of(outcome.estimate.difficulty, outcome.errors, weights[chosen])

    def outcome(self, blend: Blend, chosen: IntArray) -> Outcome:
        trial = self.selection.examples[chosen]
        estimate = blend.estimate(trial.inputs)
        return Outcome(trial, estimate, self.peers.profiles[self.selection.peer[chosen]])
