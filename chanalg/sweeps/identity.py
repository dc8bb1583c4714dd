"""What makes two sweeps the same, so that one may finish the other's file, in any release."""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from attrs import asdict

from chanalg.graph.node import postorder
from chanalg.language import tokenize
from chanalg.language.expressions import tree_of
from chanalg.results import Result
from chanalg.sweeps.grid import Grid
from chanalg.sweeps.task import Task
from chanalg.views.json import encode
from chanalg.views.status import OK

_SPOT_CHECKS = 3  # a budget: the fewest rows that outvote one whose number a release has corrected
_CORRECTION = 1e-6  # a budget: a smaller change is put down to the release, and not to the input
_KEYS = "input channel"
_OPTIONAL = ("prior", "name")  # fields that a record has only where they are set


class Identity:
    """A sweep as this `release` states it, in `fields`.

    `names` are those given to its columns. `keys` are those of its graphs, which change with a file it reads.
    """

    def __init__(
        self, task: Task, grid: Grid, q: int | None, names: Sequence[str], keys: Sequence[str]
    ) -> None:
        self._task, self._grid, self.release = task, grid, task.release
        settings = asdict(task.settings)
        del settings["memory"]
        optional = {"prior": settings.pop("prior"), "name": names}
        fields = {
            "grid": grid.axes,
            "expression": list(map(str, task.sources)),
            "binding": [[name, str(value)] for name, value in task.bindings],
            "q": q,
            **settings,
            **{name: value for name, value in optional.items() if value},
            _KEYS: keys,
        }
        self.fields: dict[str, Any] = encode(fields)

    def difference(self, recorded: Mapping[str, Any], release: str) -> str | None:
        """The first field in which a sweep that this release recorded differs from ours."""
        ours = self.fields if release == self.release else self._comparable_with(recorded)
        return next((name for name in (*ours, *_OPTIONAL) if recorded.get(name) != ours.get(name)), None)

    def _comparable_with(self, recorded: Mapping[str, Any]) -> dict[str, Any]:
        """Releases differ in their settings, in how they print a result, and in the keys of graphs."""
        shared = {*recorded, *_OPTIONAL} - {_KEYS}
        ours = {name: value for name, value in self.fields.items() if name in shared}
        theirs = dict(recorded["binding"])
        ours["binding"] = [
            [name, theirs.get(name) if isinstance(value, Result) else str(value)]
            for name, value in self._task.bindings
        ]
        return ours

    def has_same_inputs(self, recorded: Mapping[str, Any], rows: Iterable[Mapping[str, Any]]) -> bool:
        """Whether stored rows come from the files and objects that this sweep reads.

        Equal keys show it. Another release's may differ all the same, so a few rows are then computed again.
        """
        parts = [*self._task.sources, *(value for _, value in self._task.bindings)]
        if recorded.get(_KEYS) == self.fields[_KEYS] or not any(map(_is_opaque, parts)):
            return True
        answered = [row for row in rows if row["status"] == OK]
        sample = random.Random(0).sample(answered, min(len(answered), _SPOT_CHECKS))
        return sum(not self._reproduces(row) for row in sample) <= len(sample) // 2

    def _reproduces(self, row: Mapping[str, Any]) -> bool:
        [again], _ = self._task.rows([self._grid.point(self._grid.index(row))])
        for quantity in self._task.row_quantities:
            if quantity.kind == "number" and quantity.name in again:
                error = sum(float(one[quantity.column("error")]) for one in (row, again))
                if abs(float(row[quantity.name]) - again[quantity.name]) > error + _CORRECTION:
                    return False
        return True


def _is_opaque(part: Any) -> bool:
    """Whether a source or a bound value names a file, or holds a result or an array."""
    if isinstance(part, str):
        return any(token.kind == "text" for token in tokenize(part))
    return any(tree.op in ("text", "object") for tree in postorder(tree_of(part), lambda tree: tree.args))
