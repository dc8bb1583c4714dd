from chanalg.graph.node import Node
from chanalg.settings import Settings


def has_zeros(channel: Node) -> bool:
    return False
