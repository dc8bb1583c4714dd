"""The paper's results as functions. The working modules load when first needed."""

from collections.abc import Callable

from chanalg.api import Evaluator, Family, Node, Number, Query, Real, Table, Verdict


@Query.define("KS(f: map) -> number")
def kesten_stigum(evaluator: Evaluator, q: int, f: Node) -> Number:
    """The Kesten–Stigum ratio: the spectral radius of f's derivative at Trivial. For BP it is dλ²."""
    from chanalg_plugins.theorems.model import signal_to_noise

    return signal_to_noise(evaluator, f)


@Query.define("CL(λ: number) -> number")
def low_constant(evaluator: Evaluator, q: int, strength: Real) -> Number:
    """The constant C^L(q, λ) of Definition 13, found numerically. It is proved to be at most q²."""
    from chanalg_plugins.theorems import constants

    return constants.report(constants.LOW, q, strength, evaluator.settings.bounds)


@Query.define("CH(λ: number) -> number")
def high_constant(evaluator: Evaluator, q: int, strength: Real) -> Number:
    """The constant C^H(q, λ) of Definition 13, found numerically. It is proved to be at most q^(5/2)."""
    from chanalg_plugins.theorems import constants

    return constants.report(constants.HIGH, q, strength, evaluator.settings.bounds)


@Query.define("cH(f: map) -> number")
def majority_constant(evaluator: Evaluator, q: int, f: Node) -> Number:
    """The constant c^H(q, λ, d) of Definition 13, for dλ² > 1."""
    from chanalg_plugins.theorems.model import Model, known

    return known(Model.of(f).majority_constant(), f.q)


@Query.define("majority_bound(f: map) -> number")
def majority_bound(evaluator: Evaluator, q: int, f: Node) -> Number:
    """Proposition 30's lower bound on chi2((fix(f) ∘ Potts(λ))^R), for dλ² > 1."""
    from chanalg_plugins.theorems.model import Model, known

    return known(Model.of(f).majority_bound(), f.q)


@Query.define("conditions(f: map) -> table")
def conditions(evaluator: Evaluator, q: int, f: Node) -> Table:
    """Which of the paper's sufficient conditions for uniqueness cover f, and by what margin."""
    from chanalg_plugins.theorems import coverage

    return coverage.table(evaluator, f)


@Query.define("proved(f: map, condition: integer = 0) -> verdict")
def proved(evaluator: Evaluator, q: int, f: Node, condition: int) -> Verdict:
    """Whether f meets a condition with the paper's bounds on the constants: 1, 33, 34, 35, 95, 96, or any."""
    from chanalg_plugins.theorems import coverage

    return coverage.verdict(evaluator, f, condition, numerical=False)


@Query.define("holds(f: map, condition: integer = 0) -> verdict")
def holds(evaluator: Evaluator, q: int, f: Node, condition: int) -> Verdict:
    """Whether f meets a condition with the numerical constants: 1, 33, 34, 35, 95, 96, or any."""
    from chanalg_plugins.theorems import coverage

    return coverage.verdict(evaluator, f, condition, numerical=True)


@Query.define("irrelevant(f: map) -> verdict")
def irrelevant(evaluator: Evaluator, q: int, f: Node) -> Verdict:
    """Boundary irrelevance, numerically: one limit from Trivial and Id, with f's survey or with erasures."""
    from chanalg_plugins.theorems import uniqueness

    return uniqueness.irrelevant(evaluator, f)


@Query.define("stable(f: map) -> verdict")
def stable(evaluator: Evaluator, q: int, f: Node) -> Verdict:
    """Whether a weak start and Id reach one limit, numerically."""
    from chanalg_plugins.theorems import uniqueness

    return uniqueness.stable(evaluator, f)


@Query.define("robust(f: map) -> verdict")
def robust(evaluator: Evaluator, q: int, f: Node) -> Verdict:
    """Robust reconstruction, numerically: whether a weak start reaches a limit that is not trivial."""
    from chanalg_plugins.theorems import uniqueness

    return uniqueness.robust(evaluator, f)


@Query.define("sbm_information(λ: number, d: number) -> number")
def sbm_information(evaluator: Evaluator, q: int, strength: Real, degree: Real) -> Number:
    """The mutual information for each vertex between the block model's labels and its graph (Theorem 3)."""
    from chanalg_plugins.theorems import information

    return information.sbm_information(evaluator, q, strength, degree)


@Query.define("sbm_information_ab(a: number, b: number) -> number")
def sbm_information_ab(evaluator: Evaluator, q: int, inside: Real, across: Real) -> Number:
    """sbm_information for the edge probabilities a/n inside a community and b/n across."""
    from chanalg_plugins.theorems import information

    return information.sbm_information(evaluator, q, *information.from_rates(q, inside, across))


@Query.define("condensation(family: function, low: number, high: number) -> number")
def condensation(evaluator: Evaluator, q: int, family: Family, low: Real, high: Real) -> Number:
    """Where the Bethe value of the limit from Id passes that of the limit from Trivial, for x ↦ map."""
    from chanalg_plugins.thresholds import condensation, ranges

    ranges.checked_kind(evaluator, family, low, high)
    return condensation.condensation(evaluator, family, low, high)
