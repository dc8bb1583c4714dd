"""LDPC and polar codes. The work is imported when it is needed."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

from chanalg.api import (
    ArgumentError,
    ChannelFamily,
    Evaluator,
    Family,
    Law,
    Macro,
    Measure,
    Node,
    Number,
    Query,
    Real,
    Table,
    build,
    registry,
)
from chanalg_plugins.channels.gaussian import gaussian

_LEAST_NOISE, _MOST_NOISE = Fraction(2, 10**5), 10**100  # within those of Gaussian


@ChannelFamily.define("AWGN(σ: number)", fixes_q=True)
def awgn(_: None, sigma: Real) -> Node:
    """The signals ±1 in Gaussian noise of deviation σ."""
    if sigma and not _LEAST_NOISE <= sigma <= _MOST_NOISE:
        raise ArgumentError(f"σ must be 0 or lie between 2e-5 and 1e100, not {build.spell(sigma)}")
    return build.call(gaussian, 2, float(sigma) / math.sqrt(2))


@Macro.define("equivocation(A: channel) -> number")
def equivocation(q: int, channel: Node) -> Node:
    """H(A), by the name that coding theory gives it."""
    return build.measure(registry().get("H", Measure), channel)


@Macro.define("LDPC(variable_degree: law, check_degree: law, noise: channel, M: channel = M) -> map")
def ldpc(q: int, variable_degree: Law, check_degree: Law, noise: Node, message: Node) -> Node:
    """One round of decoding, from bits to checks and back. Each degree is a count, or a law over nodes."""
    from chanalg_plugins.codes import ensembles

    return ensembles.ldpc_round(variable_degree, check_degree, noise, message)


@Macro.define("Protograph(base: data, noise: channel, punctured: numbers = []) -> system")
def protograph(q: int, base: Any, noise: Node, punctured: tuple[Real, ...]) -> Node:
    """One round of decoding, as a system with a member for each nonzero entry of the base matrix, by rows.

    The matrix is typed, or in a file. It has a row for each check, and its columns are counted from 0.
    """
    from chanalg_plugins.codes import bases, ensembles

    matrix = bases.base_matrix(base)
    return ensembles.protograph(matrix, noise, bases.columns_of(matrix, punctured))


@Macro.define(
    "Coupled(variable_degree: integer, check_degree: integer, L: integer, noise: channel) -> system"
)
def coupled(q: int, variable_degree: int, check_degree: int, positions: int, noise: Node) -> Node:
    """The protograph of a terminated chain of L regular codes, each spread over its neighbours' checks."""
    from chanalg_plugins.codes import bases, ensembles

    return ensembles.protograph(bases.chain(variable_degree, check_degree, positions), noise, frozenset())


@Query.define("decoding_threshold(family: function, low: number, high: number) -> number")
def decoding_threshold(evaluator: Evaluator, q: int, family: Family, low: Real, high: Real) -> Number:
    """For x ↦ code, where the error probability of belief propagation stops tending to 0."""
    from chanalg_plugins.codes import thresholds

    return thresholds.of_decoding(evaluator, family, low, high)


@Query.define("MAP_threshold(family: function, low: number, high: number) -> number")
def map_threshold(evaluator: Evaluator, q: int, family: Family, low: Real, high: Real) -> Number:
    """For x ↦ code, where the best decoder starts to fail: the Bethe value of a stuck decoder passes Id's."""
    from chanalg_plugins.codes import thresholds

    return thresholds.of_map_decoding(evaluator, family, low, high)


@Query.define("EXIT(code: map) -> table")
def exit_chart(evaluator: Evaluator, q: int, code: Node) -> Table:
    """The EXIT chart of a code, with no Gaussian approximation: it decodes if the curves do not cross."""
    from chanalg_plugins.codes import charts

    return charts.exit_chart(evaluator, code)


@Query.define("polar(W: channel, n: integer) -> table")
def bit_channel_table(evaluator: Evaluator, q: int, channel: Node, length: int) -> Table:
    """The n bit channels of a binary W. An index's leading bit is the first step, where 0 is ⊞ and 1 is ★."""
    from chanalg_plugins.codes.polar import tables

    return tables.table(evaluator, channel, length)


@Query.define("best(bit_channels: table, k: integer) -> table")
def best(evaluator: Evaluator, q: int, bit_channels: Node, count: int) -> Table:
    """The k positions of polar(W, n) with the least Pe, and their union bound."""
    from chanalg_plugins.codes.polar import tables

    return tables.asked(evaluator, bit_channels).best(count)


@Query.define("union_bound(bit_channels: table, k: integer) -> number")
def union_bound(evaluator: Evaluator, q: int, bit_channels: Node, count: int) -> Number:
    """The sum of the k least Pe of polar(W, n), which bounds the block error of successive cancellation."""
    from chanalg_plugins.codes.polar import tables

    return tables.asked(evaluator, bit_channels).union_bound(count)
