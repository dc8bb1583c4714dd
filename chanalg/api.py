"""The public API for plugins. Built-in plugins import nothing else from the core."""

from chanalg import progress
from chanalg.arithmetic import least_certain, settled, simplest_between
from chanalg.balls import Ball, surely_at_most
from chanalg.compiled import compiled
from chanalg.definitions import ChannelFamily, Macro, Measure, OffspringFamily, Operator, Order, Query, Solver
from chanalg.distributions import Array, Atoms, Continuous, Kernel, Real, length, real_array
from chanalg.engines.blas import one_thread
from chanalg.engines.continuation import Continuation, Estimate, Held, Probe, Stage, strength_at
from chanalg.engines.program import Algebra
from chanalg.engines.protocol import (
    Backend,
    Engine,
    Iteration,
    Request,
    Solution,
)
from chanalg.engines.weak import (
    fixes_trivial,
    kesten_stigum_excess,
    kesten_stigum_ratio,
    linear_range,
    weak_growth,
)
from chanalg.engines.zeros import has_zeros
from chanalg.errors import (
    ArgumentError,
    ChanalgError,
    ComputeError,
    InputError,
    LimitError,
    NotConverged,
    PluginError,
    Unsupported,
)
from chanalg.evaluator import Evaluator
from chanalg.graph import build
from chanalg.graph.groups import Group
from chanalg.graph.node import (
    Arithmetic,
    Compare,
    Compose,
    Constant,
    Family,
    Fix,
    Iterate,
    Map,
    Measured,
    Mix,
    Node,
    Operate,
    Power,
    Primitive,
    Question,
    Recursion,
    Star,
    Variable,
    walk,
)
from chanalg.graph.recursions import undamped
from chanalg.laws import Count, Law, log1p
from chanalg.memo import cached
from chanalg.permutations import unfolded
from chanalg.registry import register, registry, unregister
from chanalg.results import Channel, Distribution, Limits, Number, Result, Table, Verdict
from chanalg.settings import Settings
from chanalg.storage import load_graph
from chanalg.storage.writing import replacing
