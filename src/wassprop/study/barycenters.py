"""Is Sinkhorn better? The entropic barycenter against the exact one, from the same peers by the same weights."""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from wassprop.arrays import FloatArray
from wassprop.propagation.sinkhorn import Lenders
from wassprop.study.protocol import Protocol
from wassprop.study.records import StudyCandidate, StudyMask
from wassprop.study.sample_graphs import Key, SampleGraph
from wassprop.study.sampling import StudySample
from wassprop.study.statistics import t_interval
from wassprop.study.summaries import Row
from wassprop.transport.distances import w1, w2
from wassprop.transport.entropic import class_cost
from wassprop.transport.quantiles import to_quantiles, to_shares

# Its name, strength, quantile functions, CPU seconds and number of unconverged accounts.
_Barycenter = tuple[str, float | None, FloatArray, float | None, int | None]
_Result = TypeVar("_Result")
_logger = logging.getLogger(__name__)


def barycenter_rows(
    sample: StudySample, graphs: dict[Key, SampleGraph], mask: StudyMask, protocol: Protocol
) -> list[Row]:
    """One row for each graph of the first regime and each barycenter, on the accounts of one mask."""
    truth, rows = sample.quantiles[mask.hidden], []
    for regime, graph in (key for key in graphs if key[0] == protocol.regimes[0]):
        _logger.info("Comparing barycenters on %s", graph)
        lenders = Lenders.of(graphs[regime, graph].graph, ~mask.hidden, sample.shares, ridge=protocol.ridge)
        exact, seconds = timed(partial(_exact, lenders))
        # Sinkhorn can put mass only on whole classes, so the exact barycenter is also shown with that handicap.
        rounded = to_quantiles(to_shares(exact, sample.n_classes, tolerance=protocol.boundary_tolerance))
        found: list[_Barycenter] = [("exact", None, exact, seconds, None)]
        found.append(("exact, in whole classes", None, rounded, None, None))
        for strength in protocol.strengths:
            (shares, converged), seconds = timed(partial(lenders.barycenters, class_cost(sample.n_classes), strength))
            found.append(("sinkhorn", strength, to_quantiles(shares), seconds, int((~converged).sum())))
        for name, regularization, quantiles, spent, unconverged in found:
            row: Row = {"regime": regime, "graph": graph, "barycenter": name, "regularization": regularization}
            for metric, distance in (("w1", w1), ("w2", w2)):
                errors = distance(quantiles, truth)
                row[metric] = errors.mean()
                row |= excess(f"{metric}_excess", errors - distance(exact, truth), protocol.alpha)
                row |= excess(f"{metric}_excess_whole", errors - distance(rounded, truth), protocol.alpha)
            caution = StudyCandidate(regime, graph, "sinkhorn").caution
            rows.append(row | {"hidden": len(truth), "unconverged": unconverged, "seconds": spent, "caution": caution})
    return rows


def _exact(lenders: Lenders) -> FloatArray:
    return lenders.means(to_quantiles(lenders.histograms))


def timed(work: Callable[[], _Result]) -> tuple[_Result, float]:
    """The result, and its CPU seconds."""
    start = time.process_time()
    return work(), time.process_time() - start


def excess(name: str, differences: FloatArray, alpha: float) -> Row:
    """The mean of paired differences, with an interval over the accounts. Empty for a method against itself."""
    interval = t_interval(differences, alpha) if differences.any() else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))
