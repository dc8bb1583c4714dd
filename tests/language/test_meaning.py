"""Scope, alphabets, sessions and measured parameters, against closed forms and graphs built another way."""

import math
from fractions import Fraction

import pytest

from chanalg import InputError, Number, Session, Settings, evaluate
from chanalg.api import Count, Macro, Operator, Query, build

F = "f = BP(0.5, 2); A = EC(0.5); "


@pytest.mark.parametrize(
    ("source", "same"),
    [
        ("f(A)", "(A ∘ Potts(0.5))^★2"),
        ("f(f)", "((M ∘ Potts(0.5))^★2 ∘ Potts(0.5))^★2"),
        ("fix(X ↦ f(X) ★ A)", "fix(f ★ A)"),
        ("X ↦ f(X)", "f"),
        ("fix(f, start=M)(A)", "fix(f, start=A)"),
        ("iterate(M ★ fix(f), 1, start=A)", "A ★ fix(f)"),
        ("g = S ↦ fix(f ★ S); g(M)(A)", "fix(f ★ A)"),
        ("g = S ↦ (M ★ S)(Coloring); g(M)(A)", "Coloring ★ A"),
        ("g = e ↦ fix(f ★ EC(e)); g(0.5)", "fix(f ★ A)"),
        ("g = e ↦ f(EC(e)); fix(M ★ g(0.5))", "fix(M ★ f(A))"),
        ("g = h ↦ fix(h); g(f)", "fix(f)"),
        ("g = x ↦ BP(x, 2); fix(g(0.5))", "fix(f)"),
        ("g = M ↦ f ★ M; g(A)", "f(A) ★ A"),
        ("x = 0.5; g = y ↦ Potts(x*y); x = 1; g(0.5)", "Potts(0.25)"),
        ("g = x ↦ y ↦ Potts(x - y); y = 0.75; g(y)(0.5)", "Potts(0.25)"),
        ("g = f ★ A; A = Id; g", "f ★ EC(0.5)"),
        ("C = A; C(C)", "C(A)"),
        ("h = Potts; h(0.5)", "Potts(0.5)"),
        ("M = A; C(f)", "C(f(A))"),
        ("M = A; fix(f)", "fix(f)"),
        ("A; _ ★ _", "A ★ A"),
        ("f; fix(_)", "fix(f)"),
        ("0 ★ (A ∘ 0)", "Trivial"),
        ("0 ≤ A", "Trivial ≤ A"),
        ("0*Id + 1*A", "A"),
        ("(A + Id)/2", "0.5·A + 0.5·Id"),
        ("FSC([1/2, 1/2, 0])", "FSC(1/2, 1/2, 0)"),
        ("BP(lambda=0.5, offspring=2)", "f"),
    ],
)
def test_these_are_the_same_graph(graph, source, same):
    assert graph(F + source) == graph(F + same)


@pytest.mark.parametrize(
    ("source", "stated", "q"),
    [
        ("Potts(0.5)", None, 3),
        ("Potts(0.5)", 5, 5),
        ("Potts(-0.8) ★ BSC(0.1)", None, 2),
        ("A = Potts(-0.8); A ★ BSC(0.1)", None, 2),
        ("A = EC(0.5); q = 4; A", 3, 4),
        ("x = C(Id); q = 4; x", None, 3),
        ("Id; q = 4; _", None, 3),
        ("Potts(0.5)^R ≤ BSC(0.2)", 4, 2),
        ("fix((M ∘ BSC(0.1))^★3)", 4, 2),
        ("fix(BP(0.5, 2), start=FSC(0.7, 0.1, 0.1, 0.1))", None, 4),
        ("Potts(0.5) ∘ Matrix([[1, 0], [0, 1], [0, 1]])", None, 3),
        ("f = (M ★ Potts(0.5))^R; f(EC(0.5))", 4, 2),
        ("threshold(x ↦ BSC(x) ≤ Potts(-0.9), 0, 0.5)", None, 2),
    ],
)
def test_alphabets(graph, source, stated, q):
    assert graph(source, stated).q == q


def test_a_restricted_channel_keeps_its_own_alphabet(graph):
    assert graph("Potts(0.5)^R ★ BSC(0.1)").channels[0].channels[0].q == 3
    assert graph("K = Potts(-1/(q - 1)); q = 4; K") == graph("Potts(-1/3)", 4) == graph("Coloring", 4)


def test_an_error_leaves_the_session_as_it_was():
    session = Session()
    list(session.run("x = 1; x + 1"))
    with pytest.raises(InputError):
        session.run("x = 5; q = 4; y = 1; 7; EC(x)")
    with pytest.raises(InputError):
        list(session.run("SKL(Id) - SKL(Id)"))
    assert (session.q, list(session.bindings)) == (None, ["x"])
    assert [result.exact for _, result in session.run("10*x + _")] == [12]


def test_results_are_cached_and_never_stale(define):
    calls = []

    @Query.define("probe(f: function, extra: number = None) -> number")
    def probe(evaluator, q, f, extra):
        calls.append((f.parameter, extra))
        return evaluator.evaluate(f(Fraction(1, 2)))

    define(probe)
    session = Session()

    def run(prefix):
        return next(session.run(prefix + "; probe(t ↦ k*chi2(Potts(t)))"))[1].value

    assert (run("k = 1"), run(""), calls) == (0.5, 0.5, [("t", None)])
    assert (run("k = 2"), run("q = 5")) == (1, 2)
    session.settings = Settings(tol=1e-3)
    assert (run(""), len(calls)) == (2, 4)


def test_copy_and_uses():
    session = Session()
    session.bind(r"\lambda", "(1/2)*1")
    other = session.copy()
    other.bind("λ", 0.25)
    assert (str(session.bindings["λ"]), str(other.bindings["λ"])) == ("(1/2)·1", "0.25")
    assert session.uses("a = b; c = c; x ↦ a + x + y; P_λ") >= {"b", "c", "y", "λ"}
    assert not session.uses("a = 1; x ↦ a + x") & {"a", "x"}


def test_plugins_are_known_by_their_signatures_alone(graph, define):
    def whole(rows):
        return rows[:, :1] ** 0, (rows / rows.sum(axis=1, keepdims=True))[:, None]

    define(
        Operator("keep(A: channel, p: number = 1/2)", lambda rows, p: whole(rows), alphabet=lambda q, p: q),
        Operator(
            "grow(A: channel)",
            lambda rows: whole(rows[:, :1] ** 0 * ([1] * (rows.shape[1] + 1))),
            alphabet=lambda q: q + 1,
        ),
        Macro("twice -> map", lambda q: build.power(build.variable(q), Count(2))),
    )
    assert graph("keep(Potts(0.5)) ★ BSC(0.1)").q == 2
    assert graph("grow(Potts(0.5)) ★ EC(0.5)").q == 4
    assert graph("fix(twice ★ EC(0.5))") == graph("fix(M^★2 ★ EC(0.5))")
    assert graph("twice(BSC(0.1))") == graph("BSC(0.1)^★2")


ROUGH = Number(0.5, 0.01, "population")


@pytest.mark.parametrize(
    ("source", "formula"),
    [
        ("chi2(Potts(x))", lambda x: 2 * x**2),
        ("chi2(Potts(chi2(Potts(x))))", lambda x: 8 * x**4),
        ("chi2(x·Id + (1 - x)·Trivial)", lambda x: 2 * x),
        ("chi2(Potts(2*x - 0.01))", lambda x: 2 * min(2 * x - 0.01, 0.99) ** 2),
        ("threshold(t ↦ chi2(Potts(t)) ≥ chi2(Potts(x)), 0, 1)", lambda x: x),
    ],
)
def test_a_measured_parameter_carries_its_error(source, formula):
    result = evaluate(source, x=ROUGH)
    reach = max(abs(formula(0.5 + shift) - formula(0.5)) for shift in (-0.01, 0.01))
    assert result.value == pytest.approx(formula(0.5), abs=1e-4)
    assert reach <= result.error + 1e-15 < 1.1 * reach
    assert result.method == "population"


def test_the_error_of_a_parameter_reaches_channels_and_verdicts():
    channel = evaluate("Potts(x)", x=ROUGH)
    assert channel["chi2"].error >= 0.02 and evaluate("chi2(A)", A=channel).error >= 0.02
    assert evaluate("Potts(x) ≤ Potts(0.505)", x=ROUGH).value is None
    assert evaluate("Potts(x) ≤ Potts(0.52)", x=ROUGH).value is True


def test_a_parameter_is_in_nats_and_exact_where_it_can_be():
    assert evaluate("chi2(Potts(chi2(Potts(1/2))))").exact == Fraction(1, 2)
    assert evaluate("chi2(Potts(C(Id)/2))", bits=True).value == pytest.approx(math.log(3) ** 2 / 2, abs=1e-13)


@pytest.mark.parametrize(
    ("source", "truth"),
    [
        ("sqrt(2)^2 - 2", 0),
        ("log(1.001)", math.log1p(0.001)),
        ("chi2(EC((1 - exp(-1e-12))*5e11))", 1 + 5e-13),
    ],
)
def test_rounding_is_counted(source, truth):
    result = evaluate(source)
    assert abs(result.value - truth) <= result.error < 0.01


def test_errors_come_before_any_numerics(define):
    define(Query("never -> number", lambda *_: pytest.fail("evaluated")))
    for source in "never; EC(2)", "Potts(never) ★ EC(2)", "threshold(x ↦ BP(x, 2, EC(2)), 1, never)":
        with pytest.raises(InputError, match="must lie between"):
            evaluate(source)
