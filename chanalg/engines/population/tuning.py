"""Every tuned constant of the population engine, with its source. docs/population.md has the mathematics.

- Derived: it follows from the argument beside it, or from the range of a float.
- Budget: it trades time against accuracy. Another value makes a run slower or wider, but not wrong.
- Fitted: an error or a verdict rests on it, and `benchmarks/population_bias.py` measures what it must exceed.
- Margin: an error or a verdict rests on it, but it was chosen by hand and not measured. Its section names the
  tests, and the families of `benchmarks/calibration.py`, that check it.

A *level* is log(−log Z), and *size* is the number of samples in a population. Work is counted in the units of
`costs`, which are about a nanosecond.
"""

import math
from typing import NamedTuple

# The range of a float. All derived.

LEAST_LOG = -690.0  # of the smallest chance that is held; anything rarer counts as impossible
LEAST_VALUE = 1e-300  # stands for a Pe or Z that is too small to hold
LEAST_ERROR = 1e-299  # covers that value, and all that is rarer than LEAST_LOG
TINY = 1e-305  # keeps a quotient or a logarithm finite, and is below all that is held
WEAKEST_PRODUCT = 1e-290  # in 1 − Z: importance weights divide by it, and must not overflow
WEAKEST_SYMMETRIC = 1e-280  # in 1 − Z: a step must be able to weaken it without reaching the last
WEAKEST_ASYMMETRIC = 1e-22  # in 1 − Z: π − 1/q is then 1e-11, and has five digits
ASYMMETRIC_NOISE = 1e-28  # in 1 − Z: what rounding can leave in a uniform posterior, with a margin
MOST_ASYMMETRIC_LOOKS = 1e18  # more would magnify that beyond 1e-10
LEVEL_ROUNDING = 1e-12  # a change of level that a step's sums can make by rounding
RESOLVED_MOMENTS = math.log(1e-7)  # in log Z: the other moments are held as 1 − H, good to 1e-12
RESOLVED_LABELLED = -1e-6  # in log Z: a weaker asymmetric channel's other moments have too few digits
DILUTE_BELOW = 1e-14  # in 1 − Z: π − 1/q then has nine digits
DILUTED_DEVIATION = 1e-6  # of q·π − 1: it has ten digits, and its cube is a millionth of its square
TIED_COLUMNS = 2e-15  # relative, for each √q terms of a sum: ten roundings
NEGLIGIBLE_WEIGHT = 1e-14  # fifty roundings of the total weight

# Sizes and effort. All budgets, set on the rows of benchmarks/population.py.

REPLICAS = 4
FIRST_SIZE = 640  # the kernels then take about as long as the Python around them
WIDE_ALPHABET, FIRST_WIDE_SIZE = 100, 256  # above this q, the first size is this
FIRST_ASYMMETRIC_SIZE = 1024  # and twice that where only Z is matched
LEAST_SAMPLES_PER_INPUT = 16
LOOPLESS_GROWTH = 4  # of the first size, where a sweep is all that a sample takes
SIZE_STEP = 4  # between sizes that are compared, or tried in turn
LEAST_GROWTH, MOST_GROWTH = 3, 48  # of the size: what is worth a new round, and what one round may take
MOST_ENTRIES = 1 << 24  # of a population: one kernel must not keep Ctrl-C waiting
CACHED_ENTRIES = 1 << 19  # of a population, beyond which random reads slow down
ENTRIES_PER_THREAD = 8000  # shorter kernels would only fight over the GIL
MEASURED_ENTRIES = 1 << 13  # handed to a measure at a time
OPERATED_ENTRIES = 1 << 20  # that one call of an operator may give
MOST_ROWS = 4  # a population is thinned when it has grown to this many times its size
DEEP_ITERATE = 64  # steps, from which an `iterate` may be followed like a `fix`
LONGEST_ORBIT = 2000  # steps of a trajectory that are taken in one pass
PROGRESS_SECONDS = 0.1


class Effort(NamedTuple):
    """Work: to reach the tolerance; if that is out of reach; and to find the steady state."""

    sampling: float
    hopeless: float
    settling: float


DEFAULT_EFFORT = Effort(2.5e9, 1.2e9, 2e10)
INSISTENT_EFFORT = Effort(1.5e11, 8e9, 1e11)  # when the user gives a tolerance
MOST_EFFORTS = 8  # a system is given the effort once for each member, up to so many
POLISHING_WORK = 2.5e9  # for the digits of a small value, once the tolerance is met
SMALL_VALUE_DIGITS = 0.02  # the relative error that is wanted even where the tolerance does not ask for it
TINY_VALUE_DIGITS = 0.005  # the same for a value below the tolerance
LEAST_NOISE_CUT, MOST_NOISE_CUT = 1.15, 5.5  # the factor on the noise that one extension aims at
OVERSHOOT = 1.05  # on that factor, since a near miss costs another extension
LEAST_SWEEPS = 16  # that a larger round should go on to take, or Student's factor wastes its samples
PREVIOUS_SHARE = 1 / 8  # of the samples, that the smaller size may take to tell a bias from its own noise
LEAST_EXTENSION = 0.25  # of a round's length
HOPELESS = 2  # times the factor by which the whole effort could cut the noise
FLOOR_MULTIPLE = 3  # an error within this multiple of its floor is not worth more samples
BIAS_SHARE = 0.6  # of the wanted error: with more bias, the size grows and not the run
AIMED_BIAS_SHARE = 0.4  # and then by enough to leave this share
MEASURED_EXCESS = 1.2  # times the bias that is allowed for anyway, above which a measured one is in doubt

# Sampling a ★. All budgets: the weights undo every choice here.

RADIX = 16  # a large count is taken digit by digit, from the powers 1, 16, 16², …
MOST_LOOKS, MOST_MEAN_LOOKS = 96, 48  # in one product, before it is taken by digits
MOST_SHUFFLES, ROWS_PER_SHUFFLE = 1024, 8  # the table of label orders that one product shares
SIZE_BIAS_ABOVE = math.log(0.8)  # in log Z: a weaker product is sampled for its rare strong looks
TILT_BELOW = math.log(0.1)  # in log Z: a stronger product is sampled for its ties
HEAVY_TAIL = 32  # a posterior with this many times the mean χ² is a rare strong look, whatever Z is
LIGHT_BRANCH = 1e-3  # a branch or atom of less weight may be missed by a whole population of FIRST_SIZE
LIGHTEST_BRANCH = 1e-13  # a lighter one moves no measure by more than RELATIVE_ROUNDING allows for
COUNT_CLIFF = 100  # a light count that is this much rarer than the next is a branch, and not part of a tail
LIGHT_ROW = 0.25  # of an even share of the weight: the rows that such a branch is looked for in
LIGHT_FAVOUR = 0.5  # the draws that those rows share evenly, for each one that is made by size
UNEVEN_PAIRS = math.log(100)  # a pair of inputs with so much less than the mean Z is sampled in its own right
MOST_UNEVEN_Q = 16  # each pair costs a call, so above this q only the mean Z keeps a relative error
EVERY_PAIR_UP_TO = 8  # in q: above it, a product of even pairs draws ties for only q of them
MOST_BALANCED_Q = 32  # to match each input's share of the weight costs q² a sample
MOST_LABELLED_Q = 12  # there are q³ choices of three labels, so beyond this more samples do better
TABULATED_COUNTS = 1 << 13  # a law that is wider than this is not tabulated count by count
MOST_TABULATED_COUNTS = 1 << 22
KEPT_TABLES = 32
TILT_GRID = 256  # tables are kept for this many tilts in each octave
WINDOW_DEVIATIONS = 32  # the first width of a table; it doubles until its mean is right
PROBE_STRENGTH = 0.999  # of the posteriors that find where an operator puts weight
WEAK_LOOK_FAVOUR = 0.05  # the share of a factor's telling looks that are plain, so that each row can be drawn
AGREEMENT_POWERS = (0.5, 1, 2, 4)  # of the product of a factor's looks, whose moments are matched
CHI_SQUARED_SHARE = 0.25  # of χ² in the size of a look; near Trivial, that matches its 1 − Z

# Tabulating an offspring law. Margins: each keeps the table's error far below the noise of any run.
# The family `poisson_looks` and test_many_weak_looks_make_a_gaussian_channel check them.

EXACT_TABLE_MEAN = 1e-9  # relative error allowed in the mean of a table of every count
COARSE_TABLE_MEAN = 1e-5  # the same for a table of spaced counts, relative to its width
WIDEST_WINDOW = 1e3  # in means: by Markov's inequality, a wider one gains nothing
SMOOTH_TABLE = -3.0  # the log of the transform's upper frequencies, below which counts may be spaced
TABLE_BLUR = 1.5  # in spacings, against ringing
FOURIER_NOISE = 1e-14  # derived: fifty roundings of the transform's largest term


class Regression(NamedTuple):
    """The guards of the reweighting. Its kernel takes them as an argument, so none is compiled in.

    The families `asymmetric_expressions`, `sampled_contractions` and `sampled_limits` check the margins.
    """

    least_factor: float = 0.05  # budget: a step leaves a weight at least this share of itself
    longest_step: float = 6.0  # margin, in deviations: a moment further off lies in rows that were not drawn
    most_leverage: float = 0.3  # margin: a row with more would be shrunk when drawn, and missed when not
    dependent: float = 1e-12  # derived: a feature's series are good to this, so less of it is nothing new
    resolved: float = RESOLVED_MOMENTS
    strong: float = TILT_BELOW


REGRESSION = Regression()
LEAST_MOMENTS, ROWS_PER_MOMENT = 9, 256  # budget: a small sample matched on more would gain bias, not digits
REGRESSION_PASSES = 6  # budget: each may cut an outlier's weight only so far

# Following an iteration. Its margins are checked by tests/population/test_extremes.py, and by the families
# `sampled_limits` and `sampled_erasure_systems`.

BLOCK = 8  # budget: sweeps between jumps
WEAK = math.log(0.05)  # margin: below this level one mode is slow and the rest quick, so jumps are safe
VANISHED = math.log(1e-10)  # budget: below this level a falling iteration has reached Trivial
SATURATED = math.log(21)  # budget: the same for Id, as Z is under 1e-9
ABSORBED_ERROR = 1e-9  # derived, for each input: what those two may have cut off
SHAPE_STEPS = 4 * BLOCK  # margin: sweeps in which the start's shape is forgotten
PAUSE_DEVIATIONS = 1.5  # budget: a drift within so much noise is a pause, which the replicas then test
PAUSE_WINDOWS, LEAST_WINDOW = 6, 4  # budget: a pause is judged on this fraction of the trace
MOST_TURNS = 4  # budget: the least window grows with a system's members, up to so many times
JUDGEMENTS_PER_DOUBLING = 32  # budget: of a long trace
LINEAR_SHARE = 1e-3  # margin: of |log ratio|; a weaker channel is changed by the Kesten–Stigum ratio alone
LEAST_SECANT = 0.02  # margin, in level: a shorter secant would be mostly noise
CLEAR_RATE = 16  # margin: a rate of so many times its noise may be extrapolated further
LONGEST_JUMP = math.log(1.99)  # derived: a mixture with the ★-square less than doubles a weak channel
APPROACH_LEVELS = 1.0  # budget, as are the next three, for a first guess: the approach begins this far off,
LEAST_APPROACH_TIMES, MOST_APPROACH_TIMES = 3, 10  # and takes so many relaxation times
MEMORY_MARGIN = 1.15  # since a short series underestimates its memory
ACCELERATED_RELAXATION = 3 * BLOCK  # derived: a jump takes between a quarter and half of Newton's step
GAIN_ROUNDING = 1e-14  # derived: fifty roundings of an additive measure's factor
STATIONARY_TIMES = 16  # margin: relaxation times in a stationary trace; a drift or a random walk has few
FIRST_SKIP = 256  # budget: steps of an `iterate` before any are skipped
RECURRENT = 3.0  # margin: times the mean square gap between twin runs, within which a trace repeats itself
QUIET = 1e-10  # derived: with less noise in a level, the replicas' spread is too near rounding to be timed
DISPLACEMENT = 0.05  # budget, in level: of a quiet state, to time its return
RETURNED = 1e-3  # margin: the share of that displacement which may be left when it has returned
STEADY_RATE = 0.8  # margin: the ratio of two rates of return, above which the quick modes have died out
MOST_RETURN_BLOCKS = 64  # budget
LEAST_RESTORING = 1e-7  # derived: at a slower return, a drift of LEVEL_ROUNDING could hide 1e-5
VISIBLE_MOTION = 1e-9  # derived: a thousand times LEVEL_ROUNDING
LONGEST_OSCILLATION, UNDIMINISHED = 128, 0.9  # budget: sweeps of a cycle that keeps this much of its variance

# Which fixed point is reached. Margins are checked by test_just_short_of_a_fold_the_limit_is_trivial
# and test_the_start_decides_between_two_fixed_points.

PROBE_LAMBDA = 1e-9  # derived: a Potts channel that is linear to nine digits, and that any population holds
NEUTRAL_GROWTH = 1e-6  # derived: ten times the rounding of that probe's level
BASIN_WIDTH, BASIN_DEVIATIONS = 0.25, 20  # margin: levels within this, and so much noise, are one limit
STEP_BIAS = 0.5  # fitted: size × a step's bias in the level of a strong channel; at most 0.05 ± 0.11
BOTTLENECK_DEPTH = 0.5  # margin, in level: a slow stretch further than this from the limit was a bottleneck
START_MARGIN = 1.0  # margin: √size × the change of start that noise could amount to
LEAST_STEP_SHARE = 6.0  # margin: √size × the share of a step in a damped map, for which that margin serves
FOLD_NOISE = 2.0  # margin: times σ^(4/3), the distance from a fold within which noise σ may decide
MOST_CURVATURE = 2.5  # margin: of the level's drift at a fold; it is large only for parity checks
HANDICAP_TIMES = 12  # margin: relaxation times in which a handicapped run passes a fold

# The error. Margins are checked by the share of sampled cases outside their errors, in every family, and
# above all in `sampled_limits`.

DEVIATIONS = 3.3  # derived: a normal variable lies within this 99.9% of the time
RARE_EVENTS = 7.0  # derived: an event that is expected this often is missed 0.1% of the time
SKIPPED_TIMES, KEPT_TIMES = 1, 4  # margin: the sweeps of a round, in relaxation times
FORGOTTEN_TIMES = 20  # derived: e⁻²⁰ of a start is left, which is below any error
ROUND_SLACK = 1.5  # margin: a round may be short of its length by this factor; budget: and grows by it
OSCILLATING = 8.0  # margin: times its expected variance, above which the replicas' mean is still moving
BATCH_TIMES, MOST_BATCHES = 4, 16  # budget: the relaxation times in a batch, and the batches of a replica
BATCH_OVERLAP = 1.5  # margin: on the correlation of neighbouring batches, as relaxation is underestimated
BIAS_ORDER = 0.75  # margin: bias falls as 1/size in the end, but more slowly while rare outputs are missed
TIE_BIAS_ORDER = 0.5  # derived: noise of order 1/√size parts an asymmetric channel's ties, at a kink of Pe
BIAS_MARGIN = 1.2  # margin: on the bias that two sizes measure
# Fitted: size × a step's relative bias, which is at most 0.03 ± 0.05. Nearly perfect looks give 2.6 at the
# first size and none at the next, so the comparison of sizes shows that.
MISSED_SMOOTH = 0.06
MISSED_KINK = 0.5  # derived: an output of chance p is missed with e^(−p·size), and p·e^(−p·size) < 0.37/size
SMOOTH_RESIDUAL = 0.4  # margin: the share of one row's effect on a smooth measure that the moments leave
MOST_WEIGHT = 2.0  # derived: size × the weight of a draw, as half of the draws are plain
STRONG_LOOK = 20  # margin: times the mean 1 − Z, above which a posterior is a strong look
COLLISION_SIZE = 8  # margin: strong looks in a population, for two to meet
COLLISION_BIAS = 2  # margin: their effect, if they seldom do
RELATIVE_ROUNDING = 1e-11  # derived: ten times LEVEL_ROUNDING, for each step that is remembered
DEVIATION_ROUNDING = 1e-10  # derived: a rounding of π − 1/q, magnified by up to 1e12 looks
