"""Transitions that are nearly continuous, messages that take turns, and margins in files."""

from fractions import Fraction

import mpmath as mp
import pytest

from chanalg import InputError, evaluate


@pytest.mark.parametrize("share", ["0.7425", "0.748", "0.74925", "0.749925", "0.7499925"])
def test_thresholds_just_before_the_stability_limit(share):
    """With checks of degree 4, the transition turns continuous at λ₂ = 3/4."""
    with mp.workdps(50):
        two = mp.mpf(share)

        def noise(x):
            reply = 1 - (1 - x) ** 3
            return x / (two * reply + (1 - two) * reply**2)

        def entropy(x):
            reply = 1 - (1 - x) ** 3
            bits = noise(x) * (two * reply**2 / 2 + (1 - two) * reply**3 / 3)
            return (bits - x * reply + x + ((1 - x) ** 4 - 1) / 4) / x**3

        conditions = {"decoding_threshold": lambda x: mp.diff(noise, x), "MAP_threshold": entropy}
        code = f"LDPC(EdgeDegrees([[2, {share}], [3, {1 - Fraction(share)}]]), 4, EC(ε))"
        for name, condition in conditions.items():
            truth = noise(mp.findroot(condition, (1e-8, 0.1), solver="anderson"))
            found = evaluate(f"{name}(ε ↦ {code}, 0, 1)", q=2)
            assert abs(found.value - truth) <= found.error < 1e-6


def test_a_punctured_protograph_whose_messages_take_turns():
    code = "Protograph([[1, 1, 1, 3], [1, 2, 1, 0]], EC({}), punctured=[2])"
    found = evaluate(f"decoding_threshold(ε ↦ {code.format('ε')}, 0, 1)", q=2)
    base = {(0, 0): 1, (0, 1): 1, (0, 2): 1, (0, 3): 3, (1, 0): 1, (1, 1): 2, (1, 2): 1}

    def all_but(edge, side, values):
        product = 1
        for other, count in base.items():
            product *= values[other] ** (count - (other == edge)) if other[side] == edge[side] else 1
        return product

    def decodes(noise):
        known = dict.fromkeys(base, 0)
        for _ in range(3000):
            lost = {edge: 1 - all_but(edge, 0, known) for edge in base}
            known = {edge: 1 - (1 if edge[1] == 2 else noise) * all_but(edge, 1, lost) for edge in base}
        return min(known.values()) > 1 - 1e-9

    assert found.error < 1e-6 and decodes(found.value - 1e-4) and not decodes(found.value + 1e-4)


def test_the_totals_of_a_base_matrix_are_no_check_and_no_bit(tmp_path):
    (path := tmp_path / "base.csv").write_text(",a,b,c,Total\nc0,2,1,1,4\nc1,1,2,2,5\nTotal,3,3,3,9\n")
    text = "decoding_threshold(ε ↦ Protograph(base, EC(ε)), 0, 1)"
    with pytest.warns(Warning, match="total"):
        found = evaluate(text, base=path, q=2)
    assert found.value == evaluate(text, base=[[2, 1, 1], [1, 2, 2]], q=2).value


@pytest.mark.parametrize("corner", ["NaN", "inf", "#DIV/0!", "about 1250"])
def test_a_spoilt_first_count_does_not_make_a_header(tmp_path, corner):
    (path := tmp_path / "counts.csv").write_text(f"{corner},30,0\n45,2980,12\n7,0,1310\n")
    with pytest.raises(InputError, match="line 1"):
        evaluate("C(Counts(file))", file=path)


@pytest.mark.parametrize(
    "code",
    [
        "LDPC(Offspring([0, 0, 0, 0.5, 0.5]), Offspring([0, 0, 0, 0, 0, 0, 0.5, 0.5]), AWGN(σ))",
        "BP(XOR(6), 2, AWGN(σ))",
    ],
)
def test_the_lattice_finds_a_decoders_jump_under_continuous_noise(code):
    """The two share no numerics: one follows the lattice's growth, the other the code's own transforms."""
    jump, threshold = (
        evaluate(f"{name}(σ ↦ {code}, 0.8, 1)", q=2) for name in ("threshold", "decoding_threshold")
    )
    assert abs(jump.value - threshold.value) <= jump.error + threshold.error < 1e-7


@pytest.mark.parametrize("check", ["Id^⊞5", "Id^⊗5 ∘ XOR(6)", "(Id ⊞ Id)^★Offspring([0, 0.5, 0.5])"])
def test_a_check_on_known_symbols_is_exact_beside_any_noise(check):
    assert evaluate(f"Pe(({check}) ★ Gaussian(1))", q=3).exact == 0


def test_known_symbols_may_still_be_missed_by_every_look():
    assert evaluate("Pe(Id^★Pois(1000))", q=2).exact is None
