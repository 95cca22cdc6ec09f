"""CSV, Markdown and the terminal."""

import re
import textwrap
from collections.abc import Sequence

import polars as pl
from polars import selectors

from gkx.report.exhibit import Exhibit
from gkx.report.formats.layout import Cell, arrange

# A spreadsheet runs text that begins like this as a formula, unless an apostrophe comes first.
_FORMULA = r"^(\s*[=+@-])"


def csv(frame: pl.DataFrame, *, marks: Sequence[str]) -> str:
    frame = frame.with_columns(selectors.string().str.replace(_FORMULA, "'$1"))
    frame = frame.rename(lambda name: re.sub(_FORMULA, r"'\1", name))
    return frame.with_columns(**dict.fromkeys(marks, True)).write_csv()


def markdown(exhibit: Exhibit) -> str:
    header, blocks = arrange(exhibit, across=False, below=True)
    rows = [list(map(_marked, header)), ["---:" if cell.number else ":---" for cell in header]]
    for block in blocks:
        if block.title:
            rows.append([f"*{_escaped(block.title)}*", *[""] * (len(header) - 1)])
        rows += [list(map(_marked, row)) for row in block.rows]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join(
        [f"**{_escaped(exhibit.heading)}**", "", *lines, "", _escaped(exhibit.note), ""]
    )


def _marked(cell: Cell) -> str:
    text = _escaped(cell.text)
    return (f"**{text}**" if cell.bold else text) + r"\*" * cell.starred


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)


def upright(exhibit: Exhibit, columns: int) -> str:
    """For the terminal, block by block, with so many `columns` of values at a time."""
    header, blocks = arrange(exhibit, across=False, below=False)
    lines = [exhibit.heading]
    for block in blocks:
        texts = [[cell.text for cell in row] for row in (header, *block.rows)]
        widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
        padded = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in texts]
        lines += ["", block.title]
        for first in range(1, len(header), columns):
            lines += ["  ".join([row[0], *row[first : first + columns]]).rstrip() for row in padded]
    return "\n".join([*lines, "", textwrap.fill(exhibit.note, 80)])


def terminal(exhibit: Exhibit) -> str:
    """Transposed, so that the models fit in 80 columns."""
    header, blocks = arrange(exhibit, across=False, below=True)
    names = ["", *(cell.text for cell in header[1:])]
    padded = [[f"{name:<{max(map(len, names))}}" for name in names]]
    for label, *cells in (row for block in blocks for row in block.rows):
        name = label.text.replace(" (published)", "*")
        padded.append([f"{t:>{max(len(name), 6)}}" for t in (name, *(c.text for c in cells))])
    lines = ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
    lines += ["* published"] * (len(blocks) > 1)
    return "\n".join([exhibit.heading, *lines, "", textwrap.fill(exhibit.note, 80)])
