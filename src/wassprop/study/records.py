"""What passes between the steps of a study."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.study.protocol import GLOBAL_METHODS, LEARNED_GRAPHS
from wassprop.study.regimes import REGIMES, Origin

_CAUTIONS = {
    Origin.OWN_AMOUNTS: "graph built from summaries of the hidden amounts",
    Origin.TARGET: "graph built from the target, so errors are optimistic",
}


@dataclass(frozen=True)
class StudyCandidate:
    """One way to reconstruct. A learned graph is its own method, and its regime is the `features` setting."""

    regime: str
    graph: str
    method: str

    @property
    def learned(self) -> bool:
        return self.graph in LEARNED_GRAPHS

    @property
    def uses_graph(self) -> bool:
        return self.method not in GLOBAL_METHODS

    @property
    def caution(self) -> str | None:
        """The warning to show with its errors, if its graph is built from the hidden amounts."""
        if self.learned or not self.uses_graph or self.graph in ("flow", "shared"):
            return None
        return _CAUTIONS.get(REGIMES[self.regime])

    @property
    def label(self) -> str:
        return self.method if self.learned or not self.uses_graph else f"{self.method} on {self.graph}"


@dataclass(frozen=True, eq=False)
class StudyMask:
    sample: int
    rate: float
    replication: int  # counted from 1 for each rate, across all samples
    hidden: BoolArray
    label: str | None = None  # the groups that are hidden


@dataclass(frozen=True)
class TrialPrediction:
    """One candidate's answers for the hidden accounts, in node order."""

    quantiles: FloatArray
    shares: FloatArray | None = None  # where the method answers in shares
    fallbacks: int = 0
    unanchored: int = 0  # components without an observed account
    sweeps: int | None = None
    bound: FloatArray | float | None = None
    reliable: BoolArray | None = None


@dataclass(frozen=True)
class Trial:
    """One candidate under one mask. Arrays have an entry for each hidden account."""

    candidate: StudyCandidate
    mask: StudyMask
    nodes: IntArray
    errors: dict[str, FloatArray]  # by metric
    fallbacks: int
    unanchored: int
    sweeps: int | None
    covered: BoolArray | None  # whether the error bound held
    reliable: BoolArray | None
    cases: IntArray  # positions of the best, median and worst account by W1
    case_quantiles: FloatArray


Configuration = tuple[StudyCandidate, float]


def by_configuration(trials: Iterable[Trial]) -> dict[Configuration, list[Trial]]:
    """Each candidate's replications at each rate."""
    grouped = defaultdict(list)
    for trial in trials:
        grouped[trial.candidate, trial.mask.rate].append(trial)
    return dict(grouped)
