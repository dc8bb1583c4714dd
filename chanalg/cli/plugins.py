"""`chanalg plugins`: every name that the installed plugins add."""

import shutil
import textwrap

import click

from chanalg.common.errors import InputError
from chanalg.extension.definitions import Definition
from chanalg.extension.registry import registry
from chanalg.language.names import nearest


def describe(name: str) -> str:
    """One definition's signature, origin and whole help."""
    definitions = registry().definitions
    if name not in definitions:
        near = nearest(name, definitions)
        raise InputError(f"no plugin defines {name}", hint=near and f"did you mean {near}?")
    found = definitions[name]
    origin = ", which hides the one from ".join(entry.origin for entry in reversed(registry().entries(name)))
    return f"{found.usage}  ({found.category}, from {origin})\n{textwrap.indent(found.help, '  ')}"


def catalogue() -> str:
    """Every definition by category, with the first paragraph of its help."""
    categories: dict[str, list[Definition]] = {}
    for definition in registry().definitions.values():
        categories.setdefault(definition.category, []).append(definition)
    page = click.HelpFormatter(width=min(shutil.get_terminal_size().columns, 120))
    for category, members in sorted(categories.items()):
        with page.section(f"{category}s"):
            page.write_dl([(m.usage, m.summary) for m in members])
    if registry().failures:
        with page.section("not loaded"):
            page.write_dl(list(registry().failures.items()))
    return page.getvalue().rstrip()


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
def plugins(names: tuple[str, ...]) -> None:
    """List the names that plugins define, or describe some in full."""
    print("\n\n".join(map(describe, names)) if names else catalogue())
