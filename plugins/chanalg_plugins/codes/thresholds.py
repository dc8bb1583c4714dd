"""The thresholds of belief propagation and of MAP decoding."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from chanalg.api import ArgumentError, Evaluator, Family, InputError, Measure, Number, Real, build, registry
from chanalg.api.engines import Estimate, Map, Stage, Term
from chanalg_plugins.codes import figures
from chanalg_plugins.codes.ensembles import code_of
from chanalg_plugins.codes.tunnel import Tunnel
from chanalg_plugins.thresholds import _check
from chanalg_plugins.thresholds.roots import Root, exact_root, rough_root

# Budgets.
_USUAL_TOLERANCE = 3e-7  # of x, or of the growth if that is tighter; an engine may ask for more
_MOST_ROUNDS = 40
_AIM = 1 / 4  # of the tolerance, which is spent on missing the deepest level
_NUDGE = 1e-6  # of the range, for the slope of the stability condition


class _Search:
    """`good` is a parameter at which decoding succeeds, and `bad` the nearest known at which it fails."""

    def __init__(
        self,
        evaluator: Evaluator,
        family: Family,
        low: Real,
        high: Real,
        probes: Sequence[Callable[[Map], Sequence[Term]]] = (),
    ) -> None:
        self.evaluator, self.name = evaluator, getattr(family, "parameter", "x")
        self.low, self.high = self.good, self.bad = float(low), float(high)
        exact = {self.low: low, self.high: high}  # an end's float may lie past what the family allows
        self.map = functools.cache(lambda x: build.as_map(family(exact.get(x, Fraction(x)))))
        inner = self.low + (self.high - self.low) / math.sqrt(2)  # the middle and the ends are often special
        self.tunnel = Tunnel(evaluator, self.map, inner, probes)
        self.engine, self.q = self.tunnel.engine, self.map(inner).q

    def orient(self, is_stuck: Callable[[float], bool]) -> None:
        fails = [self.tunnel.radius(x).value > 1 or is_stuck(x) for x in (self.low, self.high)]
        if fails[0] == fails[1]:
            raise InputError(
                f"decoding {'fails' if fails[0] else 'succeeds'} at both ends of the range, "
                f"{self.name} = {self.low:g} and {self.name} = {self.high:g}",
                hint="give a range with one end on each side of the threshold",
            )
        self.good, self.bad = (self.high, self.low) if fails[0] else (self.low, self.high)

    def stability_limit(self) -> Estimate | None:
        """Where success turns unstable, if it does in the range."""
        radius = self.tunnel.radius
        if radius(self.bad).value <= 1:
            return None
        x = exact_root(lambda x: radius(x).value - 1, self.good, self.bad)
        step = _NUDGE * (max(self.good, self.bad, key=lambda end: abs(end - x)) - x)
        slope = abs((radius(x + step).value - radius(x).value) / step)
        return Estimate(x, 2 * radius(x).error / slope + 8 * math.ulp(x))

    def root(self, function: Callable[[Stage, float], Sequence[Estimate]]) -> Root:
        """Of a function that is roughly 0 at `bad`."""
        inwards = max(self.low - self.bad, self.high - self.bad, key=abs)
        return Root(function, self.engine.rough, self.bad, inwards, lambda x: self.low <= x <= self.high)

    def tolerance(self, slope: float) -> float:
        usual = max(_USUAL_TOLERANCE, self.evaluator.settings.tolerance(self.q) * (self.q > 2))
        return self.evaluator.settings.tol or max(usual / max(abs(slope), 1), self.engine.finest / abs(slope))

    def answer(self, found: Estimate | None, limit: Estimate | None) -> Number:
        """The nearer to `good` of what was found and the stability limit."""
        side = math.copysign(1, self.bad - self.good)
        candidates = [candidate for candidate in (found, limit) if candidate]
        nearest = min(candidates, key=lambda candidate: side * candidate.value)
        error = max(candidate.error - abs(candidate.value - nearest.value) for candidate in candidates)
        details = figures.at_threshold(self.evaluator, self.map, nearest.value, error, (self.low, self.high))
        if limit:
            details["limited by stability"] = nearest is limit
            details["stability limit"] = Number(*limit, self.engine.method, self.q)
        return Number(nearest.value, error, self.engine.method, self.q, details=details)


def of_decoding(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    """A fixed point at any level shows that decoding fails. So `bad` moves to where the deepest level that it
    has is a fixed point's, until a whole scan finds nothing deeper.
    """
    _check(evaluator, family, low, high, ("map",))
    search = _Search(evaluator, family, low, high)
    tunnel, engine = search.tunnel, search.engine
    search.orient(tunnel.is_blocked)
    limit = search.stability_limit()
    search.bad = limit.value if limit else search.bad
    root, aim = None, _AIM * search.tolerance(1)
    for _ in range(_MOST_ROUNDS):
        deepest, doubt = tunnel.deepest(search.bad, aim)
        noise = engine.rough.scatter * deepest.growth.error
        if root and deepest.growth.value > -max(aim, noise):
            break
        if limit and not root and deepest.growth.value - doubt > deepest.growth.error + engine.bias:
            return search.answer(None, limit)

        def growth(stage: Stage, x: float, level: float = deepest.level) -> list[Estimate]:
            return [stage.hold(search.map(x), level).growth]

        search.bad = rough_root(
            lambda x: growth(engine.rough, x)[0], search.good, search.bad, engine.rough.scatter, aim / 2
        )
        root = search.root(growth)
        aim = _AIM * search.tolerance(root.slope) * abs(root.slope)
    assert root
    solved = root.function(engine.rough, search.bad)[0]
    shortfall = max(solved.value - deepest.growth.value + doubt, 0) / abs(root.slope)
    (found,) = engine.refine(root.at, (1 - 2 * _AIM) * search.tolerance(root.slope))
    return search.answer(Estimate(found.value, found.error + shortfall), limit)


def _entropy(f: Map) -> list[Term]:
    """The Bethe value of the codeword's entropy given the output, for each symbol sent. It is 0 at Id."""
    code, entropy = code_of(f), registry().get("H", Measure)
    assert code
    signed = [*code.bits, *code.checks, *((-weight, reply) for weight, reply in code.replies)]
    return [Term(float(weight), entropy, channel) for weight, channel in signed if weight]


def _best_fixed_point(tunnel: Tunnel, x: float) -> tuple[Estimate, float]:
    """The largest entropy of a stable fixed point other than Id, and its level."""
    stage, points = tunnel.engine.rough, list(tunnel.scan(x))
    levels = [point.level for point in points[:1] if point.growth.value < 0]
    for earlier, later in itertools.pairwise(points):
        if earlier.growth.value >= 0 > later.growth.value:
            levels.append(rough_root(lambda level: tunnel.growth(x, level), earlier.level, later.level, 1))
    found = [(stage.hold(tunnel.map(x), level).averages()[0], level) for level in levels]
    return max(found, default=(Estimate(-1, 0), math.nan))


def of_map_decoding(evaluator: Evaluator, family: Family, low: Real, high: Real) -> Number:
    _check(evaluator, family, low, high, ("map",))
    if not code_of(build.as_map(family((low + high) / 2))):
        raise ArgumentError("this must give a code: LDPC, Protograph or Coupled", hint="try condensation")
    search = _Search(evaluator, family, low, high, [_entropy])
    best = functools.cache(functools.partial(_best_fixed_point, search.tunnel))
    search.orient(lambda x: best(x)[0].sign > 0)
    limit = search.stability_limit()  # beside an unstable Id lies a fixed point with a positive entropy
    if limit and best(limit.value)[0].sign <= 0:
        return search.answer(None, limit)
    search.bad = limit.value if limit else search.bad
    search.bad = rough_root(lambda x: best(x)[0], search.good, search.bad, search.engine.rough.scatter)
    # The entropy is stationary at a fixed point, so the level need not follow x.
    root = search.root(lambda stage, x: stage.hold(search.map(x), best(search.bad)[1]).averages())
    (found,) = search.engine.refine(root.at, search.tolerance(root.slope))
    return search.answer(found, limit)
