"""Known values, computed in rational arithmetic on full matrices, and closed forms."""

import math
from fractions import Fraction

import pytest

import chanalg

# channel | q | Pe | C | chi2 | SKL | Z
MEASURES = """
Id | 3 | 0 | 1.09861228867 | 2 | inf | 0.0
Trivial | 3 | 2/3 | 0.0 | 0 | 0.0 | 1.0
Potts(1/2) | 2 | 1/4 | 0.130812035941 | 1/4 | 0.274653072167 | 0.866025403784
Potts(1/2) | 3 | 1/3 | 0.231049060187 | 1/2 | 0.462098120373 | 0.833333333333
Potts(1/2) | 4 | 3/8 | 0.312751514711 | 3/4 | 0.603539217163 | 0.809016994375
Potts(3/10) | 3 | 7/15 | 0.084220295093 | 9/50 | 0.165335714637 | 0.938867016284
Potts(-1/4) | 3 | 7/12 | 0.0704284293352 | 1/8 | 0.152715121979 | 0.943712943361
Potts(-1/2) | 3 | 1/2 | 0.405465108108 | 1/2 | inf | 0.5
EC(1/4) | 3 | 1/6 | 0.823959216501 | 3/2 | inf | 0.25
FSC(1/2,1/3,1/6) | 3 | 1/2 | 0.0872080239608 | 1/6 | 0.183102048111 | 0.932625685454
FSC(2/5,3/10,1/5,1/10) | 4 | 3/5 | 0.106440135286 | 1/5 | 0.228217409573 | 0.925885523507
Potts(1/2)^★2 | 2 | 1/4 | 0.23004012948 | 2/5 | 0.549306144334 | 0.75
Potts(1/2)^★3 | 2 | 5/32 | 0.309425366356 | 29/56 | 0.823959216501 | 0.649519052838
Potts(1/2)^★2 | 3 | 1/3 | 0.403206602545 | 29/36 | 0.924196240747 | 0.694444444444
Potts(1/2)^★3 | 3 | 2/9 | 0.538956567751 | 93/88 | 1.38629436112 | 0.578703703704
Potts(1/2)^★2 | 4 | 3/8 | 0.542492287955 | 17/14 | 1.20707843433 | 0.654508497187
Potts(1/2) ★ Potts(1/4) | 3 | 1/3 | 0.274857410665 | 23/40 | 0.577622650467 | 0.797588984322
Potts(1/2) ★ Potts(-1/2) | 3 | 1/4 | 0.56608573896 | 19/20 | inf | 0.416666666667
Potts(-1/2)^★2 | 3 | 1/4 | 0.752038698388 | 5/4 | inf | 0.25
Potts(-1/2)^★3 | 3 | 1/8 | 0.925325493528 | 13/8 | inf | 0.125
FSC(1/2,1/3,1/6) ∘ Potts(-1/2) | 3 | 7/12 | 0.0210559616013 | 1/24 | 0.0425688019805 | 0.984101743029
EC(1/2) ∘ Potts(1/2) | 3 | 1/2 | 0.115524530093 | 1/4 | 0.231049060187 | 0.916666666667
Potts(1/2) ★ EC(1/2) | 3 | 1/6 | 0.664830674427 | 5/4 | inf | 0.416666666667
Potts(1/2)^★2 ∘ Potts(1/2) | 3 | 1/2 | 0.0952990949804 | 29/144 | 0.190135919372 | 0.930352191396
(Potts(1/2) ∘ Potts(1/2))^★2 | 3 | 1/2 | 0.113950972996 | 19/80 | 0.231049060187 | 0.916053390593
Potts(1/2)^R | 3 | 1/4 | 0.160620630851 | 3/10 | 0.34657359028 | 0.833333333333
FSC(1/2,1/3,1/6)^R | 3 | 1/3 | 0.0661520623594 | 23/180 | 0.137326536084 | 0.932625685454
"""

# channel | q | weight:(posterior); …
ATOMS = """
Potts(1/2) | 2 | 1:(3/4, 1/4)
Potts(1/2) | 3 | 1:(2/3, 1/6, 1/6)
Potts(1/2) | 4 | 1:(5/8, 1/8, 1/8, 1/8)
Potts(3/10) | 3 | 1:(8/15, 7/30, 7/30)
Potts(-1/4) | 3 | 1:(5/12, 5/12, 1/6)
Potts(-1/2) | 3 | 1:(1/2, 1/2, 0)
EC(1/4) | 3 | 3/4:(1, 0, 0); 1/4:(1/3, 1/3, 1/3)
FSC(1/2,1/3,1/6) | 3 | 1:(1/2, 1/3, 1/6)
FSC(2/5,3/10,1/5,1/10) | 4 | 1:(2/5, 3/10, 1/5, 1/10)
Potts(1/2)^★2 | 2 | 5/8:(9/10, 1/10); 3/8:(1/2, 1/2)
Potts(1/2)^★3 | 2 | 7/16:(27/28, 1/28); 9/16:(3/4, 1/4)
Potts(1/2)^★2 | 3 | 1/2:(8/9, 1/18, 1/18); 1/2:(4/9, 4/9, 1/9)
Potts(1/2)^★3 | 3 | 11/36:(32/33, 1/66, 1/66); 7/12:(16/21, 4/21, 1/21); 1/9:(1/3, 1/3, 1/3)
Potts(1/2)^★2 | 4 | 7/16:(25/28, 1/28, 1/28, 1/28); 9/16:(5/12, 5/12, 1/12, 1/12)
Potts(1/2) ★ Potts(1/4) | 3 | 5/12:(4/5, 1/10, 1/10); 7/12:(4/7, 2/7, 1/7)
Potts(1/2) ★ Potts(-1/2) | 3 | 5/6:(4/5, 1/5, 0); 1/6:(1/2, 1/2, 0)
Potts(-1/2)^★2 | 3 | 1/2:(1, 0, 0); 1/2:(1/2, 1/2, 0)
Potts(-1/2)^★3 | 3 | 3/4:(1, 0, 0); 1/4:(1/2, 1/2, 0)
FSC(1/2,1/3,1/6) ∘ Potts(-1/2) | 3 | 1:(5/12, 1/3, 1/4)
EC(1/2) ∘ Potts(1/2) | 3 | 1/2:(2/3, 1/6, 1/6); 1/2:(1/3, 1/3, 1/3)
Potts(1/2) ★ EC(1/2) | 3 | 1/2:(1, 0, 0); 1/2:(2/3, 1/6, 1/6)
Potts(1/2)^★2 ∘ Potts(1/2) | 3 | 1/2:(11/18, 7/36, 7/36); 1/2:(7/18, 7/18, 2/9)
(Potts(1/2) ∘ Potts(1/2))^★2 | 3 | 3/8:(2/3, 1/6, 1/6); 5/8:(2/5, 2/5, 1/5)
Potts(1/2)^R | 3 | 5/6:(4/5, 1/5); 1/6:(1/2, 1/2)
FSC(1/2,1/3,1/6)^R | 3 | 1/3:(3/4, 1/4); 1/4:(2/3, 1/3); 5/12:(3/5, 2/5)
"""


def table(text):
    return [line.split(" | ") for line in text.strip().splitlines()]


def within(number, truth, slack=0.0):
    return abs(number.value - truth) <= number.error + slack


@pytest.mark.parametrize("row", table(MEASURES), ids=lambda row: f"{row[0]} at {row[1]}")
def test_measures(row):
    text, q, pe, capacity, chi2, skl, z = row
    channel = chanalg.evaluate(text, q=int(q))
    assert (channel["Pe"].exact, channel["chi2"].exact) == (Fraction(pe), Fraction(chi2))
    for name, truth in {"C": capacity, "SKL": skl, "Z": z}.items():
        assert channel[name].value == pytest.approx(float(truth), rel=1e-11, abs=1e-15)
        assert channel[name].method == "exact" and channel[name].error < 1e-13


@pytest.mark.parametrize("row", table(ATOMS), ids=lambda row: f"{row[0]} at {row[1]}")
def test_atoms(row):
    text, q, listed = row
    pairs = (atom.strip(")").split(":(") for atom in listed.split("; "))
    expected = {tuple(map(Fraction, posterior.split(", "))): Fraction(weight) for weight, posterior in pairs}
    atoms = chanalg.evaluate(text, q=int(q)).atoms
    assert dict(zip(map(tuple, atoms.posteriors), atoms.weights, strict=True)) == expected


def test_two_rounds_in_fractions():
    channel = chanalg.evaluate("(Potts(1/2)^★2 ∘ Potts(1/2))^★2")
    assert (channel["Pe"].exact, len(channel.atoms)) == (Fraction(185, 432), 6)
    assert channel["chi2"].exact == Fraction(1272657861, 3418838720)


@pytest.mark.parametrize(("q", "lam"), [(3, "-1/2"), (3, "-1/3"), (3, "-1/5"), (6, "1/10"), (200, "1/3")])
def test_chi2_of_two_looks_need_not_be_subadditive(q, lam):
    lam = Fraction(lam)
    gain = (q - 1) * lam**4 * (q - 4 - (3 * q - 4) * lam) / ((1 + lam) * (1 + (q - 1) * lam**2))
    assert chanalg.evaluate(f"chi2(Potts({lam})^★2) - 2*chi2(Potts({lam}))", q=q).exact == gain


@pytest.mark.parametrize(
    ("text", "truths"),
    [
        (
            "Potts(0.3)^★Pois(4)",
            (0.371743168235, 0.283826783852, 0.568743215017, 0.661342858547, 0.7830709807),
        ),
        ("iterate(BP(0.3, Pois(4), EC(0.5)), 1)", (0.185871584118, 0.691219536260, 1.284371607509)),
    ],
)
def test_a_series_has_twelve_digits(text, truths):
    channel = chanalg.evaluate(text)
    for number, truth in zip(channel.measures.values(), truths, strict=False):
        assert within(number, truth, 1e-12) and number.error < 2e-12 and number.method == "exact"


@pytest.mark.parametrize(("lam", "looks"), [("0.1", 1000), ("0.4", 1000), ("0.7", 1001)])
def test_a_tiny_error_probability_keeps_its_digits(lam, looks):
    flip = (1 - Fraction(lam)) / 2
    terms = [math.comb(looks, k) * flip**k * (1 - flip) ** (looks - k) for k in range(looks // 2, looks + 1)]
    truth = float(sum(terms[1:]) + (0 if looks % 2 else terms[0] / 2))
    number = chanalg.evaluate(f"Pe(Potts({lam})^★{looks})", q=2)
    assert within(number, truth) and number.error < 1e-12 * truth


def test_a_large_ternary_power_is_a_plurality_vote():
    looks = 200
    ways = (
        math.comb(looks, a)
        * math.comb(looks - a, b)
        * 4 ** max(a, b, looks - a - b)
        * 3 ** (looks - max(a, b, looks - a - b))
        for a in range(looks + 1)
        for b in range(looks + 1 - a)
    )
    truth = float(1 - Fraction(sum(ways), 3 * 10**looks))
    number = chanalg.evaluate(f"Pe(Potts(0.1)^★{looks})", q=3)
    assert within(number, truth) and number.error < 1e-13


def test_the_largest_alphabet_with_two_looks():
    q, on, off = 1024, 0.5 + 0.5 / 1024, 0.5 / 1024
    channel = chanalg.evaluate("Potts(1/2)^★2", q=q)
    assert len(channel.atoms) == 2 and within(channel["Pe"], 1 - on * on - (q - 1) * on * off)


def test_laws_under_star_reach_any_offspring():
    one = chanalg.evaluate("Potts(0.0001)", q=7)
    many = [chanalg.evaluate(f"{name}(Potts(0.0001)^★Pois(1e6))", q=7) for name in ("SKL", "Z")]
    assert [number.method for number in many] == ["exact", "exact"]
    assert within(many[0], 1e6 * one["SKL"].value) and within(many[1], math.exp(-1e6 * (1 - one["Z"].value)))


def test_erasures_stay_erasures():
    number = chanalg.evaluate("C(EC(0.999999)^★Pois(2e6))", q=9)
    assert within(number, -math.expm1(-2) * math.log(9)) and number.error < 1e-12
