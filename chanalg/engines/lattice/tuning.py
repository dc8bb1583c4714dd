"""The lattice engine's constants. docs/lattice.md derives the method that they tune.

Each is marked as derived (from a formula or from floating point), fitted, or a budget (a choice of effort).
An error constant was fitted by `benchmarks/lattice_errors.py`, and every one must leave
`benchmarks/calibration.py` clean. T is the period, and e^−T is called the accuracy.
"""

import math

MAX_Q = 5  # a budget: the tensor of nodes has (nodes on an axis)^(q − 1) entries

# Floating point
TINIEST = 1e-300  # derived: near underflow. It keeps a logarithm or a quotient finite
ROUNDING = 1e-15  # derived: of one transform, whose Φ − 1 is a sum of terms of size 1
VANISHED = 1e-100  # derived: a vector with smaller entries has no length, since their squares underflow
ADDITIVE_SCALE = 1e-100  # derived: an additive measure a is carried as exp(−εa), which is linear in a…
LARGEST_ADDITIVE = 1e80  # …up to here

# The balance of aliasing, band and interpolation at one period, fitted to cost least for 10·e^−T
DEPTH_LAG = 4  # the nodes interpolate to e^−(T − 4)
BAND_EXPONENT, BAND_LAG, BAND_MARGIN = 1 / 3, 1.5, 0.4  # the band is (2/q)^(1/3)·(T − 1.5)/π + 0.4
SMOOTH_DECAY = 0.8 * math.pi  # derived: a smooth measure sees the radius k as e^−πk, times a polynomial

# The edge of the band: its width, where it is cut, and the band that it adds. All fitted
USUAL_EDGE = 0.3, 2.0, 0.0
SOFT_EDGE = 0.4, 2.25, 0.2  # a hard constraint on four or more inputs magnifies ringing
DEEP_EDGE = 0.5, 4.0, 1.8  # so do the lowest nodes of a deep lattice
HARD_FLOOR = 0.05  # a kernel with a smaller ratio counts as a hard constraint

# Refinement
COARSEST = 11  # fitted: at a shorter period a rate of contraction is off by more than 5%
TRUSTED = 15  # fitted: the coarsest period whose error may end the refinement
FINEST = 36  # derived: e^−36 is rounding
ROUNDING_RULES = 27  # fitted: from here on, an error that rises shows rounding
FIRST_ERROR = 300  # fitted: the usual estimate from the first two runs, in units of the accuracy
FIRST_STRIDE = 4  # fitted: between those runs
FIRST_PERIODS = {4: (11, 14), 5: (11, 13)}  # fitted: where runs are dear, two coarse ones find the place
LONGEST_STRIDE = 5  # fitted: the runs before a longer one would say little about its error
ERROR_OF_TWO_RUNS, LEAST_ERROR = 15, 3  # fitted: in accuracies, what runs that agree may both miss
SLACK_SAFETY = 10  # fitted: the most that a measure changes for a unit of a vector's length

# Effort, in Workload's units of about 1e7 to the second
QUICK, PATIENT = 1.2e7, 4e8  # budgets: for one run, without and with a tolerance from the user
USUAL_AIM = 4 * QUICK  # a budget: for a run that the default tolerance needs
BASIN_EFFORT = 4e8  # a budget: for all the steps at one period, to learn which limit is reached
FEWEST_STEPS, MOST_STEPS, STEPS_EFFORT = 1500, 6000, 1e9  # budgets: for one solver, some seconds' worth
ITERATE_PATIENCE = 100  # a budget: the steps of an `iterate` for each one that a solver may take

# The relative error of one passage through the nodes, on a channel of strength a = 1 − Z
GROWTH_ERROR = 4000  # fitted: in accuracies, as a → 0. The worst seen is 2,500
GROWTH_ERROR_FADES = 0.1  # fitted: the strength at which it has halved
CORRECTED_BELOW = 0.15  # fitted: the exact derivative at Trivial corrects weaker channels…
CORRECTED_ERROR_RISES = 0.03  # fitted: …and leaves the share a/0.03 of their error
LEAST_BIAS = 1e-12, 1e-9  # derived: a smaller growth is lost in rounding; a larger need not be doubted
POWER_STEPS = 60  # a budget: to measure this lattice's own growth at Trivial

# Which limit is reached
SLOW_PACE = 3  # derived: in errors of a step. A solver's jumps pass within a factor 2 of the least pace
LINEAR_RESPONSE = 0.5  # derived: the asymmetry of √(μ ± η) reaches 0.41 where the two fixed points meet
SMALL_RESPONSE = 0.3  # fitted: relative to the limit; the distance between basins is larger
UNDECIDED = 1e-2  # a budget: limits farther apart than this are different answers, not one with an error
LONG_ITERATE = 0.05  # fitted: the summed errors of the steps, past which an `iterate` may change basin
USUAL_SIZE = 0.3  # fitted: the solvers suit a map whose image of Id is at least this long

# Faint maps
FAINT = 1e-5  # derived: the coarsest run's accuracy. Less motion than this may go unseen
NUDGE, NUDGE_FROM_TRIVIAL = 1e-3, 1e-30  # derived: far above the accuracy; far below any other fixed point
RETURNED, STAYED = 0.03, 3  # fitted: in nudges, how far from a limit the nudged orbit may end
REST_CHECK, CYCLE_CHECK = 20, 60  # a budget; derived: the order of a permutation of five inputs divides 60

# Channels near Id or Trivial
NEAR_ID = 1e-3  # derived: a smaller Φ has lost three digits in Φ − 1
NEAR_TRIVIAL = 1e-5  # derived: a posterior this near to uniform has lost five digits as a float
FEW_ATOMS = 8  # a budget: sources this small are kept with their transforms
MOST_DIRECT_TERMS = 2e7  # a budget: for a transform that is summed term by term
MOST_PAIRS = 4_000_000  # a budget: of posteriors, for an operator on two channels

# Ratios below the lowest node
UNRESOLVED_SAFETY = 4  # fitted: the error that they cause, in units of the error in the channel's own Z
LOWEST_PANEL_REACH = 0.01  # fitted: the lowest panel resolves ratios down to this share of its floor
DEEP_PERIODS = {2: 3.0, 3: 2.0}  # fitted: the factor on the period that resolves them, where it is affordable
