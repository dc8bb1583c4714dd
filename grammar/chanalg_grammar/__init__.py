"""The grammar of chanalg's language, in Lark's notation."""

from pathlib import Path

GRAMMAR = Path(__file__).with_name("chanalg.lark").read_text(encoding="utf-8")
