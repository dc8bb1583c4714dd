"""Every file in examples/ runs, and prints what its comments promise."""

import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = sorted(path for path in (Path(__file__).parents[2] / "examples").iterdir() if path.is_file())
PROMISED = {
    "below_reconstruction.chan": ["EC(0.984)", "0.874", "0.392"],
    "boundary_irrelevance.chan": ["15/16", "> irrelevant(surveyed)\nfalse"],
    "community_detection.py": ["predicted 0.76", "predicted 0.72"],
    "counterexamples.chan": ["1/4", "2/99", "-1/64"],
    "fixed_point.chan": ["0.6395317", "The two limits agree", "holds with the numerical constants"],
    "hypergraph_blocks.py": ["k = 7: reconstruction from r = 0.784"],
    "nae_sat.py": ["47.318", "51.495", "62.21"],
    "phase_diagram.py": ["wrote phase-diagram.png"],
    "reconstruction_thresholds.py": [" 4.000", " 8.34", " continuous", " discontinuous"],
    "unequal_communities.py": [
        "dλ² = 0.5809, condensation at 0.600",
        "p = 0.300: reconstruction from dλ² = 1.0",
    ],
}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_runs(example, tmp_path):
    if example.suffix == ".chan":
        arguments = ["-m", "chanalg", "eval", "-f", example]
    else:
        arguments = [example, *["--quick"] * ('"--quick"' in example.read_text("utf-8"))]
    done = subprocess.run(
        [sys.executable, *arguments], cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=500
    )
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    assert [text for text in PROMISED.get(example.name, []) if text not in done.stdout] == []
