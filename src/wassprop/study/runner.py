"""The one runner: from a ledger and a protocol to a finished study."""

import logging

from wassprop.engines.ledger import Ledger
from wassprop.errors import WasspropError
from wassprop.limits.grouping import check_groups
from wassprop.study import audit
from wassprop.study.backtest import run_backtest
from wassprop.study.barycenters import barycenter_rows
from wassprop.study.comparisons import comparison_rows
from wassprop.study.detection import run_detection
from wassprop.study.joint import joint_rows
from wassprop.study.masks import draw_masks
from wassprop.study.population import prepare, step, whole_table
from wassprop.study.protocol import Protocol
from wassprop.study.records import Trial
from wassprop.study.results import Study
from wassprop.study.sample_graphs import build_graphs, graph_rows, oversized
from wassprop.study.sampling import draw_samples
from wassprop.study.summaries import gain_rows, replication_rows, summary_rows
from wassprop.study.trials import MaskedSample, run_trials
from wassprop.transport.entropic import require_pot

_MOST_ERRORS = 200_000_000
_logger = logging.getLogger(__name__)


def run_study(ledger: Ledger, protocol: Protocol) -> Study:
    if protocol.needs_pot:
        require_pot()
    check_groups(ledger, protocol.model.by)
    _logger.info("Tabulating the accounts")
    population = prepare(ledger, protocol)
    samples, sample_notes = draw_samples(population, protocol)
    _require_room(len(samples[0]), protocol)
    masks, mask_notes = draw_masks(samples, protocol)
    skipped, graph_notes = oversized(samples, protocol)
    # These come first, since they may be refused.
    detection = run_detection(population, protocol) if protocol.label else None
    backtest = run_backtest(population.ledger, protocol) if protocol.backtest else None

    first, audited = samples[0], next(mask for mask in masks if mask.rate == protocol.focus)
    trials: list[Trial] = []
    measures = []
    for sample in samples:
        graphs = build_graphs(sample, protocol, skipped)
        measures += graph_rows(sample, graphs, protocol)
        runs = [MaskedSample(sample, graphs, mask) for mask in masks if mask.sample == sample.number]
        if sample is not first:
            trials += run_trials(runs, protocol)[0]
            continue
        scrambled = audit.scrambled(first, audited.hidden, protocol)
        rerun = MaskedSample(scrambled, build_graphs(scrambled, protocol, skipped), audited)
        trials, moved = run_trials(runs, protocol, rerun)
        names: list[str] = [name for name in ("knn", "mst") if name in protocol.graphs]
        drawable = {name: graphs[protocol.regimes[0], name].graph.matrix() for name in names}
        barycenters = barycenter_rows(first, graphs, audited, protocol) if "sinkhorn" in protocol.methods else []
        joint = joint_rows(first, graphs, audited, protocol) if protocol.model.by else []

    floors = {sample.number: sample.noise_floor(protocol.model.seed) for sample in samples}
    summary = summary_rows(trials, floors, protocol)
    return Study(
        protocol=protocol,
        eligible=len(population.eligible),
        account_table=whole_table(population, protocol) if protocol.account_table else None,
        samples=samples,
        masks=masks,
        trials=trials,
        skipped=skipped,
        drawn_graphs=drawable,
        notes=[*population.notes, *sample_notes, *mask_notes, *graph_notes, *(detection.notes if detection else ())],
        steps=[*population.steps, step("Sample", first.table)],
        graphs=measures,
        replications=replication_rows(trials, floors),
        summary=summary,
        comparisons=comparison_rows(trials, protocol),
        gains=gain_rows(summary, protocol),
        features=audit.feature_rows(first, protocol),
        audit=moved,
        attributes=audit.attribute_rows(first),
        barycenters=barycenters,
        joint=joint,
        backtest=backtest,
        detection=detection,
    )


def _require_room(accounts: int, protocol: Protocol) -> None:
    candidates = len(protocol.regimes) * len(protocol.graphs) * len(protocol.all_methods)
    errors = round(accounts * sum(protocol.rates) * protocol.replications * protocol.samples * candidates)
    if errors > _MOST_ERRORS:
        raise WasspropError(
            f"this study would keep about {errors:,} errors of single accounts, and the limit is {_MOST_ERRORS:,}.",
            "Lower --replications, --samples or --sample-size.",
        )
