"""The constants for measures with a kink, marked as those of the rest of the engine are."""

# Bands
FIRST_BAND = {2: 32.0, 3: 19.0, 4: 8.0, 5: 5.0}  # fitted: it usually meets the aim
FIRST_KINK_PERIOD = {2: 18.0, 3: 13.5, 4: 12.0, 5: 10.5}  # fitted: its aliasing is well below the aim
FEEDING_MARGIN = 1.5  # fitted: beyond τ times a band. One step then misses the settled one by 1% of its error
LEAST_FED = {2: 100, 3: 30, 4: 12, 5: 7}  # fitted by timing: a narrower band is best left to settle
FED_SHARE = {2: 0.35, 3: 0.35, 4: 0.7, 5: 0.7}  # fitted by timing: of the usual price, for fed steps
HEAD_START_LAG = 2  # fitted: a run starts from one whose period is at most this much shorter
NARROWEST_BAND, WIDEST_BAND, LONGEST_KINK_PERIOD = 4, 1400.0, 30  # budgets
LEAST_INNER_BAND, LEAST_SPLIT = 9, 1.5  # fitted by timing: for a band on two lattices…
INNER_SHARES = 0.1, 0.18, 0.3  # …and the shares of it that are tried for the inner one
OUTER_SAFETY, SHORTEST_OUTER_PERIOD = 2, 6  # fitted: on the aliasing of the outer one
OUTER_ERROR = 6  # a budget: that aliasing, in units of the inner one's e^−T
FAR_STRUCTURE = 10  # fitted: strong looks have fine structure a period away, up to this many times their peak
KINK_DEPTH_LAG, SHARPNESS = 3, 0.4  # fitted: the nodes reach e^−(T − 3), and this share of the band
KINK_AIM = {2: 1e-6, 3: 1e-6, 4: 1e-5, 5: 1e-3}  # budgets: the default error…
AIM_EFFORT, REPORT_EFFORT = 2e7, 1.2e6  # …and what a run for it may cost: alone, and beside smooth measures
SAMPLED_KINK = {2: 1e-4, 3: 1e-4, 4: 1e-4, 5: 1e-3}  # fitted: what sampling reaches in about a second
NEARLY_SAMPLED = 2  # derived: the least widening that is worth a run halves an error
TINY_PEAK = 1e-4  # a budget: below this Bhattacharyya coefficient the aim is relative
URGENT = {2: 1e7, 3: 1e7, 4: 1e7, 5: 3e6}  # budgets: to match sampling. Past them, that is quicker
ASYMMETRIC_PATIENCE = 5  # a budget: sampling does worse without symmetry
FIRST_EFFORT, SPARE = 5e7, 5e5  # budgets: for the first band, and for one after the aim is met
KINK_PATIENT = 8e8  # a budget: for a tolerance from the user that this can meet
AIM_MARGIN = 0.7  # fitted: a band is chosen for this share of the aim, since its error is only forecast
LEAST_WIDENING, WORTHWHILE, WORTHWHILE_SPARE = 1.2, 1.3, 1.8  # fitted: factors on the band
SMOOTH_ORDER, HEAVY_ORDER, ORDERS = 3, 1.6, (1.5, 4.5)  # fitted: the error falls as the band to such a power
LONGEST_WIDENING = 3  # fitted: beyond it a run on the way pays for itself
COLLAPSE, STILL_FALLING, SLOWEST_FORGETTING = 100, 0.8, 0.99  # fitted: ratios of changes in fine structure

# The filter through which a kink is read
NARROWINGS = 1, 1.25, 1.55, 2  # fitted: the whole band, and the narrower ones that give the error
FURTHER_NARROWINGS = 1.12, 1.4, 1.75, 2.4  # a margin: with the others alone, readings can cancel by chance
SHELLS = 1, 1.4, 1.96, 2.7  # fitted: narrowings between which the mass near a kink is read
WINDOW_FALL = 7  # fitted: a window is exp(−7·r⁸), which is 1e-3 at the edge
CHANGE_SAFETY = 2  # fitted: on the change from narrower bands
BETWEEN_NODES_SAFETY = 2  # fitted: on the change from fewer nodes
NEAR_TIE_SAFETY = 6  # derived: one atom at the worst distance from a tie needs 5.3
DRIFT_SAFETY, HARMONIC_SAFETY = 2, 3  # fitted
SEEN_HARMONIC = 0.7  # fitted: the share of the band within which a harmonic is read like the rest
NARROW_HARMONIC = 20  # fitted: with more looks a harmonic is so narrow and rare that a band misses it
UNSOUGHT_SHARE, LONGEST_SCAN = 0.3, 2**16  # budgets: of the error, for one past the scan; and its points
SCAN_BINS = 2**21  # a budget: for the scan of a long cloud, whose phases then err by 0.2 at most
HARMONIC_POINTS = 8  # derived: a harmonic spans about this many points of the scan
MOST_GAPS, CROWD, WIDEST_GAP = 6, 100, 10  # budgets: the near-ties of more atoms are light
HEAVY_EFFORT, HEAVY_MEMORY, HEAVY_STEPS, HEAVY_ATOMS = 1e6, 2**28, 100, 30  # budgets: for the exact part
