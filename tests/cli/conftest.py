import os

import pytest

FOREVER = """
import time
from chanalg.api import Query, progress

@Query.define("forever() -> number")
def forever(evaluator, q):
    progress.report("pondering", 0.25)
    time.sleep(600)
"""


@pytest.fixture
def with_plugin(tmp_path):
    """A terminal's environment in which one more package is installed. By default it defines forever()."""

    def install(code=FOREVER, group="chanalg.plugins", target="extra"):
        (tmp_path / "extra.py").write_text(code)
        (info := tmp_path / "extra-1.dist-info").mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[{group}]\nextra = {target}\n")
        return os.environ | {"PYTHONPATH": str(tmp_path), "TERM": "xterm"}

    return install
