"""What an evaluation gives."""

from chanalg.results.reports import Channel, Distribution, Limits
from chanalg.results.scalars import Number, Result, Verdict
from chanalg.results.tables import Labelled, Numbers, Table, arrays_of, column_name, specimens

__all__ = [
    "Channel", "Distribution", "Labelled", "Limits", "Number", "Numbers", "Result", "Table", "Verdict",
    "arrays_of", "column_name", "specimens",
]  # fmt: skip
