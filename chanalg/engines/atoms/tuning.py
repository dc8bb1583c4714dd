"""Every tuned constant of the atoms engine, with its source. It is read at start-up, and imports nothing.

- Derived: it follows from the argument beside it, or from the range of a float.
- Budget: it was set by trial. Another value makes the engine slower, or decline sooner, but not wrong.
- Fitted: an error or a verdict rests on it. It is a margin that was set by trial and is not proved, so
  `benchmarks/calibration.py` must be run again after a change.

Work is counted in matrix entries: about ten million take a second in floats, and fifty thousand in Fractions.
"""

# The range of a float. All derived.

EPSILON = 2.0**-53  # one rounding
UNDERFLOW = 1e-290  # smaller likelihoods are dropped, since subnormal numbers have no relative accuracy
UNDERFLOW_LOSS = UNDERFLOW * 1e10  # the most probability that this can drop: no budget makes 1e10 entries
LOG_UNDERFLOW = -700  # of the smallest normal float, nearly
SUBNORMAL = 1e-320  # stands for 0 under a logarithm
LARGEST_EXPONENT = 100  # e to this power does not overflow, and is past any budget
NEGLIGIBLE = 1e-18  # a probability that is lost beside 1
STIRLING_FROM = 128  # where the first term that the series leaves out, 1/(1680·n⁷), is under 1e-17

# Roundings that an operation adds to an entry. All fitted: a count of its arithmetic, with a margin.

EXACT_SOURCE_ROUNDINGS, FLOAT_ROUNDINGS = 4, 16  # of data in Fractions, and of data in floats
STRENGTH_ROUNDINGS = 8  # of a λ that is a plain float
COMPOSE_ROUNDINGS = 3  # beside one for each input
MIX_ROUNDINGS = 8
MERGE_ROUNDINGS = 3
OPERATOR_ROUNDINGS, OPERATOR_GAIN = 16, 3  # beside two for each input; and the factor on its operands' own
SHUFFLE_ROUNDINGS = 8  # wide ones, for each unit of q·log q
TALLY_ROUNDINGS = 8  # wide ones beside one for each output, for each unit of the logarithms that are summed
CHANCE_ROUNDINGS = 4  # of P(b), for each unit of the logarithms that it came from
CUMULANT_ROUNDINGS = 16
MEASURE_ROUNDINGS, MEASURE_GAIN = 8, 4  # beside two for each input; and the factor where digits may cancel

# The error of a value.

MOST_ROUNDING = 1e-3  # fitted: errors add up to first order only while they are this small
TAIL_MARGIN = 4  # fitted: times an unbounded measure's largest listed value, for the outputs left out
UNSEEN = 1e-30  # fitted: outputs this rare may go into the tail, where floats cannot hold their measure
ROUNDING_TAIL = 1e-12  # fitted: a list that lacks less probability than this counts as the channel itself
NEARLY_ID = 1e-100  # fitted: the doubt in a posterior that shows whether a measure keeps its digits near Id
TAIL_SHARE = 0.01  # budget: of the tolerance, for the outputs that a series leaves out
GOOD_ENOUGH = 1e-9  # budget: no other engine would do much better than this error, whatever the tolerance

# Effort. All budgets.

BRIEF, PATIENT, INSISTENT = 3e5, 1e7, 3e8  # in floats
FRACTIONS, INSISTENT_FRACTIONS = 8e3, 1e5
PATIENT_ABOVE_Q = 3  # the other engines are slow or rough there
FRACTION_OVERHEAD, FLOAT_OVERHEAD = 20, 1500  # what one operation costs besides its entries
PAIRINGS_PER_OVERHEAD = 10  # groups of rows that are laid against each other for that cost
BYTES_PER_ENTRY = 96  # measured at the peak of a merge
MOST_BITS = 600  # of a denominator; longer Fractions are slow, and nobody reads them
MOST_SUM_BITS = 4000  # a longer exact sum is taken in floats
KEPT_TABLES, KEPT_ANSWERS, KEPT_OVERLAPS = 4096, 64, 8  # in the caches
CACHED_ENTRIES = 4096  # of one cached table
CELLS_PER_ENTRY = 4  # of a table of arrangements, that are counted as one entry
FEW_PERMUTATIONS_Q = 3  # up to here, finding a row's ties costs more than it saves

# Foreseeing that there will be too many atoms. All budgets.

# The steps that fit: with no noise; with noise; with a ★-power too; with an unbounded count.
NOISELESS_STEPS, NOISY_STEPS, POWER_STEPS, UNBOUNDED_STEPS = 100, 30, 6, 2
FAST_GROWTH, FORESIGHT = 2.5, 20  # growth by this factor a step is foreseen to last, for up to so many steps
FEW_ATOMS_PER_INPUT = 4  # the growth of a list that is no longer says nothing of what is to come
HELD_DEVIATIONS = 30  # sums of log-ratios within so many do not underflow
SAMPLED_ABOVE = 120  # atoms, above which a sample is worth its cost
SAMPLE_SIZE = 30  # atoms; it is compared with a sample of half as many
QUADRATIC_GROWTH = 3.6  # of the 4 by which the larger sample's square would be longer if no atoms merged
MOST_ARRANGEMENTS = 4  # of a symmetric row, that the first product of a series is expected to make
SHORT_SERIES = 32  # a law with no larger count keeps even its rarest, on which a tiny Pe may rest
MOST_TALLIED_OUTPUTS = 12  # with more, the multinomial theorem lists far more terms than there are atoms
MOST_TALLIED_Q, LEAST_TALLIED_LOOKS = 5, 4  # beyond these, products are quicker

# Cycles in floats.

MOVED = 1e-9  # fitted: a moment of π that changes by this much more than its error has surely moved
DIRECTIONS = 4  # fitted: along which moments are compared; one would almost surely do

# Supports, which decide whether a limit has zeros.

FLOOR = 1e-100  # derived: what is possible keeps this probability, so that a product does not underflow
ON_THE_FLOOR = 1e-60  # fitted: a mass under this stands for the floor, as it is after a few products
AT_REST = 1e-12  # fitted: a change in probability that rounding nearly explains
DECIMALS = 15  # derived: those of a float, to which iterates must agree to count as the same
VANISHING = 1e-5  # derived: √AT_REST and a margin, since at a threshold a dying mass m shrinks by m² a step
ARRIVED = 0.1  # fitted: a mass that will lose less than this share has arrived, however small it is
RARER, PROBE_STEPS = 1e-30, 12  # fitted: a doubtful support is made this rare, and followed so far
PROBE_GROWTH = 1e-11  # fitted: ten times AT_REST, by which it must then grow in two steps
SLOWEST = 1e-9  # fitted: a thousand times AT_REST; a slower rate of change may be taken for rest
FAINT, NUDGE = 1e-6, 0.1  # fitted: a map with no fainter part is far quicker; any other is nudged so far
DISTINCT_STRENGTH = 1e-6  # fitted: by which two limits' strengths must differ, beyond their errors
ABSORBED_RELATIVE, ABSORBED_ABSOLUTE = 1e-13, 1e-80  # fitted: the change that more looks may still make
SPENT_LAW = 1e-9  # fitted: the probability that a series may leave, once its terms are NEGLIGIBLE
MOST_LOSS = 1 - 1e-16  # derived: the largest float under 1, which keeps a logarithm finite
SLOW_RATE, STEADY_RATE = 0.3, 0.05  # fitted: Aitken's jump needs a rate over this, steady to this of 1 − rate
LEAST_KEPT = 0.25  # fitted: the share of each probability that a jump leaves
SUPPORT_STEPS, SUPPORT_ENTRIES, SUPPORT_LOOKS, SUPPORT_BYTES = 2000, 2e7, 2**18, 2**30  # budgets
PLAIN_STEPS = 200  # budget: that a system takes towards its basin, before it is damped
UNIT_POISSON_TERMS = 20  # derived: with a mean of at most 1, the rest of the series is under 1/20!
MANY_LOOKS, FEW_INPUTS = 1000, 12  # fitted, for inclusion and exclusion, whose signs cost 3^q roundings
