import re

import nbformat
import pytest
from nbclient import NotebookClient

from support import REAL_DATA, ROOT

pytestmark = pytest.mark.system
TEXTBOOK = ROOT / "notebooks" / "4_textbook_methods.ipynb"


def run(path):
    """What a notebook prints. It has to keep to the public API, and to draw something."""
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    source = "\n".join(cell.source for cell in cells)
    assert set(re.findall(r"\bgkx\.(\w+)", source)) <= {"run", "simulate", "Study", "estimators"}
    assert "from gkx import" not in source and "._" not in source
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in cells for output in cell.outputs]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    return "".join(output.get("text", "") for output in outputs)


@pytest.mark.parametrize(
    "path", sorted(set((ROOT / "notebooks").glob("*.ipynb")) - {TEXTBOOK}), ids=lambda p: p.stem
)
def test_a_notebook_needs_no_data(path):
    assert "SIMULATED DATA" in run(path)


@pytest.mark.realdata
def test_the_textbook_notebook_reaches_the_known_errors_on_california_housing(monkeypatch):
    monkeypatch.setenv("GKX_TEXTBOOK", str(REAL_DATA / "textbook"))
    printed = run(TEXTBOOK)
    errors = {name: float(error) for name, error in re.findall(r"(\w+): test MAE (\S+)", printed)}
    assert (errors["Boosting"], errors["Forest"]) == pytest.approx((0.31, 0.33), abs=0.015)
    assert "Most important: median_income" in printed
