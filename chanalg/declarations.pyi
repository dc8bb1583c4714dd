"""For editors and type checkers: what `chanalg` gives on demand. Other plugins' names have the type Any."""

from chanalg.errors import ArgumentError as ArgumentError
from chanalg.errors import ChanalgError as ChanalgError
from chanalg.errors import ComputeError as ComputeError
from chanalg.errors import InputError as InputError
from chanalg.errors import LimitError as LimitError
from chanalg.errors import NotConverged as NotConverged
from chanalg.errors import PluginError as PluginError
from chanalg.errors import Unsupported as Unsupported
from chanalg.expressions import Expression as Expression
from chanalg.expressions import close as close
from chanalg.expressions import equivalent as equivalent
from chanalg.expressions import parse as parse
from chanalg.registry import register as register
from chanalg.registry import unregister as unregister
from chanalg.results import Channel as Channel
from chanalg.results import Limits as Limits
from chanalg.results import Number as Number
from chanalg.results import Result as Result
from chanalg.results import Table as Table
from chanalg.results import Verdict as Verdict
from chanalg.session import Session as Session
from chanalg.session import Statement as Statement
from chanalg.session import evaluate as evaluate
from chanalg.settings import Settings as Settings
from chanalg.sweeps import sweep as sweep

M: Expression
log: Expression
exp: Expression
sqrt: Expression
Id: Expression
Trivial: Expression
Potts: Expression
Coloring: Expression
EC: Expression
FSC: Expression
BSC: Expression
Gaussian: Expression
Matrix: Expression
Counts: Expression
load: Expression
restrict: Expression
Pois: Expression
Binom: Expression
Geom: Expression
Offspring: Expression
Excess: Expression
Pe: Expression
C: Expression
chi2: Expression
SKL: Expression
Z: Expression
W2: Expression
deficiency: Expression
BP: Expression
fix: Expression
iterate: Expression
threshold: Expression
branch: Expression
condensation: Expression
KS: Expression
CL: Expression
CH: Expression
conditions: Expression
irrelevant: Expression
stable: Expression
robust: Expression
sbm_information: Expression
