"""Names that are reserved, spelt as in the paper, or not known."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction

from chanalg.extension.definitions import Definition
from chanalg.extension.registry import registry
from chanalg.language.spelling import WORDS
from chanalg.language.tree import Tree

_LEAST_LIKENESS = 0.75  # derived: one wrong letter in four


def defined(name: str, asker: Definition | None = None) -> Definition | None:
    """The definition that a name calls, if no binding hides it. `asker` is one in whose default it stands."""
    return registry().lookup(name, asker) or registry().lookup(WORDS.get(name, ""), asker)


def subscripted(tree: Tree) -> Tree | None:
    """The call that a name such as P_λ or EC_ε stands for in the paper."""
    head, _, tail = tree.value.partition("_")
    definition = tail and not defined(tree.value) and defined(WORDS.get(f"{head}_", f"{head}_")[:-1])
    if not (definition and definition.parameters):
        return None
    argument = Tree("number", (), Fraction(tail)) if tail in ("0", "1") else Tree("name", (), tail)
    argument.span = tree.span
    return Tree("call", (Tree("name", (), definition.name, tree.span), argument), None, tree.span)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that this one could be a slip for, whatever its case."""
    import difflib

    folded = {name.casefold(): name for name in known}
    word = word[:50].casefold()
    shuffled = [name for name in folded if sorted(name) == sorted(word)]
    stems = [name for name in folded if word.startswith(name) and len(name) > max(2, len(word) / 2)]
    matches = difflib.get_close_matches(word, folded, 1, _LEAST_LIKENESS) or shuffled or stems
    return folded[matches[0]] if matches else None
