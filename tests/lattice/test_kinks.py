"""Pe on the lattice, where mass lies near a tie and the narrower bands agree by chance."""

import numpy as np
import pytest
from scipy.stats import binom, norm, poisson

import chanalg
from chanalg.common import memo
from chanalg.engines.lattice.kinks.bands import Band, BandChooser


def binary_pe(strength, degree, survey, depth, step=2e-4, reach=40):
    """Plain density evolution of the log-ratio on a fine grid, by FFT. The survey is a Potts channel."""
    grid = step * np.fft.fftfreq(size := 2 ** int(np.ceil(np.log2(2 * reach / step))), 1 / size)

    def deposit(places, masses):
        low, share = np.divmod(places / step, 1)
        index = low.astype(int)
        return sum(np.bincount((index + k) % size, masses * w, size) for k, w in ((0, 1 - share), (1, share)))

    def noisy(tanhs, masses, lam):
        places = 2 * np.arctanh(lam * tanhs)
        return np.fft.rfft(deposit(places, masses * (1 + lam) / 2) + deposit(-places, masses * (1 - lam) / 2))

    tanhs, masses = np.ones(1), np.ones(1)
    side = noisy(tanhs, masses, survey)
    for _ in range(depth):
        masses = np.fft.irfft(side * np.exp(degree * (noisy(tanhs, masses, strength) - 1)))
        tanhs, masses = np.tanh(grid / 2), masses / masses.sum()  # each step would magnify its rounding
    return masses @ (1 / (1 + np.exp(np.abs(grid))))


@pytest.mark.parametrize(
    ("strength", "degree", "survey"),
    [(0.9, 4.621974, 0.8986), (0.5422, 6.450618, 0.5607), (0.7794, 4.115483, 0)],
)
def test_pe_of_a_limit_with_clusters_near_a_tie(strength, degree, survey):
    found = chanalg.evaluate(f"Pe(fix(BP({strength}, Pois({degree}), Potts({survey}))))", q=2)
    assert found.method == "lattice"
    assert found.error < 2e-5
    assert found.value == pytest.approx(binary_pe(strength, degree, survey, 14), abs=found.error + 2e-7)


@pytest.mark.parametrize(
    ("q", "text", "same"),
    [
        # The comb's gap is that of the survey behind the kernel, which no source shows.
        (
            3,
            "iterate(BP(-0.231, 194, Potts(0.3253)), 2, start=Trivial)",
            "Potts(-0.231 * 0.3253)^★194 ★ Potts(0.3253)",
        ),
        (2, "Potts(0.9) ★ Potts(0.8986)^★3 ★ (EC(0.5) ∘ Potts(0.901))^★Pois(3)", None),
        (3, "((Potts(0.4)^★3) ∘ Potts(0.35))^★4 ★ EC(0.5)", None),
    ],
)
def test_pe_agrees_with_exact_atoms(q, text, same):
    found = chanalg.evaluate(f"Pe({text})", q=q, engine="lattice")
    exact = chanalg.evaluate(f"Pe({same or text})", q=q, engine="atoms")
    assert found.value == pytest.approx(exact.value, abs=found.error + exact.error)
    assert found.error < 1e-3


@pytest.mark.parametrize("text", ["Potts(0.4)^★1200", "Potts(0.8)^★Pois(150) ★ EC(0.5)"])
def test_a_tiny_pe_keeps_its_digits_at_q_3(text):
    found, exact = (chanalg.evaluate(f"Pe({text})", q=3, engine=name) for name in ("lattice", "atoms"))
    assert found.value == pytest.approx(exact.value, abs=found.error + exact.error, rel=0)
    assert found.error < 0.05 * exact.value < 1e-30


def test_the_tiny_pe_of_a_limit_is_that_of_its_last_step_from_id():
    limit = chanalg.evaluate("Pe(fix(BP(0.5, 400)))", q=3)
    step = chanalg.evaluate("Pe(Potts(0.5)^★400)", q=3, engine="atoms")
    assert limit.method == "lattice"
    assert limit.value == pytest.approx(step.value, abs=limit.error, rel=0)
    assert limit.error < 0.02 * step.value


@pytest.mark.parametrize(
    ("first", "second", "law"),
    [(0.0972, 0.3755, binom(1600, 0.5)), (0.4848, 0.6898, binom(100, 0.5)), (0.4761, 0.6278, poisson(50))],
)
def test_two_gaps_that_resonate_beyond_the_band(first, second, law):
    """The looks before the kernel are all but perfect, so no atom is exact, and the counts are binomial."""
    looks = np.arange(law.isf(1e-15) + 1)[:, None]
    truth = np.sum(law.pmf(looks) * np.minimum(*(binom.pmf(looks.T, looks, p) for p in (first, second)))) / 2
    kernel = f"Matrix([[{first}, 1 - {first}], [{second}, 1 - {second}]])"
    written = f"{'Binom' if len(law.args) == 2 else 'Pois'}({', '.join(map(str, law.args))})"
    found = chanalg.evaluate(f"Pe((Potts(0.99)^★40 ∘ {kernel})^★{written})", q=2, engine="lattice")
    assert found.value == pytest.approx(truth, abs=found.error, rel=0)
    assert found.error < 0.002 * truth


def test_a_wide_band_on_two_lattices_agrees_with_exact_atoms():
    """The looks before the noise are products, so few of the atoms are heavy."""
    text = "Pe(((Potts(0.4)^★Binom(3, 0.7)) ∘ Potts(0.35))^★4)"
    found, exact = (chanalg.evaluate(text, engine=name, tol=3e-4) for name in ("lattice", "atoms"))
    assert abs(found.value - exact.value) <= found.error <= 3e-4


def test_a_kink_between_the_nodes_is_in_the_error():
    """E|π − 0.3| for a Gaussian log-ratio, from the chances that it passes the kink under either input."""
    found = chanalg.evaluate("mean(Gaussian(sqrt(2)), π ↦ abs(π[0] - 0.3))", q=2, engine="lattice", tol=1e-3)
    above = norm.sf(np.log(0.3 / 0.7), [0.5, -0.5])
    assert found.value == pytest.approx(0.7 * above[0] - 0.3 * above[1] - 0.2, abs=found.error)
    assert found.error < 1e-3


@pytest.mark.parametrize("radius", [70, 90, 103, 117])
def test_an_atom_near_a_tie_is_covered_at_any_band(radius, monkeypatch):
    monkeypatch.setattr(BandChooser, "first", lambda _: Band(radius, 18))
    monkeypatch.setattr(BandChooser, "following", lambda *_: None)
    memo.forget_all()
    text = "Pe(iterate(BP(NAE(3), 2, BSC(0.05)), 2))"
    exact, found = (chanalg.evaluate(text, q=2, engine=engine) for engine in ("atoms", "lattice"))
    memo.forget_all()
    assert abs(found.value - exact.value) <= found.error


def chain_pe(q, strength, survey, depth):
    """A path with a Potts look at each vertex, by listing every sequence of looks."""
    kernel, look = ((1 - lam) / q + lam * np.eye(q) for lam in (strength, survey))
    likelihoods = look[:1] * q  # by symmetry the first look shows 0
    for _ in range(depth):
        likelihoods = ((likelihoods @ kernel)[:, None] * look).reshape(-1, q)
    return 1 - likelihoods.max(axis=1).sum() / q


@pytest.mark.parametrize(("q", "strength", "survey", "tol"), [(3, 0.25, 0.2, 1e-5), (3, -0.2, 0.5, 1e-6)])
def test_a_band_that_is_fed_by_narrower_ones_meets_brute_force(q, strength, survey, tol):
    found = chanalg.evaluate(f"Pe(fix(BP({strength}, 1, Potts({survey}))))", q=q, tol=tol, engine="lattice")
    assert abs(found.value - chain_pe(q, strength, survey, 12)) <= found.error <= tol


@pytest.mark.parametrize("strength", [0.7, -0.7])
def test_a_map_with_its_noise_last_keeps_its_fine_structure(strength):
    """Its limit is that of the conjugate map, behind the noise."""
    noise = f"Potts({strength})"
    found = chanalg.evaluate(f"Pe(fix(M^★Geom(0.29) ∘ {noise}))", q=2, tol=2e-7)
    conjugate = chanalg.evaluate(f"Pe(fix((M ∘ {noise})^★Geom(0.29)) ∘ {noise})", q=2, tol=2e-7)
    assert abs(found.value - conjugate.value) <= found.error + conjugate.error < 1e-6


def test_a_short_iterate_after_a_limit_takes_all_its_steps():
    limit, g = "fix(BP(0.6, Pois(4), EC(0.7)))", "BP(0.5, 2, EC(0.9))"
    found = chanalg.evaluate(f"Pe(iterate({g}, 3, {limit}))", q=2, tol=1e-8)
    written_out = chanalg.evaluate(f"g = {g}; Pe(g(g(g({limit}))))", q=2, tol=1e-8)
    assert abs(found.value - written_out.value) <= found.error + written_out.error < 1e-6
