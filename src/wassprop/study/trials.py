"""Run every candidate under every mask, and score it on the hidden accounts."""

import logging
from collections.abc import Sequence
from itertools import chain

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.study.predictions import fixed_predictions
from wassprop.study.protocol import Protocol
from wassprop.study.records import Mask, StudyCandidate, Trial, TrialPrediction
from wassprop.study.refitting import learned_prediction
from wassprop.study.sample_graphs import Key, SampleGraph
from wassprop.study.sampling import StudySample
from wassprop.threads import in_parallel
from wassprop.transport.distances import w1, w2

_QUICK_SAMPLE = 10_000
_logger = logging.getLogger(__name__)


def predict(
    sample: StudySample, graphs: dict[Key, SampleGraph], mask: Mask, protocol: Protocol
) -> dict[StudyCandidate, TrialPrediction]:
    learned = {
        StudyCandidate(protocol.model.features, graph, graph): learned_prediction(sample, mask.hidden, graph, protocol)
        for graph in protocol.learned_graphs
    }
    return learned | fixed_predictions(sample, graphs, mask, protocol)


def run_trials(
    sample: StudySample,
    graphs: dict[Key, SampleGraph],
    masks: Sequence[Mask],
    protocol: Protocol,
    keep: Mask | None = None,
) -> tuple[list[Trial], dict[StudyCandidate, TrialPrediction]]:
    """The trials of one sample's masks, and the predictions under the mask to `keep`."""
    kept: dict[StudyCandidate, TrialPrediction] = {}
    # Masks run in turn where a model is fitted, which uses every core, or where each takes much memory.
    if protocol.learned_graphs or len(sample) > _QUICK_SAMPLE:
        trials = []
        for number, mask in enumerate(masks, 1):
            _logger.info("Sample %d: mask %d of %d", sample.number, number, len(masks))
            predictions = predict(sample, graphs, mask, protocol)
            trials += _score(sample, mask, predictions, protocol)
            kept = predictions if mask is keep else kept
        return trials, kept
    scored = in_parallel(lambda mask: _score(sample, mask, predict(sample, graphs, mask, protocol), protocol), masks)
    if keep and keep in masks:
        # The audit compares bit for bit with a run outside the pool, and BLAS's rounding depends on its threads.
        kept = predict(sample, graphs, keep, protocol)
    return list(chain.from_iterable(scored)), kept


def _score(
    sample: StudySample, mask: Mask, predictions: dict[StudyCandidate, TrialPrediction], protocol: Protocol
) -> list[Trial]:
    nodes = np.flatnonzero(mask.hidden)
    truth = sample.quantiles[nodes]
    # A method without a graph gives one prediction for all graphs, which is scored once.
    scored: dict[int, tuple[dict[str, FloatArray], IntArray]] = {}
    trials = []
    for candidate, prediction in predictions.items():
        if id(prediction) not in scored:
            errors = {"w1": w1(prediction.quantiles, truth), "w2": w2(prediction.quantiles, truth)}
            if protocol.exact_w1 and not protocol.log and prediction.shares is not None:
                errors["w1"] = np.abs(np.cumsum(prediction.shares - sample.shares[nodes], axis=1)[:, :-1]).sum(axis=1)
            scored[id(prediction)] = errors, np.argsort(errors["w1"], kind="stable")[[0, len(nodes) // 2, -1]]
        errors, cases = scored[id(prediction)]
        trials.append(
            Trial(
                candidate,
                mask,
                nodes,
                errors,
                prediction.fallbacks,
                prediction.unanchored,
                prediction.sweeps,
                covered=None if prediction.bound is None else errors["w2"] <= prediction.bound,
                reliable=prediction.reliable,
                cases=cases,
                case_quantiles=prediction.quantiles[cases],
            )
        )
    return trials
