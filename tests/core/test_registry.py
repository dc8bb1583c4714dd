import os
import subprocess
import sys

import pytest

from chanalg.api import Measure
from chanalg.common.errors import PluginError
from chanalg.extension.registry import Level, Registry


def run_with_plugin(folder, source, *arguments):
    folder.joinpath("extra.py").write_text(source)
    record = folder / "extra-1.dist-info"
    record.mkdir()
    record.joinpath("METADATA").write_text("Name: extra\nVersion: 1\n")
    record.joinpath("entry_points.txt").write_text("[chanalg.plugins]\nextra = extra\n")
    command = [sys.executable, "-m", "chanalg", *arguments]
    return subprocess.run(
        command,
        env={**os.environ, "PYTHONPATH": os.pathsep.join([str(folder), *sys.path])},
        capture_output=True,
        text=True,
    )


def measure(name):
    return f"from chanalg.api import Measure\nm = Measure('{name}(A: channel)', lambda p: p.max(axis=1))\n"


def test_an_installed_plugin_adds_a_name(tmp_path):
    done = run_with_plugin(tmp_path, measure("Best"), "eval", "--json", "Best(Potts(1/4))")
    assert '"value": 0.5' in done.stdout


def test_a_broken_plugin_is_reported_and_the_rest_load(tmp_path):
    done = run_with_plugin(tmp_path, "raise RuntimeError('no licence')", "eval", "chi2(Potts(1/2))")
    assert (done.returncode, "1/2" in done.stdout) == (0, True)
    assert "extra" in done.stderr and "no licence" in done.stderr and "Traceback" not in done.stderr


def test_an_installed_plugin_hides_a_built_in_name(tmp_path):
    done = run_with_plugin(tmp_path, measure("Pe"), "eval", "--json", "Pe(Potts(1/2))")
    assert '"value": 0.66666' in done.stdout  # the chance of being right, not wrong


def test_two_packages_may_not_share_a_name():
    known = Registry()
    known.add([Measure("F(A: channel)", max)], "first", Level.PACKAGE)
    with pytest.raises(PluginError, match="F is defined by both first and second"):
        known.add([Measure("F(A: channel)", max)], "second", Level.PACKAGE)


@pytest.mark.parametrize(
    ("signature", "traits"),
    [("two words", {}), ("F(A: chanel)", {}), ("F(A: channel)", {"smoth": True}), ("M", {})],
)
def test_a_malformed_definition_is_refused(signature, traits):
    with pytest.raises(PluginError):
        Registry().add([Measure(signature, max, **traits)], "a test")
