"""The solvers' constants. Each is derived, fitted or a budget.

A fitted one was chosen to take few steps on the models of `benchmarks/fixed_points.py`, and must leave
`benchmarks/calibration.py` clean.
"""

# When to stop
ROUNDING = 1e-15  # derived: a few units in the last place of one step, relative to the point
STEPS_PER_ROUNDING, MOST_ROUNDINGS = 12, 25  # fitted: a weak point, which takes many steps, rounds worse
LOOSEST_ERROR = 1e-4  # a budget: relative to the point, however slowly it contracts
VANISHED = 1e-100  # derived: products of such entries, as in a length, are near to underflow
CRITICAL_SIZE = 1e-5  # fitted: where a fall to Trivial at rate 1 is lost in rounding
PLAIN_PATIENCE = 30  # a budget: the steps of plain iteration for each one that Anderson's method may take

# Fitting a linear model to a run of steps
RUN = 6  # fitted: the differences in one run
STRIDE_OFFSET = 3  # fitted: a difference spans −log(1 − rate) − 3 steps, so that fast modes have died
LEAST_GAP = 1e-9  # derived: the least 1 − rate that rounding lets a run measure
FITTED_GAP = 1e-6  # fitted: and the least that a run near the limit, with its short steps, can measure
LEAST_SINGULAR = 1e-9  # derived: a direction with less of the motion has under 7 digits
LEAST_MOTION = 0.01  # fitted: a mode with less of the motion is an artefact of the fit
UNIT_RATE = 1e-12  # derived: a rate this near 1 is 1, within the rounding of the fit
CLEAR_RATE, USABLE_RATE = 0.9, 0.95  # fitted: below these the fit, and a single step, give the error
FAST_GROWTH = 1.08  # fitted: above it plain steps leave quickly by themselves, and the fit is poor
SLOW_TURN = 0.1  # fitted: a complex rate this near 1 is the bend of a path or a wave, and no cycle
NEAR = 0.02  # fitted: within this share of its size, the map is linear about the limit
SHORT_JUMP_ERROR, CURVATURE = 0.02, 10  # fitted: a jump of relative length r is off by 0.02·r + 10·r²
MISFIT_SAFETY = 10  # fitted: the motion that the model misses, as an error

# How far to jump
LONGEST_JUMP = 0.5  # fitted: relative to the point, so half-way to Trivial
LONGEST_JUMP_OF_MEMBER = 0.03  # fitted: a third of the longest that passed no wave over a rough chain's stop
NONLINEARITY = 30  # derived: the growth near Trivial changes by less than this times the size
LONGEST_FALL, LONGEST_RISE = 0.99, 1000  # budgets: the factors in one jump where the map is linear
PURE_GROWTH = 0.05  # fitted: how far a step may be from a multiple of the point
TOWARDS_TOP = 0.25  # fitted: the share of the way to Id, beyond which lies no channel
RETREAT, RECOVERY = 0.25, 1.5  # fitted: the factors on the trust after a bad jump and a good one
UNREST_OF_STEP, UNREST_OF_JUMP = 4, 0.3  # fitted: how long the steps after a sound jump may be
