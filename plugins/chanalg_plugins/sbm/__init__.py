"""Community detection in the stochastic block model: `generate`, `observe`, `read_graph` and `detect`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chanalg_plugins.sbm.detection import Detection, detect
    from chanalg_plugins.sbm.files import read_graph
    from chanalg_plugins.sbm.generator import Sample, generate, observe

__all__ = ["Detection", "Sample", "detect", "generate", "observe", "read_graph"]
_MODULES = {"Detection": "detection", "detect": "detection", "read_graph": "files"}


def __getattr__(name: str) -> Any:
    """Import on first use: numba and SciPy are slow to load."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'generator')}"), name)
