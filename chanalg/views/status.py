"""Whether a result answers what was asked."""

from chanalg.results import Number, Result, Verdict

OK, UNDECIDED, SHORT = "ok", "undecided", "short of tol"


def status(result: Result, tol: float | None) -> str:
    parts = list(result.parts())
    if tol and any(isinstance(part, Number) and part.error > tol for part in parts):
        return SHORT
    return UNDECIDED if any(isinstance(part, Verdict) and part.value is None for part in parts) else OK
