"""A protocol: every setting of a study. The defaults are wassprop's own study."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from wassprop.errors import WasspropError
from wassprop.options import (
    FLAG,
    FRACTION,
    POSITIVE,
    TEXT,
    Options,
    Rule,
    number,
    one_of,
    option,
    setting,
    several,
    whole,
)
from wassprop.settings import AlertOptions, Settings

CONTROL = "global-barycenter"
MEAN_SHARES = "global-probability"
GLOBAL_METHODS = (MEAN_SHARES, CONTROL)
GRAPH_METHODS = ("one-step", "euclidean-harmonic", "w2-harmonic", "iterative", "sinkhorn")
SIMILARITY_GRAPHS = ("full", "knn", "mst")
PAYMENT_GRAPHS = ("flow", "shared", "multiplex")
LEARNED_GRAPHS = ("auto", "learned")
REGIME_NAMES = ("core", "extended", "behavioral")
METRICS = ("w1", "w2")

# The model's options that a study takes too. Files and keywords give them beside the study's own.
MODEL_OPTIONS = {
    name: Settings.options()[name]
    for name in ("classes", "cuts", "scale", "percentiles", "features", "min_amounts", "confidence", "seed")
} | {
    "period": replace(Settings.options()["period"], help="Also backtest totals for a day, week or month."),
    "by": replace(Settings.options()["by"], help="Also compare joint histograms of class and this group. Repeats."),
}

_SIZE = Rule(
    "a whole number of at least 2, or all",
    convert=lambda size: size if size == "all" else whole(2)(int(size) if isinstance(size, str) else size),
)
_MASKS = ("random", "nested", "activity", "component", "amount")
_MASK = Rule(
    f"one of {', '.join(_MASKS)}, group:COLUMN", lambda mask: mask in _MASKS or re.match("group:.", mask, re.DOTALL)
)
_RATES = several(FRACTION, form=sorted)
_GRAPHS = several(one_of(*LEARNED_GRAPHS, *SIMILARITY_GRAPHS, *PAYMENT_GRAPHS))
_METHODS = several(one_of(*GLOBAL_METHODS, *GRAPH_METHODS))
# Any weaker, and Sinkhorn's scalings could overflow.
_STRENGTH = number("from 0.005 to 10", lambda strength: 0.005 <= strength <= 10)

_study = partial(option, "Study (each option, here and below, overrides the protocol)")


@dataclass(frozen=True, kw_only=True)
class Protocol(Options):
    name: str = setting("default", TEXT)
    model: Settings = field(default_factory=Settings)

    # Population. A study takes the commonest currency alone, or pools all of them unconverted.
    currencies: str = setting("commonest", one_of("commonest", "pooled"))
    min_transactions: int = setting(5, whole(1))  # accounts with fewer stay out of the account table
    cuts_from: str = setting("all", one_of("all", "retained"))  # the accounts at whose quantiles classes are cut
    class_names: tuple[str, ...] = setting((), several(TEXT, least=0))  # used if there is one for each class
    account_table: bool = setting(False, FLAG)  # write the whole account table, beside the sample's part of it

    # Sample
    sampling: str = setting("stratified", one_of("stratified", "busiest"))
    sample_size: int | Literal["all"] = _study(5000, _SIZE, "N|all", "Accounts in the study.")
    strata: int = setting(10, whole(1, 1000))  # by number of payments
    samples: int = _study(1, whole(1, 100), "N", "Draw the accounts this often, and let intervals cover the draw.")
    short_sample: str = setting("all", one_of("all", "refuse"))  # what to do where too few are eligible

    # Masks
    mask: str = _study("random", _MASK, "KIND", f"Who is hidden: {', '.join(_MASKS)} or group:COLUMN.")
    rates: tuple[float, ...] = _study((0.2,), _RATES, "SHARE", "The share of accounts to hide. Repeats.", name="rate")
    replications: int = _study(10, whole(1, 1000), "N", "Masks for each rate.")
    focus_rate: float = setting(0.2, FRACTION)  # figures and the audit use the rate nearest to this one

    # Graphs
    regimes: tuple[str, ...] = setting(("core",), several(one_of(*REGIME_NAMES)))
    graphs: tuple[str, ...] = _study(
        ("auto", *SIMILARITY_GRAPHS),
        _GRAPHS,
        "NAME",
        "A candidate: auto, learned, full, knn, mst, flow, shared, multiplex. Repeats.",
        name="graph",
    )
    affinity: str = setting("rbf", one_of("rbf", "cosine"))
    neighbors: int = setting(10, whole(1, 1000))
    # Cosine weights are 1 / (distance + epsilon), and on `full` they are capped at a quantile.
    epsilon: float = setting(1e-6, POSITIVE)
    cap_quantile: float = setting(0.99, number("above 0 and at most 1", lambda level: 0 < level <= 1))
    std_ddof: int = setting(1, whole(0, 1))  # of the standard deviation of amounts
    empty_is_value: bool = setting(False, FLAG)  # whether an empty counterparty or channel is one more distinct value
    path_measures: bool = setting(False, FLAG)  # add clustering, diameter and mean path length to the graph table

    # Methods. The control is always added, and the last one listed is compared across graphs.
    methods: tuple[str, ...] = _study(
        (MEAN_SHARES, "one-step", "euclidean-harmonic", "w2-harmonic"),
        _METHODS,
        "NAME",
        "A method on the fixed graphs: one of the default, iterative or sinkhorn. Repeats.",
        name="method",
    )
    ridge: float = setting(1e-10, POSITIVE)
    strongest: int = setting(30, whole(1, 1000))  # neighbors of each account in `iterative`, and in joint barycenters
    tolerance: float = setting(1e-6, POSITIVE)  # the change at which `iterative` stops
    max_sweeps: int = setting(50, whole(1, 10_000))
    # A quantile this near a class boundary goes up.
    boundary_tolerance: float = setting(1e-9, number("at least 0 and under 0.5", lambda gap: 0 <= gap < 0.5))
    # Of `sinkhorn`, as shares of the largest cost: its own, and those at which it meets the exact barycenter.
    regularization: float = setting(0.03, _STRENGTH)
    strengths: tuple[float, ...] = setting((0.01, 0.03, 0.1, 0.3), several(_STRENGTH, form=sorted))

    # Scores
    metric: str = setting("w2", one_of(*METRICS))  # the one that decides
    exact_w1: bool = setting(False, FLAG)  # score predicted class shares by their cumulative sums, off the grid
    alpha: float = setting(0.05, FRACTION)  # of intervals and Holm's correction
    bounds: bool = setting(True, FLAG)  # calibrate an error bound inside each mask, and count how often it holds

    label: str | None = _study(None, TEXT, "COLUMN", "Marks known bad cases. Also test whether wassprop finds them.")
    backtest: bool = _study(False, FLAG, None, "Also fit up to rolling dates, and score what follows.")
    backtest_dates: int = setting(4, whole(1, 50))
    alert_rate: float = _study(AlertOptions.alert_rate, FRACTION, "SHARE", "The backtest counts alerts at this rate.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not set(self.methods) & set(GRAPH_METHODS):
            raise WasspropError("none of the methods uses a graph.", f"Add one of {', '.join(GRAPH_METHODS)}.")
        if self.needs_pot and self.log:
            raise WasspropError("sinkhorn and --by work on classes.", "Leave out --scale log.")
        if self.model.period and not self.backtest:
            raise WasspropError("totals are scored by the backtest.", "Add --backtest, or leave out --period.")
        if not self.fixed_graphs:
            raise WasspropError("a study needs a graph to compare learned ones with.", "Add one, such as --graph knn.")
        if self.samples > 1 and (self.sampling == "busiest" or self.sample_size == "all"):
            raise WasspropError(
                "repeated samples of the busiest accounts, or of all accounts, would all be the same.",
                'Leave out --samples, or use sampling = "stratified" with a sample size.',
            )

    def record(self) -> dict[str, Any]:
        """Every setting, as a protocol file states it."""
        own = {name: getattr(self, name) for name in self.options()}
        model = {name: getattr(self.model, name) for name in MODEL_OPTIONS}
        return own | model | {"classes": self.model.n_classes, "cuts": self.model.cuts or ()}

    @property
    def log(self) -> bool:
        return self.model.scale == "log"

    @property
    def unit(self) -> str:
        """What errors are measured in."""
        return "log amounts" if self.log else "classes"

    @property
    def fewest_amounts(self) -> int:
        """Of an account that may be sampled."""
        return max(self.model.min_amounts, self.min_transactions)

    @property
    def focus(self) -> float:
        """The rate that figures, pooled errors and the audit are about."""
        return min(self.rates, key=lambda rate: abs(rate - self.focus_rate))

    @property
    def tail_percentile(self) -> float:
        """The percentile that the backtest's figure follows."""
        return min(self.model.percentiles, key=lambda percentile: abs(percentile - 95))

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
    def model_graph(self) -> str:
        """The graph of the models that forecast."""
        return (*self.learned_graphs, "auto")[0]

    @property
    def needs_pot(self) -> bool:
        return "sinkhorn" in self.methods or bool(self.model.by)

    @property
    def mask_kind(self) -> str:
        return self.mask.partition(":")[0]

    @property
    def mask_column(self) -> str:
        return self.mask.partition(":")[2]
