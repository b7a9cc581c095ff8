"""Replicate the DisGen paper and the link-prediction thesis: make experiments.

Each experiment is one or more studies in folders under --out. Stop it at any time: the same command goes on where it
was. With --publish, the finished trial tables replace those that `open_study(NAME)` opens.

    python -m benchmarks.experiments [NAME ...] [--full] [--workers N] [--device cuda] [--publish]
"""

import argparse
from collections.abc import Callable
from pathlib import Path

from disgen import study
from disgen.study.plan import Plan

PUBLISHED = Path(study.__file__).parent / "published"
MAIN_SETS, FURTHER_SETS = ["PROTEINS", "NCI1", "BBBP"], ["FRANKENSTEIN", "REDDIT-BINARY"]
METHODS, BACKBONES = ["disgen", "irm", "ssr", "ciga", "rpgnn"], ["gcn", "gin", "gt"]
# The paper's runs end only by early stopping, which this many epochs leave room for.
FULL_SIZE = {"recipes": ["stable", "paper"], "max_epochs": 2000}

Plans = dict[str, Plan]


def size_comparison(full: bool, out: Path) -> Plans:
    if full:
        return {"all": study.comparison(MAIN_SETS + FURTHER_SETS, METHODS, BACKBONES, **FULL_SIZE)}
    return {
        "gcn": study.comparison(MAIN_SETS, METHODS),
        "further-sets": study.comparison(FURTHER_SETS, METHODS),
        "backbones": study.comparison(MAIN_SETS, ["disgen"], ["gin", "gt"]),
        "paper-proteins": study.comparison(["PROTEINS"], ["disgen"], recipes=["paper"], max_epochs=500),
        "paper": study.comparison(["NCI1", "BBBP"], ["disgen"], recipes=["paper"]),
    }


def size_auto(full: bool, out: Path) -> Plans:
    return {"all": study.comparison(MAIN_SETS + FURTHER_SETS, [*METHODS, "auto"] if full else ["auto"])}


def variants_of_disgen(kind: Callable[..., Plan]) -> Callable[[bool, Path], Plans]:
    return lambda full, out: {"all": kind(MAIN_SETS, **FULL_SIZE) if full else kind(["PROTEINS"])}


def link_size(full: bool) -> dict:
    return {"seeds": 3, "steps": 2500} if full else {"seeds": 1, "steps": 500, "max_links": 1000}


def link_generalization(full: bool, out: Path) -> Plans:
    return {"all": study.generalization(samples=25, **link_size(full))}


def link_condensed(full: bool, out: Path) -> Plans:
    draws = {"samples": 25} if full else {"samples": 2, "pairs": 37, "shared": False}
    return {"all": study.condensed(out / "link-generalization/all", **draws, **link_size(full))}


def link_difficulty(full: bool, out: Path) -> Plans:
    draws = {"samples": 25, "pairs": None} if full else {"samples": 5, "pairs": 30}
    return {"all": study.difficulty(**draws, **link_size(full))}


EXPERIMENTS = {
    "size-comparison": size_comparison,
    "size-auto": size_auto,
    "size-ablation": variants_of_disgen(study.ablation),
    "size-pretraining": variants_of_disgen(study.pretraining),
    "size-sensitivity": variants_of_disgen(study.sensitivity),
    "link-generalization": link_generalization,
    "link-condensed": link_condensed,  # derived from link-generalization
    "link-difficulty": link_difficulty,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(EXPERIMENTS)}")
    parser.add_argument("--full", action="store_true", help="the sources' own size, which takes days")
    parser.add_argument("--out", type=Path, default=Path("runs"))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--publish", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(EXPERIMENTS):
        parser.error(f"there is no experiment {unknown.pop()}: choose from {', '.join(EXPERIMENTS)}")
    out = arguments.out / ("full" if arguments.full else "reduced")
    for name in arguments.names or EXPERIMENTS:
        whole = study.combine_studies(
            study.run_study(plan, out / name / piece, workers=arguments.workers, device=arguments.device)
            for piece, plan in EXPERIMENTS[name](arguments.full, out).items()
        )
        print(f"{name}\n{whole}\n", flush=True)
        if arguments.publish:
            whole.save(PUBLISHED / f"{name}.json.gz")


if __name__ == "__main__":
    main()
