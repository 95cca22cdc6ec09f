"""Floats for a manuscript. They need only the packages booktabs and graphicx."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from gkx.report.exhibit import Exhibit
from gkx.report.formats.layout import Block, Cell, arrange

PAGE_ROWS = 44
_SPELLED = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "$": r"\ensuremath{\mathdollar}",
    "²": r"\textsuperscript{2}",
    "×": r"\ensuremath{\times}",
    "−": r"\ensuremath{-}",
    "±": r"\ensuremath{\pm}",
    "√": r"\ensuremath{\surd}",
    **{character: "\\" + character for character in "&%#_{}"},
}
# What pdflatex's default fonts hold beside ASCII: these, and ASCII letters with these accents.
_LETTERS = "ßøØæÆœŒłŁ–—‘’“”"
_ACCENTS = {0x300: "`", 0x301: "'", 0x302: "^", 0x303: "~", 0x308: '"', 0x30A: "r", 0x327: "c"}


def escaped(text: str) -> str:
    """A character that pdflatex's default fonts lack appears as its code point."""
    return re.sub(r"-(?=-)", "-{}", "".join(map(_spelled, text)))


def _spelled(character: str) -> str:
    if character in _SPELLED or character.isascii() or character in _LETTERS:
        return _SPELLED.get(character, character)
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and base.isalpha() and len(accents) == 1 and ord(accents[0]) in _ACCENTS:
        return "\\" + _ACCENTS[ord(accents[0])] + f"{{{base}}}"
    if "α" <= character <= "ω" and character not in "ος":
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return rf"\ensuremath{{\{name}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def table(exhibit: Exhibit) -> str:
    """A table shrinks to fit the line and the page. A long one continues in further floats."""
    header, blocks = arrange(exhibit, across=True, below=True)
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for number, page in enumerate(_pages(blocks)):
        caption = escaped(exhibit.heading) + " (continued)" * bool(number)
        content = [
            rf"\sbox0{{\small\setlength{{\tabcolsep}}{{{4 if len(header) > 8 else 6}pt}}%",
            rf"\begin{{tabular}}{{{''.join('r' if cell.number else 'l' for cell in header)}}}",
            r"\toprule",
            *_body(header, page),
            r"\bottomrule",
            r"\end{tabular}}",
        ]
        lines += [
            r"\begin{table}[htbp]",
            r"\centering",
            *[r"\addtocounter{table}{-1}"] * bool(number),
            rf"\caption{{{caption}}}" + rf"\label{{tab:{exhibit.name}}}" * (not number),
            r"\smallskip",
            *content,
            *_fitted("See the note to the first part." if number else exhibit.note),
            r"\usebox0\par\smallskip\usebox2",
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def figure(exhibit: Exhibit) -> str:
    lines = [
        r"% Needs \usepackage{graphicx}, and the PDF in figures/",
        r"\begin{figure}[htbp]",
        r"\centering",
        rf"\sbox0{{\includegraphics{{figures/{exhibit.name}.pdf}}}}",
        *_fitted(exhibit.note),
        r"\usebox0",
        rf"\caption{{{escaped(exhibit.heading)}}}\label{{fig:{exhibit.name}}}",
        r"\smallskip\usebox2",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"


def _fitted(note: str) -> list[str]:
    """Put the note in box 2, and shrink box 0 to what the note and a caption leave of a page."""
    return [
        rf"\sbox2{{\parbox[b]{{\linewidth}}{{\scriptsize {escaped(note)}\par}}}}",
        r"\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi",
        r"\edef\gkxroom{\the\dimexpr\textheight-\ht2-4.5\baselineskip}",
        r"\ifdim\dimexpr\ht0+\dp0>\gkxroom\sbox0{\resizebox*{!}{\gkxroom}{\usebox0}}\fi",
    ]


def _pages(blocks: list[Block]) -> Iterator[list[Block]]:
    """A block is cut only if it is longer than a page, and then into equal parts."""
    page: list[Block] = []
    for block in blocks:
        size = ceil(len(block.rows) / ceil(len(block.rows) / PAGE_ROWS))
        for first in range(0, len(block.rows), size):
            part = replace(block, rows=block.rows[first : first + size])
            if page and sum(len(b.rows) + 3 * bool(b.groups) for b in (*page, part)) > PAGE_ROWS:
                yield page
                page = []
            page.append(part)
    yield page


def _body(header: list[Cell], blocks: list[Block]) -> Iterator[str]:
    for number, block in enumerate(blocks):
        if block.groups:
            width = (len(block.rows[0]) - 1) // len(block.groups)
            spans = (rf" & \multicolumn{{{width}}}{{c}}{{{escaped(g)}}}" for g in block.groups)
            yield r"\midrule" * bool(number) + "".join(spans) + r" \\"
            firsts = range(2, len(block.rows[0]) + 1, width)
            yield "".join(rf"\cmidrule(lr){{{first}-{first + width - 1}}}" for first in firsts)
        if block.groups or not number:
            yield _line([Cell(cell.text) for cell in header[: len(block.rows[0])]])
        yield r"\midrule"
        if block.title:
            yield rf"\multicolumn{{{len(header)}}}{{l}}{{\itshape {escaped(block.title)}}} \\"
        yield from map(_line, block.rows)


def _line(cells: list[Cell]) -> str:
    def spelled(cell: Cell) -> str:
        if not (cell.number and cell.text):
            return escaped(cell.text)
        number = rf"\mathbf{{{cell.text}}}" if cell.bold else cell.text
        return f"${number}$" + r"\rlap{$^{*}$}" * cell.starred

    return " & ".join(map(spelled, cells)) + r" \\"
