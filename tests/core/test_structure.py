"""The rules of docs/architecture.md. An import counts wherever it stands, in a function too."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from chanalg.api import Engine, registry

ROOT = Path(__file__).parents[2]
PACKAGES = {"chanalg": ROOT, "chanalg_grammar": ROOT / "grammar", "chanalg_plugins": ROOT / "plugins"}
PATHS = {
    ".".join(path.relative_to(home).with_suffix("").parts).removesuffix(".__init__"): path
    for package, home in PACKAGES.items()
    for path in (home / package).rglob("*.py")
} | {"chanalg_privacy": ROOT / "examples/privacy_plugin/chanalg_privacy.py"}
TREES = {module: ast.parse(path.read_text(encoding="utf-8")) for module, path in PATHS.items()}
PLUGINS = ("chanalg_plugins", "chanalg_privacy")


def within(module, *packages):
    return any(module == package or module.startswith(f"{package}.") for package in packages)


def imported(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in PATHS else node.module


IMPORTS = {module: set(imported(tree)) & PATHS.keys() for module, tree in TREES.items()}


def edges(sources, targets):
    """The imports from the first packages into the second."""
    return sorted(
        (module, other)
        for module, others in IMPORTS.items()
        for other in others
        if within(module, *sources) and within(other, *targets)
    )


def texts(*packages):
    """Each string in the source, but for NumPy's order="C" and kind="stable"."""
    for module, tree in TREES.items():
        if within(module, *packages):
            options = [
                n.value for n in ast.walk(tree) if isinstance(n, ast.keyword) and n.arg in ("order", "kind")
            ]
            for node in ast.walk(tree):
                if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in options:
                    yield module, node.value


def test_no_imports_form_a_cycle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) == set(PATHS)


def test_the_core_imports_no_plugin():
    assert edges(["chanalg"], PLUGINS) == []


def test_plugins_import_only_the_public_api():
    assert {other for _, other in edges(PLUGINS, ["chanalg"]) if not within(other, "chanalg.api")} <= {
        "chanalg"
    }


def test_each_folder_imports_only_those_above_it_in_the_manual():
    folders = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text("utf-8"), re.MULTILINE)
    stages = [f"chanalg.{folder}" for folder in folders]
    assert {module for module in PATHS if module.count(".") == 1 and within(module, "chanalg")} == {
        *stages,
        "chanalg.__main__",
    }
    assert stages.index("chanalg.results") < stages.index("chanalg.views")
    assert [edge for index, stage in enumerate(stages) for edge in edges([stage], stages[index + 1 :])] == []


@pytest.mark.parametrize(
    ("module", "page"), [("chanalg.api", "plugins.md"), ("chanalg.api.engines", "engines.md")]
)
def test_each_name_of_the_api_is_in_the_manual(module, page):
    words = set(re.findall(r"\w+", (ROOT / "docs" / page).read_text("utf-8")))
    imports = [node for node in TREES[module].body if isinstance(node, ast.ImportFrom)]
    assert {alias.name for node in imports for alias in node.names} - words == set()


def test_the_core_names_no_plugin():
    # These are also the core's own words, for kinds of node, for the ends of the order, and in English.
    shared = {"fix", "iterate", "restrict", "load", "stable", "proved", "Id", "Trivial"}
    names = {name for name, definition in registry().definitions.items() if definition.in_language} - shared
    assert [found for found in texts("chanalg") if found[1] in names or "chanalg_plugins" in found[1]] == []


def test_plugins_name_no_engine():
    names = {e.name for e in registry().all(Engine) if within(e.function.__module__, "chanalg")}
    assert [found for found in texts(*PLUGINS) if found[1] in names] == []


def test_start_up_loads_nothing_heavier_than_numpy():
    script = "import sys, chanalg; chanalg.evaluate('C(fix(BP(0.6, Pois(5))))', q=2); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert {"numba", "scipy", "matplotlib", "highspy", "networkx"} & set(loaded.stdout.split()) == set()
