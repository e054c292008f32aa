"""The graphs that a sample gets before any mask."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass

from wassprop.arrays import FloatArray, IntArray
from wassprop.errors import WasspropError
from wassprop.features.regimes import feature_matrix, regime_features
from wassprop.graphs import diagnostics
from wassprop.graphs.build import build_graph
from wassprop.graphs.full import DENSE_ROWS, MAX_MATRIX_NODES
from wassprop.graphs.graph import Graph
from wassprop.graphs.twins import find_twins
from wassprop.study.protocol import Protocol
from wassprop.study.sampling import Sample
from wassprop.study.summaries import Row

Key = tuple[str, str]  # regime and graph

# The time of one solve on a full graph grows with the square of this, and a study needs dozens.
_MOST_DISTINCT = 10_000


@dataclass(frozen=True)
class Network:
    graph: Graph
    components: IntArray


def sample_features(sample: Sample, regime: str) -> FloatArray:
    return feature_matrix(sample.table, regime_features(regime, sample.n_classes, frozenset(sample.source.roles)))


def oversized(samples: Sequence[Sample], protocol: Protocol) -> tuple[frozenset[Key], list[str]]:
    """The full graphs that are too large to solve once for every mask, and are left out; and a note on each."""
    size, most = len(samples[0]), _MOST_DISTINCT if protocol.affinity == "rbf" else DENSE_ROWS
    limits = {}
    for regime in protocol.regimes if "full" in protocol.graphs and size > most else ():
        distinct = max(len(find_twins(sample_features(sample, regime)).sizes) for sample in samples)
        if distinct > most:
            limits[regime, "full"] = f"{most:,} distinct feature rows, and there are {distinct:,}"
        elif "iterative" in protocol.methods and size > MAX_MATRIX_NODES:
            limits[regime, "full"] = f"{MAX_MATRIX_NODES:,} accounts for the iterative method, and there are {size:,}"
    if limits and protocol.fixed_graphs == ("full",):
        limit = next(iter(limits.values()))
        raise WasspropError(f"a study's full graph takes {limit}.", "Add --graph knn, or lower --sample-size.")
    notes = [f"The full graph of the {key[0]} regime is left out: it takes {limit}." for key, limit in limits.items()]
    return frozenset(limits), notes


def build_networks(sample: Sample, protocol: Protocol, skipped: Collection[Key]) -> dict[Key, Network]:
    networks = {}
    for regime in protocol.regimes:
        features = sample_features(sample, regime)
        for name in protocol.fixed_graphs:
            if (regime, name) not in skipped:
                graph = similarity_graph(features, name, protocol)
                networks[regime, name] = Network(graph, diagnostics.components(graph))
    return networks


def similarity_graph(features: FloatArray, topology: str, protocol: Protocol) -> Graph:
    return build_graph(
        features,
        topology,
        neighbors=protocol.neighbors,
        affinity=protocol.affinity,
        epsilon=protocol.epsilon,
        cap_quantile=protocol.cap_quantile,
    )


def graph_rows(sample: Sample, networks: dict[Key, Network], protocol: Protocol) -> list[Row]:
    paths = protocol.path_measures and len(sample) <= diagnostics.MAX_PATH_NODES
    return [
        {"sample": sample.number, "regime": regime, "graph": name}
        | asdict(diagnostics.summarize(network.graph))
        | (asdict(diagnostics.summarize_paths(network.graph)) if paths else {})
        for (regime, name), network in networks.items()
    ]
