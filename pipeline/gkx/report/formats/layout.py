"""An exhibit's table as blocks of printed cells, which the formats only have to spell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

from gkx.report.exhibit import Exhibit


@dataclass(frozen=True)
class Cell:
    text: str
    number: bool = False
    bold: bool = False
    starred: bool = False
    published: str = ""


@dataclass(frozen=True)
class Block:
    """Rows under a `title`, or under `groups` that share the columns after the first."""

    rows: list[list[Cell]]
    title: str = ""
    groups: Sequence[str] = ()


def arrange(exhibit: Exhibit, *, across: bool, below: bool) -> tuple[list[Cell], list[Block]]:
    """The header and the blocks. A format says whether it can set panels side by side, and
    whether the published numbers go `below` ours."""
    frame = exhibit.frame[: exhibit.shown]
    headings = {**exhibit.words, **exhibit.headings}
    header = [
        Cell(headings.get(name, name), place >= exhibit.keys and kind.is_numeric())
        for place, (name, kind) in enumerate(frame.schema.items())
    ]
    rows = [
        [_cell(exhibit, n, place, value, header[place].number) for place, value in enumerate(row)]
        for n, row in enumerate(frame.iter_rows())
    ]
    if not exhibit.section:
        blocks = [Block(rows)]
        if below and exhibit.published_below:
            blocks.append(Block([_published(row) for row in rows]))
        return header, blocks
    panels = groupby(rows, lambda row: row[0].text)
    blocks = [Block([row[1:] for row in members], title) for title, members in panels]
    width = min(exhibit.across if across else 1, len(blocks))
    if width == 1:
        return header[1:], blocks
    tiers = [_beside(blocks[first : first + width]) for first in range(0, len(blocks), width)]
    return [header[1], *header[2:] * width], tiers


def _cell(exhibit: Exhibit, row: int, place: int, value: object, number: bool) -> Cell:
    name = exhibit.frame.columns[place]

    def text(value: object) -> str:
        if isinstance(value, float):
            return f"{value:z.{exhibit.digits.get(name, 2)}f}"
        return "" if value is None else str(value)

    if place < exhibit.keys:
        return Cell(exhibit.words.get(text(value), text(value)))
    published = "" if exhibit.published is None else text(exhibit.published[row, name])
    marks = (row, name) in exhibit.bold, (row, name) in exhibit.starred
    return Cell(text(value), number, *marks, published)


def _published(row: list[Cell]) -> list[Cell]:
    return [Cell(f"{row[0].text} (published)"), *(replace(c, text=c.published) for c in row[1:])]


def _beside(panels: list[Block]) -> Block:
    lines = zip(*(panel.rows for panel in panels), strict=True)
    rows = [[parts[0][0], *chain(*(part[1:] for part in parts))] for parts in lines]
    return Block(rows, groups=[panel.title for panel in panels])
