"""Declares the engine through which `--bounds` reaches the checker."""

from chanalg.api import Backend, Engine


@Engine.define("moments", rank=25)
def moments() -> Backend:
    """Proved enclosures of the limits and iterates of BP, at q ≤ 4."""
    from chanalg_plugins.proofs.backend import Enclosures

    return Enclosures()
