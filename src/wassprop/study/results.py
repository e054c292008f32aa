"""Everything that a finished study knows, and the views of it that reports share."""

from dataclasses import dataclass
from statistics import fmean

import pyarrow as pa
from scipy import sparse

from wassprop.study.backtest import Backtest
from wassprop.study.detection import Detection
from wassprop.study.protocol import CONTROL, Protocol
from wassprop.study.records import StudyCandidate, StudyMask, Trial
from wassprop.study.sampling import StudySample
from wassprop.study.summaries import Row, candidate_of


@dataclass(frozen=True)
class Study:
    protocol: Protocol
    eligible: int
    account_table: pa.Table | None
    samples: list[StudySample]
    masks: list[StudyMask]
    trials: list[Trial]
    skipped: frozenset[tuple[str, str]]  # (regime, graph) too large to run
    drawn_graphs: dict[str, sparse.csr_array]  # knn and mst of the first sample and regime
    notes: list[str]

    steps: list[Row]
    graphs: list[Row]
    replications: list[Row]
    summary: list[Row]
    comparisons: list[Row]
    gains: list[Row]
    features: list[Row]
    audit: list[Row]
    attributes: list[Row]
    barycenters: list[Row]
    joint: list[Row]
    backtest: Backtest | None
    detection: Detection | None

    @property
    def class_names(self) -> list[str]:
        named, count = self.protocol.class_names, self.samples[0].n_classes
        return list(named) if len(named) == count else [f"Q{k + 1}" for k in range(count)]

    @property
    def hidden_share(self) -> float:
        """The mean share hidden at the focus rate, which masks of whole groups can miss by far."""
        return fmean(mask.hidden.mean() for mask in self.masks if mask.rate == self.protocol.focus)

    def control(self, rate: float) -> Row:
        return next(row for row in self.summary if (row["method"], row["rate"]) == (CONTROL, rate))

    def distinct(self, regime: str) -> list[Row]:
        """The summary at the focus rate for a regime and the learned graphs; a method without a graph comes once."""
        order = [*self.protocol.learned_graphs, *reversed(self.protocol.stated_methods), CONTROL]
        rows = {
            candidate_of(row).label: row
            for row in self.summary
            if row["rate"] == self.protocol.focus and (row["regime"] == regime or candidate_of(row).learned)
        }
        return sorted(rows.values(), key=lambda row: order.index(row["method"]))

    def contenders(self, regime: str) -> list[StudyCandidate]:
        """One candidate for each graph: the learned ones, and the main method on the regime's others."""
        candidates = map(candidate_of, self.distinct(regime))
        return [each for each in candidates if each.learned or each.method == self.protocol.main_method]

    def focus_replications(self, candidate: StudyCandidate) -> list[Row]:
        return [
            row for row in self.replications if (candidate_of(row), row["rate"]) == (candidate, self.protocol.focus)
        ]

    def best(self, regime: str, rate: float) -> Row:
        """Network selection: the contender with the lowest mean error at a rate."""
        contenders = self.contenders(regime)
        rows = [row for row in self.summary if row["rate"] == rate and candidate_of(row) in contenders]
        return min(rows, key=lambda row: row[self.protocol.metric])
