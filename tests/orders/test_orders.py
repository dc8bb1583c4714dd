"""The orders and distances as a user types them."""

import math
from fractions import Fraction

import numpy as np
import pytest

from chanalg import Matrix, evaluate
from chanalg.common.errors import InputError

HEADLINE = "f = (M ∘ Potts(0.3))^★Pois(4) ★ EC(0.5); "
MIXTURES = "Q = 1/2·Potts(1/2) + 1/2·Potts(-1/2); P = 1/2·FSC(5/8,1/4,1/8) + 1/2·FSC(13/24,5/12,1/24); "
STRINGY = "; (P^★2) ∘ Potts(3/4) ≤ (P ∘ Potts(3/4))^★2"
SQUARE = "Matrix([[0.6, 0.3, 0.1], [0.2, 0.6, 0.2], [0.1, 0.2, 0.7]])"
COLOUR = "U = Matrix([[1, 0], [0, 1], [0, 1]]); "


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Potts(-1/4) ≤ Potts(2/5)", False),
        ("Potts(-1/4) ≥ Potts(2/5)", False),
        ("FSC(1/2, 5/12, 1/12) ≤ Potts(1/2)", False),
        ("Potts(-1/4) ≤ Potts(1/2)", True),
        ("Potts(-1/4) ≤ Potts(49/100)", False),
        ("Potts(-1/2) ≥ Potts(1/4)", True),
        ("Potts(26/100) ≤ Potts(-1/2)", False),
        ("Potts(1/2) ≤ EC(1/2)", True),
        ("Potts(-1/4) ≤ EC(1/2)", True),
        ("Potts(-1/4) ≤ EC(51/100)", False),
        ("Potts(1/4) ≤ FSC(1/2, 1/3, 1/6)", True),
        ("Potts(1/4 + 10^-25) ≤ FSC(1/2, 1/3, 1/6)", False),
        (MIXTURES + "Q ≤ P", False),
        ("1/2·Potts(3/4) + 1/2·Potts(1/4) ≤ EC(1/2)", True),
        ("1/2·Potts(76/100) + 1/2·Potts(1/4) ≤ EC(1/2)", False),
        ("P = Potts(-1/2)" + STRINGY, False),
        ("q = 2; P = Potts(1/2)" + STRINGY, True),
        ("Potts(0.5)^R ≤ BSC(0.2)", True),
        ("Potts(1/4) ≤ " + SQUARE, True),
        ("Potts(0.2501) ≤ " + SQUARE, False),
        (SQUARE + " ≤ EC(0.4)", True),
        (SQUARE + " ≤ EC(0.41)", False),
        (COLOUR + "U ≤ Matrix([[0, 1], [1, 0], [0, 1]])", False),
        (COLOUR + "U ∘ Potts(-1/2) ∘ Potts(-1/2) ≤ U", True),
        (
            COLOUR
            + "Matrix([[1, 0], [0, 1], [1/2, 1/2]]) ∘ Potts(-1/2) ≤ Matrix([[1, 0], [0, 1], [1/2, 1/2]])",
            True,
        ),
        (COLOUR + "f = BP(3/4, 2); f(f(U)) ≤ f(U)", True),
        ("EC(1/2) ★ EC(1/3) ≡ EC(1/6)", True),
        ("q = 2; Potts(-0.3) ≡ Potts(0.3)", True),
        ("Potts(-0.3) ≡ Potts(0.3)", False),
        ("Potts(0.3) ≡ Potts(0.3 + 10^-12)", False),
        ("Potts(0.3) ≈ Potts(0.3 + 10^-12)", True),
        ("Potts(sqrt(0.5) + 1e-17) ≤ Potts(sqrt(2)/2)", None),  # false, by less than a float's rounding
        (COLOUR + "U ≈ Matrix([[0, 1], [1, 0], [0, 1]])", False),
        ("Potts(1/sqrt(2)) ≤ Potts(0.8) ★ Potts(0.1)", True),
        ("Potts(0.3)^★Pois(4) ≤ EC(0.1)", True),
        ("Potts(0.1)^★25 ≤ Potts(0.2)^★20", True),  # its weights span twelve orders of magnitude
        ("EC(1 - 10^-30) ≤ Potts(0.9)^★Pois(3)", False),
        ("q = 2; EC(0.5) ≤ 0.5·Potts(0.99)^★1000 + 0.5·EC(0.9)", None),  # its zeros are underflows
        (
            "q = 2; Potts(0.3)^★Pois(1) ≤ Potts(0.999999)",
            None,
        ),  # false, but only in the tail that is left out
    ],
)
def test_verdicts(text, expected):
    assert evaluate(text).value is expected


def test_the_only_coupling_is_found():
    witness = evaluate(MIXTURES + "P ≤ Q").witness
    masses = {
        (witness["P"].posteriors[a, 0], witness["Q"].posteriors[b, 0]): m for a, b, m in witness["coupling"]
    }
    assert (
        masses[Fraction(5, 8), Fraction(2, 3)] == masses[Fraction(13, 24), Fraction(1, 2)] == Fraction(3, 8)
    )
    assert sorted(masses.values())[:2] == [Fraction(1, 8)] * 2


def test_the_stringy_tree_fails_where_no_measure_sees_it():
    verdict = evaluate("P = Potts(1/2)" + STRINGY)
    assert verdict.witness["mean under P"] - verdict.witness["mean under Q"] == Fraction(1, 264)
    assert verdict.margin == pytest.approx(-1 / 264)


@pytest.mark.parametrize(
    "text",
    [
        "fix(f, start=Trivial) ≤ fix(f)",
        "fix(f) ∘ Potts(-0.05) ≤ fix(f)",
        "fix(f) ≤ fix(f) ★ Gaussian(1)",
        "fix(f) ≤ fix(BP(0.4, Pois(5), EC(0.4)))",
        "fix(f) ≤ iterate(f, 50)",
        "iterate(f, 50) ≤ iterate(f, 49)",
        "iterate(f, 9, start=Trivial) ≤ iterate(f, 10, start=Trivial)",
        "EC(0.5) ≤ fix(f, start=Trivial)",
        "fix(f)^R ≤ (fix(f)^★2)^R",
    ],
)
def test_structure_proves_at_any_q(text):
    verdict = evaluate(HEADLINE + text, q=12)
    assert verdict.value and verdict.witness["rules"]


@pytest.mark.parametrize("symmetric", [True, False])
def test_structure_never_proves_what_the_atoms_refute(symmetric):
    import random

    from chanalg_plugins.orders.degradation import by_structure
    from chanalg_plugins.orders.finite import decide

    from chanalg.api import Atoms, Count, Evaluator, Kernel, build

    rng, evaluator, half = random.Random(0), Evaluator(), Fraction(1, 2)
    kernels = [build.potts(3, Fraction(k, 4)) for k in (-2, -1, 1, 3)]
    rows = [[Fraction(k, 4) for k in row] for row in ([4, 0, 0], [1, 3, 0], [0, 1, 3])]
    leaf = build.source(
        Atoms([1], [[half, Fraction(3, 8), Fraction(1, 8)]]) if symmetric else Kernel.from_matrix(rows)
    )

    def grow(node):
        kernel, other = rng.choice(kernels), rng.choice([leaf, kernels[0]])
        f = build.map_of(3, lambda channel: build.compose(channel, kernel))
        return rng.choice(
            [
                build.compose(node, kernel),
                build.star(node, other),
                build.power(node, Count(2)),
                build.mix([half, half], [node, other]),
                build.iterate(f, node, rng.choice([2, 3])),
                node,
            ]
        )

    proved = 0
    for _ in range(70):
        shared = rng.choice([leaf, build.compose(leaf, rng.choice(kernels))])
        low, high = grow(shared), grow(shared)
        if by_structure(evaluator, low, high) is not None:
            proved += 1
            assert decide(evaluator.exact_atoms(low), evaluator.exact_atoms(high)).value
    assert 15 < proved < 60


@pytest.mark.parametrize(
    ("text", "expected"),
    [("fix(f) ≤ EC(0.2)", True), ("Potts(0.6) ≤ fix(f)", True), ("fix(f) ≤ EC(0.45)", False)],
)
@pytest.mark.parametrize("q", [2, 3])
def test_fixed_points_are_compared_through_their_bounds(text, expected, q):
    assert evaluate(HEADLINE + text, q=q).value is expected


def test_closeness_is_not_equivalence():
    assert evaluate(HEADLINE + "fix(f, start=Trivial) ≈ fix(f)", q=2).value is True
    assert evaluate(HEADLINE + "fix(f, start=Trivial) ≡ fix(f)", q=2).value is None


def test_deficiency():
    assert evaluate("deficiency(Potts(-1/4), Potts(2/5))").exact == Fraction(1, 30)
    assert evaluate("deficiency(Potts(2/5), Potts(-1/4))").exact == Fraction(11, 60)
    assert evaluate("deficiency(BSC(0.1), BSC(0.3))").exact == Fraction(1, 5)
    assert evaluate("deficiency(Potts(1/4), Potts(-1/2))").exact == 0


def test_distances_of_a_fixed_point_enclose_closed_forms():
    """Simulating Id is guessing the input, and every coupling with one atom is the same."""
    q = 3
    numbers = {name: evaluate(f"{HEADLINE}{name}(fix(f))", q=q).value for name in ("Pe", "chi2")}
    guessing = evaluate(HEADLINE + "deficiency(Id, fix(f))", q=q)
    assert abs(guessing.value - numbers["Pe"]) <= guessing.error + 1e-4 < 1e-2
    distance = evaluate(HEADLINE + "W2(fix(f), Id)", q=q)
    truth = math.sqrt((numbers["chi2"] + 1) / q - 1 + 2 * numbers["Pe"])
    assert abs(distance.value - truth) <= distance.error + 3e-4 < 1e-2


def test_w2_from_samples_where_there_are_no_bounds():
    """Every coupling with one atom is the same."""
    limit = "fix(BP(0.6, Pois(4)))"
    found = evaluate(f"W2({limit}, Id)", q=6)
    truth = evaluate(f"sqrt((chi2({limit}) + 1)/6 - 1 + 2·Pe({limit}))", q=6)
    assert abs(found.value - truth.value) <= found.error + truth.error < 0.02
    # So little noise is Id, to far more digits than a sample has.
    found = evaluate("W2(Gaussian(0.05), EC(0.3))", q=6)
    assert abs(found.value - math.sqrt(0.3 * 5 / 6)) <= found.error < 0.02


@pytest.mark.parametrize(("step", "looks"), [("{0} ★ A0", 1500), ("{0} ★ {0}", 40)])
def test_precisions_add_through_a_deep_script(step, looks):
    lines = "".join(f"A{n + 1} = {step.format(f'A{n}')}\n" for n in range(looks))
    assert evaluate(f"A0 = Gaussian(30)\n{lines}Gaussian(1) ≤ A{looks}").value is True  # 900 looks are enough


def test_w2_between_atoms():
    assert evaluate("W2(Potts(0.5), Potts(0.2))").value == pytest.approx(0.3 * math.sqrt(2 / 3), abs=1e-12)
    assert evaluate("W2(EC(0.5), EC(0.2))").value == pytest.approx(math.sqrt(0.3 * 2 / 3), abs=1e-12)


@pytest.mark.parametrize("text", ["BSC(0.1) ≤ FSC(1/2, 1/3, 1/6)", "W2(BSC(0.1), FSC(1/2, 1/3, 1/6))"])
def test_two_alphabets_are_refused(text):
    with pytest.raises(InputError, match="q = "):
        evaluate(text)


def test_channels_with_too_many_pairs_are_compared_through_their_bounds():
    generator = np.random.default_rng(0)
    source = generator.dirichlet(np.ones(6000), 3)
    target = 0.2 * generator.dirichlet(np.ones(6000), 3) + 0.8 / 6000
    assert evaluate(Matrix(target) <= Matrix(source)).value is True


def test_relabelled_outputs_are_equivalent_if_rational_and_undecided_if_not():
    counts = np.random.default_rng(0).multinomial(9000, np.full(150, 1 / 150), 3)
    rational = np.array([[Fraction(int(count), 9000) for count in row] for row in counts])
    assert evaluate(Matrix(rational) <= Matrix(rational[:, ::-1])).value is True
    floats = np.random.default_rng(0).dirichlet(np.ones(150), 3)
    assert evaluate(Matrix(floats) <= Matrix(floats[:, ::-1])).value is None


@pytest.mark.parametrize("q", [10, 40, 80])
def test_a_square_channel_degrades_to_its_products_and_to_no_other_mixture(q):
    """With U invertible, U·R is a degradation of U just when R has no negative entry."""
    rng = np.random.default_rng(q)
    channel, noise = (rng.dirichlet(np.full(q, 3), q) + weight * np.eye(q) for weight in (0.2, 0))
    channel /= 1.2
    assert evaluate("Matrix(P) ≤ Matrix(Q)", P=channel @ noise, Q=channel).value is True
    noise[0, :2] += np.array([-1, 1]) * (noise[0, 0] + 1e-3)
    assert evaluate("Matrix(P) ≤ Matrix(Q)", P=channel @ noise, Q=channel).value is False


def test_a_nearly_singular_channel_in_floats_is_still_enclosed():
    channel = np.random.default_rng(1).dirichlet(np.ones(10), 10)
    strongest = 1 / (1 - 10 * np.linalg.inv(channel).min())
    assert evaluate("Potts(λ) ≤ Matrix(U)", q=10, λ=0.9 * strongest, U=channel).value is True
    assert evaluate("Potts(λ) ≤ Matrix(U)", q=10, λ=1.1 * strongest, U=channel).value is False
