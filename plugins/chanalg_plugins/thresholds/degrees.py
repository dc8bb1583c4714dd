"""The kinds of vertex behind a map's members: how many looks of each kind a whole vertex takes.

A member's body is what a vertex tells along one edge, so it lacks that edge, and favours large degrees.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from chanalg.api import ArgumentError, Array, Count, Law, LimitError, Node, build
from chanalg.api.engines import Arrivals, Map, Power
from chanalg_plugins.factors.sums import chances_of
from chanalg_plugins.offspring.laws import binomial, offspring, poisson
from chanalg_plugins.thresholds.parts import branches_of, split_survey

Draws = dict[Node, Law]  # the law of the number of each look


class Edges(NamedTuple):
    """A vertex with the input x takes `rates[x]` of this look on average, and answers with that member."""

    look: Node
    rates: Array
    member: int


class Kind(NamedTuple):
    """With the chance `posteriors[c]`, a vertex of this kind sees the channel c."""

    members: list[int]
    posteriors: dict[Node, float]
    edges: list[Edges]


def no_functional(cause: str, hint: str | None = None) -> ArgumentError:
    return ArgumentError(f"this map has no Bethe functional, since {cause}", hint=hint)


def kind_of(member: int, body: Node) -> Kind:
    """Vertices that tell the same along all their edges."""
    counted = list(map(_look_and_law, split_survey(body)[0]))
    if all(isinstance(law, tuple) or law.poisson for _, law in counted):
        rates: dict[Node, Array] = {}
        for look, law in counted:
            means = np.array(law if isinstance(law, tuple) else [law.mean] * body.q, float)
            rates[look] = rates.get(look, 0) + means
        return Kind([member], {body: 1.0}, [Edges(*each, member) for each in rates.items()])
    # Otherwise there is one kind of look, and a mixture stands for vertices with different laws or surveys.
    drawn = [(weight, _draws(channel), split_survey(channel)[1]) for weight, channel in branches_of(body)]
    looks = {look for _, draws, _ in drawn for look in draws or ()}
    if len(looks) != 1 or any(draws is None for _, draws, _ in drawn):
        raise no_functional(
            "a vertex has several kinds of edge in numbers that are not all Poisson, "
            "so it tells each kind something else",
            "give each kind a member that lacks one such edge, as in "
            "(X, Y) ↦ ((X ∘ A)^★2 ★ (Y ∘ B)^★4, (X ∘ A)^★3 ★ (Y ∘ B)^★3); or mix the kinds under one law",
        )
    [look], shares = looks, Counter[Node]()  # for each edge
    for weight, draws, survey in drawn:
        degrees = _degrees((draws or {}).get(look, Count(0)))
        shares[build.star(build.power(look, degrees), survey)] += float(weight / degrees.mean)  # type: ignore[assignment]
    mean_degree = 1 / shares.total()
    posteriors = {seen: share * mean_degree for seen, share in shares.items()}
    return Kind([member], posteriors, [Edges(look, np.full(body.q, mean_degree), member)])


def kinds_by_edge(f: Map) -> Iterator[Kind]:
    """Where a vertex has independent numbers of several kinds of edge, each has its own member.

    That member is all that the vertex sees, with the excess law for its own kind of edge.
    """
    bodies = [(_draws(body), split_survey(body)[1]) for body in f.bodies]
    senders = {_key(draws, survey): m for m, (draws, survey) in enumerate(bodies) if draws is not None}
    written = {(look, repr(law)): law for draws, _ in bodies for look, law in (draws or {}).items()}

    def wholes(member: int, draws: Draws, survey: Node) -> Iterator[Kind]:
        for whole in (draws | {look: law} for (look, _), law in written.items()):
            told = [
                senders.get(_key(whole | {look: law.excess()}, survey), -1) for look, law in whole.items()
            ]
            if member in told and len(set(told)) > 1 and left.issuperset(told):
                seen = build.star(*(build.power(*each) for each in whole.items()), survey)
                rates = (np.full(survey.q, float(law.mean)) for law in whole.values())
                yield Kind(sorted(set(told)), {seen: 1.0}, list(map(Edges, whole, rates, told)))

    left = set(range(len(bodies)))
    for member, (draws, survey) in enumerate(bodies):
        if draws is not None and member in left and (kind := next(wholes(member, draws, survey), None)):
            left.difference_update(kind.members)
            yield kind
    yield from (kind_of(member, f.bodies[member]) for member in sorted(left))


def _key(draws: Draws, survey: Node) -> tuple[frozenset[tuple[Node, str]], Node]:
    return frozenset((look, repr(law)) for look, law in draws.items() if law.mean), survey


def _look_and_law(node: Node) -> tuple[Node, Law | tuple[float, ...]]:
    if isinstance(node, Arrivals):
        return node.channel, tuple(map(float, node.rates))
    return (node.channel, node.law) if isinstance(node, Power) else (node, Count(1))


def _draws(body: Node) -> Draws | None:
    """None if some number depends on the input."""
    laws: dict[Node, list[Law]] = defaultdict(list)
    for look, law in map(_look_and_law, split_survey(body)[0]):
        if isinstance(law, tuple):
            return None
        laws[look].append(law)
    return {look: _sum_of(each) for look, each in laws.items()}


def _sum_of(laws: Sequence[Law]) -> Law:
    """Of independent counts."""
    mean = sum(law.mean for law in laws)
    if len(laws) == 1:
        return laws[0]
    if all(law.poisson for law in laws):
        return poisson.function(mean)
    if all(isinstance(law, Count) for law in laws):
        return Count(int(mean))
    return _listed(functools.reduce(np.convolve, map(_chances, laws)))


def _degrees(law: Law) -> Law:
    """The degree law whose excess is this. Only Poisson and binomial ones leave a vertex with no edge."""
    if law.poisson:
        return law
    if law.binomial and law.maximum:
        return binomial.function(law.maximum + 1, law.mean / law.maximum)
    chances = _chances(law)
    return _listed(np.append(0, chances / np.arange(1, len(chances) + 1)))


def _chances(law: Law) -> Array:
    try:
        chances = chances_of(law)
    except LimitError:
        raise LimitError(f"{law} is too broad for the degrees behind it to be written out") from None
    return np.array([chances.get(count, 0) for count in range(max(chances) + 1)], float)


def _listed(weights: Array) -> Law:
    return offspring.function(tuple((weights / weights.sum()).tolist()))
