"""The capped sample of whole accounts that a model is fitted on. It is all of them unless there are very many."""

from dataclasses import dataclass

import narwhals as nw
import numpy as np

from wassprop.arrays import IntArray
from wassprop.engines.engine import KEY_HASHES, Frame
from wassprop.engines.ledger import Ledger
from wassprop.features.accounts import Accounts
from wassprop.peers.roster import ENOUGH_PEERS
from wassprop.transport.scale import Scale

_MOST_ACCOUNTS = 12_000
_MOST_ROWS = 600_000
# Deep histories may take more rows, so that there are still this many accounts.
_DEEP_ACCOUNTS, _DEEP_ROWS = 3_000, 3_000_000
_LARGEST_HISTORY = 1_000_000


@dataclass(frozen=True)
class Sample:
    accounts: Accounts
    peer_amounts: int  # how many amounts a peer has at least
    population: int  # how many accounts have rows or attributes, roughly


def draw_sample(ledger: Ledger, scale: Scale, min_amounts: int, shares: tuple[str, ...]) -> Sample:
    """Sample the accounts that can be peers apart from the rest, so that neither crowds out the other."""
    if shares:
        assert ledger.attributes is not None
        filled = (~nw.col(shares[0]).is_null()).cast(nw.Int64)
        units = ledger.attributes.select("account", "key_hash", rows=nw.lit(0, nw.Int64), amounts=filled * min_amounts)
    else:
        units = ledger.rows.group_by("account", "currency", "key_hash").agg(
            rows=nw.len(), amounts=nw.col("amount").count()
        )
        units = units.select("account", "key_hash", nw.col("rows", "amounts").cast(nw.Int64))
        if ledger.attributes is not None:
            new = ledger.attributes.select("account", "key_hash").join(units, on="account", how="anti")
            units = nw.concat([units, new.with_columns(rows=nw.lit(0, nw.Int64), amounts=nw.lit(0, nw.Int64))])
    units = ledger.cache(units)
    sizes = units.group_by("amounts").agg(units=nw.len(), rows=nw.col("rows").sum().cast(nw.Int64))
    census = ledger.collect(sizes.sort("amounts", descending=True))
    amounts, count, rows = (census[name].to_numpy() for name in ("amounts", "units", "rows"))
    least = _peer_amounts(amounts[amounts > 0], np.cumsum(count[amounts > 0]), min_amounts)

    peers, others = (_share(count[part].sum(), rows[part].sum()) for part in (amounts >= least, amounts < least))
    if peers == others == 1 and rows.sum() <= 2 * _LARGEST_HISTORY:
        block = ledger.block(ledger.rows, ledger.attributes)
    else:
        limit = nw.when(nw.col("amounts") >= least).then(int(peers * KEY_HASHES)).otherwise(int(others * KEY_HASHES))
        drawn = units.filter(nw.col("key_hash") < limit)
        # A few giant histories would fill the driver and teach little, unless they are all that there is.
        if count[(amounts >= least) & (rows <= count * _LARGEST_HISTORY)].sum() >= ENOUGH_PEERS:
            drawn = drawn.filter(nw.col("rows") <= _LARGEST_HISTORY)
        keys = ledger.cache(drawn.select("account").unique())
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
