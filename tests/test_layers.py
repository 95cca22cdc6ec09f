import sys

from support import ROOT, shell


def test_models_and_the_design_load_no_outer_library():
    modules = [
        f"gkx.models.{path.stem}" for path in (ROOT / "pipeline/gkx/models").glob("[a-z]*.py")
    ]
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = set(shell(sys.executable, "-c", script).split())
    assert "gkx.panel.design" in loaded
    assert not loaded & {"hydra", "mlflow", "dvc", "pydantic", "matplotlib", "gkx.panel.store"}
