"""Paired tests between candidates that met the same masks, corrected within families."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from wassprop.study.protocol import CONTROL, METRICS, Protocol
from wassprop.study.records import StudyCandidate, Trial, by_configuration
from wassprop.study.statistics import holm, t_interval, wilcoxon
from wassprop.study.summaries import Row, unit_means

Pair = tuple[StudyCandidate, StudyCandidate]


def comparison_rows(trials: Sequence[Trial], protocol: Protocol) -> list[Row]:
    """A minus B for every pair of every family, so a negative difference favors A."""
    grouped = by_configuration(trials)
    families = list(_families(list(dict.fromkeys(candidate for candidate, _ in grouped)), protocol))
    rows = []
    for metric, rate in product(METRICS, protocol.rates):
        means = {candidate: unit_means(group, metric) for (candidate, at), group in grouped.items() if at == rate}
        for family, pairs in families:
            differences = [means[a] - means[b] for a, b in pairs]
            p_values = np.array([wilcoxon(difference) for difference in differences])
            for (a, b), difference, p, adjusted in zip(pairs, differences, p_values, holm(p_values), strict=True):
                interval = t_interval(difference, protocol.alpha)
                rows.append(
                    {
                        "family": family,
                        "metric": metric,
                        "rate": rate,
                        **{f"{field}_a": value for field, value in vars(a).items()},
                        **{f"{field}_b": value for field, value in vars(b).items()},
                        "pairs": len(difference),
                        **dict(zip(("difference", "difference_low", "difference_high"), interval, strict=True)),
                        "p_value": float(p),
                        "p_holm": float(adjusted),
                        "significant": bool(adjusted <= protocol.alpha),
                        "caution": a.caution or b.caution,
                    }
                )
    return rows


def _families(candidates: list[StudyCandidate], protocol: Protocol) -> Iterator[tuple[str, list[Pair]]]:
    """The paper's two kinds of family, and apart from them ours, which leave its p-values as they are."""
    fixed = [candidate for candidate in candidates if not candidate.learned]
    for regime, graph in dict.fromkeys((candidate.regime, candidate.graph) for candidate in fixed):
        stated = [StudyCandidate(regime, graph, method) for method in protocol.stated_methods]
        yield "methods", list(combinations(stated, 2))
        yield "control", [(candidate, StudyCandidate(regime, graph, CONTROL)) for candidate in stated]
    for regime in protocol.regimes:
        main = [
            candidate for candidate in fixed if (candidate.regime, candidate.method) == (regime, protocol.main_method)
        ]
        yield "graphs", list(combinations(main, 2))
    for learned, regime in product((candidate for candidate in candidates if candidate.learned), protocol.regimes):
        # A method without a graph is the same on every graph, and counts once.
        rivals = {rival.label: rival for rival in reversed(fixed) if rival.regime == regime}
        yield "learned", [(learned, rival) for rival in reversed(rivals.values())]
