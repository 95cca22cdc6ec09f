"""The recipes in the docs, run as they stand with a wheel in place of the checkout."""

import re
import shlex
import sys
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import gkx
from support import ROOT, shell

pytestmark = pytest.mark.system
BLOCK = re.compile(r"(?:Save this as `([^`]+)`:\n\n)?```(\w+)\n(.*?)```", re.S)


def test_every_recipe(monkeypatch, tmp_path):
    shell(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    shell(sys.executable, "-m", "zipfile", "-e", next(tmp_path.glob("*.whl")), "installed")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "installed"))
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "cache"))
    printed = {}
    for page in ("extending", "cluster"):
        for file, language, text in BLOCK.findall((ROOT / "docs" / f"{page}.md").read_text()):
            if file:
                Path(file).write_text(text)
            elif language == "python":
                printed[text] = shell(sys.executable, "-c", text)
            elif language == "sh":
                tidy = shlex.quote("kill $(jobs -p) 2> /dev/null || true")
                printed[text] = shell("bash", "-ec", f"trap {tidy} EXIT\n{text}")
                monkeypatch.chdir(tmp_path / "mystudy")

    (new_year,) = (output for text, output in printed.items() if "last_test_year=1991" in text)
    assert "Fitting 5 windows; 15 are already checkpointed" in new_year
    base = gkx.Study("results/base")
    assert base.models == ["ols3", "pls", "enet", "hgb", "momentum"]
    predicted = pl.read_csv("results/base/predictions.csv")
    for key in base.models:
        assert_allclose(predicted[key], base.forecasts(key)["forecast"].tail(len(predicted)))
    assert len(pl.read_csv("results/comparison/comparison.csv")) == 12
    for name in ("local", "dask", "remote"):
        forecasts = gkx.Study(f"results/{name}").forecasts("enet")
        assert forecasts.equals(base.forecasts("enet").head(len(forecasts)))

    # The project's own pipeline, and a change to the user's model alone.
    parameters = Path("params.yaml")
    text = re.sub(r"models: .*", "models: [pls, ridge_example]", parameters.read_text())
    parameters.write_text(text.replace("overrides: []", "overrides: [data.first_year=1970]"))
    shell("dvc", "repro")
    model = Path("conf/model/ridge_example.yaml")
    model.write_text(model.read_text().replace("1e3, ", ""))
    ran = re.findall(r"Running stage '(.+)'", shell("dvc", "repro"))
    assert set(ran) == {"configure", "fit@ridge_example", "report", "track"}
    assert "Kept your params.yaml" in shell("gkx", "init") and "1970" in parameters.read_text()
    assert shell("dvc", "config", "--project", "core.analytics").strip().lower() == "false"
