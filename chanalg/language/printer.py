"""A syntax tree as it was read: fully bracketed, in Unicode or LaTeX."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from chanalg.common.errors import Span
from chanalg.common.settings import MAX_NESTING, MAX_SOURCE_BYTES
from chanalg.graph.build import spell
from chanalg.language.names import defined, subscripted
from chanalg.language.spelling import LATEX_SYMBOLS, PASTED
from chanalg.language.tree import (
    COMPARISONS,
    FUNCTIONS,
    PAIRINGS,
    POWERS,
    PRODUCTS,
    SUMS,
    Steps,
    Tree,
    bound_names,
    drive,
    gather,
)

_NAMES = {plain: spelled for spelled, plain in PASTED.items() if re.fullmatch(r"\\\w+\^\d", spelled)}
_COMMANDS = {symbol: name for name, symbol in reversed(LATEX_SYMBOLS.items())} | {"ε": r"\varepsilon"}
_RUNS = {op: run for run in (SUMS, PRODUCTS, PAIRINGS, ("∘",)) for op in run}
_ESCAPES = {c: rf"\{c}" for c in "_#$%&{}"} | dict.fromkeys("\\^~", "?")


class _Piece(NamedTuple):
    text: str
    kind: str | None  # None where it depends on a function's argument
    compound: bool = False


def _decimal(number: Tree) -> str:
    """Exactly the value: as a decimal where it is a short one."""
    short = repr(float(number.value)).removesuffix(".0")
    if Fraction(short) == number.value:
        return short
    if number.span:
        return number.span.text
    return str(number.value) if number.value.denominator < 10**100 else spell(number.value)


class _Unicode:
    def __init__(self, kinds: Mapping[str, str | None]) -> None:
        self.kinds = dict(kinds)
        self.pieces: dict[Tree, _Piece] = {}
        self.depth = 0

    def name(self, name: str) -> str:
        return name

    def quote(self, text: str) -> str:
        return f"'{text}'" if '"' in text else f'"{text}"'

    def symbol(self, symbol: str) -> str:
        return symbol if symbol in "·/" else f" {symbol} "

    def bracket(self, text: str, pair: str = "()") -> str:
        return pair[0] + text + pair[1]

    def power(self, base: str, symbol: str, exponent: _Piece) -> str:
        return base + symbol + self.operand(exponent)

    def fraction(self, top: _Piece, bottom: _Piece) -> str:
        return (
            f"{top.text if re.fullmatch(r'-[0-9.]+', top.text) else self.operand(top)}/{self.operand(bottom)}"
        )

    def operand(self, piece: _Piece) -> str:
        return self.bracket(piece.text) if piece.compound else piece.text

    def write(self, tree: Tree) -> Steps[_Piece]:
        """Python can build a tree that is too large to write, by sharing its parts. That is cut short."""
        tree = tree.bare
        if tree not in self.pieces:
            self.depth += 1
            piece = _Piece("…", None) if self.depth > 8 * MAX_NESTING else (yield self._piece(tree))
            self.depth -= 1
            self.pieces[tree] = piece._replace(text="…") if len(piece.text) > 4 * MAX_SOURCE_BYTES else piece
        return self.pieces[tree]

    def _piece(self, tree: Tree) -> Steps[_Piece] | _Piece:
        match tree.op:
            case "function":
                return self._function(tree)
            case "name":
                return self._named(tree)
            case "number":
                text = _decimal(tree)
                return _Piece(text, "number", "/" in text or tree.value < 0)
            case "text":
                return _Piece(self.quote(tree.value), "text")
            case "object":
                return _Piece(self.name(f"⟨{tree.value.label}⟩"), tree.value.kind)
        return self._run(tree) if tree.op in _RUNS else self._compound(tree)

    def _function(self, tree: Tree) -> Steps[_Piece]:
        outer, self.kinds = self.kinds, self.kinds | dict.fromkeys(tree.value)
        body = yield self.write(tree.args[0])
        self.kinds = outer
        names = ", ".join(map(self.name, tree.value))
        head = names if len(tree.value) == 1 else self.bracket(names)
        return _Piece(head + self.symbol("↦") + body.text, None, True)

    def _named(self, tree: Tree) -> Steps[_Piece] | _Piece:
        name = tree.value
        if name in self.kinds:
            return _Piece(self.name(name), self.kinds[name])
        if (call := subscripted(tree)) and call.args[1].value in self.kinds:
            return self.write(call)
        return _Piece(self.name(getattr(defined(name), "name", name)), _returns(name))

    def _run(self, tree: Tree) -> Steps[_Piece]:
        """Operands that are joined by operators of one level, as in a + b − c."""
        joints, operands = zip(*tree.chain(_RUNS[tree.op]), strict=True)
        symbols = ["", *(joint.op for joint in joints[1:])]
        parts = yield gather(map(self.write, operands))
        return self._product(symbols, parts) if tree.op in PRODUCTS else self._join(symbols, parts)

    def _compound(self, tree: Tree) -> Steps[_Piece]:
        parts = yield gather(map(self.write, tree.args))
        match tree.op:
            case op if op in COMPARISONS:
                return self._join(["", op], parts)._replace(kind="verdict")
            case op if op in POWERS:
                return self._raised(op, *parts)
            case "negate":
                return _Piece("-" + self.operand(parts[0]), "number", True)
            case "restrict":
                return _Piece(self.power(self.operand(parts[0]), "^", _Piece("R", None)), "channel", True)
            case "list":
                return _Piece(self._listed(parts, "[]"), "list")
            case "tuple":
                return _Piece(self._listed(parts), None)
            case "index":
                return _Piece(self.operand(parts[0]) + self._listed(parts[1:], "[]"), None)
            case "binding":
                return _Piece(f"{self.name(tree.value)}={parts[0].text}", None)
        return self._call(tree.args[0].bare, *parts)

    def _listed(self, parts: Sequence[_Piece], pair: str = "()") -> str:
        return self.bracket(", ".join(part.text for part in parts), pair)

    def _raised(self, op: str, base: _Piece, exponent: _Piece) -> _Piece:
        """** is written as what it means, where the kinds tell."""
        if op == "**" and (base.kind or exponent.kind == "law"):
            op = "^" if base.kind == "number" and exponent.kind != "law" else "^★"
        kind = base.kind if op in ("^", "**") else "channel"
        return _Piece(self.power(self.operand(base), op, exponent), kind, True)

    def _call(self, callee: Tree, function: _Piece, *arguments: _Piece) -> _Piece:
        """A bound value does not hide the definition that its name calls."""
        is_defined = callee.op == "name" and function.kind and defined(callee.value)
        kind = _returns(callee.value) if is_defined else function.kind
        return _Piece(self.operand(function) + self._listed(arguments), kind)

    def _join(self, symbols: list[str], parts: list[_Piece]) -> _Piece:
        if len(parts) == 1:
            return parts[0]
        rest = (self.symbol(s) + self.operand(p) for s, p in zip(symbols[1:], parts[1:], strict=True))
        kinds = {part.kind for part in parts}
        kind = None if None in kinds else "number"
        if "channel" in kinds or {"★", "∘", *PAIRINGS}.intersection(symbols):
            kind = "channel"
        if symbols[1:] == ["/"]:
            return _Piece(self.fraction(*parts), kind, True)
        return _Piece(self.operand(parts[0]) + "".join(rest), kind, True)

    def _product(self, symbols: list[str], parts: list[_Piece]) -> _Piece:
        """A weight is written first, and the channels that it multiplies are bracketed together."""
        kinds = [
            "channel" if "★" in symbols[i : i + 2] else "number" if symbols[i] == "/" else part.kind
            for i, part in enumerate(parts)
        ]
        weights = [
            (s if s == "/" else "·", p)
            for s, p, k in zip(symbols, parts, kinds, strict=True)
            if k == "number"
        ]
        looks = [part for part, kind in zip(parts, kinds, strict=True) if kind != "number"]
        if len(looks) > 1 and None in kinds:
            return self._join(symbols, parts)
        if "channel" not in kinds:
            return self._join([symbol.replace("*", "·") for symbol in symbols], parts)
        channel = self._join(["★"] * len(looks), looks)
        if not weights:
            return channel
        if weights[0][0] == "/":
            weights.insert(0, ("", _Piece("1", "number")))
        return self._join(["", "·"], [self._join(*map(list, zip(*weights, strict=True))), channel])


class _Latex(_Unicode):
    def name(self, name: str) -> str:
        if name in _NAMES:
            return _NAMES[name]
        text = "".join(_ESCAPES.get(c) or (_COMMANDS[c] + " " if c in _COMMANDS else c) for c in name)
        return text.strip() if len(name) == 1 else rf"\mathrm{{{text}}}"

    def quote(self, text: str) -> str:
        return rf"\text{{{super().quote(''.join(_ESCAPES.get(c, c) for c in text))}}}"

    def symbol(self, symbol: str) -> str:
        return f" {_COMMANDS.get(symbol, symbol)} "

    def fraction(self, top: _Piece, bottom: _Piece) -> str:
        return rf"\frac{{{top.text}}}{{{bottom.text}}}"

    def bracket(self, text: str, pair: str = "()") -> str:
        return rf"\left{pair[0]}{text}\right{pair[1]}"

    def power(self, base: str, symbol: str, exponent: _Piece) -> str:
        if symbol in ("^", "**"):
            return f"{base}^{{{exponent.text}}}"
        return f"{base}^{{{_COMMANDS[symbol[1]]} {self.operand(exponent)}}}"


def _returns(name: str) -> str | None:
    definition = defined(name)
    if definition is None:
        return "channel" if name == "M" else "number" if name in (*FUNCTIONS, "q", "pi") else None
    return "channel" if definition.returns == "map" else definition.returns


def show(tree: Tree, kinds: Mapping[str, str | None] | None = None, latex: bool = False) -> str:
    """`kinds` gives the kinds of bound names, which decide what * and ** mean."""
    printer = (_Latex if latex else _Unicode)(kinds or {})
    if names := bound_names(tree):
        return f"{', '.join(map(printer.name, names))} = {drive(printer.write(tree.args[0])).text}"
    return drive(printer.write(tree)).text


def place(tree: Tree, within: Tree | None = None) -> Span:
    """Where to put the caret: in the source or, for a tree built in Python, in its own text."""
    if tree.span:
        return tree.span
    part = show(tree)
    whole = show(within) if within else part
    if whole.count(part) != 1:
        whole = part
    return Span(whole, whole.index(part), whole.index(part) + len(part))


def quote(tree: Tree, bracketed: bool = False) -> str:
    """The tree as it was typed, for use in a hint; on request, in brackets if an operator could split it."""
    text = re.sub(r"\s+", " ", place(tree).text)
    if len(text) > 80:
        return "(…)" if bracketed else "…"
    enclosed = tree.op == "group" and tree.span != tree.args[0].span and text[0] in "({"
    whole = enclosed or (tree.bare.op in ("name", "number", "call", "tuple", "index") and text[0] not in "-+")
    return f"({text})" if bracketed and not whole else text
