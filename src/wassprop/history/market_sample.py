"""Which payments make the market.

A payment is drawn if a hash of its content is under a chance that can only fall as payments are added. So the sample
of all payments is found again among the last sample and the new rows, on any engine and in any order.
"""

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from wassprop.arrays import BoolArray, IntArray
from wassprop.engines.engine import Engine, Frame
from wassprop.history.codes import numbered
from wassprop.history.payments import Payments
from wassprop.runs import evenly_spaced

MARKET_ROWS = 400_000

_ROWS_PER_PAIR = 32
_LARGEST_SHARE, _LEAST_PER_ACCOUNT = 0.02, 1000
_LEAST_QUOTA, _LEAST_PER_CURRENCY = 16, 500
_FAR_ABOVE, _ENOUGH_AMOUNTS = np.log(30), 100
_PRIME = 2**31 - 1


def draw_market(engine: Engine, rows: Frame, counts: Frame, most: int) -> Frame:
    """About `most` of the visible `rows`, with common counterparties and the busiest accounts thinned.

    `counts` says how many `amounts` there have been in all, in entries of `key_hash`, `currency` and `counterparty`.
    """
    visible, amounts = rows.filter(~nw.col("amount").is_null()), nw.col("amounts").sum().cast(nw.Int64)
    if (engine.collect(counts.select(amounts))[0][0].as_py() or 0) <= most:
        return visible
    payee, cap = nw.col("counterparty").fill_null(""), _LARGEST_SHARE * most
    busiest = engine.cache(counts.group_by("key_hash").agg(own=amounts).filter(nw.col("own") > cap))
    sizes = engine.cache(counts.with_columns(payee=payee).group_by("currency", "payee").agg(size=amounts))
    drawn = visible.with_columns(payee=payee, draw=_uniform())
    drawn = drawn.join(_chances(engine, sizes.filter(nw.col("size") > 0), most), on=["currency", "payee"])
    drawn = drawn.filter(nw.col("draw") < nw.col("chance")).join(busiest, on="key_hash", how="left")
    return drawn.filter(nw.col("draw") * nw.col("own").fill_null(0) < cap).select(rows.collect_schema().names())


def balanced(sample: Payments) -> Payments:
    """No account has much of the market, and amounts far above all others have no part in it."""
    pair = numbered(sample.owner, sample.counterparty, sample.channel)
    sample = sample.where(evenly_spaced(pair, _ROWS_PER_PAIR) & ~far_above_others(sample))
    sample = sample.where(evenly_spaced(sample.owner, max(int(_LARGEST_SHARE * len(sample)), _LEAST_PER_ACCOUNT)))
    return sample if sample.counts.all() else sample.of_accounts(np.flatnonzero(sample.counts))


def far_above_others(payments: Payments) -> BoolArray:
    """The rows of accounts that typically pay far more than all others, and one or two amounts far above the rest."""
    amounts = payments.total(payments.visible)
    typical = payments.total(np.nan_to_num(payments.logs)) / np.maximum(amounts, 1)
    far = np.zeros(len(payments), dtype=bool)
    for currency in np.unique(payments.currency[amounts > 0]):
        among = (payments.currency == currency) & (amounts > 0)
        low, high = np.quantile(typical[among], [0.25, 0.75], method="lower")
        far |= (among & (typical > high + max(3 * (high - low), _FAR_ABOVE))).take(payments.owner)
        rows = np.flatnonzero(among.take(payments.owner) & payments.visible & ~far)
        if len(logs := payments.logs[rows]) >= _ENOUGH_AMOUNTS:
            far[rows] = logs > np.partition(logs, -3)[-3] + _FAR_ABOVE
    return far


def _chances(engine: Engine, sizes: Frame, most: int) -> Frame:
    """The `chance` of a payment to each `payee` in each `currency`, from the `size` of each."""
    census = engine.collect(sizes.group_by("currency", "size").agg(groups=nw.len()))
    size, groups = census["size"].to_numpy(), census["groups"].to_numpy()
    quota = max(_quota(size, groups, most), _LEAST_QUOTA)
    # Where counterparties are too many for all to have their quota, each loses a share, except in rare currencies.
    currencies = census["currency"].combine_chunks().dictionary_encode()
    wanted = np.bincount(currencies.indices.to_numpy(), np.minimum(size, int(quota)) * groups)
    rate = np.maximum(most / wanted.sum(), _LEAST_PER_CURRENCY / wanted).clip(max=1)
    sizes = sizes.join(engine.lazy(pa.table({"currency": currencies.dictionary, "rate": rate})), on="currency")
    return sizes.select("currency", "payee", chance=nw.col("rate") * (quota / nw.col("size")).clip(upper_bound=1))


def _quota(sizes: IntArray, groups: IntArray, most: int) -> float:
    """The most rows that any group may keep if all are to keep `most`, given how many groups have each size."""
    order = np.argsort(sizes)
    sizes, groups = sizes[order], groups[order]
    smaller = np.cumsum(sizes * groups) - sizes * groups
    return float(((most - smaller) / np.cumsum(groups[::-1])[::-1]).max(initial=1))


def _uniform() -> nw.Expr:
    """A number from 0 to 1 that depends on a row's account, time and amount."""
    time = nw.col("time").dt
    day = time.year().cast(nw.Int64) * 366 + time.ordinal_day().cast(nw.Int64)
    minute = (day * 24 + time.hour().cast(nw.Int64)) * 60 + time.minute().cast(nw.Int64)
    cents = (nw.col("amount").clip(upper_bound=1e10) * 100).floor().cast(nw.Int64)
    mixed = (nw.col("key_hash").cast(nw.Int64) * 48_273 + minute.fill_null(0) * 69_621 + cents * 16_807) % _PRIME
    return (mixed * (mixed + 2_000_006) % _PRIME) / _PRIME
