"""EXIT charts, on the messages' true distributions."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from chanalg.api import ArgumentError, Evaluator, Measure, Node, Number, Table, Unsupported, build, registry
from chanalg.api.engines import Estimate, Map, Stage, Term
from chanalg_plugins.codes import stability
from chanalg_plugins.codes.ensembles import Code, code_of
from chanalg_plugins.codes.tunnel import continuation

_POINTS, _FEW_POINTS = 60, 12  # budgets: of a binary code, and of one that an engine follows
_TOLERANCE = 1e-3  # finer than a plot shows


def _means(code: Code, channels: Sequence[Node], _: Map) -> list[Term]:
    """The information on an edge, in symbols."""
    weights = np.array([weight for weight, _ in code.replies], float)
    weights /= weights.sum() * math.log(code.noise.q)
    information = registry().get("C", Measure)
    return [Term(weight, information, channel) for weight, channel in zip(weights, channels, strict=True)]


def exit_chart(evaluator: Evaluator, f: Node) -> Table:
    """Each row is a message that a round only makes stronger or weaker, without changing its shape.

    So the curves meet exactly where decoding has a fixed point.
    """
    f = build.as_map(f)
    if not (code := code_of(f)):
        raise ArgumentError("this must be a code on a noisy channel: LDPC, Protograph or Coupled")
    if evaluator.settings.bounds:
        raise Unsupported("no engine can bound an EXIT chart")
    curves = [reply for _, reply in code.replies], f.bodies, f.variables
    members = stability.kept_at_end(f, True) or frozenset(f.variables)
    engine = continuation(
        evaluator.using(prior=None), f, members, [functools.partial(_means, code, curve) for curve in curves]
    )
    count = _POINTS if f.q == 2 else _FEW_POINTS
    strengths = np.sin(np.linspace(0, math.pi / 2, count + 2)[1:-1]) ** 2  # closer together near both ends

    def row(level: float, stage: Stage) -> Sequence[Estimate]:
        return stage.hold(f, level).averages()

    tolerance, rows = evaluator.settings.tol or _TOLERANCE, []
    for level in np.log(strengths / (1 - strengths)).tolist():
        found = engine.refine(functools.partial(row, level), tolerance)
        rows.append(tuple(Number(*estimate, engine.method, f.q) for estimate in found))
    columns = "information from the checks", "variable nodes", "check nodes"
    return Table("EXIT chart", columns, tuple(rows), f.q, axis="information to the checks")
