"""Read the manual, for the tests that hold its tables to the recorded results."""

import json
from pathlib import Path


def guide_text(name):
    path = Path(__file__).parents[1] / "nbs" / "guide" / f"{name}.ipynb"
    return "".join("".join(cell["source"]) for cell in json.loads(path.read_text(encoding="utf-8"))["cells"])
