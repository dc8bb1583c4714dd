"""An integral over [0, 1], by Clenshaw–Curtis rules on panels that are refined where the error is largest.

A panel's nodes include its ends, so no jump or kink falls between panels. Its error is read from the last
terms of its Chebyshev series, which stay large for as long as it holds one.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from chanalg.api import Array, ComputeError, NotConverged
from chanalg.api.engines import Estimate

# From a place, and the weight with which its value counts. A light one may be found more roughly.
Integrand = Callable[[float, float], Estimate]

# Budgets.
_GAP_DEGREE, _FIRST_DEGREE, _LAST_DEGREE = 1, 8, 32
_NARROWEST = 2.0**-44
_TAIL = 3  # so many terms are taken together, since one may be small by chance
_DOMINANT = 3  # a rise so many times the mean may be a jump
_JUMP_SHARE = 0.5  # of the aim, for the gap round a jump
_GAP_ERROR = 0.6  # of its width times its rise: half if the function is monotone there, and a margin
_WORTH_CORNERING = 200  # times that share: a smaller jump is left to halving
_DECAY = 30  # a series that falls by this factor over its second half earns a higher degree
_DIVERGENT = 1e-5  # of the integral's size: an error this large in the narrowest panel is a pole's
# Fitted: with a jump, or |x − c|^p for p ≥ 1/4, at any c, the error is under 0.22·degree·width·tail.
_SAFETY = 1 / 3


class Span(NamedTuple):
    """`fold` is an end that the function may leave as a square root, as a limit does beside its jump.

    If `is_open`, that end is the transition itself, where no value can be had.
    """

    low: float
    high: float
    fold: float | None = None
    is_open: bool = False

    @property
    def width(self) -> float:
        return self.high - self.low


class _Panel(NamedTuple):
    truncation: float  # the error that more values would remove
    inherited: float  # the error that comes from theirs
    value: float
    span: Span
    degree: int
    is_smooth: bool


@functools.cache
def _rule(degree: int) -> tuple[Array, Array, Array]:
    """On [0, 1]: the nodes, which a doubled degree keeps; the map from values to series; the weights."""
    nodes = np.sin(np.pi / 2 * (np.arange(degree + 1) / degree)) ** 2
    nodes[degree // 2] = 0.5
    series = np.linalg.inv(chebyshev.chebvander(2 * nodes - 1, degree))
    moments = np.array([0 if k % 2 else 1 / (1 - k * k) for k in range(degree + 1)])
    return nodes, series, moments @ series


def _places(span: Span, degree: int) -> tuple[Array, Array]:
    """The nodes, and the slope of the map that puts them there. Towards a fold it is a square."""
    nodes, (low, high, fold, _) = _rule(degree)[0], span
    if fold is None:
        return low + span.width * nodes, np.ones(len(nodes))
    return fold + (low + high - 2 * fold) * nodes**2, 2 * nodes


class _Refiner:
    """Each value is found once, and kept in `known`."""

    def __init__(self, integrand: Integrand) -> None:
        self.integrand = integrand
        self.known: dict[float, Estimate] = {}

    def at(self, place: float, weight: float) -> Estimate:
        if place not in self.known:
            self.known[place] = self.integrand(place, weight)
        return self.known[place]

    def rise(self, left: float, right: float) -> float:
        return abs(self.known[right].value - self.known[left].value)

    def panel(self, span: Span, degree: int = _FIRST_DEGREE) -> _Panel:
        _, series, weights = _rule(degree)
        places, slopes = _places(span, degree)
        # The value at a fold has no weight in the rule, but it stands for all that lies before the next node.
        stakes = span.width * (slopes if span.fold is None or span.is_open else slopes + slopes[1])
        pairs = zip(places.tolist(), stakes.tolist(), strict=True)
        values, errors = np.array([self.at(place, stake) if stake else (0, 0) for place, stake in pairs]).T
        terms, weights = abs(series @ (stakes * values)), span.width * slopes * weights
        tail, before = terms[-_TAIL:].max(), terms[: degree // 2 + 1][-_TAIL:].max()
        inherited = weights @ (errors + degree * np.spacing(abs(values)))
        is_smooth = _DECAY * tail < before
        return _Panel(_SAFETY * degree * tail, inherited, weights @ values, span, degree, is_smooth)

    def refined(self, panel: _Panel, aim: float) -> list[_Panel]:
        """Raise its degree, or else cut a jump out of it, or else halve it."""
        low, high, fold, is_open = panel.span
        if panel.is_smooth and panel.degree < _LAST_DEGREE:
            return [self.panel(panel.span, 2 * panel.degree)]
        if jump := self._jump(panel, _JUMP_SHARE * aim):
            sides = Span(low, jump.low, fold=jump.low), Span(jump.high, high, fold=jump.high)
            return [self._gap(jump), *(self.panel(side) for side in sides if side.width)]
        halves = itertools.pairwise([low, (low + high) / 2, high])
        return [self.panel(Span(*ends, fold, is_open) if fold in ends else Span(*ends)) for ends in halves]

    def _jump(self, panel: _Panel, aim: float) -> Span | None:
        """A gap round the steepest rise that is too narrow to matter; None if the rise is no jump."""
        places = _places(panel.span, panel.degree)[0][int(panel.span.is_open) :]
        gaps = list(itertools.pairwise(sorted(places.tolist())))
        rises = np.array([self.rise(*gap) for gap in gaps])
        (left, right), height = gaps[rises.argmax()], rises.max()
        if height <= _DOMINANT * rises.mean() or height * panel.span.width <= _WORTH_CORNERING * aim:
            return None
        with suppress(NotConverged):  # a limit is too near its transition
            while self._gap(Span(left, right)).truncation > aim and right - left > _NARROWEST:
                self.at(middle := (left + right) / 2, right - left)
                left, right = max((left, middle), (middle, right), key=lambda half: self.rise(*half))
                if not height / 2 < self.rise(left, right) < 2 * height:
                    return None
        return Span(left, right)

    def _gap(self, span: Span) -> _Panel:
        """Round a jump, from its ends alone: inside, a limit may be too near its transition to be found."""
        before, after = self.known[span.low], self.known[span.high]
        truncation = _GAP_ERROR * span.width * self.rise(span.low, span.high)
        inherited = span.width * max(before.error, after.error)
        value = span.width * (before.value + after.value) / 2
        return _Panel(truncation, inherited, value, span, _GAP_DEGREE, False)


def looks_smooth(integrand: Integrand, spans: Sequence[Span], aim_for: Callable[[float], float]) -> bool:
    """Whether each panel is accurate enough, or has a series that falls quickly at two degrees in turn."""
    refiner = _Refiner(integrand)
    panels = [refiner.panel(span) for span in spans]
    aim = aim_for(sum(abs(panel.value) for panel in panels))

    def is_unfinished(panel: _Panel) -> bool:
        return panel.truncation > max(aim, panel.inherited)

    panels = list(filter(is_unfinished, panels))
    finer = filter(is_unfinished, (refiner.panel(panel.span, 2 * panel.degree) for panel in panels))
    return all(panel.is_smooth for panel in itertools.chain(panels, finer))


def integrate(
    integrand: Integrand, spans: Sequence[Span], aim_for: Callable[[float], float], most_values: int
) -> Estimate:
    """From a panel on each span. `aim_for` gives the error wanted in an integral of a given size."""
    refiner = _Refiner(integrand)
    panels = [refiner.panel(span) for span in spans]
    final: list[_Panel] = []
    while panels and len(refiner.known) < most_values:
        size = sum(abs(panel.value) for panel in panels + final)
        fixed = sum(panel.inherited for panel in panels + final) + sum(panel.truncation for panel in final)
        aim = aim_for(size)
        if sum(panel.truncation for panel in panels) <= max(aim - fixed, fixed):
            break
        panels.remove(worst := max(panels, key=lambda panel: panel.truncation))
        if worst.span.width <= _NARROWEST:
            final.append(_unresolved(worst, size))
        elif worst.degree == _GAP_DEGREE:
            final.append(worst)
        else:
            try:
                panels += refiner.refined(worst, aim)
            except NotConverged:  # a limit is too near its transition
                final.append(worst)
    panels += final
    error = sum(panel.truncation + panel.inherited for panel in panels)
    return Estimate(math.fsum(panel.value for panel in panels), error)


def _unresolved(panel: _Panel, size: float) -> _Panel:
    """The function may be unbounded in the narrowest panel, which no series shows in full."""
    if panel.truncation > _DIVERGENT * size:
        raise ComputeError("the integral does not settle: the function seems to have a pole in this range")
    return panel._replace(truncation=panel.truncation + abs(panel.value))
