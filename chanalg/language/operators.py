"""What each operator means for the kinds of its operands."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from fractions import Fraction

from chanalg.language.formulas import is_of_posterior
from chanalg.language.kinds import (
    CHANNELS,
    as_channel,
    as_law,
    as_number,
    as_real,
    describe,
    mismatch,
    settled,
)
from chanalg.language.printer import quote
from chanalg.language.terms import Term, fail, runs_over_lists, spread
from chanalg.language.tree import FOLDS, PAIRINGS, POWERS, Tree
from chanalg.language.tuples import items

Link = tuple[Tree | None, Tree, Term]  # the operator before an operand, the operand, and its term


def arithmetic(symbol: str, tree: Tree, *operands: Term) -> Term:
    return Term("arithmetic", "number", tree, operands, symbol)


def _one(tree: Tree) -> Term:
    return Term("constant", "number", tree, (), Fraction(1))


def _split(term: Term, tree: Tree) -> tuple[Term | None, Term]:
    """A channel's total weight, if it has one, and the channel without it."""
    if term.kind != "weighted":
        return None, as_channel(term, tree)
    if len(term.args) == 2:
        return term.args[0].args[0], term.args[1]
    weights = [weight.args[0] for weight in term.args[: len(term.args) // 2]]
    return _folded("sum", tree, weights), Term("mix", "channel", term.tree, term.args, True, term.places)


def _weighted(weight: Term | None, where: Tree, channel: Term, tree: Tree) -> Term:
    if weight is None:
        return channel
    return Term("weighted", "weighted", tree, (as_real(weight, where), channel), None, (where, tree))


def add(tree: Tree, links: Sequence[Link]) -> Term:
    """A sum of numbers, or a mixture."""
    if not any(term.kind in CHANNELS for _, _, term in links):
        total = as_number(links[0][2], links[0][1])
        for joint, operand, term in links[1:]:
            assert joint
            total = arithmetic(joint.op, joint, total, as_number(term, operand))
        return total
    weights, channels, places = [], [], []
    for joint, operand, term in links:
        if joint and joint.op == "-":
            raise fail("channels cannot be subtracted", operand, "subtract their measures: C(A) - C(B)")
        if term.kind == "number":
            hint = "write each term as weight·channel; beside * or ·, write Trivial and not 0"
            raise fail("a number cannot be added to a channel", operand, hint)
        weight, channel = _split(term, operand)
        places.append(term.places[0] if term.kind == "weighted" and len(term.args) == 2 else operand)
        weights.append(as_real(weight or _one(operand), places[-1]))
        channels.append(channel)
    operands = (operand for _, operand, _ in links)
    return Term("weighted", "weighted", tree, (*weights, *channels), None, (*places, *operands))


def multiply(tree: Tree, links: Sequence[Link]) -> Term:
    """A product of numbers and channels: the numbers make a weight, and the channels are convolved."""
    symbols = [joint.op if joint else "" for joint, _, _ in links]
    is_look = [_is_look(links, i, {*symbols[i : i + 2]} - {""}) for i in range(len(links))]
    convolves, product = sum(is_look) > 1, _Product(tree)
    for i, (joint, operand, term) in enumerate(links):
        if not is_look[i] or symbols[i] == "/":
            product.scale(as_number(term, operand), joint, operand)
            continue
        if product.looks:
            _check_convolution(symbols[i], joint, operand, is_look[i - 1])
        factor, channel = _split(settled(term) if convolves and len(term.args) > 2 else term, operand)
        product.looks.append((channel, operand))
        if factor:
            product.scale(factor, joint, operand)
    return product.term()


class _Product:
    """The looks of a product so far, with their trees, and its weight, which was written at `where`."""

    def __init__(self, tree: Tree) -> None:
        self.tree = self.where = tree
        self.looks: list[tuple[Term, Tree]] = []
        self.weight: Term | None = None

    def scale(self, factor: Term, joint: Tree | None, operand: Tree) -> None:
        if joint and (self.weight or joint.op == "/"):
            symbol = "/" if joint.op == "/" else "*"
            self.weight = arithmetic(symbol, joint, self.weight or _one(self.tree), factor)
            self.where = operand if self.looks else joint
        else:
            self.weight, self.where = factor, operand

    def term(self) -> Term:
        if not self.looks:
            assert self.weight
            return self.weight
        looks, places = zip(*self.looks, strict=True)
        star = Term("star", "channel", self.tree, looks, None, places) if len(looks) > 1 else looks[0]
        return _weighted(self.weight, self.where, star, self.tree)


def _is_look(links: Sequence[Link], index: int, beside: set[str]) -> bool:
    """Whether an operand of a product is a channel, given the operators beside it."""
    joint, operand, term = links[index]
    if term.kind in CHANNELS or (term.op == "zero" and beside == {"★"}):
        return True
    if term.kind not in ("number", "law") or not ("★" in beside or (term.kind == "law" and "*" in beside)):
        return "★" in beside
    channel = joint.args[0] if joint else links[1][1]
    hint = f"for repeated looks write {quote(channel, True)}^★{quote(operand, True)}"
    if len(beside) > 1:
        hint = "write a weight first, as in 0.5·A ★ B; beside * or ·, write Trivial and not 0"
    raise fail(f"★ joins two channels, but this is {describe(term)}", operand, hint)


def _check_convolution(symbol: str, joint: Tree | None, operand: Tree, after_channel: bool) -> None:
    assert joint
    if symbol == "·" and after_channel:
        hint = f"for two looks at one input write {quote(joint.args[0])} ★ {quote(operand)}"
        raise fail("· multiplies by a number, but both sides are channels", joint, hint)
    _check_no_composition("★", joint, operand, "Python would group it differently")


def _check_no_composition(symbol: str, joint: Tree, operand: Tree, reason: str) -> None:
    if operand.op == "∘":
        (_, first), *rest = operand.chain(["∘"])
        left, kernels = f"{quote(joint.args[0])} {symbol}", " ∘ ".join(quote(k) for _, k in rest[:5])
        raise fail(
            f"{symbol} followed by ∘ needs brackets, because {reason}",
            joint,
            f"write {left} ({quote(first)} ∘ {kernels}) or ({left} {quote(first)}) ∘ {kernels}",
        )


def check_pairing(tree: Tree) -> None:
    left, right = tree.args
    if left.op in PAIRINGS and left.op != tree.op:
        hint = f"write ({quote(left)}) {tree.op} {quote(right)}"
        raise fail("⊗ and ⊞ together need brackets", tree, hint)
    _check_no_composition(tree.op, tree, right, "either could come first")


def function(name: str, tree: Tree, terms: Sequence[Term], places: Sequence[Tree]) -> Term:
    """log(x) or the like. min, max and sum take several numbers, a list, or the entries of a posterior."""
    if not terms or (len(terms) > 1 and name not in FOLDS):
        raise fail(f"a function takes one argument, not {len(terms)}", tree, f"write {name}(x)")
    if name in FOLDS and len(terms) == 1 and (listed := items(terms[0])):
        return _folded(name, tree, [as_number(item, places[0]) for item in listed])
    first, *others = map(as_number, terms, places)
    if name not in FOLDS or (is_of_posterior(first) and not others):
        return arithmetic(name, tree, first)
    if runs_over_lists(first) and not others:
        return spread(first, tree, FOLDS[name])
    return _folded(name, tree, [first, *others])


def _folded(name: str, tree: Tree, numbers: Sequence[Term]) -> Term:
    return functools.reduce(lambda left, right: arithmetic(FOLDS[name], tree, left, right), numbers)


def check_composition(tree: Tree) -> None:
    """A power binds tighter than ∘, and is never a kernel."""
    left, right = tree.args[0], tree.args[1].bare
    if right.op in ("^", "^★", "**"):
        base, exponent = right.args
        raise fail(
            "a ★-power is not a kernel, so it cannot stand on the right of ∘",
            right,
            f"^★ binds tighter than ∘: write ({quote(left)} ∘ {quote(base)})^★{quote(exponent, True)}",
        )


def compose(tree: Tree, left: Term, right: Term) -> Term:
    """A weight on the left carries over, because Python reads 0.5*A @ P as (0.5*A) @ P."""
    weight, channel = _split(left if len(left.args) == 2 else settled(left), tree.args[0])
    composed = Term("compose", "channel", tree, (channel, as_channel(right, tree.args[1])))
    return _weighted(weight, left.places[0] if weight else tree, composed, tree)


def power(tree: Tree, base: Term, exponent: Term) -> Term:
    left, right = tree.args
    if tree.op != "^★" and base.kind not in CHANNELS and exponent.kind != "law":
        return arithmetic("^", tree, as_number(base, left), as_number(exponent, right))
    if base.kind == "number" and base.op != "zero":
        raise mismatch("a channel", base, left, f"for a power of a number write {quote(left, True)}^…")
    if tree.op == "^":
        example = "" if left.op == "group" else ", as in (M ∘ Potts(λ))^★4"
        hint = f"for repeated looks write {quote(left, True)}^★{quote(right, True)}{example}"
        raise fail("a channel has no plain power", tree, hint)
    return Term("power", "channel", tree, (as_channel(base, left), as_law(exponent, right)))


def check_tower(tree: Tree, base: Term) -> None:
    left, right = tree.args
    if right.op in POWERS and (base.kind in CHANNELS or tree.op not in ("^", "**")):
        a, m, n = quote(left, True), quote(right.args[0], True), quote(right.args[1], True)
        first, second = ("^★" if op in ("^", "**") else op for op in (tree.op, right.op))
        hint = f"write ({a}{first}{m}){second}{n} or {a}{first}({m}^{n})"
        raise fail(f"a {first[1]}-power of a power needs brackets", tree, hint)
