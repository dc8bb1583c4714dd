"""The laws of the algebra, on random small channels."""

import math
from fractions import Fraction

import numpy as np
import pytest

import chanalg


def channels(seed):
    generator, q = np.random.default_rng(seed), 2 + seed % 3
    counts = generator.integers(1, 6, (3, q))
    texts = [f"FSC({', '.join(f'{count}/{row.sum()}' for count in row)})" for row in counts]
    return q, f"A = {texts[0]}; B = 0.3·{texts[1]} + 0.7·Potts(0.4); D = Potts(-1/{q + 1}); "


def atoms(text, q):
    found = chanalg.evaluate(text, q=q).atoms
    return dict(zip(map(tuple, found.posteriors), found.weights, strict=True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("A ★ B", "B ★ A"),
        ("(A ★ B) ★ D", "A ★ (B ★ D)"),
        ("(0.5·A + 0.5·B) ★ D", "0.5·(A ★ D) + 0.5·(B ★ D)"),
        ("(D^★2)^★3", "D^★6"),
        ("(A ★ D)^R", "A^R ★ D^R"),
        ("(B ∘ Potts(0.5)) ∘ Potts(0.4)", "B ∘ Potts(0.2)"),
        ("EC(0.3) ★ EC(0.5)", "EC(0.15)"),
        ("D^★Binom(3, 0.25)", "(0.25·D + 0.75·Trivial)^★3"),
        ("D^★Excess(Offspring([0.2, 0.4, 0.4]))", "1/3·Trivial + 2/3·D"),
    ],
)
def test_equal_channels(left, right, seed):
    q, bindings = channels(seed)
    assert atoms(bindings + left, q) == atoms(bindings + right, q)


@pytest.mark.parametrize("seed", range(6))
def test_measures(seed):
    q, bindings = channels(seed)
    first, second, both, noisy = (chanalg.evaluate(bindings + t, q=q) for t in ("A", "B", "A ★ B", "B ∘ D"))
    # From the atoms themselves, since the engine uses these laws for SKL and Z.
    weights, posteriors = both.weights, both.posteriors
    skl = weights @ ((posteriors - 1 / q) * np.log(posteriors)).sum(axis=1)
    z = weights @ (np.sqrt(posteriors).sum(axis=1) ** 2 - 1) / (q - 1)
    assert math.isclose(skl, first["SKL"].value + second["SKL"].value, rel_tol=1e-12)
    assert math.isclose(z, first["Z"].value * second["Z"].value, rel_tol=1e-12)
    assert noisy["chi2"].exact == Fraction(1, q + 1) ** 2 * second["chi2"].exact
    assert both["C"].value <= first["C"].value + second["C"].value + 1e-14
