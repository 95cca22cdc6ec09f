import re
import shutil
from pathlib import Path

import pytest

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
