"""Measures under a prior, and means of typed functions, against brute force and density evolution."""

from fractions import Fraction

import numpy as np
from oracles import binary, matrices
from oracles.estimates import Estimate, spell
from oracles.laws import Count

from cases import finite
from cases.draws import FORCED, biased_kernel
from cases.judging import WIDEST_PE, Case, Question, near

# Each function of a posterior as it is typed, and on rows. The second group has kinks.
SMOOTH = {
    "sum(π^3)": lambda p: (p**3).sum(axis=1),
    "π[0]·π[-1]^2": lambda p: p[:, 0] * p[:, -1] ** 2,
    "-sum(π·log(π))": lambda p: -(p * np.log(np.where(p > 0, p, 1))).sum(axis=1),
    "tanh(3·π[1] - 1)": lambda p: np.tanh(3 * p[:, 1] - 1),
    "log(sum(exp(5·π)))": lambda p: np.log(np.exp(5 * p).sum(axis=1)),
    "sum(sqrt(π))": lambda p: np.sqrt(p).sum(axis=1),
    "1/(0.05 + π[0])": lambda p: 1 / (np.longdouble("0.05") + p[:, 0]),
}
KINKED = {
    "max(π)": lambda p: p.max(axis=1),
    "min(π)": lambda p: p.min(axis=1),
    "max(π)^2": lambda p: p.max(axis=1) ** 2,
    "abs(π[0] - 0.3)": lambda p: abs(p[:, 0] - np.longdouble("0.3")),
    "sum(max(π, 0.6))": lambda p: np.maximum(p, np.longdouble("0.6")).sum(axis=1),
    "sqrt(sum((π - 0.5)^2))": lambda p: np.sqrt(((p - 0.5) ** 2).sum(axis=1)),
}
# These still bend where a posterior is far too small for any node.
SINGULAR = {
    "π[0]^0.1": lambda p: p[:, 0] ** np.longdouble("0.1"),
    "sum(π^0.3)": lambda p: (p ** np.longdouble("0.3")).sum(axis=1),
    "sqrt(π[-1])": lambda p: np.sqrt(p[:, -1]),
    "1/(1 + 1e12·π[1])": lambda p: 1 / (1 + 10**12 * p[:, 1]),
    "log(1e-15 + π[0])": lambda p: np.log(np.longdouble("1e-15") + p[:, 0]),
    "exp(-1e7·π[0]·π[1])": lambda p: np.exp(-(10**7) * p[:, 0] * p[:, 1]),
}


def draw_prior(draw, q):
    rare = draw.probability()
    return [rare, 1 - rare] if q == 2 else draw.distribution(q, zeros=False)


def stating(prior):
    return f"[{', '.join(map(spell, prior))}]"


def _any_engine(draw, q):
    engine = draw.weighted({None: 3, "lattice": {2: 5, 3: 3}.get(q, 0), "population": 1})
    return {"engine": engine, "seed": draw.randrange(100)} if engine else {}


def expressions_under_priors(draw):
    q = draw.weighted({2: 8, 3: 5, 4: 1, 6: 0.4})
    channel = finite.expression(draw, q, draw.randint(0, 3), asymmetric=draw.chance(0.4))
    prior, options = draw_prior(draw, q), _any_engine(draw, q)
    name = draw.choice(["C", "chi2", "SKL", "Pe", *["Z"] * (q == 2)])
    if not options and q <= 3 and draw.chance(0.2):
        options = {"bounds": True, "tol": 1e-3}
    text = draw.choice(["prior = {2}; {0}({1})", "{0}({1}, prior={2})"]).format(
        name, channel.text, stating(prior)
    )
    truth = matrices.measures_under(prior, channel.matrix)[name]
    return Case(Question(text, q, options), near(truth), FORCED if "engine" in options else None)


def limits_under_priors(draw):
    """A biased kernel with the prior that it keeps, written as a matrix or as a block model."""
    share, strength = draw.scale(0.02, 0.5), draw.between(0.05, 0.9, 2)
    rows, prior = biased_kernel(share, strength), [share, 1 - share]
    law = draw.law(draw.ratio(nearest=1e-2) / strength**2)
    kernel, name = finite.listed(rows), draw.weighted({"C": 3, "chi2": 2, "Z": 2, "Pe": 1.5})
    survey = finite.leaf(draw, 2) if draw.chance(0.5) else finite.Finite("Trivial", np.ones((2, 1)))
    text = f"K = {kernel.text}; prior = stationary(K); {name}(fix(BP(K, {law}, {survey.text})))"
    if str(law).startswith("Pois"):
        affinities = ", ".join(
            stating([law.mean * k / p for k, p in zip(row, prior, strict=True)]) for row in rows
        )
        text = f"prior = {stating(prior)}; {name}(fix(SBM([{affinities}], {survey.text})))"
    truth = binary.measure(name, binary.Recursion(kernel.matrix, law, survey.matrix), np.eye(2), prior=prior)
    return Case(Question(text, 2, draw.options(2, sampled=0.03)), near(truth))


def means(draw):
    q = draw.weighted({2: 6, 3: 5, 4: 1, 7: 0.4})
    channel = finite.expression(draw, q, draw.randint(0, 3), asymmetric=draw.chance(0.3))
    prior = draw_prior(draw, q) if draw.chance(0.3) else [Fraction(1, q)] * q
    typed, function = draw.choice([*SMOOTH.items(), *KINKED.items()])
    weights, posteriors = matrices.under(prior, channel.matrix)
    value, options = float(weights @ function(posteriors)), _any_engine(draw, q)
    question = Question(f"mean({channel.text}, π ↦ {typed}, prior={stating(prior)})", q, options)
    widest = max(question.widest, WIDEST_PE * (typed in KINKED)) * max(1, abs(value))
    truth = Estimate(value, matrices.ROUNDING * (1 + abs(value)))
    return Case(question, near(truth, widest), FORCED if options else None)


def sharp_channel(draw, q):
    """Many good looks, perhaps behind a kernel with zeros or beside a channel with no symmetry."""
    strength = draw.choice([draw.between(0.3, 0.99, 2), 1 - draw.scale(1e-16, 1e-3, 1)])
    channel = finite.power(finite.potts(q, strength), Count(draw.choice([2, 5, 12, 20][: 6 - q])))
    if draw.chance(0.5):
        kernel = finite.listed([draw.distribution(q) for _ in range(q)])
        channel = finite.compose(channel, draw.choice([kernel, finite.potts(q, draw.strength(q))]))
    return finite.star(channel, finite.leaf(draw, q, asymmetric=True)) if draw.chance(0.4) else channel


def sharp_means(draw):
    q = draw.weighted({2: 6, 3: 3, 4: 0.3})
    channel = sharp_channel(draw, q)
    prior = draw_prior(draw, q) if draw.chance(0.3) else [Fraction(1, q)] * q
    terms = [draw.choice([*group.items()]) for group in draw.sample([SMOOTH, KINKED, SINGULAR, SINGULAR], 2)]
    terms = terms[: draw.randint(1, 2)]
    weights, posteriors = matrices.under(prior, channel.matrix)
    value = float(sum(weights @ function(posteriors) for _, function in terms))
    text = f"mean({channel.text}, π ↦ {' + '.join(typed for typed, _ in terms)}, prior={stating(prior)})"
    options = {"engine": draw.weighted({"lattice": 2, "population": 1}), "seed": draw.randrange(100)}
    return Case(
        Question(text, q, options), near(Estimate(value, matrices.ROUNDING * (1 + abs(value)))), FORCED
    )
