"""The development benchmark of method="auto": what it may see, and what the manual says of it."""

import json

import numpy as np
import pytest

from benchmarks.auto_development import DESIGNS, RESULTS, report
from benchmarks.size_tasks import TASKS, joined
from disgen import motif_graphs, size_split
from tests.guides import guide_text


def test_the_guide_shows_the_recorded_results():
    rows = json.loads(RESULTS.read_text())["rows"]
    recorded = {(row["design"], row["data"], row["kind"], row["seed"]) for row in rows}
    assert recorded >= {(design, *task, seed) for design in DESIGNS for task in TASKS for seed in range(3)}
    assert report(rows) in guide_text("auto")


@pytest.mark.data
@pytest.mark.parametrize("kind", ["near", "far"])
def test_development_sees_no_test_graph(kind):
    split, (train, val, scored) = size_split("PROTEINS"), TASKS["PROTEINS", kind](0)
    assert {*train.ids, *val.ids, *scored[kind].ids}.isdisjoint([*split.large.ids, *split.matched.ids])
    assert max(train.sizes.max(), val.sizes.max()) <= scored[kind].sizes.min()


def test_a_joined_graph_is_three_of_one_class_and_two_edges():
    graphs = motif_graphs(60, min_nodes=20, max_nodes=20)  # A tree with one cycle (class 0) or two (class 1)
    larger = joined(graphs, seed=0)
    assert set(larger.sizes) == {60} and np.bincount(larger.labels).tolist() == [100, 100]
    assert np.array_equal(larger.edge_counts - larger.sizes + 1, 3 * (1 + larger.labels))
