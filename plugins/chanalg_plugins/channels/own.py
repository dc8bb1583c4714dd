"""The user's own channels, and what Appendix E of the paper asks of one. The work is imported when needed."""

from typing import Any

from chanalg.api import ChannelFamily, Evaluator, Node, Number, Query, Verdict, build
from chanalg.api.toolkit import load_graph


@ChannelFamily.define("Matrix(rows: data)", fixes_q=True, symbol="[]")
def matrix(_: None, rows: Any) -> Node:
    """A stochastic matrix with inputs as rows: Matrix([[0.9, 0.1], [0.3, 0.7]]) or Matrix("file.csv")."""
    return _channel("Matrix", rows, counts=False)


@ChannelFamily.define("Counts(rows: data)", fixes_q=True)
def counts(_: None, rows: Any) -> Node:
    """Matrix, with each row divided by its sum: Counts([[90, 10], [20, 80]]) or Counts("confusion.csv")."""
    return _channel("Counts", rows, counts=True)


def _channel(name: str, rows: Any, counts: bool) -> Node:
    from chanalg_plugins.channels.matrices import kernel_from

    if isinstance(rows, str):
        from chanalg_plugins.channels.sheets import kernel_in

        kernel = kernel_in(rows, counts)
    else:
        kernel = kernel_from(rows, counts)
    if kernel.strength is not None:
        return build.potts(kernel.q, kernel.strength)
    short = isinstance(rows, str) or kernel.matrix.size <= 24
    shown = build.spell(rows if isinstance(rows, str) else kernel.matrix.tolist()) if short else None
    return build.source(kernel, f"{name}({shown or f'{kernel.q} × {kernel.outputs}'})")


@ChannelFamily.define("load(file: text)", fixes_q=True)
def load(_: None, path: str) -> Node:
    """A channel that --save wrote. What is computed from it gets its own true error."""
    return load_graph(path)


@Query.define("full_rank(A: channel) -> verdict")
def full_rank(evaluator: Evaluator, q: int, channel: Node) -> Verdict:
    """Whether the channel's matrix has rank q (Definition 37), as Proposition 38 needs of a start."""
    from chanalg_plugins.channels import rank

    return rank.full_rank(evaluator, channel)


@Query.define("largest_potts(U: channel) -> number")
def largest_potts(evaluator: Evaluator, q: int, channel: Node) -> Number:
    """The largest λ with Potts(λ) ≤ U, for a channel with q outputs (Lemma 39), and its kernel R."""
    from chanalg_plugins.channels import rank

    return rank.largest_potts(evaluator, channel)
