"""A measure's average over columns, with an error that covers rounding and any missing tail."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from chanalg.common.errors import Unsupported
from chanalg.engines.atoms import tuning
from chanalg.engines.atoms.columns import Columns
from chanalg.engines.atoms.tuning import EPSILON
from chanalg.extension.definitions import Measure
from chanalg.graph.node import Mix, Node, Power, Star, walk
from chanalg.mathematics.distributions import Array
from chanalg.mathematics.laws import Count, Law
from chanalg.results import Number
from chanalg.results.arithmetic import combine, constant


def average(measure: Measure, columns: Columns, room: float = tuning.BRIEF) -> Number:
    """A measure that tells the inputs apart needs every order of a sorted row, in at most `room` entries."""
    if columns.symmetric and not measure.symmetric:
        columns = columns.floats().unfolded(room)
    q = columns.q
    weights, posteriors = columns.split()
    if (
        columns.exact
        and measure.rational
        and (total := _short_sum(weights * measure.function(posteriors))) is not None
    ):
        return constant(total, q, measure.unit)
    given, weights, posteriors = posteriors, weights.astype(float), posteriors.astype(float)
    values, tail = measure.function(posteriors), columns.tail
    finite = np.isfinite(values)
    if not finite.all():
        if columns.exact and not np.isnan(values).any() and (columns.rows[~finite] == 0).any():
            return constant(float(values[~finite].sum()), q, measure.unit)
        tail += weights[~finite].sum()
        if weights[~finite].sum() > tuning.UNSEEN:
            raise Unsupported(f"{measure.name} is not finite on these posteriors, in floats")
        given, weights, values = given[finite], weights[finite], values[finite]
    value = math.fsum((weights * values).tolist())
    rounding = columns.rounding + (2 * q + tuning.MEASURE_ROUNDINGS) * EPSILON
    probes = _probes(measure, q)
    if _keeps_digits(measure, probes, values):
        lost = 0 if columns.exact and not np.sort(columns.rows)[:, :-1].any() else tuning.UNDERFLOW_LOSS
        error = rounding * value + (lost if measure.rational else math.sqrt(lost))
    else:
        error = tuning.MEASURE_GAIN * rounding * (float(weights @ np.abs(values)) + 1)
    if not measure.direction:
        error += float(weights @ _sensitivity(measure, given, values, rounding))
    # Missing outputs continue a series whose most telling terms are listed, which sizes an unbounded measure.
    scale = np.abs(probes).max() if np.isfinite(probes).all() else tuning.TAIL_MARGIN * np.abs(values).max()
    return Number(value, error + tail * max(scale, np.abs(values).max()), "exact", q, measure.unit)


def _sensitivity(measure: Measure, posteriors: Array, values: Array, rounding: float) -> Array:
    """How far the posteriors' rounding can move each value: far more than itself, if a root meets a tie.

    Entries move up or down by the bits of a label, so each pair moves apart in some trial. Fractions that are
    equal round alike, so they share a label, and a certain input stays so.
    """
    q, floats = posteriors.shape[1], posteriors.astype(float)
    labels, steps = np.tile(np.arange(q), (len(floats), 1)), rounding * floats
    if posteriors.dtype == object:
        order = np.argsort(posteriors)
        rises = np.diff(np.take_along_axis(posteriors, order, axis=1), prepend=0) != 0
        np.put_along_axis(labels, order, rises.cumsum(axis=1), axis=1)
        steps[posteriors == 1] = 0
    largest = np.zeros(len(floats))
    for bit, side in itertools.product(range(q.bit_length() + 1), (-1, 1)):
        with np.errstate(all="ignore"):
            moved = measure.function(np.minimum(floats + np.where(labels >> bit & 1, side, -side) * steps, 1))
        largest = np.maximum(largest, np.where(np.isfinite(moved), abs(moved - values), 0))
    return largest


def _short_sum(terms: Array) -> Fraction | None:
    total = Fraction(0)
    for term in terms:
        total += term
        if not isinstance(total, Fraction) or total.denominator.bit_length() > tuning.MOST_SUM_BITS:
            return None
    return total


def _probes(measure: Measure, q: int) -> Array:
    """The measure of Id, of a channel very near it, and of Trivial."""
    posteriors = np.repeat([[0], [tuning.NEARLY_ID], [1 / q]], q, axis=1)
    posteriors[:2, 0] = 1
    with np.errstate(all="ignore"):
        return measure.function(posteriors)


def _keeps_digits(measure: Measure, probes: Array, values: Array) -> bool:
    """A concave measure that is 0 at Id rises with every likelihood, so its error is relative too."""
    algebraic = measure.rational or measure.under_star == "multiplicative"
    return bool(measure.direction < 0 and algebraic and probes[0] == 0 < probes[1] and values.min() >= 0)


def by_law(measure: Measure, channel: Node, leaf: Callable[[Node], Number]) -> Number:
    """A measure that adds or multiplies under ★, from its values below all ★, powers and mixtures."""
    additive = measure.under_star == "additive"
    numbers: dict[Node, Number] = {}
    for node in walk(channel, lambda node: isinstance(node, Star | Power | Mix)):
        match node:
            case Power(channel=look, law=law) if additive:
                terms = [combine("*", [constant(law.mean), numbers[look]])]
            case Power(channel=look, law=law):
                terms = [_generating(law, numbers[look])]
            case Mix():
                branches = zip(node.weights, node.channels, strict=True)
                terms = [combine("*", [constant(weight), numbers[branch]]) for weight, branch in branches]
            case Star():
                terms = [numbers[look] for look in node.channels]
            case _:
                terms = [leaf(node)]
        total = terms[0]
        for term in terms[1:]:
            total = combine("+" if additive or isinstance(node, Mix) else "*", [total, term])
        numbers[node] = total
    return numbers[channel]


def _generating(law: Law, number: Number) -> Number:
    """E[number^b], for a number between 0 and 1."""
    if number.exact is not None and isinstance(law, Count):
        return combine("^", [number, constant(law.mean)])
    if not 0 <= number.value <= 1 + number.error:
        raise Unsupported("a multiplicative measure must lie between 0 and 1")
    points = number.value + (number.error + math.ulp(number.value)) * np.array([-1, 0, 1])
    exponents = law.cumulant(np.log(np.clip(points, math.ulp(0), 1)))
    low, value, high = np.exp(exponents).tolist()
    rounding = tuning.CUMULANT_ROUNDINGS * EPSILON * (1 - exponents[1]) * value
    error = max(high - value, value - low) + rounding + tuning.UNDERFLOW_LOSS
    return Number(value, error, "exact", number.q, number.unit)
