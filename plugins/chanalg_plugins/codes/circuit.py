"""A graph of binary channels as a list of operations on their transforms.

Like operations at one depth are done together, so a protograph takes no more calls than a single code.
"""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from chanalg.api import Array, Atoms, Node, Unsupported, build, walk
from chanalg.api.engines import Compose, Mix, Power, Primitive, Star
from chanalg_plugins.codes.ensembles import is_check
from chanalg_plugins.codes.transforms import Transforms
from chanalg_plugins.factors.sums import chances_of

SPECTRUM, MOMENTS = False, True


def _is_operation(node: Node) -> bool:
    flips = isinstance(node, Compose) and node.kernel.symmetric and node.symmetric
    return isinstance(node, Star | Power | Mix) or is_check(node) or flips


@attrs.frozen
class _Polynomial:
    """Exponents in falling order, and their coefficients."""

    terms: tuple[tuple[int, float], ...]

    def __call__(self, argument: Array) -> Array:
        (last, coefficient), *rest = self.terms
        total: Array | float = coefficient
        for exponent, coefficient in rest:  # Horner's rule
            total, last = total * argument ** (last - exponent) + coefficient, exponent
        return total * argument**last


@attrs.frozen
class _Mixture:
    weights: tuple[float, ...]

    def __call__(self, *values: Array) -> Array:
        return np.einsum("k,k...->...", self.weights, values)


class _Place(NamedTuple):
    """A row in the table of one domain. `depth` counts the operations from the variables."""

    domain: bool
    row: int
    depth: int


def _by_argument(uses: list[list[int]]) -> list[int] | list[Array]:
    """A lone row is taken by its number, which copies nothing."""
    return uses[0] if len(uses) == 1 else list(np.transpose(uses).copy())


class Circuit:
    """From the moments of some variables to one transform of each of some channels that are built on them.

    What does not depend on the variables is computed once. `atoms_of` lists any part that is no operation.
    """

    def __init__(
        self,
        transforms: Transforms,
        variables: Sequence[Node],
        roots: Sequence[Node],
        domain: bool,
        atoms_of: Callable[[Node], Atoms | None],
    ) -> None:
        self._transforms, self._atoms_of, self._q = transforms, atoms_of, variables[0].q
        self._sizes = {SPECTRUM: 0, MOMENTS: 0}
        self._constants: dict[_Place, Array] = {}
        # By depth, function and domains: the rows of the result and of the arguments, for each use.
        self._uses: dict[tuple, list[list[int]]] = defaultdict(list)
        self._places = {(variable, MOMENTS): self._new_place(MOMENTS, 0) for variable in variables}
        for node in walk(build.together(roots), lambda node: node.kind == "tuple" or _is_operation(node)):
            if node.kind == "channel" and (node, MOMENTS) not in self._places:
                place = self._compile(node)
                self._places[node, place.domain] = place
        self._domain, self._outputs = domain, np.array([self._place(root, domain).row for root in roots])

        blanks = {MOMENTS: transforms.identity, SPECTRUM: transforms.spectrum(transforms.identity)}
        self._tables = {kind: np.tile(blank, (self._sizes[kind], 1)) for kind, blank in blanks.items()}
        for place, value in self._constants.items():
            self._tables[place.domain][place.row] = value
        self._steps: list[tuple] = [
            (function, self._tables[made_in], self._tables[read_in], *_by_argument(uses))
            for (_, function, made_in, read_in), uses in sorted(self._uses.items(), key=lambda use: use[0][0])
        ]

    def __call__(self, moments: Array) -> Array:
        """Both arrays have a row for each channel."""
        self._tables[MOMENTS][: len(moments)] = moments
        for function, results, arguments, rows, *inputs in self._steps:
            results[rows] = function(*[arguments[some] for some in inputs])
        return self._tables[self._domain][self._outputs]

    def _new_place(self, domain: bool, depth: int) -> _Place:
        self._sizes[domain] += 1
        return _Place(domain, self._sizes[domain] - 1, depth)

    def _constant(self, domain: bool, value: Array) -> _Place:
        self._constants[place := self._new_place(domain, 0)] = value
        return place

    def _add(self, domain: bool, function: Callable[..., Array], *inputs: _Place) -> _Place:
        if all(place in self._constants for place in inputs):
            return self._constant(domain, function(*[self._constants[place] for place in inputs]))
        result = self._new_place(domain, 1 + max(place.depth for place in inputs))
        kind = result.depth, function, domain, inputs[0].domain
        self._uses[kind].append([place.row for place in (result, *inputs)])
        return result

    def _place(self, node: Node, domain: bool) -> _Place:
        if (node, domain) not in self._places:
            convert = self._transforms.moments if domain == MOMENTS else self._transforms.spectrum
            self._places[node, domain] = self._add(domain, convert, self._places[node, not domain])
        return self._places[node, domain]

    def _compile(self, node: Node) -> _Place:
        transforms = self._transforms
        if node.q != self._q:
            raise Unsupported("it has several alphabets")
        if not _is_operation(node):
            source = node.data if isinstance(node, Primitive) else None if node.free else self._atoms_of(node)
            if source is None:
                raise Unsupported("it has a part that is no product, mixture or list of atoms")
            return self._constant(SPECTRUM, transforms.spectrum_of(source))
        if isinstance(node, Power):
            terms = tuple((count, float(chance)) for count, chance in reversed(chances_of(node.law).items()))
            return self._add(SPECTRUM, _Polynomial(terms), self._place(node.channel, SPECTRUM))
        if isinstance(node, Mix):
            domain = any((child, MOMENTS) in self._places and bool(child.free) for child in node.channels)
            places = [self._place(child, domain) for child in node.channels]
            return self._add(domain, _Mixture(tuple(map(float, node.weights))), *places)
        domain = SPECTRUM if isinstance(node, Star) else MOMENTS
        places = [self._place(child, domain) for child in node.children]
        if isinstance(node, Compose):  # to flip the input is to add a bit that is seen through the kernel
            places.append(self._constant(MOMENTS, transforms.moments(transforms.spectrum_of(node.kernel))))
        return functools.reduce(functools.partial(self._add, domain, operator.mul), places)
