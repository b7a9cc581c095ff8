"""The designs that were considered for method="auto", on the development tasks of `size_tasks`.

The score is the MCC under size-matched weights. The result file grows as the run goes, and a row that it already has is
not measured again: delete the file to start afresh.

    python -m benchmarks.auto_development [DESIGN ...] [--seeds 3]
"""

import argparse
import itertools
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.metrics import matthews_corrcoef

import disgen
from benchmarks.size_tasks import TASKS, Task
from disgen.core.files import atomic_path
from disgen.core.progress import progress
from disgen.core.records import hardware, plain
from disgen.data.labels import class_codes
from disgen.size.candidates import CANDIDATES
from disgen.size.matching import Matching
from disgen.size.similarity import FAMILIES

RESULTS = Path(__file__).parent / "results" / "auto_development.json"


def fitted(method: str, task: Task, seed: int, **settings: Any) -> disgen.GraphClassifier:
    return disgen.GraphClassifier(method, seed=seed, device="cpu", progress=False, **settings).fit(*task[:2])


def among(names: list[str], task: Task, seed: int) -> disgen.GraphClassifier:
    """`auto` with only these candidates, the first being its default."""
    with mock.patch.dict(CANDIDATES, {name: CANDIDATES[name] for name in names}, clear=True):
        return fitted("auto", task, seed)


DESIGNS: dict[str, Callable[[Task, int], disgen.GraphClassifier]] = {
    "auto": partial(fitted, "auto"),
    "auto, kernel as default": partial(among, ["kernel", *FAMILIES, "lasso", "network"]),
    "auto, without kernel and its parts": partial(among, ["blend", "shares", "means", "lasso", "network"]),
    **{f"{name} alone": partial(among, [name]) for name in ("blend", "shares", "means", "kernel", "lasso", "network")},
    "erm": partial(fitted, "erm"),
    "erm, attention pooling": partial(fitted, "erm", pooling="attention"),
    "disgen": partial(fitted, "disgen"),
    "disgen, stronger views": partial(fitted, "disgen", k1=0.5, k2=0.5),
}


def matched_mcc(clf: disgen.GraphClassifier, graphs: disgen.GraphSet) -> float:
    codes, predicted = class_codes(graphs.labels, clf.classes_), clf.predict_proba(graphs).argmax(1)
    weights = Matching(graphs.sizes, codes).weights()
    return round(matthews_corrcoef(codes, predicted, sample_weight=weights), 4) if np.ptp(predicted) else 0.0


def measure(design: str, name: tuple[str, str], seed: int) -> list[dict[str, Any]]:
    task = TASKS[name](seed)
    clf = DESIGNS[design](task, seed)
    row = {
        "design": design,
        "data": name[0],
        "seed": seed,
        "chosen": clf.choice_.chosen if clf.method == "auto" else None,
    }
    return [row | {"kind": kind, "mcc": matched_mcc(clf, graphs)} for kind, graphs in task[2].items()]


def report(rows: list[dict[str, Any]]) -> str:
    """A Markdown table: each design's mean by kind of task and over all, with its spread over seeds."""
    scores = pd.DataFrame(rows)
    by_seed = pd.concat([scores, scores.assign(kind="all")]).groupby(["design", "kind", "seed"]).mcc.mean()
    cells = by_seed.groupby(["design", "kind"]).agg(lambda mcc: f"{mcc.mean():.2f} ± {mcc.std():.2f}")
    kinds = ["near", "far", "joined", "generated", "all"]
    table = cells.unstack().reindex(columns=kinds).fillna("")
    lines = [["Design", *kinds], ["---"] * (len(kinds) + 1)]
    lines += [[design, *table.loc[design]] for design in DESIGNS if design in table.index]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="*", metavar="DESIGN", help=f"by default all: {'; '.join(DESIGNS)}")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    if unknown := set(arguments.designs) - set(DESIGNS):
        parser.error(f"there is no design {unknown.pop()!r}: choose from {'; '.join(DESIGNS)}")
    rows = json.loads(arguments.out.read_text())["rows"] if arguments.out.exists() else []
    done = {(row["design"], (row["data"], row["kind"]), row["seed"]) for row in rows}
    wanted = itertools.product(arguments.designs or DESIGNS, TASKS, range(arguments.seeds))
    for trial in progress([trial for trial in wanted if trial not in done], "Fitting", unit="model"):
        rows += measure(*trial)
        record = {"hardware": hardware(), "version": disgen.__version__, "rows": rows}
        with atomic_path(arguments.out) as scratch:
            scratch.write_text(json.dumps(plain(record), indent=1) + "\n")
    print(report(rows))


if __name__ == "__main__":
    main()
