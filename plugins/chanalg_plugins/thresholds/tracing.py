"""What is found for one cycle of members: its curves, its turning points and its Kesten–Stigum points."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from chanalg.api.engines import Estimate
from chanalg_plugins.thresholds.crests import WeakEnd
from chanalg_plugins.thresholds.curves import Contours, Curve
from chanalg_plugins.thresholds.folds import TurningPoint
from chanalg_plugins.thresholds.growth import Growth
from chanalg_plugins.thresholds.kesten_stigum import KestenStigum, Stretch
from chanalg_plugins.thresholds.onsets import Onsets
from chanalg_plugins.thresholds.parts import keeps_trivial

_INSIDE = 0.05  # a budget: of a stretch's length


class Trace:
    def __init__(self, growth: Growth) -> None:
        self.growth, self.kesten_stigum = growth, KestenStigum(growth)
        self.keeps_trivial = keeps_trivial(growth.written, growth.low, growth.high)

    @functools.cached_property
    def curves(self) -> list[Curve]:
        return Contours(self.kesten_stigum).curves()

    @functools.cached_property
    def trends(self) -> dict[Estimate, int]:
        """At each Kesten–Stigum point, the sign of the growth of weak channels.

        As for a threshold, a rise within the tolerance counts as none.
        """
        ends = {point: WeakEnd(self.growth, point.value) for point in self.kesten_stigum.points}
        return {point: end.trend or -(end.room() <= self.growth.usual) for point, end in ends.items()}

    @property
    def lacks_ratio(self) -> bool:
        """Whether Trivial is fixed, but nothing tells where it loses its stability."""
        growth = self.growth
        return self.keeps_trivial and all(
            self.kesten_stigum.excess(x) is None for x in (growth.low, growth.high)
        )

    def bistable_stretches(self) -> Iterator[Stretch]:
        """Those where Trivial is stable, and a curve or a jump at an end shows another fixed point."""
        for stretch in self.kesten_stigum.stretches() if self.keeps_trivial else ():
            jumps = any(trend > 0 and x.value in stretch for x, trend in self.trends.items())
            if jumps or self._has_curve_within(stretch):
                yield stretch

    @functools.cached_property
    def turns(self) -> list[TurningPoint]:
        """With any fold beside Kesten–Stigum that is too small for the contours, and any percolation."""
        turns = [turn for curve in self.curves for turn in curve.turns.values()]
        for stretch in self.bistable_stretches():
            if not any(stretch.first <= turn.x.value <= stretch.last for turn in turns):
                turns += Onsets(self.kesten_stigum).turns(stretch)
        return turns

    def _has_curve_within(self, stretch: Stretch) -> bool:
        """A turning point; or a point further inside than bias could put a curve that begins at its end."""
        first, last = stretch
        margin = _INSIDE * (last - first)
        return any(
            any(first < turn.x.value < last for turn in curve.turns.values())
            or any(first + margin < point.x < last - margin for point in curve.points)
            for curve in self.curves
        )
