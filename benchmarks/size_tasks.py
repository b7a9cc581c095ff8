"""Development tasks for size generalization. None touches a `large` or `matched` set.

A real data set gives three. `near` learns from the usual training and validation graphs and is scored on `middle`.
`far` learns from only the smallest 60% of them. `joined` learns as `near` does, and is scored on graphs that are each
three `middle` graphs of one class, linked by two edges. A generated family learns from 400 graphs of 8 to 28 nodes,
among which one class tends to be the larger, and is scored on 200 of 50 to 110 nodes.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import networkx as nx
import numpy as np

import disgen
from benchmarks.experiments import FURTHER_SETS, MAIN_SETS
from disgen import GraphSet
from disgen.data.labels import class_codes
from disgen.size.matching import Matching
from disgen.size.split import hold_out

Task = tuple[GraphSet, GraphSet, dict[str, GraphSet]]  # Training and validation graphs, and those to score, by kind
Drawn = tuple[nx.Graph, np.ndarray | None]  # A graph, and its nodes' features
Rng = np.random.Generator


def near(name: str, seed: int) -> Task:
    split = disgen.size_split(name, seed)
    return split.train, split.val, {"near": split.middle, "joined": joined(split.middle, seed)}


def far(name: str, seed: int) -> Task:
    split = disgen.size_split(name, seed)
    train, val = (part[part.sizes <= np.quantile(split.train.sizes, 0.6)] for part in (split.train, split.val))
    return train, val, {"far": split.middle}


def joined(middle: GraphSet, seed: int) -> GraphSet:
    rng, codes = np.random.default_rng(seed), class_codes(middle.labels, np.unique(middle.labels))
    weights = Matching(middle.sizes, codes).weights()
    chances = [2 * weights * (codes == code) for code in (0, 1)]
    parts = middle[np.concatenate([rng.choice(len(middle), 3, False, chances[row % 2]) for row in range(200)])]
    starts = parts.node_ptr[:-1]
    ends = (starts + rng.integers(parts.sizes)).reshape(-1, 3)
    edges = np.vstack([*(parts.edges(row) + start for row, start in enumerate(starts)), ends[:, :2], ends[:, 1:]])
    sizes = parts.sizes.reshape(-1, 3).sum(1)
    x, columns = (parts.x, parts.columns) if parts.columns else (None, None)
    return GraphSet.from_edges(sizes, edges, x, columns, parts.labels[::3])


def tree(size: int, rng: Rng, preference: float = 0) -> nx.Graph:
    """Each new node joins an earlier one, chosen by a power of its degree."""
    graph = nx.path_graph(2)
    for node in range(2, size):
        chances = np.array([degree for _, degree in graph.degree], float) ** preference
        graph.add_edge(node, int(rng.choice(node, p=chances / chances.sum())))
    return graph


def chains(size: int, label: int, rng: Rng) -> Drawn:
    """A folded chain of three kinds of node. The class is how long a kind tends to run."""
    places = np.cumsum(rng.normal(size=(size, 3)), axis=0)
    graph = nx.compose(nx.path_graph(size), nx.random_geometric_graph(size, 1.8, pos=dict(enumerate(places))))
    changes = rng.random(size) < rng.normal(0.5 - 0.2 * label, 0.1)
    return graph, np.eye(3)[(rng.integers(3) + np.cumsum(changes * rng.integers(1, 3, size))) % 3]


def communities(size: int, label: int, rng: Rng) -> Drawn:
    """Groups of six. The class is the share of edges that stay within a group."""
    graph, inside = nx.empty_graph(size), rng.normal(0.45 + 0.25 * label, 0.12)
    for node in rng.integers(size, size=2 * size):
        other = (node - node % 6 + rng.integers(6)) % size if rng.random() < inside else rng.integers(size)
        graph.add_edges_from([(int(node), int(other))] * int(node != other))
    return graph, None


def hubs(size: int, label: int, rng: Rng) -> Drawn:
    """A tree. The class is how strongly new nodes prefer hubs."""
    return tree(size, rng, rng.normal(0.3 + 0.7 * label, 0.25)), None


def egos(size: int, label: int, rng: Rng) -> Drawn:
    """Cliques around one centre. The class is their usual size."""
    graph, mean = nx.star_graph(size - 1), max(rng.normal(1.2 + label, 0.5), 0.1)
    for group in np.split(np.arange(1, size), np.cumsum(1 + rng.poisson(mean, size))):
        graph.add_edges_from(combinations(group.tolist(), 2))
    return graph, None


def wide(size: int, label: int, rng: Rng) -> Drawn:
    """A tree with 60 numeric features. The class shifts three of them."""
    x = rng.normal(size=(size, 60)) + rng.normal(0, 0.2, 60)
    x[:, :3] += 0.3 * label
    return tree(size, rng), x


def alerts(size: int, label: int, rng: Rng) -> Drawn:
    """A tree of five kinds of node. The class is whether two rare kinds are ever neighbours, wrong for a tenth."""
    graph, kinds = tree(size, rng), rng.choice(5, size, p=[0.5, 0.2, 0.1, 0.1, 0.1])
    edges = np.array(graph.edges)
    kinds[edges[kinds[edges].sum(1) == 7, 0]] = 0
    if label != (rng.random() < 0.1):
        kinds[rng.choice(edges)] = 3, 4
    return graph, np.eye(5)[kinds]


def graph_set(draw: Callable[[int, int, Rng], Drawn], sizes: np.ndarray, labels: np.ndarray, rng: Rng) -> GraphSet:
    graphs, features = zip(*(draw(int(n), int(y), rng) for n, y in zip(sizes, labels, strict=True)), strict=True)
    starts = np.cumsum(sizes) - sizes
    edges = np.vstack([np.array(graph.edges) + start for graph, start in zip(graphs, starts, strict=True)])
    return GraphSet.from_edges(sizes, edges, None if features[0] is None else np.vstack(features), labels=labels)


def generated(draw: Callable[[int, int, Rng], Drawn], seed: int) -> Task:
    rng = np.random.default_rng(seed)
    sizes = rng.integers(8, 29, 400)
    small = graph_set(draw, sizes, (rng.random(400) < np.interp(sizes, [8, 28], [0.25, 0.75])).astype(int), rng)
    larger = graph_set(draw, rng.integers(50, 111, 200), np.arange(200) % 2, rng)
    return *hold_out(small, np.arange(2), seed), {"generated": larger}


FAMILIES = (chains, communities, hubs, egos, wide, alerts)
TASKS: dict[tuple[str, str], Callable[[int], Task]] = {  # By data and by kind of training set
    **{(name, kind.__name__): partial(kind, name) for kind in (near, far) for name in MAIN_SETS + FURTHER_SETS},
    **{(draw.__name__, "generated"): partial(generated, draw) for draw in FAMILIES},
}
