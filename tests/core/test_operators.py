"""An operator's symmetry and traits are found by trial, and its value is right whatever it claims."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import chanalg
from chanalg.api import Operator, PluginError, build, register, registry, unregister
from chanalg.api.engines import Group


def single(posteriors):
    return np.ones_like(posteriors[:, :1]), posteriors[:, None]


def add(first, second):
    """The channel from x + x′ modulo q."""
    q = first.shape[1]
    return single(
        np.stack([sum(first[:, x] * second[:, (s - x) % q] for x in range(q)) for s in range(q)], 1)
    )


def pulled_back(posteriors, targets):
    """The channel whose input x is the input targets[x]."""
    rows = posteriors[:, None, targets]
    masses = rows.sum(axis=2)
    rows = np.where(masses[..., None] > 0, rows, rows + 1)
    return masses * posteriors.shape[1] / len(targets), rows / rows.sum(axis=2, keepdims=True)


def sharpen(posteriors):
    return single(posteriors**2 / (posteriors**2).sum(axis=1, keepdims=True))


def blur_when_sure(posteriors):
    """Inputs 0 and 1 are confused, but only on outputs that all but rule the last input out."""
    confused = posteriors.copy()
    confused[:, :2] = posteriors[:, :2].mean(axis=1, keepdims=True)
    sure = posteriors.max(axis=1, keepdims=True) > 0.95
    return single(np.where(sure, confused, posteriors))


@pytest.fixture
def define():
    def one(signature, function, **traits):
        register(operator := Operator(signature, function, **traits))
        return operator

    yield one
    unregister("op")


def matrix(rows):
    """A symmetric channel: every ordering of one row of likelihoods."""
    columns = np.array(sorted(set(itertools.permutations(rows))), object).T
    return columns * Fraction(1, columns[0].sum())


def added(first, second):
    q = len(first)
    return np.array([sum(np.kron(first[x], second[(s - x) % q]) for x in range(q)) / q for s in range(q)])


def star(first, second):
    return np.array([np.kron(a, b) for a, b in zip(first, second, strict=True)])


def chi2(channel):
    return sum(column @ column / column.sum() for column in channel.T if column.any()) - 1


def written(channel):
    return f"Matrix({str([[str(x) for x in row] for row in channel]).replace(chr(39), '')})"


@pytest.mark.parametrize("row", [(1, 1, 0, 0), (3, 1, 0, 0), (2, 2, 1, 1, 1), (3, 2, 1), (3, 1)])
def test_modular_addition_matches_brute_force(define, row):
    define("op(A: channel, B: channel)", add)
    channel = matrix(row)
    total = added(channel, channel)
    found = chanalg.evaluate("chi2(op(A, A) ★ op(A, A))", A=written(channel))
    assert found.value == pytest.approx(float(chi2(star(*[total.astype(float)] * 2))), abs=1e-13)


@pytest.mark.parametrize(
    ("engine", "options"), [("atoms", {}), ("lattice", {}), ("population", {}), (None, {"bounds": True})]
)
def test_every_engine_keeps_an_asymmetric_result_asymmetric(define, engine, options):
    define("op(A: channel)", lambda rows: pulled_back(rows, [0, 0, 2]), monotone=True)
    potts = np.full((3, 3), 1 / 6) + np.eye(3) / 2
    channel = np.eye(3)
    for _ in range(2):
        edge = (potts @ channel)[[0, 0, 2]]
        channel = star(star(edge, edge), potts)
    expression = "chi2(iterate(op(M ∘ Potts(1/2))^★2 ★ Potts(1/2), 2))"
    found = chanalg.evaluate(expression, engine=engine, **options)
    assert abs(found.value - chi2(channel)) <= found.error + 1e-14 < 1e-2


@pytest.mark.parametrize(
    ("function", "arity", "q", "group"),
    [
        (add, 2, 2, Group.FULL),
        (add, 2, 3, Group.FULL),  # x ↦ ±x + c is every permutation
        (add, 2, 4, Group.SHIFTS),
        (add, 2, 5, Group.SHIFTS),
        (add, 2, 40, Group.SHIFTS),
        (sharpen, 1, 200, Group.FULL),
        (lambda rows: single(rows[:, ::-1]), 1, 9, Group.PERMUTATIONS),
        (lambda rows: pulled_back(rows, [0, 0, 2]), 1, 3, Group.TRIVIAL),
        (blur_when_sure, 1, 3, Group.TRIVIAL),
        (blur_when_sure, 1, 7, Group.TRIVIAL),
    ],
)
def test_a_node_carries_its_group(function, arity, q, group):
    operator = Operator("op(*A: channel)", function)
    assert build.operate(operator, *[build.potts(q, Fraction(1, 2))] * arity).group == group


def test_symmetry_is_found_for_each_argument(define):
    def leak(rows, share):
        share = share if rows.dtype == object else float(share)
        return single((1 - share) * rows + share * (rows + rows[:, [1, 0, 2]]) / 2)

    define("op(A: channel, share: number)", leak)
    kept = [chanalg.evaluate(f"op(Potts(1/2), {share})").node.symmetric for share in ("0", "1/2", "1e-6")]
    assert kept == [True, False, False]


def test_a_result_may_be_given_up_to_relabelling(define):
    define("op(A: channel)", lambda rows: single(np.sort(rows)))
    for options in ({"q": 3}, {"q": 9}):
        assert chanalg.evaluate("chi2(op(Potts(1/2))^★2) - chi2(Potts(1/2)^★2)", **options).exact == 0
    text = "C(%s^★Pois(2) ★ Matrix([[1/4, 3/4], [1/2, 1/2], [0.9, 0.1]]))"
    found, truth = (chanalg.evaluate(text % a, engine="lattice") for a in ("op(Potts(1/2))", "Potts(1/2)"))
    assert abs(found.value - truth.value) <= found.error + truth.error


def test_false_blocks_are_ignored(define):
    define(
        "op(A: channel)", lambda rows: pulled_back(rows, [0, 1]), alphabet=lambda q: 2, blocks=lambda q: (q,)
    )
    assert chanalg.evaluate("Pe(op(Potts(1/4)))").exact == Fraction(3, 8)


def test_a_false_claim_to_commute_with_star_is_ignored(define):
    define("op(A: channel)", lambda rows: single((rows + Fraction(1, 2)) / 2), commutes_with_star=True)
    found = chanalg.evaluate("chi2(op(BSC(0.2)^★3))", engine="lattice")
    truth = chanalg.evaluate("chi2(BSC(0.2)^★3 ∘ Potts(1/2))", q=2)
    assert abs(found.value - truth.value) <= found.error + 1e-15


def test_a_false_claim_to_be_monotone_proves_nothing(define):
    define("op(A: channel)", sharpen, monotone=True)
    with pytest.raises(chanalg.Unsupported, match="op does not preserve degradation"):
        chanalg.evaluate("C(op(BSC(0.2)^★Pois(30)) ★ fix(BP(0.6, 4)))", q=2, bounds=True)


@pytest.mark.parametrize(("q", "size"), [(2, 2), (3, 2), (5, 3), (64, 2), (1024, 1000)])
def test_true_claims_are_kept(q, size):
    restrict = registry().get("restrict", Operator)
    node = build.operate(restrict, build.potts(q, Fraction(1, 2)), size)
    assert node.operator is restrict and node.symmetric


def test_an_operator_for_symmetric_channels_refuses_an_asymmetric_recursion(define):
    define("op(A: channel)", sharpen)
    with pytest.raises(chanalg.InputError, match="op has no single meaning"):
        chanalg.evaluate("fix(op(M) ★ Matrix([[0.9, 0.1], [0.3, 0.7]]), start=Trivial)")


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda a, b: single(np.stack([1 - a[:, 1] * b[:, 1], a[:, 1] * b[:, 1]], 1)), "uniform prior"),
        (lambda a, b: (2 * single(a)[0], single(a)[1]), "do not sum to 1"),
        (lambda a, b: (np.ones(len(a)), a), "must give factors of shape"),
        (lambda a, b: a, "must give factors of shape"),
    ],
)
def test_what_is_no_channel_is_refused(define, function, cause):
    define("op(A: channel, B: channel)", function)
    with pytest.raises(PluginError, match=cause):
        chanalg.evaluate("op(BSC(0.1), BSC(0.2))")
