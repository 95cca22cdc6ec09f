"""One description in every format, with users' text kept as text."""

import csv
import io
import re
from html.parser import HTMLParser

import polars as pl
import pytest
from markdown_it import MarkdownIt
from matplotlib.text import Text

from complete_study import AWKWARD
from gkx.report.exhibit import Exhibit
from gkx.report.formats import latex, text

NAMES = {name.lower() for name in AWKWARD}


class Parsed(HTMLParser):
    """The text of each table cell, the tags, and the addresses that a page refers to."""

    def __init__(self, page):
        super().__init__()
        self.texts, self.tags, self.addresses = [], [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_every_file(complete):
    out, name = complete.study.out, "figure4_importance"
    for path in out.glob("*/*.csv"):
        for cell in (cell for row in csv.reader(io.StringIO(path.read_text())) for cell in row):
            assert not re.match("[=+@-]", cell) or re.fullmatch(r"-[\d.e-]+", cell), path
    assert {"'=1+1", "<b>", "r&d_50%"} < set(pl.read_csv(out / f"tables/{name}.csv")["acronym"])

    rendered = (
        MarkdownIt("commonmark").enable("table").render((out / f"tables/{name}.md").read_text())
    )
    assert set(Parsed(rendered).texts) > NAMES and "b" not in Parsed(rendered).tags
    page = (out / "report.html").read_text()
    assert set(Parsed(page).texts) > NAMES and page.count("<b>") == page.count("</b>")
    source = (out / f"tables/{name}.tex").read_text()
    assert r"r\&d\_50\% &" in source and r"\textless{}b\textgreater{} &" in source

    labels = [
        t
        for t in complete.study.figures["figure5_importance_order"].findobj(Text)
        if t.get_text() in NAMES
    ]
    assert len(labels) >= len(NAMES) and not any(label.get_parse_math() for label in labels)


def test_the_page_loads_nothing_and_shows_the_published_numbers_beside_ours(complete):
    page = (complete.study.out / "report.html").read_text()
    parsed = Parsed(page)
    assert all(address.startswith(("#", "data:")) for address in parsed.addresses)
    assert "script" not in parsed.tags and parsed.tags.count("img") == len(complete.study.figures)
    ours = complete.study.tables["table7_deciles_vw"].filter(model="OLS-3+H", decile="H-L")
    assert f"{ours['sharpe'].item():.2f}<small>0.61</small>" in page


def test_marks_digits_and_blanks():
    frame = pl.DataFrame({"a|b": ["x--y", "-z"], "t": [2.7, -0.001], "p": [0.0123, None]})
    marks = frozenset({(0, "t")})
    exhibit = Exhibit(frame, "$1", digits={"p": 3}, bold=marks, starred=marks, title="R&D_50%")
    assert r"\caption{R\&D\_50\%}" in latex.table(exhibit)
    assert r"x-{}-y & $\mathbf{2.70}$\rlap{$^{*}$} & $0.012$ \\" in latex.table(exhibit)
    assert "| x--y | **2.70**\\* | 0.012 |\n| -z | 0.00 |  |" in text.markdown(exhibit)
    assert text.csv(frame, marks=()) == "a|b,t,p\nx--y,2.7,0.0123\n'-z,-0.001,\n"


@pytest.mark.parametrize("rows", [1, 44, 45, 401])
def test_a_long_table_continues_and_loses_no_row(rows):
    source = latex.table(
        Exhibit(pl.DataFrame({"name": [f"n{n}" for n in range(rows)], "x": 1.0}), "")
    )
    parts = [re.findall(r"^n(\d+) &", part, re.M) for part in source.split(r"\begin{table}")[1:]]
    assert [int(n) for part in parts for n in part] == list(range(rows))
    assert max(map(len, parts)) <= latex.PAGE_ROWS and source.count(r"\label") == 1
