"""The inputs of the limits, made by one function for training and every kind of use. Accounts are the last axis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.clock import DAY
from wassprop.history.codes import numbered
from wassprop.history.market import Market
from wassprop.history.payments import Payments
from wassprop.history.pools import KIND, shrunk
from wassprop.limits.histories import LimitRules, OwnAmounts, later_amounts
from wassprop.limits.quantiles import half_window
from wassprop.profiles import attribute_quantiles
from wassprop.runs import changes, representatives

PARTS = (
    "latest",
    "recent",
    "all",
    "lognormal",
    "counterparties_scaled",
    "counterparties",
    "peers",
    "others",
    "attributes",
)
"""The estimates of a percentile that a limit blends.

The account's own, over three windows; a lognormal fitted to its amounts; what others pay its counterparties, scaled to
its own mean and as it is; what those counterparties' other payers pay anyone; what all others pay; and what
accounts with its attributes pay.
"""

COHORTS = ("established", "short", "blank", "new")
"""Accounts by how much they show: many amounts, a few, only rows, or nothing."""
ESTABLISHED = 20

_LEAST_SPREAD = 0.05
_SAME = 1e-6
_COMMON_KINDS = 16
_BOUNDED = 3  # with this many amounts expected beyond a level, the order statistics bound it


@dataclass(frozen=True)
class LimitInputs:
    """All amounts are logs."""

    names: tuple[str, ...]
    columns: FloatArray  # (names, accounts), with NaN for a gap; the attributes are last
    parts: FloatArray  # (PARTS, levels, accounts), with NaN for a gap; the blend fills in that of the attributes
    origin: FloatArray  # the median of the currency
    spread: FloatArray  # a first guess at the standard deviation
    amounts: FloatArray  # how many are visible
    forecast: FloatArray  # the share of the history that is forecasts of hidden payments
    cohort: IntArray  # a position in COHORTS
    extremes: FloatArray  # (2, accounts): the least and the greatest amount
    bounds: FloatArray  # (2, levels, accounts): the least and the greatest limit that the history allows

    @classmethod
    def joined(cls, parts: Sequence["LimitInputs"]) -> "LimitInputs":
        arrays = zip(*(list(vars(part).values())[1:] for part in parts), strict=True)
        return cls(parts[0].names, *(np.concatenate(values, axis=-1) for values in arrays))

    def take(self, accounts: IntArray | slice) -> "LimitInputs":
        names, *arrays = vars(self).values()
        return LimitInputs(names, *(array[..., accounts] for array in arrays))


@dataclass(frozen=True)
class _Borrowed:
    """What the market says of each account, and NaN without one. A summary is a mean, a deviation and quantiles."""

    origin: FloatArray
    typical: FloatArray  # the deviation of a typical account's log amounts
    known: FloatArray
    rise: FloatArray  # of all prices since its payments
    fixed: BoolArray  # whether every payment of its currency is the same, as a fee is
    counterparties: FloatArray
    peers: FloatArray
    others: FloatArray
    kinds: dict[str, FloatArray]  # its mix of the commonest kinds of payment

    @classmethod
    def nothing(cls, accounts: int, levels: int) -> "_Borrowed":
        gaps, summary = np.full(accounts, np.nan), np.full((2 + levels, accounts), np.nan)
        return cls(gaps, gaps, gaps, gaps, np.zeros(accounts, dtype=bool), summary, summary, summary, {})

    @classmethod
    def of(
        cls, payments: Payments, weight: FloatArray, market: Market, rules: LimitRules, now: IntArray | None
    ) -> "_Borrowed":
        prices, currency, groups = market.prices, market.currencies.find(payments.currency), market.locate(payments)
        found, levels = prices.histograms(payments, groups, weight), np.array(rules.levels)
        counterparties, peers, others = (
            prices.bins.summary(counts, currency, levels, half_window(levels, rules.smoothing))
            for counts in (found.counterparties, found.peers, found.others)
        )
        then = payments.total(weight * prices.index.at(currency.take(payments.owner), payments.time))
        rise = prices.index.at(currency, prices.index.ends[-1:] if now is None else now) - then / (
            payments.total(weight) + 1e-9
        )
        fixed = np.ptp(prices.bins.knots, axis=1).take(currency) < _SAME
        kinds = _mix_of_kinds(payments, np.append(prices.kind_ranks[:-1], _COMMON_KINDS).take(groups[KIND]))
        origin, typical = market.whole.medians.take(currency), prices.bins.spreads.take(currency)
        return cls(origin, typical, found.known, rise, fixed, counterparties, peers, others, kinds)


def limit_inputs(
    payments: Payments,
    rules: LimitRules,
    market: Market | None,
    attributes: FloatArray,
    outlines: FloatArray | None = None,
    now: IntArray | None = None,
) -> LimitInputs:
    """`outlines` are as `OwnAmounts` takes them. Each account is seen at `now`, by default the market's last time."""
    later, levels = later_amounts(payments), np.array(rules.levels)
    own, borrowed = OwnAmounts.of(payments, later, outlines, rules), _Borrowed.nothing(payments.n_accounts, len(levels))
    if market is not None:
        borrowed = _Borrowed.of(payments, np.exp2(later * (-1 / rules.half_lives[1])), market, rules, now)
    counterparties, others = borrowed.counterparties, borrowed.others

    lognormal, deviation = _lognormal(own, borrowed.typical, rules)
    center = _filled(own.means[1], counterparties[0], others[0])
    spread = _filled(deviation, counterparties[1], others[1], rules.prior_spread) + _LEAST_SPREAD
    amounts = own.visible + rules.prior_amounts * own.forecast
    scaled = counterparties[2:] + (own.means[1] - counterparties[0]) * (amounts / (amounts + 1))
    quantiles = [summary[2:] for summary in (counterparties, borrowed.peers, others)]
    parts = np.stack([*own.quantiles, lognormal, scaled, *quantiles, np.full_like(scaled, np.nan)])

    named = _shape(own, borrowed, parts, center, spread) | _activity(payments) | borrowed.kinds
    named |= zip(attribute_quantiles.NAMES, attributes.T, strict=False)
    bounds, differing = _bounds(own, rules), np.abs(payments.logs - borrowed.origin.take(payments.owner)) > _SAME
    fixed = borrowed.fixed & (payments.total(differing) == 0)
    bounds[..., fixed] = borrowed.origin[fixed]
    return LimitInputs(
        names=tuple(named),
        columns=np.array(list(named.values()), dtype=np.float32),
        parts=parts,
        origin=borrowed.origin,
        spread=spread,
        amounts=own.visible,
        forecast=own.forecast,
        cohort=np.select([own.visible >= ESTABLISHED, own.visible > 0, payments.counts > 0], [0, 1, 2], 3),
        extremes=own.extremes,
        bounds=bounds,
    )


def _lognormal(own: OwnAmounts, typical: FloatArray, rules: LimitRules) -> tuple[FloatArray, FloatArray]:
    """The quantiles of a lognormal fitted to the recent amounts, and its deviation, drawn toward a `typical` one."""
    freedom = np.maximum(own.visible - 1, 0) + ESTABLISHED * own.forecast
    variance = own.deviations[1] ** 2 * (1 + (1 - own.forecast) / np.maximum(own.visible - 1, 1))
    deviation = np.sqrt(shrunk(freedom, variance, _filled(typical, rules.prior_spread) ** 2, rules.prior_amounts))
    return own.means[1] + ndtri(rules.levels)[:, None] * deviation * np.sqrt(1 + 1 / (1 + freedom)), deviation


def _shape(
    own: OwnAmounts, borrowed: _Borrowed, parts: FloatArray, center: FloatArray, spread: FloatArray
) -> dict[str, FloatArray]:
    """The amounts, own and borrowed, set against the first guess."""

    def relative(logs: FloatArray) -> FloatArray:
        return np.arcsinh(((logs - center) / spread).astype(np.float32))

    named = {
        "amounts": np.log1p(own.visible),
        "few_amounts": 1 / np.sqrt(1 + own.visible),
        "forecast_share": own.forecast,
        "center": center - borrowed.origin,
        "spread": np.log(spread),
        "least": relative(own.extremes[0]),
        "greatest": relative(own.extremes[1]),
        "latest_mean": relative(own.means[0]),
        "all_mean": relative(own.means[2]),
        "latest_deviation": own.deviations[0] / spread,
        "all_deviation": own.deviations[2] / spread,
        "counterparties_mean": relative(borrowed.counterparties[0]),
        "counterparties_deviation": np.arcsinh(borrowed.counterparties[1] / spread),
        "counterparties_known": borrowed.known,
        "peers_mean": relative(borrowed.peers[0]),
        "peers_deviation": np.arcsinh(borrowed.peers[1] / spread),
        "market_rise": np.arcsinh(10 * borrowed.rise / spread),
    }
    for part in ("latest", "recent", "all", "counterparties", "peers"):
        quantiles = parts[PARTS.index(part)]
        named |= {f"{part}_lowest": relative(quantiles[0]), f"{part}_highest": relative(quantiles[-1])}
    return named


def _activity(payments: Payments) -> dict[str, FloatArray]:
    """What an account's rows say without their amounts."""
    rows, cells, (first, last) = np.log1p(payments.counts), payments.cells.row, payments.span
    payer = payments.owner.take(cells)
    payees = np.bincount(
        payer[representatives(numbered(payer, payments.counterparty.take(cells)))], minlength=len(rows)
    )
    return {
        "no_rows": 1.0 * (payments.counts == 0),
        "rows": rows,
        "rows_at_once": rows - np.log1p(payments.total(changes(payments.owner, payments.time))),
        "rows_per_counterparty": rows - np.log1p(payees),
        "span": np.log1p((last - first) / (30 * DAY)),
    }


def _mix_of_kinds(payments: Payments, rank: IntArray) -> dict[str, FloatArray]:
    """The root of each common kind's share of an account's rows, from the `rank` of each cell's kind."""
    cells, width = payments.cells, _COMMON_KINDS + 1
    place = payments.owner.take(cells.row) * width + np.minimum(rank, _COMMON_KINDS)
    counts = np.bincount(place, np.bincount(cells.of_row), payments.n_accounts * width).reshape(-1, width).T
    return {f"kind_{at + 1}": np.sqrt(counts[at] / np.maximum(payments.counts, 1)) for at in range(_COMMON_KINDS)}


def _bounds(own: OwnAmounts, rules: LimitRules) -> FloatArray:
    """The order statistics, with room beyond them where too few amounts lie past a level, unless all are alike."""
    levels, count = np.array(rules.levels)[:, None], np.maximum(own.visible, 1)
    varied = rules.room * np.minimum(2 * own.deviations[2] + 1 / count, 1)
    below, above = (varied * np.maximum(1 / (count * tail) - 1 / _BOUNDED, 0) for tail in (levels, 1 - levels))
    seen = own.visible > 0
    return np.stack([np.where(seen, own.bounds[0] - below, -np.inf), np.where(seen, own.bounds[1] + above, np.inf)])


def _filled(values: FloatArray, *others: FloatArray | float) -> FloatArray:
    for other in others:
        values = np.where(np.isnan(values), other, values)
    return values
