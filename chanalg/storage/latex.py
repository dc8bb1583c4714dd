"""A report as LaTeX that needs no package. Numbers are set as mathematics; all else stays text."""

from __future__ import annotations

import re
import unicodedata

from chanalg.common.characters import greek_name, script
from chanalg.language.spelling import PASTED
from chanalg.results import Number, Result
from chanalg.views.layout import Block, Grid, cell, layout


def _pairs(text: str) -> dict[str, str]:
    """A table from words whose first character is the key."""
    return {word[0]: word[1:] for word in text.split()}


_MATHEMATICS = _pairs(
    r"""
    ±\pm ∓\mp ∞\infty ≈\approx ≃\simeq ≤\le ≥\ge ≠\ne ≡\equiv ≪\ll ≫\gg ∝\propto ∈\in ⊂\subset ⊆\subseteq
    ∘\circ ★\star ·\cdot ×\times ÷\div ⊕\oplus ⊗\otimes √\surd ∑\sum ∏\prod ∫\int ∂\partial ∇\nabla ℓ\ell
    ↦\mapsto →\to ←\gets ⟨\langle ⟩\rangle ‖\| …\ldots °^\circ −- ′' \\backslash ~\sim << >> ||
    ε\varepsilon ϵ\epsilon ϑ\vartheta φ\varphi ϕ\phi ϖ\varpi ϱ\varrho ς\varsigma
    ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX οo
    """  # TeX has no name for a Greek letter that looks like a Latin one
)
_TEXT = {character: f"\\{character}" for character in "&%$#_{}"} | _pairs(
    r"""
    ^\^{} [{[} *{*} `{`} ‘{`} ’' “{``} ”'' "\texttt{"} –-- —---
    ß\ss{} æ\ae{} Æ\AE{} œ\oe{} Œ\OE{} ø\o{} Ø\O{} ł\l{} Ł\L{} ı\i{}
    """
)
_ACCENTS = _pairs(
    "\u0300` \u0301' \u0302^ \u0303~ \u0304= \u0306u \u0307. \u0308\" \u030ar \u030bH \u030cv \u0323d \u0327c"
)
_GREEK_RANGE = re.compile("[Α-Ωα-ω]")
_REAL = r"(?:[0-9]+/[0-9]+|[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?|∞)"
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
    pieces = _ESTIMATE.split(unicodedata.normalize("NFC", text))
    return "".join(_estimate(piece) if n % 2 else _escaped(piece) for n, piece in enumerate(pieces))


def _escaped(text: str) -> str:
    return "".join(map(_character, text))


def _character(character: str) -> str:
    """Any character, as ASCII that compiles. One that LaTeX lacks is given by its code."""
    if character in _TEXT:
        return _TEXT[character]
    if character in _MATHEMATICS:
        return f"${_MATHEMATICS[character]}$"
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    if _GREEK_RANGE.match(character) and (name := greek_name(character)):
        return f"$\\{name}$"
    plain = unicodedata.normalize("NFKC", character)
    if mark := script(character):
        return rf"${mark}{{\mbox{{\scriptsize {_escaped(plain)}}}}}$"
    if (other := PASTED.get(character, plain)) != character:
        return _escaped(other)
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if accent in _ACCENTS:
        return f"\\{_ACCENTS[accent]}{{{_character(letter)}}}"
    return f"{{[}}U+{ord(character):04X}]"


def _estimate(text: str) -> str:
    text = re.sub(r"e(-?\d+)", r" × 10^{\1}", text)
    return "$" + "".join(_MATHEMATICS.get(character, character) for character in text) + "$"
