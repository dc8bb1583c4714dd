"""The thresholds of belief propagation and of MAP decoding."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable

from chanalg.api import (
    ArgumentError,
    Evaluator,
    Family,
    InputError,
    Measure,
    NotConverged,
    Number,
    Real,
    registry,
)
from chanalg.api.engines import Estimate, Map, Stage, Term
from chanalg_plugins.codes import figures
from chanalg_plugins.codes.ensembles import code_of
from chanalg_plugins.codes.tunnel import Tunnel
from chanalg_plugins.thresholds.folds import turning_point
from chanalg_plugins.thresholds.growth import Crest, probe_of
from chanalg_plugins.thresholds.ranges import checked_kind
from chanalg_plugins.thresholds.roots import Function, Root, exact_root, rough_root

# Budgets.
_MOST_ROUNDS = 60
_AIM = 1 / 4  # of the tolerance, which is spent on missing the deepest level
_SHARES = [10.0**-digits for digits in range(3, 16)]  # of the range, tried in turn for a first difference
_LINEAR_RISE = 1e-2
_NUDGE = 1e-6  # of the range, for the slope of the stability condition


class _Search:
    """Decoding succeeds at `good`. `bad` is the nearest known parameter at which it fails, or is about to.

    `limit` is where success turns unstable, if it does in the range.
    """

    def __init__(self, tunnel: Tunnel, is_stuck: Callable[[float], bool]) -> None:
        self.tunnel, ends = tunnel, (tunnel.low, tunnel.high)
        fails = [tunnel.radius(x).value > 1 or is_stuck(x) for x in ends]
        if fails[0] == fails[1]:
            raise InputError(
                f"decoding {'fails' if fails[0] else 'succeeds'} at both ends of the range, "
                f"{tunnel.name} = {tunnel.low:g} and {tunnel.name} = {tunnel.high:g}",
                hint="give a range with one end on each side of the threshold",
            )
        self.good, self.bad = ends[::-1] if fails[0] else ends
        self._side = math.copysign(1, self.bad - self.good)
        self.limit = self._stability_limit() if tunnel.radius(self.bad).value > 1 else None
        self.bad = self.limit.value if self.limit else self.bad

    def _stability_limit(self) -> Estimate:
        radius = self.tunnel.radius
        x = exact_root(lambda x: radius(x).value - 1, self.good, self.bad)
        return Estimate(x, self._distance(x, radius(x).error) + 8 * math.ulp(x))

    def _distance(self, x: float, change: float) -> float:
        """More than x must move for the factor of stability, or the growth near Id, to change so much."""
        radius, step = self.tunnel.radius, _NUDGE * self._inwards(x)
        return 2 * change / max(abs((radius(x + step).value - radius(x).value) / step), math.ulp(1))

    def doubt_at_limit(self) -> float:
        """How far before the limit a dip of the growth, on its last stretch to Id, could stop the decoder."""
        assert self.limit
        return self.limit.error + self._distance(self.limit.value, self.tunnel.last_dip(self.limit.value))

    def _inwards(self, x: float) -> float:
        return max(self.tunnel.low - x, self.tunnel.high - x, key=abs)

    def halve_while_far(self, aim: float) -> None:
        """Far beyond the threshold a scan stops early, so it does not show the level that decides."""
        for _ in range(_MOST_ROUNDS):
            if self.tunnel.deepest(self.bad, aim)[1] < math.inf:
                break
            middle = (self.good + self.bad) / 2
            if self.tunnel.sign(self.tunnel.deepest(middle, aim)[0].growth) > 0:
                self.good = middle
            else:
                self.bad = middle

    def move_to_root(self, function: Callable[[float], Estimate], close: float) -> None:
        self.bad = rough_root(function, self.good, self.bad, self.tunnel.engine.rough.scatter, close)

    def root(self, function: Function) -> Root:
        """Of a function that is roughly 0 at `bad`. Its first difference must keep to where it is linear."""
        low, high, rough = self.tunnel.low, self.tunnel.high, self.tunnel.engine.rough
        reach, at_root = self._inwards(self.bad), function(rough, self.bad)[0]
        for share in _SHARES:
            rise = function(rough, self.bad + share * reach)[0].value - at_root.value
            if abs(rise) < _LINEAR_RISE + 2 * at_root.error:
                break
        return Root(function, rough, self.bad, reach, lambda x: low <= x <= high, share)

    def answer(self, found: Estimate | None) -> Number:
        """The nearer to `good` of what was found and the stability limit."""
        candidates = [candidate for candidate in (found, self.limit) if candidate]
        nearest = min(candidates, key=lambda candidate: self._side * candidate.value)
        error = max(candidate.error - abs(candidate.value - nearest.value) for candidate in candidates)
        if nearest is self.limit:
            error = max(error, self.doubt_at_limit())
        details = figures.at_threshold(self.tunnel, Estimate(nearest.value, error))
        if self.limit:
            details["stability limit"] = self.tunnel.number(self.limit)
            details["limited by stability"] = nearest is self.limit
        return Number(nearest.value, error, self.tunnel.engine.method, self.tunnel.q, details=details)


def of_decoding(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    """A fixed point at any level shows that decoding fails.

    So `bad` moves to where its deepest level is a fixed point's, until a whole scan finds nothing deeper.
    """
    checked_kind(evaluator, family, low, high)
    tunnel = Tunnel(evaluator, family, low, high, [probe_of("chi2", evaluator.settings)])
    search, engine = _Search(tunnel, tunnel.is_blocked), tunnel.engine
    aim = _AIM * tunnel.tolerance(1)
    search.halve_while_far(aim)
    deepest, doubt = tunnel.deepest(search.bad, aim)
    if (
        search.limit
        and search.bad == search.limit.value
        and tunnel.sign(Estimate(deepest.growth.value - doubt, deepest.growth.error)) > 0
    ):
        return search.answer(None)

    def growth(level: float, stage: Stage, x: float) -> list[Estimate]:
        return [tunnel.at(stage, x, level)]

    for _ in range(_MOST_ROUNDS):
        level = deepest.level
        search.move_to_root(functools.partial(tunnel.at, engine.rough, level=level), aim / 2)
        root = search.root(functools.partial(growth, level))
        aim = _AIM * tunnel.tolerance(root.slope) * abs(root.slope)
        deepest, doubt = tunnel.deepest(search.bad, aim)
        if deepest.growth.value > -max(aim, engine.rough.scatter * deepest.growth.error):
            break
    else:
        raise NotConverged("the search for the threshold did not settle", hint="narrow the range")
    if evaluator.settings.tol and engine.finest > _AIM * aim and doubt > aim:
        # The rough stage's noise hides where the trough lies, so the finer ones must find that too.
        fold = turning_point(tunnel, Crest(search.bad, *deepest), side=-1).x
        return search.answer(Estimate(fold.value, fold.error))
    shortfall = max(tunnel.at(engine.rough, search.bad, level).value - deepest.growth.value + doubt, 0)
    (found,) = engine.refine(root.at, (1 - 2 * _AIM) * tunnel.tolerance(root.slope))
    return search.answer(Estimate(found.value, found.error + shortfall / abs(root.slope)))


def _entropy(f: Map) -> list[Term]:
    """The Bethe value of the codeword's entropy given the output, for each symbol sent. It is 0 at Id."""
    if not (code := code_of(f)):
        raise ArgumentError("this must give a code: LDPC, Protograph or Coupled", hint="try condensation")
    signed = [*code.bits, *code.checks, *((-weight, reply) for weight, reply in code.replies)]
    return [
        Term(float(weight), registry().get("H", Measure), channel) for weight, channel in signed if weight
    ]


def _fixed_level(tunnel: Tunnel, x: float, first: float, last: float) -> float:
    """To the last digit that the stage has, since near Id the whole growth may be tiny."""
    rough = tunnel.engine.rough
    return rough_root(functools.partial(tunnel.at, rough, x), first, last, rough.scatter, 0)


def _best_fixed_point(tunnel: Tunnel, x: float) -> tuple[Estimate, float]:
    """The largest entropy of a stable fixed point other than Id, and its level."""
    points = [point for point in tunnel.with_dips(x) if point.growth.sign]
    levels = [point.level for point in points[:1] if point.growth.value < 0]
    for earlier, later in itertools.pairwise(points):
        if earlier.growth.value >= 0 > later.growth.value:
            levels.append(_fixed_level(tunnel, x, earlier.level, later.level))
    found = [(tunnel.engine.rough.hold(tunnel.map(x), level).averages()[0], level) for level in levels]
    return max((pair for pair in found if math.isfinite(pair[0].error)), default=(Estimate(-1, 0), math.nan))


def of_map_decoding(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    """Beside an unstable Id lies a fixed point with a positive entropy, so stability limits this too."""
    checked_kind(evaluator, family, low, high)
    tunnel = Tunnel(evaluator, family, low, high, [_entropy])
    best = functools.cache(functools.partial(_best_fixed_point, tunnel))
    search = _Search(tunnel, lambda x: best(x)[0].sign > 0)
    if search.limit and best(search.bad)[0].sign < 0:
        return search.answer(None)
    is_faint = search.limit and not best(search.bad)[0].sign
    search.move_to_root(lambda x: best(x)[0], 0)
    if math.isnan(best(search.bad)[1]):
        raise NotConverged("the decoder's fixed point was lost before its entropy came to 0")

    def entropy(level: float, stage: Stage, x: float) -> list[Estimate]:
        return list(stage.hold(tunnel.map(x), level).averages())

    # The entropy is stationary at a fixed point, so the level need follow x only roughly.
    for _ in range(_MOST_ROUNDS):
        root = search.root(functools.partial(entropy, best(search.bad)[1]))
        (found,) = tunnel.engine.refine(root.at, tolerance := tunnel.tolerance(root.slope))
        move = abs(found.value - search.bad)
        if not tunnel.is_on_transforms:  # an engine's error is far above what the level adds
            break
        can_follow = tunnel.low < found.value < tunnel.high and move > max(found.error, _AIM * tolerance)
        if not can_follow or math.isnan(best(found.value)[1]):
            found = Estimate(found.value, found.error + move)
            break
        search.bad = found.value
    return search.answer(None if is_faint and found.error > search.doubt_at_limit() else found)
