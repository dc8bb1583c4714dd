"""Messages for text that does not parse. A token's `value` is its span."""

from __future__ import annotations

import unicodedata
from typing import Any

from chanalg.common.errors import InputError
from chanalg.language.names import nearest
from chanalg.language.spelling import PASTED

_ENDS = ("$END", "NEWLINE", "SEMICOLON", "COMMENT")
_STARTS = ("NAME", "NUMBER", "TEXT", "FRACTION", "OPEN_LIST")
_VALUE_ENDS = ("NAME", "NUMBER", "TEXT", "SUPERSCRIPT", "CLOSE", "CLOSE_LIST", "CLOSE_BRACE")
_MISPLACED = {
    "COMPARISON": ("comparisons cannot be chained", "write each as a statement: A ≤ B; B ≤ C"),
    "EQUALS": ("only a name can be bound with =", "compare with ≡ or ==; define a function as f = x ↦ …"),
    "ARROW": ("only names can stand before ↦", "write x ↦ …, or (x, y) ↦ … for two parameters"),
    "_COMMA": ("a comma only separates arguments", "write a decimal as 0.5, and end a statement with ;"),
    "SEMICOLON": ("a statement cannot end inside brackets", "close the bracket, or use a comma"),
}
_INSTEAD = {
    "\"'“”‘’": "put a file's name between a pair of quotes, on one line",
    "%": "write a probability as a number between 0 and 1, such as 0.3",
    "!≠": "the comparisons are ≤ ≥ ≡ ≈, or <= >= == ~=",
    ":": "bind with name = …, and write a function as x ↦ … or x -> …",
    "°º": "write composition as ∘ or @",
    "⊕": "write A ⊞ B for a look at the sum of two inputs, and 0.5·A + 0.5·B for a mixture",
    ".": "write a measure as C(A), and a number as 0.5",
    "∞": "write fix(f) for the limit of a map",
    "\ufffd?": "if a symbol was lost, use the ASCII spellings: @ for ∘, * for ★, -> for ↦",
}


class Unfinished(InputError):
    """A bracket that is still open at the end of the text."""


def stray(token: Any) -> InputError:
    if len(token) > 1:
        near = nearest(token, (name for name in PASTED if name[0] == "\\"))
        hint = f"did you mean {near}?" if near else "write a name without the backslash"
        return InputError(f"the LaTeX command {token[:50]} is not known", token.value, hint)
    hints = (hint for characters, hint in _INSTEAD.items() if token in characters)
    name = f"U+{ord(token):04X} {unicodedata.name(token[0], '')}".strip()
    shown = f"{token} ({name})" if token.isprintable() else name
    message = (
        "this quote has no partner" if token in "\"'“”‘’" else f"the character {shown} has no meaning here"
    )
    return InputError(message, token.value, next(hints, "remove it; the operators are ^★ ∘ ★ · + ≤ ↦"))


def unmatched(token: Any, expected: str | None) -> InputError:
    if expected:
        return InputError(f"{token} does not match the open bracket", token.value, f"write {expected}")
    return InputError(f"this {token} closes nothing", token.value, "remove it, or add the opening bracket")


def unexpected(token: Any, previous: Any, opener: Any) -> InputError:
    """Why `token` cannot follow `previous`."""
    if previous == "\\frac" or (previous == "}" and token.type in (*_ENDS, "NUMBER") and not opener):
        return InputError("a part of this is missing", previous.value, "write \\frac{1}{2} with both braces")
    if previous is None or previous.type not in _VALUE_ENDS:
        return _missing_value(token, previous)
    if token.type in _ENDS and not opener:
        hint = "write a tuple as (A, B), and bind its members with A, B = …"
        return InputError("a comma only separates arguments", previous.value, hint)
    if token.type in _STARTS:
        return _missing_operator(token, previous)
    message, hint = _MISPLACED.get(token.type, (f"{token} cannot stand here", "check the brackets around it"))
    return InputError(message, token.value if token else previous.value, hint)


def _missing_value(token: Any, previous: Any) -> InputError:
    if token.type in _ENDS and previous is not None:
        hint = "finish the expression; to go on in the next line, put it in brackets"
        return InputError(f"something must follow {previous}", previous.value, hint)
    is_power = token.type in ("STAR", "POWER", "CARET") and previous in ("^", "*", "**", "^★")
    hint = "write a ★-power as A^★3 or A**3" if is_power else "put a channel or a number there"
    return InputError(f"a value is missing before {token}", token.value, hint)


def _missing_operator(token: Any, previous: Any) -> InputError:
    left, right = previous[:30], token[:30]
    match previous.type, token.type:
        case _ if previous == "lambda":
            hint = f"write a function as {right} ↦ … or {right} -> …"
        case "NAME", "NUMBER" | "TEXT":
            hint = f"write {left}({right}) to apply it, or put an operator between them"
        case "NUMBER", "NAME":
            hint = f"write {left}·{right} or {left}*{right}"
        case _:
            hint = "put an operator such as ★ or ∘ between them, or a comma between arguments"
    return InputError(f"an operator is missing before {right}", token.value, hint)
