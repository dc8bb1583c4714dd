"""Taking a term as the kind that its place needs, or saying why it is not one."""

from __future__ import annotations

from chanalg.common.errors import InputError
from chanalg.extension.definitions import Measure, Parameter
from chanalg.language.printer import quote
from chanalg.language.terms import Term, each, fail, runs_over_lists, spread, together, unpinned
from chanalg.language.tree import Tree

CHANNELS = ("channel", "weighted")
_DATA = {
    "numbers": ("a list of numbers", ("list",), "[0.25, 0.75]"),
    "table": ("a table", ("table",), "trajectory(f, 10)"),
    "text": ("a text in quotes", ("text",), '"channel.json"'),
    "data": ("a list of rows or a file's name", ("list", "text"), '[[0.9, 0.1], [0.2, 0.8]] or "rows.csv"'),
}


def describe(term: Term) -> str:
    if term.kind in CHANNELS:
        return "a map" if any(variable.kind == "channel" for variable in term.free) else "a channel"
    return {"law": "an offspring law", "map": "a system", "text": "a text in quotes"}.get(
        term.kind, f"a {term.kind}"
    )


def mismatch(wanted: str, term: Term, tree: Tree, hint: str) -> InputError:
    if term.op == "definition":
        hint = f"give its arguments: {getattr(term.data, 'usage', None) or f'{term.data}(x)'}"
    elif term.kind == "function":
        hint = f"apply it: {quote(tree, True)}(…)"
    return fail(f"{wanted} is needed here, but this is {describe(term)}", tree, hint)


def settled(term: Term) -> Term:
    """The term as a finished value: weights, if it has any, must now sum to 1."""
    if term.kind != "weighted":
        return term
    return Term("mix", "channel", term.tree, term.args, False, term.places)


def as_channel(term: Term, tree: Tree) -> Term:
    if term.kind in CHANNELS:
        return settled(term)
    if term.op == "zero":
        return Term("trivial", "channel", tree)
    hint = {
        "tuple": f"take one member, such as {quote(tree, True)}[0], or bind them all with A, B = …",
        "law": f"an offspring law is an exponent: A^★{quote(tree, True)}",
        "text": f"read a file with Matrix({quote(tree)}) or load({quote(tree)})",
        "list": f"write Matrix({quote(tree)})",
    }.get(term.kind, "write a channel such as Potts(0.5) or EC(0.5)")
    raise mismatch("a channel", term, tree, hint)


def as_channels(term: Term, size: int, tree: Tree) -> Term:
    """A channel for each member of a system."""
    if term.kind not in ("tuple", "list") or term.op not in ("tuple", "list"):
        raise mismatch(f"a tuple of {size} channels", term, tree, "write one for each member: (A, B)")
    if len(term.args) != size:
        message = f"this system has {size} members, but here are {len(term.args)} channels"
        raise fail(message, tree, "give one for each member")
    items = (item.args[0] if item.op == "real" else item for item in term.args)  # [0, 0] is a list
    return together(map(as_channel, items, term.places), term.tree)


def as_number(term: Term, tree: Tree, name: str = "x") -> Term:
    """`name` heads the column of a list that stands for the number."""
    if term.kind == "number":
        return term
    if term.kind == "list":
        return each(term, tree, name)
    hint = {
        "a map": f"take a measure of its limit, such as C(fix({quote(tree)}))",
        "a tuple": f"take one member, such as {quote(tree, True)}[0]",
        "a channel": f"take a measure of it, such as C({quote(tree)})",
    }.get(describe(term), "write a number such as 0.5")
    raise mismatch("a number", term, tree, hint)


def as_real(term: Term, tree: Tree) -> Term:
    """A number that is a parameter of something else."""
    return Term("real", "number", tree, (as_number(term, tree),), None, (tree,))


def gathered(term: Term, tree: Tree) -> Term:
    """Where a plain list is needed, a number that runs over lists is the list of its values.

    A list among numbers, as p may be in [p, 1 − p], stands for a number.
    """
    if term.op == "list" and any(item.kind == "number" for item in term.args):
        items = zip(term.args, term.places, strict=True)
        return term.on(tuple(as_real(item, at) if item.kind == "list" else item for item, at in items))
    return spread(as_real(term, tree), tree) if term.kind == "number" and runs_over_lists(term) else term


def as_law(term: Term, tree: Tree) -> Term:
    if term.kind in ("number", "list"):
        return Term("count", "law", tree, (as_real(term, tree),), None, (tree,))
    if term.kind != "law":
        raise mismatch("a count or an offspring law", term, tree, "write a whole number, or a law: Pois(4)")
    return term


def has_rows(term: Term) -> bool:
    term = unpinned(term)
    is_nested = term.op == "list" and any(item.kind == "list" for item in term.args)
    return is_nested or getattr(term.data, "ndim", 1) > 1


def convert(parameter: Parameter, term: Term, tree: Tree) -> Term:
    """An argument as its parameter's type. A list may give all the numbers of a variadic parameter."""
    match parameter.type:
        case "channel":
            return as_channel(term, tree)
        case "kernel":
            is_number = term.kind in ("number", "list")
            return (
                as_real(as_number(term, tree, parameter.name), tree) if is_number else as_channel(term, tree)
            )
        case "measure":
            if not (isinstance(term.data, Measure) and len(term.data.parameters or ()) == 1):
                raise fail("the name of a measure is needed here", tree, "write, for example, C or chi2")
            return Term("constant", "measure", tree, (), term.data)
        case "law":
            return as_law(term, tree)
        case "number" | "integer":
            whole = parameter.variadic and term.kind == "list"
            return term if whole else as_real(as_number(term, tree, parameter.name), tree)
        case "numbers":
            term = gathered(term, tree)
    wanted, kinds, example = _DATA[parameter.type]
    if term.kind not in kinds:
        raise mismatch(wanted, term, tree, f"write, for example, {example}")
    return term
