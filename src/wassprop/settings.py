"""The options that shape a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from wassprop.errors import WasspropError
from wassprop.options import FRACTION, POSITIVE, Options, Rule, number, one_of, option, several, whole, with_commas

MOST_CLASSES = 64

_GRAPHS = one_of("auto", "learned", "knn", "full", "mst", "none")
_CUTS = replace(
    with_commas(POSITIVE),
    wording="positive and ascending numbers with commas between them",
    holds=lambda cuts: cuts and list(cuts) == sorted(set(cuts)),
)
# A percentile names a column, and that name holds six digits.
_LEVEL = number("between 0 and 100, of at most six digits", lambda p: 0 < p < 100 and float(f"{p:g}") == p)
_PERCENTILES = with_commas(_LEVEL, form=lambda levels: sorted(set(levels)))
_COLUMNS = replace(
    with_commas(Rule("a column", convert=str.strip)),
    wording="two or more different columns",
    holds=lambda names: len(set(names)) == len(names) != 1,
)
_GROUPS = several(Rule("a column", convert=str.strip), least=0, form=dict.fromkeys)

_profile, _model = partial(option, "Profiles"), partial(option, "Model")


@dataclass(frozen=True, kw_only=True)
class Settings(Options):
    classes: int | None = _profile(None, whole(2), "K", "Classes of amounts, cut at quantiles. The default is 4.")
    cuts: Sequence[float] | None = _profile(None, _CUTS, "A,B,C", "Amounts at which classes end, not quantiles.")
    scale: str = _profile("class", one_of("class", "log"), "SCALE", "Profiles in classes (class) or log amounts (log).")
    percentiles: Sequence[float] = _profile((50.0, 85.0, 95.0, 99.0), _PERCENTILES, "A,B,C", "Percentiles in money.")
    shares: Sequence[str] = _profile(
        (), _COLUMNS, "A,B,C", "Without transactions: a histogram's columns in --accounts."
    )

    period: str | None = _profile(
        None, one_of("day", "week", "month"), "PERIOD", "Also forecast each account's total for a day, week or month."
    )
    by: Sequence[str] = _profile(
        (), _GROUPS, "COLUMN", "Also give profiles by channel, a context, hour, weekday or month. Repeat to cross them."
    )

    graph: str = _model("auto", _GRAPHS, "GRAPH", "learned, knn, full, mst, none, or auto: the best on held-out data.")
    features: str = _model("all", one_of("all", "core"), "SET", "all, or core: the papers' three counts.")
    min_amounts: int = _model(20, whole(1), "N", "Amounts that make an account observed.")
    confidence: float = _model(0.9, FRACTION, "LEVEL", "How often bounds should hold.")
    seed: int = _model(0, whole(0), "N", "Seed of every random choice.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.classes is not None and self.classes != self.n_classes:
            raise WasspropError(f"--classes is {self.classes}, but --cuts or --shares make {self.n_classes} classes.")
        if self.n_classes > MOST_CLASSES:
            raise WasspropError(
                f"{self.n_classes:,} classes are asked for, and the limit is {MOST_CLASSES}.",
                "For a finer support use --scale log.",
            )
        if self.shares and (self.cuts is not None or self.scale == "log"):
            raise WasspropError("--shares has no amounts, so neither --cuts nor --scale log applies.")
        if self.shares and (self.period or self.by):
            raise WasspropError("--shares has no payments, so neither --period nor --by applies.")

    @property
    def n_classes(self) -> int:
        return len(self.shares) or (len(self.cuts) + 1 if self.cuts is not None else self.classes or 4)

    @property
    def levels(self) -> list[float]:
        return [percentile / 100 for percentile in self.percentiles]

    @property
    def percentile_names(self) -> list[str]:
        return [f"p{level:g}" for level in self.percentiles]

    @property
    def limit_names(self) -> list[str]:
        """Each percentile, and the ends of its interval."""
        return [name + end for name in self.percentile_names for end in ("", "_low", "_high")]

    @property
    def limit_name(self) -> str:
        return limit_name(self.percentiles)


def limit_name(percentiles: Sequence[float]) -> str:
    """The percentile that a report takes for an account's limit: the nearest to p95, at which most are set."""
    return f"p{min(percentiles, key=lambda level: (abs(level - 95), -level)):g}"


@dataclass(frozen=True, kw_only=True)
class AlertOptions(Options):
    alert_rate: float = option("Options", 0.005, FRACTION, "SHARE", "List the payments whose chance is under this.")
    min_excess: float | None = option(
        "Options", None, POSITIVE, "AMOUNT", "List no alert that is over its limit by less than this."
    )
