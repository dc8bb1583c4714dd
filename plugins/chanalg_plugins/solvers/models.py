"""The maps of models on trees, and the names that models are built from."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from chanalg.api import ArgumentError, Kernel, Law, Macro, Node, Real, build
from chanalg.api.engines import Mix
from chanalg.api.toolkit import Constant, Factor, calculate, checked_prior, stationary_law
from chanalg_plugins.channels import potts
from chanalg_plugins.offspring import poisson

_EQUAL_DEGREES = 1e-14  # a budget: degrees that are this close were meant to be equal, and then rounded
_AFFINITIES = "write a row for each group, such as SBM([[12, 2], [2, 5]])"


@Macro.define("tensor(*channels: channel) -> channel", symbol="⊗")
def tensor(q: int, *channels: Node) -> Node:
    """A ⊗ B: independent channels side by side. The input is a tuple, whose first entry runs slowest."""
    return build.tensor(*channels)


@Macro.define("tensor_power(A: channel, k: integer) -> channel", symbol="^⊗")
def tensor_power(q: int, channel: Node, count: int) -> Node:
    """A^⊗k: k copies of A side by side."""
    return build.tensor(*[channel] * build.copies(count))


@Macro.define("BP(λ: kernel, offspring: law, survey: channel = Trivial, M: channel = M) -> map")
def belief_propagation(q: int, edge: Node | Real, offspring: Law, survey: Node, channel: Node) -> Node:
    """(M ∘ Potts(λ))^★offspring ★ survey. λ may also be a kernel, a factor, or a mixture of these."""
    return build.star(build.power(_through(_as_kernel(q, edge), channel), offspring), survey)


def _as_kernel(q: int, edge: Node | Real) -> Node:
    return edge if isinstance(edge, Node) else build.call(potts, q, edge)


def _through(edge: Node, channel: Node) -> Node:
    """What one edge or factor tells of a vertex, when the channel looks at each of its other ends."""
    if isinstance(edge, Mix):
        return build.mix(edge.weights, [_through(kind, channel) for kind in edge.channels])
    if not build.is_kernel(edge):
        hint = "give a number λ, a square Matrix, or a factor such as NAE(3)"
        raise ArgumentError("an edge must be a kernel, with labelled outputs", hint=hint)
    kernel = build.kernel_of(edge)
    ends = round(math.log(kernel.outputs, kernel.q))
    if kernel.q**ends != kernel.outputs or not ends:
        message = f"an edge takes {kernel.q} inputs to as many outputs, but this has {kernel.outputs}"
        raise ArgumentError(message, hint="give a square Matrix, or a factor such as NAE(3)")
    return build.contract([channel] * ends, edge)


@Macro.define(
    "SBM(affinities: data, survey: channel = Trivial, prior: numbers = prior, M: channel = M) -> map",
    rows_are_inputs=True,
)
def block_model(q: int, rows: Any, survey: Node, sizes: tuple[Real, ...], channel: Node) -> Node:
    """The block model's map. The groups' sizes are the prior, and a pair is joined with chance affinity/n."""
    affinities = _affinities(rows)
    if len(sizes) != len(affinities):
        raise ArgumentError(f"these are {len(affinities)} groups, but the prior has {len(sizes)} entries")
    checked_prior(sizes)
    children = [
        [calculate("*", entry, size) for entry, size in zip(row, sizes, strict=True)] for row in affinities
    ]
    degrees = [_total(row) for row in children]
    steps = [
        [calculate("/", entry, degree) for entry in row] if degree else sizes
        for row, degree in zip(children, degrees, strict=True)
    ]
    kernel = Kernel.from_matrix(steps)
    if not kernel.exact:
        kernel = kernel.made_from(repr(steps))
    look = build.compose(channel, build.source(kernel, f"Matrix({build.spell(steps)})"[:200]))
    if math.isclose(min(degrees), max(degrees), rel_tol=_EQUAL_DEGREES):
        return build.star(build.power(look, poisson.function(degrees[0])), survey)
    return build.star(build.arrivals(look, degrees), survey)


def _total(values: list[Real]) -> Real:
    total: Real = Fraction(0)
    for value in values:
        total = calculate("+", total, value)
    return total


def _affinities(rows: Any) -> list[list[Real]]:
    rows = rows.tolist() if isinstance(rows, np.ndarray) else rows
    is_square = all(isinstance(row, tuple | list | np.ndarray) and len(row) == len(rows) for row in rows)
    if (
        not is_square
        or len(rows) < 2
        or any(isinstance(entry, tuple | list) for row in rows for entry in row)
    ):
        raise ArgumentError("the affinities must be a square table of numbers", hint=_AFFINITIES)
    for i, j in np.ndindex(len(rows), len(rows)):
        if rows[i][j] < 0:
            raise ArgumentError(f"an affinity cannot be negative, as {build.spell(rows[i][j])} is")
        if not math.isclose(rows[i][j], rows[j][i], rel_tol=_EQUAL_DEGREES):
            message = (
                f"an edge has no direction, but the affinities of groups {i} and {j} differ in the two orders"
            )
            raise ArgumentError(message, hint="make the table symmetric")
    return [list(row) for row in rows]


@Macro.define("stationary(K: kernel) -> numbers")
def stationary(q: int, edge: Node | Real) -> Node:
    """The prior that a square kernel keeps. For a factor, the one that its first variable keeps."""
    edge = _as_kernel(q, edge)
    kernel = build.kernel_of(edge) if build.is_kernel(edge) else None
    kernel = kernel.marginal(0) if isinstance(kernel, Factor) else kernel
    if kernel is None or kernel.q != kernel.outputs:
        raise ArgumentError("only a square kernel keeps a prior", hint="give a square Matrix")
    law = stationary_law(kernel.matrix)
    if law is None:
        raise ArgumentError("this kernel keeps many priors, since some inputs never lead to others")
    return Constant(tuple(law.tolist()))
