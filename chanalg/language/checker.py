"""From a syntax tree to a typed term: names are resolved, and functions and maps are applied."""

from __future__ import annotations

from collections.abc import Sequence

from chanalg.common.errors import LimitError
from chanalg.common.settings import MAX_NESTING
from chanalg.extension.definitions import Definition, Order, Parameter
from chanalg.extension.registry import registry
from chanalg.language import operators, signatures
from chanalg.language.kinds import (
    CHANNELS,
    as_channel,
    as_number,
    as_real,
    convert,
    describe,
    mismatch,
    settled,
)
from chanalg.language.names import defined, subscripted
from chanalg.language.parser import parse_expression
from chanalg.language.printer import place, quote
from chanalg.language.scope import Scope, check_bindable
from chanalg.language.terms import FREE_M, Call, Term, binder, fail, variable, walk
from chanalg.language.tree import COMPARISONS, FUNCTIONS, POWERS, PRODUCTS, SUMS, Steps, Tree

_EXPANSION = 30_000  # the steps that applying functions and maps may take, beyond ten for each character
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
        op = tree.op
        if op in SUMS or op in PRODUCTS:
            links = []
            for joint, operand in tree.chain(SUMS if op in SUMS else PRODUCTS):
                links.append((joint, operand, (yield self.term(operand, scope))))
            return (operators.add if op in SUMS else operators.multiply)(tree, links)
        match op:
            case "call":
                return (yield from self._call(tree, scope))
            case "function":
                return (yield from self._closure(tree, scope))
            case "restrict":
                if not (restriction := registry().with_symbol("^R")):
                    raise fail(
                        "no plugin defines ^R", tree, "`chanalg plugins` lists those that failed to load"
                    )
                return (yield from self._invoke(restriction, tree, tree.args, scope))
            case "binding":
                raise fail("a keyword cannot stand here", tree, f"remove {tree.value}=")
            case "∘":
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
            return (yield from self._compare(tree, terms, scope))
        if op == "negate":
            return operators.arithmetic("neg", tree, as_number(terms[0], tree.args[0]))
        if len(terms) == 1 and terms[0].kind in CHANNELS:  # square brackets, as in print
            return terms[0]
        items = (t if t.kind == "list" else as_real(t, at) for t, at in zip(terms, tree.args, strict=True))
        return Term("list", "list", tree, tuple(items))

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
        if name == "q":
            return Term("q", "number", tree)
        call = subscripted(tree)
        if call and (call.args[1].op == "number" or self._bound(call.args[1].value, tree, scope)):
            return self.term(call, scope)
        raise scope.unknown(call.args[1] if call and len(call.args[1].value) == 1 else tree)

    def _closure(self, tree: Tree, scope: Scope) -> Steps[Term]:
        check_bindable(tree.value, tree)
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
        """function(argument), written as `tree`, with the argument written as `where`."""
        if function.op == "native":
            if argument.kind != "number":
                raise function.data.failure
            return function.data.apply(as_real(argument, where), tree, scope.m)
        if isinstance(function.data, str):
            return operators.arithmetic(function.data, tree, as_number(argument, where))
        if function.op == "definition":
            return (yield self._invoke(function.data, tree, [where], scope.knowing({where: argument})))
        self._depth += 1
        if self._depth > MAX_NESTING:
            message = f"the nesting of function calls is over the limit of {MAX_NESTING}"
            raise LimitError(message, place(tree), "repeat a map with iterate(f, n) or fix(f)")
        (names, macros), parameter = function.data, function.tree.value
        local = dict(zip(names, function.args, strict=True))
        local[parameter] = as_channel(argument, where) if parameter == "M" else settled(argument)
        result = yield self.term(function.tree.args[0], Scope(macros, local))
        self._depth -= 1
        return result

    def _call(self, tree: Tree, scope: Scope) -> Steps[Term]:
        callee, *arguments = tree.args
        name = callee.bare.value if callee.bare.op == "name" else ""
        bound = scope.local.get(name) or scope.bindings.get(name)
        applicable = bound and (bound.kind == "function" or (bound.kind == "channel" and bound.free))
        definition = (
            None if applicable else defined(name, scope.default_of)
        )  # C = EC(0.5) does not hide the measure in C(C)
        if definition and (definition.parameters is not None or definition.returns != "map"):
            return (yield from self._invoke(definition, tree, arguments, scope))
        if bound and bound.kind == "function":
            parameter, function = FREE_M, (yield self.term(callee, scope))
        elif bound and name not in scope.local:
            parameter, function = FREE_M, bound
        else:
            parameter, function = yield from self._open(callee, scope)
        if isinstance(function.data, Definition):
            return (yield from self._invoke(function.data, tree, arguments, scope))
        if function.kind != "function" and not (function.kind == "channel" and parameter in function.free):
            hint = "to multiply, write · or *" if function.kind == "number" else "join channels with ★ or ∘"
            raise fail(f"only a function or a map can be applied, not {describe(function)}", callee, hint)
        if len(arguments) != 1:
            hint = f"write {quote(callee, True)}({'x' if function.kind == 'function' else 'A'})"
            raise fail(f"{describe(function)} takes one argument, not {len(arguments)}", tree, hint)
        argument = yield self.term(arguments[0], scope)
        if function.kind == "function":
            return (yield from self._apply(function, argument, arguments[0], tree, scope))
        return self.substitute(function, parameter, as_channel(argument, arguments[0]), tree)

    def _open(self, tree: Tree, scope: Scope) -> Steps[tuple[Term, Term]]:
        """A new variable, and the tree read with M standing for it. A function keeps the outer M."""
        parameter = variable("channel", tree)
        body = settled((yield self.term(tree, scope.with_m(parameter))))
        if body.kind == "function":
            return parameter, self.substitute(body, parameter, scope.m, tree)
        if tree.bare.op == "name" and scope.m.op == "variable":  # a map that was passed to a function
            body = self.substitute(body, scope.m, parameter, tree)
        return parameter, body

    def as_map(self, tree: Tree, scope: Scope) -> Steps[Term]:
        parameter, body = yield from self._open(tree, scope)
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
        name = function.tree.value if function.op == "closure" else "x"
        if number not in body.free:
            raise fail(f"the parameter {name} is never used", tree, f"put {name} where the number varies")
        if body.kind == "channel" and channel in body.free:
            body = binder("map", channel, body, tree)
        elif body.kind not in ("channel", "number", "verdict"):
            message = f"this function must give a map, a verdict or a number, not {describe(body)}"
            raise fail(message, tree, "write, for example, d ↦ BP(0.5, Pois(d))")
        return binder("family", number, body, tree, name)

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
        terms: list[Term] = []
        types, places = [], []
        for parameter, argument in signatures.match(definition, tree, given):
            if parameter.name == "M":
                terms.append(scope.m)
            elif argument is not None:
                terms.append((yield from self._argument(parameter, argument, scope)))
            elif parameter.default == "None":
                terms.append(Term("constant", "nothing", tree))
            else:
                default = parse_expression(parameter.default or "")
                terms.append(
                    (yield from self._argument(parameter, default, Scope({}, {"M": scope.m}, definition)))
                )
            types.append("*" + parameter.type if parameter.variadic else parameter.type)
            places.append(argument or tree)
        kind = "channel" if definition.returns == "map" else definition.returns
        call = Call(definition, tuple(types), bool(scope.default_of))
        return Term("call", kind, tree, tuple(terms), call, tuple(places))

    def _argument(self, parameter: Parameter, tree: Tree, scope: Scope) -> Steps[Term]:
        if parameter.type in ("map", "function"):
            return (yield (self.as_map if parameter.type == "map" else self._as_family)(tree, scope))
        return convert(parameter, (yield self.term(tree, scope)), tree)
