"""Run every candidate under every mask, and score it on the hidden accounts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wassprop.arrays import FloatArray, IntArray
from wassprop.study.audit import rerun_rows
from wassprop.study.predictions import fixed_predictions
from wassprop.study.protocol import Protocol
from wassprop.study.records import StudyCandidate, StudyMask, Trial, TrialPrediction
from wassprop.study.refitting import learned_prediction
from wassprop.study.sample_graphs import Key, SampleGraph
from wassprop.study.sampling import StudySample
from wassprop.study.summaries import Row
from wassprop.threads import in_parallel
from wassprop.transport.distances import w1, w2

# Beyond these sizes, masks that ran side by side would take too much memory. Rows count only where a model is fitted.
_MOST_ACCOUNTS, _MOST_ROWS = 10_000, 600_000
_logger = logging.getLogger(__name__)

Predictions = dict[StudyCandidate, TrialPrediction]


@dataclass(frozen=True)
class MaskedSample:
    sample: StudySample
    graphs: dict[Key, SampleGraph]
    mask: StudyMask

    def predict(self, protocol: Protocol) -> Predictions:
        sample, features = self.sample, protocol.model.features
        learned = {
            StudyCandidate(features, graph, graph): learned_prediction(sample, self.mask.hidden, graph, protocol)
            for graph in protocol.learned_graphs
        }
        return learned | fixed_predictions(sample, self.graphs, self.mask, protocol)


def run_trials(
    runs: Sequence[MaskedSample], protocol: Protocol, scrambled: MaskedSample | None = None
) -> tuple[list[Trial], list[Row]]:
    """The trials of one sample's masks, and how far the predictions under one of them move once it is `scrambled`.

    All take the same route, because the audit compares bit for bit and BLAS's rounding depends on its threads.
    """
    sample, tasks = runs[0].sample, [*runs, scrambled] if scrambled else runs

    def work(number: int) -> tuple[list[Trial], Predictions]:
        if (task := tasks[number]) is scrambled:
            _logger.info("Running one mask again with its hidden amounts scrambled")
            return [], task.predict(protocol)
        if protocol.learned_graphs or large:
            _logger.info("Sample %d: mask %d of %d", sample.number, number + 1, len(runs))
        predictions = task.predict(protocol)
        audited = scrambled is not None and task.mask is scrambled.mask
        return _score(sample, task.mask, predictions, protocol), predictions if audited else {}

    large = len(sample) > _MOST_ACCOUNTS or (bool(protocol.learned_graphs) and sample.counts.sum() > _MOST_ROWS)
    done = [work(number) for number in range(len(tasks))] if large else in_parallel(work, range(len(tasks)))
    compared = [predictions for _, predictions in done if predictions]
    return [trial for trials, _ in done for trial in trials], rerun_rows(*compared) if scrambled else []


def _score(sample: StudySample, mask: StudyMask, predictions: Predictions, protocol: Protocol) -> list[Trial]:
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
