"""What is proved, what must not be, and certificates."""

import ast
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from chanalg_plugins.proofs import NotProved, certificates, checker, guesses, prove, verify
from chanalg_plugins.proofs.checker.claims import Claim
from chanalg_plugins.proofs.checker.theorems import Theorems

import chanalg
from chanalg.cli.main import main
from chanalg.language.spelling import respell

ROOT = Path(__file__).parents[2]
REFERENCE = json.loads((ROOT / "tests/reference.json").read_text(encoding="utf-8"))
LIMIT = "fix(BP(0.6, Pois(5)))"  # at q = 2 its C is 0.366001292331, by a separate lattice program


def forged(claim, q=2, level=0, cuts=()):
    return certificates.Proof(claim, q, level, tuple(map(Fraction, cuts)), {}).certificate()


@pytest.mark.parametrize(
    ("claim", "q"),
    [
        (f"C({LIMIT}) > 0.3660012922; C({LIMIT}) < 0.3660012924", 2),
        ("f = (M ∘ Potts(0.3))^★Pois(4) ★ EC(0.5); (C(fix(f)) - 0.63953176)^2 < 1e-11; irrelevant(f)", 3),
        ("(chi2(iterate(BP(1/2, 2), 1)) - 29/36)^2 < 1e-9", 3),
        ("chi2(Potts(-1/2)^★2) == 5/4; SKL(Coloring) > 1e300; C(Id) < log(q) + 1e-12", 3),
        ("stable(BP(1/2, Pois(3.8)))", 3),
        ("stable(BP(0.8, 2))", 2),
        ("stable(BP(0.6, Pois(d))) for d from 4 to 5", 2),
        ("fix(BP(0.5, Pois(d))) == 0 for d from 0 to 3.9", 2),
        ("fix(BP(-1/2, Pois(0.5))) ≡ Trivial", 3),
        ("irrelevant(BP(0, 3, 0.5·BSC(0.1) + 0.5·Matrix([[0.7, 0.3, 0], [0, 0.3, 0.7]])))", 2),
        ("C(fix(BP(0.6, Pois(5)), Potts(1e-30))) > 0.366", 2),
        ("C(iterate(BP(0.6, Pois(sqrt(26))), 10^100)) > 0.366", 2),
        ("C(fix(BP(0.6, Pois(d)))) > d/20 for d from 4 to 7", 2),
        ("SKL(fix(BP(0.3, 2, EC(0.5)))) > 1e300", 2),
    ],
)
def test_true_claims_are_proved_and_verified(claim, q):
    assert verify(prove(claim, q)).claim == claim


FALSE = [
    (f"C({LIMIT}) > 0.36600129234", 2),
    (f"C({LIMIT}) < 0.36600129232", 2),
    (f"C({LIMIT}) > C({LIMIT})", 2),
    (f"C({LIMIT}) > 0; Z({LIMIT}) > 1", 2),
    (f"{LIMIT} ≡ Trivial", 2),
    ("fix(BP(0.5, Pois(4.000000000001))) ≡ Trivial", 2),
    ("fix(BP(0.1, 1, EC(0.999999999999))) ≡ Trivial", 2),
    ("fix(BP(0.5, Pois(d))) ≡ Trivial for d from 3 to 4.01", 2),
    ("fix(BP(0.5, Pois(5 - (d - 2)^2 * 2))) ≡ Trivial for d from 1 to 3", 2),  # true at both ends
    ("C(fix(BP(0.6, Pois(3 + (d - 2)^2)))) > 0.1 for d from 0 to 4", 2),
    ("C(fix(BP(0.6, Pois(5)), Trivial)) > 0", 2),
    ("C(fix(BP(0.5, Pois(3.99)))) > 0", 2),
    ("C(iterate(BP(0.5, Pois(3)), 300)) ≤ 0", 2),
    ("irrelevant(BP(1, 2, EC(1)) ★ Trivial)", 2),
    ("stable(M)", 2),
    ("0^0 < 1", 2),
    ("(-2)^2 < 0", 2),
    ("1/(d - 1) < 5 for d from 0 to 2", 2),
    ("SKL(Id) - SKL(Id) ≤ 0", 2),
    ("SKL(Id) < SKL(Id)", 2),
    ("1 + 1e-1000 ≤ 1", 2),
    ("d*(d - 1) ≥ 0 for d from 0 to 1", 2),
    ("stable(M ∘ Potts(-1))", 2),
    ("fix(BP(0.6, 5), Potts(1e-30)) ≡ Trivial", 2),
    ("C(fix(BP(0.3, 2, Potts(1e-30)))) ≤ 0", 2),
    ("C(iterate(BP(0.6, 5), 300, Potts(1e-200))) > 0.1", 2),
    ("C(iterate(BP(0.6, 5), 5000, Potts(1e-200))) < 0.1", 2),
]


@pytest.mark.parametrize(("claim", "q"), FALSE)
def test_no_certificate_proves_a_false_claim(claim, q):
    with pytest.raises(chanalg.ComputeError):
        verify(forged(claim, q))


@pytest.mark.parametrize("spoilt", ["basis", "fit", "axes", "slow_axes", "enlarged"])
def test_bad_guesses_never_exclude_the_truth(spoilt, monkeypatch):
    honest, generator = getattr(guesses, spoilt), np.random.default_rng(0)
    for size in 1e-7, 1e-2:

        def noisy(*arguments, size=size):
            guess = honest(*arguments)
            return guess * (1 + size * generator.normal(size=guess.shape))

        monkeypatch.setattr(guesses, spoilt, noisy)
        for claim in f"C({LIMIT}) > 0.36600129234", f"C({LIMIT}) < 0.36600129232":
            with pytest.raises(NotProved):
                Claim(claim, 2).check(Theorems(0), ())


@pytest.mark.parametrize("factor", [0, -1, 2.1])
def test_a_wrong_potential_is_rejected(factor, monkeypatch):
    honest = guesses.potential
    monkeypatch.setattr(guesses, "potential", lambda curvatures: factor * honest(curvatures))
    with pytest.raises(NotProved, match="no potential"):
        verify(forged("stable(BP(0.6, Pois(5)))"))


@pytest.mark.parametrize(
    ("claim", "reason"),
    [
        ("stable(BP(0.5, Geom(0.1)))", "the name Geom"),
        ("stable(BP(-1/2, Pois(9)))", "λ < 1 is needed"),
        ("stable(BP(1/2, Pois(4)))", "Kesten–Stigum"),
        ("stable(BP(0.5, 3) ★ M)", "this use of ★"),
        ("stable(BP(0.5, 3) ∘ Potts(0.5))", "this use of ∘"),
        ("stable(BP(1/sqrt(3), 5))", "not one exact fraction"),
        ("stable(BP(x, 9)) for x from 0.5 to 0.6", "not one exact fraction"),
        ("irrelevant(BP(0.5, 3))", "has none"),
        ("irrelevant(BP(0.5, 3, Matrix([[1, 0], [0, 1], [0, 1]])))", "not symmetric"),
        ("irrelevant(BP(0.5, 3, BSC(0.1)))", "has q = 2"),
        ("irrelevant(BP(0.5, 3, 0.5·Id + 0.6·Trivial))", "do not sum to 1"),
        ("prior = [0.2, 0.3, 0.5]; C(Id) > 1.09", "prior is taken"),
        ("Trivial = Id; C(Trivial) > 1", "Trivial is taken"),
        ("C(Id, prior=[0.2, 0.3, 0.5]) > 1.09", "do not fit"),
        ("1 < 2 # and stable(M)", "no comments"),
        ("1 < 2 \uff03 \uff1b C(Id) > 100", "no comments"),  # the wide forms of # and ;
        ("Id\u3164 = Trivial; C(Id\u3164) < 0.1", "hidden characters"),
        ('"stable"(BP(0.5, 2))', "not a claim"),
        ("f = BP(0.5, 3)", "no claim"),
        ("C(Id)", "not a claim"),
        ("1 < 2 for d from 0 to 1", "does not use d"),
        ("d < 1 for d from 3 to 0", "lower end"),
    ],
)
def test_other_claims_are_refused_by_name(claim, reason):
    with pytest.raises(chanalg.ChanalgError, match=reason):
        verify(forged(claim, 3))


@pytest.mark.parametrize(
    "claim",
    [
        "d > 0 for d from 5 to 6; 1 > 2",
        "d > 5.5 for d from 5 to 6; d > 0 for d from 6 to 7",
        'x = "("; 2 < 1; y = ")"; 1 < 2',
        "(2 < 1\n1 < 2)",
        "1 < 2 < 0",
        "lambda = 3; λ > 2 for λ from 0 to 1",
    ],
)
def test_no_part_of_a_claim_goes_unread(claim):
    with pytest.raises(chanalg.ChanalgError):
        verify(forged(claim))


@pytest.mark.parametrize(
    "text",
    [
        "-2^2 + 2^3^2 - 2^-1 + 1/2/2",
        "C(EC(0.3) * FSC(1/2, 1/3, 1/6)**2)",
        "Z(1/4·Coloring ∘ Potts(0.7) + 3/4·EC(epsilon=0.2))",
        "SKL((Potts(0.4)^★2 ∘ Potts(-0.3))^★3)",
        "chi2(iterate(EC(0.9) ★ (M ∘ Potts(0.8) ∘ Potts(-0.5))^★2, 2, Potts(0.3)))",
        "C(BP(Potts(0.5), 3, survey=Potts(0.2))(0))",
    ],
)
def test_a_claim_means_what_the_language_does(text):
    found = chanalg.evaluate(text, q=3)
    verify(forged(f"(({text}) - ({found.value}))^2 < 1e-8", 3))


def test_enclosures_hold_the_reference():
    held = 0
    for row in REFERENCE:
        if (
            row["q"] == 2
            and row["group"] == "main"
            and row["expr"].startswith(("C(fix", "chi2(fix", "Pe(fix"))
        ):
            (found,) = prove(f"{row['expr']} ≥ -1", 2).enclosures.values()
            assert found.low - row["error"] <= row["value"] <= found.high + row["error"]
            held += 1
    assert held >= 6


def test_python_expressions_and_ranges():
    from chanalg import BP, C, Pois, fix

    assert prove(C(fix(BP(0.6, Pois(5)))) > 0.366, q=2).q == 2
    proof = chanalg.prove("stable(BP(0.6, Pois(d)))", 2, over={"d": (Fraction(9, 2), 4.6)})
    assert proof.claim.endswith("for d from 9/2 to 4.6")


def test_cuts_cannot_leave_a_gap():
    claim = "(d - 2)^2 > 0.01 for d from 0 to 4"
    for cuts in (), (1, 3), (3, 1), (1, 1, 9), (-1, 0):
        with pytest.raises(NotProved):
            verify(forged(claim, cuts=cuts))


def test_no_spelling_of_a_comment_hides_a_false_claim():
    for code in range(0x110000):
        if "#" in respell(chr(code))[0]:
            with pytest.raises(chanalg.InputError, match="no comments"):
                Claim(f"1 < 2 {chr(code)} and 2 < 1", 2)


@pytest.mark.parametrize("extra", [{"Claim": "2 < 1"}, {"hints": {"level": 0, "cuts": [], "claim": "2 < 1"}}])
def test_a_certificate_says_nothing_that_is_not_checked(extra):
    content = forged("1 < 2") | extra
    del content["checksum"]
    with pytest.raises(chanalg.InputError, match="holds more"):
        verify(content | {"checksum": certificates._checksum(content)})


def run(*arguments):
    return main(arguments, "chanalg", standalone_mode=False) or 0


def test_the_commands(tmp_path, capsys):
    path = tmp_path / "proof.json"
    assert run("prove", "-q", "2", f"C({LIMIT}) > 0.4", "-o", str(path)) == 3 and not path.exists()
    assert "it is false" in capsys.readouterr().err
    assert run("prove", "-q", "2", "C(fix(BP(0.6, Pois(d)))) > 0.3", "--over", "d=5:6", "-o", str(path)) == 0
    good = path.read_text("utf-8")
    path.write_text("\ufeff" + good.replace("\n", "\r\n"), "utf-8")
    assert run("verify", str(path)) == 0
    assert "> 0.3 for d from 5 to 6" in capsys.readouterr().out
    damaged = [
        good.replace(*change)
        for change in [("0.3", "0.2"), ('"q": 2', '"q": 3'), ('"level": 0', '"level": 1')]
    ]
    for text in [*damaged, good[:-9], "", "[]", good.replace('"q"', '"claim": "stable(M)", "q"')]:
        path.write_text(text, "utf-8")
        assert run("verify", str(path)) in (2, 3)
        assert "proved at" not in capsys.readouterr().out


def test_a_kept_certificate_verifies():
    assert verify(ROOT / "examples/proofs/stable.json").claim == "stable(BP(1/2, Pois(4.2)))"


def test_bounds_say_proved_only_of_what_is():
    found = chanalg.evaluate(LIMIT, q=2, bounds=True)
    assert (
        found["C"].proved and found["C"].lower <= 0.366001292331 <= found["C"].upper < found["C"].lower + 1e-9
    )
    assert "proved in" in str(found["C"]) and "proved in" in str(found["Pe"])
    for text in (
        "C(fix(BP(0.6, 5, Gaussian(3))))",
        f"C({LIMIT}, prior=[0.4, 0.6])",
        "C(fix(BP(1/sqrt(3), 5)))",
    ):
        assert not chanalg.evaluate(text, q=2, bounds=True, tol=1e-3).proved


def test_the_checker_imports_no_engine():
    for path in Path(checker.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("chanalg"):
                assert node.module == "chanalg" or node.module.startswith("chanalg_plugins.proofs")
