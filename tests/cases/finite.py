"""Expressions with no recursion, against brute force on matrices and quadrature."""

import math
from fractions import Fraction
from typing import NamedTuple

import brute_force
import numpy as np
from oracles import looks, matrices
from oracles.estimates import Estimate, Unsettled, covering, mp, precise, spell
from oracles.laws import Binomial, Count, Listed

from cases.draws import FORCED, MEASURES, short, spell_matrix
from cases.judging import Case, Question, near, verdict

MAX_OUTPUTS = 5000  # a budget for one matrix
TINY_WIDEST = 1e-3  # relative, for a tiny Pe or Z
SMALLEST = 1e-300  # the stated limit of a relative error


class Finite(NamedTuple):
    """A channel as text and as a matrix."""

    text: str
    matrix: np.ndarray
    symmetric: bool = True

    @property
    def q(self):
        return len(self.matrix)

    def measure_names(self):
        return [name for name in MEASURES if name != "Z" or self.symmetric or self.q == 2]


def potts(q, strength):
    return Finite(f"Potts({spell(strength)})", matrices.potts(q, strength))


def erasure(q, erased):
    return Finite(f"EC({spell(erased)})", matrices.erasure(q, erased))


def listed(rows):
    return Finite(spell_matrix(rows), matrices.matrix(rows), symmetric=False)


def _check_size(outputs):
    if outputs > MAX_OUTPUTS:
        raise Unsettled("too many outputs for brute force")


def compose(channel, kernel):
    symmetric = channel.symmetric and kernel.symmetric
    return Finite(f"({channel.text} ∘ {kernel.text})", kernel.matrix @ channel.matrix, symmetric)


def star(one, other):
    _check_size(one.matrix.shape[1] * other.matrix.shape[1])
    product = brute_force.star(one.matrix, other.matrix)
    return Finite(f"({one.text} ★ {other.text})", product, one.symmetric and other.symmetric)


def power(channel, law):
    chances = [0] * law.mean + [1] if isinstance(law, Count) else law.chances
    _check_size(math.comb(channel.matrix.shape[1] + len(chances) - 2, len(chances) - 1))
    return Finite(
        f"({channel.text}^★{law})", matrices.random_power(channel.matrix, chances), channel.symmetric
    )


def mix(weight, one, other):
    text = f"({spell(weight)}·{one.text} + {spell(1 - weight)}·{other.text})"
    mixed = matrices.mix([weight, 1 - weight], [one.matrix, other.matrix])
    return Finite(text, mixed, one.symmetric and other.symmetric)


def parity(one, other):
    _check_size(one.matrix.shape[1] * other.matrix.shape[1])
    return Finite(f"check({one.text}, {other.text})", matrices.parity(one.matrix, other.matrix))


def leaf(draw, q, asymmetric=False):
    if asymmetric and draw.chance(0.6):
        outputs = draw.randint(2, 3)
        return listed([draw.distribution(outputs) for _ in range(q)])
    if q <= 4 and draw.chance(0.25):
        posterior = draw.distribution(q)
        return Finite(f"FSC({', '.join(map(spell, posterior))})", matrices.fsc(*posterior))
    return potts(q, draw.strength(q)) if draw.chance(0.65) else erasure(q, draw.probability())


def _kernel(draw, q, asymmetric):
    if asymmetric and draw.chance(0.4):
        return listed([draw.distribution(q) for _ in range(q)])
    return potts(q, draw.strength(q))


def _bounded_law(draw):
    rare = draw.probability()
    return draw.choice(
        [
            Count(draw.choice([2, 2, 3, 4, 7, 12])),
            Count(draw.randint(2, 3)),
            Binomial(draw.randint(2, 6), rare),
            Listed((1 - rare, *[0] * draw.randint(1, 5), rare)),
        ]
    )


def expression(draw, q, depth, asymmetric=False):
    """A random channel with `depth` operations above its deepest leaf."""
    if depth == 0:
        return leaf(draw, q, asymmetric)
    inner = expression(draw, q, depth - 1, asymmetric)
    operation = draw.choice(["compose", "star", "power", "mix"])
    if operation == "compose":
        return compose(inner, _kernel(draw, q, asymmetric))
    if operation == "power":
        return power(inner, _bounded_law(draw))
    other = expression(draw, q, draw.randrange(depth), asymmetric)
    return star(inner, other) if operation == "star" else mix(draw.probability(), inner, other)


def _measured(draw, channel, q):
    """Any measure, by any engine. The planner would give nearly all of these to the exact one."""
    name = draw.choice(channel.measure_names())
    engine = draw.weighted({None: 3, "lattice": {2: 5, 3: 4, 4: 0.5}.get(q, 0), "population": 1})
    options = {"engine": engine, "seed": draw.randrange(100)} if engine else {}
    truth = matrices.measures(channel.matrix)[name]
    return Case(Question(f"{name}({channel.text})", q, options), near(truth), FORCED if engine else None)


def symmetric_expressions(draw):
    q = draw.weighted({2: 6, 3: 6, 4: 2, 5: 1, 7: 1, 12: 0.5})
    return _measured(draw, expression(draw, q, draw.randint(1, 4)), q)


def asymmetric_expressions(draw):
    q = draw.weighted({2: 8, 3: 4, 4: 0.7, 6: 0.3})
    return _measured(draw, expression(draw, q, draw.randint(1, 3), asymmetric=True), q)


def operators(draw):
    """Restriction and the example plugin's parity check, with further steps after them."""
    q = draw.weighted({2: 5, 3: 3, 4: 1, 6: 0.5})
    channel = expression(draw, q, draw.randint(0, 2))
    if q == 2:
        channel = parity(channel, expression(draw, q, draw.randint(0, 2)))
    else:
        size = draw.randint(2, q - 1)
        channel = Finite(f"restrict({channel.text}, {size})", channel.matrix[:size])
    return _measured(draw, power(channel, Count(2)) if draw.chance(0.4) else channel, q)


def bounded_expressions(draw):
    q = draw.weighted({2: 3, 3: 2})
    channel = expression(draw, q, draw.randint(1, 3), asymmetric=draw.chance(0.3))
    name = draw.choice(channel.measure_names())
    question = Question(f"{name}({channel.text})", q, {"bounds": True, "tol": 1e-3})
    return Case(question, near(matrices.measures(channel.matrix)[name]))


def _small_number(draw):
    """The text and value of a small parameter, written in one of the ways that lose digits."""
    exponent, decimal = draw.randint(15, 120), draw.scale(1e-50, 1e-6)
    sigma = draw.between(0.05, 0.14, 2)
    return draw.choice(
        [
            (spell(decimal), precise(decimal)),
            (f"exp(-{exponent})", mp.exp(-exponent)),
            (f"(sqrt(2)·{spell(decimal)})", mp.sqrt(2) * precise(decimal)),
            (f"(1 - exp(-{spell(decimal)}))", -mp.expm1(-precise(decimal))),
            (f"log(1 + {spell(decimal)})", mp.log1p(precise(decimal))),
            (f"Z(Gaussian({spell(sigma)}))", mp.exp(-(precise(sigma) ** -2) / 4)),
        ]
    )


def _nearly_perfect(draw, q, kernel=False):
    text, small = _small_number(draw)
    if q == 2 and draw.chance(0.5):
        return Finite(f"BSC({text})", matrices.potts(2, 1 - 2 * small))
    if kernel or draw.chance(0.6):
        return Finite(f"Potts(1 - {text})", matrices.potts(q, 1 - small))
    return Finite(f"EC({text})", matrices.erasure(q, small))


def tiny_values(draw):
    """A tiny Pe or Z keeps a relative error, and SKL its size, through every operation."""
    q = draw.weighted({2: 4, 3: 3, 5: 1})
    channel = _nearly_perfect(draw, q)
    for operation in draw.sample(["compose", "star", "power", "mix", "parity"], draw.randint(0, 2)):
        if operation == "compose":
            channel = compose(channel, _nearly_perfect(draw, q, kernel=True))
        elif operation == "star":
            channel = star(channel, leaf(draw, q))
        elif operation == "power":
            channel = power(channel, Count(draw.randint(2, 3)))
        elif operation == "mix":
            channel = mix(draw.probability(), channel, _nearly_perfect(draw, q))
        elif q == 2:
            channel = parity(channel, channel)
    name = draw.choice(["Pe", "Z", "Pe", "Z", "SKL"])
    truth = matrices.measures(channel.matrix)[name]
    if truth.value < SMALLEST:
        raise Unsettled("too small for a float")
    options = {"bounds": True} if "Gaussian" not in channel.text and draw.chance(0.25) else {}
    return Case(Question(f"{name}({channel.text})", q, options), near(truth, TINY_WIDEST * truth.value))


def tiny_products(draw):
    """Hundreds of looks, alone or before a faint noise or a parity check, where only the tails are left."""
    flip, count = draw.between(0.02, 0.25, 2), draw.randint(100, 400)
    channel = power(Finite(f"BSC({spell(flip)})", matrices.potts(2, 1 - 2 * flip)), Count(count))
    after = draw.choice(["nothing", "noise", "parity"])
    if after == "noise":
        channel = compose(channel, _nearly_perfect(draw, 2, kernel=True))
    elif after == "parity":
        channel = Finite(f"check({channel.text}, {channel.text})", matrices.parity(*[channel.matrix] * 2))
    name = draw.choice(["Pe", "Z"])
    truth = matrices.measures(channel.matrix)[name]
    return Case(Question(f"{name}({channel.text})", 2), near(truth, TINY_WIDEST * truth.value))


def noisy_gaussians(draw):
    """A continuous channel behind a kernel, which may be nearly Id or have zeros."""
    q, sigma = draw.weighted({2: 3, 3: 1}), draw.scale(0.15, 3)
    kernel, name = potts(q, draw.strength(q)), draw.choice(["C", "chi2", "Z"])
    steps = (min(factor * float(sigma), 0.5) for factor in (0.35, 0.45))
    truths = (matrices.measures(kernel.matrix @ matrices.gaussian(q, float(sigma), h))[name] for h in steps)
    value, error = covering(*truths)
    question = Question(f"{name}(Gaussian({spell(sigma)}) ∘ {kernel.text})", q)
    return Case(question, near(Estimate(value, error + looks.ROUNDING)))


def _any_alphabet(draw):
    return draw.weighted({2: 4, 3: 4, 4: 2, 5: 1, 6: 1, 9: 1, 20: 1, 64: 0.7, 256: 0.3, 1024: 0.15})


def _looks(draw, q, text, truths):
    name = draw.choice(MEASURES)
    # At large q the error of chi2 is a share of its range, which is q − 1.
    widest = 1e-2 * max(truths[name].value, math.sqrt(q)) if name == "chi2" and q > 5 else None
    return Case(Question(f"{name}({text})", q, draw.options(q)), near(truths[name], widest))


def gaussian_looks(draw):
    q, sigma = _any_alphabet(draw), draw.scale(0.1, 5) if draw.chance(0.9) else draw.scale(5, 1e4)
    count = draw.choice([1, 1, 1, 4, 100])
    text = (
        f"Gaussian({spell(sigma)})"
        if count == 1
        else f"Gaussian({spell(sigma * math.isqrt(count))})^★{count}"
    )
    return _looks(draw, q, text, looks.gaussian(q, sigma))


def poisson_looks(draw):
    q = _any_alphabet(draw)
    strength = draw.strength(q)
    degree = short(draw.scale(0.02, 40) / (strength**2 * min(q, 1 / abs(strength))))
    if degree / q + degree * abs(strength) > 3000:
        raise Unsettled("too many counts to sum")
    text = f"Potts({spell(strength)})^★Pois({spell(degree)})"
    return _looks(draw, q, text, looks.poisson(q, strength, degree))


def orders(draw):
    """Degradation at the edges that closed forms give, and the difference between mirror images."""
    q = draw.randint(3, 6)
    strength, nudge = -draw.between(0.1, 0.9, 2) / (q - 1), draw.sign() * draw.scale(1e-25, 1e-2, 1)
    lean, looks_count = draw.between(0.2, 0.8, 2), draw.randint(2, 5)
    rows = [[Fraction(1), Fraction(0)], [lean, 1 - lean]]
    mirrored = [f"{spell_matrix(side)}^★Pois({looks_count}) ★ Gaussian(2)" for side in (rows, rows[::-1])]
    negative = f"Potts({spell(strength)})"
    text, truth, size = draw.choice(
        [
            (f"{negative} ≤ Potts({spell(-strength * (q - 1) + nudge)})", nudge > 0, q),
            (f"Potts({spell(-strength / (q - 1) * (1 + nudge))}) ≤ {negative}", nudge < 0, q),
            (f"{negative} ≤ EC({spell(1 + (q - 1) * strength + nudge)})", nudge < 0, q),
            (" ≈ ".join(mirrored), False, 2),
        ]
    )
    return Case(Question(text, size), verdict(truth))
