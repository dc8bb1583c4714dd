"""Every symbol has a spelling in ASCII and in LaTeX."""

import ast
import sys
from pathlib import Path

import pytest

from chanalg import Table
from chanalg.cli.encoding import spell
from chanalg.language.spelling import PASTED

ROOT = Path(__file__).parents[2]


def latex(text):
    return Table("", ("a",), ((text,),)).to_latex().splitlines()[-2].removesuffix(r" \\")


def symbols_that_plugins_print():
    for path in ROOT.joinpath("plugins").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Call):
                texts = [part.value for part in ast.walk(node) if isinstance(part, ast.Constant)]
                yield from "".join(text for text in texts if isinstance(text, str))


def test_no_symbol_of_ours_is_left_as_a_code():
    symbols = {symbol for symbol in [*"".join(PASTED), *symbols_that_plugins_print()] if symbol > "¡"}
    assert [symbol for symbol in symbols if "\\" in spell(symbol) or "U+" in latex(symbol)] == []


def test_ascii_spellings():
    assert spell("⟨c, π⟩ ≤ √Δχ² ⋆ x₁ 中") == r"<c, pi> <= sqrtDeltachi^2 * x_1 \u4e2d"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("θαϵ", r"$\theta$$\alpha$$\epsilon$"),
        ("ΩΑ𝜆", r"$\Omega$$A$$\lambda$"),
        ("x₁", r"x$_{\mbox{\scriptsize 1}}$"),
        ("-1/3 ± 2e-9", r"$-1/3 \pm 2 \times 10^{-9}$"),
        ("a ⋆ b", r"a $\star$ b"),
        ("Erdős", r"Erd\H{o}s"),
        ("中", "{[}U+4E2D]"),
    ],
)
def test_latex_spellings(text, expected):
    assert latex(text) == expected


def test_latex_is_balanced_ascii_for_any_character():
    characters = [
        *map(chr, [*range(0x3100), *range(0xFB00, 0x10000), *range(0x1D400, 0x1D800), sys.maxunicode])
    ]
    source = latex(" ".join(characters))
    bare = source.replace(r"\$", "").replace(r"\{", "").replace(r"\}", "")
    assert source.isascii() and source.isprintable()
    assert bare.count("$") % 2 == 0 and bare.count("{") == bare.count("}")
