"""The network's inputs, made by one function for training, validation and every kind of use.

Payments run along the last axis of every array, which is what NumPy is quickest at.
"""

from dataclasses import dataclass

import numpy as np

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.codes import LETTER_BITS, STEM_LETTERS
from wassprop.history.pools import BOTH, COUNTERPARTY, DAY_MINUTES, EVERYONE, KIND, SLOTS, Keys, shrunk
from wassprop.payments.search import MARKET_POOLS, OWN_POOLS, PaymentSearch, Side
from wassprop.profiles import attribute_quantiles

POOLS = (*OWN_POOLS, *MARKET_POOLS)
TRAITS = (
    *("amount", "distance", "excess", "gap", "level", "ties", "shared_amount", "age", "later", "rank"),
    *("month_phase", "week_phase", "day_phase", "name", "same_counterparty", "same_kind"),
)
"""What the network reads of each comparable payment."""

OWN, MARKET = slice(-len(MARKET_POOLS)), slice(-len(MARKET_POOLS), None)
"""Each side's part of an array of pools, from which the own pools may be missing."""

_BY_NAME = ("own_counterparty", COUNTERPARTY)  # these are filled up with counterparties of similar names
_SUMMED = (*OWN_POOLS, "own_channel", BOTH, COUNTERPARTY, KIND)
_WIDE_TO_NARROW = (EVERYONE, KIND, COUNTERPARTY, BOTH, "own_counterparty")
_LEAST_SPREAD = 0.02
_NAME_LETTERS = 8  # names that share so many are alike in full

Named = dict[str, FloatArray]


@dataclass(frozen=True)
class PaymentInputs:
    """Log amounts are relative to the currency's median. Comparable payments are (pools, SLOTS, n)."""

    columns: FloatArray  # (names, n)
    traits: FloatArray  # (pools, TRAITS, SLOTS, n)
    logs: FloatArray
    gap: FloatArray  # how much more the asked payment should be, for its counterparty and payer
    present: BoolArray
    center: FloatArray  # a first guess at the log amount, and at its standard deviation
    spread: FloatArray


@dataclass(frozen=True)
class Nearest:
    """The comparable payments of some asked ones, (pools, SLOTS, n)."""

    found: IntArray  # the row of its side's timeline, or -1
    matching: BoolArray  # whether it is of the asked payment's own group
    logs: FloatArray
    usual: FloatArray
    level: FloatArray
    traits: FloatArray  # (pools, TRAITS, SLOTS, n), of which those are filled that need no amount

    @classmethod
    def of(cls, search: PaymentSearch, rows: IntArray | slice, *, own: bool) -> "Nearest":
        """Rows whose accounts have no history need no `own` pools, which is half of the work."""
        keys, sides = search.keys.take(rows), [(search.own, OWN)] * own + [(search.market, MARKET)]
        shape = (len(POOLS if own else MARKET_POOLS), SLOTS, len(keys.minute))
        columns, traits = np.empty((3, *shape), np.float32), np.empty((shape[0], len(TRAITS), *shape[1:]), np.float32)
        nearest = cls(np.empty(shape, np.int64), np.empty(shape, bool), *columns, traits=traits)  # type: ignore[misc]
        for side, part in sides:
            nearest._take(side, rows, part)
            _compare(side.comparables.timeline.keys, keys, nearest.found[part], _by_trait(traits[part]))
        return nearest

    def _take(self, side: Side, rows: IntArray | slice, part: slice) -> None:
        found, matching, rank = self.found[part], self.matching[part], _by_trait(self.traits[part])["rank"]
        source = side.comparables
        for at, (pool, middle) in enumerate(side.middles.items()):
            near, matching[at], apart = source.pools[pool].nearest(side.groups[pool][rows], middle[rows])
            allowed = source.timeline.scope.take(near) == side.scope[rows] if pool in _BY_NAME else matching[at]
            found[at], rank[at] = np.where(allowed, near, -1), apart / SLOTS
        for column, out in ((source.logs, self.logs), (source.usual, self.usual), (source.level, self.level)):
            column.take(found, out=out[part], mode="wrap")


def payment_inputs(
    search: PaymentSearch, rows: IntArray | slice, nearest: Nearest
) -> tuple[PaymentInputs, tuple[str, ...]]:
    """The inputs for some asked rows, and the names of their columns."""
    usual, level = search.usual[rows], search.level[rows]
    summaries = {pool: side.summary(pool, rows) for side in (search.own, search.market) for pool in side.groups}
    center, spread = _first_guess(summaries, usual + level)
    present, gap = nearest.found >= 0, (usual + level) - (nearest.usual + nearest.level)
    weight = nearest.matching / np.maximum(nearest.matching.sum(axis=1, keepdims=True, dtype=np.float32), 1)

    trait = _by_trait(nearest.traits)
    scatter = _amount_traits(nearest, weight, gap, center, spread, level)
    _ties(np.where(present, nearest.logs, np.nan), trait)
    np.multiply(nearest.traits, present[:, None], out=nearest.traits)

    named = {"center": center, "spread": np.log(spread), "usual": usual, "level": level}
    named["level_in_spreads"] = np.arcsinh(level / spread)
    named |= {name: values[rows] for name, values in search.facts.items()}
    named |= _calendar(search.keys.minute[rows])
    named |= _pool_summaries(summaries, center, spread)
    named |= _nearby(trait, weight, np.arcsinh(4 * scatter / spread))
    named |= zip(attribute_quantiles.NAMES, search.attributes.take(search.own.scope[rows], axis=0).T, strict=False)
    columns = np.array(list(named.values()), dtype=np.float32)
    return PaymentInputs(columns, nearest.traits, nearest.logs, gap, present, center, spread), tuple(named)


def _by_trait(traits: FloatArray) -> Named:
    return dict(zip(TRAITS, traits.swapaxes(0, 1), strict=True))


def _total(weight: FloatArray, values: FloatArray) -> FloatArray:
    return np.einsum("psn,psn->pn", weight, values)


def _first_guess(summaries: Named, usual: FloatArray) -> tuple[FloatArray, FloatArray]:
    variance: FloatArray = np.ones_like(usual)
    for pool in _WIDE_TO_NARROW:
        count, _, within = summaries[pool][:3]
        variance = shrunk(np.maximum(count - 1, 0), within, variance, 2)
    # In a very small market the pools are all the same few payments, and seem to say more than they do.
    variance += 1 / np.maximum(summaries[EVERYONE][0], 1)
    count, mean = summaries["own_counterparty"][:2]
    return shrunk(count, mean, usual, 1), np.sqrt(variance) + _LEAST_SPREAD


def _compare(theirs: Keys, asked: Keys, found: IntArray, trait: Named) -> None:
    """Fill in the traits of time and of name."""
    days = (theirs.minute.take(found) - asked.minute).astype(np.float32) * (1 / DAY_MINUTES)
    np.greater(days, 0, out=trait["later"])
    np.multiply(np.log(np.abs(days) + 0.02), 0.25, out=trait["age"])
    for name, turns in (("day_phase", days), ("week_phase", days * (1 / 7))):
        np.subtract(1, 4 * np.abs(turns - np.rint(turns)), out=trait[name])
    apart = np.abs(theirs.day_of_month.take(found) - asked.day_of_month)
    np.divide(1, np.minimum(apart, 31 - apart) + np.float32(1), out=trait["month_phase"])
    differing = (theirs.stem.take(found) ^ asked.stem) >> LETTER_BITS * (STEM_LETTERS - _NAME_LETTERS)
    differing_bits = np.log2(np.abs(differing.astype(np.float32)) + 1)
    np.subtract(1, differing_bits * (1 / (LETTER_BITS * _NAME_LETTERS)), out=trait["name"])
    np.equal(theirs.counterparty.take(found), asked.counterparty, out=trait["same_counterparty"])
    np.equal(theirs.kind.take(found), asked.kind, out=trait["same_kind"])


def _amount_traits(
    nearest: Nearest, weight: FloatArray, gap: FloatArray, center: FloatArray, spread: FloatArray, level: FloatArray
) -> FloatArray:
    """Fill in the traits that set each amount against the first guess. Gives the scatter of each pool's amounts."""
    trait, unit = _by_trait(nearest.traits), 1 / spread
    distance = np.abs(nearest.logs - _total(weight, nearest.logs)[:, None])
    scatter = _total(weight, distance)
    np.arcsinh((nearest.logs - center) * unit, out=trait["amount"])
    np.tanh(distance / (2 * scatter + 0.01)[:, None], out=trait["distance"])
    np.arcsinh((nearest.logs - nearest.usual - level) * unit, out=trait["excess"])
    np.arcsinh(gap * unit, out=trait["gap"])
    np.tanh(np.abs(nearest.level - level) * (2 * unit), out=trait["level"])
    return scatter


def _ties(logs: FloatArray, trait: Named) -> None:
    """How often each amount recurs in its own pool, and among the payments to that counterparty on the other side."""
    within = (logs[:, None] == logs[:, :, None]).view(np.uint8).sum(axis=1, dtype=np.uint8)
    np.log(np.maximum(within, 1), out=trait["ties"], dtype=np.float32)
    if len(logs) < len(POOLS):
        trait["shared_amount"][:] = 0
        return
    for part, other in ((OWN, COUNTERPARTY), (MARKET, "own_counterparty")):
        across = (logs[part, None] == logs[POOLS.index(other), :, None]).view(np.uint8).sum(axis=1, dtype=np.uint8)
        np.sqrt(across, out=trait["shared_amount"][part], dtype=np.float32)


def _calendar(minute: IntArray) -> Named:
    days = minute / DAY_MINUTES
    turns = {"hour": days % 1, "weekday": days // 1 % 7 / 7}
    waves = (("sine", np.sin), ("cosine", np.cos))
    return {f"{name}_{wave}": of((2 * np.pi * turn).astype("f4")) for name, turn in turns.items() for wave, of in waves}


def _pool_summaries(summaries: Named, center: FloatArray, spread: FloatArray) -> Named:
    """The whole market's figures are left out: they would tell training masks apart, and teach their drift by heart."""
    count, mean, variance, least, greatest = np.stack([summaries[pool] for pool in _SUMMED], axis=1)
    figures = {"count": np.log1p(count), "absent": count == 0, "spread": np.arcsinh(np.sqrt(variance) / spread)}
    for name, logs in (("mean", mean), ("least", least), ("greatest", greatest)):
        figures[name] = np.arcsinh((logs - center) / spread) * (count > 0)
    return _for_each_pool(figures, _SUMMED)


def _nearby(trait: Named, weight: FloatArray, scatter: FloatArray) -> Named:
    """Each pool's comparable payments in a few figures, which are zero for a pool that was left out."""
    close = weight * np.exp(-3 * trait["age"])
    close /= close.sum(axis=1, keepdims=True) + 1e-9
    figures = {"near_mean": _total(weight, trait["amount"]), "near_scatter": scatter}
    figures |= {f"near_{name}": _total(weight, trait[name]) for name in ("excess", "ties", "same_kind")}
    figures |= {f"nearest_{name}": _total(close, trait[name]) for name in ("amount", "excess", "age")}
    figures["later"] = _total(weight, trait["later"])
    left_out = np.zeros((len(POOLS) - len(weight), weight.shape[-1]), np.float32)
    return _for_each_pool({name: np.concatenate([left_out, values]) for name, values in figures.items()}, POOLS)


def _for_each_pool(figures: Named, pools: tuple[str, ...]) -> Named:
    return {f"{pool}_{name}": row for name, rows in figures.items() for pool, row in zip(pools, rows, strict=True)}
