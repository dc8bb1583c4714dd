"""The families of cases with their shares, and the drawing of case i of seed s."""

from oracles.estimates import Unsettled

from cases import finite, identities, recursions, transitions
from cases.draws import Draw

# Cases in a thousand. They are a budget: a dear family has few, so that 5,000 cases take about 15 minutes.
SHARES = {
    finite.symmetric_expressions: 90,
    finite.asymmetric_expressions: 55,
    finite.operators: 40,
    finite.bounded_expressions: 20,
    finite.tiny_values: 60,
    finite.tiny_products: 8,
    finite.noisy_gaussians: 25,
    finite.gaussian_looks: 35,
    finite.poisson_looks: 35,
    finite.orders: 15,
    recursions.erasure_limits: 60,
    recursions.tiny_limits: 15,
    recursions.slow_recursions: 35,
    recursions.unbounded_iterations: 25,
    recursions.cycles: 8,
    recursions.erasure_folds: 35,
    recursions.erasure_branches: 4,
    recursions.binary_limits: 70,
    recursions.asymmetric_limits: 45,
    recursions.bounded_limits: 8,
    transitions.degree_searches: 35,
    transitions.strength_searches: 15,
    transitions.erasure_thresholds: 5,
    transitions.biased_thresholds: 5,
    transitions.large_degrees: 25,
    transitions.folds: 5,
    transitions.basins: 8,
    transitions.weak_starts: 6,
    transitions.fold_thresholds: 1,
    transitions.unique_limits: 25,
    transitions.split_limits: 3,
    transitions.large_degree_verdicts: 2,
    identities.same_limits: 60,
    identities.damped_constants: 35,
    identities.long_iterates: 20,
    identities.fixed_point_equations: 25,
    identities.same_thresholds: 6,
    identities.rewritten_parameters: 5,
    identities.limits_beside_thresholds: 6,
    identities.reports: 20,
}
FAMILIES = {family.__name__: family for family in SHARES}


def family_of(seed, index):
    return Draw(f"family {seed} {index}").weighted(SHARES)


def draw_case(family, seed, index):
    """A case depends on nothing but these three. Where the oracle has no answer, another is drawn."""
    draw = Draw(f"{family.__name__} {seed} {index}")
    while True:
        try:
            return family(draw)
        except Unsettled:
            continue
