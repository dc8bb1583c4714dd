"""Random models in which the features meet: kernels, factors, sums, systems and several alphabets.

A channel is its text and its look in `oracles.trees`. A map is a function from channels to a channel.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import brute_force
import numpy as np
from oracles import factors, trees
from oracles.estimates import spell
from oracles.laws import Binomial, Count, Geometric, Poisson

from cases.draws import UNDERFLOW, spell_matrix

# The counts from which a row of chances is made, and those beside a kernel's heavy diagonal.
ORDINARY = (0, 1, 1, 2, 3, 5, 9, 40), (0, 1000, 1000, 2000, 3000)
EXTREME = (0, 0, 1, 1, 2, 5, 300, 10**5, 10**9), (0, 0, 1, 300, 1000, 3000)


class Channel(NamedTuple):
    text: str
    q: int
    look: Callable = trees.endless


class Table(NamedTuple):
    """A kernel or a factor."""

    text: str
    entries: list

    @property
    def channel(self):
        return Channel(self.text, len(self.entries), trees.source(self.entries))


def through(table, *channels):
    look = trees.contract([channel.look for channel in channels], table.entries)
    texts = [channel.text for channel in channels]
    product = f"{texts[0]}^⊗{len(texts)}" if len(texts) > 1 and len(set(texts)) == 1 else " ⊗ ".join(texts)
    return Channel(f"(({product}) ∘ {table.text})", len(table.entries), look)


def star(one, other):
    return Channel(f"({one.text} ★ {other.text})", one.q, trees.star(one.q, one.look, other.look))


def power(channel, law):
    return Channel(f"({channel.text}^★{law})", channel.q, trees.power(channel.q, channel.look, law))


def mix(weight, one, other):
    text = f"({spell(weight)}·{one.text} + {spell(1 - weight)}·{other.text})"
    return Channel(text, one.q, trees.mix(one.q, float(weight), one.look, other.look))


def check(one, other):
    total, first, second = np.indices([one.q] * 3)
    look = trees.contract([one.look, other.look], (first + second) % one.q == total)
    return Channel(f"({one.text} ⊞ {other.text})", one.q, look)


def potts(q, strength):
    return Table(f"Potts({spell(strength)})", brute_force.potts(q, strength))


def extreme(q, name):
    return Channel(name, q, trees.source(np.eye(q) if name == "Id" else np.ones((q, 1))))


def spell_prior(chances):
    return f"[{', '.join(map(spell, chances))}]"


def spell_map(maps, alphabets):
    """Each map takes all the members."""
    if len(maps) == 1:
        return maps[0](Channel("M", *alphabets)).text
    members = [Channel(name, q) for name, q in zip("XY", alphabets, strict=True)]
    return f"((X, Y) ↦ ({', '.join(f(*members).text for f in maps)}))"


def recursion(maps, starts, steps=None, member=0):
    """The limit of a map or a system, or where it is after some steps."""
    f, texts = spell_map(maps, [start.q for start in starts]), ", ".join(start.text for start in starts)
    text = f"iterate({f}, {steps}, start=({texts}))" if steps else f"fix({f}, start=({texts}))"
    channels = starts if steps else [Channel("", start.q) for start in starts]
    for _ in range(steps or 0):
        channels = [step(*channels)._replace(text="") for step in maps]
    return channels[member]._replace(text=f"{text}[{member}]" if len(maps) > 1 else text)


class Models:
    """Draws the parts of one case. `prior` is the one in force.

    An `SBM` takes its groups' sizes from that, so a case that changes the prior asks for no `blocks`.
    """

    MOST_JOINED_Q = 3  # a budget: the largest alphabet of a factor or a sum

    def __init__(self, draw, alphabets, priors=0.5, blocks=True, extremes=0.4):
        self.draw, self.q, self.has_blocks = draw, draw.weighted(alphabets), blocks
        self.is_extreme = draw.chance(extremes)
        self.counts, self.off_diagonal = EXTREME if self.is_extreme else ORDINARY
        self.has_prior = draw.chance(priors)
        self.prior = self.chances(self.q, zeros=False) if self.has_prior else [Fraction(1, self.q)] * self.q

    @property
    def setting(self):
        return f"prior = {spell_prior(self.prior)}; " * self.has_prior

    def limit_of(self, text):
        """The stated limit, if any, that a question on these models may pass."""
        return UNDERFLOW if self.is_extreme and "SKL(" in text else None

    def chances(self, size, zeros=True):
        counts = [self.draw.choice([n for n in self.counts if n or zeros]) for _ in range(size - 1)]
        counts.insert(self.draw.randrange(size), self.draw.randint(1, 9))
        return [Fraction(count, sum(counts)) for count in counts]

    def matrix(self, q, outputs):
        if outputs == q and self.draw.chance(0.6):
            counts = np.reshape(self.draw.choices(self.off_diagonal, k=q * q), (q, q))
            counts += np.diag([1000 * self.draw.randint(4, 20) for _ in range(q)])
            rows = [[Fraction(count, sum(row)) for count in row] for row in counts.tolist()]
        else:
            rows = [self.chances(outputs) for _ in range(q)]
        return Table(spell_matrix(rows), rows)

    def chance(self):
        return self.draw.probability() if self.is_extreme else self.draw.between(0.1, 0.95, 2)

    def kernel(self, q):
        if self.draw.chance(0.55):
            return self.matrix(q, q)
        if self.is_extreme:
            return potts(q, self.draw.strength(q))
        colouring = Fraction(-1, q - 1)
        strengths = self.draw.between(0.2, 0.95, 2), colouring * self.draw.between(0.2, 0.95, 2), colouring
        return potts(q, self.draw.choice(strengths))

    def factor(self, q):
        arity, kind = self.draw.randint(3, 5 if q == 2 else 3), self.draw.randrange(4)
        if kind == 0:
            return Table(f"NAE({arity})", factors.hyper_potts(q, arity, Fraction(-1, q ** (arity - 1) - 1)))
        if kind == 1:
            return Table(f"XOR({arity})", factors.xor(q, arity))
        if kind == 2:
            strength = self.chance()
            return Table(f"HyperPotts({arity}, {spell(strength)})", factors.hyper_potts(q, arity, strength))
        arity = min(arity, 4)  # a budget: larger tables, and such as these with zeros, take seconds
        counts = self.counts if arity == 3 else range(1, 10)
        entries = np.reshape(self.draw.choices(counts, k=q**arity), (q, -1))
        entries[:, 0] += 1
        entries = entries.reshape([q] * arity)
        return Table(f"Factor({entries.tolist()})", entries)

    def law(self):
        draw = self.draw
        return draw.weighted(
            {
                Poisson(draw.between(0.5, 7)): 2,
                Poisson(draw.scale(1e-3, 200)): 2 * self.is_extreme,
                Count(draw.randint(2, 5)): 1,
                Binomial(draw.randint(3, 8), draw.between(0.2, 0.9, 2)): 1,
                Geometric(draw.between(0.2, 0.6, 2)): 1,
            }
        )

    def survey(self, q):
        erased, sigma = self.chance(), self.draw.scale(*(0.1, 100) if self.is_extreme else (0.4, 2.5))
        return self.draw.choice(
            [
                Table(f"EC({spell(erased)})", brute_force.erasure(q, erased)).channel,
                Channel(f"Gaussian({spell(sigma)})", q, trees.gaussian(q, float(sigma))),
                self.kernel(q).channel,
                self.matrix(q, self.draw.randint(2, 3)).channel,
            ]
        )

    def start(self, q):
        return self.draw.choice([*[extreme(q, "Id")] * 2, extreme(q, "Trivial"), self.kernel(q).channel])

    def edge(self, q):
        """What one child tells its parent."""
        joins = q <= self.MOST_JOINED_Q
        kind = self.draw.weighted({"kernel": 4.5, "factor": 3 * joins, "sum": 1.2 * joins, "mixture": 1.3})
        if kind == "mixture":
            one, other, weight = self.edge(q), self.edge(q), self.chance()
            return lambda child: mix(weight, one(child), other(child))
        if kind == "sum":
            other = self.draw.choice([None, self.survey(q)])
            return lambda child: check(child, other or child)
        table = self.kernel(q) if kind == "kernel" else self.factor(q)
        return lambda child: through(table, *[child] * (np.ndim(table.entries) - 1))

    def step(self, q):
        """Belief propagation, sometimes with noise at the parent, and often with a survey."""
        edge, law = self.edge(q), self.law()
        noise = self.draw.chance(0.15) and self.kernel(q)
        survey = self.draw.chance(0.6) and self.survey(q)

        def f(child):
            seen = power(edge(child), law)
            seen = through(noise, seen) if noise else seen
            return star(seen, survey) if survey else seen

        return f

    def block_model(self):
        """The text of an `SBM`, whose mean degrees are seldom equal, and its map."""
        q, survey = self.q, self.survey(self.q)
        halves = np.reshape(self.draw.choices([0, 1, 2], k=q * q), (q, q))
        affinities = halves + halves.T + np.diag([self.draw.randint(4, 16) for _ in range(q)])
        children = affinities * np.array(self.prior, float)
        text = f"SBM({affinities.tolist()}, {survey.text})"

        def f(child):
            look = trees.arrivals(trees.contract([child.look], children), children.sum(axis=1))
            return Channel(f"{text}({child.text})", q, trees.star(q, look, survey.look))

        return f

    def dressed(self, channel):
        """The channel under one more operation."""
        q = channel.q
        operations = {
            lambda: star(channel, self.survey(q)): 3,
            lambda: mix(self.chance(), channel, self.survey(q)): 1.5,
            lambda: power(channel, self.law()): 1.5,
            lambda: self.edge(q)(channel): 3,
            lambda: self.block_model()(channel): self.has_blocks,
        }
        return self.draw.weighted(operations)()

    def expression(self):
        return self.dressed(self.dressed(self.survey(self.q)))

    def steps(self):
        return self.draw.choice([None, None, None, None, 1, 2, 2, 3, 7, 30])

    def system(self):
        q, link = self.q, potts(self.q, self.draw.between(0.1, 0.6, 1))
        first, second = self.step(q), self.step(q)
        return [lambda _, y: first(y), lambda x, y: star(second(x), through(link, y))]

    def recursive(self):
        q, kind = self.q, self.draw.weighted({"map": 6, "system": 2, "blocks": 2 * self.has_blocks})
        if kind == "system":
            channel = recursion(self.system(), [extreme(q, "Id")] * 2, self.steps(), self.draw.randrange(2))
        else:
            f = self.step(q) if kind == "map" else self.block_model()
            channel = recursion([f], [self.start(q)], self.steps())
        return self.dressed(channel) if self.draw.chance(0.25) else channel

    def through_another_alphabet(self):
        q, other = self.q, 3 if self.q == 2 else 2
        up, down, survey = self.matrix(q, other), self.matrix(other, q), self.matrix(q, 2).channel
        inner, outer, kind = self.law(), self.law(), self.draw.randrange(3)
        if kind == 0:
            seen = star(self.matrix(other, 2).channel, self.matrix(other, 3).channel)
            return star(through(up, power(seen, inner)), survey)
        if kind == 1:
            maps = [lambda x: star(power(through(up, power(through(down, x), inner)), outer), survey)]
            return recursion(maps, [extreme(q, "Id")], self.steps())
        maps = [
            lambda _, y: star(power(through(up, y), outer), survey),
            lambda x, _: power(through(down, x), inner),
        ]
        return recursion(maps, [extreme(q, "Id"), extreme(other, "Id")], self.steps())

    def channel(self):
        return self.draw.weighted({self.expression: 3, self.recursive: 6, self.through_another_alphabet: 1})()


class SmallModels(Models):
    """Those with few enough atoms to list."""

    MOST_JOINED_Q = 6

    def law(self):
        return self.draw.choice([Count(2), Count(2), Count(3), Binomial(2, self.chance())])

    def survey(self, q):
        while (drawn := super().survey(q)).text.startswith("Gaussian"):
            pass
        return drawn

    def steps(self):
        return self.draw.randint(1, 2)
