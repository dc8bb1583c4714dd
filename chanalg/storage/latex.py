"""A report as LaTeX that needs no package. Numbers are set as mathematics; all else stays text."""

from __future__ import annotations

import math
import re
import unicodedata
from fractions import Fraction
from typing import Any

from chanalg.common.characters import greek_name, script
from chanalg.common.errors import InputError
from chanalg.language.spelling import PASTED
from chanalg.results import Labelled, Number, Result, Table, specimens
from chanalg.views.digits import concise, interval, real
from chanalg.views.layout import Block, Grid, cell, layout, methods, shared_unit
from chanalg.views.names import symbol
from chanalg.views.status import OK


def _pairs(text: str) -> dict[str, str]:
    """A table from words whose first character is the key."""
    return {word[0]: word[1:] for word in text.split()}


_MATHEMATICS = _pairs(
    r"""
    ±\pm ∓\mp ∞\infty ≈\approx ≃\simeq ≤\le ≥\ge ≠\ne ≡\equiv ≪\ll ≫\gg ∝\propto ∈\in ⊂\subset ⊆\subseteq
    ∘\circ ★\star ·\cdot ×\times ÷\div ⊕\oplus ⊗\otimes √\surd ∑\sum ∏\prod ∫\int ∂\partial ∇\nabla ℓ\ell
    ⊞\mathbin{\fboxsep=-0.4pt\fbox{+}}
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
_PARAMETER_DIGITS = 10  # as in a report, so that close values are told apart
_SIMPLE = 12  # a choice of look: the largest denominator that is shown
_LEAD = re.compile(r"\$(-?)([0-9]+)")
_REAL = r"(?:[0-9]+/[0-9]+|[0-9]+(?:\.[0-9]+)?(?:e-?[0-9]+)?|∞)"
_ESTIMATE = re.compile(rf"((?<![\w.])-?{_REAL}(?: [±=≈] -?{_REAL})*(?!\w))")


def render(result: Result, digits: int | None = None) -> str:
    if digits is not None and not (isinstance(digits, int) and digits > 0):
        raise InputError(f"digits must be a whole number, 1 or more, not {digits!r}")
    if isinstance(result, Table):
        return _table(result, digits)
    return _text(cell(result)) if isinstance(result, Number) else _block(layout(result))


def _table(table: Table, digits: int | None) -> str:
    """A tabular alone, for the user's own caption. What a report says around it is in comments."""
    names = [name for name in table.columns if name != "status" or set(table[name]) != {OK}]
    header, columns = [], []
    for name in names:
        unit = shared_unit(specimens(table[name]))
        header.append(_label(table, name) + (f" ({_text(unit)})" if unit else ""))
        columns.append(_aligned([_cell(value, digits, unit) for value in table[name]]))
    facts = [table.title, f"q = {table.q}" if table.q else "", methods([table])]
    comments = [f"% {_escaped(line)}" for line in (", ".join(filter(None, facts)), *table.notes)]
    head, *rows = (" & ".join(row) + r" \\" for row in (header, *zip(*columns, strict=True)))
    opening = rf"\begin{{tabular}}{{{'l' * len(names)}}}"
    strut = r"\noalign{\smallskip}"
    rule = rf"{strut}\hline{strut}"
    return "\n".join([*comments, opening, rule, head, rule, *rows, rule + r"\end{tabular}"])


def _label(table: Table, name: str) -> str:
    """Only a label that was given as LaTeX passes as that, and only between its dollar signs."""
    if isinstance(name, Labelled):
        pieces = re.split(r"(?<!\\)\$", name.label)
        return "".join(f"${p}$" if n % 2 else _escaped(p.replace(r"\$", "$")) for n, p in enumerate(pieces))
    name = symbol(table.heading(name))
    return f"${name}$" if re.fullmatch("[A-Za-z]", name) else _text(name)


def _cell(value: Any, digits: int | None, shown_unit: str | None) -> str:
    if isinstance(value, Number) and (math.isfinite(value.error) or math.isinf(value.value)):
        proved = (
            "" if value.lower is None or value.upper is None else f", in {interval(value.lower, value.upper)}"
        )
        unit = f" {value.unit}" if value.unit and not shown_unit else ""
        return _estimate(concise(value, digits)) + _text(unit + proved)
    return _text(_plain(value) if isinstance(value, float) else cell(value)) or "--"


def _plain(value: float) -> str:
    """A parameter, which is a simple fraction where its decimals would not end."""
    decimal = real(value, _PARAMETER_DIGITS)
    simple = Fraction(value).limit_denominator(_SIMPLE) if math.isfinite(value) else None
    return str(simple) if simple and float(simple) == value != float(decimal) else decimal


def _aligned(cells: list[str]) -> list[str]:
    """Numbers are padded on the left, so that their decimal points are in line."""
    leads = [_LEAD.match(text) for text in cells]
    widest = max((len(lead[2]) for lead in leads if lead), default=0)
    has_sign = any(lead and lead[1] for lead in leads)
    pads = [lead and "-" * (has_sign and not lead[1]) + "0" * (widest - len(lead[2])) for lead in leads]
    return [rf"\phantom{{${pad}$}}{text}" if pad else text for pad, text in zip(pads, cells, strict=True)]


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
