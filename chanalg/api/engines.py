"""The API for engines, and for plugins that look inside graphs, described in docs/engines.md."""

from chanalg.common.compiled import compiled
from chanalg.common.errors import Unsupported
from chanalg.common.memo import cached
from chanalg.common.settings import Settings
from chanalg.engines.continuation import Continuation, Estimate, Held, Probe, Stage, Term, strength_at
from chanalg.engines.program import Algebra
from chanalg.engines.protocol import Backend, Engine, Request
from chanalg.graph.groups import Group
from chanalg.graph.node import (
    Arrivals,
    Compose,
    Contract,
    Fix,
    Iterate,
    Map,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Recursion,
    Star,
    Variable,
    walk,
)
from chanalg.mathematics.permutations import unfolded
from chanalg.results import Distribution, Number
