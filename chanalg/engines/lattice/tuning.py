"""The lattice engine's constants. docs/lattice.md derives the method that they tune.

Each is marked as derived (from a formula or from floating point), fitted (by experiment), or a budget (a
choice of effort). `benchmarks/lattice_errors.py` measures the errors that the main fitted ones must cover,
and any change must leave `benchmarks/calibration.py` clean. T is the period, and e^−T the accuracy.
"""

import math

MAX_Q = 8  # a budget: six digits take 4e5 frequencies here, and each further input trebles them
MAX_Q_OF_TENSORS = 5  # a budget: a full tensor of nodes has (nodes on an axis)^(q − 1) entries
LEAST_Q_OF_ORBITS = 5  # fitted by timing: from here on a symmetric tensor is quicker than a full one

# Floating point
TINIEST = 1e-300  # derived: near underflow. It keeps a logarithm or a quotient finite
ROUNDING = 1e-15  # derived: of one transform, whose Φ − 1 is a sum of terms of size 1
VANISHED = 1e-100  # derived: a vector with smaller entries has no length, since their squares underflow
TRACE = VANISHED**2  # derived: it stands for any fainter channel. It is not Trivial, and is never followed
ADDITIVE_SCALE = 1e-100  # derived: an additive measure a is carried as exp(−εa), which is linear in a…
LARGEST_ADDITIVE = 1e80  # …up to here

# The balance of aliasing, band and interpolation at one period, fitted to cost least for 10·e^−T
DEPTH_LAG = 4  # the nodes interpolate to e^−(T − 4)
REPELLED_DEPTH = 2  # a held map's need this much less behind λ < 0, where only one ratio is ever small
SPARE_DEPTH, SPARE_BAND = 2, 0.2  # on many inputs, where errors add up and these cost less than the period
BAND_EXPONENT, BAND_LAG, BAND_MARGIN = 1 / 3, 1.5, 0.4  # the band is (2/q)^(1/3)·(T − 1.5)/π + 0.4
SMOOTH_DECAY = 0.8 * math.pi  # derived: a smooth measure sees the radius k as e^−πk, times a polynomial
MOST_WIDENING = {2: 4.0, 3: 2.0}  # budgets: the factor on the band for a measure whose transform falls slowly

# The edge of the band: its width, where it is cut, and the band that it adds. All fitted
USUAL_EDGE = 0.3, 2.0, 0.0
SOFT_EDGE = 0.4, 2.25, 0.0  # a hard constraint on four or more inputs magnifies ringing. It uses SPARE_BAND
DEEP_EDGE = 0.5, 4.0, 1.8  # so do the lowest nodes of a deep lattice
HARD_FLOOR = 0.05  # a kernel with a smaller ratio counts as a hard constraint

# Refinement
COARSEST = 11  # fitted: at a shorter period a rate of contraction is off by more than 5%
TRUSTED = 15  # fitted: the coarsest period whose error may end the refinement
FINEST = 36  # derived: e^−36 is rounding
ROUNDING_RULES = 27  # fitted: from here on, an error that rises shows rounding
FIRST_ERROR = 300  # fitted: the usual estimate from the first two runs, in units of the accuracy
THIRD_ERROR = 170  # fitted: and that from three, where runs are dear
FIRST_STRIDE = 4  # fitted: between those runs
LEAST_DEAR_Q = 4  # fitted by timing: from here on the last run costs most, and a third before it little
DEAR_STRIDE = 3  # fitted: between the first two runs there
SHORTEST_STRIDE = 2  # fitted: closer runs may agree by chance
STRIDE_MARGIN = (
    0.3  # fitted: the error from two runs is cautious by about this in log, and that from three bold
)
LONGEST_STRIDE = 5  # fitted: the runs before a longer one would say little about its error
ERROR_OF_TWO_RUNS, LEAST_ERROR = 15, 3  # fitted: in accuracies, what runs that agree may both miss
USUAL_ERROR = 60  # fitted: in accuracies, a difference that is no sign of a slow fall
USUAL_SAFETY, ERROR_OF_THREE_RUNS = 4, (30, 5)  # fitted: on such differences; what they miss, a + b·gain
SLOWEST_FALL, SLOW_SAFETY = 0.5, 2  # fitted: an unknown measure's error may fall as e^(−T/2), or more slowly
WEAK_VALUE_FACTOR = 1500  # fitted: so that LEAST_ERROR covers the usual relative error of a weak channel
SLACK_SAFETY = 10  # fitted: the most that a measure changes for a unit of a vector's length

# Effort, in Workload's units of about 1e7 to the second
QUICK, PATIENT = 1.2e7, 4e8  # budgets: for one run, without and with a tolerance from the user
PATIENT_FOR_MANY = 1.2e9  # a budget: above q = 5, where six digits take up to a minute
USUAL_AIM = 4 * QUICK  # a budget: for a run that the default tolerance needs
SAMPLED_DOWN_TO = {6: 4e-4, 7: 2e-4, 8: 1.5e-4}  # fitted by timing: to here sampling is quicker
BASIN_EFFORT = 4e8  # a budget: for all the steps at one period, to learn which limit is reached
FEWEST_STEPS, MOST_STEPS, STEPS_EFFORT = 1500, 6000, 1e9  # budgets: for one solver, some seconds' worth
ITERATE_PATIENCE = 100  # a budget: the steps of an `iterate` for each one that a solver may take

# The relative error of one passage through the nodes, on a channel of strength a = 1 − Z
# It is erratic in T, so these three are fitted to lie above every period and kernel that the script tries
# In accuracies, as a → 0, at the coarsest period…
GROWTH_ERROR = {2: 1200, 3: 1200, 4: 3000, 5: 3000, 6: 3000, 7: 3000, 8: 3000}
GROWTH_ERROR_POWER, MOST_GROWTH_ERROR_RISE = 4, 8  # …and it rises as T⁴, by at most this factor
LEAST_GROWTH_ERROR = 1e-10  # fitted: what remains of it at any period…
RINGING = 4e-7  # …and behind a kernel with zeros on three or more inputs
GROWTH_ERROR_FADES = 0.1  # fitted: the strength at which it has halved
CORRECTED_BELOW = 0.15  # fitted: the exact derivative at Trivial corrects weaker channels…
CORRECTED_ERROR_RISES = 0.03  # fitted: …and leaves the share a/0.03 of their error
LEAST_BIAS = 1e-12, 1e-9  # derived: a smaller growth is lost in rounding; a larger need not be doubted
POWER_STEPS = 60  # a budget: to measure this lattice's own growth at Trivial

# Which limit is reached
SLOW_PACE = 3  # derived: in errors of a step. A solver's jumps pass within a factor 2 of the least pace
BIASED_LOOSENESS = 10  # derived: a biased run may stop sooner, at a hundredth of the least bias
LINEAR_RESPONSE = 0.5  # derived: the asymmetry of √(μ ± η) reaches 0.41 where the two fixed points meet
SMALL_RESPONSE = 0.3  # fitted: relative to the limit; the distance between basins is larger
UNDECIDED = 1e-2  # a budget: limits farther apart than this are different answers, not one with an error
LEAST_RISE, MOST_RISE = 4, 1e4  # budgets: the factors by which a weak orbit is hurried on
GROWTH_CURVATURE = 30  # fitted: bounds the coefficients of a and a² in the growth of a weak channel
PURE_STEP = 0.03  # fitted: how far a step may be from a multiple of its point, with only the slow mode in it
LONG_ITERATE = 0.05  # fitted: the summed errors of the steps, past which an `iterate` may change basin
USUAL_SIZE = 0.3  # fitted: the solvers suit a map whose image of Id is at least this long

# Faint maps
FAINT = 1e-5  # derived: the coarsest run's accuracy. Less motion than this may go unseen
NUDGE, LEAST_NUDGE = 1e-3, 1e-12  # derived: relative, far above the accuracy; absolute, far above rounding
INFINITESIMAL = 1e-30  # derived: the strength of a channel on which every map is linear
NUDGE_OVER_ERROR = 100  # derived: the errors of both orbits together stay under RETURNED
RETURNED, STAYED = 0.03, 3  # fitted: in nudges, how far from a limit the nudged orbit may end
REST = 30 * ROUNDING  # fitted: the relative change of a step that is rounding, even for a weak channel
CONVERGED = 0.01  # a budget: in accuracies, the motion that a long iterate may leave undone
REST_CHECK, CYCLE_CHECK = 20, 60  # a budget; derived: the order of a permutation of five inputs divides 60

# Channels near Id or Trivial
NEAR_ID = 1e-3  # derived: a smaller Φ has lost three digits in Φ − 1
NEAR_TRIVIAL = 1e-5  # derived: a posterior this near to uniform has lost five digits as a float
FEW_ATOMS = 8  # a budget: sources this small are kept with their transforms
MOST_DIRECT_TERMS = 2e7  # a budget: for a transform that is summed term by term
MOST_PAIRS = 4_000_000  # a budget: of posteriors, for an operator on two channels

# Ratios below the lowest node
UNRESOLVED_SAFETY = 4  # fitted: the error that they cause, in units of the error in the channel's own Z
SLOW_SETTLING = 10  # derived: an error that falls as e^(−T/4) is under this many differences between runs
LOWEST_PANEL_REACH = 0.01  # fitted: the lowest panel resolves ratios down to this share of its floor
DEEP_ROUNDING = 1e-11  # fitted: ten times the noise of a step on a deep lattice
PAIR_REACH = 1.6  # fitted: the factor on the period for the nodes on which two inputs' measures are read
STEEPEST = 5  # derived: in periods, a slope at their lowest that u·log u stays under, and √u does not
WORTH_DEEPENING = {2: 0, 3: 5e-7}  # budgets: by default, a smaller error does not pay for a deep lattice
CLOSE_AGREEMENT = 1e-5  # fitted: on Z-channels, a tenth of the least error that was found too small
DEEP_PERIODS = {2: 3.0, 3: 2.0}  # fitted: the factor on the period that resolves them, where it is affordable

# Nodes and interpolation
PANEL_WIDTH = 7.0  # fitted: in log-ratio. Wider panels need more nodes than two narrow ones
LOWEST_NODE = 0.55, 0.75, 5  # fitted: the floor is e^−min(0.55·T, 0.75·T − 5). Lower ones magnify aliasing
HIGHEST_FLOOR = 0.5  # fitted: above it the count of nodes hardly falls
FLOOR_STEPS = {2: 16, 3: 2}  # fitted: floors are rounded to powers of these, so that kernels share tables…
FINE_FLOOR_STEP = 2**0.25  # …and of this where nodes are many, and a close fit pays more
SPAN_STEPS = 8  # a budget: spans and bands are rounded to eighths of an octave, for the same reason
WEAK_SPAN = 0.4  # fitted: below it the linear term of exp(s·t) is cancelled by hand
ROUNDING_DEPTH = 37  # derived: e^−37 is lost beside 1
FACTOR_LAG, LEAST_FACTOR_DEPTH = (
    2,
    5,
)  # fitted: exp(s·t) is interpolated to e^−(T − 2), and never worse than e^−5
KINK_FACTOR_LEAD = 3  # fitted: for a kink it is interpolated to e^−(T + 3)…
KINK_SEEN_SHARE = 0.75  # …on this share of the band. Beyond it an error shows between the windows
GAUSS_POINTS = 24  # fitted: in each piece of a Mellin integral, which then reaches rounding…
PIECE_COSTS = 0.6, 4, 0.5  # …given this many points for a unit of the band, of the length, and of the degree

# Sizes at which another way of summing is quicker, fitted by timing
BLOCK = 2**18  # numbers in one temporary
CACHED = 2**15  # complex numbers that stay in the processor's cache
DENSE_INVERSION, DENSE_TRANSFORM = 150_000, 2**14  # entries up to which one matrix beats the chain
PREFIX_BLOCK = 2**16  # complex numbers that some prefixes of a tree gather at once
ENTRIES_PER_TERM = 3  # of a table, beyond which such a tree beats the levels of a full tensor
LARGEST_TENSOR = 6e6  # a budget: the entries of a symmetric tensor, each with some 200 bytes of indices
SHALLOW_SHARE = 0.3  # of the span of log-ratios: rows within it may take terms of their own…
PART_PRICE = 1e6  # …if that saves their own chain, and this much overhead
FEW_ROWS, FEW_ROWS_TENSOR = 512, 4096  # rows with terms of their own, and the entries of their tensor

# The price of a run, fitted by timing, in multiplications of a matrix product: about 1e10 to the second
PRICE_UNIT = 1000  # of those, in one unit of effort
MOVE_PRICE = 50  # to write a complex number and gather it again
FREQUENCY_PRICE = 1500  # a logarithm, an exponential and the solver's share
BASIS_PRICE = 100  # a cardinal function at one log-ratio
CALL_PRICE = 1e7  # the overhead of one chain
NODE_PRICE = 2500  # to set up one node, or one point of its Mellin integral
ORBIT_PRICE = 150  # for a number that is gathered from a symmetric tensor
MULTISET_BYTES = 200  # for an entry of such a tensor, with its indices
ORBIT_NODE_PRICE, USUAL_RANK = 3e4, 12  # to compress a measure at one node, and the terms that this leaves
READINGS = 4  # the inversions that a run's measures take
QUADRATURE_BAND = 150  # the band at which the Mellin integrals take twice as long for each point
BALL_SHARE = 0.88  # the tuples inside the band are this to the power level·(level − 1) of the cube's
ENTRY_BYTES, FREQUENCY_BYTES, NODE_BYTES = 64, 600, 100  # memory, with temporaries
USUAL_STEPS = 15  # about how often a recursion's operations run at one resolution
MOST_OPERATIONS = 60  # a budget: a longer graph takes longer, and is no coarser for it
WIDE_SPAN, REPELLED_SPAN = (
    12.0,
    0.7,
)  # the spread of log-ratios in a source, and behind λ < 0 but for the least

# Measures with a kink; the rest are in kinks/tuning.py
LAST_STEPS = 24  # fitted: the most steps of a limit that are repeated on the wide band
INNER_EDGE = 3, 1 / 10  # derived: where it is cut, and its width as a share of that band. It is flat at 0
SMOOTH_AIM_FOR_KINK = {2: 1e-10, 3: 1e-9, 4: 1e-8, 5: 1e-5}  # fitted: a band cannot use a better limit
ALIASING_SAFETY = 4  # fitted: on e^−T, for a measure that no report shows or that has a kink

# Systems
STEPS_PER_MEMBER = 30  # a budget: a solver's further steps, since a wave may have to cross every member
SEEN_SHARE = 0.1  # derived: of the strongest member, at which SLACK_SAFETY covers the error of another
MOST_ENLARGEMENTS = 20  # a budget, besides one for each member: each resolves five more decades at least
LONGEST_PERIOD_OF_SYSTEM = 6  # a budget: a solver takes at least seven steps of a whole period

# Continuation: effort. All are budgets
STAGE_PERIODS = {2: range(15, 37, 3), 3: range(15, 37, 3), 4: range(12, 37, 3), 5: range(12, 37, 3)}
BREADTHS = {2: 9, 3: 9, 4: 7, 5: 4}  # the maps that a search tries across a range
USUAL_STAGE_COST, INSISTENT_STAGE_COST = 3e7, 2e8
FINEST_GROWTH = 0.01  # of the default tolerance: the closest that a growth is sought
GUIDING_STAGES = 5  # the most for a number that only guides a search
HELD_STEPS, DAMPED_STEPS = 200, 100  # for the solver, and then for plain steps if it fails
KRYLOV_STEPS, KRYLOV_STEPS_PER_MEMBER = 10, 3
WEAK_DEPTH = 6.0  # in levels below f(Id): where an asymmetric map is tried before it is accepted

# Continuation: errors in accuracies, fitted against finer periods on Potts models
HELD_GROWTH_ERROR, HELD_AVERAGE_ERROR, EIGENVALUE_ERROR = 10, 30, 300
SOLVER_SHARE = 1 / 100  # of the growth's error, which the solver may leave undone

# Continuation: holding a map at a level
MOST_SCALING = 0.3  # fitted: in levels. The iteration oscillates from 0.6
MOST_SHIFT = 0.5  # derived: of a member's level. It is over that scaling, and short of the 1 that erases
DAMPING = 1 / 3  # derived: it makes the largest rate least, for rates from −1 to 0
LEAST_SHAPED = 1e-3  # fitted: of the strength. A weaker image has no shape beyond the lattice's error
MOST_SQUARINGS = 16  # derived: enough to go from that share to within 1e-15 of Id
FAR_STEPS, FAR_SHARE = 3, 0.02  # fitted: a growth far below 0 is settled once so many steps move it so little
CLEAR_GROWTH = 0.1  # a budget: beyond it, a rough growth needs only that share of itself
EXTRAPOLATED_STEPS, EXTRAPOLATED_DEPTH = 40, 10  # budgets: before a solver takes over; in one linear model
LINEAR_MOVE = 0.1  # fitted: of the distance from Trivial or Id, the longest extrapolation
STRONG_SENSITIVITY = 6  # fitted on settled holds: a growth errs by 1 + 6·strength times its shape does
HELD_RATES = 0.5, 0.9  # fitted: the usual contraction of a held map, until the solver has measured it
NEAR_LEVEL = 0.3  # fitted: levels so close have nearly the same shape
DIFFERENCE = 1e-7  # derived: about the root of the rounding, for a derivative
DERIVATIVE_ERROR = 1e-5  # fitted: what that and a short Krylov basis leave, against closed forms
