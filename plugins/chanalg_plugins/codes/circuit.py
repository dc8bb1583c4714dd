"""A graph of binary channels as a list of operations on their transforms."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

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


def _polynomial(terms: Sequence[tuple[int, float]], argument: Array) -> Array:
    """By Horner's rule, from exponents in falling order and their coefficients."""
    (last, total), *rest = terms
    for exponent, coefficient in rest:
        total, last = total * argument ** (last - exponent) + coefficient, exponent
    return total * argument**last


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
        self._values: list[Array | None] = [None] * len(variables)
        self._places = {(variable, MOMENTS): place for place, variable in enumerate(variables)}
        self._steps: list[tuple[int, Callable[..., Array], Sequence[int]]] = []
        for node in walk(build.together(roots), lambda node: node.kind == "tuple" or _is_operation(node)):
            if node.kind == "channel" and (node, MOMENTS) not in self._places:
                made_in, place = self._compile(node)
                self._places[node, made_in] = place
        self._outputs = [self._place(root, domain) for root in roots]

    def __call__(self, moments: Array) -> Array:
        """Both arrays have a row for each channel."""
        values = self._values.copy()
        values[: len(moments)] = moments
        for place, function, inputs in self._steps:
            values[place] = function(*[values[index] for index in inputs])
        return np.array([values[place] for place in self._outputs])

    def _add(self, function: Callable[..., Array], *inputs: int) -> int:
        arguments = [self._values[place] for place in inputs]
        is_constant = all(argument is not None for argument in arguments)
        if not is_constant:
            self._steps.append((len(self._values), function, inputs))
        self._values.append(function(*arguments) if is_constant else None)
        return len(self._values) - 1

    def _place(self, node: Node, domain: bool) -> int:
        if (node, domain) not in self._places:
            convert = self._transforms.moments if domain == MOMENTS else self._transforms.spectrum
            self._places[node, domain] = self._add(convert, self._places[node, not domain])
        return self._places[node, domain]

    def _product(self, places: Sequence[int]) -> int:
        return functools.reduce(functools.partial(self._add, operator.mul), places)

    def _compile(self, node: Node) -> tuple[bool, int]:
        if node.q != self._q:
            raise Unsupported("it has several alphabets")
        if not _is_operation(node):
            source = node.data if isinstance(node, Primitive) else None if node.free else self._atoms_of(node)
            if source is None:
                raise Unsupported("it has a part that is no product, mixture or list of atoms")
            return SPECTRUM, self._add(lambda: self._transforms.spectrum_of(source))
        if isinstance(node, Power):
            terms = [(count, float(chance)) for count, chance in reversed(chances_of(node.law).items())]
            return SPECTRUM, self._add(
                functools.partial(_polynomial, terms), self._place(node.channel, SPECTRUM)
            )
        if isinstance(node, Mix):
            domain = any((child, MOMENTS) in self._places and bool(child.free) for child in node.channels)
            weights, places = (
                np.array(node.weights, float),
                [self._place(child, domain) for child in node.channels],
            )
            return domain, self._add(lambda *values: np.dot(weights, values), *places)
        domain = SPECTRUM if isinstance(node, Star) else MOMENTS
        places = [self._place(child, domain) for child in node.children]
        if isinstance(
            node, Compose
        ):  # to flip the input first is to add a bit that is seen through the kernel
            places.append(
                self._add(lambda: self._transforms.moments(self._transforms.spectrum_of(node.kernel)))
            )
        return domain, self._product(places)
