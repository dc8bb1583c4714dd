"""The families of cases with their shares, and the drawing of case i of seed s."""

from oracles.estimates import Unsettled

from cases import (
    codes,
    enclosures,
    factors,
    finite,
    identities,
    many_inputs,
    measures,
    phases,
    priors,
    recursions,
    sampled,
    systems,
    transitions,
)
from cases.draws import Draw

# Weights in the mix. They are a budget: a dear family has few, so that 5,000 cases take about 15 CPU-minutes.
SHARES = {
    finite.symmetric_expressions: 109,
    finite.asymmetric_expressions: 60,
    finite.operators: 45,
    finite.bounded_expressions: 25,
    finite.tiny_values: 75,
    finite.tiny_products: 8,
    finite.noisy_gaussians: 30,
    finite.gaussian_looks: 35,
    finite.poisson_looks: 35,
    finite.orders: 15,
    recursions.erasure_limits: 65,
    recursions.tiny_limits: 15,
    recursions.slow_recursions: 35,
    recursions.unbounded_iterations: 30,
    recursions.cycles: 8,
    recursions.erasure_folds: 15,
    recursions.erasure_branches: 2,
    recursions.binary_limits: 80,
    recursions.asymmetric_limits: 45,
    recursions.bounded_limits: 3,
    priors.expressions_under_priors: 40,
    priors.limits_under_priors: 25,
    priors.means: 30,
    priors.sharp_means: 15,
    systems.erasure_systems: 15,
    systems.erasure_waves: 1,
    systems.binary_systems: 12,
    systems.eliminated_systems: 12,
    factors.contractions: 25,
    factors.many_variables: 15,
    factors.parity_erasures: 15,
    factors.unequal_degrees: 20,
    factors.counted_children: 15,
    factors.factor_limits: 12,
    sampled.sampled_contractions: 5,
    sampled.sampled_arrivals: 5,
    sampled.sampled_erasure_systems: 2,
    sampled.sampled_limits: 6,
    phases.parity_degrees: 5,
    phases.parity_surveys: 4,
    phases.unequal_groups: 2,
    measures.informations: 24,
    measures.weaker_orders: 18,
    measures.calculus_of_limits: 3,
    measures.calculus_at_cusps: 12,
    measures.contraction_coefficients: 6,
    enclosures.binary_enclosures: 10,
    enclosures.shallow_enclosures: 2,
    enclosures.enclosed_limits: 2,
    many_inputs.lattice_and_sampler: 2,
    many_inputs.exact_steps: 3,
    transitions.degree_searches: 25,
    transitions.strength_searches: 10,
    transitions.erasure_thresholds: 3,
    transitions.biased_thresholds: 3,
    transitions.large_degrees: 20,
    transitions.folds: 4,
    transitions.basins: 5,
    transitions.weak_starts: 6,
    transitions.fold_thresholds: 1,
    transitions.unique_limits: 25,
    transitions.split_limits: 2,
    transitions.large_degree_verdicts: 2,
    codes.erasure_ensembles: 12,
    codes.erasure_protographs: 2,
    codes.noisy_ensembles: 3,
    codes.lifted_protographs: 1,
    codes.polar_rows: 12,
    identities.same_limits: 60,
    identities.tied_starts: 5,
    identities.damped_constants: 35,
    identities.long_iterates: 10,
    identities.fixed_point_equations: 25,
    identities.same_thresholds: 3,
    identities.rewritten_parameters: 3,
    identities.limits_beside_thresholds: 3,
    identities.reports: 15,
}
FAMILIES = {family.__name__: family for family in SHARES}
assert len(FAMILIES) == len(SHARES), "two families have one name"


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
