"""One description of a table, rendered as CSV, LaTeX, Markdown or for the terminal."""

import re
import textwrap
from dataclasses import dataclass

import polars as pl

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "²": r"\textsuperscript{2}",
    "[": "{[}",
    "]": "{]}",
    **{character: "\\" + character for character in "&%$#_{}"},
}


@dataclass(frozen=True)
class Table:
    """`frame` is the data at full precision. `published` has further rows to print below it,
    which are not results and stay out of the CSV."""

    name: str
    title: str
    frame: pl.DataFrame
    note: str
    simulated: bool
    published: pl.DataFrame | None = None

    @property
    def heading(self) -> str:
        return self.title + (" (SIMULATED DATA)" if self.simulated else "")

    def blocks(self) -> list[list[list[str]]]:
        """The rows as text: ours, then the published ones if there are any."""
        frames = [frame for frame in (self.frame, self.published) if frame is not None]
        return [[[_cell(value) for value in row] for row in frame.iter_rows()] for frame in frames]

    def numeric(self) -> list[bool]:
        return [kind != pl.String for kind in self.frame.dtypes]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:z.2f}"
    return "" if value is None else str(value)


def csv_text(frame: pl.DataFrame, *, simulated: bool) -> str:
    return (frame.with_columns(simulated=True) if simulated else frame).write_csv()


def latex(table: Table) -> str:
    """A float that needs the packages booktabs and graphicx. A wide table shrinks to the line."""

    def line(cells: list[str], numeric: list[bool]) -> str:
        parts = (f"${c}$" if n and c else _latex(c) for c, n in zip(cells, numeric, strict=True))
        return " & ".join(parts) + r" \\"

    numeric = table.numeric()
    body = [line(table.frame.columns, [False] * len(numeric))]
    for block in table.blocks():
        body += [r"\midrule", *(line(row, numeric) for row in block)]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}[tbp]",
        r"\centering",
        rf"\caption{{{_latex(table.heading)}}}",
        rf"\label{{tab:{table.name}}}",
        r"\sbox0{\small",
        rf"\begin{{tabular}}{{{''.join('r' if n else 'l' for n in numeric)}}}",
        r"\toprule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi",
        r"\ifdim\ht0>0.4\textheight\sbox0{\resizebox*{!}{0.8\textheight}{\usebox0}}\fi",
        r"\usebox0\par\smallskip",
        rf"\parbox{{\linewidth}}{{\footnotesize {_latex(table.note)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def markdown(table: Table) -> str:
    rule = ["---:" if numeric else ":---" for numeric in table.numeric()]
    rows = [table.frame.columns, rule, *(row for block in table.blocks() for row in block)]
    lines = ["| " + " | ".join(map(_markdown, row)) + " |" for row in rows]
    return "\n".join([f"**{_markdown(table.heading)}**", "", *lines, "", _markdown(table.note), ""])


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)


def terminal(table: Table) -> str:
    """Transposed, so that fourteen models fit in 80 columns."""
    rows = [table.frame.columns, *(row for block in table.blocks() for row in block)]
    rows[0] = ["", *rows[0][1:]]
    padded = [[f"{cell:<{max(map(len, rows[0]))}}" for cell in rows[0]]]
    for name, *cells in rows[1:]:
        name = name.replace(" (published)", "*")
        padded.append([f"{cell:>{max(len(name), 6)}}" for cell in (name, *cells)])
    lines = ["  ".join(cells).rstrip() for cells in zip(*padded, strict=True)]
    lines += ["* published"] * (table.published is not None)
    return "\n".join([table.heading, *lines, "", textwrap.fill(table.note, 80)])
