"""The charts of one payment's explanation: its comparable payments, and the forecast that they make."""

import math
from typing import Any

import numpy as np

from wassprop.arrays import FloatArray
from wassprop.learning.distribution import Components, Distribution
from wassprop.payments.explanation import PaymentDerivation
from wassprop.report.charts import Axis, Chart, Plane, day_number
from wassprop.spelling import RAREST, counted, one_in, short

_CURVE_POINTS = 400


def forecast(derivation: PaymentDerivation, payments: list[dict[str, Any]]) -> list[Chart]:
    """Both on one axis of amounts. `payments` are the comparable ones, heaviest first."""
    answer = derivation.answer
    amounts = [answer[name] for name in ("amount", *derivation.levels) if answer[name] is not None]
    y = Axis.of_amounts(amounts + [row["amount"] for row in payments])
    return [_comparables(derivation, payments, y), _rarities(derivation, y)]


def _comparables(derivation: PaymentDerivation, payments: list[dict[str, Any]], y: Axis) -> Chart:
    answer = derivation.answer
    if all(row.get("time") for row in (answer, *payments)):
        here, *places = (day_number(row["time"].isoformat()) for row in (answer, *payments))
        x = Axis.of_days([here, *places])
    else:
        here, *places = map(float, range(len(payments) + 1))
        ticks = [(1, "heaviest"), (len(places), "lightest")] if len(places) > 1 else []
        x = Axis(-0.03 * len(places), 1.03 * len(places), ticks)
    plane = Plane(x, y)
    marks = [
        plane.bubble("blue" if row["account"] == answer["account"] else "gray", (place, row["amount"]), row["weight"])
        for place, row in zip(places, payments, strict=True)
    ]
    marks.append(plane.dashes("ink", [(here, answer[name]) for name in derivation.levels]))
    if answer["amount"] is not None:
        marks.append(plane.dots("red wide", [(here, answer["amount"])]))
    alt = f"This payment and its percentiles, beside {counted(len(payments), 'comparable payment')}"
    return Chart(alt, plane, marks, "Comparable payments, sized by weight")


def _rarities(derivation: PaymentDerivation, y: Axis) -> Chart:
    """Chances go on a log scale, since an alert lies far out in the tail."""
    answer, title = derivation.answer, "The chance of at least each amount"
    percentiles = [(min(1 / (1 - level), RAREST), answer[name]) for name, level in derivation.levels.items()]
    paid = [] if answer["amount"] is None else [(1 / max(answer["chance"], 1 / RAREST), answer["amount"])]
    decades = max(math.ceil(math.log10(rarity)) for rarity, _ in [(1000, 0), *percentiles, *paid])
    step = math.ceil(decades / 3)
    rarities = [10.0**power for power in range(0, decades + step, step)]
    ticks = [(rarity, f"1 in {short(rarity)}" if rarity > 1 else "all") for rarity in rarities]
    plane = Plane(Axis(1, rarities[-1], ticks, log=True), y)

    amounts = np.geomspace(y.low, y.high, _CURVE_POINTS)
    points = zip(1 / _chances(derivation, amounts), amounts, strict=True)
    curve = [(rarity, amount) for rarity, amount in points if rarity <= rarities[-1]]
    marks = [plane.line("gray", curve), plane.dashes("ink", percentiles)]
    if not paid:
        return Chart(title, plane, marks, title)
    marks += [plane.level("red dashed", answer["amount"]), plane.dots("red wide", paid)]
    return Chart(f"{title}, which for this payment is {one_in(answer['chance'])}", plane, marks, title)


def _chances(derivation: PaymentDerivation, amounts: FloatArray) -> FloatArray:
    """From the mixture that scored the payment, put together again from its listed components."""
    weight, center, width, repeat, paid = (
        derivation.comparables[name].to_numpy()[:, None] for name in ("weight", "center", "width", "repeat", "amount")
    )
    parts = Components(weight, np.log(center), width, repeat, np.log(paid))
    mixture = Distribution(parts, np.zeros(1), np.log([derivation.ceiling]), paid)
    return mixture.take(np.zeros(len(amounts), dtype=int)).chance(amounts)
