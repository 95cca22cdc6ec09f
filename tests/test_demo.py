"""The demo as a user meets it: installed from a wheel, and run in an empty folder."""

import sys
from pathlib import Path

import pytest

from gkx import Study
from gkx.panel.simulated import TRUE_PREDICTORS
from support import ROOT, shell

LINEAR = ["OLS+H", "OLS-3+H", "PLS", "PCR", "ENet+H", "Mean"]
NONLINEAR = ["GLM+H", "RF", "GBRT+H", "NN1", "NN2", "NN3", "NN4", "NN5"]


@pytest.mark.system
def test_the_installed_demo_finds_the_non_linear_truth():
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    shell(*pip, "--target", "site", str(ROOT))
    site = str(Path("site").resolve())
    Path("empty").mkdir()
    where = shell(sys.executable, "-c", "import gkx; print(gkx.__file__)", PYTHONPATH=site)
    assert where.startswith(site)
    output = shell(f"{site}/bin/gkx", "demo", cwd="empty", PYTHONPATH=site)
    assert "SIMULATED" in output and "results/simulated-demo" in output

    tables = Study("empty/results/simulated-demo").tables
    r2 = tables["table1_monthly_r2"].row(0, named=True)
    assert min(r2[label] for label in NONLINEAR) > max(r2[label] for label in LINEAR)
    shares = tables["figure4_importance"]
    for label in ("RF", "GBRT+H", "NN1", "NN3"):
        assert set(shares.top_k(3, by=label)["acronym"]) == set(TRUE_PREDICTORS), label
        assert tables["table4_macro_importance_at_mean"].top_k(1, by=label)["macro"].item() == "dp"
