"""Rigorous proofs about Potts trees: `prove` and `verify`. See docs/proofs.md."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chanalg_plugins.proofs.certificates import NotProved, Proof, prove, verify

__all__ = ["NotProved", "Proof", "prove", "verify"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.certificates"), name)
