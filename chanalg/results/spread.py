"""The error that uncertain parameters add to a result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from attrs import evolve

from chanalg.graph.variants import Variants
from chanalg.results import Channel, Limits, Number, Table, Verdict
from chanalg.results.arithmetic import least_certain


class Spread(NamedTuple):
    """A result, and for each parameter a group of the same result at the ends of that parameter's error.

    `method` is the least certain one that measured the parameters.
    """

    centre: Any
    groups: Sequence[Sequence[Any]]
    method: str

    def widened(self) -> Any:
        """The result with room for the others."""
        match self.centre:
            case Number():
                return self._number()
            case Verdict() if any(end.value != self.centre.value for end in self._ends):
                reason = "it changes within the error of a measured parameter"
                return evolve(self.centre, value=None, reason=reason)
            case Channel():
                return self._channel()
            case Limits():
                parts = {n: self._part(attrgetter(n)).widened() for n in ("from_id", "from_weak", "agree")}
                return evolve(self.centre, variants=self._variants(), **parts)
            case Table():
                return self._table()
        return self.centre

    @property
    def _ends(self) -> list[Any]:
        return list(chain(*self.groups))

    def _part(self, pick: Callable[[Any], Any]) -> Spread:
        return Spread(pick(self.centre), [list(map(pick, ends)) for ends in self.groups], self.method)

    def _variants(self) -> Variants:
        centre, groups, method = self._part(attrgetter("node"))
        return Variants(centre, tuple(map(tuple, groups)), method)

    def _number(self) -> Number:
        centre = self.centre

        def distance(end: Number) -> float:
            return 0 if end.value == centre.value else abs(end.value - centre.value)  # both may be infinite

        shift = sum(max(map(distance, ends)) for ends in self.groups)
        error = max(number.error for number in (centre, *self._ends)) + shift
        lower = upper = None
        if self.method == "exact" and None not in (centre.lower, centre.upper):
            lower, upper = centre.lower - shift, centre.upper + shift
        method = least_certain([centre.method, self.method])
        # A shift that is too small for a float leaves the bounds as they were, but no longer proved.
        return evolve(
            centre, error=error, exact=None, method=method, lower=lower, upper=upper, enclosure=None
        )

    def _channel(self) -> Channel:
        centre = self.centre
        shared = (name for name in centre.measures if all(name in end.measures for end in self._ends))
        measures = {name: self._part(itemgetter(name)).widened() for name in shared}
        widened = evolve(centre, measures=measures, variants=self._variants())
        if self.method == "exact":
            return widened
        return evolve(
            widened, atoms=None, find_distribution=lambda: centre.distribution._replace(exact=False)
        )

    def _table(self) -> Table:
        centre = self.centre
        if any((end.columns, len(end.rows)) != (centre.columns, len(centre.rows)) for end in self._ends):
            return evolve(centre, notes=(*centre.notes, "The errors leave out that of a measured parameter."))
        rows = (self._part(attrgetter("rows"))._part(itemgetter(i)) for i in range(len(centre.rows)))
        cells = [itemgetter(place) for place in range(len(centre.columns))]
        return evolve(centre, rows=tuple(tuple(row._part(cell).widened() for cell in cells) for row in rows))
