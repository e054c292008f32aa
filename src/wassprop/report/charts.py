"""Small charts as plain SVG, which `macros.html` draws. They take no time to load, and their text keeps its size."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

from wassprop.spelling import percent, short

Point = tuple[float, float]

_EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Mark:
    classes: str
    outline: str  # an SVG path, in a box of 1,000 by 1,000
    width: float | None = None  # in pixels, where the classes do not set it


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    log: bool = False

    def at(self, value: float) -> float:
        """From 0 at the low end to 1 at the high one."""
        low, high, value = (math.log(each) if self.log else each for each in (self.low, self.high, value))
        return (value - low) / (high - low) if high > low else 0.5

    @classmethod
    def of_amounts(cls, amounts: Iterable[float], most_steps: int = 5) -> "Axis":
        """Whole decades, on a log scale."""
        logs = [math.log10(amount) for amount in amounts]
        low, high = math.floor(min(logs) - 0.01), math.ceil(max(logs) + 0.01)
        powers = range(low, high + 1, math.ceil((high - low) / most_steps))
        return cls(10.0**low, 10.0**high, [(10.0**power, short(10.0**power)) for power in powers], log=True)

    @classmethod
    def of_classes(cls, values: Sequence[float]) -> "Axis":
        low, high = math.floor(min(values)), math.ceil(max(values))
        return cls(low - 0.1, high + 0.1, [(k, str(k)) for k in range(low, high + 1, math.ceil((high - low + 1) / 6))])

    @classmethod
    def from_zero(cls, most: float) -> "Axis":
        unit = 10.0 ** math.floor(math.log10(max(most, 3) / 3))
        step = next(unit * multiple for multiple in (1, 2, 5, 10) if most <= 3 * unit * multiple)
        ticks = [step * place for place in range(max(math.ceil(most / step), 1) + 1)]
        return cls(0, ticks[-1], [(tick, short(tick)) for tick in ticks])

    @classmethod
    def of_days(cls, days: Sequence[float]) -> "Axis":
        """Of `day_number`s, with the dates of the first and the last."""
        first, last = min(days), max(days)
        margin = 0.03 * (last - first)
        dates = {(_EPOCH + timedelta(day)).date().isoformat(): day for day in (first, last)}
        return cls(first - margin, last + margin, [(day, date) for date, day in dates.items()])


SHARES = Axis(0, 1, [(share, percent(share)) for share in (0, 0.5, 1)])


def by_share(ascending: Collection[float]) -> list[Point]:
    """Each value at the middle of its share, for the axis `SHARES`."""
    return [((at + 0.5) / len(ascending), value) for at, value in enumerate(ascending)]


def day_number(moment: str) -> float:
    return (datetime.fromisoformat(moment) - _EPOCH) / timedelta(1)


@dataclass(frozen=True)
class Plane:
    """Makes marks from values on two axes."""

    x: Axis
    y: Axis

    def dots(self, color: str, points: Iterable[Point]) -> Mark:
        """Each is the round end of a line without length, which stays round however the box is stretched."""
        return Mark(f"dots {color}", "".join(dict.fromkeys(f"M{self._place(point)}h.01" for point in points)))

    def bubble(self, color: str, point: Point, weight: float) -> Mark:
        """A dot whose area grows with a weight from 0 to 1."""
        return replace(self.dots(f"{color} bubble", [point]), width=round(math.sqrt(16 + 900 * weight), 1))

    def dashes(self, color: str, points: Iterable[Point]) -> Mark:
        return Mark(f"line {color}", "".join(f"M{self._place(point)}m-20 0h40" for point in points))

    def line(self, color: str, points: Iterable[Point]) -> Mark:
        outline = "L".join(place for place, _ in groupby(map(self._place, points)))
        return Mark(f"line {color}", outline and f"M{outline}")

    def level(self, color: str, height: float) -> Mark:
        return self.line(color, [(self.x.low, height), (self.x.high, height)])

    def bars(self, color: str, bars: Iterable[tuple[float, float, float]]) -> Mark:
        """Each from its left to its right, and from the bottom to its height."""
        corners = ([(left, self.y.low), (left, top), (right, top), (right, self.y.low)] for left, right, top in bars)
        return Mark(f"bars {color}", "".join(f"M{'L'.join(map(self._place, bar))}z" for bar in corners))

    def _place(self, point: Point) -> str:
        return f"{1000 * self.x.at(point[0]):.0f} {1000 - 1000 * self.y.at(point[1]):.0f}"


@dataclass(frozen=True)
class Chart:
    alt: str  # what it shows, for a reader who cannot see it
    plane: Plane
    marks: Sequence[Mark]
    title: str = ""
