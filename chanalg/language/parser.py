"""From text to syntax trees with spans."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from chanalg_grammar import GRAMMAR
from lark import Lark, UnexpectedToken
from lark import Token as LarkToken

from chanalg.common.errors import InputError, LimitError, Span
from chanalg.common.settings import MAX_NESTING, MAX_SOURCE_BYTES
from chanalg.language import mistakes
from chanalg.language.spelling import ASCII, WORDS, respell
from chanalg.language.tree import POWERS, Tree, too_deep

_OPENERS = {"OPEN": ")", "OPEN_LIST": "]", "OPEN_BRACE": "}", "SUBSCRIPT": "}"}
_MAX_DIGITS = 1000
_LINE = 2000  # a budget: the trees of many texts this short are kept, and of only a few longer ones
_MOST_WAITING = 20 * MAX_NESTING  # a budget, in parser states: signs and arrows nest without brackets
_LARGEST = int(sys.float_info.max)
_KINDS = dict.fromkeys(("NUMBER", "SUPERSCRIPT"), "number") | {
    "NAME": "name",
    "TEXT": "text",
    "COMMENT": "comment",
    "STRAY": "error",
}


def _over(first: Span, last: Span) -> Span:
    return Span(first.source, first.start, last.end)


def _nest(tree: Tree) -> Tree:
    """Signs, arrows and powers nest without brackets."""
    inner, depth = tree, 0
    while inner.op in ("negate", "function", *POWERS):
        inner, depth = inner.args[-1], depth + 1
    if depth > MAX_NESTING:
        raise too_deep(tree.span)
    return tree


def _literal(text: str, span: Span) -> Tree:
    digits, _, exponent = text.lower().partition("e")
    if max(len(digits) - ("." in digits), len(exponent)) > _MAX_DIGITS:
        raise LimitError(f"this number is longer than the limit of {_MAX_DIGITS} digits", span)
    whole, _, decimals = digits.partition(".")
    scale = int(exponent or 0) - len(decimals)
    if abs(scale) <= _MAX_DIGITS:
        value = Fraction(int(whole + decimals) * 10 ** max(scale, 0), 10 ** max(-scale, 0))
        if value.numerator <= _LARGEST * value.denominator:
            return Tree("number", (), value, span)
    size, limit = ("large", "about 1e308") if len(whole) + scale > 0 else ("small", "1e-1000")
    raise LimitError(f"this number is too {size}: the limit is {limit}", span)


def _names(*heads: Any) -> tuple[tuple[str, ...], Any]:
    """The names before ↦ or =, which are tokens or one tuple, and where they stand."""
    span: Span | None
    if not isinstance(heads[0], Tree):
        items = [Tree("name", (), str(token), token.value) for token in heads]
        span = _over(heads[0].value, heads[-1].value)
    else:
        items, span = list(heads[0].args), heads[0].span
    names: dict[str, None] = {}
    for item in items:
        if item.op != "name":
            raise InputError("a name is needed here", item.span, "write (A, B) ↦ … or A, B = …")
        if item.value in names:
            raise InputError(f"{item.value} is named twice", item.span, "give each its own name")
        names[item.value] = None
    return tuple(names), span


class _Builder:
    """One method for each alias in the grammar. A token's `value` is its span."""

    def start(self, parts: list[Any]) -> tuple[Tree, ...]:
        return tuple(part for part in parts if isinstance(part, Tree))

    def binding(self, parts: list[Any]) -> Tree:
        name, _, expression = parts
        return Tree("binding", (expression,), str(name), _over(name.value, expression.span))

    def function(self, parts: list[Any]) -> Tree:
        head, _, body = parts
        names, span = _names(head)
        return _nest(Tree("function", (body,), names, _over(span, body.span)))

    def unpacking(self, parts: list[Any]) -> Tree:
        *heads, _, expression = parts
        names, span = _names(*heads)
        return Tree("unpacking", (expression,), names, _over(span, expression.span))

    def index(self, parts: list[Any]) -> Tree:
        whole, _, *positions, closer = parts
        position = positions[0] if len(positions) == 1 else self.sequence(parts[1:])
        return Tree("index", (whole, position), None, _over(whole.span, closer.value))

    def binary(self, parts: list[Any]) -> Tree:
        left, symbol, right = parts
        return Tree(ASCII.get(symbol) or str(symbol), (left, right), None, _over(left.span, right.span))

    def sign(self, parts: list[Any]) -> Tree:
        symbol, operand = parts
        op = "negate" if symbol == "-" else "group"
        return _nest(Tree(op, (operand,), None, _over(symbol.value, operand.span)))

    def exponent(self, parts: list[Any]) -> tuple[str, Tree, Span]:
        symbol = "".join(parts[0].split())
        return ASCII.get(symbol, symbol), parts[1], parts[1].span

    def signed_exponent(self, parts: list[Any]) -> tuple[str, Tree, Span]:
        return self.exponent([parts[0], self.sign(parts[1:])])

    def enclosed_exponent(self, parts: list[Any]) -> tuple[str, Tree, Span]:
        if parts[2] not in ("★", "*", "⊗", "⊞"):
            raise InputError(f"an exponent cannot start with {parts[2]}", parts[2].value, "write ^{★n}")
        symbol = f"^{parts[2]}"
        return ASCII.get(symbol, symbol), Tree("group", (parts[3],), None, parts[3].span), parts[4].value

    def superscript(self, parts: list[Any]) -> tuple[str, Tree, Span]:
        digits, span = unicodedata.normalize("NFKC", parts[0]), parts[0].value
        number = _literal(digits.lstrip("+−"), span)
        return "^", Tree("negate", (number,), None, span) if digits[0] == "−" else number, span

    def powers(self, parts: list[Any]) -> Tree:
        """Powers group to the right, and ^R applies to all that precedes it."""
        first = parts[0].span
        run = [("", parts[0], first)]
        for symbol, operand, span in parts[1:]:
            if symbol == "^" and operand.bare.op == "name" and operand.bare.value == "R":
                run = [("", Tree("restrict", (self._tower(run),), None, _over(first, span)), span)]
            else:
                run.append((symbol, operand, span))
        return self._tower(run)

    def _tower(self, run: list[tuple[str, Any, Span]]) -> Tree:
        symbol, tree, last = run[-1]
        for previous, base, _ in reversed(run[:-1]):
            symbol, tree = previous, _nest(Tree(symbol, (base, tree), None, _over(base.span, last)))
        return tree

    def number(self, parts: list[Any]) -> Tree:
        return _literal(parts[0], parts[0].value)

    def name(self, parts: list[Any]) -> Tree:
        return Tree("name", (), str(parts[0]), parts[0].value)

    def text(self, parts: list[Any]) -> Tree:
        return Tree("text", (), parts[0][1:-1], parts[0].value)

    def group(self, parts: list[Any]) -> Tree:
        return Tree("group", (parts[1],), None, _over(parts[0].value, parts[2].value))

    def sequence(self, parts: list[Any]) -> Tree:
        return Tree("list", tuple(parts[1:-1]), None, _over(parts[0].value, parts[-1].value))

    def several(self, parts: list[Any]) -> Tree:
        return Tree("tuple", tuple(parts[1:-1]), None, _over(parts[0].value, parts[-1].value))

    def call(self, parts: list[Any]) -> Tree:
        callee = parts[0]
        if parts[1].type == "SUBSCRIPT" and callee.bare.op == "name" and f"{callee.bare.value}_" in WORDS:
            callee = Tree("name", (), WORDS[f"{callee.bare.value}_"][:-1], callee.span)
        return Tree("call", (callee, *parts[2:-1]), None, _over(callee.span, parts[-1].value))

    def fraction(self, parts: list[Any]) -> Tree:
        span = _over(parts[0].value, parts[-1].value)
        return Tree(
            "group", (Tree("/", (self.group(parts[1:4]), self.group(parts[4:])), None, span),), None, span
        )


def _cache_file() -> str | bool:
    """Lark's cache is a pickle, so it is kept in the user's own directory, never in a shared one."""
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "chanalg")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if os.name == "nt" or (status.st_uid == os.getuid() and not status.st_mode & 0o022):
            return str(folder / f"parser-{sys.implementation.cache_tag}")
    return False


@functools.cache
def _lark() -> Lark:
    rules = GRAMMAR.partition("// ASCII operators")[0]
    builder: Any = _Builder()
    return Lark(
        rules,
        parser="lalr",
        lexer="basic",
        transformer=builder,
        maybe_placeholders=False,
        cache=_cache_file(),
    )


def _tokens(source: str) -> tuple[Any, Iterator[Any]]:
    """A parser to feed, and the tokens, each with its span in the source as its value."""
    text, locate = respell(source)
    parser = _lark().parse_interactive(text)

    def placed() -> Iterator[LarkToken]:
        for token in parser.lexer_thread.lex(parser.parser_state):
            place = token.start_pos, token.end_pos
            token.value = Span(source, *(locate(*place) if locate else place))
            yield token

    return parser, placed()


def parse(source: str) -> tuple[Tree, ...]:
    """The statements of a text."""
    if len(source) > MAX_SOURCE_BYTES or len(source.encode(errors="replace")) > MAX_SOURCE_BYTES:
        raise LimitError("the source is over the limit of 1 MB", hint='put large data in a file: Matrix("…")')
    return _recall_line(source) if len(source) < _LINE else _recall_script(source)


def _parse(source: str) -> tuple[Tree, ...]:
    parser, tokens = _tokens(source)
    feed, waiting = parser.parser_state.feed_token, parser.parser_state.state_stack
    opened: list[Any] = []
    previous = None
    try:
        for token in tokens:
            kind = token.type
            if kind == "STRAY":
                raise mistakes.stray(token)
            if kind in _OPENERS:
                opened.append(token)
                if len(opened) > MAX_NESTING:
                    raise too_deep(token.value)
            elif kind in ("CLOSE", "CLOSE_LIST", "CLOSE_BRACE"):
                closer = _OPENERS[opened.pop().type] if opened else None
                if closer != token[0]:
                    raise mistakes.unmatched(token, closer)
            elif opened and kind in ("NEWLINE", "COMMENT"):
                continue
            feed(token)
            if len(waiting) > _MOST_WAITING:
                raise too_deep(token.value)
            previous = token
        if opened:
            closer = _OPENERS[opened[-1].type]
            raise mistakes.Unfinished(
                "this bracket is never closed", opened[-1].value, f"add the missing {closer}"
            )
        return feed(LarkToken("$END", ""), True)
    except UnexpectedToken as error:
        raise mistakes.unexpected(error.token, previous, opened[-1] if opened else None) from None


_recall_line, _recall_script = functools.lru_cache(256)(_parse), functools.lru_cache(4)(_parse)


def parse_expression(source: str) -> Tree:
    trees = parse(source)
    if len(trees) != 1 or trees[0].op in ("binding", "unpacking"):
        raise InputError(
            "one expression is needed here",
            Span(source, 0, len(source)),
            "write a single value, with no = or ;",
        )
    return trees[0]


class Token(NamedTuple):
    """source[start:end], in plain spelling. The kind is name, number, text, operator, comment or error."""

    kind: str
    text: str
    start: int
    end: int


def tokenize(source: str) -> list[Token]:
    """The tokens of any text, well formed or not. What lies between them is space."""
    tokens = (token for token in _tokens(source)[1] if token.type != "NEWLINE")
    return [Token(_KINDS.get(t.type, "operator"), str(t), t.value.start, t.value.end) for t in tokens]


def is_incomplete(source: str) -> bool:
    """Whether a bracket is still open, so that the statement goes on in the next line."""
    try:
        parse(source)
    except InputError as error:
        return isinstance(error, mistakes.Unfinished)
    return False
