"""What the papers' methods and the control predict under one mask."""

import dataclasses
import math

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.graphs.diagnostics import count_unanchored
from wassprop.propagation.harmonic import Harmonic
from wassprop.propagation.iterative import iterative
from wassprop.propagation.sinkhorn import Lenders
from wassprop.study.missingness import random_mask
from wassprop.study.protocol import CONTROL, MEAN_SHARES, Protocol
from wassprop.study.records import StudyCandidate, StudyMask, TrialPrediction
from wassprop.study.sample_graphs import Key, SampleGraph
from wassprop.study.sampling import StudySample
from wassprop.transport.distances import w2
from wassprop.transport.entropic import class_cost
from wassprop.transport.quantiles import monotone, to_quantiles, to_shares

_CALIBRATION_SHARE = 0.2
# On the log scale, methods that work on histograms get this many evenly spaced points. If amounts span a factor of a
# million, rounding to them moves none by more than 3%.
_LOG_POINTS = 256


def fixed_predictions(
    sample: StudySample, graphs: dict[Key, SampleGraph], mask: StudyMask, protocol: Protocol
) -> dict[StudyCandidate, TrialPrediction]:
    """Every method on every graph, each with its error bound where the protocol asks for one."""
    predictions = _predict(sample, graphs, mask.hidden, protocol)
    observed = np.flatnonzero(~mask.hidden)
    if not protocol.bounds or len(observed) < 2:
        return predictions
    # Calibrate as a user would have to: on observed accounts held out at random, whatever the kind of mask.
    rng = np.random.default_rng([protocol.model.seed, mask.replication])
    held_out = np.zeros(len(sample), dtype=bool)
    held_out[observed] = random_mask(len(observed), _CALIBRATION_SHARE, rng)
    both, truth = mask.hidden | held_out, sample.quantiles[held_out]
    for candidate, trial in _predict(sample, graphs, both, protocol).items():
        bound = _conformal_bound(w2(trial.quantiles[held_out[both]], truth), protocol.model.confidence)
        predictions[candidate] = dataclasses.replace(predictions[candidate], bound=bound)
    return predictions


def _conformal_bound(errors: FloatArray, confidence: float) -> float | None:
    """None where there are too few errors to promise that confidence."""
    rank = math.ceil((len(errors) + 1) * confidence)
    return float(np.sort(errors)[rank - 1]) if rank <= len(errors) else None


def _predict(
    sample: StudySample, graphs: dict[Key, SampleGraph], hidden: BoolArray, protocol: Protocol
) -> dict[StudyCandidate, TrialPrediction]:
    positions, shares = _histograms(sample, hidden)
    # Shares and quantile functions side by side, so that one solve serves both geometries.
    values = np.hstack([shares, sample.quantiles])
    values[hidden] = np.nan
    mean = values[~hidden].mean(axis=0, keepdims=True)
    shares, quantiles = np.hsplit(mean, [len(positions)])
    each = np.zeros(hidden.sum(), dtype=np.intp)
    without_graph = {
        MEAN_SHARES: TrialPrediction(to_quantiles(shares, positions)[each], shares[each]),
        CONTROL: TrialPrediction(quantiles[each]),
    }
    predictions: dict[StudyCandidate, TrialPrediction] = {}
    for key, fixed in graphs.items():
        found = without_graph | _propagate(fixed, hidden, values, positions, protocol)
        predictions |= {StudyCandidate(*key, method): found[method] for method in protocol.all_methods}
    return predictions


def _histograms(sample: StudySample, hidden: BoolArray) -> tuple[FloatArray, FloatArray]:
    """An evenly spaced support, and each account's shares on it. In log amounts, it spans the observed profiles."""
    if not sample.log:
        return np.arange(1.0, sample.n_classes + 1), sample.shares
    observed = sample.quantiles[~hidden]
    positions = np.linspace(observed.min(), observed.max(), _LOG_POINTS)
    places = np.interp(sample.quantiles, positions, np.arange(1.0, _LOG_POINTS + 1))
    return positions, to_shares(places, _LOG_POINTS)


def _propagate(
    fixed: SampleGraph, hidden: BoolArray, values: FloatArray, positions: FloatArray, protocol: Protocol
) -> dict[str, TrialPrediction]:
    graph, observed, size, found = fixed.graph, ~hidden, len(positions), {}
    unanchored = count_unanchored(fixed.components, observed)
    if {"one-step", "euclidean-harmonic", "w2-harmonic", "sinkhorn"} & set(protocol.methods):
        harmonic, one_step = Harmonic(graph, observed, ridge=protocol.ridge).with_one_step(values)
        solved, fallbacks = harmonic.values[hidden], int(harmonic.fallback.sum())
        # Each row of shares sums to 1 before clipping, so the sum that divides it is never zero.
        shares = solved[:, :size].clip(0)
        shares /= shares.sum(axis=1, keepdims=True)
        found["one-step"] = TrialPrediction(
            one_step.values[hidden, size:], None, int(one_step.fallback.sum()), unanchored
        )
        found["euclidean-harmonic"] = TrialPrediction(to_quantiles(shares, positions), shares, fallbacks, unanchored)
        found["w2-harmonic"] = TrialPrediction(
            monotone(solved[:, size:], positions[0], positions[-1]), None, fallbacks, unanchored
        )
    if "iterative" in protocol.methods:
        swept = iterative(
            graph,
            observed,
            values[:, :size],
            strongest=protocol.strongest,
            tolerance=protocol.tolerance,
            max_sweeps=protocol.max_sweeps,
            boundary_tolerance=protocol.boundary_tolerance,
        )
        shares = swept.values[hidden]
        found["iterative"] = TrialPrediction(
            to_quantiles(shares, positions), shares, int(swept.fallback.sum()), unanchored, swept.sweeps
        )
    if "sinkhorn" in protocol.methods:
        lenders = Lenders.of(graph, observed, values[:, :size], ridge=protocol.ridge)
        shares, _ = lenders.barycenters(class_cost(size), protocol.regularization)
        found["sinkhorn"] = TrialPrediction(to_quantiles(shares), shares, fallbacks, unanchored)
    return found
