"""What the text of a cell says."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+|/\d+)? ?%?")
_WHOLE = re.compile(r"[-+−]?\d+([.,]0*)?")
_MISSING = frozenset({"", "?", "na", "<na>", "n/a", "#n/a", "nan", "null"})
_TOTAL = re.compile(r"(grand|row|col|column)?(all|overall|totals?|sums?|mean|average|marginal)")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_fractional(cell: str) -> bool:
    """Whether it is a number that cannot be a count or a row's number. 1.0e+00 is whole."""
    if not is_number(cell) or _WHOLE.fullmatch(cell):
        return False
    return not as_float(cell).is_integer()


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def is_total(cell: str) -> bool:
    """Whether it is what pandas, R or a spreadsheet calls a table's margin."""
    return bool(_TOTAL.fullmatch(plain(cell)))


def plain(name: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def as_float(cell: str) -> float:
    """NaN if it is no number. A comma is a decimal comma."""
    try:
        return float("nan" if "_" in cell else cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return float("nan")


def counts_up(cells: Sequence[str], starts: Sequence[int] = (0, 1)) -> bool:
    """Whether the cells are 0, 1, 2, … or 1, 2, 3, …"""
    return any(all(cell == str(n) for n, cell in enumerate(cells, start)) for start in starts)


def find_column(patterns: str, header: Sequence[str]) -> int | None:
    """The column whose plain name fits best: `patterns` are separated by spaces, the best first."""
    names = [plain(name) for name in header]
    for pattern in patterns.split():
        for place, name in enumerate(names):
            if re.fullmatch(pattern, name):
                return place
    return None
