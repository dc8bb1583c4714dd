"""A channel whose parameters were measured, and so are known only to within their errors."""

from __future__ import annotations

from attrs import frozen

from chanalg.graph.node import Node


@frozen(eq=False, repr=False)
class Variants(Node):
    """The graph at the measured values, and for each parameter the graphs at the `ends` of its error.

    `method` is the least certain one that measured them. No engine sees this node: the language evaluates
    an expression that holds it once for each graph.
    """

    tag = "variants"
    centre: Node
    ends: tuple[tuple[Node, ...], ...]
    method: str

    def __attrs_post_init__(self) -> None:
        self._derive(self.centre.kind, self.centre.q, (self.centre, self.ends, self.method))
