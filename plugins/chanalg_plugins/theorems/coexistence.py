"""Whether some survey gives a map two stable fixed points.

Each level is that of a fixed point for at most one survey of a family. So the fixed points form one curve,
which is walked from weak levels to strong ones. The boundary is irrelevant for the whole family if the survey
never has to weaken on the way: that is, if at each fixed point the growth falls as the level rises. The rate
of that fall is the fixed point's *stability*, and it is 0 at a turning point.

Where the survey does weaken, one between the two turning points has a negative growth at some level and a
positive one above it. It then has a stable fixed point below the first level and another above the second.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from chanalg.api import Evaluator, Node, NotConverged, Verdict
from chanalg.api.engines import Estimate, Stage, strength_at
from chanalg_plugins.theorems.growth import Growth
from chanalg_plugins.theorems.surveys import Surveys, families, with_survey

# Budgets.
_ZOOMS = 4  # halvings of the spacing around a dip of the stability
_RESIDUAL_SHARE = 0.15  # of the growth that a change of survey must make up, which may be left over
_MOST_CORRECTIONS = 4  # of a predicted dose, by the last slope seen
_MOST_DOSE = 30.0  # a share within 1e-13 of 1
_BIAS_SAFETY = 2  # on a rough stability's bias, where that was measured under another family of surveys


class Point(NamedTuple):
    """Nearly a fixed point. The survey's share is 1 − exp(−dose), so that doses of erasure surveys add."""

    level: float
    dose: float


def _share(dose: float) -> float:
    return -math.expm1(-dose)


def _dip(values: Sequence[float], place: int) -> float:
    """How far a smooth function may lie below its least sample, or its least mean over a cell.

    For a parabola that is at most a sixth of the second difference; twice as much is allowed.
    """
    around = values[max(place - 1, 0) : place + 2]
    return (sum(around) - 3 * values[place]) / 3 if len(around) == 3 and values[place] == min(around) else 0


class Curve:
    """The fixed points of a map under one family of surveys.

    `biases` is shared among the families: by level and spacing, how far off a rough stability proved to be.
    """

    def __init__(self, growth: Growth, surveys: Surveys, biases: dict[tuple[float, float], float]) -> None:
        self.growth, self.surveys, self.biases = growth, surveys, biases
        self.f, self.engine = growth.f, growth.engine
        self.map = functools.cache(lambda dose: with_survey(self.f, surveys.member(self.f.q, _share(dose))))
        self.witness: str | None = None
        self.is_in_doubt = False
        self._potency = 1.0  # a dose adds about potency·dose/strength to the growth

    def examine(self, levels: Sequence[float], dose: float = 0, zooms: int = _ZOOMS) -> None:
        """Between evenly spaced levels, look for a witness, and note where stability is in doubt."""
        spacing, points = levels[1] - levels[0], list(self.walk(levels, dose))
        self.witness = self._witness(points)
        if self.witness:
            return
        stabilities = [self._stability(self.growth.guide, point, spacing).value for point in points[:-1]]
        dips = [_dip(stabilities, place) for place in range(len(stabilities))]
        unsafe = [
            place
            for place, dip in enumerate(dips)
            if not self._is_safe(points[place], spacing, dip, self._clearance(points, place))
        ]
        # The rough stage's bias may have hidden a shallow retreat of the dose, or made one up.
        near = [p for at, p in enumerate(points) if any(-1 <= at - place <= 2 for place in unsafe)]
        if sum(self.growth.calibrate(self.map(point.dose), point.level) for point in near):
            self.examine(levels, dose, zooms)
            return
        for place in unsafe:
            # A finer look helps if the sign hangs on what lies between the levels.
            if (
                zooms
                and dips[place]
                and abs(stabilities[place]) + dips[place] > self._noise(points[place], spacing)
            ):
                first = points[place - 1]
                self.examine([first.level + k * spacing / 2 for k in range(7)], first.dose, zooms - 1)
            else:
                self.is_in_doubt = True
            if self.witness:
                return

    def walk(self, levels: Sequence[float], dose: float = 0) -> Iterator[Point]:
        """It ends early if the family's strongest survey is too weak."""
        for level in levels:
            dose = self._dose_at(level, dose)
            yield Point(level, dose)
            if dose == _MOST_DOSE:
                return

    def _dose_at(self, level: float, dose: float) -> float:
        """From a guess, the dose that makes this level a fixed point's; 0 if it grows with no survey."""
        if self.growth.guide(self.f, level).value >= 0:
            return 0

        def growth(dose: float) -> Estimate:
            return self.growth.guide(self.map(dose), level)

        scatter, below, above = self.engine.rough.scatter, 0.0, _MOST_DOSE
        close = max(_RESIDUAL_SHARE * abs(growth(dose).value), scatter * growth(dose).error)
        for corrections in itertools.count():
            residual = growth(dose).value
            below, above = (dose, above) if residual < 0 else (below, dose)
            if abs(residual) <= close or below == above:
                break
            if corrections == _MOST_CORRECTIONS:
                from chanalg_plugins.thresholds.roots import rough_root  # it loads SciPy

                return rough_root(growth, below, above, scatter, close)
            corrected = min(max(dose - residual * strength_at(level) / self._potency, below), above)
            if corrected != dose and (slope := (growth(corrected).value - residual) / (corrected - dose)) > 0:
                self._potency = slope * strength_at(level)
            dose = corrected
        return dose

    def _stability(
        self, growth: Callable[[Node, float], Estimate], point: Point, spacing: float, scatter: float = 1
    ) -> Estimate:
        """Its mean over the next spacing."""
        here, there = (growth(self.map(point.dose), point.level + up) for up in (0, spacing))
        # A residual would be made up by the survey, whose effect is about inverse to the strength.
        residual = here.value if point.dose else min(here.value, 0)
        fading = 1 - strength_at(point.level) / strength_at(point.level + spacing)
        noise = scatter * math.hypot(here.error, there.error) / spacing
        return Estimate((here.value - there.value - fading * residual) / spacing, noise + abs(residual) / 2)

    def _noise(self, point: Point, spacing: float) -> float:
        return (
            self.engine.rough.scatter * self.growth.guide(self.map(point.dose), point.level).error / spacing
        )

    def _clearance(self, points: Sequence[Point], place: int) -> dict[float, float]:
        """For a cell that grows with no survey: at each end, how much of that growth a dip could take."""
        if points[place].dose or points[place + 1].dose:
            return {}
        growths = [self.growth.guide(self.f, point.level).value for point in points]
        return {points[end].level: _dip(growths, end) for end in (place, place + 1)}

    def _is_safe(self, point: Point, spacing: float, dip: float, clearance: dict[float, float]) -> bool:
        """Whether a cell surely has no turning point: it is stable, or it holds no fixed point at all."""
        rough, cell = self.engine.rough, (point.level, spacing)
        bias = min(self.biases.get(cell, math.inf), self.engine.bias)
        for _ in range(_MOST_CORRECTIONS):
            value, error = self._stability(self.growth.guide, point, spacing, rough.scatter)
            if value - dip > error + bias:
                return True
            if clearance or value - dip < -error:
                break
            point = Point(point.level, self._dose_at(*point))
        ends = ((self.growth.measured(self.f, level), needed) for level, needed in clearance.items())
        if clearance and all(growth.value - growth.error > needed for growth, needed in ends):
            return True
        if value <= dip:  # this is for calibration to settle, or a finer spacing
            return False

        def least(stage: Stage) -> Estimate:
            mean = self._stability(lambda f, level: stage.hold(f, level).growth, point, spacing)
            return Estimate(mean.value - dip, mean.error)

        measured = self.growth.refined(least)
        self.biases[cell] = _BIAS_SAFETY * abs(measured.value + dip - value) + measured.error
        return measured.sign > 0

    def _witness(self, points: Sequence[Point]) -> str | None:
        """A survey in the middle of the longest retreat of the dose, if its two growths are sure."""
        pairs = itertools.combinations_with_replacement(points, 2)
        lower, upper = max(pairs, key=lambda pair: pair[0].dose - pair[1].dose)
        third = (lower.dose - upper.dose) / 3
        if not third:
            return None
        survey, name = self.surveys.between(self.f.q, _share(upper.dose + third), _share(lower.dose - third))
        signs = (self.growth.measured(with_survey(self.f, survey), p.level).sign for p in (lower, upper))
        return name if next(signs) < 0 < next(signs) else None


def under_every_survey(evaluator: Evaluator, f: Node) -> Verdict:
    """Whether f has one fixed point under each erasure survey and each Potts survey."""
    growth, doubt = Growth(evaluator, f), None
    levels, biases = growth.levels(), dict[tuple[float, float], float]()
    method = {"method": growth.engine.method}
    for surveys in families(f.q):
        curve = Curve(growth, surveys, biases)
        try:
            curve.examine(levels)
        except NotConverged as error:
            doubt = f"under the surveys {surveys.name}, {error.message}"
        if curve.witness:
            reason = "there are two stable fixed points, so the limits from Id and from Trivial differ"
            return Verdict(
                False,
                f"with the survey {curve.witness} {reason}",
                f.q,
                None,
                {"survey": curve.witness, **method},
            )
        if curve.is_in_doubt:
            doubt = (
                f"under the surveys {surveys.name}, the fixed points come too near a turning point to tell"
            )
    reason = (
        doubt or "under all erasure surveys and all Potts surveys, the fixed points have no turning point"
    )
    return Verdict(None if doubt else True, reason, f.q, None, {"surveys": ["EC", "Potts"], **method})


def shrinks_everywhere(evaluator: Evaluator, f: Node) -> bool | None:
    """Whether f weakens a channel at every level, given that it weakens the weakest. None if unsure."""
    growth = Growth(evaluator, f)
    levels = growth.levels()
    if any(growth.measured(f, level).sign > 0 for level in levels):
        return False
    losses = [-growth.measured(f, level).value for level in levels]

    def is_sure(level: float, dip: float) -> bool:
        def highest(found: Estimate) -> Estimate:
            return Estimate(found.value + dip, found.error)

        first = highest(growth.measured(f, level)).sign
        return (first or growth.refined(lambda stage: highest(stage.hold(f, level).growth)).sign) < 0

    return all(is_sure(level, _dip(losses, place)) for place, level in enumerate(levels)) or None
