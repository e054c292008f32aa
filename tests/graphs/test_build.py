import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from tests.graphs.plain import KINDS, awkward_features, make_features, plain_weights, topologies
from wassprop.errors import WasspropError
from wassprop.graphs.build import TOPOLOGIES, build_graph, from_matrix
from wassprop.graphs.diagnostics import summarize, summarize_paths


@given(awkward_features, topologies, st.integers(1, 12))
def test_weights_are_the_papers_whatever_the_ties(features, topology, neighbors):
    matrix = build_graph(features, topology, neighbors=neighbors).matrix()
    np.testing.assert_allclose(matrix.toarray(), plain_weights(features, topology, neighbors), rtol=1e-12)
    assert (matrix != matrix.T).nnz == 0


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("repeats", [0, 5, 40])
def test_cosine_weights_are_the_papers(topology, repeats):
    features = make_features("distinct", 90, 5)
    features[:repeats] = features[-1]
    matrix = build_graph(features, topology, affinity="cosine").matrix()
    np.testing.assert_allclose(matrix.toarray(), plain_weights(features, topology, affinity="cosine"), rtol=1e-8)


def test_a_row_of_zeros_is_at_a_right_angle_to_everything():
    matrix = build_graph([[0, 0], [1, 0], [-2, 1]], "knn", affinity="cosine").matrix().toarray()
    np.testing.assert_allclose(matrix[0], [0, 1 / (1 + 1e-6), 1 / (1 + 1e-6)])


@pytest.mark.parametrize(("kind", "columns"), [*((kind, 3) for kind in KINDS), ("clusters", 30)])
def test_a_larger_spanning_tree_is_kruskals(kind, columns):
    features = make_features(kind, 1100 if columns == 30 else 600, columns)
    tree = build_graph(features, "mst").matrix().toarray()
    np.testing.assert_array_equal(tree > 0, plain_weights(features, "mst") > 0)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("affinity", ["rbf", "cosine"])
def test_one_account_is_a_graph_without_edges(topology, affinity):
    graph = build_graph([[1.0, 2.0]], topology, affinity=affinity)
    assert graph.matrix().nnz == summarize(graph).edges == summarize_paths(graph).diameter == 0
    np.testing.assert_allclose(graph.attach([[0.0, 1.0]], np.array([[7.0]])), [[7.0]])


@pytest.mark.parametrize(("topology", "links"), [("knn", 10), ("mst", 1), ("full", 80)])
def test_a_new_account_is_weighed_as_a_node_would_be(topology, links):
    features = make_features("lattices", 80, 2)
    new, values = make_features("distinct", 6, 2)[[0, 1, 2, 3, 4, 5, 0]], make_features("distinct", 80, 3)
    distances = cdist(new, features)
    scales = np.sort(cdist(features, features), axis=1)[:, 10]
    expected = np.exp(-np.minimum(distances**2 / np.outer(np.sort(distances, axis=1)[:, 9], scales), 50))
    np.put_along_axis(expected, np.argsort(distances, axis=1, kind="stable")[:, links:], 0, axis=1)
    expected /= expected.sum(axis=1, keepdims=True)

    graph = build_graph(features, topology)
    np.testing.assert_allclose([graph.attachment(row) for row in new], expected, rtol=1e-10)
    np.testing.assert_allclose(graph.attach(new, values), expected @ values, atol=1e-12)


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("kind", ["clusters", "repeated"])
def test_measures_agree_with_networkx(topology, kind):
    features = make_features(kind, 70, 2)
    graph, network = build_graph(features, topology), nx.from_numpy_array(plain_weights(features, topology))
    largest = network.subgraph(max(nx.connected_components(network), key=len)).copy()
    assert {**vars(summarize(graph)), **vars(summarize_paths(graph))} == pytest.approx(
        {
            "nodes": 70,
            "edges": network.number_of_edges(),
            "density": nx.density(network),
            "components": nx.number_connected_components(network),
            "largest_component": len(largest),
            "mean_degree": np.mean([degree for _, degree in network.degree()]),
            "mean_weighted_degree": np.mean([degree for _, degree in network.degree(weight="weight")]),
            "clustering": nx.average_clustering(network),
            "diameter": nx.diameter(largest),
            "mean_path_length": nx.average_shortest_path_length(largest),
        }
    )


def test_a_users_matrix_loses_its_diagonal_and_is_not_changed():
    matrix = sparse.csr_matrix([[5.0, 2.0], [2.0, 0.0]])
    graph = from_matrix(matrix)
    np.testing.assert_array_equal(graph.matrix().toarray(), [[0, 2], [2, 0]])
    assert graph.matrix().nnz == 2
    assert matrix[0, 0] == 5
    with pytest.raises(WasspropError, match="no place"):
        graph.attachment([1.0])


@pytest.mark.parametrize(
    ("matrix", "message"),
    [([[0, 1], [0, 0]], "symmetric"), ([[0, -1], [-1, 0]], "negative"), ([[np.nan]], "finite"), ([[0, 1]], "shape")],
)
def test_a_matrix_that_is_no_graph_is_refused(matrix, message):
    with pytest.raises(WasspropError, match=message):
        from_matrix(sparse.csr_array(np.array(matrix)))


@pytest.mark.parametrize(
    "setting", [{"topology": "ring"}, {"affinity": "dot"}, {"neighbors": 0}, {"neighbors": 2.5}, {"cap_quantile": 2}]
)
def test_a_wrong_setting_is_quoted(setting):
    with pytest.raises(WasspropError, match=str(*setting.values())):
        build_graph(np.eye(3), **{"topology": "knn", **setting})


def test_a_full_graph_past_a_limit_is_refused_with_an_alternative():
    for refused in (
        lambda: build_graph(np.arange(200_001)[:, None], "full"),
        lambda: build_graph(make_features("distinct", 5001, 2), "full", affinity="cosine"),
        build_graph(make_features("repeated", 10_001, 2), "full").matrix,
    ):
        with pytest.raises(WasspropError, match="Use the knn"):
            refused()
