"""The prior under which a map's edges and factors look the same from each end, as those of a graph do.

With all but two of its variables pinned at some likelihoods, a factor is an edge. A vertex with the input x
then has G[x, y] neighbours with the input y. In a graph, the shares ν of the inputs satisfy the detailed
balance ν[x]·G[x, y] = ν[y]·G[y, x], and so does each kind of edge together with its reverse. In a system, x
and y run over the inputs of all the kinds of vertex.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from chanalg.api import ArgumentError, Array, Kernel, LimitError, Node, Operator, Real, walk
from chanalg.api.engines import Algebra, Arrivals, Map, Power, Recursion, unfolded
from chanalg.api.toolkit import Factor, stationary

_MOST_BRANCHES = 4096  # a budget, for the mixtures inside one look
_ROUNDING = 1e-9  # a budget: the imbalance that is put down to rounding
_COARSE = 1e-2  # a budget: any quadrature of a continuous channel has its symmetry


class Branch(NamedTuple):
    """One outcome of the mixtures and fixed channels in a look. It reads these `members`, with repeats.

    The first of its `rows` is its likelihood at the pins. For each reading, a block of rows follows: the
    derivative with respect to each input of that member.
    """

    members: tuple[int, ...]
    rows: Array


Branches = list[Branch]


def _not_a_look() -> ArgumentError:
    return ArgumentError(
        "this map has no Bethe functional, since it is not one step of belief propagation",
        hint="write it as look^★offspring ★ survey, where a look applies kernels, factors or ⊞ to M",
    )


class _Pinning(Algebra[Branches]):
    def source(self, data: Any) -> Branches:
        if isinstance(data, Kernel):
            columns = data.matrix.astype(float).T
        else:
            atoms = unfolded(data.atoms(_COARSE)).floats()
            columns = data.q * atoms.weights[:, None] * atoms.posteriors
        return [Branch((), column[None]) for column in columns]

    def compose(self, value: Branches, kernel: Kernel) -> Branches:
        return [Branch(members, kernel.pull_back(rows)) for members, rows in value]

    def mix(self, weights: Sequence[Real], values: Sequence[Branches]) -> Branches:
        parts = zip(map(float, weights), values, strict=True)
        return [Branch(members, weight * rows) for weight, value in parts for members, rows in value]

    def star(self, values: Sequence[Branches]) -> Branches:
        return _product(values, lambda inputs: np.prod(inputs, axis=0)[:, None])

    def _refuse(self, *_: Any) -> Any:
        raise _not_a_look()

    power: Any = _refuse
    arrivals: Any = _refuse
    fix: Any = _refuse
    recursion_each: Any = _refuse

    def contract(self, values: Sequence[Branches], factor: Kernel) -> Branches:
        assert isinstance(factor, Factor)
        return _product(values, lambda inputs: factor.likelihoods(inputs)[:, None])

    def operate(self, operator: Operator, values: Sequence[Branches], arguments: Sequence[Any]) -> Branches:
        def likelihoods(inputs: list[Array]) -> Array:
            """Likelihoods are posteriors times q times their chance."""
            seen = [np.where(rows.any(axis=1, keepdims=True), rows, 1) for rows in inputs]
            factors, posteriors = operator.function(*(r / r.sum(axis=1)[:, None] for r in seen), *arguments)
            chances = factors * math.prod(rows.mean(axis=1, keepdims=True) for rows in inputs)
            return np.asarray(chances[..., None] * posteriors * posteriors.shape[-1], float)

        return _product(values, likelihoods)


def _product(values: Sequence[Branches], function: Callable[[list[Array]], Array]) -> Branches:
    """By the product rule, for a multilinear function that gives an array (row, outcome, input)."""
    if math.prod(map(len, values)) > _MOST_BRANCHES:
        raise LimitError(f"one look of this map has more outcomes than the limit of {_MOST_BRANCHES}")
    found = []
    for parts in itertools.product(*values):
        ends = np.cumsum([1, *(len(part.rows) - 1 for part in parts)])
        inputs = [np.repeat(part.rows[:1], ends[-1], axis=0) for part in parts]
        for rows, part, (first, last) in zip(inputs, parts, itertools.pairwise(ends), strict=True):
            rows[first:last] = part.rows[1:]
        members = tuple(member for part in parts for member in part.members)
        found += [Branch(members, rows) for rows in function(inputs).swapaxes(0, 1)]
    return found


def _generic(f: Map, seed: int) -> list[Array]:
    """For each member, positive numbers with no relation among them.

    A symmetric channel cannot tell x from −x, so there neither do these: x₀ = x₁ + x₂ is then a parity check.
    """
    generator = np.random.default_rng(seed)
    vectors = [1 + generator.random(variable.q) for variable in f.variables]
    return [(each + each[-np.arange(len(each))]) / 2 for each in vectors] if f.symmetric else vectors


def _stand_ins(looks: Sequence[Node]) -> dict[Node, Branches]:
    """A fixed power or limit has too many outcomes, and any channel with its symmetry will serve."""
    generator, found = np.random.default_rng(0), {}
    parts = (part for look in looks for node in walk(look) if node.free for part in node.children)
    for part in dict.fromkeys(parts):
        if not part.free and any(isinstance(node, Power | Arrivals | Recursion) for node in walk(part)):
            rows = generator.dirichlet(np.ones(part.q), part.q)
            kernel = Kernel(part.q, generator.random()) if part.symmetric else Kernel.from_matrix(rows)
            found[part] = _Pinning().source(kernel)
    return found


def pinned(f: Map, looks: Sequence[Node]) -> dict[Node, Branches]:
    """The branches of these graphs on f's variables."""
    pins = [pin / pin.mean() for pin in _generic(f, 0)]
    values: dict[Node, Branches] = {
        variable: [Branch((member,), np.vstack([pin, np.eye(variable.q)]))]
        for member, (variable, pin) in enumerate(zip(f.variables, pins, strict=True))
    }
    found = _Pinning().run_each(looks, values | _stand_ins(looks))
    for members, rows in (branch for look in looks for branch in found[look]):
        # Euler's identity fails under an operator that is not linear in each channel.
        if members and not np.allclose(
            np.concatenate([pins[member] for member in members]) @ rows[1:],
            len(members) * rows[0],
            _ROUNDING,
            0,
        ):
            raise _not_a_look()
    return found


def balanced_law(
    f: Map,
    looks: Sequence[tuple[int, Array, Branches]],
    kinds: Sequence[Sequence[int]],
    guesses: Sequence[Array],
) -> list[Array] | None:
    """ν for each kind of vertex, given by its members; or None if there is no balance.

    A look has the member that answers it, its rates and its branches. Inputs that no path of edges joins
    share their mass as in the guesses.
    """
    from scipy.sparse.csgraph import connected_components

    ends = np.cumsum([0, *map(len, guesses)])
    inputs = {member: slice(*ends[at : at + 2]) for at, kind in enumerate(kinds) for member in kind}

    def edges() -> Iterator[tuple[int, int, Array]]:
        for here, rates, branches in looks:
            for members, rows in branches:
                blocks = np.split(rows[1:], np.cumsum([f.variables[member].q for member in members[:-1]]))
                yield from ((here, m, (rates * block).T) for m, block in zip(members, blocks, strict=False))

    neighbours, law = np.zeros((ends[-1], ends[-1])), np.concatenate(guesses) / len(guesses)
    for here, there, table in edges():
        neighbours[inputs[here], inputs[there]] += table
    count, labels = connected_components(neighbours > 0, connection="strong")
    for joined in (labels == label for label in range(count)):
        flows = law[joined, None] * neighbours[np.ix_(joined, joined)]
        if (flows != flows.T).any():
            law[joined] = law[joined].sum() * stationary(neighbours[np.ix_(joined, joined)])

    # The square tells the kinds of edge apart: two that are not reversible may have a reversible sum.
    first, second = ([each - 1.5 for each in _generic(f, seed)] for seed in (1, 2))
    forward = backward = 0.0
    for here, there, table in edges():
        if total := (flow := law[inputs[here], None] * table).sum():
            forward += (first[here] @ flow @ second[there]) ** 2 / total
            backward += (second[here] @ flow @ first[there]) ** 2 / total
    is_balanced = math.isclose(forward, backward, rel_tol=_ROUNDING)
    return [law[inputs[kind[0]]] for kind in kinds] if is_balanced else None
