import shutil
import signal
import subprocess
from pathlib import Path

import polars as pl
import pytest
from filelock import FileLock

from gkx import GkxError, Study
from gkx.models import Model
from support import GKX, ROOT, USUAL, arguments_for, fit, shell, snapshot, write_files

CHEAP = ["mean", "pls"]


@pytest.fixture
def trained(monkeypatch):
    """The (model, test year) of every fit that is really computed."""
    calls, train = [], Model.train

    def recording(self, *arguments):
        calls.append((self.name, arguments[-1].seed[1]))
        return train(self, *arguments)

    monkeypatch.setattr(Model, "train", recording)
    return calls


def test_a_killed_run_resumes_to_the_same_result(files, study):
    command = [*GKX, "fit", *arguments_for(files)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            if "glm  1989" in line:
                process.kill()
    assert process.returncode == -signal.SIGKILL
    assert "nn5" not in Study("out").models
    kept = snapshot("out/checkpoints/glm")

    shell(*command)
    assert snapshot("out/checkpoints/glm") == kept
    for key in USUAL:
        assert Study("out").forecasts(key).equals(study.forecasts(key)), key
        assert Study("out").importance(key).equals(study.importance(key)), key


def test_finished_work_is_left_alone(files):
    fit(files, models=CHEAP)
    before = snapshot("out")
    fit(files, models=CHEAP)
    assert snapshot("out") == before


def test_a_changed_setting_refits_that_model_alone_and_can_be_undone_for_free(files, trained):
    first = fit(files, models=CHEAP).forecasts("pls")
    trained.clear()
    assert (
        not fit(files, models=CHEAP, model={"pls": {"components": 9}})
        .forecasts("pls")
        .equals(first)
    )
    assert fit(files, models=CHEAP, importance={"rows": 99}).forecasts("pls").equals(first)
    assert trained == [("PLS", 1988), ("PLS", 1989)]


@pytest.mark.parametrize(("year", "refitted"), [(1981, [1988, 1989]), (1988, [1989]), (1989, [])])
def test_a_changed_return_refits_the_windows_that_saw_it(frames, trained, year, refitted):
    before = fit(write_files(frames), models=["pls"]).forecasts("pls")
    trained.clear()
    row = (frames["returns"]["date"] // 10_000 == year).arg_true()[0]
    returns = frames["returns"].clone()
    returns[row, "RET"] = 0.5
    after = fit(write_files(frames | {"returns": returns}), models=["pls"]).forecasts("pls")
    assert trained == [("PLS", year) for year in refitted]
    assert not after.equals(before)


@pytest.mark.parametrize(
    ("name", "column"), [("characteristics", "bm"), ("characteristics", "sic2"), ("macro", "ntis")]
)
def test_changed_test_features_give_new_forecasts_from_the_same_fit(frames, trained, name, column):
    before = fit(write_files(frames), models=["ols"]).forecasts("ols")
    trained.clear()
    late = pl.int_range(pl.len()) >= pl.len() - 5
    changed = frames[name].with_columns(pl.col(column) + 7 * late)
    after = fit(write_files(frames | {name: changed}), models=["ols"]).forecasts("ols")
    assert not trained and not after["forecast"].equals(before["forecast"])


def test_changed_code_refits_the_models_that_use_it(files):
    shutil.copytree(ROOT / "pipeline", "copy/pipeline")
    shutil.copytree(ROOT / "conf", "copy/conf")
    command = [*GKX, "fit", *arguments_for(files, models=CHEAP)]
    shell(*command, PYTHONPATH="copy/pipeline")
    before = Study("out").forecasts("pls")
    source = Path("copy/pipeline/gkx/models/components.py")
    source.write_text(source.read_text().replace("regression.target_mean", "1.0"))
    output = shell(*command, PYTHONPATH="copy/pipeline")
    assert "pls  1988" in output and "mean 1988" not in output
    assert not Study("out").forecasts("pls").equals(before)


def test_damaged_checkpoints_and_lost_results_are_made_again(files, trained):
    before = fit(files, models=["pls"]).forecasts("pls")
    (checkpoint,) = Path("out/checkpoints/pls").glob("1989-fit-*")
    checkpoint.write_bytes(checkpoint.read_bytes()[:300])
    Path("out/forecasts/pls.parquet").unlink()
    trained.clear()
    assert fit(files, models=["pls"]).forecasts("pls").equals(before)
    assert trained == [("PLS", 1989)]


@pytest.mark.parametrize("change", [{"data.macro_lag": 1}, {"split.validation_years": 3}])
def test_results_from_other_data_or_years_are_never_mixed_in(files, change):
    fit(files, models=CHEAP)
    study = fit(files, models=["ols"], **change)
    assert (study.models, study.outdated) == (["ols"], CHEAP)
    assert fit(files, models=["pls"]).models == CHEAP


def test_a_folder_in_use_is_refused(files):
    with FileLock("out/.lock"), pytest.raises(GkxError, match="Another gkx"):
        fit(files, models=CHEAP)
