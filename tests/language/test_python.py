import ast
import functools
import math
import random
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import chanalg
from chanalg import BP, BSC, EC, FSC, C, Id, M, Matrix, Pois, Potts, chi2, evaluate, fix, restrict
from chanalg.api import Macro, build
from chanalg.mathematics.rationals import simplest_rational

A, B, P = EC(0.5), EC(0.25), Potts(0.3)


@pytest.mark.parametrize(
    ("expression", "source"),
    [
        (C(fix((M @ Potts(0.3)) ** Pois(4) * EC(0.5))), "C(fix((M ∘ Potts(0.3))^★Pois(4) ★ EC(0.5)))"),
        (A * (B @ P), "A ★ (B ∘ P)"),
        (A * B @ P, "(A ★ B) ∘ P"),
        ((A**2) ** 3, "(A^★2)^★3"),
        (0.5 * A * B + 0.2 * A @ P + np.float64(0.3) * Id, "0.5·A ★ B + 0.2·A ∘ P + 0.3·Id"),
        (sum(w * channel for w, channel in [(1 / 3, A), (2 / 3, B)]), "1/3·A + 2/3·B"),
        (restrict(A) <= BSC(0.2), "A^R ≤ BSC(0.2)"),
        (A >= B, "A ≥ B"),
        (A == B, "A ≡ B"),
        (chanalg.equivalent(A, B), "A == B"),
        (chanalg.close(A, 0), "A ~= Trivial"),
        (2 * chi2(A) - chanalg.log(C(A)) ** 2 / 3, "2*chi2(A) - log(C(A))^2/3"),
        (fix(lambda x: x @ P * A, start=B), "fix(M ∘ P ★ A, start=B)"),
        (fix(lambda x: (lambda y: fix(lambda x: x * y))(x) @ P), "fix(x ↦ fix(M ★ x) ∘ P)"),
        (BP(0.3, np.int64(2), survey=A)(B), "(B ∘ P)^★2 ★ A"),
        (Matrix(np.array([[0.9, 0.1], [0.1, 0.9]])), "BSC(0.1)"),
        (Matrix([[1, 0], [0.25, 0.75]]), "Matrix([[1, 0], [1/4, 3/4]])"),
    ],
    ids=str,
)
def test_operators_build_the_graph_of_the_text(graph, expression, source):
    assert graph(expression) == graph(source, A=A, B=B, P=P)
    if "array" not in str(expression):
        assert graph(str(expression)) == graph(expression)


def test_a_float_is_the_simplest_rational_that_rounds_to_it():
    for value in -1 / 3, np.float32(-1 / 3), np.float16(-1 / 3), np.array(-1 / 3):
        assert evaluate("x", x=value).exact == Fraction(-1, 3)
    assert evaluate("x", x=Decimal("0.1")).exact == Fraction(1, 10)
    generator = random.Random(0)
    for value in [5e-324, 1e-300, 2.0**-30, 1e15 + 0.5, *(generator.uniform(-9, 9) for _ in range(300))]:
        simplest = simplest_rational(value)
        assert float(simplest) == value
        assert float(Fraction(value).limit_denominator(simplest.denominator - 1)) != value


def test_floats_that_sum_to_one_but_for_rounding_are_accepted():
    posterior = np.random.default_rng(1).dirichlet([1, 1, 1])
    assert evaluate(chi2(FSC(*posterior))).value == pytest.approx(3 * (posterior**2).sum() - 1, abs=1e-14)
    assert evaluate(chi2(0.7 * Id + (1 - 0.7) * A)).value == pytest.approx(1.7, abs=1e-14)


def test_bindings():
    assert evaluate("chi2(K)", lam="1/2", K="Potts(lam)").exact == Fraction(1, 2)
    assert evaluate(chi2(Potts(chanalg.parse("lam"))), lam=0.5).exact == Fraction(1, 2)
    assert evaluate("chi2(M ∘ Potts(0.5))", M=A).exact == Fraction(1, 4)
    assert evaluate("chi2(FSC(p))", p=np.array([0.5, 0.5, 0])).exact == Fraction(1, 2)
    assert evaluate("chi2(f(0.5))", f=lambda x: Potts(x)).exact == Fraction(1, 2)
    assert evaluate("chi2(f(1/4))", f=lambda x: Potts(math.sqrt(x))).exact == Fraction(1, 2)
    assert evaluate("x + 1", x=evaluate("1/3")).exact == Fraction(4, 3)
    with pytest.warns(UserWarning, match="tolerance is not an option"):
        evaluate("1", tolerance=1e-3)


def test_a_channel_result_keeps_its_graph_and_its_q(graph):
    result = evaluate(Potts(0.5) ** 2, q=4)
    assert graph(result * A) == graph("K ★ EC(0.5)", K=result) == graph("Potts(0.5)^★2 ★ EC(0.5)", q=4)


@pytest.mark.parametrize(
    "question",
    [
        chanalg.threshold(lambda x: chi2(Potts(x)) >= 0.125, 0, 1),
        chanalg.threshold(lambda x: Potts(math.sqrt(x)) >= Potts(0.5), 0, 1),
        chanalg.threshold(lambda x: evaluate("chi2(Potts(x))", x=x).value > 0.125, 0, 1),
        chanalg.threshold(lambda x: f"Potts({x}) ≥ Potts(1/4)", 0, 1),
        "threshold(x ↦ Potts(root(x)) ≥ Potts(0.5), 0, 1)",
    ],
    ids=str,
)
def test_any_python_function_can_be_followed(question):
    bindings = {"root": np.sqrt} if isinstance(question, str) else {}
    assert evaluate(question, **bindings).value == pytest.approx(0.25, abs=1e-4)


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda: bool(A <= B), "has not been evaluated"),
        (lambda: float(C(A)), "has not been evaluated"),
        (lambda: A ^ 3, r"A \*\* 3"),
        (lambda: evaluate(M @ P**4), r"\(M ∘ Potts\(0.3\)\)\^★4"),
        (lambda: evaluate(A * EC(1.5)), r"EC\(1.5\)\n +\^\^\^"),
        (lambda: evaluate("x", x=math.nan), "finite"),
        (lambda: evaluate("x", x=None), "NoneType"),
        (lambda: evaluate("x", x=1j), "complex"),
        (lambda: evaluate("x = 1"), "nothing to evaluate"),
        (lambda: evaluate("Id", q=2.5), "whole number"),
        (lambda: evaluate("1", R=1), "reserved"),
        (lambda: evaluate("x = [1]" + "; x = [x]" * 1500 + "; Matrix(x)"), "nesting"),
        (lambda: evaluate("x", x=functools.reduce(lambda inner, _: [inner], range(5000), 1)), "nesting"),
        (lambda: chanalg.Settings(prior=0.3), "a prior is a list"),
        (lambda: chanalg.sweep("x", [1, 2]), "needs a parameter"),
        (lambda: chanalg.sweep("x", {"x": [10**400]}), "finite"),
        (lambda: chanalg.sweep(3, {"x": [1]}), "never used"),
        (lambda: chanalg.Session().bind("a b", 1), "not a name"),
    ],
)
def test_mistakes(mistake, said):
    with pytest.raises(chanalg.InputError, match=said):
        mistake()


def test_settings_take_any_kind_of_number():
    assert evaluate("1", tol=np.float32(0.001), seed=np.int64(1), memory=Fraction(1, 2)) == 1
    tight, usual = (evaluate("chi2(BSC(0.1)^★Pois(30))", tol=tol, engine="lattice") for tol in (1e-320, None))
    assert abs(tight.value - usual.value) <= tight.error + usual.error


def test_one_number_is_not_silently_taken_for_a_prior():
    with pytest.warns(UserWarning, match="prior is not a list"):
        evaluate("C(Id)", prior=0.3)


def test_a_list_may_be_bound_again_and_again():
    assert evaluate("x = [1, 2]" + "; x = x" * 1500 + "; sum(x)") == 3


def test_long_and_shared_expressions(graph):
    chain, shared = A, A
    for _ in range(1500):
        chain = (chain * B) @ Id
    for _ in range(80):
        shared = 0.5 * shared + 0.5 * (shared * B)
    assert graph(chain).tag == "star" and graph(shared).tag == "mix"
    assert "…" in repr(chain)


def test_latex():
    expression = (M @ Potts(0.3)) ** 4
    assert expression._repr_latex_() == r"$\left(M \circ \mathrm{Potts}\left(0.3\right)\right)^{\star 4}$"


def test_names_are_found_and_declared(graph, define):
    define(Macro("blank -> channel", build.trivial))
    assert graph(chanalg.blank) == graph("Trivial") and not hasattr(chanalg, "Pots")
    assert "Potts(λ)" in Potts.__doc__
    stub = ast.parse(Path(chanalg.__file__).with_name("declarations.pyi").read_text(encoding="utf-8"))
    declared = {line.target.id for line in stub.body if isinstance(line, ast.AnnAssign)}
    imported = {line.names[0].name for line in stub.body if isinstance(line, ast.ImportFrom)}
    assert {*declared, *imported, "blank"} <= set(dir(chanalg))


def test_import_is_light_and_needs_no_writable_home(tmp_path):
    (tmp_path / "file").touch()
    program = (
        f"import os, sys; os.environ['XDG_CACHE_HOME'] = {str(tmp_path / 'file' / 'cache')!r};"
        "import chanalg; assert not {'numpy', 'lark'} & set(sys.modules);"
        "print(chanalg.evaluate('1 + 1').exact)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "2\n"
