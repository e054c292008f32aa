"""With `--by`: the joint histogram of group and class, for which no exact barycenter is at hand."""

import logging
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from wassprop.arrays import FloatArray
from wassprop.columns import as_numbers
from wassprop.limits.grouping import Grouping
from wassprop.propagation.sinkhorn import Lenders
from wassprop.study.barycenters import excess, timed
from wassprop.study.protocol import Protocol
from wassprop.study.records import StudyCandidate, StudyMask
from wassprop.study.refitting import fitted_tables, settings_for
from wassprop.study.sample_graphs import Key, SampleGraph
from wassprop.study.sampling import StudySample, class_shares, in_order, owners
from wassprop.study.summaries import Row
from wassprop.transport.entropic import class_cost, transport_distances
from wassprop.transport.quantiles import to_quantiles, to_shares
from wassprop.transport.support import classify, histograms

OURS, SAME_PEERS = "wassprop", "exact margins"

# The cost of an iteration grows with the square of the bins, so rare groups are merged.
_MOST_BINS = 48
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class JointHistograms:
    shares: FloatArray  # (accounts, groups, classes), adding up to 1 for each account
    places: dict[tuple[object, ...], int]  # of each group's values
    columns: int  # that make a group

    @classmethod
    def of(cls, sample: StudySample, by: tuple[str, ...]) -> "JointHistograms":
        rows = sample.ledger.block(sample.ledger.rows).rows
        codes, values = Grouping.of(by, sample.ledger.roles).codes([rows])
        ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
        place = np.minimum(ranks, max(_MOST_BINS // sample.n_classes, 2) - 1)
        bins = place[codes] * sample.n_classes + classify(rows["amount"].to_numpy(), sample.cuts)
        counts = histograms(owners(rows, sample.accounts), bins, len(sample), (place.max() + 1) * sample.n_classes)
        shares = (counts / sample.counts[:, None]).reshape(len(sample), -1, sample.n_classes)
        keys = zip(*(column.to_pylist() for column in values.values()), strict=True)
        return cls(shares, dict(zip(keys, place.tolist(), strict=True)), len(values))

    @property
    def cost(self) -> FloatArray:
        """The squared distance in classes, and 1 more between groups."""
        _, groups, classes = self.shares.shape
        return np.kron(np.ones((groups, groups)), class_cost(classes)) + np.kron(
            1 - np.eye(groups), np.ones((classes, classes))
        )

    def of_profiles(self, profiles_by: pa.Table, sample: StudySample) -> FloatArray:
        """The model's class shares in each group, times the account's payments there."""
        used = profiles_by.filter(as_numbers(profiles_by["n_transactions"]) > 0)
        end = used.column_names.index("n_transactions")
        keys = zip(*(column.to_pylist() for column in used.columns[end - self.columns : end]), strict=True)
        counts, at = (
            np.zeros(self.shares.shape),
            (owners(used, sample.accounts), np.array([self.places[key] for key in keys])),
        )
        np.add.at(counts, at, class_shares(used, sample.n_classes) * as_numbers(used["n_transactions"])[:, None])
        return counts


def joint_rows(sample: StudySample, graphs: dict[Key, SampleGraph], mask: StudyMask, protocol: Protocol) -> list[Row]:
    """One row for each method, on the accounts of one mask.

    A hidden account's rows show how its payments fall into groups, so all but plain Sinkhorn are told that margin.
    """
    _logger.info("Comparing joint histograms")
    hidden, by = mask.hidden, tuple(protocol.model.by)
    settings = replace(settings_for(protocol.model_graph, sample.cuts, protocol), by=by)
    tables = fitted_tables(sample.ledger.hide(sample.accounts.filter(hidden)), settings)
    joint = JointHistograms.of(sample, by)
    truth, cost = joint.shares[hidden], joint.cost

    def errors(shares: FloatArray) -> FloatArray:
        return transport_distances(shares.reshape(len(truth), -1), truth.reshape(len(truth), -1), cost)

    def in_own_groups(classes: FloatArray) -> FloatArray:
        # A group that a method has no mass in gets even shares.
        classes = classes + 1e-12
        return errors(truth.sum(axis=2, keepdims=True) * classes / classes.sum(axis=-1, keepdims=True))

    regime, graph = min(graphs, key=lambda key: (key[0] != protocol.regimes[0], key[1] != "knn"))
    flat = joint.shares.reshape(len(sample), -1)
    lenders = Lenders.of(graphs[regime, graph].graph, ~hidden, flat, ridge=protocol.ridge, most=protocol.strongest)
    margins = to_quantiles(lenders.histograms.reshape(-1, *truth.shape[1:]).sum(axis=1))
    ours = in_own_groups(joint.of_profiles(tables["profiles_by"], sample)[hidden])
    exact = in_own_groups(to_shares(lenders.means(margins), sample.n_classes)[:, None])

    def row(method: str, found: FloatArray, peers: str | None, **more: object) -> Row:
        return {
            **{"method": method, "graph": peers, "regularization": None, "w2": found.mean()},
            **excess("w2_excess", found - ours, protocol.alpha),
            **excess("w2_excess_exact", found - exact, protocol.alpha),
            **{"hidden": len(truth), "groups": truth.shape[1], "unconverged": None, "seconds": None, "regime": regime},
            "caution": StudyCandidate(regime, graph, method).caution if peers == graph else None,
        } | more

    overall = class_shares(in_order(tables["profiles"], sample.accounts), sample.n_classes)[hidden]
    rows = [
        row(OURS, ours, settings.graph),
        row("wassprop's margins", in_own_groups(overall[:, None]), settings.graph),
        row("no graph", in_own_groups(joint.shares[~hidden].mean(axis=0)), None),
        row(SAME_PEERS, exact, graph),
    ]
    for strength in protocol.strengths:
        (shares, converged), seconds = timed(partial(lenders.barycenters, cost, strength))
        more = {"regularization": strength, "unconverged": int((~converged).sum()), "seconds": seconds}
        rows.append(row("sinkhorn", errors(shares), graph, **more))
        rows.append(row("sinkhorn, own groups", in_own_groups(shares.reshape(truth.shape)), graph, **more))
    return rows
