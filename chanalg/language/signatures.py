"""Matching the arguments of a call to a definition's parameters."""

from __future__ import annotations

from collections.abc import Container, Sequence
from fractions import Fraction

from chanalg.definitions import Definition, Parameter
from chanalg.language.mistakes import nearest
from chanalg.language.spelling import LATEX_SYMBOLS, WORDS
from chanalg.language.terms import fail
from chanalg.language.tree import FUNCTIONS, Tree
from chanalg.registry import registry


def check_name(name: str, tree: Tree, also_reserved: Container[str] = ()) -> None:
    if name == "R" or name in FUNCTIONS or name in also_reserved:
        raise fail(
            f"{name} is reserved, so it cannot be bound here", tree, f"choose another name, such as {name}1"
        )


def subscripted(tree: Tree) -> Tree | None:
    """The call that a name such as P_λ or EC_ε stands for in the paper."""
    head, _, tail = tree.value.partition("_")
    definition = registry().definitions.get(WORDS.get(f"{head}_", f"{head}_")[:-1])
    if not (tail and definition and definition.parameters) or tree.value in WORDS:
        return None
    if tree.value in registry().definitions:
        return None
    argument = Tree("number", (), Fraction(tail)) if tail in ("0", "1") else Tree("name", (), tail)
    argument.span = tree.span
    return Tree("call", (Tree("name", (), definition.name, tree.span), argument), None, tree.span)


def match(
    definition: Definition, call: Tree, arguments: Sequence[Tree]
) -> list[tuple[Parameter, Tree | None]]:
    """Each parameter with its argument, or with None for its default. A variadic one comes once for each."""
    name = definition.name
    if definition.parameters is None:
        if call.op == "call":
            raise fail(f"{name} takes no arguments", call, f"write {name} without brackets; set q with q = …")
        return []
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
    return matched


def _keyword(definition: Definition, parameters: Sequence[Parameter], argument: Tree) -> str:
    """A Greek parameter may be named in English: lambda=0.5."""
    names = [parameter.name for parameter in parameters]
    for keyword in argument.value, LATEX_SYMBOLS.get(f"\\{argument.value}"):
        if keyword in names:
            return keyword
    near = nearest(argument.value, names)
    hint = f"did you mean {near}? Write {definition.usage}" if near else f"write {definition.usage}"
    raise fail(f"{definition.name} has no parameter {argument.value[:50]}", argument, hint)
