import re
from fractions import Fraction

import pytest

import chanalg
from chanalg.api import Count, build, registry
from chanalg.language import LATEX_SYMBOLS, is_incomplete, tokenize
from chanalg.language.spelling import PASTED

NAMES = {"A": "EC(0.5)", "B": "EC(0.25)", "P": "Potts(0.3)", "λ": "0.3", "ε": "0.5"}


def test_the_graph_is_the_one_built_by_hand(graph):
    kernel, survey = (
        build.potts(3, Fraction(3, 10)),
        build.call(registry().definitions["EC"], 3, Fraction(1, 2)),
    )
    f = build.map_of(3, lambda m: build.star(build.power(build.compose(m, kernel), Count(4)), survey))
    assert graph("(M ∘ Potts(0.3))^★4 ★ EC(0.5)") == f
    assert graph("fix(BP(3/10, 4, survey=EC(5e-1)), start=0)") == build.fix(f, build.trivial(3))


@pytest.mark.parametrize(
    ("typed", "echo"),
    [
        ("A @ P * B ** 2", "(A ∘ P) ★ (B^★2)"),
        ("A^*2 @ P", "(A^★2) ∘ P"),
        ("0.5*A*B + B*0.5", "(0.5·(A ★ B)) + (0.5·B)"),
        ("0.5*A @ P + A/2", "(0.5·(A ∘ P)) + ((1/2)·A)"),
        ("A^★2^R", "(A^★2)^R"),
        ("A^R^★2", "(A^R)^★2"),
        ("A * B <= A", "(A ★ B) ≤ A"),
        ("A ~= B", "A ≈ B"),
        ("1 + 2*3**2 == 19", "(1 + (2·(3^2))) ≡ 19"),
        ("x = -1/3", "x = -1/3"),
        ("f = x -> BP(x, 3, survey = A)", "f = x ↦ BP(x, 3, survey=A)"),
        (r"P_\lambda", "Potts(λ)"),
    ],
)
def test_echo(typed, echo):
    session = chanalg.Session()
    session.compile("; ".join(f"{name} = {value}" for name, value in NAMES.items()))
    (statement,) = session.compile(typed)
    assert (statement.text, statement.echo) == (typed, echo)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1", Fraction(1, 2)),
        ("2**-1**2", Fraction(1, 2)),
        ("8/4/2", 1),
        ("1-2-3", -4),
        ("1/2*3", Fraction(3, 2)),
        ("0.1+0.2", Fraction(3, 10)),
        ("1.e2 + .5E-1", Fraction(2001, 20)),
        ("0.3²", Fraction(9, 100)),
        ("3×10⁻²", Fraction(3, 100)),
        (r"\frac{1}{2}^{2} + \sqrt{9}", Fraction(13, 4)),
        ("1e−3", Fraction(1, 1000)),
        ("(1 + # one\n 2)", 3),
        ("\ufeffx = 2 # it's ⋆ two\r\n\r\n;; y = x; x*y # four", 4),
    ],
)
def test_numbers_are_exact(source, value):
    assert chanalg.evaluate(source).exact == value


@pytest.mark.parametrize(
    "pasted",
    [
        *(f"(M ∘ Potts(0.3))^{star}4 {star} EC(0.5)" for star in "⋆∗☆⊛*"),
        *(f"(M {circle} Potts(0.3))^★4 ★ EC(0.5)" for circle in "◦○@"),
        *(f"(M ∘ Potts(1 {minus} 0.7))^★4 ★ EC(0.5)" for minus in "−–"),
        "(𝑀 ∘ Potts(𝜆))^★4 ★ EC(ϵ)",
        "(M\u00a0∘\u2009Po\u200btts(0.\u200b3))^\u200b★4\u202f★ EC(0.5)",
        r"(M \circ P_{0.3})^{\star 4} \star EC_{\frac{1}{2}}",
        r"$\left(M\circ P_\lambda\right)^{\star4}\,\star\,\mathrm{EC}_\epsilon$",
        r"\[ \left[M \circ \operatorname{Potts}(\lambda)\right]^\star 4 \ast \text{EC}(\tfrac{1}{2}) \]",
    ],
)
def test_pasted_text_is_read_as_meant(graph, pasted):
    assert graph(pasted, **NAMES) == graph("(M ∘ Potts(0.3))^★4 ★ EC(0.5)")


def test_every_row_of_the_table_is_applied():
    for pasted, plain in PASTED.items():
        assert [t.text for t in tokenize(f"1 {pasted} 2")] == [t.text for t in tokenize(f"1 {plain} 2")]


def test_the_latex_of_a_statement_can_be_pasted_back(graph):
    source = "0.5·(M ∘ Potts(-1/4))^★Pois(4) ★ EC(0.5) + 0.5·Id"
    assert graph(chanalg.Session().compile(source)[0].latex) == graph(source)


def test_a_file_name_is_not_respelled(tmp_path, graph):
    path = tmp_path / "λ–ϵ #$.csv"
    path.write_text("0.9,0.1\n0.1,0.9\n")
    assert graph(f'Matrix("{path}")') == graph(f"Matrix(“{path}”)") == graph("BSC(0.1)")


def test_tokens_point_into_the_source():
    source = r"f = \lambda ⋆ 0.5 ? # note"
    assert [(token.kind, source[token.start : token.end]) for token in tokenize(source)] == [
        ("name", "f"),
        ("operator", "="),
        ("name", r"\lambda"),
        ("operator", "⋆"),
        ("number", "0.5"),
        ("error", "?"),
        ("comment", "# note"),
    ]
    assert (LATEX_SYMBOLS[r"\star"], LATEX_SYMBOLS[r"\lambda"]) == ("★", "λ")


def test_only_an_open_bracket_continues_a_line():
    assert all(map(is_incomplete, ["fix(", "Matrix([[1, 0],\n[0, 1]", "(1 # )"]))
    assert not any(map(is_incomplete, ["", "1 +", "C(Id))", "# (", "(? "]))


@pytest.mark.parametrize(
    ("source", "named"),
    [
        pytest.param("#" + "★" * 400_000, "1 MB", id="source"),
        pytest.param("(" * 201 + "1" + ")" * 201, "200", id="brackets"),
        pytest.param("-" * 500_000 + "1", "200", id="signs"),
        pytest.param("2^" * 300 + "2", "200", id="powers"),
        pytest.param("x ↦ " * 300 + "1", "200", id="arrows"),
        pytest.param("a = Coloring\n" + "a = fix(BP(0.5, 2, a))\n" * 300, "200", id="solvers"),
        pytest.param("1" * 5000, "1000 digits", id="digits"),
        ("q = 1025", "1024"),
        ("M^★Pois(2e9)", "1e9"),
        ("M^★(10^9 + 1)", "1e9"),
        ("1e999999999", "1e308"),
        ("9^9^9", "1e308"),
        ("exp(709)*10", "1e308"),
        ("M^★Pois(10^400)", "1e308"),
        ("w = x ↦ x(x); w(w)", "200"),
        ("t = f ↦ x ↦ f(f(x)); t(t)(t)(t)(t)(x ↦ x + 1)(0)", "too large"),
    ],
)
def test_limits_are_refused_by_name(graph, source, named):
    with pytest.raises(chanalg.LimitError, match=re.escape(named)):
        graph(source)


def test_nesting_up_to_the_limit_works(graph):
    assert chanalg.evaluate("(1 + 1*" * 200 + "1" + ")^1" * 200).exact == 201
    assert graph("iterate(M, 1, start=" * 199 + "EC(0.5)" + ")" * 199) == graph("EC(0.5)")


def test_long_scripts_need_no_recursion(graph):
    count = 1500
    assert chanalg.evaluate(" + ".join(["1"] * count)).exact == count
    assert chanalg.evaluate("x = 0\n" + "x = x + 1\n" * count + "x").exact == count
    node = graph("b = Potts(0.5); a = M\n" + "a = a ★ b\n" * count + "a(b)")
    for _ in range(count):
        node = node.channels[0]
    assert node == graph("Potts(0.5)")


def test_composing_a_kernel_with_itself_does_not_explode():
    assert chanalg.evaluate("a = Potts(0.3)\n" + "a = a ∘ a\n" * 60 + "chi2(a)").value == 0
