"""Priors, ⊗-products, tuples and formulas, as the language reads them."""

import math
from fractions import Fraction

import numpy as np
import pytest

import chanalg
from chanalg import BP, BSC, EC, NAE, C, Id, M, Pois, Potts, chi2, evaluate, fix, iterate, mean, tensor

ROWS = [[0.88, 0.12], [0.28, 0.72]]


def entropy(*chances):
    return -sum(p * math.log(p) for p in chances)


def close(number, truth, slack=1e-15):
    return abs(number.value - truth) <= number.error + slack


def test_each_way_of_stating_a_prior_gives_the_information():
    truth = entropy(0.18, 0.82) - entropy(0.1, 0.9)
    assert close(evaluate("prior = [0.1, 0.9]; C(Potts(0.8))"), truth)
    assert close(evaluate("prior = [1, 9]/10; C(Potts(0.8))"), truth)
    assert close(evaluate("C(Potts(0.8), prior=[0.1, 0.9])"), truth)
    assert close(evaluate(C(Potts(0.8)), prior=np.array([0.1, 0.9])), truth)
    assert close(evaluate("A = Potts(0.8); prior = [0.1, 0.9]; A")["C"], truth)


def test_a_uniform_prior_for_one_call_has_a_length_as_any_other():
    assert close(evaluate("solve(λ ↦ chi2(Potts(λ)) - 1/4, 0, 1, prior=[1/2, 1/2])"), 1 / 2)
    with pytest.raises(chanalg.InputError, match="the prior has 2 entries, but this has q = 3"):
        evaluate("C(FSC(0.5, 0.3, 0.2), prior=[1/2, 1/2])")


@pytest.mark.parametrize(
    ("text", "truth"),
    [
        ("prior = [0.1, 0.9]; max(prior)", 0.9),
        ("prior = [0.1, 0.9]; -sum(prior·log(prior))", entropy(0.1, 0.9)),
        (f"min(stationary({ROWS}))", 0.3),
        ("x = [0.1, 0.2]; y = C(BSC(x)); max(y)", math.log(2) - entropy(0.1, 0.9)),
        ("w = [1, 2, 5]; C(Id, prior=w/sum(w))", entropy(1 / 8, 2 / 8, 5 / 8)),
        ("chi2(BSC(1/4)^★Offspring([1, 3]/4))", 3 / 16),
        ("solve(t ↦ sum(chi2(Potts(t·[1, 1/2]))) - 0.1, 0, 1)", 0.2),
    ],
)
def test_a_number_that_runs_over_a_list_serves_as_a_list(text, truth):
    assert close(evaluate(text), truth)


def test_a_list_that_is_not_joined_still_gives_a_table():
    def values(text):
        return [number.exact for number in evaluate(text)["value"]]

    assert values("y = [1, 3]·2; y - max(y)") == [-4, 0]
    assert values("max([1, 3], 2)") == [2, 3]
    assert values("p = [1/8, 3/4]; Pe(Trivial, prior=[p, 1 - p])") == [Fraction(1, 8), Fraction(1, 4)]
    assert values("mean(BSC(1/4), π ↦ sum(π^[1, 2]))") == [1, Fraction(5, 8)]


def test_the_prior_goes_with_a_posterior_entry_by_entry():
    information = "mean(BSC(0.1), π ↦ sum(π·log(π/prior)))"
    assert close(evaluate(information, prior=[0.1, 0.9]), entropy(0.18, 0.82) - entropy(0.1, 0.9))
    assert close(evaluate(information), math.log(2) - entropy(0.1, 0.9))
    assert evaluate("mean(EC(1/2), π ↦ sum(π^2/prior) - sum(prior), prior=[0.2, 0.3, 0.5])").exact == 1


def test_a_number_keeps_the_prior_of_its_line_and_another_q_ends_it():
    text = "prior = [0.1, 0.9]; x = Pe(Trivial); prior = [0.3, 0.7]; "
    assert evaluate(text + "Pe(Trivial) - x").exact == Fraction(1, 5)
    assert evaluate(text + "q = 2; Pe(Trivial)").exact == Fraction(3, 10)
    assert evaluate(text + "q = 3; Pe(Trivial)").exact == Fraction(2, 3)
    assert evaluate("prior = 1/2; chi2(Potts(prior))").exact == Fraction(1, 2)


def test_the_error_under_a_prior_is_exact_wherever_the_atoms_are_few():
    """An erased input is taken for the likeliest."""
    prior = [Fraction(x, 300 * 301 // 2) for x in range(1, 301)]
    found = evaluate("Pe(EC(0.5))", prior=prior)
    assert found.method == "exact" and abs(found.value - (1 - prior[-1]) / 2) <= found.error + 1e-16 < 1e-10


def test_a_report_states_its_prior_and_shows_posteriors_under_it():
    report = evaluate("BSC(0.1)", prior=[0.1, 0.9])
    assert "prior = [0.1, 0.9]" in str(report) and report.to_json()["prior"] == [0.1, 0.9]
    assert report.weights @ report.posteriors == pytest.approx([0.1, 0.9])
    assert evaluate("Pe(Trivial)", prior=None).exact == Fraction(2, 3)
    assert "prior" not in str(evaluate("BSC(0.1)", prior=[0.5, 0.5]))


@pytest.mark.parametrize("text", ["f", "fix(f)", "C(fix(f))"])
def test_a_map_that_keeps_another_prior_names_it(text):
    f = BP(ROWS, Pois(2))
    assert "It keeps prior = [0.7, 0.3]" in str(evaluate(text, f=f))
    assert "keep" not in str(evaluate(text, f=f, prior=chanalg.stationary(ROWS)))


def test_a_block_model_is_a_kernel_and_a_degree(graph):
    assert graph("SBM([[7, 1, 1], [1, 7, 1], [1, 1, 7]])") == graph("BP(2/3, Pois(3))")
    written = graph("BP(Matrix([[0.88, 0.12], [0.28, 0.72]]), Pois(21))")
    assert graph("SBM([[26.4, 8.4], [8.4, 50.4]], prior=[0.7, 0.3])") == written


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("BP(NAE(4), 3)", "(M^⊗3 ∘ NAE(4))^★3"),
        ("M^{\\otimes 3} ∘ NAE(4)", "(M ⊗ (M ⊗ M)) ∘ NAE(4)"),
        ("T = M ⊗ EC(0.5); T^⊗2 ∘ NAE(5)", "tensor(M, EC(0.5), M, EC(0.5)) @ NAE(5)"),
        ("BP(0.5·NAE(3) + 0.5·Potts(0.2), 2)", "(0.5·M^⊗2 ∘ NAE(3) + 0.5·M ∘ Potts(0.2))^★2"),
        ("M ⊞ M ★ EC(0.5)", "check(M, M) * EC(0.5)"),
        ("M^⊞4", "check_power(M, 4)"),
        ("f = (x, A) ↦ A ∘ Potts(x); f(0.5, M)", "M ∘ Potts(0.5)"),
        ("g = (A, B) ↦ (B, A ★ B); g(g(M, EC(0.5)))[-1]", "EC(0.5) ★ (M ★ EC(0.5))"),
    ],
)
def test_spellings_of_one_graph(graph, one, other):
    assert graph(one, q=2) == graph(other, q=2)


def test_information_adds_under_a_product_whose_first_entry_runs_slowest():
    assert close(evaluate("C(BSC(0.1) ⊗ EC(0.5)) - C(BSC(0.1))"), math.log(3) / 2)
    first_entry = "(Id ⊗ EC(1)) ∘ Matrix([[1, 0, 0, 0], [0, 0, 1, 0]])"
    assert evaluate(f"Pe({first_entry})", q=2).exact == 0
    assert evaluate("Pe(Id ⊗ EC(1/2), prior=[0.4, 0.1, 0.4, 0.1])", q=2).exact == Fraction(1, 10)
    assert evaluate(chi2(tensor(BSC(0.1), BSC(0.2)) @ NAE(3)), q=2).q == 2


def test_a_system_steps_all_its_members_at_once():
    text = "A, B = iterate((A, B) ↦ (A ★ B, A), 3, start=(EC(1/2), EC(1/3))); (Z(A), Z(B))"
    first, second = evaluate(text)["value"]
    assert close(first, 1 / 72) and close(second, 1 / 12)


def test_members_may_have_different_alphabets():
    system = "(A, B) ↦ (B ∘ Matrix([[1, 0, 0], [0, 1/2, 1/2]]), A ∘ Matrix([[1, 0], [0, 1], [0, 1]]))"
    assert evaluate(f"Pe(iterate({system}, 2)[0])").exact == 0
    assert evaluate(f"Pe(iterate({system}, 2)[1])").exact == Fraction(1, 3)


def test_python_writes_a_system_in_each_natural_way(graph):
    def unpacking(members):
        first, second = members
        return [second @ Potts(0.5), first * EC(0.5)]

    def any_length(members):
        return [members[i - 1] * EC(0.5) if i else members[-1] @ Potts(0.5) for i in range(len(members))]

    typed = graph("fix((A, B) ↦ (B ∘ Potts(0.5), A ★ EC(0.5)))[1]")
    _, second = fix(lambda A, B: (B @ Potts(0.5), A * EC(0.5)))
    assert graph(second) == graph(fix(unpacking)[1]) == typed
    assert graph(fix(lambda S: [S[1] @ Potts(0.5), S[0] * EC(0.5)])[1]) == typed
    assert (
        graph(fix(any_length, start=[Id, Id])[1]) == graph("fix(g, s)[1]", g=any_length, s=[Id, Id]) == typed
    )
    assert graph(chanalg.parse(str(second))) == typed


def test_a_mean_is_exact_where_it_can_be_and_takes_limits_at_zeros():
    assert evaluate("mean(Potts(1/2), π ↦ π[0]^2)").exact == Fraction(1, 6)
    assert evaluate(mean(Potts(0.5), lambda p: 1 - chanalg.max(p))).exact == Fraction(1, 3)
    assert close(evaluate("mean(EC(0.5), π ↦ -sum(π·log(π)))"), math.log(3) / 2)
    assert evaluate("mean(EC(0.5), π ↦ -sum(log(π)))").value == math.inf
    assert evaluate("mean(Potts(1/2), π ↦ π[1])", prior=[0.2, 0.8]).exact == Fraction(4, 5)


def test_an_array_of_parameters_gives_a_table():
    strengths = np.linspace(0, 1, 5)
    table = evaluate(chi2(Potts(strengths)))
    assert table["λ"] == list(strengths) and [n.value for n in table["value"]] == list(2 * strengths**2)
    table = evaluate("EC(x)^★[2, 3]", x=[0.5, 0.1], q=2)
    assert [number.exact for number in table["Pe"]] == [Fraction(1, 8), Fraction(1, 2000)]


def test_an_array_is_a_matrix_on_the_right_of_a_composition(graph):
    assert graph(iterate((M @ np.array(ROWS)) ** 2, 3)) == graph(f"iterate((M ∘ Matrix({ROWS}))^★2, 3)")


@pytest.mark.parametrize(
    "function", ["1/(π[0] - 0.3)", "1/(π[0] - 0.3)^2", "log(π[0] - 0.5)", "sqrt(max(π) - 0.6)"]
)
def test_a_function_with_a_pole_or_no_value_is_averaged_only_over_atoms(function):
    with pytest.raises(chanalg.Unsupported, match="unbounded or not real"):
        evaluate(f"mean(fix(BP(0.6, Pois(5))), π ↦ {function})", q=2)
    assert close(evaluate("mean(BSC(0.1), π ↦ sqrt(max(π) - 0.65) + 1/(π[0] - 0.6))"), 0.5 + 2 / 3, 1e-14)


def test_a_formula_of_a_huge_degree_is_not_taken_in_fractions():
    truth = math.exp(1e9 * math.log1p(-1e-9))
    assert close(evaluate("mean(BSC(1e-9), π ↦ sum(π^1e9))"), truth)
    assert close(evaluate("mean(BSC(1e-9), π ↦ sum(((π^1000)^1000)^1000))"), truth)
