"""A sweep, checked before any work: its columns, its identity, and its rows read back as results."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from attrs import asdict

from chanalg.common.errors import ChanalgError, InputError
from chanalg.common.settings import Settings
from chanalg.graph.node import postorder
from chanalg.language import tokenize
from chanalg.language.expressions import Expression, tree_of
from chanalg.language.parser import parse
from chanalg.language.session import Session, Statement, plain_name
from chanalg.results import Number, Result, Table, Verdict
from chanalg.sweeps.grid import Grid, Point
from chanalg.sweeps.record import Identity
from chanalg.sweeps.store import COMPUTED_BY, Store
from chanalg.sweeps.task import Quantity, Task, quantities, title
from chanalg.views.json import encode
from chanalg.views.status import OK

_PROBES = 1000  # a budget: a source that is refused at so many points of the grid is taken to be wrong
_Q_PROBES = 5  # a budget: q is taken to be unused if it changes the graph at none of so many points

_SPOT_CHECKS = 3  # a budget: the fewest rows that outvote one whose number a release has corrected
_CORRECTION = 1e-6  # a budget: a smaller change is put down to the release, and not to the input
_KEYS = "input channel"
_OPTIONAL = ("prior", "name")  # fields that a record has only where they are set


class Plan:
    def __init__(
        self,
        sources: Sequence[str | Expression] | Mapping[str, str | Expression],
        over: Mapping[str, Any],
        bindings: Sequence[tuple[str, Any]],
        settings: Settings,
        q: int | None,
    ) -> None:
        self.grid = Grid(over)
        given = [str(name) for name in sources] if isinstance(sources, Mapping) else []
        sources = list(sources.values() if isinstance(sources, Mapping) else sources)
        self.task = Task(sources, list(over), bindings, settings, q)
        self._check_parameters(q)
        if not given:
            self._name_columns()
        found = [next(self._compiled(position)) for position in range(len(sources))]
        statements = [statement for _, _, printed in found for statement in printed]
        if not statements:
            raise InputError("there is nothing to evaluate", hint="end with an expression that is not bound")
        self._check_q_matters()
        if given and any(len(printed) != 1 for _, _, printed in found):
            raise InputError("each source that is given a name must print one value")
        self.titles = given or [title(statement) for statement in statements]
        is_named = given or any(self.task.names) or len(statements) > 1
        names = iter(self.titles if is_named else [None])
        self.task.quantities = [
            [quantities(s, session, next(names)) for s in printed] for _, session, printed in found
        ]
        self.quantities = [one for source in self.task.quantities for group in source for one in group]
        self.columns = self._columns(settings.bounds)
        fields = {
            "grid": self.grid.axes,
            "expression": [str(source) for source in sources],
            "binding": [[name, str(value)] for name, value in bindings],
            "q": q,
            **{name: value for name, value in asdict(settings).items() if name not in ("memory", "prior")},
            **({"prior": settings.prior} if settings.prior else {}),
            **({"name": given} if given else {}),
            _KEYS: _keys(statements),  # these change with the contents of a file that is read
        }
        self.identity = Identity(self.task.release, encode(fields), self._difference)

    def _name_columns(self) -> None:
        """`NAME = EXPR`, as a whole source, is a column unless it only serves a later one.

        Where no source prints anything, each named number is a column, and so is what a script leaves unread.
        """
        sources, uses = self.task.sources, Session().uses
        compiled = [next(self._compiled(position)) for position in range(len(sources))]
        is_silent = not any(printed for _, _, printed in compiled)
        for position, (source, (_, session, _)) in enumerate(zip(sources, compiled, strict=True)):
            trees = parse(source) if isinstance(source, str) else []
            later = set().union(*map(uses, sources[position + 1 :]))
            for place, tree in enumerate(trees if is_silent or len(trees) == 1 else [], 1):
                if tree.op != "binding" or tree.value in ("q", "prior", "M"):
                    continue
                is_read = tree.value in later or any(tree.value in rest.names() for rest in trees[place:])
                with suppress(ChanalgError):  # a function or a list is no value
                    node = session.copy().compile(tree.value)[0].node
                    if not is_read or (is_silent and len(trees) == 1 and node and node.kind == "number"):
                        self.task.names[position].append(tree.value)

    def _difference(self, recorded: Mapping[str, Any], same_release: bool) -> str | None:
        """The first field of the identity in which a recorded sweep differs from this one."""
        ours = dict(self.identity.fields)
        if not same_release:
            # Releases differ in their settings, in how they print a result, and in the keys of graphs.
            ours = {
                name: value
                for name, value in ours.items()
                if name in (*recorded, *_OPTIONAL) and name != _KEYS
            }
            printed = {name for name, value in self.task.bindings if isinstance(value, Result)}
            theirs = dict(recorded["binding"])
            ours["binding"] = [[n, theirs.get(n) if n in printed else text] for n, text in ours["binding"]]
        return next((name for name in (*ours, *_OPTIONAL) if recorded.get(name) != ours.get(name)), None)

    def has_same_inputs(self, store: Store) -> bool:
        """Whether the stored rows come from the files and objects that this sweep reads.

        Equal keys show it. Another release's may differ all the same, so a few rows are then computed again.
        """
        parts = [*self.task.sources, *(value for _, value in self.task.bindings)]
        if store.record.fields.get(_KEYS) == self.identity.fields[_KEYS] or not any(map(_is_opaque, parts)):
            return True
        rows = [row for row in store.rows() if row["status"] == OK]
        sample = random.Random(0).sample(rows, min(len(rows), _SPOT_CHECKS))
        return sum(not self._reproduces(row) for row in sample) <= len(sample) // 2

    def _reproduces(self, row: Mapping[str, Any]) -> bool:
        point = self.grid.point(self.grid.index([float(row[name]) for name in self.grid.axes]))
        [again], _ = self.task.rows([point])
        for quantity in self.quantities:
            if quantity.kind == "number" and quantity.name in again:
                error = sum(float(one[quantity.column("error")]) for one in (row, again))
                if abs(float(row[quantity.name]) - again[quantity.name]) > error + _CORRECTION:
                    return False
        return True

    def table(self, store: Store) -> Table:
        """If another release computed some rows, its notes say so, and a last column says which."""
        axes, notes = self.grid.axes, store.inherited()
        last = ["status", COMPUTED_BY] if notes else ["status"]
        rows = tuple(
            (
                *self.grid.point(index),
                *(self._result(one, row, store) for one in self.quantities),
                *(row[name] for name in last),
            )
            for index, row in enumerate(store.rows())
        )
        columns = (*axes, *(quantity.name for quantity in self.quantities), *last)
        return Table("; ".join(self.titles), columns, rows, self.q(store), notes, parameters=tuple(axes))

    def blank(self) -> Table:
        """The table's columns, with no rows."""
        return Table("", (*self.grid.axes, *(quantity.name for quantity in self.quantities)), ())

    def q(self, store: Store) -> int:
        """The q of every value, or 0 if they have none in common."""
        found = {facts["q"] for facts in store.record.facts.values()} - {0}
        return found.pop() if len(found) == 1 and "q" not in self.grid.axes else 0

    def _result(self, quantity: Quantity, row: Mapping[str, Any], store: Store) -> Any:
        value = row[quantity.name]
        if value in (None, "") or quantity.kind == "table":
            return value or None
        facts = store.record.facts[quantity.name]
        q = int(row.get("q", facts["q"]))
        if quantity.kind == "verdict":
            return Verdict(value in (True, "true"), "as found by the sweep", q)
        cells = (row.get(quantity.column(part)) for part in ("error", "lower", "upper"))
        error, lower, upper = (None if cell in (None, "") else float(cell) for cell in cells)
        return Number(value, error or 0, row["method"], q, facts["unit"], lower=lower, upper=upper)

    def _columns(self, bounds: bool) -> list[str]:
        columns = list(self.grid.axes)
        extra: list[str] = []
        for quantity in self.quantities:
            columns.append(quantity.name)
            if quantity.kind == "number" or quantity.name == "value":
                columns.append(quantity.column("error"))
            if quantity.kind == "number" and bounds:
                extra += quantity.column("lower"), quantity.column("upper")
        columns += "method", "status", *extra
        if twice := [name for name in columns if columns.count(name) > 1]:
            raise InputError(f"two columns would be named {twice[0]}", hint="rename or remove one")
        return columns

    def _check_parameters(self, q: int | None) -> None:
        uses, parameters = Session().uses, self.task.parameters
        needed = {"M", "prior"}.union(*map(uses, self.task.sources))
        fixed = {plain_name(name) for name, _ in self.task.bindings} | ({"q"} if q else set())
        for name, value in reversed(self.task.bindings):
            if plain_name(name) in needed and isinstance(value, str | Expression):
                needed |= uses(value)
        for name in parameters:
            if plain_name(name) in fixed:
                raise InputError(f"{name} is both swept and given one value", hint="remove one of the two")
            if name != "q" and plain_name(name) not in needed:
                hint = "use it in the expression, and do not bind it there"
                raise InputError(f"the parameter {name} is never used", hint=hint)

    def _check_q_matters(self) -> None:
        if len(alphabets := self.grid.axes.get("q", [])) < 2:
            return
        where = self.task.parameters.index("q")
        for position in range(len(self.task.sources)):
            for point, _, printed in islice(self._compiled(position), _Q_PROBES):
                other = (*point[:where], alphabets[point[where] == alphabets[0]], *point[where + 1 :])
                try:
                    if _keys(printed) != _keys(self._compile(other, position)[1]):
                        return
                except ChanalgError:
                    return
        raise InputError("the parameter q is never used: the expression fixes its own q")

    def _compile(self, point: Point, position: int) -> tuple[Session, list[Statement]]:
        session = self.task.session(point)
        for source in self.task.sources[:position]:
            with suppress(ChanalgError):
                session.compile(source)
        return session, self.task.printed(session, position)

    def _compiled(self, position: int) -> Iterator[tuple[Point, Session, list[Statement]]]:
        """One source at points of the grid where it is in range. If there are none, its error is raised."""
        errors, probes = [], random.Random(0).sample(range(self.grid.size), min(self.grid.size, _PROBES))
        for point in map(self.grid.point, probes):
            try:
                yield point, *self._compile(point, position)
            except ChanalgError as error:
                errors.append(error)
        if len(errors) == len(probes):
            raise errors[0]


def _is_opaque(part: Any) -> bool:
    """Whether a source or a bound value names a file, or holds a result or an array."""
    if isinstance(part, str):
        return any(token.kind == "text" for token in tokenize(part))
    return any(tree.op in ("text", "object") for tree in postorder(tree_of(part), lambda tree: tree.args))


def _keys(statements: Sequence[Statement]) -> list[str]:
    return [statement.node.key.hex() for statement in statements if statement.node]
