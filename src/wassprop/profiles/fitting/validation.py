"""How wrong a model was on the held-out accounts, which took no part in its fit or in any choice."""

from dataclasses import dataclass, field

import numpy as np

from wassprop.arrays import BoolArray, FloatArray
from wassprop.lazy import lazy
from wassprop.learning.scores import PercentileScore
from wassprop.profiles.blend import Estimate
from wassprop.profiles.fitting.conformal import Residuals, widening
from wassprop.profiles.fitting.masked_examples import MaskedExamples
from wassprop.profiles.fitting.selection import Candidate
from wassprop.transport.distances import w2

_NOMINAL = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_MOST_SEGMENTS = 20
_EXAMPLES = {"good": 0.1, "typical": 0.5, "poor": 0.9}


@dataclass(frozen=True)
class Outcome:
    """Estimates for masked examples, beside the truth."""

    trial: MaskedExamples
    estimate: Estimate
    truth: FloatArray

    @lazy
    def errors(self) -> FloatArray:
        return w2(self.estimate.profile, self.truth)


@dataclass(frozen=True)
class Slice:
    label: str
    accounts: int
    error: float
    baseline_error: float
    bound_held: float | None


@dataclass(frozen=True)
class Example:
    label: str
    account: str
    error: float
    truth: list[float]
    estimate: list[float]
    baseline: list[float]


@dataclass(frozen=True)
class CohortScore:
    """Errors are mean W2. Where hidden accounts differ from observed ones, the means are `weighted` toward them."""

    graph: str
    graph_name: str  # as --graph spells it, without the settings
    candidates: list[Candidate]
    overall: Slice
    widened: float  # the factor by which the bound was then widened, where it held too seldom
    error_margin: float | None  # half the width of a 95% interval
    found: bool  # whether any graph clearly beat no graph
    resemblance_auc: float | None
    weighted: bool
    calibration: list[tuple[float, float]]  # confidence, and how often a bound at that confidence held
    by_activity: list[Slice]
    by_segment: list[Slice]
    examples: list[Example]
    percentiles: list[PercentileScore] = field(default_factory=list)  # from the fit of the limits


@dataclass(frozen=True)
class Validation:
    """`kinds` has "blank", "short" and "new", as far as they could be tried."""

    peers: int
    peer_amounts: int
    kinds: dict[str, CohortScore]
    signal: dict[str, float]  # the share of the variance between profiles that each group of features explains alone
    notes: list[str]


@dataclass(frozen=True)
class Scorer:
    """Summaries of one outcome. `residuals` come from other accounts, and give the bounds that are tested."""

    outcome: Outcome
    baseline: Outcome
    weights: FloatArray
    residuals: Residuals | None
    confidence: float
    widest: float  # the largest bound of a reliable account

    def held(self, confidence: float) -> BoolArray | None:
        if self.residuals is None:
            return None
        return self.outcome.errors <= self.residuals.bounds(confidence, self.widest)(self.outcome.estimate.difficulty)

    def widening(self) -> float:
        if self.residuals is None:
            return 1.0
        bounds = self.residuals.bounds(self.confidence, self.widest)(self.outcome.estimate.difficulty)
        return widening(self.outcome.errors, bounds, self.weights, self.confidence, self.widest)

    def slice(self, label: str, among: BoolArray) -> Slice:
        def mean(values: FloatArray | BoolArray) -> float:
            return float(np.average(values[among], weights=self.weights[among]))

        held = self.held(self.confidence)
        errors = mean(self.outcome.errors), mean(self.baseline.errors)
        return Slice(label, int(among.sum()), *errors, None if held is None else mean(held))

    def error_margin(self) -> float | None:
        errors, weights = self.outcome.errors, self.weights / self.weights.sum()
        return float(1.96 * np.linalg.norm(weights * (errors - weights @ errors))) if len(errors) >= 10 else None

    def calibration(self) -> list[tuple[float, float]]:
        pairs = ((level, self.held(level)) for level in sorted({*_NOMINAL, self.confidence}))
        return [(level, float(np.average(held, weights=self.weights))) for level, held in pairs if held is not None]

    def by_activity(self) -> list[Slice]:
        """Thirds by the number of rows that the estimate saw."""
        rows = self.outcome.trial.inputs.n_rows
        third = np.searchsorted(np.quantile(rows, [1 / 3, 2 / 3]), rows)
        parts = [third == index for index in np.unique(third)] if rows.any() else []
        spans = (" to ".join(f"{n:,}" for n in sorted({rows[part].min(), rows[part].max()})) for part in parts)
        return [
            self.slice("1 row" if span == "1" else f"{span} rows", part)
            for span, part in zip(spans, parts, strict=True)
        ]

    def by_segment(self, segments: np.ndarray) -> list[Slice]:
        names, counts = np.unique(segments, return_counts=True)
        return [
            self.slice(str(name), segments == name)
            for name in names[np.argsort(-counts, kind="stable")[:_MOST_SEGMENTS]]
        ]

    def examples(self, accounts: list[str]) -> list[Example]:
        outcome, order = self.outcome, np.argsort(self.outcome.errors, kind="stable")
        curves = (outcome.truth, outcome.estimate.profile, self.baseline.estimate.profile)
        chosen = {label: order[int(level * len(order))] for label, level in _EXAMPLES.items()}
        return [
            Example(label, accounts[case], float(outcome.errors[case]), *(c[case].round(4).tolist() for c in curves))
            for label, case in chosen.items()
        ]
