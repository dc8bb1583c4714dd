"""Six to eight inputs, on symmetric tensors."""

import itertools

import numpy as np
import pytest

import chanalg
from chanalg.common.errors import Unsupported
from chanalg.engines.lattice.multisets import PrefixTree, multisets, polynomial, unions

STEP = "((Potts(0.4)^★3 ★ EC(0.8)) ∘ Potts(-0.1))^★2 ★ Potts(0.3)"


def test_a_tree_of_prefixes_sums_as_the_full_tensor_does():
    rng, sets = np.random.default_rng(0), multisets(4, 3).rows
    rows, table = multisets(5, 3).rows[::2], rng.standard_normal((5, 4))
    tensor, weights, full = rng.standard_normal(len(sets)), rng.standard_normal(len(rows)), np.zeros((4,) * 3)
    for order in itertools.permutations(range(3)):
        full[tuple(sets.T[list(order)])] = tensor
    products = np.einsum("ra,rb,rc->rabc", *table[rows.T])
    tree = PrefixTree(rows)
    assert tree.expand(tensor[None], table) == pytest.approx((products * full).sum(axis=(1, 2, 3)))
    summed = np.tensordot(weights, products, 1)
    orders = sum(summed.transpose(order) for order in itertools.permutations(range(3)))
    assert tree.contract(weights, table)[0] == pytest.approx(orders[tuple(sets.T)])


def test_polynomials_multiply_through_the_unions_of_their_multisets():
    vectors, point = np.random.default_rng(1).standard_normal((5, 3, 1)), np.array([0.3, -1.2, 0.7])
    products = np.outer(polynomial(vectors[:2]), polynomial(vectors[2:]))
    coefficients = np.bincount(unions(3, 2, 3).ravel(), products.ravel())
    monomials = point[multisets(3, 5).rows].prod(axis=1)
    assert coefficients @ monomials == pytest.approx((vectors[..., 0] @ point).prod())


@pytest.mark.parametrize(("q", "name", "tol"), [(6, "C", 1e-5), (7, "chi2", 1e-3), (8, "Z", 1e-3)])
def test_a_passage_agrees_with_exact_atoms(q, name, tol):
    found = chanalg.evaluate(f"{name}({STEP})", q=q, engine="lattice", tol=tol)
    exact = chanalg.evaluate(f"{name}({STEP})", q=q, engine="atoms")
    assert abs(found.value - exact.value) <= found.error <= tol


def test_the_tolerance_chooses_between_the_lattice_and_the_sampler():
    text = "C(fix(BP(0.3, Pois(4), EC(0.5))))"
    sampled, fine = chanalg.evaluate(text, q=6), chanalg.evaluate(text, q=6, tol=1e-4)
    assert (sampled.method, fine.method) == ("population", "lattice")
    assert abs(sampled.value - fine.value) <= sampled.error + fine.error


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Pe(fix(BP(0.5, 6)))", "kink up to q = 5"),
        ("C(Potts(0.5) ⊞ Potts(0.4)^★9)", "factors up to q = 5"),
        ("C(fix(BP(0.9999, 2)))", "too large"),
    ],
)
def test_what_it_cannot_take_is_declined_at_once(text, reason):
    with pytest.raises(Unsupported, match=reason):
        chanalg.evaluate(text, q=8, engine="lattice")
