"""The one registry of definitions, fed by the entry points of the group `chanalg.plugins`.

A name may be defined at three levels, and the language reads the highest. The lower ones stay, since built-in
definitions call one another.
"""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Iterable
from enum import IntEnum
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from chanalg.common import memo
from chanalg.common.errors import InputError, PluginError
from chanalg.extension.definitions import Definition, Measure

D = TypeVar("D", bound=Definition)
_lock = threading.RLock()
RESERVED = frozenset({"M", "R", "q", "log", "exp", "sqrt"})
UNPACKAGED = "this program"


class Level(IntEnum):
    BUILT_IN = 0
    PACKAGE = 1
    PROGRAM = 2


class Entry(NamedTuple):
    definition: Definition
    origin: str
    level: Level


class Registry:
    """Definitions by name, with the plugin that gave each, and the plugins that failed to load."""

    def __init__(self) -> None:
        self.definitions: dict[str, Definition] = {}  # the highest of each name
        self.failures: dict[str, str] = {}
        self._entries: dict[str, list[Entry]] = {}  # lowest first
        self._by_category: dict[type, list[Any]] = {}  # every evaluation asks for engines and measures

    def add(self, definitions: Iterable[Definition], origin: str, level: Level = Level.PROGRAM) -> None:
        """A program may define a name again, but two packages may not share one."""
        for definition in definitions:
            if not isinstance(definition, Definition):
                hint = "make one with a decorator, such as @Measure.define(…)"
                raise PluginError(f"a {type(definition).__name__} is not a definition", hint=hint)
            name = definition.name
            if name in RESERVED:
                raise PluginError(f"{name} is reserved by the language", hint="choose another name")
            entries = self._entries.get(name, [])
            if entries and entries[-1].level == level != Level.PROGRAM and not self.origin(definition):
                message = f"{name} is defined by both {entries[-1].origin} and {origin}"
                raise PluginError(message, hint="rename or remove one")
            if level == Level.PROGRAM:
                entries = [entry for entry in entries if entry.level != level]
            if not any(entry.definition is definition for entry in entries):
                entries = [*entries, Entry(definition, origin, level)]
            self._set(name, entries)

    def remove(self, name: str) -> None:
        """Take away what the program gave a name, which uncovers any plugin's definition."""
        self._set(name, [entry for entry in self.entries(name) if entry.level != Level.PROGRAM])

    def _set(self, name: str, entries: list[Entry]) -> None:
        self._by_category = {}
        if entries:
            self._entries[name], self.definitions[name] = entries, entries[-1].definition
        else:
            self._entries.pop(name, None)
            self.definitions.pop(name, None)

    def discover(self) -> None:
        """Add every Definition at the top level of each entry point's module."""
        from importlib.metadata import entry_points

        points = entry_points(group="chanalg.plugins")
        ours = {point.dist for point in points if point.module.startswith("chanalg.")}  # it has the engines
        for point in sorted(points, key=lambda point: (point.dist not in ours, point.value)):
            try:
                found = [value for value in [*vars(point.load()).values()] if isinstance(value, Definition)]
            except Exception as error:
                self.failures[point.value] = reason = f"{type(error).__name__}: {error}"
                warnings.warn(f"the plugin {point.value} was not loaded: {reason}", stacklevel=2)
            else:
                self.add(found, point.value, Level.BUILT_IN if point.dist in ours else Level.PACKAGE)

    def entries(self, name: str) -> list[Entry]:
        """Every definition of a name, lowest first."""
        return self._entries.get(name, [])

    def all(self, category: type[D]) -> list[D]:
        """Every definition of a category. Those that hide others come later."""
        with _lock:
            if category not in self._by_category:
                entries = sorted(chain(*self._entries.values()), key=lambda entry: entry.level)
                self._by_category[category] = [
                    e.definition for e in entries if isinstance(e.definition, category)
                ]
            return [*self._by_category[category]]

    def get(self, name: str, category: type[D]) -> D:
        """The definition that code means by a name: the built-in one, if there is one.

        A solver or an engine is named by the user's settings, so for those it is the highest.
        """
        found = [entry.definition for entry in self.entries(name) if isinstance(entry.definition, category)]
        if not found:
            known = ", ".join(dict.fromkeys(other.name for other in self.all(category)))
            raise InputError(f"there is no {category.category} named {name}", hint=f"choose from {known}")
        return found[0 if category.in_language else -1]

    def lookup(self, name: str, asker: Definition | None = None) -> Definition | None:
        """What a name means in the language. In a default of `asker`, nothing above `asker` hides it."""
        found = [entry for entry in self.entries(name) if entry.definition.in_language]
        if asker and (own := self._entry(asker)):
            found = [entry for entry in found if entry.level <= own.level] or found
        return found[-1].definition if found else None

    def with_symbol(self, symbol: str) -> Definition | None:
        """The definition that a symbol of the language calls, such as ≤ or ^R."""
        return {definition.symbol: definition for definition in self.all(Definition)}.get(symbol)

    def reported(self) -> list[Measure]:
        """The measures of a report."""
        return list({measure.name: measure for measure in self.all(Measure) if measure.reported}.values())

    def origin(self, definition: Definition) -> str | None:
        """The plugin that gave a definition, if it is registered."""
        entry = self._entry(definition)
        return entry.origin if entry else None

    def unpackaged(self) -> list[Definition]:
        """What this program has registered."""
        return [same[-1].definition for same in self._entries.values() if same[-1].level == Level.PROGRAM]

    def _entry(self, definition: Definition) -> Entry | None:
        return next((e for e in self.entries(definition.name) if e.definition is definition.original), None)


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
    """Add definitions from a script or notebook. Each replaces or hides any other of its name."""
    with _lock:
        registry().add(definitions, UNPACKAGED)
    memo.forget_all()  # a result may depend on a definition that was looked up by name, as a solver is


def unregister(*definitions: Definition | str) -> None:
    """Undo `register` for these definitions or names."""
    with _lock:
        for definition in definitions:
            registry().remove(str(definition))
    memo.forget_all()
