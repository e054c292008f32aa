"""Whether wassprop helps to find the cases, in plain sentences."""

from wassprop.spelling import counted
from wassprop.study.detection import ALL_HIDDEN, HISTORY_HIDDEN, VISIBLE, Detection
from wassprop.study.detection_rankings import CHANCE, COMBINED, MODEL, OWN_HISTORY
from wassprop.study.summaries import Row


def verdict(detection: Detection) -> list[str]:
    rows = {row["method"]: row for row in detection.rows}
    first = rows[COMBINED]
    found = [
        f'"{detection.label}" marks {counted(first["cases"], "case")} among the '
        f"{counted(first['ranked'], detection.unit)} that were ranked."
    ]
    if first["beats_random"] is None:
        return [*found, f"With cases in {counted(first['accounts_with_cases'], 'account')}, that is too few to tell."]
    if not any(row["beats_random"] for row in rows.values()):
        return [*found, "No ranking beats a random order, and wassprop adds nothing."]
    effect = {
        1: "wassprop helps: its columns lift a boosted model",
        0: "wassprop adds nothing that this data can show to a boosted model",
        -1: "wassprop adds nothing: its columns make a boosted model worse",
    }
    alone = {1: "beats", 0: "cannot be told from", -1: "is worse than"}
    against = f"{alone[_direction(rows[CHANCE])]} the account's own history"
    if not rows[CHANCE]["beats_random"]:
        against = f"is no better than a random order, and {against}"
    return [
        *found,
        f"{effect[_direction(first)]} (average precision {_contrast(first, rows[MODEL])}).",
        f"Alone, its chance {against} ({_contrast(rows[CHANCE], rows[OWN_HISTORY])}).",
        *_under_the_mask(detection.masked),
    ]


def _direction(row: Row) -> int:
    """A gain counts only if its interval excludes zero, and the ranking finds anything at all."""
    return 1 if row["gain_low"] > 0 and row["beats_random"] else -1 if row["gain_high"] < 0 else 0


def _contrast(row: Row, rival: Row) -> str:
    return (
        f"{row['average_precision']:.3f} against {rival['average_precision']:.3f}; "
        f"difference {row['gain_low']:+z.3f} to {row['gain_high']:+z.3f}"
    )


def _under_the_mask(masked: list[Row]) -> list[str]:
    rows = {(row["amounts"], row["method"]): row for row in masked}
    if not rows or rows[VISIBLE, MODEL]["beats_random"] is None:
        return ["The mask's accounts have too few cases to tell what hidden amounts cost; --rate hides more."]
    full, found = rows[VISIBLE, MODEL]["average_precision"], []
    for amounts, what in ((HISTORY_HIDDEN, "earlier amounts"), (ALL_HIDDEN, "amounts")):
        left, helped = rows[amounts, MODEL]["average_precision"], rows[amounts, COMBINED]
        start = f"With all {what} of the mask's accounts hidden, the model"
        if left >= full:
            found.append(f"{start} loses nothing on them.")
            continue
        share = helped["gain"] / (full - left)
        back = "nothing that this data can show" if _direction(helped) < 1 else f"{min(share, 1):.0%} of that"
        found.append(f"{start} falls from {full:.3f} to {left:.3f} on them, and wassprop wins back {back}.")
    return found
