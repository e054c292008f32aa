"""The capped sample of whole accounts that a model is fitted on. It is all of them unless there are very many."""

from dataclasses import dataclass

import narwhals.stable.v2 as nw
import numpy as np

from wassprop.arrays import IntArray
from wassprop.engines.engine import KEY_HASHES, Frame
from wassprop.engines.ledger import Ledger
from wassprop.history.accounts import Accounts
from wassprop.profiles.fitting.census import LARGEST_HISTORY, Census
from wassprop.profiles.peers.peer_list import ENOUGH_PEERS
from wassprop.transport.scale import Scale

_MOST_ACCOUNTS = 12_000
_MOST_ROWS = 600_000
# Deep histories may take more rows, so that there are still this many accounts.
_DEEP_ACCOUNTS, _DEEP_ROWS = 3_000, 3_000_000


@dataclass(frozen=True)
class Sample:
    accounts: Accounts
    peer_amounts: int  # how many amounts a peer has at least
    population: int  # how many accounts have rows or attributes, roughly


def draw_sample(ledger: Ledger, census: Census, scale: Scale, min_amounts: int, shares: tuple[str, ...]) -> Sample:
    """Sample the accounts that can be peers apart from the rest, so that neither crowds out the other."""
    amounts, count, rows, units = census.amounts, census.accounts, census.rows, census.units
    least = _peer_amounts(amounts[amounts > 0], np.cumsum(count[amounts > 0]), min_amounts)
    lends, kept = amounts >= least, np.ones(len(amounts), dtype=bool)
    # A few vast histories would fill the driver and teach little, unless they are all that there is.
    if rows.sum() > 2 * LARGEST_HISTORY and count[lends & ~census.vast].sum() >= ENOUGH_PEERS:
        kept, units = ~census.vast, units.filter(nw.col("rows") <= LARGEST_HISTORY)

    peers, others = (_share(count[part].sum(), rows[part].sum()) for part in (kept & lends, kept & ~lends))
    if peers == others == 1 and kept.all():
        block = ledger.block(ledger.rows, ledger.attributes)
    else:
        limit = nw.when(nw.col("amounts") >= least).then(int(peers * KEY_HASHES)).otherwise(int(others * KEY_HASHES))
        keys = ledger.cache(units.filter(nw.col("key_hash") < limit).select("account").unique())
        block = ledger.block(_among(ledger.rows, keys), ledger.attributes and _among(ledger.attributes, keys))
    return Sample(Accounts.of(block, scale, shares), least, int(count.sum()))


def _peer_amounts(amounts: IntArray, at_least: IntArray, min_amounts: int) -> int:
    """`min_amounts`, unless too few accounts reach it and shorter histories would serve better than none."""
    if not len(amounts):
        return min_amounts
    observed = at_least[amounts >= min_amounts].max(initial=0)
    lowered = int(amounts[min(int(np.searchsorted(at_least, ENOUGH_PEERS)), len(amounts) - 1)])
    return min(lowered, min_amounts) if lowered >= 5 or observed < 10 else min_amounts


def _share(accounts: int, rows: int) -> float:
    accounts, rows = max(accounts, 1), max(rows, 1)
    usual = min(_MOST_ACCOUNTS / accounts, _MOST_ROWS / rows)
    deep = min(_DEEP_ACCOUNTS / accounts, _DEEP_ROWS / rows)
    return min(max(usual, deep, 10 * ENOUGH_PEERS / accounts), 1)


def _among(frame: Frame, keys: Frame) -> Frame:
    return frame.join(keys, on="account", how="semi")
