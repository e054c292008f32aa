"""Test whether hidden amounts are missing at random.

Accounts that are withheld whole give evidence only about channels. The rest is a matter of covariate shift.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, FloatArray, IntArray
from wassprop.history.accounts import Accounts
from wassprop.history.codes import numbered
from wassprop.profiles.features.encoder import Encoder
from wassprop.profiles.hiding import Hiding, level
from wassprop.runs import representatives

# Chance passes each test in at most about one file of 2,000.
_CHANCE, _STANDARD_ERRORS = 5e-4, 3.5
# The least gap that matters between what is expected of hidden and of visible rows, in spreads of log amounts.
_GAP = 0.15
# A value is unshown even if this share of its amounts slips through.
_STRAYS = 0.01
_BANDS = 5
# Expectations are rough, so hiding by amount alone takes up to this share even of the safest band of payments.
_SPILL = 0.02
_FEWEST_FOR_CEILING = 500
_MOST_NAMED = 3


def find_hiding(
    sample: Accounts, fold: IntArray, encoder: Encoder, peers: BoolArray, labels: dict[str, str]
) -> tuple[Hiding, list[str]]:
    """How amounts are hidden, and a note for each way that is not at random."""
    shows, complete = np.flatnonzero(sample.amounts.counts), sample.amounts.counts == sample.n_rows
    if complete.all():
        return Hiding(), []
    columns = [name for name in labels if name == "channel" or name.startswith("context_")]
    hiding = Hiding({name: values for name in columns if len(values := _unshown(sample, name))})
    notes = [_unshown_note(labels[name], values.to_pylist()) for name, values in hiding.unshown.items()]
    if complete[shows].all():
        return hiding, notes

    accounts = sample[shows]
    rows = ~hiding.unshown_rows(accounts.payments)
    expected, actual = (scores[rows] for scores in _scores(accounts, fold[shows], encoder))
    hidden = np.isnan(actual)
    if not hidden.any():
        return hiding, notes
    gap = _gap(accounts.owner[rows], hidden, expected)
    ceiling = _ceiling(accounts, thinning=not gap)
    if gap:
        bands = np.array_split(hidden[np.argsort(expected, kind="stable")], _BANDS)
        least, most = (float(bands[end].mean()) for end in ((0, -1) if gap > 0 else (-1, 0)))
        large, small = ("largest", "smallest") if gap > 0 else ("smallest", "largest")
        signs = [f"{most:.0%} of the payments expected to be {large} are hidden, and {least:.0%} of the {small}"]
    # Amounts may have a ceiling of their own. It counts alone only where no expectation could have borne it out.
    elif ceiling and _correlation(expected[~hidden], actual[~hidden]) < _GAP:
        least, signs = 0.0, []
    else:
        return hiding, notes
    signs += [f"visible amounts stop at {ceiling:,.2f}"] if ceiling and gap >= 0 else []
    notes.append(
        f"Hiding follows the amount: {'; '.join(signs)}. Accounts with hidden amounts, and estimates that lean on "
        f"them, are too {'low' if gap >= 0 else 'high'} and are marked as not reliable. The measured error misses this."
    )
    hiding = replace(hiding, by_chance=least if least > _SPILL else 0.0)
    levels = level(sample.scale.shares(sample.cdf[peers]))
    return replace(hiding, tainted=_tainted(levels, hiding.affects(sample)[peers])), notes


def _unshown(accounts: Accounts, column: str) -> pa.Array:
    """The values of a column that nobody shows, and that too many accounts have for chance to explain it."""
    code, visible = numbered(accounts.payments.codes(column)), ~np.isnan(accounts.amount)
    values = accounts.payments.table[column].take(accounts.payments.row[representatives(code)]).cast(pa.string())
    unseen = np.bincount(code, visible) <= _STRAYS * np.bincount(code)
    # An account counts once for a value, since its rows may have been hidden together.
    owner, value = np.divmod(np.unique((accounts.owner * len(values) + code)[unseen[code] & ~visible]), len(values))
    chance = 1 - accounts.amounts.counts / np.maximum(accounts.n_rows, 1)
    # A whole context, such as a bank, may be withheld: the learners are trained for that.
    if column == "channel":
        blank, stratum = (chance == 1) & (accounts.currency >= 0), _strata(accounts.n_rows)
        chance[blank] = (np.bincount(stratum, blank) / np.bincount(stratum))[stratum[blank]]
    log_chance = np.bincount(value, np.log(chance[owner]), len(values))
    return values.filter(log_chance < np.log(_CHANCE / len(values))).fill_null("").combine_chunks().sort()


def _unshown_note(label: str, values: list[str]) -> str:
    named = ", ".join(f'"{value}"' for value in values[:_MOST_NAMED])
    more = f" or {len(values) - _MOST_NAMED:,} more" if len(values) > _MOST_NAMED else ""
    return (
        f"Amounts are hidden wherever {label} is {named}{more}, so nothing tells their size. Accounts with such "
        "payments are marked as not reliable."
    )


def _scores(accounts: Accounts, fold: IntArray, encoder: Encoder) -> tuple[FloatArray, FloatArray]:
    """Each row's expected score, from what others pay and from its account's other amounts; and its real one or NaN."""
    histories, owner = encoder.histories(accounts, fold), accounts.owner
    expected = histories.cells.expected[histories.payments.cell, -1].astype(float)
    actual = histories.payments.outcome[:, -1].astype(float)
    visible = ~np.isnan(actual)
    surprise = np.where(visible, actual - expected - (actual - expected)[visible].mean(), 0)
    others = accounts.amounts.counts[owner] - visible
    return expected + (np.bincount(owner, surprise)[owner] - surprise) / (others + 1), actual


def _gap(owner: IntArray, hidden: BoolArray, expected: FloatArray) -> float:
    """How much more is expected of hidden rows than of visible ones. Zero if that is slight, or within chance.

    Accounts count alike, and are the unit of chance.
    """
    n_rows = np.bincount(owner)[owner]
    stratum, weight = _strata(n_rows), 1 / n_rows
    hides, size = (
        x - (np.bincount(stratum, weight * x) / np.bincount(stratum, weight))[stratum] for x in (hidden, expected)
    )
    terms = np.bincount(owner, weight * hides * size)
    gap = float(terms.sum() / (weight @ hides**2 + 1e-12))
    return gap if abs(gap) > _GAP and abs(terms.sum()) > _STANDARD_ERRORS * np.linalg.norm(terms) else 0.0


def _strata(n_rows: IntArray) -> IntArray:
    """Accounts are compared with those of about as many rows: busy ones pay other sizes, and may be withheld more."""
    return numbered(np.frexp(n_rows)[1].astype(np.intp))


def _ceiling(accounts: Accounts, *, thinning: bool) -> float | None:
    """The main currency's largest amount, if amounts stop there without tail or pile, and after `thinning` out."""
    amounts = accounts.amounts[accounts.currency == 0].values
    if len(amounts) < _FEWEST_FOR_CEILING:
        return None
    at = dict(zip(levels := (40, 60, 80, 90, 95, 99, 100), np.percentile(np.log(amounts), levels), strict=True))
    thins, stops = at[100] - at[80] > 1.25 * (at[60] - at[40]), at[100] - at[95] < 2 * (at[95] - at[90])
    return float(amounts.max()) if (thins or not thinning) and stops and at[99] < at[100] else None


def _correlation(first: FloatArray, second: FloatArray) -> float:
    return float(np.mean((first - first.mean()) * second) / (first.std() * second.std() + 1e-12))


def _tainted(levels: FloatArray, affected: BoolArray) -> tuple[float, ...]:
    """The span of the bands of peers in which most are affected. The outer bands have no outer end."""
    bands = np.array_split(np.argsort(levels, kind="stable"), min(2 * _BANDS, len(levels)))
    chosen = [index for index, band in enumerate(bands) if affected[band].mean() > 0.5]
    edges = [-1.0, *(float(levels[band[0]]) for band in bands[1:]), float(levels.max()) + 1]
    return (edges[chosen[0]], edges[chosen[-1] + 1]) if chosen else ()
