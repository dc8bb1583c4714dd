"""Every tuned constant of the bounds engine, with its source. docs/bounds.md has the mathematics.

- Derived: it follows from the argument beside it, or from the range of a float.
- Budget: it was set by trial. Another value makes the bounds wider or dearer, but no less true.
- Assumed: it says how accurate a library is, and a proof rests on it. The tests check it.
- Fitted: it is a margin over rounding that is not proved. Only bounds that are not called proved rest on it.

Work is counted in lattice points, and h is the step of a lattice. Constants that numba compiles in are in
`kernels.py`, since its cache would not notice a change here.
"""

# The range of a float. All derived.

TINY = 1e-300  # keeps a quotient or a logarithm finite
LEAST_EXPONENT = -600  # e to this power does not underflow; raising an exponent only raises a tail's bound
LEAST_NOISE = 1e-100  # is over all that underflow can add to an entry of a chart
LARGEST_EXPONENT = 200  # e to this power does not overflow
MOST_GROWTH = 1e100  # stands for an infinite log-moment while a window is chosen
LARGEST_SUM = 1e280  # that a lower bound on SKL is taken to be, so that no count of looks makes it overflow
LEAST_PARAMETER = 1e-100  # the lemmas take a mean or a weight to be far from underflow

# Rounding. A rounding is a relative error of 2⁻⁵³.

LIBRARY_ROUNDINGS = 8  # assumed: of exp, log, sin and cos, which is 4 units in the last place
TRANSFORM_ROUNDINGS = 16  # assumed: of a Fourier transform's Euclidean norm, for each doubling of its length
COMPOSE_ROUNDINGS = 10  # derived: q + 5, for a Potts kernel
PADDING = 1e-13  # derived, in Lemma 8: of an average, over 1 + its size
LOOSE_SLACK, LOOSE_FACTOR = 1e-6, 1.01  # derived, in Lemmas 6 and 7: far over the rounding of an error bound
BINOMIAL_DIGITS = 60  # derived: a power of up to 2⁶³ leaves 40 of them
USUAL_NOISE_SHARE = 0.01  # fitted: of the bound on a transform's noise, that an asymmetric degradation adds
CERTIFICATE_MARGIN = 1e-9  # fitted: by which an asymmetric lower certificate must hold, relative to its terms
WORST_CONDITION = 1e6  # fitted: of its linear system, so that the rounding stays under that margin

# Limits and effort. All budgets.

MAX_Q, MAX_Q_OF_DISTRIBUTION = 5, 4  # the lattice has q − 1 dimensions
DISTRIBUTION_SIZE = 30_000  # atoms
SECOND = 2.2e7  # about as many lattice points as one core handles in a second
INSISTENT_SECONDS = 90  # when a tolerance is asked for
USEFUL_WIDTH, USEFUL_SECONDS = 0.03, 8  # wider bounds say little, so they get more effort unasked
LATTICE_SHARE = 0.25  # of what coarsening a bracket loses, that its lattice may lose
LEAST_COARSENING_LOSS = 1e-9  # in information: a smaller loss is counted as this
OVERHEAD = 15_000  # the fixed cost of an operation on a lattice
EXACT_STAR_OVERHEAD = OVERHEAD // 4  # and of a product that needs none
STEP_COST = 2000  # the fixed cost of a step of a recursion
OPERATED_ROW_COST = 4
QUADRATURE_ERROR = 1e-6  # of a continuous source, which only a distribution may have

# Choosing a lattice. All budgets.

FINEST_STEP = 1e-7  # the width goes as h², which is here at the margins for rounding
WINDOW_TAIL = 0.04  # the Chernoff bound on what leaves the window, over h²; rounding costs about as much
LEAST_RATIO = 0.05  # the smallest ratio of likelihoods that a single look keeps, over h²
COARSEST_TAIL_STEP, COARSEST_RATIO_STEP = 0.3, 0.5  # a larger h is counted as this in those two rules
WRAP_RARITY = 4.5  # nats by which an upgrade keeps the short tail rarer: wrapping costs more than leaving
MOST_MAGNIFICATION = 9  # nats by which a tilt may magnify the rounding of a transform
USUAL_NOISE = 1e-13  # over √points: the weight lost to noise, which no tilt takes past the window's tail
FIRST_WINDOW = 12  # in standard deviations of the product's log-ratio
WINDOW_PASSES = 3  # the window depends on h, and h on the window
WINDOW_TILTS = 32  # tried in Chernoff's bound, in geometric progression…
LEAST_TILT, MOST_TILT = 0.1, 30  # …between these, over the scale of the log-ratio
ROUNDING_GROWTH = 1 / 16  # over (tilt·h)²: what rounding adds to a log-moment; Hoeffding's worst case is 1/8
MOST_LOWER_WINDOW = 1.2  # times the upper one
CAP_SLACK = 1e-6  # relative: keeps the largest log-ratio inside the cap of a tilted lattice
LEAST_PERIOD = 12
MOST_LOOKS, STAGES = 24, 8  # more looks are taken in stages, since each adds its own rounding error
MOST_SATURATION = 4  # a window this much wider than is useful wastes its points, so the looks are halved…
LEAST_HALVED_LOOKS = 3  # …if their mean is over this

# Convolving and coarsening. All budgets.

WRAP_TILTS = 4, 1000, 40  # over the period: the ends and number of the tilts that bound what wraps around
MOMENT_POINTS = 128  # about how many points of each sign hold a look's law in that bound
FREQUENCY_BLOCK = 2**15  # taken at a time, which keeps the temporaries of a generating function small
MOST_KEPT_POINTS = 2**21  # of an array that is used again; pages that are never touched cost nothing
HARMLESS_NOISE = 1e-3  # over h²: a loss of weight that is not worth a closer bound
RINGS = 128  # into which a spectrum is sorted by modulus, to bound the generating function's slope
MOST_COUNTS = 200_000  # of a tabulated offspring law
KEPT_LAWS = 64  # in the cache
ARRIVALS_AT_ONCE = 0.25  # budget: the mean count that is listed term by term, in about ten terms
COUNT_TAIL = 1e-12  # the probability of the counts left out, which an upgrade pays for
LEAST_BINOMIAL_TERM = 1e-18  # later ones are left out
MOST_UNLISTED = 1e-13  # the erasure that a degraded product need not write out
COUNT_GROUPS = 128  # into which counts are gathered, to bound their tail
LEVEL_SAMPLE = 50_000  # the rows from which the levels of a grid are chosen
LAST_LEVEL_SLACK = 1e-9  # relative: puts a level just under the least ratio
FEW_ROWS = 64  # so few are likely Potts or erasure rows, which have few distinct permutations
LEAST_UNFOLDED_ROWS = 8  # kept before permutations are written out

# Refinement. All budgets. A stride is the factor by which one run's points exceed the last one's.

FIRST_POINTS = {2: 2**12, 3: 96**2, 4: 32**3, 5: 16**4}
MOST_BYTES = 3 * 2**29
BYTES_A_POINT = {2: 400, 3: 120, 4: 100, 5: 100}  # with both sides at work
BYTES_A_WAITING_POINT = 16  # more for each result that may wait for another
THREADED_POINTS = 30_000  # from here a second thread repays its start
LEAST_STRIDE, LONGEST_STRIDE = 1.3, 100
RESUMED_NARROWING = 3  # the most that one stride should divide the width by, if a limit resumes
FRESH_OVERSHOOT, RESUMED_OVERSHOOT = 1.15, 1.06  # on the narrowing aimed at: a near miss costs another run
MOST_NARROWING = 1e12  # that is aimed at; it keeps an infinite width out of the arithmetic
RESUMED_PATIENCE = 0.15  # of the new lattice's own error, that a resumed limit may leave to go
LEAST_ORDER_SHARE = 0.6  # of the theoretical order: the least that planning assumes
STALLED_ORDER_SHARE = 0.15  # of that order: a width that falls more slowly has stalled
NARROW = 1e-3  # while the bounds are wider, a failed search for a certificate is repeated
ROUNDING_WIDTH = 1e-8  # below this, a width that stops falling has met the margins for rounding

# The search for bounds on a limit. All budgets.

CERTIFICATE_ATTEMPTS = ((4, 0.1), (16, 0.01))  # (cells, gap)
CERTIFICATE_ROOM, LEAST_CELL_ERROR = 8, 1e-11  # a symmetric lower one leaves room for so many such errors
OWN_CELL_CHANCES = 8  # tried in the certificate of an asymmetric lower bound
EXTRA_LEVELS = 4  # beyond the cells, in the certificate of an upper bound
LEAST_REVEALED = 1e-6  # times the gap: the share that such a certificate reveals
INNER_SHARE = 1 / 32  # of a loop's allowance, for a loop inside one of its steps
COARSEST = 4096  # lattice points
THOROUGH = 4e-3  # the patience of a search from the start
INNER_PATIENCE, MOST_INNER_PATIENCE = 1e4, 0.5  # the first is over period², as the lattice's error is
COARSENING = 1.3  # the step at a share s of the way has this power of s of the points
UNINFORMATIVE = 1e-12  # a limit this near Trivial needs no certificate
OVERRUN = 20  # how far past its allowance `iterate` goes to take every step
LONG, EARLY = 100, 4  # an `iterate` of so many steps is as good as its limit, if 1/EARLY of them settle it
RELATIVE_REST, ABSOLUTE_REST = 1e-14, 1e-20  # a change of information that ends an iteration at once

# A distribution is no bound, and only its accuracy rests on this.

UPGRADED_SHARE = 0.36  # fitted: on one lattice, an upgrade gains about 1.8 times what a degradation loses
