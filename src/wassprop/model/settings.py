"""The options that shape a model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real

from wassprop.errors import WasspropError

MOST_CLASSES = 64
_CHOICES = {
    "graph": ("auto", "learned", "knn", "full", "mst", "none"),
    "features": ("all", "core"),
    "scale": ("class", "log"),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Named as on the command line. A list may also be given as text with commas."""

    graph: str = "auto"
    features: str = "all"
    classes: int | None = None  # four, unless `cuts` or `shares` say otherwise
    cuts: Sequence[float] | None = None
    scale: str = "class"
    shares: Sequence[str] = ()
    min_amounts: int = 20
    confidence: float = 0.9
    percentiles: Sequence[float] = (50, 85, 95, 99)
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            self._require(name, getattr(self, name) in choices, f"one of {', '.join(choices)}")
        object.__setattr__(self, "shares", tuple(str(name).strip() for name in _items(self.shares)))
        object.__setattr__(self, "percentiles", tuple(sorted(set(self._numbers("percentiles")))))
        self._require("percentiles", all(0 < level < 100 for level in self.percentiles), "between 0 and 100")
        self._require("percentiles", all(float(f"{p:g}") == p for p in self.percentiles), "of at most six digits")
        if self.cuts is not None:
            object.__setattr__(self, "cuts", cuts := self._numbers("cuts"))
            self._require("cuts", cuts[0] > 0 and list(cuts) == sorted(set(cuts)), "positive and ascending")
        for name, least in (("classes", 2), ("min_amounts", 1), ("seed", 0)):
            value = getattr(self, name)
            whole = isinstance(value, Integral) and least <= int(value) < 2**53
            self._require(name, whole or (name, value) == ("classes", None), f"a whole number of at least {least}")
            object.__setattr__(self, name, value and int(value))
        self._require("confidence", isinstance(self.confidence, Real) and 0 < self.confidence < 1, "between 0 and 1")
        object.__setattr__(self, "confidence", float(self.confidence))
        if self.classes is not None and self.classes != self.n_classes:
            raise WasspropError(f"--classes is {self.classes}, but --cuts or --shares make {self.n_classes} classes.")
        if self.n_classes > MOST_CLASSES:
            raise WasspropError(
                f"{self.n_classes:,} classes are asked for, and the limit is {MOST_CLASSES}.",
                "For a finer support use --scale log.",
            )
        if self.shares:
            self._require("shares", 1 < len(set(self.shares)) == len(self.shares), "two or more different columns")
            if self.cuts is not None or self.scale == "log":
                raise WasspropError("--shares has no amounts, so neither --cuts nor --scale log applies.")

    @property
    def n_classes(self) -> int:
        return len(self.shares) or (len(self.cuts) + 1 if self.cuts is not None else self.classes or 4)

    @property
    def percentile_names(self) -> list[str]:
        return [f"p{level:g}" for level in self.percentiles]

    def _numbers(self, name: str) -> tuple[float, ...]:
        try:
            numbers = tuple(float(item) for item in _items(getattr(self, name)))
        except (TypeError, ValueError):
            numbers = ()
        self._require(name, bool(numbers) and all(map(math.isfinite, numbers)), "numbers with commas between them")
        return numbers

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise WasspropError(f"--{name.replace('_', '-')} must be {rule}, not {getattr(self, name)!r}.")


def _items(value: object) -> list[str]:
    if isinstance(value, str):
        return value.split(",")
    return list(value) if hasattr(value, "__iter__") else [str(value)]
