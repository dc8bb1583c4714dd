"""The names of columns, as figures and LaTeX show them."""

from chanalg.language import LATEX_SYMBOLS

_SHORT_NAMES = {"lam": "lambda", "eps": "epsilon"}


def symbol(name: str) -> str:
    """A Greek letter's name as the letter, and with a 2 after it as its square."""
    letter = name.removesuffix("2")
    spelled = LATEX_SYMBOLS.get(f"\\{_SHORT_NAMES.get(letter, letter)}", "")
    return spelled + "²" * (letter != name) if spelled.isalpha() else name
