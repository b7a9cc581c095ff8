"""The mathematics behind method="auto", against slow and obvious twins."""

from collections import Counter
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

from disgen import GraphSet, motif_graphs
from disgen.size import means, patterns, profiles
from disgen.size.candidates import MeansModel, Pool
from disgen.size.choice import compare, decide, trial_rows, unexplained
from disgen.size.learners import Setup
from disgen.size.matching import RIDGE, SAMPLES, Calibration, Matching, centred_targets, matched_ridge
from disgen.size.profiles import Profiler
from disgen.size.settings import Settings
from disgen.size.similarity import FAMILIES, closeness, min_max, similarity
from tests.size.oracles import pack

ZOO = [
    *(nx.gnm_random_graph(14, edges, seed=edges) for edges in (6, 13, 15, 17, 20, 30)),
    *(nx.cycle_graph(size) for size in (3, 7, 8, 9)),
    nx.path_graph(12),
    nx.empty_graph(1),
    nx.complete_graph(13),
    nx.wheel_graph(140),
    nx.barabasi_albert_graph(70, 2, seed=0),
    nx.empty_graph(3),
]
GRAPHS = pack(ZOO)
ADJACENCY = patterns.joint_adjacency(GRAPHS)
UNION = nx.from_scipy_sparse_array(ADJACENCY)
COLOURS = np.random.default_rng(0).integers(2, size=len(UNION))


def ball(centre):
    """The distances within a node's ball, and its radius."""
    distances = nx.single_source_shortest_path_length(UNION, centre, cutoff=8)
    cost = Counter()
    for node, distance in distances.items():
        cost[distance] += UNION.degree[node]
    radius = next((shell for shell in range(1, 8) if cost[shell] > 128), 8)
    return {node: distance for node, distance in distances.items() if distance <= radius}, radius


def test_subtree_colours_divide_the_nodes_as_refinement_does():
    levels, expected = patterns.subtrees(ADJACENCY, COLOURS, depth=3), COLOURS.tolist()
    for level in levels:
        assert len(set(level)) == len(set(expected)) == len(set(zip(level, expected, strict=True)))
        names = {}
        signatures = [(expected[node], *sorted(expected[other] for other in UNION[node])) for node in UNION]
        expected = [names.setdefault(signature, len(names)) for signature in signatures]


def test_triangles():
    assert patterns.triangles(ADJACENCY).tolist() == [nx.triangles(UNION, node) for node in UNION]


def test_shortest_cycles():
    expected = []
    for node in UNION:
        lengths = []
        for other in list(UNION[node]):
            without = nx.restricted_view(UNION, [], [(node, other)])
            if nx.has_path(without, node, other):
                lengths.append(nx.shortest_path_length(without, node, other) + 1)
        expected.append(min((length for length in lengths if length <= min(8, 2 * ball(node)[1])), default=0))
    assert set(expected) >= {0, 3, 4, 5, 7, 8}
    assert patterns.shortest_cycles(ADJACENCY).tolist() == expected


def test_pairs_and_their_kernel():
    bags = [
        Counter(
            (COLOURS[centre], COLOURS[node], distance)
            for centre in range(start, start + size)
            for node, distance in ball(centre)[0].items()
        )
        for start, size in zip(GRAPHS.node_ptr, GRAPHS.sizes, strict=False)
    ]
    counts = patterns.count_pairs(ADJACENCY, COLOURS, GRAPHS.node_ptr)
    assert [sorted(counts[[row]].data) for row in range(len(bags))] == [sorted(bag.values()) for bag in bags]
    expected = [[(a & b).total() / (a | b).total() for b in bags] for a in bags]
    np.testing.assert_allclose(min_max(counts, counts), expected)


def test_kernels_between_different_sets():
    rng = np.random.default_rng(0)
    first, second = (rng.random((rows, 30)) * (rng.random((rows, 30)) < 0.4) for rows in (5, 8))
    expected = np.minimum(first[:, None], second).sum(2) / np.maximum(first[:, None], second).sum(2)
    np.testing.assert_allclose(min_max(sparse.csr_array(first), sparse.csr_array(second)), expected)
    scale = np.sqrt(cdist(second, second, "sqeuclidean").mean())
    np.testing.assert_allclose(closeness(first, second), np.exp(-cdist(first, second) / scale))


@pytest.mark.parametrize("family", [*FAMILIES, "shares"])
def test_each_family_is_a_kernel(family):
    described = Profiler.fit(GRAPHS)[1]
    gram = similarity(family, described, described)
    np.testing.assert_allclose(gram, gram.T, atol=1e-6)
    assert np.allclose(gram.diagonal(), 1) and np.linalg.eigvalsh(gram).min() > 0


def test_node_statistics_and_their_pooling():
    x = np.random.default_rng(0).normal(size=(len(UNION), 1))
    values = profiles.node_statistics(ADJACENCY, patterns.shortest_cycles(ADJACENCY), x)
    for node in UNION:
        others = list(UNION[node])
        scales = [np.log1p(UNION.degree[other]) for other in others] or [0]
        around = x[others].mean() if others else 0
        expected = [np.mean(scales), max(scales), nx.clustering(UNION, node), x[node, 0] * around]
        np.testing.assert_allclose(values[node, [1, 2, 7, -1]], expected, atol=1e-12)
    for row, part in zip(profiles.pooled(x, GRAPHS.node_ptr), np.split(x, GRAPHS.node_ptr[1:-1]), strict=True):
        compressed = np.copysign(np.log1p(abs(part.sum())), part.sum())
        np.testing.assert_allclose(row, [part.mean(), part.std(), part.min(), part.max(), compressed], atol=1e-12)


def test_shape_statistics():
    for row, graph in zip(profiles.shape_statistics(GRAPHS, ADJACENCY), ZOO, strict=True):
        hubs = [*sorted(dict(graph.degree).values(), reverse=True), 0, 0][:3]
        parts = [len(part) for part in nx.connected_components(graph)]
        counts = [len(parts) - 1, len(graph) - max(parts), len(nx.cycle_basis(graph))]
        np.testing.assert_allclose(row[:6] * len(graph), hubs + counts)


def test_profiles_do_not_depend_on_their_chunks(monkeypatch):
    whole = Profiler.fit(GRAPHS)[1].arrays()
    monkeypatch.setattr(profiles, "_CHUNK_VALUES", 500)
    for name, array in Profiler.fit(GRAPHS)[1].arrays().items():
        np.testing.assert_allclose(array, whole[name], atol=1e-6)


def test_few_valued_numbers_colour_the_nodes_and_measurements_do_not():
    x = np.column_stack([np.arange(40) % 2, np.arange(40.0), np.arange(40) % 8])
    assert Profiler.fit(GraphSet.from_edges([20, 20], [(0, 1)], x))[0].discrete == [0, 2]


def test_node_means_against_a_loop_over_nodes(monkeypatch):
    monkeypatch.setattr(profiles, "_CHUNK_VALUES", 2000)
    monkeypatch.setattr(means, "_NODES_AT_ONCE", 50)  # so that graphs straddle the blocks
    fitted = means.NodeMeans.fit(GRAPHS, seed=0)
    values = profiles.node_statistics(ADJACENCY, patterns.shortest_cycles(ADJACENCY), np.empty((len(UNION), 0)))
    values = np.arcsinh((values - values.mean(0)) / np.maximum(values.std(0), 0.25))
    *weights, bias = fitted.layer.astype(float)
    outputs = [np.maximum(row @ weights + bias, 0) for row in values]
    expected = [np.mean(outputs[start:end], 0) for start, end in pairwise(GRAPHS.node_ptr)]
    np.testing.assert_allclose(fitted(GRAPHS), expected, atol=1e-5)
    assert 0.6 < (values @ weights).var(0).mean() < 1.4


def test_the_model_on_node_means_is_the_mean_of_ridge_regressions():
    graphs, rows = motif_graphs(70, max_nodes=30), np.arange(50)
    pool = Pool(graphs, graphs.labels, Profiler.fit(graphs)[1])
    model = MeansModel(Setup("auto", Settings.of(seed=7).resolve(""), np.arange(2), "cpu", progress=False))
    model.fit(pool, rows)
    x, targets, rng = model.means(graphs), centred_targets(graphs.labels, 2), np.random.default_rng(7)
    x = (x - x[rows].mean(0)) / np.sqrt(4 * x[rows].var(0).sum())
    samples = [pool.matching(rows).sample(rng) for _ in range(SAMPLES)]
    members = [Ridge(RIDGE, fit_intercept=False).fit(x[sample], targets[sample]).predict(x) for sample in samples]
    np.testing.assert_allclose(model.scores(graphs, pool.profiles), np.mean(members, 0), atol=1e-5)
    found, components = model.embed(graphs, pool.profiles), PCA(16, svd_solver="full").fit(x[rows]).transform(x)
    np.testing.assert_allclose(np.abs(found), np.abs(components), atol=1e-4)


def confounded(count, seed=0):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(10, 60, count)
    return sizes, (rng.random(count) < sizes / 90).astype(int)


def test_matched_samples_are_even_in_every_band_and_the_weights_are_their_frequencies():
    sizes, codes = confounded(300)
    matching, rng = Matching(sizes, codes), np.random.default_rng(0)
    samples = [matching.sample(rng) for _ in range(1000)]
    assert len(set(samples[0])) == len(samples[0])
    for bound in np.quantile(sizes, [0.2, 0.4, 0.6, 0.8, 1]):
        assert codes[samples[0]][sizes[samples[0]] <= bound].mean() == 0.5
    seen = np.bincount(np.concatenate(samples), minlength=300)
    np.testing.assert_allclose(matching.weights(), seen / seen.sum(), atol=0.07 / len(samples[0]))


def test_a_rare_class_does_not_starve_the_others():
    codes = np.append(np.arange(300) % 3, 3)
    counts = np.bincount(codes[Matching(np.arange(301), codes).sample(np.random.default_rng(0))])
    assert counts[3] == 1 and counts[:3].min() > 90


def test_matched_ridge_is_the_mean_of_kernel_ridge_regressions():
    sizes, codes = confounded(80)
    points, targets = np.random.default_rng(1).normal(size=(80, 4)), centred_targets(codes, 2)
    gram, matching, rng = closeness(points, points), Matching(sizes, codes), np.random.default_rng(7)
    members = [
        KernelRidge(alpha=RIDGE, kernel="precomputed")
        .fit(gram[np.ix_(rows, rows)], targets[rows])
        .predict(gram[:, rows])
        for rows in (matching.sample(rng) for _ in range(SAMPLES))
    ]
    np.testing.assert_allclose(gram @ matched_ridge(gram, targets, matching, seed=7), np.mean(members, 0), atol=1e-10)


def test_calibration_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    codes = np.arange(6000) % 3
    scores = centred_targets(codes, 3) + rng.normal(0, 0.5, (6000, 3))  # Bayes's rule gives softmax(scores / 0.5²)
    drift = np.array([0.6, -0.2, -0.4])
    fitted = Calibration.fit(scores + drift, codes, np.full(6000, 1 / 6000))
    np.testing.assert_allclose(fitted.offset, drift, atol=0.02)
    assert fitted.sharpness == pytest.approx(4, rel=0.05)
    assert log_loss(codes, fitted(scores + drift)) < log_loss(codes, Calibration(np.zeros(3), 4)(scores + drift)) - 0.2


@pytest.mark.parametrize("sign", [1, -1])
def test_the_error_is_that_of_a_weighted_regression(sign):
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(3, size=50), rng.dirichlet(np.ones(50))
    targets = centred_targets(codes, 3)
    scores = sign * targets + rng.normal(size=(50, 3))
    root, shifts = np.sqrt(np.repeat(weights, 3)), np.tile(np.eye(3), (50, 1))
    left, total = (
        nnls(root[:, None] * np.column_stack([*columns, shifts, -shifts]), root * targets.ravel())[1] ** 2
        for columns in ([scores.ravel()], [])
    )
    assert weights @ unexplained(scores, codes, weights) == pytest.approx(left / total)


def test_an_equal_candidate_seldom_displaces_the_default():
    rng, codes, weights = np.random.default_rng(0), np.arange(200) % 2, np.full(200, 1 / 200)
    tables = [
        compare({name: centred_targets(codes, 2) + rng.normal(size=(200, 2)) for name in "ab"}, codes, weights)
        for _ in range(200)
    ]
    gains, errors = np.array([(table.gain[1], table.standard_error[1]) for table in tables]).T
    assert errors.mean() == pytest.approx(gains.std(), rel=0.15)
    assert sum(decide(table)[0] == "b" for table in tables) <= 12


@pytest.mark.parametrize("seed", range(5))
def test_the_trial_holds_out_the_largest_of_each_class(seed):
    sizes, codes = confounded(100, seed)
    sizes = sizes + 100 * codes * (seed % 2)  # classes that do not even overlap in size
    smaller, larger = trial_rows(sizes, codes, seed)
    assert sorted([*smaller, *larger]) == list(range(100))
    for code in (0, 1):
        below, above = (sizes[rows[codes[rows] == code]] for rows in (smaller, larger))
        assert below.max() <= above.min() and 0.4 <= len(below) / np.sum(codes == code) <= 0.83
