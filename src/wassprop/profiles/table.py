"""The table of answers: its columns, and the rules that fill them from estimates."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, IntArray
from wassprop.columns import lists, numbers, words
from wassprop.history.accounts import Accounts
from wassprop.history.clock import time_column
from wassprop.history.layout import Layout
from wassprop.history.payments import Payments
from wassprop.profiles.hiding import Hiding
from wassprop.profiles.peers.inputs import Inputs
from wassprop.profiles.peers.peer_list import enough_peers
from wassprop.profiles.peers.weights import PeerEstimate
from wassprop.profiles.plan import Plan
from wassprop.settings import Settings
from wassprop.transport.distances import w2
from wassprop.transport.quantiles import GRID
from wassprop.transport.scale import Scale

THIN = "too few visible amounts in this currency"
UNLIKE = "unlike any observed account"
_NOT_AT_RANDOM = "hidden amounts are unlike visible ones"
DOUBTFUL_AMOUNTS = (UNLIKE, _NOT_AT_RANDOM)
"""The reasons that also hold for the forecasts of an account's payments."""
# Both in order of precedence.
SOURCES = ("observed", "blended", "reconstructed", "fallback")
REASONS = (
    THIN,
    "no peer in reach",
    UNLIKE,
    _NOT_AT_RANDOM,
    "too few observed accounts to calibrate a bound",
    "too few observed accounts to learn from",
    "error bound too wide to use",
)


def answer_schema(settings: Settings, scale: Scale, layout: Layout) -> pa.Schema:
    number = pa.float64()
    columns = dict.fromkeys(layout.keys, pa.string())
    columns["source"] = pa.string()
    if scale.money:
        columns |= {"n_transactions": pa.int64(), "n_amounts": pa.int64()}
    if "time" in layout.roles:
        columns |= {"first_seen": pa.timestamp("us"), "last_seen": pa.timestamp("us")}
    columns["profile"] = pa.list_(pa.from_numpy_dtype(_precision(scale)))
    columns |= {f"share_{index + 1}": number for index in range(scale.n_classes)}
    if scale.money:
        columns |= dict.fromkeys(settings.limit_names, number)
    columns |= {"error_bound": number, "reliable": pa.bool_(), "reason": pa.string()}
    if scale.money:
        columns |= {"deviation": number, "deviation_direction": pa.string(), "deviation_rank": number}
    return pa.schema(columns)


def estimated_columns(
    accounts: Accounts, at: IntArray, inputs: Inputs, plan: Plan, settings: Settings, peer_amounts: int, hiding: Hiding
) -> dict[str, Any]:
    """The columns that come from an estimate, for the accounts `at`, which are of one cohort and have these inputs."""
    peer_list, estimate = plan.blend.peers.peer_list, plan.blend.estimate(inputs)
    scale, observed = peer_list.scale, accounts.has_profile(settings.min_amounts)[at]
    profile, shares = estimate.profile.astype(_precision(scale), copy=False), estimate.shares
    if not scale.money:
        own = accounts.cdf[at[observed]]
        profile[observed], shares[observed] = scale.profile(own), scale.shares(own)
    bound = np.full(len(at), np.nan)
    for among, bounds in ((~observed, plan.bounds), (observed & scale.money, plan.long_bounds)):
        if bounds is not None:
            bound[among] = bounds(estimate.difficulty[among])

    borrows = ~observed
    doubts = [
        scale.thin[inputs.currency],
        borrows & ~estimate.reached,
        borrows & _unlike(inputs, plan, ~accounts.has_profile(peer_amounts)[at]),
        hiding.affects(accounts)[at] | (borrows & hiding.taints(shares)),
        borrows & np.isnan(bound),
        borrows & (peer_amounts < settings.min_amounts or not enough_peers(peer_list.key_hash, settings.seed)),
        borrows & (bound > peer_list.widest_bound),
    ]
    reason = _first(doubts)
    source = _first([observed, inputs.own.counts > 0, estimate.reached & (inputs.currency >= 0), ~observed])
    position, logs = estimate.borrowers.position, plan.blend.peer_logs(estimate.cdf, inputs.currency, settings.levels)
    return {
        "source": words(SOURCES, source),
        "profile": lists(profile),
        **{f"share_{index + 1}": column for index, column in enumerate(shares.T)},
        "error_bound": numbers(bound),
        "reliable": reason < 0,
        "reason": words(REASONS, reason),
        "_position": lists(position),
        "_peer_logs": lists(logs),
    }


def deviation_columns(accounts: Accounts, at: IntArray, borrowed: PeerEstimate | None) -> dict[str, Any]:
    """Set the observed accounts `at` against what their peers lend them when their amounts are hidden."""
    deviation, gap = np.full((2, len(accounts)), np.nan)
    if borrowed is not None:
        own = np.log(accounts.amounts[at].quantiles(GRID))
        expected = accounts.scale.log_profile(borrowed.cdf, accounts.currency[at])
        deviation[at], gap[at] = np.where(borrowed.reached, w2(own, expected), np.nan), (own - expected).mean(axis=1)
    direction = words(("lower", "higher"), np.where(np.isnan(deviation), -1, gap > 0))
    # The rank takes all accounts, and is filled in later.
    return {
        "deviation": numbers(deviation),
        "deviation_direction": direction,
        "deviation_rank": pa.nulls(len(accounts)),
    }


def _unlike(inputs: Inputs, plan: Plan, borrows: BoolArray) -> BoolArray:
    typical, edges = inputs.own.quantiles(np.array([0.5]))[:, 0], plan.blend.scale.edges[:, [0, -1]][inputs.currency]
    unlike = (typical < edges[:, 0]) | (typical > edges[:, -1])
    unlike[borrows] |= plan.novelty.unlike(inputs[borrows])
    return unlike


def doubts_amounts(reasons: pa.Array | pa.ChunkedArray) -> BoolArray:
    """Where a profile's `reason` is one of the `DOUBTFUL_AMOUNTS`."""
    return np.asarray(pc.is_in(reasons, pa.array(DOUBTFUL_AMOUNTS)))


def activity(payments: Payments) -> dict[str, Any]:
    """The columns that only count and date an account's rows."""
    first, last = map(time_column, payments.span)
    amounts = payments.total(payments.visible).astype(np.int64)
    return {"n_transactions": payments.counts, "n_amounts": amounts, "first_seen": first, "last_seen": last}


def _precision(scale: Scale) -> type[np.floating[Any]]:
    """Single precision holds classes exactly, but not log amounts."""
    return np.float64 if scale.log else np.float32


def _first(conditions: list[BoolArray]) -> IntArray:
    """For each account, the position of the first condition that holds, or -1."""
    return np.select(conditions, range(len(conditions)), -1)
