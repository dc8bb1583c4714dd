"""The one registry of definitions, fed by the entry points of the group `chanalg.plugins`."""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Iterable
from typing import TypeVar

from chanalg.definitions import Definition
from chanalg.errors import InputError, PluginError

D = TypeVar("D", bound=Definition)
_lock = threading.RLock()
RESERVED = frozenset({"M", "R", "q", "log", "exp", "sqrt"})


class Registry:
    """Definitions by name, with the plugin that gave each, and the plugins that failed to load."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}
        self.origins: dict[str, str] = {}
        self.failures: dict[str, str] = {}

    def add(self, definitions: Iterable[Definition], origin: str) -> None:
        for definition in definitions:
            name = definition.name
            if self.definitions.get(name) is definition:
                continue
            if name in self.definitions or name in RESERVED:
                owner = self.origins.get(name, "the language")
                raise PluginError(
                    f"{name} is defined by both {owner} and {origin}", hint="rename or remove one"
                )
            self.definitions[name], self.origins[name] = definition, origin

    def discover(self) -> None:
        """Add every Definition at the top level of each entry point's module."""
        from importlib.metadata import entry_points

        for entry in sorted(entry_points(group="chanalg.plugins"), key=lambda entry: entry.value):
            try:
                found = [value for value in [*vars(entry.load()).values()] if isinstance(value, Definition)]
            except Exception as error:
                self.failures[entry.value] = reason = f"{type(error).__name__}: {error}"
                warnings.warn(f"the plugin {entry.value} was not loaded: {reason}", stacklevel=2)
            else:
                self.add(found, entry.value)

    def all(self, category: type[D]) -> list[D]:
        return [definition for definition in self.definitions.values() if isinstance(definition, category)]

    def get(self, name: str, category: type[D]) -> D:
        definition = self.definitions.get(name)
        if not isinstance(definition, category):
            known = ", ".join(other.name for other in self.all(category))
            raise InputError(f"there is no {category.category} named {name}", hint=f"choose from {known}")
        return definition


@functools.cache
def _discovered() -> Registry:
    found = Registry()
    found.discover()
    return found


def registry() -> Registry:
    """The registry of this process, discovered on first use by one thread."""
    with _lock:
        return _discovered()


def register(*definitions: Definition) -> None:
    """Add definitions from a script or notebook, without packaging them."""
    registry().add(definitions, "this program")
