"""The 13 reproducibility checks. Each works out from the protocol what the runner should have produced."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import product
from math import comb

import numpy as np

from wassprop.study.missingness import hidden_count
from wassprop.study.protocol import METRICS, SIMILARITY_GRAPHS
from wassprop.study.records import StudyCandidate, by_configuration
from wassprop.study.results import Study
from wassprop.study.summaries import candidate_of

Verdict = tuple[bool, str]


@dataclass(frozen=True)
class Check:
    check: str
    passed: bool
    detail: str


def run_checks(study: Study, figure_files: Collection[str]) -> list[Check]:
    checks = [Check(test.__name__.lstrip("_"), *test(study)) for test in _TESTS]
    return [*checks, Check("figures", *_figures(study, figure_files))]


def _count(faults: int, total: int, wording: str) -> Verdict:
    return faults == 0, f"{total - faults:,} of {total:,} {wording}"


def _sample_size(study: Study) -> Verdict:
    asked, eligible = study.protocol.sample_size, study.eligible
    expected = eligible if asked == "all" else min(asked, eligible)
    if study.protocol.samples > 1 and expected == eligible:
        expected //= 2
    sizes = sorted({len(sample) for sample in study.samples})
    return sizes == [expected], f"{', '.join(f'{size:,}' for size in sizes)} accounts; expected {expected:,}"


def _unique_accounts(study: Study) -> Verdict:
    repeats = sum(len(sample) - len(sample.accounts.unique()) for sample in study.samples)
    return _count(repeats, sum(map(len, study.samples)), "accounts are distinct within their sample")


def _unit_sums(study: Study) -> Verdict:
    sums = np.concatenate([sample.shares.sum(axis=1) for sample in study.samples])
    return _count(int(np.sum(~(np.abs(sums - 1) <= 1e-9))), len(sums), "profiles sum to 1")


def _planned_graphs(study: Study) -> list[tuple[str, str]]:
    return [key for key in product(study.protocol.regimes, study.protocol.fixed_graphs) if key not in study.skipped]


def _configuration_grid(study: Study) -> Verdict:
    protocol = study.protocol
    candidates = [StudyCandidate(*key, method) for key in _planned_graphs(study) for method in protocol.all_methods]
    candidates += [StudyCandidate(protocol.model.features, graph, graph) for graph in protocol.learned_graphs]
    expected = set(product(candidates, protocol.rates))
    found = {(candidate_of(row), row["rate"]) for row in study.summary}
    controls = len(_planned_graphs(study)) * len(protocol.rates)
    planned = f"{len(expected) - controls} and {controls} of the control"
    return found == expected, f"{len(found & expected)} of {len(expected)} configurations ({planned})"


def _replications(study: Study) -> Verdict:
    protocol, groups = study.protocol, by_configuration(study.trials)
    planned = Counter(mask.rate for mask in study.masks)
    if protocol.mask_kind in ("random", "nested", "amount"):
        planned = Counter(dict.fromkeys(protocol.rates, protocol.replications * protocol.samples))
    faults = sum(
        sorted(trial.mask.replication for trial in group) != list(range(1, planned[rate] + 1))
        for (_, rate), group in groups.items()
    )
    return _count(faults, len(groups), "configurations have each replication once")


def _hidden_counts(study: Study) -> Verdict:
    size, by_groups = len(study.samples[0]), study.protocol.mask_kind in ("group", "component")
    faults = 0
    for trial in study.trials:
        expected = trial.mask.hidden.sum() if by_groups else hidden_count(size, trial.mask.rate)
        faults += any(len(errors) != expected for errors in trial.errors.values())
    return _count(faults, len(study.trials), "trials score the expected number of hidden accounts")


def _shared_masks(study: Study) -> Verdict:
    hidden = {(mask.rate, mask.replication): np.flatnonzero(mask.hidden) for mask in study.masks}
    faults = sum(
        not np.array_equal(trial.nodes, hidden[trial.mask.rate, trial.mask.replication]) for trial in study.trials
    )
    return _count(faults, len(study.trials), "trials hide the same accounts as the others of their replication")


def _finite_metrics(study: Study) -> Verdict:
    faults = sum(not np.isfinite([row[metric] for metric in METRICS]).all() for row in study.replications)
    return _count(faults, len(study.replications), "replication means are finite")


def _anchored_components(study: Study) -> Verdict:
    trials = [trial for trial in study.trials if trial.candidate.graph in SIMILARITY_GRAPHS]
    faults = sum(trial.unanchored > 0 for trial in trials)
    passed, detail = _count(faults, len(trials), "trials leave an observed account in every component")
    if study.protocol.mask_kind in ("random", "nested"):
        return passed, detail
    # A structured mask may well hide whole components, and then each must show up as a fallback.
    return all(trial.fallbacks >= trial.unanchored for trial in trials), f"{detail}; any other counts its fallbacks"


def _test_grid(study: Study, families: tuple[str, ...], each: int) -> Verdict:
    expected = each * len(METRICS) * len(study.protocol.rates)
    keys = ("family", "metric", "rate", "regime_a", "graph_a", "method_a", "regime_b", "graph_b", "method_b")
    found = {tuple(row[key] for key in keys) for row in study.comparisons if row["family"] in families}
    return len(found) == expected, f"{len(found):,} of {expected:,} contrasts"


def _method_tests(study: Study) -> Verdict:
    return _test_grid(
        study, ("methods", "control"), len(_planned_graphs(study)) * comb(len(study.protocol.all_methods), 2)
    )


def _graph_tests(study: Study) -> Verdict:
    graphs = Counter(regime for regime, _ in _planned_graphs(study))
    return _test_grid(study, ("graphs",), sum(comb(count, 2) for count in graphs.values()))


def _valid_p_values(study: Study) -> Verdict:
    faults = sum(not 0 <= row["p_value"] <= row["p_holm"] <= 1 for row in study.comparisons)
    return _count(faults, len(study.comparisons), "adjusted p-values lie between the raw one and 1")


def _figures(study: Study, files: Collection[str]) -> Verdict:
    protocol = study.protocol
    graphs = [graph for regime, graph in _planned_graphs(study) if regime == protocol.regimes[0]]
    names = ["profiles", "methods", "error_boxes", *(f"cases_{graph}" for graph in [*graphs, *protocol.learned_graphs])]
    names += ["networks"] if {"knn", "mst"} & set(graphs) else []
    names += [f"error_by_rate_{regime}" for regime in protocol.regimes if len(protocol.rates) > 1]
    names += ["backtest", "backtest_payments"] if protocol.backtest else []
    names += ["detection"] if protocol.label else []
    names += ["sinkhorn"] if "sinkhorn" in protocol.methods else []
    names += ["backtest_totals"] if protocol.model.period else []
    required = [f"{name}.{kind}" for name in names for kind in ("png", "pdf")]
    return _count(sum(name not in files for name in required), len(required), "required figure files are drawn")


_TESTS: tuple[Callable[[Study], Verdict], ...] = (
    _sample_size,
    _unique_accounts,
    _unit_sums,
    _configuration_grid,
    _replications,
    _hidden_counts,
    _shared_masks,
    _finite_metrics,
    _anchored_components,
    _method_tests,
    _graph_tests,
    _valid_p_values,
)
