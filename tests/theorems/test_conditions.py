"""The constants of Definition 13, and the conditions built on them."""

from fractions import Fraction

import numpy as np
import pytest
import scipy.linalg
from scipy.optimize import brentq

from chanalg import evaluate
from chanalg.common.errors import InputError

# q, λ, C^L, C^H: model-computed by a separate search over every face of the simplex.
CONSTANTS = """
3 -0.5 4.00000000 4.00000000
3 -0.495 3.17163517 3.52344892
3 -0.45 2.65972945 3.25919345
3 -0.25 2.20408163 2.73876738
3 -0.1 1.94459834 2.42846461
3 0 1.80000000 2.25000000
3 0.1 1.67346939 2.08987150
3 0.3 1.46313800 1.81316706
3 0.5 1.29600000 1.57947332
3 0.7 1.16049383 1.37300251
3 0.9 1.04875149 1.17031700
3 0.99 1.00468675 1.04437429
4 -1/3 9.00000000 9.00000000
4 -0.33 6.42013346 7.64746965
4 -0.3 4.62585034 6.75077225
4 -1/6 3.52000000 5.23971830
4 -0.1 3.12757202 4.67898133
4 0 2.66666667 4.00000000
4 0.1 2.31404959 3.46278915
4 0.3 1.81459566 2.66738367
4 0.5 1.48148148 2.10313369
4 0.9 1.07109880 1.29412183
4 0.99 1.00670858 1.07760181
5 -0.25 16.00000000 16.00000000
5 -0.2475 10.55467737 13.34410348
5 -0.125 4.90278952 8.50783143
5 -0.1 4.57241720 7.95996876
5 0 3.57142857 6.25000000
5 0.1 2.90305158 5.05864697
5 0.3 2.08085612 3.52105604
5 0.5 1.60349854 2.57397675
5 0.7 1.29599728 1.91929151
5 0.9 1.08323094 1.39300678
5 0.99 1.00777126 1.10750622
"""

# q, λ, and the dλ² at which these begin or end: (33), (96), (34), (34) with q^(5/2), Theorem 1's high case.
ONSETS = """
2 0.3 1.000000 3.4188 3.512862 8.8197 20.41
3 -0.5 0.250000 3.7546 4.101676 5.8710 21.51
3 -0.25 0.453704 3.7978 3.875035 6.5365 21.51
3 0.1 0.597561 3.8943 3.906571 7.6571 21.51
3 0.3 0.683463 3.8279 3.938833 8.3881 21.51
3 0.6 0.816425 3.5412 3.985099 9.5901 37.91
4 0.3 0.551087 3.7892 3.912535 8.0699 24.29
5 -0.25 0.062500 3.3131 3.409374 4.1889 19.03
5 0.1 0.344465 3.5585 3.572909 6.2915 19.03
5 0.3 0.480571 3.7008 3.833258 7.8554 28.04
10 0.1 0.196000 2.9094 2.925883 4.8920 13.89
100 0.01 0.018189 1.3381 1.338180 1.5634 3.58
"""


def rows(table):
    return [line.split() for line in table.strip().splitlines()]


@pytest.mark.parametrize(("q", "lam", "low", "high"), rows(CONSTANTS))
def test_constants(q, lam, low, high):
    assert evaluate(f"CL({lam})", q=int(q)).value == pytest.approx(float(low), abs=1e-8)
    assert evaluate(f"CH({lam})", q=int(q)).value == pytest.approx(float(high), abs=1e-8)


def test_constants_in_closed_form():
    assert evaluate("CL(1/2)", q=4).exact == Fraction(40, 27)
    assert evaluate("CL(-1/4)", q=3).exact == Fraction(108, 49)
    assert evaluate("CH(0.37)", q=2).exact == evaluate("CH(1)", q=7).exact == 1
    assert evaluate("CH(0)", q=100).value == pytest.approx(2500)


@pytest.mark.parametrize(("q", "lam"), [(3, -0.49), (3, 0.3), (4, 0.99), (6, -0.1)])
def test_no_point_of_the_simplex_beats_the_edge(q, lam):
    def low(p):
        return np.diag(1 / p + 1 / (q * p * p))

    def high(p):
        return np.sqrt(p).sum() * np.diag(p**-1.5) - np.outer(p**-0.5, p**-0.5)

    rng, basis = np.random.default_rng(q), scipy.linalg.null_space(np.ones((1, q)))
    for form, name in ((low, "CL"), (high, "CH")):
        best = 0
        for p in rng.dirichlet(np.full(q, 0.4), 400) * (1 - q * 1e-5) + 1e-5:
            above, below = (basis.T @ form(x) @ basis for x in (lam * p + (1 - lam) / q, p))
            best = max(best, scipy.linalg.eigvalsh(above, below)[-1])
        assert 0.7 < best / evaluate(f"{name}({lam})", q=q).value <= 1 + 1e-6


@pytest.mark.parametrize("row", rows(ONSETS))
def test_where_each_condition_begins(row):
    q, lam, *onsets = row
    questions = [("holds", 33), ("holds", 96), ("holds", 34), ("proved", 34), ("proved", 1)]
    for (name, number), onset in zip(questions, onsets, strict=True):
        digit = 10.0 ** -len(onset.partition(".")[2])
        found = [
            evaluate(
                f"{name}(BP({lam}, Pois(snr / ({lam})^2)), {number})", q=int(q), snr=float(onset) + step
            ).value
            for step in (-digit, digit)
        ]
        assert found == ([True, False] if number == 33 else [False, True])


def test_the_margin_finds_the_published_onset_at_q_2():
    onset = brentq(lambda d: evaluate("holds(BP(1/2, Pois(d)), 34)", q=2, d=d).margin, 8, 20)
    assert onset / 4 == pytest.approx(3.512862, abs=1e-6)


def test_the_three_standings_are_kept_apart():
    table = evaluate("conditions((M ∘ Potts(0.3))^★Pois(4) ★ EC(0.5))")
    status = dict(zip(table["condition"], table["status"], strict=True))
    assert status["(33)"] == "holds with the numerical constants"
    assert status["Theorem 1, low"] == status["(34)"] == status["(35)"] == "not covered"
    assert table["margin, numerical"][2] == pytest.approx(1 - 0.36 * 1.463138, abs=1e-6)
    assert evaluate("conditions(BP(0.1, 4))")["status"][2] == "proved with the paper's bounds"


def test_a_survey_helps_by_its_bhattacharyya_coefficient():
    plain, helped = (evaluate(f"holds(BP(0.6, 5, EC(0.3)), {number})") for number in (34, 35))
    assert (plain.value, helped.value) == (False, True)
    assert 1 - helped.margin == pytest.approx(0.3 * (1 - plain.margin))


def test_the_sharper_form_on_a_regular_tree():
    c, snr = 1 / (2 / 3 + (4.32 - 1) / (7.2 - 1) / 3), 4.32
    side = snr * evaluate("CH(0.6)").value * (1 - c * (snr - 1) / 11) ** 5.5
    assert evaluate("cH(BP(0.6, 12))").value == pytest.approx(c)
    assert evaluate("holds(BP(0.6, 12), 95)").margin == pytest.approx(1 - side)
    assert evaluate("holds(BP(0.6, 12), 96)").value is False


@pytest.mark.parametrize("f", ["BP(0.01, Geom(0.5))", "BP(0.01, 2, Matrix([[1, 0], [0, 1], [0, 1]]))"])
def test_other_trees_and_surveys_are_not_covered(f):
    assert evaluate(f"conditions({f})")["status"] == ["not covered"]
    assert evaluate(f"holds({f})").value is False


@pytest.mark.parametrize(
    ("f", "snr"),
    [
        ("EC(0.5) ★ (M ∘ Potts(0.5) ∘ Potts(0.6))^★Pois(4) ★ Potts(0.1)", Fraction(9, 25)),
        ("(M ∘ Coloring) ★ (M ∘ Coloring)", Fraction(1, 2)),
        ("BP(1, 3)", 3),
        ("BP(0.5, 1)", Fraction(1, 4)),
        ("BP(0, 3)", 0),
    ],
)
def test_a_model_is_read_however_it_is_written(f, snr):
    assert evaluate(f"KS({f})").exact == snr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cH((M^★2) ∘ Potts(0.5))", "not a belief-propagation map"),
        ("KS((M ★ EC(0.5))^★2)", "Trivial is not a fixed point"),
        ("KS(BP(0.5, 4, Id))", "always gives Id"),
        ("CL(-0.6)", "between -1/2 and 1"),
        ("cH(BP(0.3, 4))", "dλ² > 1"),
        ("holds(BP(0.3, 4), 36)", "numbered"),
        ("robust(BP(0.3, 4, EC(0.5)))", "no survey"),
        ("sbm_information(6.4, 2.8)", "sbm_information_ab"),
        ("sbm_information(0.3, -1)", "0 or more"),
        ("sbm_information_ab(1, -1)", "b must be"),
        ("condensation(d ↦ BP(0.5, Pois(d)), 5, 8)", "already above"),
        ("condensation(d ↦ BP(0.5, Pois(d)), 1, 2)", "trivial"),
    ],
)
def test_bad_input_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(text)
