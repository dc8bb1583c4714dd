"""Data flows one way: the core knows no plugin, and plugins know only the public API."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


def imports(*folders):
    for path in (path for folder in folders for path in ROOT.joinpath(folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path.name, node.module or ""


def test_the_core_imports_no_plugin():
    assert [found for found in imports("chanalg") if found[1].startswith("chanalg_plugins")] == []


def test_plugins_import_only_the_public_api():
    inside = [
        found for found in imports("plugins", "examples/ldpc_plugin") if found[1].startswith("chanalg.")
    ]
    assert {module for _, module in inside} == {"chanalg.api"}


def test_the_graph_knows_no_engine_and_engines_no_language():
    later = ("chanalg.language", "chanalg.session", "chanalg.cli", "chanalg.views", "chanalg.evaluator")
    assert [found for found in imports("chanalg/engines") if found[1].startswith(later)] == []
    assert [
        found for found in imports("chanalg/graph") if found[1].startswith((*later, "chanalg.engines"))
    ] == []
