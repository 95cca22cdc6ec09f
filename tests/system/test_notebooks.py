import re

import nbformat
import pytest
from nbclient import NotebookClient

from support import ROOT

pytestmark = pytest.mark.system


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.stem)
def test_a_notebook_runs_on_the_public_api(path):
    notebook = nbformat.read(path, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    source = "\n".join(cell.source for cell in cells)
    assert set(re.findall(r"\bgkx\.(\w+)", source)) <= {"run", "simulate", "Study"}
    assert "from gkx" not in source and "._" not in source
    NotebookClient(notebook, timeout=600).execute()
    assert any("image/png" in output.get("data", {}) for cell in cells for output in cell.outputs)
