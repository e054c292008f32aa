"""The leakage audit: what features are made from, a rerun on scrambled amounts, and attributes that leak amounts."""

import dataclasses

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from wassprop.arrays import BoolArray, FloatArray
from wassprop.profiles.features.columns import Group
from wassprop.study.population import tabulate
from wassprop.study.protocol import Protocol
from wassprop.study.records import StudyCandidate, TrialPrediction
from wassprop.study.regimes import Origin, regime_features
from wassprop.study.sampling import StudySample, in_order
from wassprop.study.summaries import Row
from wassprop.transport.distances import w2

# A learned graph's features. Attributes are listed by name, and a hidden account has no visible amounts of its own.
_ORIGINS = {
    Group.ACTIVITY: Origin.STRUCTURE,
    Group.TIMING: Origin.STRUCTURE,
    Group.CATEGORIES: Origin.OTHERS,
    Group.COUNTERPARTIES: Origin.OTHERS,
    Group.INCOMING: Origin.OTHERS,
}
_BINS = 16
# An attribute is suspect if its gain is both this share of the gain of the account's own mean amount, and this large.
_NEARLY_AS_GOOD = 0.8
_LEAST_GAIN = 0.1


def feature_rows(sample: StudySample, protocol: Protocol) -> list[Row]:
    """What each feature of each regime and graph is made from."""
    roles = frozenset(sample.ledger.roles)
    found = [
        (regime, feature.column, feature.origin)
        for regime in protocol.regimes
        for feature in regime_features(regime, sample.n_classes, roles)
    ]
    for graph in protocol.learned_graphs:
        rich = protocol.model.features == "all"
        found += [(graph, str(group), origin) for group, origin in _ORIGINS.items() if rich or group is Group.ACTIVITY]
        found += [(graph, name, Origin.SUPPLIED) for name in sample.ledger.attribute_names if rich]
    edges = {"flow": "who pays whom", "shared": "counterparties in common", "multiplex": "payment and knn edges"}
    found += [(graph, edges[graph], Origin.STRUCTURE) for graph in protocol.graphs if graph in edges]
    return [{"used_by": user, "feature": feature, "made_from": str(origin)} for user, feature, origin in found]


def scrambled(sample: StudySample, hidden: BoolArray, protocol: Protocol) -> StudySample:
    """The sample tabulated again from its rows, after every amount of a hidden account is replaced.

    The amounts are mirrored about the middle cut, so that small become large, and scaled at random by account.
    """
    ledger = sample.ledger
    factors = np.random.default_rng(protocol.model.seed).lognormal(0, 2, hidden.sum()) * np.median(sample.cuts) ** 2
    keys = ledger.lazy(pa.table({"account": sample.accounts.filter(hidden), "factor": factors}))
    amount = nw.coalesce(nw.col("factor") / nw.col("amount"), nw.col("amount"))
    rows = ledger.rows.join(keys, on="account", how="left").with_columns(amount=amount).drop("factor")
    ledger = dataclasses.replace(ledger, rows=ledger.cache(rows))
    return dataclasses.replace(
        sample, table=in_order(tabulate(ledger, sample.cuts, protocol), sample.accounts), ledger=ledger
    )


def rerun_rows(
    before: dict[StudyCandidate, TrialPrediction], after: dict[StudyCandidate, TrialPrediction]
) -> list[Row]:
    """How far each candidate's predictions moved. One that reads no hidden amount repeats them to the bit."""
    rows = []
    for candidate, prediction in before.items():
        old, new = prediction.quantiles, after[candidate].quantiles
        moved = {"hidden": len(old), "changed": int((old != new).any(axis=1).sum()), "w2_moved": w2(old, new).mean()}
        rows.append({**vars(candidate), **moved, "caution": candidate.caution})
    return rows


def attribute_rows(sample: StudySample) -> list[Row]:
    """How much of the error without a graph each attribute alone removes, beside the account's own mean amount."""
    if not sample.ledger.attribute_names or sample.ledger.attributes is None:
        return []
    attributes = in_order(sample.ledger.collect(sample.ledger.attributes), sample.accounts)
    yardstick = _gain_alone(sample.table["amount_mean"], sample.quantiles)
    rows = []
    for index, name in enumerate(sample.ledger.attribute_names):
        gain = _gain_alone(attributes[f"attribute_{index}"], sample.quantiles)
        suspicious = gain >= max(_NEARLY_AS_GOOD * yardstick, _LEAST_GAIN)
        rows.append({"attribute": name, "gain": gain, "gain_of_mean_amount": yardstick, "suspicious": suspicious})
    return sorted(rows, key=lambda row: -row["gain"])


def _gain_alone(column: pa.ChunkedArray, quantiles: FloatArray) -> float:
    """Predict each account by the barycenter of the others in its category, or in its bin of ranks."""
    n = len(quantiles)
    if pa.types.is_floating(column.type) or pa.types.is_temporal(column.type):
        bins = (pc.rank(column, tiebreaker="min").to_numpy().astype(np.int64) - 1) * _BINS // n
        codes = np.where(column.is_null().to_numpy(), _BINS, bins)
    else:
        codes = column.combine_chunks().dictionary_encode(null_encoding="encode").indices.to_numpy()
    sums = sparse.csr_array((np.ones(n), (codes, np.arange(n)))) @ quantiles
    # The overall mean joins each category as one more member, so that an account alone in its own has a prediction.
    predicted = (sums[codes] - quantiles + quantiles.mean(axis=0)) / np.bincount(codes)[codes, None]
    without = w2(quantiles.mean(axis=0), quantiles).mean()
    return float(1 - w2(predicted, quantiles).mean() / without) if without else 0.0
