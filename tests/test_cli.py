import shutil
import sys
from pathlib import Path

import pytest
import torch

from gkx import Study
from gkx.cli import VERBS, main
from support import arguments_for, shell, snapshot, write_files


def test_help_loads_no_numerical_library():
    script = "import sys, gkx.cli; gkx.cli.main(['--help']); print(*sys.modules)"
    words = set(shell(sys.executable, "-c", script).split())
    assert set(VERBS) <= words
    assert not words & {"numpy", "polars", "hydra", "torch", "mlflow"}


def test_the_stages_one_by_one_equal_a_run(files, study, capsys):
    assert main(["panel", *arguments_for(files)]) == 0
    assert main(["fit", *arguments_for({}, models=["enet"])]) == 0  # no files: the built panel
    assert "left" in capsys.readouterr().out
    assert main(["report", "out=out"]) == 0
    assert Study("out").forecasts("enet").equals(study.forecasts("enet"))
    assert f"{study.tables['table1_monthly_r2'][0, 'ENet+H']:.2f}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.returns=nowhere.csv", "data.returns: there is no file nowhere.csv"),
        ("data.macro=", "data.macro is not set"),
        ("data.returns=bad/no_column.csv", "lacks a column: ret or mthret"),
        ("data.characteristics=bad/no_bm.csv", "OLS-3 needs bm"),
        ("data.characteristics=bad/empty_bm.csv", "OLS-3 needs bm"),
        ("data.characteristics=bad/late.csv", "Set split.first_test_year to 1990 or later"),
        ("data.macro=bad/short.csv", "split.last_test_year=1988"),
        ("model.rf.tress=5", "no setting model.rf.tress. Did you mean model.rf.trees?"),
        ("+model.rf.tress=5", "no setting model.rf.tress"),
        ("model.rf.trees=many", 'model.rf.trees cannot be "many"'),
        ("model.rf.depth=[0,1]", "model.rf.depth must be at least 1"),
        ("model.rf.depth=[]", "needs at least one value"),
        ("model.ols.loss=hubert", "'huber' or 'squared'"),
        ("models=[rf,xgb]", "no model xgb"),
        ("models=[rf", "Cannot apply models=[rf"),
        ("models=rf,ols", "A list is written"),
        ("experiment=fast", "Choose from demo, paper, quick"),
        ("--out", "name=value"),
        ("horizon=0", "horizon must be at least 1"),
        ("horizon=12", "give the study with horizon=12 its own out="),
        ("data.placebos=5", "holds a study with data.placebos=0"),
        ("models=[ols7]", "OLS-7 needs acc, roaq, agr, egr"),
        ("report.characteristics=[mom12]", "Did you mean mom12m"),
        ("data.factors=ff.csv", "there is no file ff.csv"),
        ("split.start=1957.03", "split.start cannot be 1957.03"),
        ("split.start=soon", "split.start must be a month"),
        ("split.validation_years=40", "Too few years"),
        ("split.first_test_year=1995", "Too few years"),
        ("split.last_test_year=1995", "the data ends in 1989-12"),
        pytest.param(
            "device=cuda",
            "sees no GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_bad_input_is_named_and_leaves_earlier_results_whole(
    override, message, files, frames, study, capsys
):
    bad = {
        "no_column": frames["returns"].drop("RET"),
        "no_bm": frames["characteristics"].drop("bm"),
        "empty_bm": frames["characteristics"].with_columns(bm=None),
        "late": frames["characteristics"].filter(frames["characteristics"]["DATE"] > 19870000),
        "short": frames["macro"].head(-6),
    }
    write_files(bad, "bad")
    shutil.copytree(study.out, "out")
    before = snapshot("out")
    assert main(["run", *arguments_for(files), override]) == 1
    error = capsys.readouterr().err
    assert message in error and len(error) < 500
    assert snapshot("out") == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "split.last_test_year=1988"], "fitted with split.last_test_year=1989"),
        (["track", "model.rf.trees=9"], "fitted with model.rf.trees=4"),
        (["fit", "split.start=1950"], "was built with"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(arguments, message, study, capsys):
    shutil.copytree(study.out, "out")
    assert main([*arguments, "out=out"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rnu"], "Did you mean run?"),
        (["run"], "data.characteristics is not set"),
        (["report"], "There is no study in"),
        (["ui"], "There is no mlflow.db"),
        (["demo", "data.macro=a.csv"], "add data=gkx"),
        (["demo", "models=[ols]", "report.models=[rf]"], "report.models names rf"),
        (["demo", "out=."], "is not a gkx panel"),
    ],
)
def test_commands_with_nothing_to_work_on(arguments, message, capsys):
    Path("panel").mkdir()
    Path("panel/thesis.txt").write_text("mine")
    assert main(arguments) == 1
    assert message in capsys.readouterr().err
    assert Path("panel/thesis.txt").read_text() == "mine"
