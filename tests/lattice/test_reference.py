"""Values that separate programs computed, or that were published."""

import json
from pathlib import Path

import pytest

import chanalg

ROWS = json.loads(Path(__file__).parents[1].joinpath("reference.json").read_text(encoding="utf-8"))


def rows(*groups):
    return [pytest.param(row, id=f"q={row['q']} {row['expr']}") for row in ROWS if row["group"] in groups]


@pytest.mark.parametrize("row", rows("main", "regimes"))
def test_measures_meet_the_reference_and_the_default_aim(row):
    found = chanalg.evaluate(row["expr"], q=row["q"])
    assert abs(found.value - row["value"]) <= found.error + row["error"]
    aim = 1e-4 if row["expr"].startswith("Pe") else {2: 1e-8, 3: 1e-8, 4: 1e-5}.get(row["q"], 1e-3)
    assert found.error <= (aim if row["q"] <= 5 else 5 * aim)


@pytest.mark.parametrize(
    "row", [row for row in rows("thresholds") if "published" not in row.values[0]["source"]]
)
def test_thresholds_meet_the_reference(row):
    found = chanalg.evaluate(row["expr"], q=row["q"])
    assert abs(found.value - row["value"]) <= found.error + row["error"]
    assert found.error <= 1e-3
