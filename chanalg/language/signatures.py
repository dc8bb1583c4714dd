"""Matching the arguments of a call to a definition's parameters."""

from __future__ import annotations

from collections.abc import Sequence

from chanalg.common.errors import InputError
from chanalg.extension.definitions import Definition, Measure, Parameter, Query
from chanalg.language.names import nearest
from chanalg.language.spelling import LATEX_SYMBOLS
from chanalg.language.terms import fail
from chanalg.language.tree import Tree

Matched = list[tuple[Parameter, Tree | None]]
IMPLICIT_M = Parameter("M", "implicit", "M", False)  # for a map whose signature leaves M out


def without_prior(definition: Definition, arguments: Sequence[Tree]) -> tuple[list[Tree], Tree | None]:
    """The other arguments, and the keyword prior, which any measure or question takes for itself alone."""
    names = [parameter.name for parameter in definition.parameters or ()]
    if not isinstance(definition, Measure | Query) or "prior" in names:
        return list(arguments), None
    priors = [given for given in arguments if (given.op, given.value) == ("binding", "prior")]
    if len(priors) > 1:
        raise fail(f"{definition.name} is given prior twice", priors[1], "remove one")
    return [given for given in arguments if given not in priors], next(iter(priors), None)


def match(definition: Definition, call: Tree, arguments: Sequence[Tree]) -> Matched:
    """Each parameter with its argument, or with None for its default. A variadic one comes once for each."""
    name, parameters = definition.name, definition.parameters or ()
    if definition.parameters is None and call.op == "call":
        raise fail(f"{name} takes no arguments", call, f"write {name} without brackets; set q with q = …")
    typed = [parameter for parameter in parameters if parameter.name != "M"]
    given = _by_name(definition, typed, arguments)
    for parameter in typed:
        if parameter.name not in given and not parameter.default:
            raise fail(f"{name} needs its argument {parameter.name}", call, f"write {definition.usage}")
    if definition.returns == "map" and len(typed) == len(parameters):
        parameters = (*parameters, IMPLICIT_M)
    return [(parameter, tree) for parameter in parameters for tree in given.get(parameter.name, [None])]


def _by_name(
    definition: Definition, parameters: Sequence[Parameter], arguments: Sequence[Tree]
) -> dict[str, list[Tree | None]]:
    given: dict[str, list[Tree | None]] = {}
    position, by_keyword = 0, False

    def refusal(message: str) -> InputError:
        return fail(message, argument, f"write {definition.usage}")

    for argument in arguments:
        if argument.op == "binding":
            keyword, by_keyword = _keyword(definition, parameters, argument), True
            if keyword in given:
                raise refusal(f"{definition.name} is given {keyword} twice")
            given[keyword] = [argument.args[0]]
        elif by_keyword:
            raise refusal("an argument without a name follows a named one")
        elif position < len(parameters):
            given.setdefault(parameters[position].name, []).append(argument)
            position += not parameters[position].variadic
        else:
            raise refusal(f"{definition.name} is given too many arguments")
    return given


def _keyword(definition: Definition, parameters: Sequence[Parameter], argument: Tree) -> str:
    """A Greek parameter may be named in English: lambda=0.5."""
    names = [parameter.name for parameter in parameters]
    for keyword in argument.value, LATEX_SYMBOLS.get(f"\\{argument.value}"):
        if keyword in names:
            return keyword
    near = nearest(argument.value, names)
    hint = f"did you mean {near}? Write {definition.usage}" if near else f"write {definition.usage}"
    raise fail(f"{definition.name} has no parameter {argument.value[:50]}", argument, hint)
