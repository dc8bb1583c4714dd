"""`op`, `args` and `data` of a node, while their users move to named fields."""

# mypy: ignore-errors
import sys
from typing import Any

_VIEWS = {
    "Primitive": ("source", lambda n: (n.label,), None),
    "Variable": ("variable", lambda n: (n.name,), None),
    "Compose": ("compose", lambda n: (n.channel, n.kernel), "right"),
    "Star": ("star", lambda n: n.channels, None),
    "Power": ("power", lambda n: (n.channel, n.law), None),
    "Mix": ("mix", lambda n: (n.weights, *n.channels), None),
    "Operate": ("operate", lambda n: (*n.channels, *n.arguments), "operator"),
    "Map": ("map", lambda n: n.children, None),
    "Fix": ("fix", lambda n: n.children, None),
    "Iterate": ("iterate", lambda n: (*n.children, n.count), None),
    "Constant": ("constant", lambda n: (n.value,), None),
    "Arithmetic": ("arithmetic", lambda n: (n.symbol, *n.operands), None),
    "Compare": ("compare", lambda n: (n.symbol, n.left, n.right), None),
    "Measured": ("measure", lambda n: n.children, "measure"),
    "Question": ("query", lambda n: n.arguments, "query"),
    "Known": ("result", lambda n: n.token, "result"),
}


def _make(op, kind, q, args, data=None, span=None):
    n = sys.modules["chanalg.graph.node"]
    count = sum(isinstance(arg, n.Node) for arg in args)
    make = sys.modules["chanalg.graph.build"]
    return {
        "source": lambda: n.Primitive(data, args[0]),
        "variable": lambda: n.Variable(q, args[0]),
        "compose": lambda: n.Compose(args[0], data),
        "star": lambda: n.Star(args),
        "power": lambda: n.Power(*args),
        "mix": lambda: n.Mix(args[0], args[1:]),
        "operate": lambda: make.operate(data, *args[:count], *args[count:]),
        "map": lambda: n.Map(args[:1], args[1:]),
        "fix": lambda: n.Fix(args[0], args[1:]),
        "iterate": lambda: n.Iterate(args[0], args[1:2], args[2]),
        "constant": lambda: n.Constant(args[0], span=span),
        "arithmetic": lambda: n.Arithmetic(args[0], args[1:], span=span),
        "compare": lambda: n.Compare(*args, span=span),
        "measure": lambda: n.Measured(data, args[0], span=span),
        "query": lambda: n.Question(data, args, kind, q, span=span),
        "result": lambda: n.Known(data, kind, args, span=span),
    }[op]()


class _Meta(type):
    def __call__(cls, *args, **named):
        return _make(*args, **named) if cls.__name__ == "Node" else type.__call__(cls, *args, **named)


class Positional(metaclass=_Meta):
    __slots__ = ()

    @property
    def op(self) -> str:
        return _VIEWS[type(self).__name__][0]

    @property
    def args(self) -> tuple[Any, ...]:
        return _VIEWS[type(self).__name__][1](self)

    @property
    def data(self) -> Any:
        name = _VIEWS[type(self).__name__][2]
        return name and getattr(self, name)
