"""The core's engines. They register as any plugin's would."""

from chanalg.engines.protocol import Backend, Engine


@Engine.define("atoms", rank=10)
def atoms() -> Backend:
    """Exact lists of posteriors, in rationals while that is cheap. Any q, small expressions."""
    from chanalg.engines.atoms.backend import AtomsBackend

    return AtomsBackend()


@Engine.define("lattice", rank=20)
def lattice() -> Backend:
    """Deterministic and spectrally accurate, on a lattice of frequencies of the log-likelihoods. q ≤ 5."""
    from chanalg.engines.lattice.backend import LatticeBackend

    return LatticeBackend()


@Engine.define("bounds", rank=30)
def bounds() -> Backend:
    """True degradations and upgrades on a lattice of log-likelihood ratios, for proofs. Small q."""
    from chanalg.engines.bounds.backend import BoundsBackend

    return BoundsBackend()


@Engine.define("population", rank=40)
def population() -> Backend:
    """Weighted samples of posteriors, with variance reduction. Any q."""
    from chanalg.engines.population.backend import PopulationBackend

    return PopulationBackend()
