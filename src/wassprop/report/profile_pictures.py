"""The charts of one account's explanation: its heaviest peers, and the answer that they lead to."""

import numpy as np

from wassprop.arrays import FloatArray
from wassprop.model.explanation import Derivation
from wassprop.report.charts import SHARES, Axis, Chart, Plane, Point, by_share
from wassprop.spelling import money, shortened
from wassprop.transport.quantiles import GRID

_DRAWN_PEERS = 30


def lending(derivation: Derivation) -> list[Chart]:
    """As profiles and, where there are amounts, in money."""
    return [_profiles(derivation), *([] if derivation.edges is None else [_in_money(derivation, derivation.edges)])]


def _profiles(derivation: Derivation) -> Chart:
    curves = [("gray faint", peer) for peer in derivation.peers["profile"][:_DRAWN_PEERS].to_pylist()]
    curves += [] if derivation.own_profile is None else [("orange wide", derivation.own_profile)]
    curves += [("blue", derivation.answer["profile"])]
    curves = [(color, np.exp(curve) if derivation.log else curve) for color, curve in curves]
    values = [value for _, curve in curves for value in curve]
    plane = Plane(SHARES, Axis.of_amounts(values) if derivation.log else Axis.of_classes(values))
    marks = [plane.line(color, by_share(curve)) for color, curve in curves]
    title = "Profile, in amounts" if derivation.log else "Profile, in classes of amount"
    return Chart("The profiles of the heaviest peers, and the answer for this account", plane, marks, title)


def _in_money(derivation: Derivation, edges: FloatArray) -> Chart:
    answer, own = derivation.answer, derivation.own_amounts
    peers = [_paid(np.array(cdf), edges) for cdf in derivation.peers["cdf"][:_DRAWN_PEERS].to_pylist()]
    payments = by_share(np.quantile(own, GRID) if len(own) > GRID.size else np.sort(own))
    percentiles = [(float(name[1:]) / 100, answer[name]) for name in derivation.percentiles]
    plane = Plane(SHARES, Axis.of_amounts(amount for each in (*peers, payments, percentiles) for _, amount in each))
    marks = [plane.line("gray faint", peer) for peer in peers]
    marks += [plane.dots("orange", payments), plane.dots("blue wide", percentiles)]
    title = f"Payments, in {shortened(answer.get('currency') or 'money', 20)}"
    listed = "".join(f", {name} is {money(answer[name])}" for name in derivation.percentiles)
    return Chart(title + listed, plane, marks, title)


def _paid(cdf: FloatArray, edges: FloatArray) -> list[Point]:
    """A peer's CDF at the inner edges, from the last below its smallest payment to the first above its largest."""
    within = (np.r_[cdf[1:], 1] > 0) & (np.r_[0, cdf[:-1]] < 1)
    return list(zip(cdf[within], edges[1:-1][within], strict=True))
