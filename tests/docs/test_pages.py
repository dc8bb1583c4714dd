"""The manual's examples. Each page runs in a process of its own, since a page may register plugins."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNER = Path(__file__).with_name("run_page.py")


def run(page, directory):
    command = [sys.executable, RUNNER, page]
    return subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8", timeout=500)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    done = run(page, tmp_path)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    "block",
    [
        "```python\nassert 1 == 2\n```",
        "```chanalg\nEC(2)\n```",
        '```console\n$ chanalg eval "EC(2)"\n```',
        "```pyhton\nprint()\n```",
    ],
)
def test_a_broken_example_is_caught_with_its_line(block, tmp_path):
    (page := tmp_path / "page.md").write_text(f"# Title\n\n{block}\n")
    done = run(page, tmp_path)
    assert done.returncode == 1 and "page.md:3" in done.stderr
