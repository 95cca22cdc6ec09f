import re
import shutil
from pathlib import Path

import pytest

import gkx
from support import shell

pytestmark = pytest.mark.system


def test_the_manuscript_compiles_fits_its_pages_and_keeps_names_as_text(complete):
    shutil.copytree(complete.study.out, "out")
    shell("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex", cwd="out")
    log = Path("out/paper.log").read_text(errors="replace")
    assert not re.findall("Overfull.*|Float too large.*|Missing character.*", log)
    printed = shell("pdftotext", "-layout", "out/paper.pdf", "-")
    for text in ("Table A.10:", "Figure 9:", "=1+1", "<b>", "r&d", "50%", "[U+4E2D]"):
        assert text in printed
    # A figure's own labels.
    assert "r&d_50%" in shell("pdftotext", "out/figures/figure5_importance_order.pdf", "-")


def test_the_monte_carlos_tables_compile():
    names = gkx.montecarlo("repetitions=2", "models=[lasso,tree]", "model.tree.depth=2", out=".")
    body = "".join(rf"\input{{tables/{name}}}" for name in names)
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("paper.tex").write_text(start + body + r"\end{document}")
    shell("pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex")
    assert "Overfull" not in Path("paper.log").read_text(errors="replace")
    printed = shell("pdftotext", "-layout", "paper.pdf", "-")
    assert len(names) == 4 and printed.count("SIMULATED DATA") >= 4 and "5.52" in printed
