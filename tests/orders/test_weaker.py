import itertools
from fractions import Fraction

import numpy as np
import pytest
from chanalg_plugins.channels.gaussian import OneHotGaussian
from chanalg_plugins.measures import entropy
from scipy.special import rel_entr

from chanalg import Matrix, evaluate, less_noisy, more_capable

SYSTEM = "fix((A, B) ↦ ((B ∘ Potts({}))^★Pois(3), (A ⊞ B) ★ BSC(0.2)))[0]"


@pytest.mark.parametrize(
    ("text", "q", "truth"),
    [
        ("less_noisy(EC(0.359999), BSC(0.1))", 2, True),
        ("less_noisy(EC(0.36), BSC(0.1))", 2, True),
        ("less_noisy(EC(0.36 + 1e-25), BSC(0.1))", 2, False),
        ("less_noisy(EC(0.49), Coloring)", 3, True),
        ("less_noisy(EC(0.51), Coloring)", 3, False),
        ("less_noisy(Potts(2/5), Potts(-1/4))", 3, True),
        ("less_noisy(Gaussian(1), BSC(0.3))", 2, True),
        ("less_noisy(EC(0.7), Gaussian(1))", 2, False),
        ("less_noisy(EC(0.3), fix(BP(0.6, Pois(5))))", 2, True),
        ("more_capable(EC(0.46899459), BSC(0.1))", 2, True),
        ("more_capable(EC(0.46899659), BSC(0.1))", 2, False),
        ("more_capable(BSC(1e-9), EC(0.999))", 2, False),
        ("more_capable(Potts(1e-30), Trivial)", 3, True),
        ("BSC(0.2398) ≤ Gaussian(1)", 2, True),
        ("BSC(0.2397) ≤ Gaussian(1)", 2, False),
        ("Gaussian(0.06) ≤ Gaussian(0.07)^★2", 9, True),
        ("Gaussian(1) ⊞ Gaussian(2) ≤ Gaussian(1.5)", 2, True),
        (f"{SYSTEM.format(0.5)} ≤ {SYSTEM.format(0.6)}", 2, True),
        ("fix(BP(NAE(3), Pois(9))) ≤ fix(BP(NAE(3), Pois(10)))", 7, True),
    ],
)
def test_a_known_order(text, q, truth):
    assert evaluate(text, q=q).value is truth


def test_the_evidence_for_less_noisy_can_be_checked_by_hand():
    witness = evaluate("less_noisy(EC(0.699), Potts(1/2))").witness
    better, worse = witness["A"].astype(float), witness["B"].astype(float)
    cells, simulations = witness["corners"].reshape(-1, 3, 3), witness["L"].reshape(-1, 4, 3)
    assert abs(np.linalg.det(cells)).sum() == pytest.approx(1 / 6)  # the decreasing priors
    for corners, simulation in zip(cells, simulations, strict=True):
        assert better @ simulation == pytest.approx(worse)
        for prior in corners:
            surplus = np.diag(prior @ worse) - simulation.T * (prior @ better) @ simulation
            assert np.linalg.eigvalsh(surplus)[0] > -1e-12


def test_the_evidence_against_less_noisy_is_exact():
    witness = evaluate("less_noisy(EC(0.3601), BSC(0.1))").witness
    prior, other = witness["p"][0], witness["r"][0]
    seen, moved = (Fraction(1, 10) + Fraction(4, 5) * chance for chance in (prior, other))
    assert witness["χ² after A"] == Fraction("0.6399") * (other - prior) ** 2 / (prior * (1 - prior))
    assert witness["χ² after B"] == (moved - seen) ** 2 / (seen * (1 - seen)) > witness["χ² after A"]


def test_no_prior_contradicts_a_verdict_on_random_matrices():
    generator, verdicts = np.random.default_rng(0), set()
    for q, noise in itertools.product((2, 3, 4), (0.1, 0.3, 0.5, 0.7, 0.9)):
        better, worse = generator.dirichlet(np.full(q + 1, 0.5), (2, q))
        worse = (1 - noise) * worse + noise / (q + 1)
        priors = generator.dirichlet(np.full(q, 0.4), 2000)
        gaps = sum(
            sign * (priors * rel_entr(matrix, (priors @ matrix)[:, None]).sum(axis=2)).sum(axis=1)
            for sign, matrix in ((1, better), (-1, worse))
        )
        quieter, abler = (
            evaluate(order(Matrix(better), Matrix(worse))) for order in (less_noisy, more_capable)
        )
        assert abler.value is bool(gaps.min() > -1e-12) and (abler or not quieter)
        verdicts.add((quieter.value, abler.value))
    assert verdicts == {(True, True), (False, True), (False, False)}


@pytest.mark.parametrize(("q", "sigma"), [(2, 0.3), (2, 5), (3, 1), (4, 0.7)])
def test_the_bounds_on_gaussian_noise_enclose_its_quadrature(q, sigma):
    channel = OneHotGaussian(q, sigma)
    laws = channel.one_sided(500, True), channel.atoms(1e-7), channel.one_sided(500, False)
    least, middle, most = (atoms.weights @ entropy.function(atoms.posteriors) for atoms in laws)
    assert least < middle < most < least + 0.15 and [a.weights.sum() for a in laws] == pytest.approx([1] * 3)


def test_w2_of_long_lists_leaves_its_light_atoms_in_the_error():
    text = "W2(Potts(0.5)^★Pois(5), Potts(0.4)^★Pois(8))"
    rough, fine = evaluate(text, q=4), evaluate(text, q=4, tol=1e-8)
    assert abs(rough.value - fine.value) <= rough.error < 1e-5 and fine.error < 1e-8
