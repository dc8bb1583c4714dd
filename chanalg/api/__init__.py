"""The API for plugins, described in docs/plugins.md."""

from chanalg.common import progress
from chanalg.common.errors import (
    ArgumentError,
    ChanalgError,
    ComputeError,
    InputError,
    LimitError,
    NotConverged,
    PluginError,
    Unsupported,
)
from chanalg.common.settings import Settings
from chanalg.engines.blas import one_thread
from chanalg.engines.program import Algebra
from chanalg.engines.protocol import Backend, Engine, Iteration, Solution
from chanalg.evaluation.evaluator import Evaluator
from chanalg.extension.definitions import (
    ChannelFamily,
    Macro,
    Measure,
    OffspringFamily,
    Operator,
    Order,
    Query,
    Solver,
)
from chanalg.extension.registry import register, registry, unregister
from chanalg.graph import build
from chanalg.graph.node import Family, Node, walk
from chanalg.mathematics.distributions import Array, Atoms, Continuous, Kernel, Real
from chanalg.mathematics.laws import Count, Law
from chanalg.mathematics.rationals import simplest_between
from chanalg.results import Channel, Limits, Number, Numbers, Result, Table, Verdict
from chanalg.results.arithmetic import least_certain
from chanalg.storage.writing import replacing
