"""From a syntax tree to a typed term: scope, calls, and the application of functions and maps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from chanalg.definitions import Definition, Order, Parameter
from chanalg.errors import LimitError
from chanalg.language import operators, signatures
from chanalg.language.mistakes import nearest
from chanalg.language.operators import CHANNELS, as_channel, as_law, as_number, as_real, mismatch, settled
from chanalg.language.parser import parse_expression
from chanalg.language.printer import place, quote
from chanalg.language.spelling import WORDS
from chanalg.language.terms import FREE_M, Call, Term, describe, fail, variable, walk
from chanalg.language.tree import COMPARISONS, FUNCTIONS, POWERS, PRODUCTS, SUMS, Steps, Tree
from chanalg.registry import registry
from chanalg.settings import MAX_NESTING

_EXPANSION = 100_000  # the steps that applying functions and maps may take, beyond ten for each character


class Scope:
    """The parameters in force, M among them, and the top-level names, which are macros over M."""

    __slots__ = ("bindings", "in_default", "known", "local")

    def __init__(
        self, bindings: Mapping[str, Term], local: dict[str, Term], in_default: bool = False
    ) -> None:
        self.bindings, self.local, self.in_default = bindings, local, in_default
        self.known: dict[Tree | str, Term] = {}

    def with_m(self, channel: Term) -> Scope:
        return Scope(self.bindings, self.local | {"M": channel}, self.in_default)


class Checker:
    """Checks the trees of one text. Its methods are run by `drive`."""

    def __init__(self, length: int = 0) -> None:
        self.allowance, self.depth = _EXPANSION + 10 * length, 0

    def term(self, tree: Tree, scope: Scope) -> Steps[Term] | Term:
        tree = tree.bare
        if self.depth:
            self._spend(tree)
        match tree.op:
            case "number":
                is_zero = not tree.value and (tree.span is None or len(tree.span.text) == 1)
                return Term("zero" if is_zero else "constant", "number", tree, (), tree.value)
            case "name":
                return self._name(tree, scope)
            case "text":
                return Term("constant", "text", tree, (), tree.value)
            case "object":
                return tree.value.term(tree, scope.local["M"])
        return self._compound(tree, scope) if tree.span else self._shared(tree, scope)

    def _shared(self, tree: Tree, scope: Scope) -> Steps[Term]:
        """Python can use one tree many times."""
        if tree not in scope.known:
            scope.known[tree] = yield self._compound(tree, scope)
        return scope.known[tree]

    def _compound(self, tree: Tree, scope: Scope) -> Steps[Term]:
        op = tree.op
        if op == "call":
            return (yield self._call(tree, scope))
        if op in SUMS or op in PRODUCTS:
            links = []
            for joint, operand in tree.chain(SUMS if op in SUMS else PRODUCTS):
                links.append((joint, operand, (yield self.term(operand, scope))))
            return (operators.add if op in SUMS else operators.multiply)(tree, links)
        if op == "function":
            return (yield self._closure(tree, scope))
        if op == "binding":
            raise fail("a keyword cannot stand here", tree, f"remove {tree.value}=")
        if op == "restrict":
            return (yield self._invoke(registry().get("restrict", Definition), tree, tree.args, scope))
        if op == "∘":
            operators.check_composition(tree)
        terms = []
        for operand in tree.args:
            terms.append((yield self.term(operand, scope)))
            if op in POWERS and len(terms) == 1:
                operators.check_tower(tree, terms[0])
        if op == "∘":
            return operators.compose(tree, *terms)
        if op in POWERS:
            return operators.power(tree, *terms)
        if op in COMPARISONS:
            return (yield self._compare(tree, terms, scope))
        if op == "negate":
            return operators.arithmetic("neg", tree, as_number(terms[0], tree.args[0]))
        items = (
            t if t.kind == "list" else as_real(t, item) for t, item in zip(terms, tree.args, strict=True)
        )
        return Term("list", "list", tree, tuple(items))

    def _spend(self, tree: Tree) -> None:
        self.allowance -= 1
        if self.allowance < 0:
            hint = "repeat a map with iterate(f, n)"
            raise LimitError("applying these functions makes too large an expression", place(tree), hint)

    def substitute(self, root: Term, parameter: Term, value: Term, tree: Tree) -> Term:
        if value is parameter or parameter not in root.free:
            return root
        replaced = {parameter: value}
        for term in walk(root, lambda term: parameter in term.free and term is not parameter):
            self._spend(tree)
            replaced[term] = term.on(tuple(replaced.get(arg, arg) for arg in term.args))
        return replaced[root]

    def _bound(self, name: str, tree: Tree, scope: Scope) -> Term | None:
        found = scope.local.get(name) or scope.known.get(name)
        if found is None and (macro := scope.bindings.get(name)):
            found = scope.known[name] = self.substitute(macro, FREE_M, scope.local["M"], tree)
        return found

    def _name(self, tree: Tree, scope: Scope) -> Steps[Term] | Term:
        name = tree.value
        if found := self._bound(name, tree, scope):
            return found
        definition = registry().definitions.get(WORDS.get(name, name))
        if definition and definition.in_language:
            if definition.parameters is None:
                return self._invoke(definition, tree, (), scope)
            return Term("definition", "function", tree, (), definition)
        if name in FUNCTIONS:
            return Term("definition", "function", tree, (), name)
        if name == "q":
            return Term("q", "number", tree)
        if call := signatures.subscripted(tree):
            if call.args[1].op == "number" or self._bound(call.args[1].value, tree, scope):
                return self.term(call, scope)
            tree = call.args[1]
        raise _unknown(tree, [*scope.local, *scope.bindings])

    def _closure(self, tree: Tree, scope: Scope) -> Steps[Term]:
        signatures.check_name(tree.value, tree, ("q",))
        captured = {"M": scope.local["M"]}
        for name, use in tree.names().items():
            call = None if self._bound(name, use, scope) else signatures.subscripted(use)
            name = call.args[1].value if call and call.args[1].op == "name" else name
            if found := self._bound(name, use, scope):
                captured[name] = found
            elif not call:
                yield self._name(use, scope)
        return Term("closure", "function", tree, tuple(captured.values()), tuple(captured))

    def _apply(self, function: Term, argument: Term, where: Tree, tree: Tree, scope: Scope) -> Steps[Term]:
        if function.op == "python":
            return (yield self.term(function.data.apply(argument, where), scope))
        if function.data in FUNCTIONS:
            return operators.arithmetic(function.data, tree, as_number(argument, where))
        if function.op == "definition":
            inner = Scope({}, {"M": scope.local["M"], "%": argument})
            return (yield self._invoke(function.data, tree, [Tree("name", (), "%", where.span)], inner))
        self.depth += 1
        if self.depth > MAX_NESTING:
            message = f"functions are applied inside one another more than the limit of {MAX_NESTING} deep"
            raise LimitError(message, place(tree), "repeat a map with iterate(f, n) or fix(f)")
        local = dict(zip(function.data, function.args, strict=True))
        if function.tree.value == "M":
            argument = as_channel(argument, where)
            local = {
                n: self.substitute(t, local["M"], argument, tree) if local["M"].op == "variable" else t
                for n, t in local.items()
            }
        result = yield self.term(
            function.tree.args[0], Scope({}, local | {function.tree.value: settled(argument)})
        )
        self.depth -= 1
        return result

    def _call(self, tree: Tree, scope: Scope) -> Steps[Term]:
        callee, *arguments = tree.args
        name = callee.bare.value if callee.bare.op == "name" else None
        definition = registry().definitions.get(name or "")
        if name and definition and definition.in_language:
            bound = self._bound(name, callee, scope)  # C = EC(0.5) does not hide the measure in C(C)
            if not bound or not (bound.kind == "function" or (bound.kind == "channel" and bound.free)):
                return (yield self._invoke(definition, tree, arguments, scope))
        parameter, function = yield self._open(callee, scope)
        if function.op == "definition" and isinstance(function.data, Definition):
            return (yield self._invoke(function.data, tree, arguments, scope))
        if function.kind != "function" and parameter not in function.free:
            hint = (
                "to multiply, write · or *" if function.kind == "number" else "combine channels with ★ or ∘"
            )
            raise fail(
                f"only a function or a map can be applied, but this is {describe(function)}", callee, hint
            )
        if len(arguments) != 1:
            message = f"{describe(function)} takes one argument, not {len(arguments)}"
            raise fail(
                message, tree, f"write {quote(callee, True)}({'x' if function.kind == 'function' else 'A'})"
            )
        argument = yield self.term(arguments[0], scope)
        if function.kind == "function":
            return (yield self._apply(function, argument, arguments[0], tree, scope))
        return self.substitute(function, parameter, as_channel(argument, arguments[0]), tree)

    def _open(self, tree: Tree, scope: Scope) -> Steps[tuple[Term, Term]]:
        """A new variable, and the tree read with M standing for it. A function keeps the outer M."""
        outer, parameter = scope.local["M"], variable("channel", tree)
        body = settled((yield self.term(tree, scope.with_m(parameter))))
        if body.kind == "function":
            return parameter, self.substitute(body, parameter, outer, tree)
        if tree.bare.op == "name" and outer.op == "variable":  # a map that was passed to a function
            body = self.substitute(body, outer, parameter, tree)
        return parameter, body

    def as_map(self, tree: Tree, scope: Scope) -> Steps[Term]:
        parameter, body = yield self._open(tree, scope)
        if body.op in ("closure", "python"):
            body = yield self._apply(body, parameter, tree, tree, scope)
        if body.kind not in CHANNELS and body.op != "zero":
            raise mismatch("a map", body, tree, "write an expression in M, such as (M ∘ Potts(0.5))^★3")
        return Term("map", "map", tree, (parameter, as_channel(body, tree)), None, (tree, tree))

    def _as_family(self, tree: Tree, scope: Scope) -> Steps[Term]:
        channel, number = variable("channel", tree), variable("number", tree)
        scope = scope.with_m(channel)
        function = yield self.term(tree, scope)
        if function.kind != "function":
            raise mismatch("a function of a number", function, tree, f"name its parameter: x ↦ {quote(tree)}")
        body = settled((yield self._apply(function, number, tree, tree, scope)))
        name = function.tree.value if function.op == "closure" else "x"
        if number not in body.free:
            raise fail(
                f"the parameter {name} is never used", tree, f"put {name} in place of the number to vary"
            )
        if body.kind == "channel" and channel in body.free:
            body = Term("map", "map", tree, (channel, body), None, (tree, tree))
        elif body.kind not in ("channel", "number", "verdict"):
            raise fail(f"this function must give a map, a verdict or a number, not {describe(body)}", tree)
        return Term("family", "family", tree, (number, body), name, (tree, tree))

    def _compare(self, tree: Tree, terms: Sequence[Term], scope: Scope) -> Steps[Term]:
        if not any(term.kind in CHANNELS for term in terms):
            return Term("compare", "verdict", tree, tuple(map(as_number, terms, tree.args)), tree.op)
        for term, side in zip(terms, tree.args, strict=True):
            if term.kind == "number" and term.op != "zero":
                hint = f"compare a measure of the channel, such as C(A) {tree.op} {quote(side)}"
                raise fail("a channel cannot be compared with a number", side, hint)
        orders = {order.symbol: order for order in registry().all(Order)}
        swap = tree.op == "≥" and "≥" not in orders
        order = orders.get("≤" if swap else tree.op)
        if order is None:
            raise fail(f"channels cannot be compared with {tree.op}", tree, "write ≤, ≥, ≡ or ≈")
        sides = [
            Tree("name", (), f"%{i}", place(side) if side.span else None) for i, side in enumerate(tree.args)
        ]
        inner = Scope({}, {"M": scope.local["M"], "%0": terms[0], "%1": terms[1]})
        call = yield self._invoke(order, tree, sides[::-1] if swap else sides, inner)
        call.places = (*(tree.args[::-1] if swap else tree.args), *call.places[2:])
        return call

    def _invoke(
        self, definition: Definition, tree: Tree, arguments: Sequence[Tree], scope: Scope
    ) -> Steps[Term]:
        terms: list[Term] = []
        types, places = [], []
        for parameter, argument in signatures.match(definition, tree, arguments):
            if parameter.name == "M":
                terms.append(scope.local["M"])
            elif argument is not None:
                terms.append((yield self._argument(parameter, argument, scope)))
            elif parameter.default == "None":
                terms.append(Term("constant", "nothing", tree))
            else:
                default = parse_expression(parameter.default or "")
                terms.append(
                    (yield self._argument(parameter, default, Scope({}, {"M": scope.local["M"]}, True)))
                )
            types.append("*" + parameter.type if parameter.variadic else parameter.type)
            places.append(argument or tree)
        kind = "channel" if definition.returns == "map" else definition.returns
        call = Call(definition, tuple(types), scope.in_default)
        return Term("call", kind, tree, tuple(terms), call, tuple(places))

    def _argument(self, parameter: Parameter, tree: Tree, scope: Scope) -> Steps[Term]:
        if parameter.type in ("map", "function"):
            return (yield (self.as_map if parameter.type == "map" else self._as_family)(tree, scope))
        term = yield self.term(tree, scope)
        if parameter.type in _CONVERSIONS and not (parameter.variadic and term.kind == "list"):
            return _CONVERSIONS[parameter.type](term, tree)
        wanted, kinds, example = _DATA.get(parameter.type, _DATA["numbers"])
        if term.kind not in kinds:
            raise mismatch(wanted, term, tree, f"write, for example, {example}")
        return term


_CONVERSIONS: dict[str, Any] = {"number": as_real, "integer": as_real, "law": as_law, "channel": as_channel}
_DATA = {
    "numbers": ("a list of numbers", ("list",), "[0.25, 0.75]"),
    "text": ("a text in quotes", ("text",), '"channel.json"'),
    "data": ("a list of rows or a file's name", ("list", "text"), '[[0.9, 0.1], [0.2, 0.8]] or "rows.csv"'),
}


def _unknown(tree: Tree, bound: Sequence[str]) -> Exception:
    name = tree.value
    if name == "R":
        return fail("R is reserved for restriction", tree, "write A^R for A on two inputs")
    if name == "_":
        return fail("_ is the last value, and there is none yet", tree, "evaluate something first")
    defined = [known for known, definition in registry().definitions.items() if definition.in_language]
    near = nearest(name, [*defined, *FUNCTIONS, *(known for known in bound if known[0] != "%")])
    give = f"give it a value first: {name[:50]} = …"
    hint = f"did you mean {near}? If not, {give}" if near else give
    return fail(f"the name {name[:50]} is not known", tree, hint)
