"""Matching the arguments of a call to a definition's parameters."""

from __future__ import annotations

from collections.abc import Sequence

from chanalg.extension.definitions import Definition, Parameter
from chanalg.language.names import nearest
from chanalg.language.spelling import LATEX_SYMBOLS
from chanalg.language.terms import fail
from chanalg.language.tree import Tree

IMPLICIT_M = Parameter("M", "implicit", "M", False)  # for a map whose signature leaves M out


def match(
    definition: Definition, call: Tree, arguments: Sequence[Tree]
) -> list[tuple[Parameter, Tree | None]]:
    """Each parameter with its argument, or with None for its default. A variadic one comes once for each."""
    name = definition.name
    implicit: list[tuple[Parameter, Tree | None]] = []
    if definition.returns == "map" and all(
        parameter.name != "M" for parameter in definition.parameters or ()
    ):
        implicit.append((IMPLICIT_M, None))
    if definition.parameters is None:
        if call.op == "call":
            raise fail(f"{name} takes no arguments", call, f"write {name} without brackets; set q with q = …")
        return implicit
    parameters = [parameter for parameter in definition.parameters if parameter.name != "M"]
    given: dict[str, list[Tree]] = {}
    position, by_keyword = 0, False
    for argument in arguments:
        if argument.op == "binding":
            keyword, by_keyword = _keyword(definition, parameters, argument), True
            if keyword in given:
                raise fail(f"{name} is given {keyword} twice", argument, f"write {definition.usage}")
            given[keyword] = [argument.args[0]]
        elif by_keyword:
            raise fail(
                "an argument without a name follows a named one", argument, f"write {definition.usage}"
            )
        elif position < len(parameters):
            given.setdefault(parameters[position].name, []).append(argument)
            position += not parameters[position].variadic
        else:
            raise fail(f"{name} is given too many arguments", argument, f"write {definition.usage}")
    matched: list[tuple[Parameter, Tree | None]] = []
    for parameter in definition.parameters:
        if parameter.name in given:
            matched += [(parameter, argument) for argument in given[parameter.name]]
        elif parameter.default or parameter.name == "M":
            matched.append((parameter, None))
        else:
            raise fail(f"{name} needs its argument {parameter.name}", call, f"write {definition.usage}")
    return matched + implicit


def _keyword(definition: Definition, parameters: Sequence[Parameter], argument: Tree) -> str:
    """A Greek parameter may be named in English: lambda=0.5."""
    names = [parameter.name for parameter in parameters]
    for keyword in argument.value, LATEX_SYMBOLS.get(f"\\{argument.value}"):
        if keyword in names:
            return keyword
    near = nearest(argument.value, names)
    hint = f"did you mean {near}? Write {definition.usage}" if near else f"write {definition.usage}"
    raise fail(f"{definition.name} has no parameter {argument.value[:50]}", argument, hint)
