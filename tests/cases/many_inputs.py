"""Six to eight inputs, where the lattice and the sampler share nothing but the graph."""

from dataclasses import replace
from fractions import Fraction

from oracles.estimates import Estimate, spell

from cases.judging import Case, Question, compare

TOLERANCES = {6: 1e-5, 7: 1e-4, 8: 1e-4}  # each takes a few seconds, and is well under the sampler's error


def _kernel(draw, q):
    """Its λ, and a Potts channel that is no hard constraint."""
    strength = draw.between(0.05, 0.6, 2) if draw.chance(0.7) else -draw.between(0.3, 0.8, 2) / (q - 1)
    return strength, f"Potts({spell(strength)})"


def _against(**options):
    def expect(question, number):
        twin = replace(question, options=options).ask()
        return compare(number, Estimate(float(twin.value), twin.error), 10 * TOLERANCES[question.q])

    return expect


def lattice_and_sampler(draw):
    """Away from the transitions, which lie between 0.6 and 1 times the Kesten–Stigum degree."""
    q = draw.weighted({6: 4, 7: 2, 8: 1})
    strength, kernel = _kernel(draw, q)
    survey = draw.choice(["Trivial", f"EC({spell(draw.between(0.2, 0.7, 2))})", _kernel(draw, q)[1]])
    ratio = draw.between(1.15, 2.5) if draw.chance(0.7) else draw.between(0.1, 0.4)
    name = draw.choice(["C", "C", "chi2", "Z"])
    text = f"{name}(fix(BP({kernel}, {draw.law(ratio / Fraction(strength) ** 2)}, {survey})))"
    question = Question(text, q, {"engine": "lattice", "tol": TOLERANCES[q]})
    return Case(question, _against(engine="population", seed=draw.randrange(100)))


def exact_steps(draw):
    """A passage between two small products, whose atoms can all be listed."""
    q = draw.weighted({6: 4, 7: 2, 8: 1})
    first, noise, last = (_kernel(draw, q)[1] for _ in range(3))
    looks = f"{draw.choice([first, first, 'Coloring'])}^★{draw.randint(2, 4)}"
    erased = f"{looks} ★ EC({spell(draw.choice([1, draw.between(0.3, 0.9, 1)]))})"
    text = f"{draw.choice(['C', 'C', 'chi2', 'Z'])}((({erased}) ∘ {noise})^★2 ★ {last})"
    return Case(Question(text, q, {"engine": "lattice", "tol": TOLERANCES[q]}), _against(engine="atoms"))
