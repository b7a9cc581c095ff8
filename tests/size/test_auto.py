"""What method="auto" promises, whichever candidate it chooses."""

import random
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info

from disgen import GraphSet, InputError, load_graphs, load_model, motif_graphs, size_split
from disgen.size import auto, compare_classifiers, diagnose
from disgen.size.candidates import CANDIDATES
from tests.size.oracles import BRIEF, pack, quick, random_graphs, sage, without_kernels
from tests.size.test_contract import awkward_graphs, reordered

pytestmark = pytest.mark.filterwarnings(BRIEF)


@pytest.fixture
def force(monkeypatch):
    """A function that makes one candidate win every trial."""
    return lambda name: monkeypatch.setattr(auto, "decide", lambda table: (name, "the test said so"))


def trees(count, low, high, signal, width=4, seed=0):
    """Random trees with normal features, which `signal(x, edges, label)` changes in place."""
    rng = np.random.default_rng(seed)
    sizes, labels = rng.integers(low, high, count), np.arange(count) % 2
    edges, features = [], []
    for size, start, label in zip(sizes, np.cumsum(sizes) - sizes, labels, strict=True):
        local = np.column_stack([rng.integers(np.arange(1, size)), np.arange(1, size)])
        features.append(rng.normal(size=(size, width)))
        signal(features[-1], local, label)
        edges.append(local + start)
    return GraphSet.from_edges(sizes, np.vstack(edges), np.vstack(features), labels=labels)


def global_state():
    _, key, *position = np.random.get_state()  # noqa: NPY002
    numbers = random.getstate(), key.tolist(), position, torch.get_rng_state().tolist()
    return numbers, torch.get_num_threads(), {library["num_threads"] for library in threadpool_info()}


@pytest.mark.parametrize("name", CANDIDATES)
def test_the_contract(name, force, tmp_path):
    force(name)
    graphs = motif_graphs(90, max_nodes=30, classes=3)
    graphs = replace(graphs, labels=np.array(["oak", "elm", "ash"], object)[graphs.labels], _classes=None)
    before = global_state()
    clf = quick("auto").fit(graphs[:70], graphs[70:])
    proba, embedded = clf.predict_proba(graphs), clf.embed(graphs)
    assert global_state() == before

    assert clf.choice_.chosen == name and clf.choice_.table.candidate.tolist() == list(CANDIDATES)
    assert clf.classes_.tolist() == ["ash", "elm", "oak"] and proba.shape == (90, 3)
    np.testing.assert_allclose(proba.sum(1), 1)
    assert clf.evaluate(graphs)["accuracy"] == np.mean(clf.predict(graphs) == graphs.labels)
    assert clf.history_.epoch.tolist() == ([1, 2] if name == "network" else [])
    assert embedded.task.shape == (90, 16) and embedded.task.std(0).max() > 0 and embedded.size is None

    alone = np.concatenate([clf.predict_proba(graphs[i : i + 1]) for i in range(4)])
    np.testing.assert_allclose(alone, proba[:4], atol=1e-5)
    np.testing.assert_allclose(clf.predict_proba(reordered(graphs)), proba, atol=1e-5)
    np.testing.assert_allclose(clf.embed(reordered(graphs[:4])).task, embedded.task[:4], atol=1e-5)

    clf.save(tmp_path / "model.disgen")
    loaded = load_model(tmp_path / "model.disgen", "cpu")
    np.testing.assert_array_equal(loaded.predict_proba(graphs), proba)
    np.testing.assert_array_equal(loaded.embed(graphs).task, embedded.task)
    assert str(loaded.choice_) == str(clf.choice_) and loaded.settings == clf.settings
    assert loaded.history_.equals(clf.history_)


def test_the_seed_decides_and_the_name_does_not():
    graphs = random_graphs(70)
    first, again, other = (
        quick("auto", seed=seed).fit(replace(graphs, name=name)).predict_proba(graphs)
        for seed, name in ((0, "PROTEINS"), (0, "BBBP"), (1, "PROTEINS"))
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_split_gives_only_its_training_and_validation_graphs(motifs):
    whole, parts = quick("auto").fit(motifs), quick("auto").fit(motifs.train, motifs.val)
    np.testing.assert_array_equal(whole.predict_proba(motifs.small), parts.predict_proba(motifs.small))


@pytest.mark.parametrize("features", [True, False])
def test_a_motif_is_found_in_graphs_twenty_times_larger(features):
    clf = quick("auto").fit(motif_graphs(200, max_nodes=30, classes=3, features=features))
    assert clf.evaluate(motif_graphs(45, 1, 300, 500, classes=3, features=features))["mcc"] > 0.9
    assert clf.choice_.chosen in clf.choice_.reason and "standard error" in clf.choice_.reason
    assert "lasso" in clf.choice_._repr_html_() and clf.choice_.reason[:12] in clf._repr_html_()


def test_one_column_is_found_among_wide_numeric_features():
    def shift(x, edges, label):
        x[:, 7] += label

    clf = quick("auto").fit(trees(160, 8, 20, shift, width=200))
    assert clf.choice_.chosen == "lasso" and clf.evaluate(trees(40, 60, 90, shift, 200, seed=1))["mcc"] > 0.9


def follow(x, edges, label):
    """A node's second feature follows its parent's first, or opposes it. Any others are 0."""
    x[edges[:, 1], 1], x[:, 2:] = (2 * label - 1) * x[edges[:, 0], 0], 0


def test_node_means_find_how_neighbours_features_interact():
    clf = quick("auto").fit(trees(260, 10, 30, follow, width=2))
    assert clf.choice_.chosen == "means" and clf.evaluate(trees(40, 60, 90, follow, width=2, seed=1))["mcc"] > 0.8


def test_the_network_wins_where_no_profile_holds_the_answer():
    width = 129  # So wide that the other candidates leave out the neighbours' features
    settings, graphs = {"max_epochs": 25, "lr": 0.005}, trees(260, 10, 30, follow, width)
    clf = quick("auto", **settings).fit(graphs[:220], graphs[220:])
    larger = trees(40, 60, 90, follow, width, seed=1)
    assert clf.choice_.chosen == "network" and clf.evaluate(larger)["mcc"] > 0.8
    plain = quick("erm", **settings).fit(graphs[:220], graphs[220:])
    np.testing.assert_array_equal(clf.embed(larger).task, plain.embed(larger).task)


def test_size_is_not_taken_for_the_label():
    def shift(x, edges, label):
        x[:, 0] += 0.4 * label

    graphs, rng = trees(900, 8, 40, shift), np.random.default_rng(0)
    chance = np.interp(graphs.sizes, [8, 40], [0.1, 0.9])
    graphs = graphs[rng.random(900) < np.where(graphs.labels == 1, chance, 1 - chance)]
    assert np.corrcoef(graphs.sizes, graphs.labels)[0, 1] > 0.4
    clf, larger = quick("auto").fit(graphs), trees(200, 60, 80, shift, seed=1)
    assert 0.35 < clf.predict(larger).mean() < 0.65 and clf.evaluate(larger)["mcc"] > 0.7


@pytest.mark.parametrize(("name", "moves"), [("blend", False), ("kernel", True)])
def test_the_default_cannot_tell_a_graph_from_copies_of_it(name, moves, force):
    force(name)
    shapes = [nx.gnm_random_graph(8 + i % 9, 10 + i % 7 + 8 * (i % 2), seed=i) for i in range(80)]
    clf = quick("auto").fit(pack(shapes, labels=np.arange(80) % 2))
    once, often = (clf.predict_proba(pack([nx.disjoint_union_all([g] * n) for g in shapes[:10]])) for n in (1, 12))
    assert np.ptp(once[:, 0]) > 0.3
    assert np.abs(once - often).max() > 0.05 if moves else np.allclose(once, often, atol=1e-5)


@pytest.mark.parametrize("name", ["blend", "kernel", "lasso", "network"])
@pytest.mark.parametrize("kind", ["awkward", "edgeless", "identical"])
def test_degenerate_graphs(name, kind, force):
    force(name)
    graphs = {
        "awkward": lambda: load_graphs(awkward_graphs() * 2),
        "edgeless": lambda: pack([nx.empty_graph(1 + i % 7) for i in range(60)], labels=np.arange(60) % 2),
        "identical": lambda: pack([nx.path_graph(3)] * 60, labels=np.arange(60) % 2),
    }[kind]()
    clf = quick("auto").fit(graphs)
    assert clf.choice_.chosen == name and np.isfinite(clf.choice_.table.error).all()
    for part in (graphs, graphs[:1]):
        assert np.isfinite(clf.predict_proba(part)).all() and np.isfinite(clf.embed(part).task).all()


def test_a_tiny_set_gets_the_default_without_a_trial(tmp_path):
    graphs = pack([nx.cycle_graph(5), nx.star_graph(4), nx.cycle_graph(6), nx.star_graph(5)], labels=[0, 1, 0, 1])
    quick("auto").fit(graphs).save(tmp_path / "model.disgen")
    clf = load_model(tmp_path / "model.disgen")
    assert clf.choice_.chosen == "blend" and "too few" in str(clf.choice_) and clf.choice_.table.empty
    assert clf.predict(pack([nx.cycle_graph(7), nx.star_graph(6)])).tolist() == [0, 1]
    assert clf.embed(graphs).task.shape == (4, 16)


def test_a_class_of_one_graph_does_not_spoil_the_others():
    graphs = motif_graphs(160, max_nodes=30)
    graphs = replace(graphs, labels=np.append(graphs.labels[:-1], 2), _classes=None)
    clf, larger = quick("auto").fit(graphs), motif_graphs(40, 1, 40, 60)
    assert np.mean(clf.predict(larger) == larger.labels) > 0.9


def test_a_large_set_is_thinned_and_predicted_in_batches(monkeypatch, force):
    force("kernel")
    monkeypatch.setattr(auto, "MOST_GRAPHS", 60)
    graphs = motif_graphs(150, max_nodes=20)
    clf = quick("auto").fit(graphs)
    assert len(clf._learner.model.known) == 60 and clf.evaluate(graphs)["mcc"] > 0.9
    proba = clf.predict_proba(graphs)
    monkeypatch.setattr(auto, "_PREDICTED_AT_ONCE", 64)
    np.testing.assert_allclose(clf.predict_proba(graphs), proba, atol=1e-6)


@pytest.mark.parametrize("name", ["blend", "kernel"])
def test_categories_are_matched_by_value_and_new_ones_work(name, force):
    force(name)
    graphs = motif_graphs(70, max_nodes=20)
    clf, (column,) = quick("auto").fit(graphs), graphs.columns
    backwards = replace(graphs, x=3 - graphs.x, columns=(replace(column, vocabulary=column.vocabulary[::-1]),))
    np.testing.assert_array_equal(clf.predict_proba(backwards), clf.predict_proba(graphs))
    renamed = replace(graphs, columns=(replace(column, vocabulary=("pink", *column.vocabulary[1:])),))
    assert clf.evaluate(renamed)["auc"] > 0.9


def test_bad_input():
    graphs = trees(60, 4, 9, lambda *_: None)
    broken = replace(graphs, x=np.where(np.arange(len(graphs.x))[:, None] == 0, np.float32("nan"), graphs.x))
    for train, val in ((broken, graphs), (graphs, broken)):
        with pytest.raises(InputError, match="NaN or infinite in graph 0"):
            quick("auto").fit(train, val)
    with pytest.raises(InputError, match="differ from training"):
        quick("auto").fit(graphs, motif_graphs(10))
    clf = quick("auto").fit(graphs)
    with pytest.raises(InputError, match="differ from training"):
        clf.predict(motif_graphs(10))
    with pytest.raises(InputError, match="no explainer"):
        clf.augment(graphs)


def test_a_backbone_of_the_users_own(force, tmp_path):
    force("network")
    graphs = random_graphs(70)
    clf = quick("auto", backbone=sage).fit(graphs)
    clf.save(tmp_path / "model.disgen")
    loaded = load_model(tmp_path / "model.disgen", "cpu", backbone=sage)
    np.testing.assert_array_equal(loaded.predict_proba(graphs), clf.predict_proba(graphs))


@pytest.mark.parametrize("name", ["blend", "kernel", "network"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_other_devices(name, device, force, monkeypatch, tmp_path):
    force(name)
    graphs = motif_graphs(80, max_nodes=25)
    clf = quick("auto").fit(graphs)
    expected = clf.predict_proba(graphs)
    clf.save(tmp_path / "model.disgen")
    if device == "cpu":
        without_kernels(monkeypatch)
    np.testing.assert_allclose(load_model(tmp_path / "model.disgen", device).predict_proba(graphs), expected, atol=1e-4)
    np.testing.assert_allclose(quick("auto", device=device).fit(graphs).predict_proba(graphs), expected, atol=0.05)


def test_it_can_be_compared_and_diagnosed():
    graphs = motif_graphs(200, max_nodes=40)
    results = compare_classifiers(graphs, "auto", seeds=1, parts="middle", max_epochs=2, progress=False)
    assert results.table.set_index("model").mcc["auto"] > 0.9
    diagnosis = diagnose(results.models[0], motif_graphs(120, seed=1))
    assert diagnosis.training.empty and "Scores by size" in str(diagnosis)


@pytest.mark.data
def test_it_carries_over_to_larger_molecules():
    split = size_split("BBBP")
    assert quick("auto").fit(split).evaluate(split.middle)["auc"] > 0.8
