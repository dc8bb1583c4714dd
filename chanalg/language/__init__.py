"""Text → syntax tree (parser) → typed terms (checker) → closed graph (lowering)."""

from chanalg.language.parser import is_incomplete, tokenize
from chanalg.language.spelling import LATEX_SYMBOLS

__all__ = ["LATEX_SYMBOLS", "is_incomplete", "tokenize"]
