"""A protocol: every setting of a study. `protocols/default.toml` says what each one means."""

from dataclasses import dataclass
from typing import Literal

CONTROL = "global-barycenter"
MEAN_SHARES = "global-probability"
GLOBAL_METHODS = (MEAN_SHARES, CONTROL)
GRAPH_METHODS = ("one-step", "euclidean-harmonic", "w2-harmonic", "iterative")
SIMILARITY_GRAPHS = ("full", "knn", "mst")
PAYMENT_GRAPHS = ("flow", "shared", "multiplex")
LEARNED_GRAPHS = ("auto", "learned")
METRICS = ("w1", "w2")


@dataclass(frozen=True)
class Protocol:
    name: str
    seed: int

    currencies: Literal["commonest", "pooled"]
    min_transactions: int
    min_amounts: int
    classes: int
    cuts: tuple[float, ...]
    cuts_from: Literal["all", "retained"]
    class_names: tuple[str, ...]

    sampling: Literal["stratified", "busiest"]
    sample_size: int | Literal["all"]
    strata: int
    samples: int
    short_sample: Literal["all", "refuse"]

    mask: str
    rates: tuple[float, ...]
    replications: int
    focus_rate: float

    regimes: tuple[str, ...]
    graphs: tuple[str, ...]
    features: Literal["all", "core"]
    affinity: Literal["rbf", "cosine"]
    neighbors: int
    epsilon: float
    cap_quantile: float
    std_ddof: int
    empty_is_value: bool
    path_measures: bool

    methods: tuple[str, ...]
    ridge: float
    strongest: int
    tolerance: float
    max_sweeps: int
    boundary_tolerance: float

    metric: Literal["w1", "w2"]
    exact_w1: bool
    alpha: float
    bounds: bool
    confidence: float

    backtest: bool
    backtest_dates: int
    percentiles: tuple[float, ...]

    @property
    def focus(self) -> float:
        """The rate that figures, pooled errors and the audit are about."""
        return min(self.rates, key=lambda rate: abs(rate - self.focus_rate))

    @property
    def tail_percentile(self) -> float:
        """The percentile that the backtest's figure follows."""
        return min(self.percentiles, key=lambda percentile: abs(percentile - 95))

    @property
    def stated_methods(self) -> tuple[str, ...]:
        """The methods without the control, whose contrasts form Holm families of their own."""
        return tuple(method for method in self.methods if method != CONTROL)

    @property
    def all_methods(self) -> tuple[str, ...]:
        return (*self.stated_methods, CONTROL)

    @property
    def main_method(self) -> str:
        """The method on which graphs are compared."""
        return next(method for method in reversed(self.methods) if method in GRAPH_METHODS)

    @property
    def fixed_graphs(self) -> tuple[str, ...]:
        """The graphs that are built once for each sample, before any mask."""
        return tuple(graph for graph in self.graphs if graph not in LEARNED_GRAPHS)

    @property
    def learned_graphs(self) -> tuple[str, ...]:
        """The graphs that are fitted anew inside each mask."""
        return tuple(graph for graph in self.graphs if graph in LEARNED_GRAPHS)

    @property
    def mask_kind(self) -> str:
        return self.mask.partition(":")[0]

    @property
    def mask_column(self) -> str:
        return self.mask.partition(":")[2]
