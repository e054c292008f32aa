"""The masks of a protocol, drawn once and shared by every candidate."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wassprop.arrays import BoolArray, IntArray
from wassprop.errors import WasspropError
from wassprop.graphs.build import build_graph
from wassprop.graphs.diagnostics import components
from wassprop.study import missingness
from wassprop.study.protocol import Protocol
from wassprop.study.records import StudyMask
from wassprop.study.sample_graphs import sample_features
from wassprop.study.sampling import StudySample, in_order

Groups = tuple[IntArray, list[str]]  # each node's group, and the groups' names


def draw_masks(samples: Sequence[StudySample], protocol: Protocol) -> tuple[list[StudyMask], list[str]]:
    """All masks from one generator, by sample, rate and replication; and notes on what could not be as asked."""
    rng = np.random.default_rng(protocol.model.seed)
    drawn: list[StudyMask] = []
    notes: list[str] = []
    numbered: Counter[float] = Counter()
    for sample in samples:
        groups = _groups(sample, protocol, notes)
        orders = [rng.permutation(len(sample)) for _ in range(protocol.replications) if protocol.mask == "nested"]
        for rate in protocol.rates:
            found = [missingness.leading_mask(order, rate) for order in orders] or _masks(
                sample, rate, groups, protocol, rng
            )
            for hidden in found:
                numbered[rate] += 1
                drawn.append(StudyMask(sample.number, rate, numbered[rate], hidden, groups and _label(groups, hidden)))
    fewest = min(numbered.values())
    if fewest < protocol.replications * len(samples):
        notes.append(
            f"The {protocol.mask_kind} mask allows only {fewest} of the {protocol.replications * len(samples)} "
            "replications. Intervals and tests need several, and --samples adds more."
        )
    return drawn, list(dict.fromkeys(notes))


def _masks(
    sample: StudySample, rate: float, groups: Groups | None, protocol: Protocol, rng: np.random.Generator
) -> list[BoolArray]:
    if groups:
        found = missingness.group_masks(groups[0], rate, protocol.replications, rng)
        if not found:
            raise WasspropError(f"the mask {protocol.mask} needs two groups or more, and the sample has one.")
        return found
    if protocol.mask == "activity":
        return [missingness.activity_mask(sample.counts, rate, rng)]
    if protocol.mask == "amount":
        means = sample.table["amount_mean"].to_numpy()
        return [missingness.amount_mask(means, rate, rng) for _ in range(protocol.replications)]
    return [missingness.random_mask(len(sample), rate, rng) for _ in range(protocol.replications)]


def _groups(sample: StudySample, protocol: Protocol, notes: list[str]) -> Groups | None:
    if protocol.mask_kind == "group":
        segments = in_order(sample.ledger.collect(sample.ledger.segments()), sample.accounts)["segment"]
        labels = pc.fill_null(segments.cast(pa.string()), "(empty)").to_numpy()
        names, codes = np.unique(labels, return_inverse=True)
        return codes, names.tolist()
    if protocol.mask_kind == "component":
        parts = _components(sample, protocol, notes)
        return parts, [f"component {part + 1}" for part in range(parts.max() + 1)]
    return None


def _components(sample: StudySample, protocol: Protocol, notes: list[str]) -> IntArray:
    """Components of the first regime's knn graph, or where that is connected, of the densest one that falls apart."""
    features = sample_features(sample, protocol.regimes[0])
    for neighbors in range(protocol.neighbors, 0, -1):
        codes = components(build_graph(features, "knn", neighbors=neighbors, affinity=protocol.affinity))
        apart = 1 - np.bincount(codes).max() / len(codes)
        if apart > (0 if neighbors == protocol.neighbors else protocol.rates[0]):
            break
    if neighbors < protocol.neighbors:
        notes.append(f"The knn graph is connected, so the masks hide components of the one with {neighbors} neighbors.")
    return codes


def _label(groups: Groups, hidden: BoolArray) -> str:
    codes, names = groups
    sizes = np.bincount(codes[hidden])
    others = np.count_nonzero(sizes) - 1
    return names[sizes.argmax()] + (f" and {others} more" if others else "")
