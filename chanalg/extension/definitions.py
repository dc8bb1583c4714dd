"""What a plugin may add. Each class is also a decorator: `@Measure.define("Pe(A: channel)", …)`.

A signature is written `Name(parameter: type = default, …) -> type`, with defaults in the language itself.
A name without brackets takes no arguments, and `*parameter` takes all that remain. A parameter named M is
never typed: it receives the M in scope. The function receives, for each type:

    number    a Fraction, or a float if it is irrational      integer   an int
    numbers   a tuple of numbers                              text      a str
    data      a text, or tuples of numbers, or an array       law       a Law
    channel   a Node                                          map       a Node of kind "map"
    kernel    a Node, or a number that stands for Potts(λ)
    function  a callable from a number to a Node: a map, a verdict or a number
    measure   a Measure, which is given by its bare name
    table     a Node that evaluates to a Table
    formula   a callable from posteriors, as rows, to their values

A function refuses a value by raising ArgumentError with the argument's position.
"""

from __future__ import annotations

import copy
import functools
import inspect
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from chanalg.common.errors import PluginError

PARAMETER_TYPES = (
    "number",
    "integer",
    "numbers",
    "text",
    "data",
    "law",
    "channel",
    "kernel",
    "map",
    "function",
    "formula",
    "table",
    "measure",
)
RESULT_TYPES = ("number", "numbers", "law", "channel", "map", "system", "verdict", "table")

_SIGNATURE = re.compile(r"(\w+)(?:\((.*)\))?(?: -> (\w+))?")
_PARAMETER = re.compile(r"(\*?)(\w+): (\w+)(?: = (.+))?")


_namesakes: dict[str, dict[Any, str]] = {}


def namesake(name: str, thing: Any) -> str:
    """A suffix that tells things of one name apart. The first has none, so keys agree between processes."""
    seen = _namesakes.setdefault(name, {})
    return seen.setdefault(thing, f"#{id(thing):x}" if seen else "")  # `seen` keeps the id from being reused


class Parameter(NamedTuple):
    name: str
    type: str
    default: str | None
    variadic: bool


class Definition:
    """A name that a plugin adds. `parameters` is None for a name that is written without brackets."""

    category: ClassVar[str]
    in_language: ClassVar[bool] = True
    returns: str = ""
    symbol: str | None = None  # a symbol of the language that also calls it
    adopted_from: str | None = None  # the plugin that defined it before, which saved files may name

    def __init__(self, signature: str, function: Callable[..., Any], **traits: Any) -> None:
        whole = _SIGNATURE.fullmatch(signature)
        if not whole:
            raise PluginError(f"cannot read the signature {signature!r}")
        self.name: str = whole[1]
        self.parameters = None if whole[2] is None else _parameters(whole[2])
        self.returns = whole[3] or self.returns
        if self.in_language and self.returns not in RESULT_TYPES:
            raise PluginError(f"{self.name} must end in -> and one of {', '.join(RESULT_TYPES)}")
        self.function = function
        self.original: Definition = self  # what was defined, where this is a variant of it
        self.help = inspect.cleandoc(function.__doc__ or "")
        for trait, value in traits.items():
            if not hasattr(type(self), trait):
                raise PluginError(f"{self.name}: a {self.category} has no trait {trait!r}")
            setattr(self, trait, value)
        self._check_signature(self.parameters or ())

    def _check_signature(self, parameters: tuple[Parameter, ...]) -> None:
        """Raise PluginError unless this category of definition can take these parameters."""

    def variant(self, **changes: Any) -> Self:
        """A copy with some attributes changed."""
        changed = copy.copy(self)
        vars(changed).update(changes)
        return changed

    @classmethod
    def define(cls, signature: str, **traits: Any) -> Callable[[Callable[..., Any]], Self]:
        return lambda function: cls(signature, function, **traits)

    @property
    def usage(self) -> str:
        """The call as a user writes it."""
        if self.parameters is None:
            return self.name
        shown = [
            p.name + ("…" if p.variadic else f"={p.default}" if p.default else "")
            for p in self.parameters
            if p.name != "M"
        ]
        return f"{self.name}({', '.join(shown)})"

    @property
    def summary(self) -> str:
        """The first paragraph of its help, on one line."""
        return " ".join(self.help.partition("\n\n")[0].split())

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        """Equal only for the same definition, so that two of one name never share a cached result."""
        return self.name + namesake(self.name, self.original)


def _parameters(text: str) -> tuple[Parameter, ...]:
    parameters = []
    for part in re.split(r", (?=\*?\w+: )", text) if text else ():
        match = _PARAMETER.fullmatch(part)
        if not match or match[3] not in PARAMETER_TYPES:
            raise PluginError(
                f"write the parameter {part!r} as name: type, one of {', '.join(PARAMETER_TYPES)}"
            )
        parameters.append(Parameter(match[2], match[3], match[4], bool(match[1])))
    return tuple(parameters)


class ChannelFamily(Definition):
    """function(q, *arguments) gives Atoms, a Kernel, a Continuous channel, or a Node.

    If `fixes_q`, the arguments decide the alphabet and q is passed as None.
    """

    category, returns = "channel", "channel"
    fixes_q: bool = False


class OffspringFamily(Definition):
    """function(*arguments) gives a Law."""

    category, returns = "offspring law", "law"


class Operator(Definition):
    """A map of one posterior, or of a pair, to weighted posteriors. Its channels come first in the signature.

    function(*posteriors, *arguments) takes arrays of shape (n, q), one for each channel, and gives
    (factors, posteriors) of shapes (n, b) and (n, b, q'): a row's weight times each factor goes to that
    posterior. Rows may hold Fractions. For symmetric channels the engine supplies the permutations.
    """

    category, returns = "operator", "channel"
    alphabet: Callable[..., int] | None = None  # (q, *arguments) ↦ q', checking the arguments; None keeps q
    # (q, *arguments) ↦ the sizes of the runs of inputs whose order does not matter, which saves permutations
    blocks: Callable[..., tuple[int, ...]] | None = None
    commutes_with_star: bool = False  # it takes one channel, and its image of A ★ B is the ★ of the images
    monotone: bool = False  # it preserves degradation, so bounds pass through it
    symmetric_only: bool = False  # it has no single meaning for an asymmetric channel

    def _check_signature(self, parameters: tuple[Parameter, ...]) -> None:
        types = [parameter.type for parameter in parameters]
        channels = types.count("channel")
        if not channels or "map" in types or types[:channels] != ["channel"] * channels:
            raise PluginError(f"the operator {self.name} must take its channels first, and no map")


class Measure(Definition):
    """function(π, *arguments) of an array of shape (n, q); the measure is its average over the posteriors.

    Numbers arrive as floats, unless π holds Fractions. A trait that depends on the arguments may be a
    function of them. Under a prior, π is the posterior under it, and if the measure `uses_prior` it is also
    given as the keyword `prior`, an array.
    """

    category, returns = "measure", "number"
    direction: int = 0  # +1 if convex (degrading lowers it), −1 if concave, 0 if neither
    smooth: bool = True  # false if it has a kink
    conical: bool = False  # it is linear along each ray from the uniform posterior
    rational: bool = False  # it maps Fractions to Fractions
    under_star: str | None = None  # "additive" or "multiplicative"
    complement: Callable[..., Any] | None = None  # 1 − function without cancellation, if multiplicative
    unit: str | None = None  # "nats" converts under --bits
    infinite_at_zeros: bool = False  # it is +∞ as soon as a posterior of positive weight has a zero
    symmetric_only: bool = False  # it has no single meaning for an asymmetric channel with q > 2
    reported: bool = False  # it is shown in every report of a channel
    tuned: bool = False  # the lattice's resolutions were balanced on it, so it needs no further checks
    rigorous: bool = False  # its rounding is as small as a proved bound needs (docs/bounds.md, Lemma 8)
    finite: bool = True  # it has a real value, and no pole, wherever π has no zero
    uses_prior: bool = False
    symmetric: bool = True  # it does not depend on the order of the entries of π

    def _check_signature(self, parameters: tuple[Parameter, ...]) -> None:
        carriers = [parameter for parameter in parameters if parameter.type in ("channel", "map")]
        if [(parameter.type, parameter.variadic) for parameter in carriers] != [("channel", False)]:
            raise PluginError(f"the measure {self.name} must take exactly one channel")
        if self.reported and len(parameters) > 1:
            raise PluginError(f"{self.name} cannot be in every report, since it needs an argument")

    @functools.lru_cache(64)  # noqa: B019 (a few small definitions may be kept alive)
    def extremes(self, q: int) -> tuple[float, float]:
        """Its values at Trivial and at Id. The second may be infinite or undefined."""
        with np.errstate(all="ignore"):
            values = self.function(np.vstack([np.full(q, 1 / q), np.eye(1 if self.symmetric else q, q)]))
            return float(values[0]), float(values[1:].mean())

    def given(self, *arguments: Any) -> Measure:
        """The measure at these arguments, whose function takes π alone. Engines see only such measures."""
        if not arguments:
            return self
        floats = _as_floats(arguments)

        def of_posteriors(function: Callable[..., Any]) -> Callable[..., Any]:
            return lambda rows, **prior: function(
                rows, *(arguments if rows.dtype == object else floats), **prior
            )

        traits = {name: getattr(self, name) for name in _TRAITS_OF_ARGUMENTS}
        return self.variant(
            function=of_posteriors(self.function),
            complement=self.complement and of_posteriors(self.complement),
            **{name: trait(*arguments) for name, trait in traits.items() if callable(trait)},
        )


_TRAITS_OF_ARGUMENTS = (
    "direction",
    "smooth",
    "conical",
    "rational",
    "under_star",
    "unit",
    "infinite_at_zeros",
    "symmetric",
    "finite",
)


def _as_floats(value: Any) -> Any:
    """One Fraction would turn a whole array of floats into objects, which NumPy's functions refuse."""
    if isinstance(value, tuple):
        return tuple(map(_as_floats, value))
    return float(value) if isinstance(value, Fraction) else value


class Macro(Definition):
    """function(q, *arguments) gives a Node built from other nodes. For `-> map`, an expression in M.

    For `-> system` it gives a whole Map, and for `-> numbers` a Constant that holds a tuple.
    """

    category = "construction"
    rows_are_inputs: bool = False  # its first argument is a table, and the number of its rows is q


class Query(Definition):
    """function(evaluator, q, *arguments) gives a Number, a Verdict or a Table."""

    category = "function"


class Order(Query):
    """A comparison of two channels. Its `symbol`, one of ≤ ≥ ≡ ≈, also calls it."""

    category, returns = "order", "verdict"


class Solver(Definition):
    """function(iteration) finds the limit of an Iteration and gives a Solution, or raises NotConverged."""

    category, in_language = "solver", False
