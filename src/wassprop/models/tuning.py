"""For one kind of account: choose a method, test it on the held-out fold, then let that fold lend and calibrate."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.models.cases import Kind
from wassprop.models.conformal import Bounds, Scores, needed_accounts
from wassprop.models.method import Method
from wassprop.models.resemblance import Resemblance
from wassprop.models.selection import Offer, choose, with_tail_trust
from wassprop.models.validation import KindScore, Outcome, Scorer

_CHOOSING_CASES = 1000
_CALIBRATING_CASES = 3500


@dataclass(frozen=True)
class Judge:
    """What is known of each peer."""

    truth: FloatArray
    held_out: BoolArray
    segments: np.ndarray | None


@dataclass(frozen=True)
class Plan:
    """How one kind of account is answered. `long_bounds` serve observed accounts; either may be too thin to exist."""

    method: Method
    resemblance: Resemblance
    bounds: Bounds | None
    long_bounds: Bounds | None


def tune(offer: Offer, judge: Judge) -> tuple[Plan, KindScore | None]:
    settings, rehearsal, members = offer.settings, offer.rehearsal, offer.members
    cases, held_out = rehearsal.cases, judge.held_out[members]
    levels = np.array(settings.percentiles) / 100
    long = cases.own.counts >= settings.min_amounts

    def some(among: BoolArray, most: int) -> IntArray:
        return np.flatnonzero(among)[np.argsort(cases.draw[among], kind="stable")[:most]]

    def outcome(method: Method, chosen: IntArray) -> Outcome:
        trial = rehearsal[chosen]
        estimate = method.estimate(trial.cases, method.borrow(trial.cases))
        return Outcome.of(method, trial, estimate, judge.truth[members[chosen]])

    methods = [
        Method(offer.roster.scale, peers, settings.min_amounts, levels, 0.3, np.full(len(levels), 0.15))
        for peers in offer.graphs(~judge.held_out)
    ]
    best, table = len(methods) - 1, []
    if judge.held_out.any():
        trial = some(~held_out & rehearsal.first, _CHOOSING_CASES)
        best, methods, table = choose(methods, rehearsal[trial], judge.truth[members[trial]], settings.graph)
        trial = some(~held_out & (cases.own.counts > 0), _CHOOSING_CASES)
        if len(trial):
            methods[best] = with_tail_trust(methods[best], rehearsal[trial], methods[best].borrow(cases[trial]))

    rng = np.random.default_rng([settings.seed, list(Kind).index(offer.kind)])
    resemblance = Resemblance.of(cases, rehearsal.first, offer.hidden, settings.seed, rng)
    weights = resemblance.weights(cases, settings.seed)
    tried = some(rehearsal.first | ~held_out, _CALIBRATING_CASES)
    whole = outcome(methods[best], tried)

    def scores(among: BoolArray, weights: FloatArray) -> Scores | None:
        kept = among[tried]
        if len(np.unique(members[tried[kept]])) < needed_accounts(settings.confidence):
            return None
        return Scores.of(whole.estimate.difficulty[kept], whole.errors[kept], weights[tried[kept]])

    bounds, long_bounds = (
        found and found.bounds(settings.confidence)
        for found in (scores(~long, weights), scores(long, np.ones(len(cases))))
    )
    everyone = next(islice(offer.graphs(np.ones(len(offer.roster), dtype=bool)), best, None))
    plan = Plan(replace(methods[best], peers=everyone), resemblance, bounds, long_bounds or bounds)

    tested = np.flatnonzero(rehearsal.first & (held_out if judge.held_out.any() else len(offer.roster) > 1))
    if not len(tested):
        return plan, None
    others = scores(~long & ~held_out, weights) if judge.held_out.any() else None
    scorer = Scorer(
        outcome(methods[best], tested), outcome(methods[0], tested), weights[tested], others, settings.confidence
    )
    return plan, KindScore(
        graph=methods[best].peers.label,
        candidates=table,
        overall=scorer.slice("all", np.ones(len(tested), dtype=bool)),
        error_margin=scorer.error_margin(),
        found=any(candidate.found for candidate in table),
        resemblance_auc=resemblance.auc,
        weighted=resemblance.classifier is not None,
        percentiles=scorer.percentiles(settings.percentile_names, levels),
        calibration=scorer.calibration(),
        by_activity=scorer.by_activity(),
        by_segment=[] if judge.segments is None else scorer.by_segment(judge.segments[members[tested]]),
        examples=scorer.examples(offer.roster.table["account"].take(members[tested]).to_pylist()),
    )
