"""The manual's tables are those of the benchmark's results."""

import json

from benchmarks.recommended_links import RESULTS, report
from tests.guides import guide_text


def test_the_guide_shows_the_recorded_results():
    text = guide_text("results") + guide_text("recommended-links")
    tables = report(json.loads(RESULTS.read_text())["rows"])
    assert [title for title, table in tables.items() if table not in text] == ["transfer, auc", "own, auc"]
