"""Results as plain text."""

import itertools
from collections.abc import Iterator

from chanalg.results import Result
from chanalg.views.layout import Block, Grid, layout


def render(result: Result) -> str:
    return typeset(layout(result))


def typeset(blocks: list[Block]) -> str:
    return "\n".join(_lines(blocks))


def _lines(blocks: list[Block]) -> Iterator[str]:
    for block in blocks:
        if isinstance(block, str):
            yield from block.split("\n")
        elif isinstance(block, Grid):
            rows = [block.header, *block.rows] if block.header else block.rows
            widths = [max(map(len, column)) for column in itertools.zip_longest(*rows, fillvalue="")]
            gap = "   " if block.header else " "
            yield from (gap.join(map(str.ljust, row, widths)).rstrip() for row in rows)
        else:
            yield from (f"  {line}" for line in _lines(block))
