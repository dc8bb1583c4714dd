"""From a syntax tree to a typed term: names are resolved, and functions and maps are applied."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from chanalg.common.errors import LimitError
from chanalg.common.settings import MAX_NESTING
from chanalg.extension.definitions import Definition, Order, Parameter
from chanalg.extension.registry import registry
from chanalg.language import formulas, operators, signatures, tuples
from chanalg.language.kinds import (
    CHANNELS,
    as_channel,
    as_channels,
    as_number,
    as_real,
    convert,
    describe,
    has_rows,
    mismatch,
    settled,
)
from chanalg.language.names import defined, subscripted
from chanalg.language.parser import parse_expression
from chanalg.language.printer import place, quote
from chanalg.language.scope import Scope, check_bindable
from chanalg.language.terms import FREE_M, Call, Term, binder, fail, together, variable, walk
from chanalg.language.tree import (
    COMPARISONS,
    FUNCTIONS,
    PAIRINGS,
    POWERS,
    PRODUCTS,
    SUMS,
    Steps,
    Tree,
    gather,
)
from chanalg.mathematics import balls

_EXPANSION = 30_000  # the steps that applying functions and maps may take, beyond ten for each character
_PRIOR = Parameter("prior", "numbers", None, False)
_KINDS = {"map": "channel", "system": "map", "numbers": "list"}  # of a call, where it is not the result type
_MAP = "write an expression in M, such as (M ∘ Potts(0.5))^★3"


class Checker:
    """Checks the trees of one text of this length. Its generators are run by `drive`."""

    def __init__(self, length: int = 0) -> None:
        self._allowance, self._depth = _EXPANSION + 10 * length, 0

    def term(self, tree: Tree, scope: Scope) -> Steps[Term] | Term:
        if found := scope.known.get(tree):
            return found
        tree = tree.bare
        if self._depth:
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
                return tree.value.term(tree, scope.m)
        return self._compound(tree, scope) if tree.span else self._shared(tree, scope)

    def substitute(self, root: Term, parameter: Term, value: Term, tree: Tree) -> Term:
        if value is parameter or parameter not in root.free:
            return root
        replaced = {parameter: value}
        for term in walk(root, lambda term: parameter in term.free and term is not parameter):
            self._spend(tree)
            replaced[term] = term.on(tuple(replaced.get(arg, arg) for arg in term.args))
        return replaced[root]

    def _terms(self, trees: Sequence[Tree], scope: Scope) -> Steps[list[Term]]:
        return gather(self.term(tree, scope) for tree in trees)

    def _spend(self, tree: Tree) -> None:
        self._allowance -= 1
        if self._allowance < 0:
            hint = "repeat a map with iterate(f, n)"
            raise LimitError("applying these functions makes too large an expression", place(tree), hint)

    def _shared(self, tree: Tree, scope: Scope) -> Steps[Term]:
        """Python can use one tree many times."""
        if tree not in scope.known:
            scope.known[tree] = yield self._compound(tree, scope)
        return scope.known[tree]

    def _compound(self, tree: Tree, scope: Scope) -> Steps[Term]:
        match tree.op:
            case op if op in SUMS:
                return self._run(tree, scope, SUMS, operators.add)
            case op if op in PRODUCTS:
                return self._run(tree, scope, PRODUCTS, operators.multiply)
            case "call":
                return self._call(tree, scope)
            case "function":
                return self._closure(tree, scope)
            case "restrict":
                return self._invoke(_with_symbol("^R", tree), tree, tree.args, scope)
            case "binding":
                raise fail("a keyword cannot stand here", tree, f"remove {tree.value}=")
            case "∘":
                operators.check_composition(tree)
            case "⊗" | "⊞":
                operators.check_pairing(tree)
        return self._operation(tree, scope)

    def _run(
        self, tree: Tree, scope: Scope, level: Sequence[str], join: Callable[[Tree, list[Any]], Term]
    ) -> Steps[Term]:
        """Operands that are joined by operators of one level, as in a + b − c."""
        links = []
        for joint, operand in tree.chain(level):
            links.append((joint, operand, (yield self.term(operand, scope))))
        return join(tree, links)

    def _operation(self, tree: Tree, scope: Scope) -> Steps[Term]:
        """Any other tree, whose operands are read first."""
        terms = yield self._terms(tree.args[:1], scope)
        if tree.op in POWERS:  # before the exponent, whose own mistake would hide this one
            operators.check_tower(tree, terms[0])
        terms += yield self._terms(tree.args[1:], scope)
        match tree.op:
            case "∘":
                return operators.compose(tree, *terms)
            case op if op.lstrip("^") in PAIRINGS:
                known = scope.knowing(dict(zip(tree.args, terms, strict=True)))
                return (yield self._invoke(_with_symbol(op, tree), tree, tree.args, known))
            case op if op in POWERS:
                return operators.power(tree, *terms)
            case op if op in COMPARISONS:
                return (yield self._compare(tree, terms, scope))
            case "negate":
                return operators.arithmetic("neg", tree, as_number(terms[0], tree.args[0]))
            case "index":
                return tuples.index(tree, *terms)
        return tuples.bracketed(tree, terms)

    def _bound(self, name: str, tree: Tree, scope: Scope) -> Term | None:
        found = scope.local.get(name) or scope.known.get(name)
        if found is None and (macro := scope.bindings.get(name)):
            found = scope.known[name] = self.substitute(macro, FREE_M, scope.m, tree)
        return found

    def _name(self, tree: Tree, scope: Scope) -> Steps[Term] | Term:
        name = tree.value
        if found := self._bound(name, tree, scope):
            return found
        if (definition := defined(name, scope.default_of)) and definition.parameters is None:
            return self._invoke(definition, tree, (), scope)
        if definition or name in FUNCTIONS:
            return Term("definition", "function", tree, (), definition or name)
        if name in ("q", "prior"):
            return Term(name, "number" if name == "q" else "list", tree)
        if name == "pi":
            return Term("constant", "number", tree, (), balls.PI)
        call = subscripted(tree)
        if call and (call.args[1].op == "number" or self._bound(call.args[1].value, tree, scope)):
            return self.term(call, scope)
        raise scope.unknown(call.args[1] if call and len(call.args[1].value) == 1 else tree)

    def _closure(self, tree: Tree, scope: Scope) -> Steps[Term]:
        for parameter in tree.value:
            check_bindable(parameter, tree)
        local, macros = {"M": scope.m}, {}
        for name, use in tree.names().items():
            call = None if name in scope.local or name in scope.bindings else subscripted(use)
            name = call.args[1].value if call and call.args[1].op == "name" else name
            if name in scope.local:
                local[name] = scope.local[name]
            elif name in scope.bindings:
                macros[name] = scope.bindings[name]
            elif not call:
                yield self._name(use, scope)  # an unknown name is an error where it is written
        return Term("closure", "function", tree, tuple(local.values()), (tuple(local), macros))

    def _apply(self, function: Term, argument: Term, where: Tree, tree: Tree, scope: Scope) -> Steps[Term]:
        """function(argument), written as `tree`, with the argument written as `where`.

        Several arguments are one tuple.
        """
        if function.op == "native" and argument.kind == "tuple":
            closure = yield self.term(function.data.on_list(len(argument.args)), Scope({}, {"M": scope.m}))
            return (yield from self._apply(closure, argument, where, tree, scope))
        if function.op == "native":
            if argument.kind != "number":
                raise function.data.failure
            return function.data.apply(as_real(argument, where), tree, scope.m)
        if isinstance(function.data, str):
            return operators.function(function.data, tree, [argument], [where])
        if function.op == "definition":
            return (yield self._invoke(function.data, tree, [where], scope.knowing({where: argument})))
        self._depth += 1
        if self._depth > MAX_NESTING:
            message = f"the nesting of function calls is over the limit of {MAX_NESTING}"
            raise LimitError(message, place(tree), "repeat a map with iterate(f, n) or fix(f)")
        (names, macros), parameters = function.data, function.tree.value
        local = dict(zip(names, function.args, strict=True))
        given = argument.args if len(parameters) > 1 and argument.op == "tuple" else (argument,)
        if len(given) != len(parameters):
            hint = f"it is a function of ({', '.join(parameters)})"
            raise fail(f"this function takes {len(parameters)} arguments, not {len(given)}", tree, hint)
        for parameter, value in zip(parameters, given, strict=True):
            local[parameter] = as_channel(value, where) if parameter == "M" else settled(value)
        result = yield self.term(function.tree.args[0], Scope(macros, local))
        self._depth -= 1
        return result

    def _call(self, tree: Tree, scope: Scope) -> Steps[Term]:
        callee, *arguments = tree.args
        parameter, function = yield from self._callee(callee, scope)
        if isinstance(function.data, Definition):
            return (yield from self._invoke(function.data, tree, arguments, scope))
        _check_applicable(function, parameter, tree)
        terms = yield self._terms(arguments, scope)
        if function.op == "definition":
            return operators.function(function.data, tree, terms, arguments)
        if len(terms) > 1:
            return (yield from self._apply(function, together(terms, tree), tree, tree, scope))
        if function.kind == "function":
            return (yield from self._apply(function, terms[0], arguments[0], tree, scope))
        return self.substitute(function, parameter, as_channel(terms[0], arguments[0]), tree)

    def _callee(self, callee: Tree, scope: Scope) -> Steps[tuple[Term, Term]]:
        """The variable that a map's argument replaces, and what is called.

        A binding hides a definition only if it can be applied, so C = EC(0.5) leaves the measure in C(C).
        """
        name = callee.bare.value if callee.bare.op == "name" else ""
        bound = scope.local.get(name) or scope.bindings.get(name)
        if bound and bound.kind == "function":
            return FREE_M, (yield self.term(callee, scope))
        is_map = bound and bound.kind == "channel" and bound.free
        if not is_map and (built_in := _called_by(name, scope.default_of)):
            return FREE_M, Term("definition", "function", callee, (), built_in)
        if bound and name not in scope.local:
            return FREE_M, bound
        return (yield from self._open(callee, scope))

    def _open(self, tree: Tree, scope: Scope) -> Steps[tuple[Term, Term]]:
        """A new variable, and the tree read with M standing for it. A function keeps the outer M."""
        parameter = variable("channel", tree)
        body = settled((yield self.term(tree, scope.with_m(parameter))))
        if body.kind == "function":
            return parameter, self.substitute(body, parameter, scope.m, tree)
        if tree.bare.op == "name" and scope.m.op == "variable":  # a map that was passed to a function
            body = self.substitute(body, scope.m, parameter, tree)
        return parameter, body

    def as_map(self, tree: Tree, scope: Scope, size: int = 0) -> Steps[Term]:
        """`size` is the number of members, if a tuple of starts has told it."""
        parameter, body = yield from self._open(tree, scope)
        return (yield from self._as_map(parameter, body, tree, scope, size))

    def _as_map(self, parameter: Term, body: Term, tree: Tree, scope: Scope, size: int = 0) -> Steps[Term]:
        if body.kind == "map":
            return body
        if body.op in ("closure", "native") and (size := _members(body) or size):
            variables = together((variable("channel", tree) for _ in range(size)), tree)
            images = yield self._apply(body, variables, tree, tree, scope)
            return binder("map", variables, as_channels(images, size, tree), tree)
        if body.kind == "function" and body.op != "definition":
            body = yield self._apply(body, parameter, tree, tree, scope)
        elif parameter not in body.free and not any(term.op == "map" for term in walk(body)):
            if body.kind == "channel":
                raise fail("a map is needed here, but M does not occur in this", tree, _MAP)
            raise mismatch("a map", body, tree, _MAP)
        if body.kind not in CHANNELS and body.op != "zero":
            raise mismatch("a map", body, tree, _MAP)
        return binder("map", parameter, as_channel(body, tree), tree)

    def _as_family(self, tree: Tree, scope: Scope) -> Steps[Term]:
        channel, number = variable("channel", tree), variable("number", tree)
        scope = scope.with_m(channel)
        function = yield self.term(tree, scope)
        if function.kind != "function":
            raise mismatch("a function of a number", function, tree, f"name its parameter: x ↦ {quote(tree)}")
        if function.op == "native":
            return Term("native", "family", tree, (), function.data)
        body = settled((yield self._apply(function, number, tree, tree, scope)))
        if body.op in ("closure", "native"):
            body = yield from self._as_map(channel, body, tree, scope)
        name = function.tree.value[0] if function.op == "closure" else "x"
        if number not in body.free:
            raise fail(f"the parameter {name} is never used", tree, f"put {name} where the number varies")
        if body.kind == "channel" and channel in body.free:
            body = binder("map", channel, body, tree)
        elif body.kind not in ("channel", "map", "number", "verdict"):
            message = f"this function must give a map, a verdict or a number, not {describe(body)}"
            raise fail(message, tree, "write, for example, d ↦ BP(0.5, Pois(d))")
        return binder("family", number, body, tree, name)

    def _as_formula(self, tree: Tree, scope: Scope) -> Steps[Term]:
        function, parameter = (yield self.term(tree, scope)), formulas.posterior(tree)
        if function.kind != "function":
            raise mismatch("a function of a posterior", function, tree, "write, for example, π ↦ sum(π^2)")
        if function.op == "native":
            hint = "write it with Python's operators and chanalg's functions, such as chanalg.sum"
            raise fail(f"this function fails on a symbolic posterior: {function.data.failure}", tree, hint)
        return formulas.formula(parameter, (yield self._apply(function, parameter, tree, tree, scope)), tree)

    def _compare(self, tree: Tree, terms: Sequence[Term], scope: Scope) -> Steps[Term]:
        if not any(term.kind in CHANNELS for term in terms):
            return Term("compare", "verdict", tree, tuple(map(as_number, terms, tree.args)), tree.op)
        sides = dict(zip(tree.args, terms, strict=True))
        for side, term in sides.items():
            if term.kind == "number" and term.op != "zero":
                hint = "compare a measure of the channel, as in C(A) ≤ 0.5"
                raise fail("a channel cannot be compared with a number", side, hint)
        orders = {order.symbol: order for order in registry().all(Order)}
        swap = tree.op == "≥" and "≥" not in orders
        order = orders.get("≤" if swap else tree.op)
        if order is None:
            raise fail(f"channels cannot be compared with {tree.op}", tree, "write ≤, ≥, ≡ or ≈")
        return (yield self._invoke(order, tree, tree.args[:: -1 if swap else 1], scope.knowing(sides)))

    def _invoke(self, definition: Definition, tree: Tree, given: Sequence[Tree], scope: Scope) -> Steps[Term]:
        others, prior = signatures.without_prior(definition, given)
        matched = signatures.match(definition, tree, others)
        terms, size = yield from self._arguments(definition, tree, matched, scope)
        kind = _KINDS.get(definition.returns, definition.returns)
        if kind == "channel" and any(map(_is_unsized_system, terms)):
            kind = "tuple"
        types = tuple("*" * parameter.variadic + parameter.type for parameter, _ in matched)
        places = tuple(argument or tree for _, argument in matched)
        call = Term("call", kind, tree, tuple(terms), Call(definition, types, bool(scope.default_of)), places)
        if prior:
            entries = yield from self._argument(_PRIOR, prior.args[0], scope)
            return Term("under", kind, tree, (call, entries), None, (tree, prior))
        if size and kind in ("channel", "tuple"):
            return together((Term("member", "channel", tree, (call,), i, (tree,)) for i in range(size)), tree)
        return call

    def _arguments(
        self, definition: Definition, call: Tree, matched: signatures.Matched, scope: Scope
    ) -> Steps[tuple[list[Term], int]]:
        """A term for each parameter, and the size of the system among them, or 0."""
        scope, starts = yield from self._read_starts(matched, scope)
        terms: list[Term] = []
        size = 0
        for parameter, argument in matched:
            if argument is None:
                terms.append((yield self._default(definition, parameter, call, scope.m)))
            elif parameter.type == "map":
                terms.append(f := (yield self.as_map(argument, scope, starts)))
                size = len(f.args[0].args) if f.op == "map" else starts
            else:
                known = size or (None if any(map(_is_unsized_system, terms)) else 0)
                terms.append((yield from self._argument(parameter, argument, scope, known)))
        return terms, size

    def _default(self, owner: Definition, parameter: Parameter, call: Tree, m: Term) -> Steps[Term] | Term:
        if parameter.name == "M":
            return m
        if parameter.default in (None, "None"):
            return Term("constant", "nothing", call)
        return self._argument(parameter, parse_expression(str(parameter.default)), Scope({}, {"M": m}, owner))

    def _read_starts(self, matched: signatures.Matched, scope: Scope) -> Steps[tuple[Scope, int]]:
        """Beside a map, the channels are read first: a tuple of them gives the size of a system."""
        read: dict[Tree, Term] = {}
        if any(parameter.type == "map" for parameter, _ in matched):
            for parameter, argument in matched:
                if argument and parameter.type == "channel":
                    read[argument] = yield self.term(argument, scope)
        sizes = [len(term.args) for term in read.values() if term.op == "tuple"]
        return scope.knowing(read) if read else scope, max(sizes, default=0)

    def _argument(self, parameter: Parameter, tree: Tree, scope: Scope, size: int | None = 0) -> Steps[Term]:
        """`size` is that of the system among the arguments before it; None if only its graph will tell."""
        readers = {"map": self.as_map, "function": self._as_family, "formula": self._as_formula}
        if parameter.type in readers:
            return (yield readers[parameter.type](tree, scope))
        term = yield self.term(tree, scope)
        if parameter.type == "kernel" and has_rows(term):
            term = yield self._invoke(_with_symbol("[]", tree), tree, [tree], scope.knowing({tree: term}))
        if size is None and parameter.type == "channel" and term.kind == "tuple":
            return term
        if size and parameter.type == "channel" and term.kind in ("tuple", "list"):
            return as_channels(term, size, tree)
        return convert(parameter, term, tree)


def _called_by(name: str, asker: Definition | None) -> Definition | str | None:
    """A definition, or a function such as log. A map that is written without brackets is applied instead."""
    definition = defined(name, asker)
    if definition and (definition.parameters is not None or definition.returns != "map"):
        return definition
    return name if name in FUNCTIONS else None


def _check_applicable(function: Term, parameter: Term, call: Tree) -> None:
    callee, count = call.args[0], len(call.args) - 1
    if function.kind != "function" and not (function.kind == "channel" and parameter in function.free):
        hint = "to multiply, write · or *" if function.kind == "number" else "join channels with ★ or ∘"
        raise fail(f"only a function or a map can be applied, not {describe(function)}", callee, hint)
    takes_several = function.op == "definition" or _arity(function) > 1
    if not count or (count > 1 and not takes_several):
        hint = f"write {quote(callee, True)}({'x' if function.kind == 'function' else 'A'})"
        raise fail(f"{describe(function)} takes one argument, not {count}", call, hint)


def _is_unsized_system(term: Term) -> bool:
    """One that a plugin builds."""
    return term.kind == "map" and term.op != "map"


def _with_symbol(symbol: str, tree: Tree) -> Definition:
    if not (definition := registry().with_symbol(symbol)):
        raise fail(f"no plugin defines {symbol}", tree, "`chanalg plugins` lists those that failed to load")
    return definition


def _arity(function: Term) -> int:
    return len(function.tree.value) if function.op == "closure" else 1


def _members(function: Term) -> int:
    """The size of the system that a function is, if its parameters or its result show one. Else 0."""
    if _arity(function) > 1:
        return _arity(function)
    if function.op == "native":
        return 0
    result = function.tree.args[0].bare
    is_tuple = result.op == "tuple" or (result.op == "list" and (len(result.args) > 1 or not result.span))
    return len(result.args) if is_tuple else 0
