"""Random expressions with extreme and irrational parameters, against brute force on 100-digit entries."""

import math
import random

import brute_force as brute
import pytest
from oracles import matrices
from oracles.estimates import mp

import chanalg
from chanalg.api import Evaluator, Unsupported
from chanalg.engines.bounds.backend import BoundsBackend

SMALL = {
    "exp(-40)": mp.exp(-40),
    "exp(-90)": mp.exp(-90),
    "(1 - exp(-1e-10))": -mp.expm1(-mp.mpf("1e-10")),
    "(sqrt(2)*1e-17)": mp.sqrt(2) / 10**17,
    "(1 - sqrt(1 - 1e-25))": 1 - mp.sqrt(1 - mp.mpf("1e-25")),
    "2^-60.5": mp.mpf(2) ** -60.5,
    "1e-30": mp.mpf("1e-30"),
    "1e-6": mp.mpf("1e-6"),
    "(1/sqrt(7))": 1 / mp.sqrt(7),
}
MOST_OUTPUTS = 3000


def chance(rng):
    text, value = rng.choice(list(SMALL.items()))
    return (text, value) if rng.random() < 0.5 else (f"(1 - {text})", 1 - value)


def kernel(rng, q):
    text, p = chance(rng)
    match rng.randrange(3):
        case 0:
            return f"Potts({text})", matrices.potts(q, p)
        case 1:
            return f"Potts(-{text}/{q - 1})", matrices.potts(q, -p / (q - 1))
    rows = [(chance(rng), rng.randrange(q)) for _ in range(q)]
    written = [[t if y == top else f"(1 - {t})/{q - 1}" for y in range(q)] for (t, _), top in rows]
    entries = [[p if y == top else (1 - p) / (q - 1) for y in range(q)] for (_, p), top in rows]
    return f"Matrix({written})".replace("'", ""), matrices.matrix(entries)


def channel(rng, q, depth):
    text, p = chance(rng)
    if not depth:
        return (f"EC({text})", matrices.erasure(q, p)) if rng.random() < 0.3 else kernel(rng, q)
    (a, first), (b, second) = channel(rng, q, depth - 1), channel(rng, q, rng.randrange(depth))
    if first.shape[1] * max(first.shape[1], second.shape[1]) > MOST_OUTPUTS:
        return a, first
    match rng.randrange(6):
        case 0:
            return f"({a} ★ {b})", brute.star(first, second)
        case 1:
            return f"({text}·{a} + (1 - {text})·{b})", matrices.mix([p, 1 - p], [first, second])
        case 2:
            chances = [(1 - p) ** 2, 2 * p * (1 - p), p**2]
            return f"({a}^★Binom(2, {text}))", matrices.random_power(first, chances)
        case 3:
            count = rng.choice([3, 7, 12]) if first.shape[1] < 5 else 2
            return f"({a}^★{count})", matrices.power(first, count)
    right, matrix = kernel(rng, q)
    return f"({a} ∘ {right})", brute.compose(first, matrix)


def case(seed):
    rng = random.Random(seed)
    q = rng.choice([2, 2, 3, 4])
    text, matrix = channel(rng, q, rng.randrange(4))
    truths = matrices.measures(matrix)
    if q > 2 and "Matrix" in text:
        del truths["Z"]
    return q, text, truths


@pytest.mark.parametrize("seed", range(40))
def test_atoms_hold_the_truth(seed):
    q, text, truths = case(seed)
    for name, truth in truths.items():
        try:
            found = chanalg.evaluate(f"{name}({text})", q=q, engine="atoms")
        except Unsupported:
            assert name == "SKL", text  # the only one that depends on posteriors under the range of floats
            continue
        assert found.value == truth.value or abs(found.value - truth.value) <= found.error + truth.error, text
        if name in ("Pe", "Z"):
            assert found.error <= 1e-9 * truth.value + 1e-130, text


@pytest.mark.parametrize("seed", range(100, 112))
def test_bounds_hold_the_truth(seed):
    q, text, truths = case(seed)
    (statement,) = chanalg.Session(q=q).compile(text)
    request = Evaluator().request(statement.node, list(truths), 0.03)
    for (lower, upper), truth in zip(BoundsBackend().bound(request), truths.values(), strict=True):
        assert lower - truth.error <= truth.value <= upper + truth.error, text


def test_rounding_that_a_tower_of_powers_magnifies_is_not_called_exact():
    with pytest.raises(Unsupported, match="rounding"):
        chanalg.evaluate("C((((Potts(1e-15)^★1e9)^★1e9)^★1e9)^★1000)", q=2, engine="atoms")


def shift(q):
    return f"Matrix({[[int(y == (x + 1) % q) for y in range(q)] for x in range(q)]})"


def ramp(q, offset=0):
    chances = [(x + offset) % q + 1 for x in range(q)]
    return "Matrix([" + ", ".join(f"[{n}/{q + 1}, {q + 1 - n}/{q + 1}]" for n in chances) + "])"


@pytest.mark.parametrize("q", [3, 7, 11])
def test_a_cycle_of_any_period_is_followed_and_has_no_limit(q):
    found = chanalg.evaluate(f"chi2(iterate(M ∘ {shift(q)}, 100003, start={ramp(q)}) ★ {ramp(q)})")
    assert found.value == pytest.approx(
        chanalg.evaluate(f"chi2({ramp(q, 100003)} ★ {ramp(q)})").value, abs=1e-13
    )
    for start in (ramp(q), f"{ramp(q)}^★Pois(1)"):
        with pytest.raises(chanalg.NotConverged, match="cycle"):
            chanalg.evaluate(f"C(fix(M ∘ {shift(q)}, start={start}))")
    assert chanalg.evaluate(f"chi2(fix(M ∘ {shift(q)}, start=EC(1/2)))").value == pytest.approx((q - 1) / 2)


def test_a_cycle_of_supports_is_followed():
    f, start = f"(M ∘ {shift(3)})^★2", "Matrix([[1, 0], [0, 1], [0, 1]])"
    for count, capacity in [(10**9, math.log(3)), (10**9 + 2, math.log(3) - 2 / 3 * math.log(2))]:
        found = chanalg.evaluate(f"iterate({f}, {count}, start={start}) ★ {start}")
        assert (found["C"].value, found["SKL"].value) == (pytest.approx(capacity), math.inf)
    with pytest.raises(chanalg.NotConverged, match="cycle"):
        chanalg.evaluate(f"fix({f}, start={start})")


def test_a_tiny_overlap_keeps_its_digits_under_an_operator():
    # With two inputs, restriction changes nothing, but it hides the law of Z under ★.
    found = chanalg.evaluate("Z(restrict(BSC(0.11)^★300 ★ BSC(0.13)^★300))")
    truth = (16 * 0.11 * 0.89 * 0.13 * 0.87) ** 150
    assert abs(found.value - truth) <= found.error + 1e-13 * truth <= 1e-8 * truth


def test_a_chance_below_the_range_of_floats():
    found = chanalg.evaluate("Pe(Potts(0.5)^★Offspring([exp(-1000), 0, 1 - exp(-1000)]))", q=3)
    assert abs(found.value - 1 / 3) <= found.error < 1e-12
