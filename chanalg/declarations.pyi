"""For editors and type checkers: what `chanalg` gives on demand. Other plugins' names have the type Any."""

from chanalg.common.errors import ArgumentError as ArgumentError
from chanalg.common.errors import ChanalgError as ChanalgError
from chanalg.common.errors import ComputeError as ComputeError
from chanalg.common.errors import InputError as InputError
from chanalg.common.errors import LimitError as LimitError
from chanalg.common.errors import NotConverged as NotConverged
from chanalg.common.errors import PluginError as PluginError
from chanalg.common.errors import Unsupported as Unsupported
from chanalg.common.settings import Settings as Settings
from chanalg.extension.registry import register as register
from chanalg.extension.registry import unregister as unregister
from chanalg.language.expressions import Expression as Expression
from chanalg.language.expressions import close as close
from chanalg.language.expressions import equivalent as equivalent
from chanalg.language.expressions import parse as parse
from chanalg.language.session import Session as Session
from chanalg.language.session import Statement as Statement
from chanalg.language.session import evaluate as evaluate
from chanalg.results import Channel as Channel
from chanalg.results import Limits as Limits
from chanalg.results import Number as Number
from chanalg.results import Result as Result
from chanalg.results import Table as Table
from chanalg.results import Verdict as Verdict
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
tanh: Expression
pi: Expression
prior: Expression
derivative: Expression
solve: Expression
maximize: Expression
integral: Expression
full_rank: Expression
largest_potts: Expression
AWGN: Expression
equivocation: Expression
LDPC: Expression
Protograph: Expression
Coupled: Expression
decoding_threshold: Expression
MAP_threshold: Expression
EXIT: Expression
polar: Expression
best: Expression
union_bound: Expression
Factor: Expression
HyperPotts: Expression
NAE: Expression
XOR: Expression
check: Expression
check_power: Expression
H: Expression
renyi: Expression
capacity: Expression
mean: Expression
EdgeDegrees: Expression
degraded: Expression
upgraded: Expression
less_noisy: Expression
more_capable: Expression
contraction: Expression
SBM: Expression
stationary: Expression
tensor: Expression
tensor_power: Expression
trajectory: Expression
cH: Expression
majority_bound: Expression
proved: Expression
holds: Expression
sbm_information_ab: Expression
transitions: Expression
bethe: Expression
