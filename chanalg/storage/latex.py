"""A report as LaTeX that needs no package. Numbers are set as mathematics; all else stays text."""

from __future__ import annotations

import re

from chanalg.results import Number, Result
from chanalg.views.layout import Block, Grid, cell, layout

_GREEK = {
    "λ": "lambda",
    "ε": "varepsilon",
    "δ": "delta",
    "σ": "sigma",
    "π": "pi",
    "χ": "chi",
    "μ": "mu",
    "η": "eta",
    "Φ": "Phi",
}
_SIGNS = {
    "±": "pm",
    "∞": "infty",
    "≈": "approx",
    "≤": "le",
    "≥": "ge",
    "≡": "equiv",
    "∘": "circ",
    "★": "star",
}
_OTHERS = {"·": "cdot", "×": "times", "…": "ldots", "↦": "mapsto", "\\": "backslash", "~": "sim"}
_ESCAPES = str.maketrans(
    {character: f"$\\{name}$" for character, name in (_GREEK | _SIGNS | _OTHERS).items()}
    | {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"${character}$" for character in "<>|"}
    | {"^": r"\^{}", "²": "$^2$", "−": "$-$", "′": "$'$", "[": "{[}", "*": "{*}"}
)
_REAL = r"(?:\d+/\d+|\d+(?:\.\d+)?(?:e-?\d+)?|∞)"
_ESTIMATE = re.compile(rf"((?<![\w.])-?{_REAL}(?: [±=≈] -?{_REAL})*(?!\w))")


def render(result: Result) -> str:
    return _text(cell(result)) if isinstance(result, Number) else _block(layout(result))


def _block(block: Block) -> str:
    if isinstance(block, str):
        return _text(block)
    if not isinstance(block, Grid):
        return "\n\n".join(filter(None, map(_block, block)))
    header, rows = (
        [" & ".join(map(_text, r)) + r" \\" for r in part if r] for part in ([block.header], block.rows)
    )
    columns = "l" * max(map(len, [block.header, *block.rows]))
    rule = [r"\hline"] if header else []
    return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *header, *rule, *rows, r"\end{tabular}"])


def _text(text: str) -> str:
    pieces = _ESTIMATE.split(text)
    return "".join(_estimate(piece) if n % 2 else piece.translate(_ESCAPES) for n, piece in enumerate(pieces))


def _estimate(text: str) -> str:
    text = re.sub(r"e(-?\d+)", r" \\times 10^{\1}", text)
    return "$" + "".join(f"\\{_SIGNS[c]}" if c in _SIGNS else c for c in text) + "$"
