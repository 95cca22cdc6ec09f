import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from gkx import GkxError
from gkx.dvc_stages import SIMULATED, configure
from support import ROOT, arguments_for, shell, snapshot

TRACKED = ["conf", "pipeline", "dvc.yaml", "params.yaml", ".dvc/config", ".dvcignore", ".gitignore"]


def stages_run(*arguments):
    return set(re.findall(r"Running stage '(.+)'", shell("dvc", *arguments)))


@pytest.mark.system
def test_the_pipeline_reruns_only_what_changed(files, study, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("dvc")))
    Path(".dvc").mkdir()
    for name in [*TRACKED, ".dvc/.gitignore"]:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, name)
    shutil.copytree(files["macro"].parent, "data")
    parameters = {
        "experiment": "quick",
        "overrides": [a for a in arguments_for({}) if a.startswith("split")],
        "models": ["ols", "pls"],
        "inputs": {name: f"data/{path.name}" for name, path in files.items()},
    }
    Path("params.yaml").write_text(yaml.safe_dump(parameters))
    shell("git", "init")
    shell("git", "config", "user.name", "Test")
    shell("git", "config", "user.email", "test@example.com")

    everything = {"panel", "fit@ols", "fit@pls", "report", "track"}
    assert stages_run("repro") == {"configure", *everything}
    metrics = json.loads(Path("results/dvc/metrics.json").read_text())
    assert metrics["pls"]["r2"] == pytest.approx(study.tables["table1_monthly_r2"][0, "PLS"])
    assert stages_run("repro") == {"configure"}
    shell("git", "add", ".")
    shell("git", "commit", "-m", "Run the study")

    overrides = json.dumps([*parameters["overrides"], "model.pls.components=9"])
    changed = stages_run("exp", "run", "-S", f"overrides={overrides}")
    assert changed == {"configure", "fit@pls", "report", "track"}
    (difference,) = json.loads(shell("dvc", "metrics", "diff", "--json")).values()
    assert difference["pls.r2"]["old"] == metrics["pls"]["r2"] and "ols.r2" not in difference
    plots = json.loads(shell("dvc", "plots", "show", "--json"))
    assert len(plots["data"]) == 5 and not plots.get("errors")

    Path("my factors").mkdir()
    stages = Path("dvc.yaml")
    stages.write_text(stages.read_text().replace(f"factors: {SIMULATED}", "factors: my factors"))
    Path("my factors/mom.csv").write_text(",Mom\n198801,1.5\n")
    assert stages_run("repro") == {"configure", "report"}
    Path("my factors/mom.csv").write_text(",Mom\n198801,2.5\n")
    assert stages_run("repro") == {"configure", "report"}
    assert json.loads(Path("results/dvc/report.json").read_text())["factors"]["Mom"] == [0.025]

    returns = Path("data/returns.csv")
    lines = returns.read_text().splitlines(keepends=True)
    returns.write_text("".join([lines[0], *lines[2:]]))
    assert stages_run("repro") == {"configure", *everything}

    before = snapshot("results/dvc")
    returns.write_text("".join([*lines, "1,soon,0.1,1\n"]))
    with pytest.raises(AssertionError, match="'soon' is not a date"):
        stages_run("repro")
    assert snapshot("results/dvc") == before


def test_nothing_phones_home_and_no_rows_are_pushed():
    assert shell("dvc", "config", "--project", "core.analytics", cwd=ROOT).strip() == "false"
    stages = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
    outputs = [*stages["panel"]["outs"], *stages["fit"]["do"]["outs"]]
    with_rows = [output for output in outputs if re.search("panel|forecasts", str(output))]
    assert [flags["push"] for output in with_rows for flags in output.values()] == [False, False]


def test_another_source_and_signals_reach_the_configuration():
    inputs = {"characteristics": "usa.parquet", "returns": SIMULATED, "macro": "macro.csv"}
    parameters = {"experiment": "quick", "overrides": ["data=jkp"], "models": ["ols"]}
    Path("params.yaml").write_text(yaml.safe_dump(parameters | {"inputs": inputs}))
    configure("out", SIMULATED, SIMULATED, SIMULATED, "mine.csv")
    data = json.loads(Path("out/config.json").read_text())["data"]
    assert (data["source"], data["returns"], data["signals"]) == ("jkp", None, "mine.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: {stocks: 50}", None),
        ("data: {returns: crsp.csv}", "sets data.returns, which DVC would not watch"),
        ("report: {annual: results/annual}", "sets report.annual"),
        ("defaults: [{override /data: jkp}]", "must name the characteristics"),
    ],
)
def test_no_setting_of_an_experiment_is_dropped(text, message):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/mine.yaml").write_text(f"# @package _global_\n{text}\n")
    inputs = dict.fromkeys(("characteristics", "returns", "macro"), SIMULATED)
    parameters = {"experiment": "mine", "models": ["ols"], "inputs": inputs}
    Path("params.yaml").write_text(yaml.safe_dump(parameters))
    if message:
        with pytest.raises(GkxError, match=message):
            configure("out", *[SIMULATED] * 4)
    else:
        configure("out", *[SIMULATED] * 4)
        assert json.loads(Path("out/config.json").read_text())["data"]["stocks"] == 50
