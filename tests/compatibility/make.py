"""Add the saved models that this folder lacks, with their predictions: python -m tests.compatibility.make

The files stand for what users have saved, so they are never made again. When the format changes, keep them, and let the
new format have a folder of its own.
"""

import itertools
import json
from pathlib import Path
from unittest import mock

import networkx as nx
import pandas as pd

import disgen
from disgen.size import auto
from disgen.training.modelfile import FORMAT

HERE = Path(__file__).parent
MOLECULES = ["CCO", "c1ccccc1CN", "C1CCOC1CCl", "[Na+].[O-]C(=O)c1ccccc1", "C[C@H](N)C(=O)O", "[U]", "C" * 40 + "N"]
PAIRS = [(0, 9), (0, 33), (1, 4), (5, 12), (14, 15), (16, 26), (24, 33), (11, 12)]


def club():
    """Zachary's karate club, with an attribute on the nodes and one on the edges."""
    graph = nx.karate_club_graph()
    nodes = pd.DataFrame({"id": list(graph), "club": [name for _, name in graph.nodes(data="club")]})
    return disgen.load_network(graph, edge_attributes=["weight"], nodes=nodes)


def predictions(model):
    if isinstance(model, disgen.LinkPredictor):
        return {"scores": model.score(club(), PAIRS).tolist()}
    answers = {"classes": model.classes_.tolist(), "probabilities": model.predict_proba(MOLECULES).tolist()}
    if model.method == "disgen":
        answers["edge_scores"] = model.augment(MOLECULES)[1].edge_scores.tolist()
    return answers


def classifier(method, **settings):
    rings = ["c1ccccc1", "C1CCCCC1", "c1ccoc1", "C1CC1"]
    smiles = ["".join(parts) for parts in itertools.product(rings, ["", "CC", "OCCC"], rings, ["CN", "CCl"])]
    table = pd.DataFrame({"smiles": smiles, "label": ["active", "inactive"] * (len(smiles) // 2)})
    return disgen.GraphClassifier(method, max_epochs=25, lr=0.005, device="cpu", **settings).fit(table)


def automatic(candidate):
    with mock.patch.dict(auto.CANDIDATES, {candidate: auto.CANDIDATES[candidate]}, clear=True):
        return classifier("auto")


def link(**settings):
    return disgen.LinkPredictor(steps=60, width=8, sort_k=10, device="cpu", **settings).fit(club())


RECIPES = {
    "disgen": lambda: classifier("disgen", explainer_epochs=2),
    "erm-gin-paper": lambda: classifier("erm", backbone="gin", recipe="paper"),
    "irm-gt": lambda: classifier("irm", backbone="gt"),
    "ssr": lambda: classifier("ssr"),
    "ciga": lambda: classifier("ciga"),
    "rpgnn": lambda: classifier("rpgnn"),
    "auto-blend": lambda: automatic("blend"),
    "auto-kernel": lambda: automatic("kernel"),
    "auto-lasso": lambda: automatic("lasso"),
    "auto-network": lambda: automatic("network"),
    "link": link,
    "link-attributes": lambda: link(
        pe="rw", se="de+", layer="gat", pooling="attention", attributes=True, edge_attributes=True
    ),
    "link-recommended": lambda: disgen.LinkPredictor.recommended(steps=60, device="cpu").fit(club()),
}

if __name__ == "__main__":
    folder = HERE / f"format-{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name, recipe in RECIPES.items():
        if not (path := folder / f"{name}.disgen").exists():
            model = recipe()
            path.with_suffix(".json").write_text(json.dumps(predictions(model)) + "\n")
            model.save(path)
            print(path.name, path.stat().st_size, "bytes")
